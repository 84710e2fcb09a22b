"""Runs the encoder that was trained in simulation, and reads its outputs."""

from collections.abc import Iterator, Sequence
from math import exp, log10
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ml.capture import Reals, Samples
from ml.dsp.structure import SCALARS, WINDOW_SAMPLES, Structure, measure_structure
from ml.link.fusion.layout import EDGE_BINS, KINDS, LINKS, encoder_inputs
from ml.link.types import CLEAN, InterfererEstimate, Telemetry
from ml.onnx import open_session

_BETWEEN_EDGES = 0.9  # of the interferer's power
_MOST_DOUBT = 0.1  # that there is a link
_MOST_DOUBT_COVERED = 5e-4  # a band of noise at the centre looks much like a drowned link
_MOST_ZEROS = 0.25  # of the samples; with more, no link runs beneath the bursts
_named_scalars = itemgetter(*map(SCALARS.index, ("dc", "rest", "rate")))


class WindowEstimate(NamedTuple):
    """What one window shows. Frequencies are in cycles per sample."""

    link: str | None  # the modulation of the signal at the centre
    floor_snr_db: float  # that signal against the noise floor
    detector_snr_db: float
    jsr_db: float
    duty_cycle: float
    offset: float
    bandwidth: float
    dc_db: float
    residual_db: float | None  # what cancelling the link left, against the link; None if it failed


class Encoding(NamedTuple):
    structure: Structure
    embedding: Reals
    kind_logits: Reals
    estimates: list[WindowEstimate]

    def looks_clean(self, row: int) -> bool:
        return KINDS[self.kind_logits[row].argmax()] == CLEAN

    def interferer(self, row: int, kind: str, sample_rate_hz: float) -> InterfererEstimate:
        estimate = self.estimates[row]
        offset, bandwidth = estimate.offset, estimate.bandwidth
        if kind == "cw":
            reach = 3 * WINDOW_SAMPLES // EDGE_BINS
            near = np.arange(-reach, reach) + round(offset * WINDOW_SAMPLES)
            peak = near[np.abs(self.structure.spectrum[row].take(near, mode="wrap")).argmax()]
            offset, bandwidth = int(peak) / WINDOW_SAMPLES, 1 / WINDOW_SAMPLES
        return InterfererEstimate(
            offset_hz=float(round(offset * sample_rate_hz)),
            bandwidth_hz=float(round(bandwidth * sample_rate_hz)),
            jsr_db=None if estimate.link is None else round(estimate.jsr_db, 1),
            duty_cycle=round(min(max(estimate.duty_cycle, 0.01), 1.0), 2),
        )


class Encoder:
    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        measure_structure(
            np.zeros((1, WINDOW_SAMPLES), np.complex64)
        )  # compiles, so no request waits

    def encode(self, windows: Samples) -> Encoding:
        structure = measure_structure(windows)
        embedding, kinds, links, quantities, edges = self._session.run(
            None, encoder_inputs(structure)
        )
        estimates = map(
            _estimate,
            links.tolist(),
            kinds.argmax(1).tolist(),
            map(_falls_silent, windows),
            quantities.tolist(),
            edges.argmax(2).tolist(),
            structure.scalars.tolist(),
        )
        return Encoding(structure, embedding, kinds, list(estimates))


def in_batches(
    windows: Samples, telemetry: Sequence[Telemetry]
) -> Iterator[tuple[Samples, Sequence[Telemetry]]]:
    """Four windows share the cost of each call, and still fit the processor's cache."""
    for start in range(0, len(windows), 4):
        yield windows[start : start + 4], telemetry[start : start + 4]


def _falls_silent(window: Samples) -> bool:
    return int(np.count_nonzero(window.astype(bool))) < (1 - _MOST_ZEROS) * len(window)


def _estimate(
    link_logits: list[float],
    kind: int,
    falls_silent: bool,
    quantities: list[float],
    edges: list[int],
    scalars: list[float],
) -> WindowEstimate:
    (low, high), (dc, rest, rate) = edges, _named_scalars(scalars)
    offset = (low + high + 1) / 2 / EDGE_BINS - 0.5
    bandwidth = min(max(abs(high - low), 0.5) / EDGE_BINS / _BETWEEN_EDGES, 1.0)
    covered = KINDS[kind] != CLEAN and not rate and abs(offset) < bandwidth / 2
    most_doubt = _MOST_DOUBT_COVERED if covered else _MOST_DOUBT
    link = None if falls_silent else _link(link_logits, most_doubt)
    residual_db = -10 * log10(max(exp(-rest) - 1, 0.01)) if rate else None
    return WindowEstimate._make((link, *quantities, offset, bandwidth, dc * 4.343, residual_db))


def _link(logits: list[float], most_doubt: float) -> str | None:
    """A strong interferer may or may not hide a link, and a link in doubt counts as absent."""
    shares = softmax(logits)
    return None if shares[0] > most_doubt else LINKS[shares.index(max(shares))]


def softmax(logits: list[float]) -> list[float]:
    """For one row, for which NumPy takes several times as long."""
    top = max(logits)
    weights = [exp(logit - top) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]
