"""One end of a link: its smoothed readings, what was normal for it, and why it is in trouble."""

from dataclasses import dataclass, field, replace
from math import exp, inf
from typing import NamedTuple

from ml.flight.radios import FULL_QUALITY_PCT, Radio
from ml.flight.trend import Slope
from ml.flight.types import Cause
from ml.link.policy import WARNINGS, radio_threat, threat_at, worst
from ml.link.types import Threat

_WINDOW_SAMPLES = (3, 15)
_NOISE_MEMORY_S = 20.0
_USUAL_MEMORY_S = 120.0
_LONG_MEMORY_S = 30.0
_SCATTER_SAMPLES = 30
# A fade is steady while the margin keeps this close to a falling line, through the last 30 s or
# the last 10 s. Turns, walks and nulls scatter it by more, and seldom go on to a loss.
_LONG_SCATTER_DB, _SHORT_SCATTER_DB = 3.5, 2.0
_COUNTDOWN_SCATTER_DB = 3.0
_LONG_RATIO, _SHORT_RATIO = 1.5, 3.0  # see `Slope.steady_fall`
_EARLY_MINOR_DB, _EARLY_RISKY_DB = 4.0, 6.0  # by which a steady fade raises those cuts
_MINOR_AHEAD_S, _RISKY_AHEAD_S = 5.0, 15.0  # of the fall, by which each comes earlier still
_LEAST_MINOR_DB = 1.5  # that is left between the two
_RECOVERED_DB = 2.0
# A rise this large is interference however far the signal has fallen too. Below it lies what
# climbing and running the motors add.
_CLEAR_RISE_DB = 8.0
NOTABLE_DB = 3.0
# Switching the far end off also empties the local quality window, within about this long, and
# with no new packet to move the RSSI.
_SWITCH_OFF_S = 3.0
# For a radio of unknown sensitivity: strong on any, and strong unless it has fallen.
_STRONG_DBM, _FAIR_DBM = -70.0, -90.0


class Readings(NamedTuple):
    signal_dbm: float | None = None
    noise_dbm: float | None = None
    snr_db: float | None = None
    quality_pct: float | None = None
    agc_db: float | None = None
    ber: float | None = None
    errors_per_s: float | None = None
    receiver_rssi: float | None = None


_NOTHING = Readings()


def complete_readings(radio: Radio, *readings: float | None) -> Readings:
    """Derive whichever of noise and SNR is missing, and drop both where they mean nothing."""
    signal_dbm, noise_dbm, snr_db, *others = readings
    if radio.lock_loss_snr_db is None:
        noise_dbm = snr_db = None
    elif signal_dbm is not None:
        if noise_dbm is not None:
            snr_db = lesser(snr_db, signal_dbm - noise_dbm)
        elif snr_db is not None and not _clipped(snr_db, radio):
            noise_dbm = signal_dbm - max(snr_db, 0)  # below 0 dB, RSSI measures the noise
    return Readings(signal_dbm, noise_dbm, snr_db, *others)


def _clipped(snr_db: float, radio: Radio) -> bool:
    return radio.snr_ceiling_db is not None and snr_db >= radio.snr_ceiling_db


def _medians(window: list[Readings]) -> Readings:
    medians: list[float | None] = []
    blank = (None,) * len(window)
    for column in zip(*window, strict=True):
        if column == blank:
            medians.append(None)
            continue
        try:
            values = sorted(column)
        except TypeError:  # rare, and dearer to look for than to run into
            values = sorted(value for value in column if value is not None)
        middle = len(values) // 2
        medians.append((values[middle] + values[~middle]) / 2)
    return Readings._make(medians)


def lesser(one: float | None, other: float | None) -> float | None:
    return other if one is None or (other is not None and other < one) else one


def _toward(average: float | None, value: float | None, share: float) -> float | None:
    if average is None or value is None:
        return value if average is None else average
    return average + share * (value - average)


