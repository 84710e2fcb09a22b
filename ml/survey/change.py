"""What a payload adds: a survey with it on, against a reference with it off."""

from dataclasses import dataclass

import numpy as np

from ml.errors import InputError
from ml.survey.site import Floats, Spectrum, Trace, surroundings

_SAME_DB = 1.0
_SAME_WIDTH = 2.0
_TUNING_ERROR = 2e-6  # by which a receiver's oscillator drifts between two surveys
_GROWN = 4.0  # a spur that has grown this much is new
_ON_THE_GRID = 0.75  # of the new spurs
_MOST_SPURS = 200


@dataclass(frozen=True)
class Change:
    gain_db: float  # the receiver's, over that of the reference, which the rest allows for
    noise_rise_db: float
    channel_rises_db: list[float]  # NaN where the reference does not reach
    new_spurs: Floats  # rows of frequency and power
    spur_spacing_hz: float | None
    notes: list[str]


def range_loss_pct(rise_db: float) -> float:
    """In free space, where the noise alone limits the range."""
    return 100 * (1 - 10 ** (-max(rise_db, 0) / 20))


def compare(
    now: Trace, then: Trace, centres_hz: Floats, width_hz: float, gain_db: float | None
) -> Change:
    """`gain_db` is the change in the receiver's gain, where that is known."""
    if now.is_swept != then.is_swept:
        raise InputError(
            "One survey is of sweeps and the other of I/Q samples, and their levels cannot be "
            "compared. Record both with one tool."
        )
    notes = []
    if now.is_tuned != then.is_tuned:
        raise InputError(
            "Only one of the two surveys knows its centre frequency. Give `centre_frequency_hz` "
            "for both."
        )
    passbands_hz = np.array([now.passband_hz, then.passband_hz])
    low_hz, high_hz = passbands_hz[:, 0].max(), passbands_hz[:, 1].min()
    lows_hz, highs_hz = centres_hz - width_hz / 2, centres_hz + width_hz / 2
    if np.ptp(passbands_hz, axis=0).max() > now.steady.bin_hz:
        lows_hz, highs_hz = lows_hz.clip(low_hz, high_hz), highs_hz.clip(low_hz, high_hz)
        notes.append(
            "The two surveys differ in tuning or in sample rate, so only the band from "
            f"{low_hz / 1e6:,.6g} to {high_hz / 1e6:,.6g} MHz is compared. A spur of the receiver "
            "itself moves with its tuning, and may be listed as new."
        )
    edges_hz = np.linspace(low_hz, high_hz, 33)
    rises_db = _rises_db(now.floor, then.floor, edges_hz[:-1], edges_hz[1:])
    if low_hz >= high_hz or not np.isfinite(rises_db).any():
        raise InputError(
            "This survey and its reference share no band. Record both at one centre frequency."
        )
    rise_db = float(np.nanmedian(rises_db))
    if gain_db is None:
        gain_db, note = _gain_db(now, then, rise_db)
        notes += [note] if note else []
    elif gain_db:
        notes.append(
            f"The receiver's gain differs by {gain_db:+.1f} dB, as stated, and that is allowed for."
        )
    in_channels_db = _rises_db(now.floor, then.floor, lows_hz, highs_hz) - gain_db
    spurs = _new_spurs(now, then, 10 ** (gain_db / 10))
    spacing_hz = spacing(spurs[:, 0], now.steady.bin_hz)
    return Change(gain_db, rise_db - gain_db, in_channels_db.tolist(), spurs, spacing_hz, notes)


def _rises_db(now: Spectrum, then: Spectrum, lows_hz: Floats, highs_hz: Floats) -> Floats:
    return 10 * np.log10(now.between(lows_hz, highs_hz)[0] / then.between(lows_hz, highs_hz)[0])


def _gain_db(now: Trace, then: Trace, rise_db: float) -> tuple[float, str | None]:
    """Gain moves the signals that both surveys hold along with the floor. Noise does not."""
    moves_db = []
    for centre_hz, width_hz, power in now.signals.tolist():
        centres_hz, widths_hz, powers = then.signals.T
        is_same = np.abs(centres_hz - centre_hz) < np.maximum(widths_hz, width_hz) / 2
        ratios = (widths_hz + 3 * now.floor.bin_hz) / (width_hz + 3 * now.floor.bin_hz)
        is_same &= (ratios > 1 / _SAME_WIDTH) & (ratios < _SAME_WIDTH)
        if is_same.any():
            moves_db.append(10 * np.log10(power / powers[is_same].max()))
    if not moves_db:
        return 0.0, (
            "The two surveys share no signal, so a change in the receiver's gain would pass for a "
            "change in the floor. If the gain differed, give `gain_db` for both."
        )
    moved_db = float(np.median(moves_db))
    if abs(moved_db) <= _SAME_DB:
        return 0.0, None
    agreeing = int((np.abs(np.array(moves_db) - moved_db) <= _SAME_DB).sum())
    is_agreed = agreeing >= 2 and 2 * agreeing > len(moves_db) and moved_db < rise_db + _SAME_DB
    what = f"The signals that both surveys hold differ by {moved_db:+.1f} dB"
    if is_agreed or abs(moved_db - rise_db) <= _SAME_DB:
        return moved_db, (
            f"{what}. That was taken for the receiver's gain, and allowed for. If the gain was the "
            "same, give `gain_db` for both."
        )
    return 0.0, f"{what}, which may be the receiver's gain. If it is, give `gain_db` for both."


def _new_spurs(now: Trace, then: Trace, gain: float) -> Floats:
    """The reference's spectrum decides, since a spur near the threshold may be in only one list."""
    before, (centres_hz, powers) = then.steady, now.spurs.T
    reach_hz = 2 * max(now.steady.bin_hz, before.bin_hz) + _TUNING_ERROR * np.abs(centres_hz)
    excess = before._replace(power=before.power - surroundings(before))
    density, width_hz = excess.between(centres_hz - reach_hz, centres_hz + reach_hz)
    new = now.spurs[powers > _GROWN * gain * density * width_hz]
    return new[np.sort(np.argsort(-new[:, 1])[:_MOST_SPURS])]


def spacing(centres_hz: Floats, bin_hz: float) -> float | None:
    """The step of the grid that holds most of these rising frequencies, with the fewest gaps."""
    best, best_score = None, 0.0
    gaps_hz = np.unique((np.diff(centres_hz) / np.array([[1], [2], [3]])).ravel())[::-1]
    for gap_hz in gaps_hz[gaps_hz > 3 * bin_hz].tolist():
        for anchor in range(min(len(centres_hz), 4)):
            steps = (centres_hz - centres_hz[anchor]) / gap_hz
            error_hz = np.minimum(bin_hz * (1 + np.abs(steps)) / 2, gap_hz / 8)
            on = np.abs(steps - steps.round()) * gap_hz <= error_hz
            score = on.sum() - (round(np.ptp(steps[on])) + 1 - on.sum()) / 2
            if on.sum() >= max(_ON_THE_GRID * len(on), 2) and score > best_score:
                best, best_score = (steps[on].round(), centres_hz[on] - centres_hz[0]), score
    return None if best is None else float(np.polyfit(*best, 1)[0])
