"""Sends a source's samples to a link, and goes on through an outage of the service."""

import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Unpack

from emigauge.bridge.alarm import Alarm
from emigauge.bridge.relay import is_refusal
from emigauge.client import ApiError, Client
from emigauge.listen.backlog import Backlog
from emigauge.listen.sources import Chunk
from emigauge.options import SampleOptions
from emigauge.schemas.live_links import LinkState

_SENDERS = 2  # the second one works only while the first falls behind
_TIMEOUT_S = 3.0
_BLOCK_TIMEOUT_S = 60.0  # the first one may wait for its model to be compiled
_RETRY_S = 0.2
_LOOK_S = 1.0


def sample_bytes(datatype: str) -> int:
    """The service refuses what is no datatype."""
    bits = re.search(r"8|16|32|64", datatype)
    return int(bits[0] if bits else 8) // 8 * (1 if datatype.strip().lower()[:1] == "r" else 2)


class Feed:
    """`connect` makes a client with a given timeout, and no retries: old samples are dropped."""

    def __init__(
        self, connect: Callable[[float], Client], link: str, **reading: Unpack[SampleOptions]
    ) -> None:
        self._links, self._blocks = connect(_TIMEOUT_S).links, connect(_BLOCK_TIMEOUT_S).links
        self._link, self._reading = link, reading
        self._sample_bytes = sample_bytes(reading["datatype"] or "")
        self._backlog = Backlog(self._sample_bytes, reading["sample_rate_hz"] or 0)
        self._stream_id = uuid.uuid4().hex
        self._alarm, self._telling = Alarm(), threading.Lock()
        self._judged_bytes = 0
        self._answered_s = 0.0
        self._fault: Exception | None = None  # of the latest block
        self._source_fault: Exception | None = None
        self._done = threading.Event()

    @property
    def summary(self) -> str | None:
        if not self._judged_bytes:
            return None
        count = self._backlog.received // self._sample_bytes
        share = self._judged_bytes // self._sample_bytes / count
        return f"Judged {int(1000 * share) / 10:g}% of {count:,} samples."

    def run(self, chunks: Iterator[Chunk]) -> None:
        """Returns after the source's end. A refusal ends it only before any block was judged."""
        threading.Thread(target=self._read, args=[chunks], daemon=True).start()
        threading.Thread(target=self._send_all, daemon=True).start()
        while not self._done.wait(_LOOK_S):
            if time.monotonic() - self._answered_s > _LOOK_S:
                self._look()
        if fault := self._source_fault or self._fault:
            raise fault
        if not self._judged_bytes:
            raise OSError("The source ended with no samples. Check the receiver's own messages.")

    def _read(self, chunks: Iterator[Chunk]) -> None:
        try:
            for chunk in chunks:
                self._backlog.skip(chunk) if isinstance(chunk, int) else self._backlog.put(chunk)
        except Exception as error:
            self._source_fault = error
        self._backlog.end()

    def _send_all(self) -> None:
        while not self._judged_bytes and self._send_next():
            self._backlog.may_drop.set()
        if self._judged_bytes:
            senders = [threading.Thread(target=self._send, daemon=True) for _ in range(_SENDERS)]
            for sender in senders:
                sender.start()
            for sender in senders:
                sender.join()
        self._done.set()

    def _send(self) -> None:
        while self._send_next():
            pass

    def _send_next(self) -> bool:
        """Whether to go on."""
        if (taken := self._backlog.take()) is None:
            return False
        position, block = taken
        try:
            if self._fault or not self._judged_bytes:
                self._register()
            start = position // self._sample_bytes
            judged = self._blocks.post_block(
                self._link, block, self._stream_id, start, **self._reading
            )
        except Exception as error:
            self._fault, self._answered_s = error, time.monotonic()
            if self._ends_it(error):
                return False
            time.sleep(_RETRY_S)
            return True
        with self._telling:
            self._fault, self._judged_bytes = None, self._judged_bytes + len(block)
            self._answered_s = time.monotonic()
            self._alarm.show(judged.state)
            self._alarm.note(*judged.notes)
            if self._backlog.has_dropped:
                self._alarm.note("Samples were dropped unjudged. The link's card shows the share.")
        return True

    def _look(self) -> None:
        """While no block is answered, the link's state is still told."""
        try:
            self._alarm.show(self._register())
        except Exception as error:
            if self._ends_it(error):
                raise

    def _register(self) -> LinkState:
        """A link that exists keeps its settings."""
        try:
            return self._links.state(self._link)
        except ApiError as error:
            if error.status != 404:
                raise
        return self._links.register(self._link).state

    def _ends_it(self, error: Exception) -> bool:
        if not self._judged_bytes and is_refusal(error):
            return True
        self._alarm.show_outage(error, "Samples are dropped.")
        return False
