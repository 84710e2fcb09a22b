"""What a flight says about noise, at the radios and at the GNSS receiver, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ml.dsp.runs import runs
from ml.flight.attribution import Attribution, Place, Rise, attribute
from ml.flight.history import History, least, median, most, quiet_level, rounded
from ml.flight.log import LinkEnd
from ml.flight.regression import Effect
from ml.flight.track import GNSS_READINGS, NO_SERIES, Aircraft, Series, Track, usual_step

_LEAST_RISE_DB, _NOISE_DRIFT_DB = 5.0, 0.7
# Two sound radios differ by a few dB, and by more where both are very quiet.
_NOISY_DBM, _NOISY_EXCESS_DB, _QUIET_EXCESS_DB = -100.0, 10.0, 15.0
_LEAST_SAMPLES = 10
JAMMING_GUIDELINE = 40  # PX4's, for the u-blox indicator, which runs from 0 to 255
_JAMMING_REPORTED = 2  # the receiver's `jamming_state` from which it warns
_BROADBAND_RISE = 1.5  # of `noise_per_ms` over its own quiet level
_SUSTAINED_S = 5.0
_LEAST_GNSS_RISE, _GNSS_DRIFT = 15.0, 3.0

_UNITS = {"throttle_pct": "% throttle", "current_a": " A", "height_m": " m"}
_MEANING = {"throttle": "the aircraft itself", "height": "transmitters in the surroundings"}
_ADVICE = {
    "noise_with_throttle": "Move the antenna away from the motors, the ESCs and their leads. Twist "
    "the power leads, add a low-ESR capacitor and ferrites, and run the motors on the ground to "
    "compare.",
    "noise_with_height": "Move to another band or set of channels, put a band-pass filter before "
    "the aircraft's radio, or fly lower here.",
    "noise_in_flight": "Run the motors on the ground, and hold two heights at the same throttle.",
    "noise_at_place": "Look for a mast, a roof antenna or a power line there. Plan routes around "
    "it, or survey the band there and move to clear channels.",
    "noisy_aircraft": "Switch the camera, the video transmitter, the computer and each regulator "
    "off in turn while you watch the noise. Move the radio and its antenna away from the culprit.",
    "noisy_ground": "Move the ground radio away from laptops, USB 3 ports, chargers and other "
    "transmitters, on a longer cable with a ferrite.",
    "gnss_interference": "Switch cameras, USB 3 devices and computers off in turn while you watch "
    "the reading. Raise the antenna on a mast over a ground plane. If nothing on board moves it, "
    "suspect the site.",
}


@dataclass(frozen=True)
class FlightFinding:
    kind: str
    size_db: float | None
    detail: str
    advice: str
    end: LinkEnd | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    radius_m: float | None = None


def noise_findings(history: History) -> tuple[list[FlightFinding], list[Place]]:
    """The findings, and each place where the noise rose, even if it was passed only once."""
    heard = {
        name: end
        for name, end in history.ends.items()
        if end.measures_noise and np.isfinite(end.noise_dbm).sum() >= _LEAST_SAMPLES
    }
    if not heard:
        return [], []
    name = next(iter(heard))  # the aircraft's, if it reports noise
    noise_dbm = np.where(history.lost, np.nan, heard[name].noise_dbm)
    found = attribute(history.track, noise_dbm, _LEAST_RISE_DB, _NOISE_DRIFT_DB)
    subject = f"The {name}'s noise" if len(heard) > 1 else "The noise"
    findings = list(_in_words(found, name, subject, " dB"))
    if len(heard) > 1:
        findings += _noisy_end({name: end.noise_floor_dbm for name, end in heard.items()})
    return findings, found.places


def _noisy_end(floors_dbm: dict[LinkEnd, float]) -> list[FlightFinding]:
    quiet, noisy = sorted(floors_dbm, key=floors_dbm.__getitem__)
    excess_db = floors_dbm[noisy] - floors_dbm[quiet]
    if excess_db < (_NOISY_EXCESS_DB if floors_dbm[noisy] > _NOISY_DBM else _QUIET_EXCESS_DB):
        return []
    detail = (
        f"The {noisy}'s noise is {excess_db:.0f} dB over the {quiet}'s from the start, even at its "
        f"quietest: {floors_dbm[noisy]:.0f} dBm against {floors_dbm[quiet]:.0f} dBm. In free "
        f"space that divides the range by {10 ** (min(excess_db, 100) / 20):.0f}."
    )
    kind = f"noisy_{noisy}"
    return [FlightFinding(kind, rounded(excess_db), detail, _ADVICE[kind], noisy)]


def size_in_words(effect: Effect, unit: str) -> str:
    """With its 95% interval."""
    return f"{effect.size:.0f} ± {max(2 * effect.error, 1):.0f}{unit}"


def _in_words(found: Attribution, end: LinkEnd, subject: str, unit: str) -> Iterator[FlightFinding]:
    def finding(kind: str, effect: Effect, words: str, *where: float | None) -> FlightFinding:
        detail = f"{subject} {words}"
        return FlightFinding(kind, rounded(effect.size), detail, _ADVICE[kind], end, *where)

    for name, rise in found.rises.items():
        yield finding(f"noise_with_{name}", rise.effect, _rise_in_words(name, rise, found, unit))
    if both := found.in_flight:
        words = (
            f"is {size_in_words(both, unit)} higher in flight. Throttle and height rose together, "
            "so this flight cannot tell the aircraft's own noise from the surroundings'."
        )
        yield finding("noise_in_flight", both, words)
    for place in (place for place in found.places if place.recurs):
        out = f", {place.distance_m:.0f} m out" if np.isfinite(place.distance_m) else ""
        words = (
            f"rises by {size_in_words(place.effect, unit)} within about {place.radius_m:.0f} m of "
            f"{place.latitude_deg:.5f}, {place.longitude_deg:.5f}{out}. It did so on "
            f"{place.raised_count} of {place.pass_count} passes."
        )
        where = rounded(place.latitude_deg, 7), rounded(place.longitude_deg, 7), place.radius_m
        yield finding("noise_at_place", place.effect, words, *where)


def _rise_in_words(name: str, rise: Rise, found: Attribution, unit: str) -> str:
    other = "height" if name == "throttle" else "throttle"
    evidence = f"That holds at equal {other}, which points to {_MEANING[name]}."
    if other not in found.tested:
        evidence = (
            f"That suggests {_MEANING[name]}, but the log shows no change of {other}, whose share "
            "is therefore not known."
        )
    return (
        f"rises by {size_in_words(rise.effect, unit)} from {rise.low:.0f} to {rise.high:.0f}"
        f"{_UNITS[rise.quantity]}{' of height' * (name == 'height')}. {evidence}"
    )


def gnss_findings(aircraft: Aircraft) -> list[FlightFinding]:
    """The indicator shows narrow interferers, and `noise_per_ms` wide ones. Neither is in dB."""
    signs, raised = [], None
    jamming, noise, state = (aircraft.get(name, NO_SERIES) for name in GNSS_READINGS)
    if seconds := _sustained_s(state, state.values >= _JAMMING_REPORTED):
        signs.append(f"The GNSS receiver itself reported jamming for {seconds:.0f} s.")
    quiet = quiet_level(noise.times_s, noise.values[noise.values > 0])  # 0 is no reading yet
    if seconds := _sustained_s(noise, over := noise.values > _BROADBAND_RISE * quiet):
        raised = noise
        signs.append(
            f"The GNSS noise per ms rose from {quiet:.0f} to {median(noise.values[over]):.0f} "
            f"for {seconds:.0f} s, as it does under wideband noise."
        )
    if seconds := _sustained_s(jamming, over := jamming.values > JAMMING_GUIDELINE):
        raised = jamming
        signs.append(
            f"The GNSS jamming indicator stood near {median(jamming.values[over]):.0f} for "
            f"{seconds:.0f} s, and reached {jamming.values.max():.0f}. PX4's guideline is "
            f"{JAMMING_GUIDELINE} or less."
        )
    if not signs:
        return []
    whole = FlightFinding("gnss_interference", None, "", _ADVICE["gnss_interference"], "aircraft")
    if raised:
        track = Track.at(aircraft, raised.times_s)
        found = attribute(track, raised.values, _LEAST_GNSS_RISE, _GNSS_DRIFT)
        for part in _in_words(found, "aircraft", "It", ""):
            signs.append(part.detail)
            if part.kind == "noise_at_place":
                whole = replace(part, kind=whole.kind, size_db=None, advice=whole.advice)
            elif part.kind != "noise_with_height":  # whose cures are a radio's
                whole = replace(whole, advice=part.advice)
    return [replace(whole, detail=" ".join(signs))]


def _sustained_s(series: Series, is_raised: NDArray[np.bool_]) -> float:
    """The time in runs that are no blip: of three readings and 5 s, or of most of the log."""
    step_s = usual_step(series.times_s)
    counts = np.diff(runs(is_raised))
    lasting = (counts >= 3) & ((counts * step_s >= _SUSTAINED_S) | (2 * counts > len(is_raised)))
    return float(counts[lasting].sum() * step_s)


def gnss_summary(aircraft: Aircraft) -> dict[str, float | None] | None:
    if not aircraft.keys() & GNSS_READINGS:
        return None
    jamming, noise, _ = (aircraft.get(name, NO_SERIES).values for name in GNSS_READINGS)
    satellites = aircraft.get("satellites", NO_SERIES).values
    return {
        "median_jamming_indicator": rounded(median(jamming)),
        "max_jamming_indicator": rounded(most(jamming)),
        "median_noise_per_ms": rounded(median(noise)),
        "min_satellites": rounded(least(satellites)),
    }
