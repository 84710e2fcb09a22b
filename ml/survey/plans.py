"""Channel plans: those of `plans.toml`, and equal channels that tile a band."""

import tomllib
from dataclasses import dataclass
from functools import cache
from math import floor, log10
from pathlib import Path

import numpy as np

from ml.errors import InputError, LimitError

MOST_CHANNELS = 4096

_USUAL_PLAN = "wifi-2.4"
_USUAL_CHANNELS = 10  # at least


@dataclass(frozen=True)
class ChannelGrid:
    name: str | None
    title: str
    centres_hz: list[float]
    numbers: list[int]
    width_hz: float
    hops: bool = False


@cache
def plans() -> dict[str, ChannelGrid]:
    known = {}
    for name, plan in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items():
        centres_mhz, numbers = [], []
        for low, high, count, first in plan["runs"]:
            centres_mhz += np.linspace(low, high, count).tolist()
            numbers += [first + n * plan.get("numbers_apart", 1) for n in range(count)]
        width_hz = round(1e6 * plan.get("width_mhz", centres_mhz[1] - centres_mhz[0]))
        centres_hz = [float(round(1e6 * mhz)) for mhz in centres_mhz]
        known[name] = ChannelGrid(
            name, plan["title"], centres_hz, numbers, width_hz, "hops" in plan
        )
    return known


def named(name: str) -> ChannelGrid:
    if name.lower() not in plans():
        raise InputError(
            f"There is no channel plan {name!r}. Give `channel_width_hz`, or one of these: "
            f"{', '.join(plans())}."
        )
    return plans()[name.lower()]


def tiling(low_hz: float, high_hz: float, width_hz: float) -> ChannelGrid:
    count = floor((high_hz - low_hz) / width_hz + 1e-6)
    if count < 1:
        raise InputError(
            f"A channel of {width_hz:,.9g} Hz is wider than the {high_hz - low_hz:,.9g} Hz that "
            "were recorded. Give a smaller `channel_width_hz`."
        )
    if count > MOST_CHANNELS:
        raise LimitError(
            f"Channels of {width_hz:,.9g} Hz make {count:,} in this band, and the most is "
            f"{MOST_CHANNELS:,}. Give a larger `channel_width_hz`, in Hz."
        )
    centres_hz = [low_hz + (n + 0.5) * width_hz for n in range(count)]
    return ChannelGrid(None, "Equal channels", centres_hz, list(range(1, count + 1)), width_hz)


def usual(low_hz: float, high_hz: float) -> ChannelGrid:
    """Wi-Fi where the band holds all of its channels, and otherwise equal ones of a round width."""
    wifi = named(_USUAL_PLAN)
    if low_hz < wifi.centres_hz[0] and wifi.centres_hz[-1] < high_hz:
        return wifi
    most_hz = (high_hz - low_hz) / _USUAL_CHANNELS
    decade = 10.0 ** floor(log10(most_hz))
    return tiling(low_hz, high_hz, max(n * decade for n in (1, 2, 5) if n * decade <= most_hz))
