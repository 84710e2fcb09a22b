"""From a capture of any length and rate, with its telemetry, to one answer from any link model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf

import numpy as np

from ml.capture import Capture
from ml.errors import InputError
from ml.link.health import SEVERITY, telemetry_threat
from ml.link.types import CLEAN, UNKNOWN, Assessment, LinkModel, Telemetry
from ml.link.windows import cut_windows, same_rate

_BATCH = 32
_SURE_DOUBT = 0.002  # a finding less likely than this to be clean stands, in however few windows


def assess(model: LinkModel, capture: Capture | None, telemetry: Telemetry) -> Assessment:
    """The answer for the capture's worst window. Raises `InputError` for what cannot be judged."""
    if capture is None:
        return model.assess_windows(None, None, [telemetry])[0]
    rate_hz = model.sample_rate_hz or capture.sample_rate_hz
    windows = cut_windows(capture, model.window_samples, rate_hz)
    answers: list[tuple[float, Assessment]] = []
    while batch := list(islice(windows, _BATCH)):
        starts_s, samples = zip(*batch, strict=True)
        found = model.assess_windows(np.array(samples), rate_hz, [telemetry] * len(batch))
        answers += zip(starts_s, found, strict=True)
    return _conclude(answers, capture, rate_hz, telemetry)


def assess_each(
    model: LinkModel, captures: Iterable[Capture | None], telemetry: Iterable[Telemetry]
) -> list[Assessment | InputError]:
    """What `assess` returns or raises for each row. Short captures share calls of the model."""
    rows = zip(captures, telemetry, strict=True)
    return [answer for batch in _batches(model, rows) for answer in _assess_batch(model, batch)]


def assess_many(
    model: LinkModel, captures: Iterable[Capture | None], telemetry: Iterable[Telemetry]
) -> list[Assessment]:
    """As `assess_each`, but a refused row is answered `unknown`, with the cause in its notes."""
    return [
        Assessment(UNKNOWN, {}, "unknown", notes=(answer.detail,))
        if isinstance(answer, InputError)
        else answer
        for answer in assess_each(model, captures, telemetry)
    ]


Row = tuple[Capture | None, Telemetry]


def _batches(model: LinkModel, rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Rows that hold about a batch of windows together. A longer capture stands alone."""
    batch: list[Row] = []
    held = 0.0
    for row in rows:
        size = len(row[0].samples) / model.window_samples if row[0] else 1 / 16
        if batch and held + size > _BATCH:
            yield batch
            batch, held = [], 0.0
        batch.append(row)
        held += size
    if batch:
        yield batch


def _assess_batch(model: LinkModel, rows: list[Row]) -> Sequence[Assessment | InputError]:
    try:
        return [assess(model, *rows[0])] if len(rows) == 1 else _assess_together(model, rows)
    except InputError as error:
        if len(rows) == 1:
            return [error.with_traceback(None)]  # or it would keep the capture in memory
    return [answer for row in rows for answer in _assess_batch(model, [row])]


def _assess_together(model: LinkModel, rows: list[Row]) -> list[Assessment]:
    results: dict[int, Assessment] = {}
    if bare := [i for i, (capture, _) in enumerate(rows) if capture is None]:
        found = model.assess_windows(None, None, [rows[i][1] for i in bare])
        results.update(zip(bare, found, strict=True))

    by_rate: dict[float, dict[int, Capture]] = defaultdict(dict)
    for i, (capture, _) in enumerate(rows):
        if capture is not None:
            by_rate[model.sample_rate_hz or capture.sample_rate_hz][i] = capture
    for rate_hz, captures in by_rate.items():
        answers: dict[int, list[tuple[float, Assessment]]] = {i: [] for i in captures}
        if windows := [
            (i, start_s, samples)
            for i, capture in captures.items()
            for start_s, samples in cut_windows(capture, model.window_samples, rate_hz)
        ]:
            found = model.assess_windows(
                np.array([w[2] for w in windows]), rate_hz, [rows[w[0]][1] for w in windows]
            )
            for (i, start_s, _), answer in zip(windows, found, strict=True):
                answers[i].append((start_s, answer))
        for i, capture in captures.items():
            results[i] = _conclude(answers[i], capture, rate_hz, rows[i][1])
    return [results[i] for i in range(len(rows))]


def _conclude(
    answers: Sequence[tuple[float, Assessment]],
    capture: Capture,
    rate_hz: float,
    telemetry: Telemetry,
) -> Assessment:
    if not answers:
        threat = telemetry_threat(telemetry)
        return Assessment(
            CLEAN if threat in ("stable", "unknown") else UNKNOWN,
            {},
            threat,
            notes=("The capture is silent, so only the telemetry speaks of the threat.",),
        )
    start_s, worst = answers[0] if len(answers) == 1 else _worst(_credible(answers))
    notes = worst.notes
    if not same_rate(capture.sample_rate_hz, rate_hz):
        notes += (f"Resampled from {capture.sample_rate_hz / 1e6:g} to {rate_hz / 1e6:g} MS/s.",)
    return replace(worst, notes=notes, window_count=len(answers), window_start_s=start_s)


def _credible(answers: Sequence[tuple[float, Assessment]]) -> Sequence[tuple[float, Assessment]]:
    """The windows that may lead: those that show an interferer, if any does convincingly.

    The others can only guess at the cause of poor telemetry. And among hundreds of clean windows
    a few will look otherwise by chance, so the rarer a finding is, the surer it must be.
    """
    shown = [window for window in answers if window[1].interferer]
    rest = [window for window in answers if not window[1].interferer]
    most_doubt = max((len(shown) / len(answers)) ** 2, _SURE_DOUBT)
    sure = [window for window in shown if window[1].probabilities.get(CLEAN, 0) <= most_doubt]
    return sure or rest or shown


def _worst(answers: Sequence[tuple[float, Assessment]]) -> tuple[float, Assessment]:
    """By threat, then by margin. Where those tie, the commonest and surest finding leads."""
    votes = Counter(answer.interference for _, answer in answers)

    def gravity(window: tuple[float, Assessment]) -> tuple[float, ...]:
        answer = window[1]
        return (
            SEVERITY[answer.threat],
            answer.interference != CLEAN,
            -inf if answer.margin_db is None else -answer.margin_db,
            votes[answer.interference],
            answer.probabilities.get(answer.interference, 0.0),
        )

    return max(answers, key=gravity)
