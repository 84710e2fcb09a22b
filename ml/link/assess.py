"""From a capture of any length and rate, with its telemetry, to one answer from any link model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import ceil, inf

import numpy as np

from ml.capture import IqCapture, Samples
from ml.errors import InputError
from ml.link.levels import Window, against_the_link, as_idle, measure_windows
from ml.link.policy import SEVERITY, WARNINGS, decide, in_doubt
from ml.link.types import (
    CLEAN,
    QUIET_DROP_DB,
    UNKNOWN,
    Evidence,
    LinkAssessment,
    LinkModel,
    Telemetry,
)
from ml.link.windows import cut_windows, same_rate

_RAIL_LEVEL = 0.5  # of full scale
_BATCH, _BATCH_SAMPLES = 32, 2**18
_SURVEYED_SAMPLES = 16_384  # a shorter capture holds too few packets to tell
_SURE_DOUBT = 0.002  # a finding less likely than this to be clean stands, in however few windows


def assess(model: LinkModel, capture: IqCapture | None, telemetry: Telemetry) -> LinkAssessment:
    """The answer for the capture's worst window. Raises `InputError` for what cannot be judged."""
    return _assess_together(model, [(capture, telemetry)])[0]


def assess_windows(
    model: LinkModel, windows: Samples, sample_rate_hz: float, telemetry: Telemetry
) -> list[LinkAssessment]:
    """An answer for each window by itself. `windows` is (rows, `model.window_samples`)."""
    found = model.examine(windows, sample_rate_hz, [telemetry] * len(windows))
    return [decide(evidence, telemetry, model.calibration) for evidence in found]


def assess_each(
    model: LinkModel, captures: Iterable[IqCapture | None], telemetry: Iterable[Telemetry]
) -> list[LinkAssessment | InputError]:
    """What `assess` returns or raises for each row. Short captures share calls of the model."""
    rows = zip(captures, telemetry, strict=True)
    return [answer for batch in _batches(model, rows) for answer in _assess_batch(model, batch)]


def assess_many(
    model: LinkModel, captures: Iterable[IqCapture | None], telemetry: Iterable[Telemetry]
) -> list[LinkAssessment]:
    """As `assess_each`, but a refused row is answered `unknown`, with the cause in its notes."""
    return [
        LinkAssessment(UNKNOWN, {}, "unknown", notes=(answer.detail,))
        if isinstance(answer, InputError)
        else answer
        for answer in assess_each(model, captures, telemetry)
    ]


Row = tuple[IqCapture | None, Telemetry]