@dataclass(slots=True)
class End:
    times_s: list[float] = field(default_factory=list)
    window: list[Readings] = field(default_factory=list)
    now: Readings = _NOTHING
    margin_db: float | None = None
    signal_margin_db: float | None = None  # over the sensitivity, whatever the noise
    slope: Slope = field(default_factory=Slope)
    long_slope: Slope = field(default_factory=Slope)
    is_fading: bool = False  # steadily, and near the cuts
    poor_since_s: float | None = None
    heard_while_poor: bool = False
    noise_count: int = 0
    mean_noise_dbm: float | None = None
    noise_scatter_db: float = 0.0  # the mean change from one sample to the next
    # The lowest that the mean has been. It never rises, so no jammer is slow enough to enter it.
    quiet_noise_dbm: float | None = None
    usual_signal_dbm: float | None = None
    usual_snr_db: float | None = None
    usual_agc_db: float | None = None

    def forget_recent(self) -> None:
        self.times_s, self.window, self.now = [], [], _NOTHING
        self.margin_db, self.poor_since_s, self.is_fading = None, None, False
        self.slope, self.long_slope = Slope(), Slope()

    def shift_power(self, by_db: float) -> None:
        """Restate the past as if the far end had always sent at its new power."""

        def shifted(level_db: float | None) -> float | None:
            return None if level_db is None else level_db + by_db

        self.window = [
            past._replace(signal_dbm=shifted(past.signal_dbm), snr_db=shifted(past.snr_db))
            for past in self.window
        ]
        self.usual_signal_dbm = shifted(self.usual_signal_dbm)
        self.usual_snr_db = shifted(self.usual_snr_db)
        self.slope.mean_y += by_db
        self.long_slope.mean_y += by_db

    def unsmoothed(self, noise_dbm: float | None, radio: Radio, rf_mode: int | None) -> "End":
        """This end by its latest sample alone, with the noise as it is now if that is known."""
        end = replace(
            self, times_s=[], window=[], slope=Slope(), long_slope=Slope(), is_fading=False
        )
        if self.window:
            last = self.window[-1]
            if noise_dbm is not None and last.signal_dbm is not None:
                last = complete_readings(radio, last.signal_dbm, noise_dbm, None, *last[3:])
            end.observe(self.times_s[-1], last, radio, rf_mode)
        return end

    def observe(self, time_s: float, levels: Readings, radio: Radio, rf_mode: int | None) -> None:
        if levels == _NOTHING and self.now == _NOTHING:
            return
        elapsed_s = time_s - self.times_s[-1] if self.times_s else 0.0
        if self.window and (before := self.window[-1]).quality_pct is not None:
            if before.quality_pct >= FULL_QUALITY_PCT:
                self.heard_while_poor = False
            elif before.quality_pct < radio.quality_cuts_pct[0]:
                self.heard_while_poor |= levels.signal_dbm != before.signal_dbm
        if self.window and levels.noise_dbm and (last_dbm := self.window[-1].noise_dbm):
            change_db = abs(levels.noise_dbm - last_dbm) - self.noise_scatter_db
            self.noise_scatter_db += change_db / min(self.noise_count + 2, _SCATTER_SAMPLES)
        self.times_s.append(time_s)
        self.window.append(levels)
        fewest, most = _WINDOW_SAMPLES
        while len(self.window) > most or (
            len(self.window) > fewest and time_s - self.times_s[0] > radio.smoothing_s
        ):
            del self.times_s[0], self.window[0]
        now = self.now = _medians(self.window)

        sensitivity_dbm = radio.sensitivity_dbm
        if rf_mode is not None:
            sensitivity_dbm = radio.mode_sensitivity_dbm.get(rf_mode, sensitivity_dbm)
        signal_dbm, snr_db, lock_loss_db = now.signal_dbm, now.snr_db, radio.lock_loss_snr_db
        by_signal = by_snr = None
        if signal_dbm is not None and sensitivity_dbm is not None:
            by_signal = signal_dbm - sensitivity_dbm
        if snr_db is not None and lock_loss_db is not None and not _clipped(snr_db, radio):
            by_snr = snr_db - lock_loss_db
        self.signal_margin_db, self.margin_db = by_signal, lesser(by_signal, by_snr)
        if self.margin_db is not None:
            self._follow_trend(elapsed_s, self.margin_db, radio)

        if now.quality_pct is None or now.quality_pct >= FULL_QUALITY_PCT:
            self.poor_since_s = None
        elif self.poor_since_s is None:
            self.poor_since_s = time_s
        self._learn_noise(elapsed_s)

    def _follow_trend(self, elapsed_s: float, margin_db: float, radio: Radio) -> None:
        """A worse reading never ends a fade: its steadiness is judged before, and then holds."""
        near_db, long = radio.cuts_db[0] + _EARLY_MINOR_DB, self.long_slope
        self.is_fading = margin_db < near_db + _RECOVERED_DB and (
            (self.is_fading and long.per_s < 0)
            or bool(long.steady_fall(_LONG_SCATTER_DB, 0))
            or bool(self.slope.steady_fall(_SHORT_SCATTER_DB, _SHORT_RATIO))
        )
        self.slope.add(elapsed_s, margin_db)
        long.add(elapsed_s, margin_db, _LONG_MEMORY_S)

    def time_to_loss_s(self, radio: Radio) -> float | None:
        """Until the `losing_lock` cut, in a fade so steady that it will most likely go on."""
        if not self.is_fading or self.margin_db is None or self.slope.per_s >= 0:
            return None
        if not (
            fall := self.long_slope.steady_fall(_COUNTDOWN_SCATTER_DB, _LONG_RATIO)
            or self.slope.steady_fall(_SHORT_SCATTER_DB, _SHORT_RATIO)
        ):
            return None
        left_s = (self.margin_db - radio.cuts_db[2]) / max(fall, -self.slope.per_s)
        return left_s if left_s > 0 else None

    def _learn_noise(self, elapsed_s: float) -> None:
        if self.now.noise_dbm is None:
            return
        if not self.noise_count and len(self.window) < _WINDOW_SAMPLES[0]:
            self.quiet_noise_dbm = self.now.noise_dbm  # until a median can outvote a stray sample
            return
        self.noise_count += 1
        share = 1 - exp(-elapsed_s / _NOISE_MEMORY_S)
        warming_up = 1 / self.noise_count > share and self.noise_count < 10
        mean = _toward(self.mean_noise_dbm, self.now.noise_dbm, max(share, 1 / self.noise_count))
        self.mean_noise_dbm = mean
        if warming_up or self.quiet_noise_dbm is None or (mean or 0) < self.quiet_noise_dbm:
            self.quiet_noise_dbm = mean

    def learn_usual(self, elapsed_s: float) -> None:
        """Call while the link is stable."""
        share = 1 - exp(-elapsed_s / _USUAL_MEMORY_S)
        self.usual_signal_dbm = _toward(self.usual_signal_dbm, self.now.signal_dbm, share)
        self.usual_snr_db = _toward(self.usual_snr_db, self.now.snr_db, share)
        self.usual_agc_db = _toward(self.usual_agc_db, self.now.agc_db, share)

    def noise_rise_db(self, radio: Radio) -> float | None:
        if self.now.noise_dbm is None or self.quiet_noise_dbm is None:
            return None
        quiet_dbm = self.quiet_noise_dbm
        # Quiet may never have been seen: the link was never well, or shows noise only in trouble.
        unseen = self.usual_signal_dbm is None or radio.snr_ceiling_db is not None
        if unseen and radio.quiet_noise_dbm is not None:
            quiet_dbm = min(quiet_dbm, radio.quiet_noise_dbm)
        if radio.snr_dips and radio.quiet_noise_dbm is not None:
            # Such an SNR implies ever less noise as the aircraft comes near.
            quiet_dbm = radio.quiet_noise_dbm
        return self.now.noise_dbm - quiet_dbm

    def threat(self, radio: Radio, slack_db: float = 0.0) -> Threat | None:
        now, margin_db = self.now, self.margin_db
        if radio.snr_dips and margin_db is not None and self.poor_since_s is None:
            margin_db = lesser(self.signal_margin_db, max(margin_db, radio.cuts_db[1] + slack_db))
        sign = radio_threat(radio, margin_db, now.quality_pct, now.ber, now.errors_per_s, slack_db)
        if self.is_fading and margin_db is not None:
            fall, (minor_db, risky_db, _) = max(-self.long_slope.per_s, 0), radio.cuts_db
            minor_db += _EARLY_MINOR_DB + min(fall * _MINOR_AHEAD_S, _RECOVERED_DB / 2)
            risky_db += _EARLY_RISKY_DB + fall * _RISKY_AHEAD_S
            risky_db = min(risky_db, minor_db - _LEAST_MINOR_DB)
            # The line rides out brief dips, and the margin itself shows a recovery first.
            level_db = max((self.long_slope.now + self.slope.now) / 2, margin_db - _RECOVERED_DB)
            sign = worst([sign, threat_at(level_db - slack_db, (minor_db, risky_db, -inf))])
        if now.receiver_rssi is None:
            return sign
        return worst([sign, threat_at(now.receiver_rssi - slack_db, radio.receiver_rssi_cuts)])

    def cause(self, radio: Radio, *, local: bool) -> Cause:
        """Why this end is not stable."""
        now = self.now
        rise_db = self.noise_rise_db(radio)
        fall_db = None
        if now.signal_dbm is not None and self.usual_signal_dbm is not None:
            fall_db = self.usual_signal_dbm - now.signal_dbm
        telling_db = _CLEAR_RISE_DB if fall_db is None else max(NOTABLE_DB, fall_db / 2)
        if rise_db is not None and rise_db >= max(
            min(telling_db, _CLEAR_RISE_DB), 2 * self.noise_scatter_db
        ):
            return "unknown" if self._is_dip(radio) else "interference"
        if now.receiver_rssi is not None:
            return "fade" if now.receiver_rssi < radio.receiver_rssi_cuts[0] else "unknown"

        fallen = fall_db is not None and fall_db >= NOTABLE_DB
        if self.margin_db is not None:
            # Packets start to go missing a little above the first cut.
            strong = self.margin_db > radio.cuts_db[0] + NOTABLE_DB and not self.is_fading
        else:
            enough_dbm = _STRONG_DBM if fallen or fall_db is None else _FAIR_DBM
            strong = now.signal_dbm is not None and now.signal_dbm > enough_dbm
        if strong and self.threat(radio) in WARNINGS:
            since_s = self.poor_since_s
            brief = since_s is not None and self.times_s[-1] - since_s < _SWITCH_OFF_S
            switched_off = local and brief and not self.heard_while_poor
            return "unknown" if switched_off or radio.snr_dips else "interference"
        if fallen or (now.signal_dbm is not None and self.margin_db is not None):
            return "fade"
        return self._cause_by_agc()

    def _is_dip(self, radio: Radio) -> bool:
        """Whether the noise has risen too briefly to tell it from a dip on single channels."""
        if not radio.snr_dips or self.mean_noise_dbm is None or radio.quiet_noise_dbm is None:
            return False
        return self.mean_noise_dbm < radio.quiet_noise_dbm + NOTABLE_DB

    def _cause_by_agc(self) -> Cause:
        """A fade takes received power down with the SNR. Interference can only add power."""
        snr_db, agc_db = self.now.snr_db, self.now.agc_db
        if snr_db is None or agc_db is None or self.usual_snr_db is None:
            return "unknown"
        if self.usual_agc_db is None or (snr_fall_db := self.usual_snr_db - snr_db) < NOTABLE_DB:
            return "unknown"
        return "fade" if self.usual_agc_db - agc_db > 0.4 * snr_fall_db else "interference"
