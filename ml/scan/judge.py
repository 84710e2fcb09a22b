"""Asks a link model about windows of a recording, and adds what only the whole recording shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ml.capture import IqCapture, Reals, Recording
from ml.link.levels import Window, against_the_link, measure_windows
from ml.link.policy import decide
from ml.link.types import CLEAN, Evidence, LinkAssessment, LinkModel, Telemetry
from ml.link.windows import cut_windows, same_rate
from ml.spectrum.overview import SLOT_SAMPLES, Overview

_BATCH = 32
# Noise lifts the floor, the total, and the floor's share of it. A fade lifts none of them, a step
# in gain keeps the share, and a fade under AGC keeps the total.
_NOISE_DB = np.array([3.0, 0.9, 1.0], np.float32)
_COVER_DB = np.array([6.0], np.float32)
_GAIN_FLATNESS_DB = 5.0  # a step of the receiver's gain moves every band alike, within this
_BEST_PERCENT = 25  # of the clean slots, by the floor's share
_DC_JUMP, _DC_SHARE = 10.0, 0.2
_SILENT = Window(0.0, 0.0, 0.0, Evidence(CLEAN, {CLEAN: 1.0}, shows_link=False))


@dataclass
class Judge:
    model: LinkModel
    recording: Recording
    telemetry: Telemetry
    # Of each slot, once `compare_with` has been called:
    noisy: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(1, bool))
    # The link's power where a far stronger signal covers it, and elsewhere 0.
    covered_power: Reals = field(default_factory=lambda: np.zeros(1, np.float32))
    _usual_dc_power: float = np.inf
    _windows: dict[int, Window] = field(default_factory=dict)

    def examine(self, centres: Sequence[int]) -> list[Window]:
        """What the model makes of the window around each of these samples."""
        model, recording = self.model, self.recording
        rate_hz, span = model.sample_rate_hz or recording.sample_rate_hz, model.window_samples
        if not same_rate(rate_hz, recording.sample_rate_hz):
            span = round(span * recording.sample_rate_hz / rate_hz)
        new = sorted(set(centres) - self._windows.keys())
        for first in range(0, len(new), _BATCH):
            cut = {}
            for centre in new[first : first + _BATCH]:
                start = max(min(centre - span // 2, recording.sample_count - span), 0)
                capture = IqCapture(recording.read(start, span), recording.sample_rate_hz)
                for _, samples in cut_windows(capture, model.window_samples, rate_hz):
                    cut[centre] = samples
            if cut:
                rows = np.array(list(cut.values()))
                found = model.examine(rows, rate_hz, [self.telemetry] * len(rows))
                starts_s = [centre / recording.sample_rate_hz for centre in cut]
                self._windows.update(zip(cut, measure_windows(starts_s, rows, found), strict=True))
        return [self._windows.get(centre, _SILENT) for centre in centres]

    def ask(self, centres: Sequence[int]) -> list[LinkAssessment]:
        return [
            decide(self._in_context(window, centre), self.telemetry, self.model.calibration)
            for centre, window in zip(centres, self.examine(centres), strict=True)
        ]

    def _in_context(self, window: Window, centre: int) -> Evidence:
        if window is _SILENT:
            return window.evidence
        slot, kind = min(centre // SLOT_SAMPLES, len(self.noisy) - 1), None
        if window.dc_power > max(_DC_JUMP * self._usual_dc_power, _DC_SHARE * window.power):
            kind = "cw"  # in one window a tone at the centre looks like DC, but that stays
        elif self.noisy[slot]:
            kind = "wgn"
        if kind and window.evidence.interference == CLEAN:
            return Evidence(kind, {kind: 1.0}, may_break_link=True)
        if power := float(self.covered_power[slot]):
            link = Window(0.0, power, 0.0, Evidence(CLEAN, {}))
            return list(against_the_link([link, window], self.recording.sample_rate_hz))[1]
        return window.evidence

    def compare_with(self, seen: Overview, clean_slots: list[int]) -> NDArray[np.bool_]:
        """Marks the slots whose levels show what the model cannot, since it sees one scale.

        To it, wideband noise looks like a weak link, and a far stronger signal like the link.
        """
        self._usual_dc_power = float(np.percentile(seen.dc_powers, 90))
        bands = seen.levels.shape[1]
        totals = seen.levels.sum(1)
        floors_db = 10 * np.log10(bands * np.sort(seen.levels)[:, bands // 4])
        totals_db = 10 * np.log10(totals)
        noise_db = np.column_stack([floors_db, totals_db, floors_db - totals_db])
        self.noisy = _before_steps(noise_db, _NOISE_DB) >= 0
        self.covered_power = np.zeros_like(totals)
        if len(clean_slots):
            quiet = noise_db[clean_slots]
            best = np.median(
                quiet[quiet[:, 2] <= np.percentile(quiet[:, 2], _BEST_PERCENT)], axis=0
            )
            self.noisy |= (noise_db - best >= _NOISE_DB).all(1)
            usual_db = np.percentile(totals_db[clean_slots], 25)
            before = _before_steps(totals_db[:, None], _COVER_DB)
            from_link = (before >= 0) & (totals_db[before] > usual_db - _COVER_DB)
            slots = np.flatnonzero(from_link & (totals_db > usual_db + _COVER_DB))
            now, then = (
                seen.levels[i].reshape(-1, 8, bands // 8).sum(2) for i in (slots, clean_slots)
            )
            change_db = 10 * np.log10(now / np.median(then / then.sum(1, keepdims=True), axis=0))
            slots = slots[np.ptp(change_db, axis=1) > _GAIN_FLATNESS_DB]
            self.covered_power[slots] = np.maximum(totals[before[slots]], 10 ** (usual_db / 10))
        return self.noisy | (self.covered_power > 0)


def _before_steps(levels_db: Reals, step_db: Reals) -> NDArray[np.intp]:
    """For each slot up to which all `levels_db` have stepped, the slot beside the step, or -1."""
    result = np.full(len(levels_db), -1)
    for way in (1, -1):
        levels, slots, marks = levels_db[::way], np.arange(len(result))[::way], result[::way]
        walked = 0
        # Two slots apart, since the one between may hold a part of the burst.
        for before in np.flatnonzero((levels[2:] - levels[:-2] >= step_db).all(1)).tolist():
            walked, least_db = max(walked, before + 2), levels[before] + step_db / 2
            while walked < len(levels) and (levels[walked] >= least_db).all():
                marks[walked] = slots[before]
                walked += 1
    return result