def _batches(model: LinkModel, rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Rows that hold about a batch of windows together. A longer capture stands alone."""
    batch: list[Row] = []
    held = 0.0
    for row in rows:
        size = (
            len(row[0].samples) / min(model.window_samples, _BATCH_SAMPLES / _BATCH)
            if row[0]
            else 1 / 16
        )
        if batch and held + size > _BATCH:
            yield batch
            batch, held = [], 0.0
        batch.append(row)
        held += size
    if batch:
        yield batch


def _assess_batch(model: LinkModel, rows: list[Row]) -> Sequence[LinkAssessment | InputError]:
    try:
        return _assess_together(model, rows)
    except InputError as error:
        if len(rows) == 1:
            return [error.with_traceback(None)]  # or it would keep the capture in memory
    return [answer for row in rows for answer in _assess_batch(model, [row])]


def _assess_together(model: LinkModel, rows: list[Row]) -> list[LinkAssessment]:
    results: dict[int, LinkAssessment] = {}
    if bare := [i for i, (capture, _) in enumerate(rows) if capture is None]:
        found = model.examine(None, None, [rows[i][1] for i in bare])
        for i, evidence in zip(bare, found, strict=True):
            results[i] = decide(evidence, rows[i][1], model.calibration)

    alike: dict[tuple[float, int], dict[int, IqCapture]] = defaultdict(dict)
    videos: set[int] = set()
    for i, (capture, telemetry) in enumerate(rows):
        if capture is None:
            continue
        if model.calibration.link == "any" and len(capture.samples) >= _SURVEYED_SAMPLES:
            from ml.link.packet.untaught import survey  # which loads Numba

            of_packets, is_video = survey(capture)
            if of_packets:
                answer = decide(of_packets, telemetry, model.calibration)
                results[i] = replace(answer, window_count=1, window_start_s=0.0)
                continue
            if is_video:
                videos.add(i)
        rate_hz = model.sample_rate_hz or capture.sample_rate_hz
        alike[rate_hz, _window_samples(model, capture, rate_hz)][i] = capture
    for (rate_hz, length), captures in alike.items():
        windows: dict[int, list[Window]] = {i: [] for i in captures}
        cut = (
            (i, *window)
            for i, capture in captures.items()
            for window in cut_windows(capture, length, rate_hz)
        )
        while batch := list(islice(cut, min(_BATCH, 1 + _BATCH_SAMPLES // length))):
            owners, starts_s, parts = zip(*batch, strict=True)
            samples = np.array(parts) if len(parts) > 1 else parts[0][None]
            found = model.examine(samples, rate_hz, [rows[i][1] for i in owners])
            for i, window in zip(owners, measure_windows(starts_s, samples, found), strict=True):
                windows[i].append(window)
        for i, capture in captures.items():
            results[i] = _conclude(model, windows[i], capture, rows[i][1])
    return [_as_video(results[i]) if i in videos else results[i] for i in range(len(rows))]


def _window_samples(model: LinkModel, capture: IqCapture, rate_hz: float) -> int:
    """A packet link is judged on the whole capture, or on equal parts of a long one."""
    if model.calibration.link != "packets":
        return model.window_samples
    count = len(capture.samples)
    if not same_rate(capture.sample_rate_hz, rate_hz):
        count = int((count - 1) * rate_hz / capture.sample_rate_hz)
    return max(ceil(count / max(count // model.window_samples, 1)), 1)


def _as_video(answer: LinkAssessment) -> LinkAssessment:
    """One window holds too few lines of analogue video to tell it from a sweep."""
    if answer.interference == CLEAN:
        return answer
    return replace(answer, interference="fm", probabilities={"fm": 1.0})


def _conclude(
    model: LinkModel, windows: Sequence[Window], capture: IqCapture, telemetry: Telemetry
) -> LinkAssessment:
    if not windows:
        return _of_silence(model, capture, telemetry)
    if model.calibration.link == "any" and (telemetry.snr_drop_db or 0) <= QUIET_DROP_DB:
        windows = as_idle(windows, capture.sample_rate_hz)
    answers = [
        (window.start_s, decide(evidence, telemetry, model.calibration))
        for window, evidence in zip(
            windows, against_the_link(windows, capture.sample_rate_hz), strict=True
        )
    ]
    start_s, worst = answers[0] if len(answers) == 1 else _worst(_credible(answers))
    notes, rate_hz = worst.notes, model.sample_rate_hz
    if rate_hz and not same_rate(capture.sample_rate_hz, rate_hz):
        notes += (f"Resampled from {capture.sample_rate_hz / 1e6:g} to {rate_hz / 1e6:g} MS/s.",)
    return replace(worst, notes=notes, window_count=len(answers), window_start_s=start_s)


def _of_silence(model: LinkModel, capture: IqCapture, telemetry: Telemetry) -> LinkAssessment:
    note = "The capture is silent, so only the telemetry speaks of the threat."
    threat = decide(Evidence(CLEAN, {}), telemetry, model.calibration).threat
    with suppress(InputError):  # not every model can do without a capture
        threat = assess(model, None, telemetry).threat
    if abs(capture.samples[0]) > _RAIL_LEVEL:
        note = "The capture stands at one high level, as if the recorder were overloaded."
        return LinkAssessment(UNKNOWN, {}, in_doubt(threat), notes=(note,), may_break_link=True)
    return LinkAssessment(UNKNOWN if threat in WARNINGS else CLEAN, {}, threat, notes=(note,))


def _credible(
    answers: Sequence[tuple[float, LinkAssessment]],
) -> Sequence[tuple[float, LinkAssessment]]:
    """The windows that may lead: those that show an interferer, if any does convincingly.

    The others can only guess at the cause of poor telemetry. And among hundreds of clean windows
    a few will look otherwise by chance, so the rarer a finding is, the surer it must be.
    """
    shown = [window for window in answers if window[1].interferer]
    rest = [window for window in answers if not window[1].interferer]
    most_doubt = max((len(shown) / len(answers)) ** 2, _SURE_DOUBT)
    sure = [window for window in shown if window[1].probabilities.get(CLEAN, 0) <= most_doubt]
    return sure or rest or shown


def _worst(answers: Sequence[tuple[float, LinkAssessment]]) -> tuple[float, LinkAssessment]:
    """By threat, then by margin. Where those tie, the commonest and surest finding leads."""
    votes = Counter(answer.interference for _, answer in answers)

    def gravity(window: tuple[float, LinkAssessment]) -> tuple[float, ...]:
        answer = window[1]
        return (
            SEVERITY[answer.threat],
            answer.interference != CLEAN,
            -inf if answer.margin_db is None else -answer.margin_db,
            votes[answer.interference],
            answer.probabilities.get(answer.interference, 0.0),
        )

    return max(answers, key=gravity)
