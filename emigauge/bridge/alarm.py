"""Warnings for the pilot, in the terminal.

None goes out as MAVLink. A ground station shows text only from the vehicle's system id, and
QGroundControl takes whatever speaks under that id for a link to send the pilot's commands by.
"""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue

import typer

from emigauge.schemas.live_links import LinkState

_REPEAT_S = 5.0
_NOTE_AGAIN_S = 60.0
# A warning rings once. From an error on, it rings again for as long as it lasts.
_THREATS = {
    "stable": ("stable", logging.INFO),
    "minor": ("weak", logging.WARNING),
    "risky": ("risky", logging.ERROR),
    "losing_lock": ("losing lock", logging.CRITICAL),
    "lost": ("lost", logging.CRITICAL),
    "stale": ("stale: no current radio data", logging.ERROR),
    "unknown": ("state unknown", logging.WARNING),
}
_COLOURS = {
    logging.WARNING: ("black", "yellow"),
    logging.ERROR: ("bright_white", "red"),
    logging.CRITICAL: ("bright_white", "magenta"),
}

log = logging.getLogger("emigauge.bridge")


def describe(state: LinkState) -> str:
    text = f"Link {_THREATS[state.threat][0]}"
    if state.cause not in (None, "unknown"):
        text += f": {state.cause}"
    if state.receiver == "listening":
        text += (
            f", hearing {'no interferer' if state.interference == 'none' else state.interference}"
        )
    elif state.receiver:
        text += ", no samples from the receiver"
    if state.fade_margin_db is not None:
        text += f", {state.fade_margin_db:z.0f} dB"
    if state.cause and state.time_to_loss_s and 1 <= state.time_to_loss_s < 100:
        text += f", {state.time_to_loss_s:.0f} s left"
    return text


class Alarm:
    def __init__(self) -> None:
        self._gist: object = None
        self._again_s = 0.0
        self._noted_s: dict[str, float] = {}

    def show(self, state: LinkState) -> None:
        gist = state.threat, state.cause, state.receiver, state.receiver and state.interference
        self._say(gist, _THREATS[state.threat][1], describe(state))

    def show_outage(self, error: Exception, fate: str = "Samples are kept.") -> None:
        text = f"Link monitor offline, so there are no warnings. {fate} {error}"
        self._say("offline", logging.CRITICAL, text)

    def note(self, *notes: str) -> None:
        now_s = time.monotonic()
        for note in notes:
            if now_s - self._noted_s.get(note, -_NOTE_AGAIN_S) >= _NOTE_AGAIN_S:
                self._noted_s[note] = now_s
                log.info("%s", note)

    def _say(self, gist: object, level: int, text: str) -> None:
        now_s = time.monotonic()
        if gist != self._gist or (level >= logging.ERROR and now_s >= self._again_s):
            self._gist, self._again_s = gist, now_s + _REPEAT_S
            log.log(level, "%s", text)


@contextmanager
def terminal(printable: Callable[[str], str]) -> Iterator[None]:
    """Prints from a thread of its own: a terminal that is paused or gone must hold nothing up."""

    class Loud(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            line = printable(super().format(record))
            if record.levelno not in _COLOURS or not sys.stderr.isatty():
                return line
            return "\a" + typer.style(line, *_COLOURS[record.levelno], bold=True)

    lines: SimpleQueue[logging.LogRecord] = SimpleQueue()
    printer = logging.StreamHandler()
    printer.setFormatter(Loud("%(asctime)s %(message)s", "%H:%M:%S"))
    listener = QueueListener(lines, printer)
    log.addHandler(QueueHandler(lines))
    log.setLevel(logging.INFO)
    listener.start()
    try:
        yield
    finally:
        listener.stop()
