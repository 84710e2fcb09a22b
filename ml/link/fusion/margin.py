"""A campaign's margin: one regression for each set of inputs that a request might bring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import combinations
from math import hypot, inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.family import Progress
from ml.link.fusion.design import (
    CaptureInputs,
    Scales,
    columns_of,
    design_key,
    design_row,
    place_count,
    priors,
)
from ml.link.fusion.posterior import RegressionStack
from ml.link.fusion.profile import Profile
from ml.link.fusion.regression import Floats, Regression, fit_regression
from ml.link.types import Margin, MarginBasis, Telemetry

SOURCES = ("snr", "iq", "ber", "agc")  # by their worth
MOST_ROWS = 1500
LEAST_RUNS = 3
LEAST_KERNEL = 0.3
MOST_ERROR_SHARE = 0.7  # of a constant guess's error; above it, inputs support no margin
_LEAST_GAIN = 0.98  # the share of its error that a further reading must bring a regression under
_EACH_LOSS_WIDENS = 1.03
BETWEEN_LEVELS_DB = 0.25  # coarse readings fit a lab's fixed levels better than those between


class _Usable:
    """The regressions that one set of inputs can feed, the best first."""

    def __init__(self, regressions: dict[str, Regression], width: int) -> None:
        self.sources = [name.split("+") for name in regressions]
        self.regressions = list(regressions.values())
        self.designs = list(dict.fromkeys(map(design_key, self.sources)))
        self.margin_bases = list(map(_margin_basis, self.sources))
        columns = [columns_of(sources, width) for sources in self.sources]
        index = [self.designs.index(design_key(sources)) for sources in self.sources]
        self.stack = RegressionStack(self.regressions, columns, index, width)


class Estimates(NamedTuple):
    best: Margin | None = None  # None where the inputs support no margin
    partial: Sequence[Margin] = ()  # for each basis, the lowest that any part of the inputs gives


@dataclass(frozen=True)
class Margins:
    profile: Profile
    scales: Scales
    regressions: dict[str, Regression]  # by their sources, such as "snr+ber", the best first
    _usable: dict[tuple[frozenset[str], bool], _Usable | None] = field(default_factory=dict)

    def estimate(
        self, telemetry: Telemetry, capture: CaptureInputs | None, widen: float = 1.0
    ) -> Estimates:
        """The best margin is that of the best regression that knows such inputs.

        At one SNR, fewer bit errors point to a tone, and so to a lower margin. For the partial
        margins, each regression is therefore read at a BER of 0 too.
        """
        if (usable := self._usable_for(telemetry, capture)) is None:
            return Estimates()
        profile, scales = self.profile, self.scales
        designs = [design_row(key, telemetry, capture, profile, scales) for key in usable.designs]
        best, lowest_db = None, dict.fromkeys(usable.margin_bases, inf)
        for i, found in enumerate(usable.stack.evaluate(designs)):
            basis, margin_db = usable.margin_bases[i], found.mean_db
            lowest_db[basis] = min(lowest_db[basis], margin_db, found.error_free_mean_db)
            if best is None and found.nearest >= LEAST_KERNEL:
                own_db = usable.regressions[i].spread(found.local_squared_error, found.local_count)
                doubt_db = self._doubt_db(margin_db, usable.sources[i], telemetry)
                spread_db = widen * hypot(own_db, BETWEEN_LEVELS_DB, doubt_db)
                held_db, at_top = self._held_db(margin_db), margin_db >= scales.top_db
                best = Margin.around(held_db, spread_db, basis, is_lower_bound=at_top)
        return Estimates(
            best, [Margin.exactly(self._held_db(db), basis) for basis, db in lowest_db.items()]
        )

    def _usable_for(self, telemetry: Telemetry, capture: CaptureInputs | None) -> _Usable | None:
        have, has_errors = key = _sources(self.profile, telemetry, capture), bool(telemetry.ber)
        if key not in self._usable:
            fed = {
                name: regression
                for name, regression in self.regressions.items()
                if have.issuperset(sources := name.split("+"))
                # A clean link has no bit errors either.
                and (has_errors or _margin_basis(sources) == "levels")
            }
            self._usable[key] = _Usable(fed, place_count(capture)) if fed else None
        return self._usable[key]

    def _held_db(self, margin_db: float) -> float:
        return round(min(max(margin_db, min(self.scales.lowest_db, 0.0)), self.scales.top_db), 2)

    def _doubt_db(self, margin_db: float, sources: list[str], telemetry: Telemetry) -> float:
        """Beyond the regression's own: from an assumed baseline, and below the lowest level."""
        profile, doubt_db = self.profile, 0.0
        lowest_db = profile.lowest_baseline_snr_db
        if "snr" in sources and telemetry.baseline_snr_db is None and lowest_db is not None:
            worst = telemetry._replace(baseline_snr_db=lowest_db)
            doubt_db = abs(profile.by_snr_db(worst) - profile.by_snr_db(telemetry))
        return doubt_db + 0.25 * max(self.scales.lowest_db - max(margin_db, 0.0), 0.0)


def _margin_basis(sources: Sequence[str]) -> MarginBasis:
    return "levels" if "snr" in sources or "iq" in sources else "bit_errors"


def _sources(
    profile: Profile, telemetry: Telemetry, capture: CaptureInputs | None
) -> frozenset[str]:
    readings = (telemetry.snr_db, capture, telemetry.ber, profile.agc_rise(telemetry))
    return frozenset(
        name for name, value in zip(SOURCES, readings, strict=True) if value is not None
    )


def fit_margins(
    profile: Profile,
    rows: Sequence[tuple[Telemetry, CaptureInputs | None]],
    margins_db: Floats,
    runs: NDArray[np.intp],
    progress: Progress,
) -> tuple[Margins, dict[str, float]]:
    """From rows with a measured margin. Also the RMSE of each set of sources, run by run."""
    estimates = [(h.estimate, margin) for (_, h), margin in zip(rows, margins_db, strict=True) if h]
    scales = Scales(
        lowest_db=float(min(margins_db, default=0)),
        top_db=float(max(margins_db, default=0)),
        offset=max(2 * float(np.mean([abs(s.offset) for s, _ in estimates] or 0)), 0.02),
        usual_jsr_db=float(np.quantile([s.jsr_db + m for s, m in estimates] or 0, 0.25)),
        heard_lock_loss_db=float(np.median([s.detector_snr_db - m for s, m in estimates] or 0)),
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
        chosen = ((rows[row][0], rows[row][1] if "iq" in sources else None) for row in able)
        designs = [design_row(design_key(sources), *row, profile, scales) for row in chosen]
        term_columns, place_columns = columns_of(sources, len(designs[0].place))
        terms = np.array([design.terms for design in designs])[:, term_columns]
        places = np.array([design.place for design in designs])[:, place_columns]
        varying, steady = np.array(priors(sources))[term_columns].T
        y = margins_db[able] - [design.base_db for design in designs]
        fit = fit_regression(terms, varying, steady, places, y, runs[able])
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
    # A reading that adds next to nothing would only cost time, and raise warnings by chance.
    for name in list(regressions):
        fewer = (other for other in regressions if set(other.split("+")) < set(name.split("+")))
        if any(errors_db[name] > _LEAST_GAIN * errors_db[other] for other in fewer):
            del regressions[name]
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
