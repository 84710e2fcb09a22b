"""A campaign's margin: one regression for each set of inputs that a request might bring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations
from math import hypot
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.family import Progress
from ml.link.fusion.design import Heard, Scales, design_row
from ml.link.fusion.profile import Profile
from ml.link.fusion.regression import Floats, Regression, fit_regression
from ml.link.types import Telemetry

SOURCES = ("snr", "iq", "ber", "agc")  # by their worth
MOST_ROWS = 1500
LEAST_RUNS = 3
LEAST_LIKENESS = 0.3
MOST_ERROR_SHARE = 0.7  # of a constant guess's error; above it, inputs support no margin
_EACH_LOSS_WIDENS = 1.03
BETWEEN_LEVELS_DB = 0.25  # coarse readings fit a lab's fixed levels better than those between


class Margin(NamedTuple):
    margin_db: float
    spread_db: float
    is_lower_bound: bool


@dataclass(frozen=True)
class Margins:
    profile: Profile
    scales: Scales
    regressions: dict[str, Regression]  # by their sources, such as "snr+ber", the best first

    def estimate(self, telemetry: Telemetry, heard: Heard | None) -> Margin | None:
        """None where these inputs support no margin."""
        have = _sources(self.profile, telemetry, heard)
        for name, regression in self.regressions.items():
            if not have.issuperset(sources := name.split("+")):
                continue
            if not telemetry.ber and {"snr", "iq"}.isdisjoint(sources):
                continue  # a clean link has no bit errors either
            design = design_row(sources, telemetry, heard, self.profile, self.scales)
            terms = [term[0] for term in design.terms]
            learned_db, spread_db, likeness = regression.predict(terms, design.place)
            if likeness >= LEAST_LIKENESS:
                margin_db = design.base_db + learned_db
                doubt_db = self._doubt_db(margin_db, sources, telemetry)
                spread_db = hypot(spread_db, BETWEEN_LEVELS_DB, doubt_db)
                held_db = min(max(margin_db, min(self.scales.lowest_db, 0.0)), self.scales.top_db)
                return Margin(held_db, spread_db, margin_db >= self.scales.top_db)
        return None

    def _doubt_db(self, margin_db: float, sources: list[str], telemetry: Telemetry) -> float:
        """Beyond the regression's own: from an assumed baseline, and below the lowest level."""
        profile, doubt_db = self.profile, 0.0
        lowest_db = profile.lowest_baseline_snr_db
        if "snr" in sources and telemetry.baseline_snr_db is None and lowest_db is not None:
            worst = telemetry._replace(baseline_snr_db=lowest_db)
            doubt_db = abs(profile.by_snr_db(worst) - profile.by_snr_db(telemetry))
        return doubt_db + 0.25 * max(self.scales.lowest_db - max(margin_db, 0.0), 0.0)


def _sources(profile: Profile, telemetry: Telemetry, heard: Heard | None) -> set[str]:
    readings = (telemetry.snr_db, heard, telemetry.ber, profile.agc_rise(telemetry))
    return {name for name, value in zip(SOURCES, readings, strict=True) if value is not None}


def fit_margins(
    profile: Profile,
    rows: Sequence[tuple[Telemetry, Heard | None]],
    margins_db: Floats,
    runs: NDArray[np.intp],
    progress: Progress,
) -> tuple[Margins, dict[str, float]]:
    """From rows with a measured margin. Also the RMSE of each set of sources, run by run."""
    sights = [(h.sight, margin) for (_, h), margin in zip(rows, margins_db, strict=True) if h]
    scales = Scales(
        lowest_db=float(min(margins_db, default=0)),
        top_db=float(max(margins_db, default=0)),
        offset=max(2 * float(np.mean([abs(s.offset) for s, _ in sights] or 0)), 0.02),
        usual_jsr_db=float(np.quantile([s.jsr_db + m for s, m in sights] or 0, 0.25)),
        heard_lock_loss_db=float(np.median([s.detector_snr_db - m for s, m in sights] or 0)),
    )
    regressions: dict[str, Regression] = {}
    have = [_sources(profile, *row) for row in rows]
    choices = [c for size in range(len(SOURCES), 0, -1) for c in combinations(SOURCES, size)]
    errors_db: dict[str, float] = {}
    widths_db: dict[frozenset[str], float] = {}
    for done, sources in enumerate(choices):
        progress(done / len(choices), "fitting margins")
        able = np.flatnonzero([row.issuperset(sources) for row in have])[:MOST_ROWS]
        if len(set(runs[able])) < LEAST_RUNS:
            continue
        chosen = (rows[row] for row in able)
        designs = [design_row(sources, t, heard, profile, scales) for t, heard in chosen]
        terms = np.array([design.terms for design in designs])
        places = np.array([design.place for design in designs])
        y = margins_db[able] - [design.base_db for design in designs]
        fit = fit_regression(terms[..., 0], terms[0, :, 1], terms[0, :, 2], places, y, runs[able])
        name = "+".join(sources)
        errors_db[name] = float(np.sqrt(fit.squared_errors.mean()))
        if errors_db[name] > MOST_ERROR_SHARE * max(margins_db[able].std(), 2.0):
            continue
        # With few runs, chance can make fewer inputs look surer.
        width_db = fit.mean_spread()
        richer_db = [width for others, width in widths_db.items() if others.issuperset(sources)]
        wanted_db = max(width_db, _EACH_LOSS_WIDENS * max(richer_db, default=0))
        widths_db[frozenset(sources)] = wanted_db
        regressions[name] = replace(fit, scale=fit.scale * wanted_db / width_db)
    best_first = sorted(regressions, key=lambda n: widths_db[frozenset(n.split("+"))])
    return Margins(profile, scales, {n: regressions[n] for n in best_first}), errors_db


def regression_arrays(margins: Margins) -> dict[str, Floats]:
    return {
        f"{name}.{part.name}": getattr(regression, part.name)
        for name, regression in margins.regressions.items()
        for part in fields(regression)
    }


def read_regressions(names: Sequence[str], arrays: Mapping[str, Floats]) -> dict[str, Regression]:
    return {
        name: Regression(*(arrays[f"{name}.{part.name}"] for part in fields(Regression)))
        for name in names
    }
