"""What a campaign shows of its link's telemetry: its range, its quiet state and its limit."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log10
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ml.link.fusion.physics import snr_margin_db
from ml.link.fusion.regression import Floats
from ml.link.types import QUIET_DROP_DB, THREAT_CUTS_DB, Telemetry

_NORMAL = NormalDist()
_FADE_STEPS = 0.25  # of the AGC's spread, below any rise that interference gave
_LEAST_SNR_SLACK_DB = 10.0


@dataclass(frozen=True)
class Profile:
    """A field is None where the campaign lacks the reading."""

    ranges: dict[str, list[float]]  # outside these, a reading is not of this link
    baseline_snr_db: float | None  # the median
    lowest_baseline_snr_db: float | None
    lock_loss_snr_db: float | None
    lock_loss_ber: float | None
    least_ber: float  # what a BER of 0 is read as
    fixed_baseline_agc: float | None  # where rows have no baseline of their own
    agc_step: float  # the spread of the AGC's change, negative if it falls as power rises
    least_agc_rise: float

    def out_of_range(self, telemetry: Telemetry) -> dict[str, str]:
        """The readings that lie far outside the campaign, each with a note that says so."""
        return {
            name: f"{name}={value:g} lies far outside this model's campaign ({low:.3g} to "
            f"{high:.3g}). Check its unit, or train a model on this link."
            for name, (low, high) in self.ranges.items()
            if (value := getattr(telemetry, name)) is not None and not low <= value <= high
        }

    def baseline_db(self, telemetry: Telemetry) -> float:
        if self.baseline_snr_db is None:
            return inf
        stated_db = telemetry.baseline_snr_db
        return self.baseline_snr_db if stated_db is None else stated_db

    def by_snr_db(self, telemetry: Telemetry) -> float:
        """The margin by physics alone. The campaign and the request must both have an SNR."""
        assert telemetry.snr_db is not None and self.lock_loss_snr_db is not None
        return snr_margin_db(telemetry.snr_db, self.baseline_db(telemetry), self.lock_loss_snr_db)

    def by_ber_db(self, telemetry: Telemetry) -> float | None:
        """The SNR at which Gaussian noise gives this BER, against that for a BER of 0.08."""
        if telemetry.ber is None:
            return None
        ber = min(max(telemetry.ber, self.least_ber), 0.3)
        return 20 * log10(_NORMAL.inv_cdf(ber) / _NORMAL.inv_cdf(0.08))

    @cached_property
    def error_free_db(self) -> float:
        return self.by_ber_db(Telemetry(ber=0.0)) or 0.0

    def agc_rise(self, telemetry: Telemetry) -> float | None:
        """In steps of the campaign's own spread, so that the AGC's unit does not matter."""
        fixed = self.fixed_baseline_agc
        baseline = telemetry.baseline_agc if fixed is None else fixed
        if telemetry.agc is None or baseline is None or "agc" not in self.ranges:
            return None
        return (telemetry.agc - baseline) / self.agc_step

    def agc_trend(self, telemetry: Telemetry) -> int:
        """1 if the received power rose from its baseline, -1 if it fell, else 0."""
        rise = self.agc_rise(telemetry)
        if rise is None:
            return 0
        return (rise > _FADE_STEPS) - (rise < min(self.least_agc_rise, 0) - _FADE_STEPS)

    def quiet(self, telemetry: Telemetry) -> bool:
        stated_db = telemetry.baseline_snr_db
        baseline_db = self.lowest_baseline_snr_db if stated_db is None else stated_db
        if telemetry.snr_db is None or baseline_db is None:
            return False
        return baseline_db - telemetry.snr_db <= QUIET_DROP_DB


def learn_profile(telemetry: Floats, clean: NDArray[np.bool_], margins_db: Floats) -> Profile:
    """`margins_db` is NaN for rows with no measured margin."""
    columns = dict(zip(Telemetry._fields, telemetry.T, strict=True))
    agc, snr_db, ber = columns["agc"], columns["snr_db"], columns["ber"]
    baselines_db = _first_known(columns["baseline_snr_db"], snr_db[clean])
    baseline_db = _median(baselines_db)

    quiet = 10 ** (-np.nan_to_num(columns["baseline_snr_db"], nan=baseline_db or inf) / 10)
    at_limit = quiet + np.maximum(10 ** (-snr_db / 10) - quiet, 1e-9) * 10 ** (margins_db / 10)

    fixed_agc = None
    if np.isnan(columns["baseline_agc"]).all():
        fixed_agc = _median(_first_known(agc[clean], agc))
    change = _first_known(agc - (columns["baseline_agc"] if fixed_agc is None else fixed_agc))
    step = float(change.std()) if len(change) else 0.0
    step = (step or 1.0) * (-1 if change.sum() < 0 else 1)

    ranges: dict[str, list[float]] = {}
    for name in ("agc", "snr_db"):
        if len(known := _first_known(np.r_[columns[name], columns[f"baseline_{name}"]])):
            slack = max(np.ptp(known), 0.5 * np.abs(known).max())
            if name == "snr_db":
                slack = max(np.ptp(known) / 2, _LEAST_SNR_SLACK_DB)
            bounds = [float(known.min() - slack), float(known.max() + slack)]
            ranges |= {name: bounds, f"baseline_{name}": bounds}
    return Profile(
        ranges=ranges,
        baseline_snr_db=baseline_db,
        lowest_baseline_snr_db=float(baselines_db.min()) if len(baselines_db) else None,
        lock_loss_snr_db=_median(_first_known(-10 * np.log10(at_limit))),
        lock_loss_ber=_median(_first_known(ber[np.abs(margins_db) < THREAT_CUTS_DB[-1]])),
        least_ber=float(ber[ber > 0].min(initial=1e-3)) / 3,
        fixed_baseline_agc=fixed_agc,
        agc_step=step,
        least_agc_rise=float((change / step).min(initial=0)),
    )


def _first_known(*choices: Floats) -> Floats:
    """The numbers of the first choice that has any."""
    known = (choice[~np.isnan(choice)] for choice in choices)
    return next((numbers for numbers in known if len(numbers)), np.empty(0))


def _median(numbers: Floats) -> float | None:
    return float(np.median(numbers)) if len(numbers) else None
