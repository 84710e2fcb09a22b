"""Each channel's power, floor and busy share, and their order from the best down."""

from dataclasses import dataclass

import numpy as np

from ml.errors import InputError
from ml.spectrum import Bursts
from ml.survey.plans import ChannelGrid
from ml.survey.site import Floats, Site

USABLE_BUSY_SHARE, USABLE_FLOOR_RATIO = 0.1, 4.0

_LEAST_COVERED = 0.75  # of a channel
_SKIRT = 0.05  # of a burst's width, on each side
_NEGLIGIBLE = 0.01  # of a channel's noise: a fainter signal does not make it busy
_SAME_POWER_DB = 1.0
_ROLLED_OFF = 0.7  # of the noise floor


@dataclass(frozen=True)
class ChannelUse:
    number: int
    centre_hz: float
    power: float  # the mean over all the time, with the noise
    floor: float
    busy_share: float
    is_usable: bool
    rank: int  # 1 is the best


def rank_channels(site: Site, plan: ChannelGrid) -> list[ChannelUse]:
    """The channels of a plan that the site's band covers, by rising frequency."""
    centres_hz, half_hz = np.array(plan.centres_hz), plan.width_hz / 2
    covered = site.mean.between(centres_hz - half_hz, centres_hz + half_hz)[1]
    kept = np.flatnonzero(covered >= _LEAST_COVERED * plan.width_hz)
    if not len(kept):
        raise InputError(
            f"The band from {site.mean.low_hz / 1e6:,.7g} to {site.mean.high_hz / 1e6:,.7g} MHz "
            f"covers no channel of this plan ({plan.title}). Check `centre_frequency_hz`, or "
            "choose another `plan` or `channel_width_hz`."
        )
    centres_hz, noise = centres_hz[kept], site.noise_density * plan.width_hz
    powers, floors = (
        spectrum.between(centres_hz - half_hz, centres_hz + half_hz)[0] * plan.width_hz
        for spectrum in (site.mean, site.trace.floor)
    )
    audible = site.occupancy[site.occupancy["power"] > _NEGLIGIBLE * noise]
    busy = _busy_shares(site, audible, centres_hz, half_hz)
    usable = (busy <= USABLE_BUSY_SHARE) & (floors <= USABLE_FLOOR_RATIO * noise)
    # A receiver's filter makes its outer channels look quiet, and hides what is in them.
    low_hz, high_hz = site.trace.passband_hz
    is_muffled = (floors < _ROLLED_OFF * noise) | (centres_hz < low_hz) | (centres_hz > high_hz)
    excess = np.maximum(powers / noise, 1)
    steps = (10 * np.log10(excess) / _SAME_POWER_DB).astype(int)
    apart = (centres_hz[:, None] - centres_hz).astype(np.float32) / plan.width_hz
    nearby = (1 / (1 + apart**2)) @ (excess * (steps > 0) + busy)
    order = np.lexsort((powers, nearby, steps, usable & is_muffled, usable & (busy > 0), ~usable))
    columns = centres_hz, powers, floors, busy, usable, np.argsort(order) + 1
    rows = zip(kept, *(column.tolist() for column in columns), strict=True)
    return [ChannelUse(plan.numbers[i], *row) for i, *row in rows]


def _busy_shares(site: Site, bursts: Bursts, centres_hz: Floats, half_hz: float) -> Floats:
    """The share of the time in which a burst, without its skirts, reaches into each channel."""
    bursts = np.sort(bursts, order="start_s")
    widths_hz = bursts["high_hz"] - bursts["low_hz"]
    skirts_hz = np.minimum(_SKIRT * widths_hz + site.mean.bin_hz, 0.499 * widths_hz)
    lows_hz, highs_hz = bursts["low_hz"] + skirts_hz, bursts["high_hz"] - skirts_hz
    inside = (bursts[(lows_hz < hz + half_hz) & (highs_hz > hz - half_hz)] for hz in centres_hz)
    return np.array([min(_time_on(some) / site.span, 1.0) for some in inside])


def _time_on(bursts: Bursts) -> float:
    """They are in order of their starts."""
    reach = np.r_[-np.inf, np.maximum.accumulate(bursts["stop_s"])[:-1]]
    return float(np.maximum(bursts["stop_s"] - np.maximum(bursts["start_s"], reach), 0).sum())
