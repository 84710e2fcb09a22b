"""Simulated flights: the telemetry that a radio would report, with the truth beside it.

Each end receives the same path: range loss, shadowing and antenna nulls. Each has its own noise
floor and its own share of any interferer. Packets arrive with a probability that is logistic in
the SINR, and the link is lost when either direction has passed none for a second. The spreads are
those of real SiK logs. The thresholds vary from flight to flight, unknown to the monitor. The
aircraft flies one loop again and again, and lands in between.
"""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ml.flight.link_budget import free_space_loss_db
from ml.flight.radios import built_in_radios
from ml.flight.track import Aircraft, Quantity, Series, Track
from ml.flight.types import Cause, RawStatus, Sample

Scenario = Literal["quiet", "fade", "ramp", "sudden"]
Disturbance = Literal["throttle", "height", "place"]
SimulatedRadio = Literal["sik", "elrs", "generic"]

_STEP_S = 0.1
_HOME_DEG = (47.3977, 8.5456)
_DEG_PER_M = 1 / 111_195
_LOGGED: tuple[Quantity, ...] = (
    *("latitude_deg", "longitude_deg", "height_m"),
    *("roll_deg", "heading_deg", "throttle_pct"),
)
_UNLOCK_S = 2.5  # for which a radio goes on reporting before it gives the link up
# The range of noise floors in dBm, the SINR in dB that passes half the packets, and samples/s.
_RADIOS = {
    "sik": ((-114, -98), 3.0, 1),
    "elrs": ((-105, -99), -3.0, 2),
    "generic": ((-104, -92), 1.0, 2),
}

_Series = NDArray[np.float64]


@dataclass(frozen=True)
class SimulatedFlight:
    samples: list[Sample]
    statuses: list[RawStatus]  # the same samples as SiK sends them; empty for other radios
    loss_s: float | None
    cause: Cause | None
    aircraft: Aircraft


def simulate_flight(
    scenario: Scenario,
    radio: SimulatedRadio = "sik",
    *,
    seed: int = 0,
    duration_s: float = 3600,
    onset_s: float | None = None,
    rate_hz: int | None = None,
    disturbance: Disturbance | None = None,
) -> SimulatedFlight:
    """Trouble starts at `onset_s`, and the flight ends soon after the loss. Rates divide 10 Hz.

    A `disturbance` adds 12 dB to the aircraft's noise.
    """
    rng = np.random.default_rng(seed)
    floors_dbm, threshold_db, usual_rate_hz = _RADIOS[radio]
    threshold_db += rng.uniform(-1.5, 1.5)
    t = np.arange(0, duration_s, _STEP_S)
    since_s = t - (rng.uniform(120, 400) if onset_s is None else onset_s)

    floor = rng.uniform(*floors_dbm) + np.array([[0], [rng.uniform(-2, 4)]])
    floor = floor + np.array([_gauss_markov(rng, len(t), 0.7, 120) for _ in range(2)])
    sortie_s = rng.uniform(600, 1200)
    signal = floor.mean(axis=1).max() + threshold_db + rng.uniform(20, 35)
    aircraft = _fly(np.random.default_rng([seed, 1]), t, sortie_s, signal)
    signal += _path_gain_db(rng, t, sortie_s)
    if disturbance:
        floor[1] += 12 * disturbance_shares(Track.at(aircraft, t), disturbance, sortie_s / 3)
    slope_db_per_s = np.exp(rng.uniform(np.log(0.05), np.log(1)))
    if scenario == "fade":
        signal -= slope_db_per_s * since_s.clip(0)
    noise = floor
    if scenario in ("ramp", "sudden"):
        jammer = floor.mean() - 10 + slope_db_per_s * since_s
        if scenario == "sudden":
            # It switches on within 6 dB of breaking the link, and grows as the aircraft nears it.
            at_onset = signal[np.argmax(since_s >= 0)] - threshold_db + rng.uniform(-6, 6)
            jammer = at_onset + 0.1 * since_s
        shielding_db = np.array([[rng.uniform(10, 25)], [0]])[:: rng.choice([1, 1, -1])]
        jammer = np.where(since_s >= 0, jammer.clip(max=0), -200) - shielding_db
        noise = _power_sum_db(floor, jammer + _gauss_markov(rng, len(t), 1.0, 5))

    passing = 1 / (1 + np.exp(-((signal - noise - threshold_db) / 0.8).clip(-50, 50)))
    arrived = rng.binomial(10, passing) / 10
    quality = np.array([_trailing_mean(end, 1.0, before=1) for end in arrived])
    dead = (quality < 1e-6).any(axis=0)
    loss_s = float(t[np.argmax(dead)]) if dead.any() else None
    lost = _trailing_mean(dead.astype(float), _UNLOCK_S - 1, before=0) > 1 - 1e-6

    kept = np.arange(0, len(t), round(1 / (_STEP_S * (rate_hz or usual_rate_hz))))
    if scenario != "quiet" and (lost | (quality[1] < 1e-6)).any():
        kept = kept[t[kept] < t[np.argmax(lost if lost.any() else dead)] + 10]
    truth = _Truth(t[kept].round(3), signal[kept], noise[:, kept], quality[:, kept], lost[kept])
    statuses = _sik(rng, truth) if radio == "sik" else []
    if radio == "sik":
        samples = list(map(built_in_radios()["sik"].sample, truth.times_s.tolist(), statuses))
    else:
        samples = _elrs(rng, truth) if radio == "elrs" else _modem(rng, truth)
    cause: Cause = "fade" if scenario == "fade" else "interference"
    return SimulatedFlight(
        samples, statuses, loss_s, None if scenario == "quiet" else cause, aircraft
    )


def disturbance_shares(
    track: Track, kind: Disturbance, at_s: float = 0, radius_m: float = 60
) -> _Series:
    """From 0 to 1. A place is where the aircraft is at `at_s`, and halves at `radius_m`."""
    if kind == "place":
        where = track.east_m + 1j * track.north_m
        at = min(int(np.searchsorted(track.times_s, at_s)), len(where) - 1)
        return np.nan_to_num(np.exp2(-((np.abs(where - where[at]) / radius_m) ** 2)))
    values = np.nan_to_num(track["throttle_pct" if kind == "throttle" else "height_m"]).clip(0)
    return values / max(values.max(), 1)


def write_tlog(
    path: Path, flight: SimulatedFlight, start_s: float = 1.7e9, chatter: int = 0
) -> None:
    """A SiK flight as a ground station logs it, with `chatter` other frames per sample."""
    from pymavlink.dialects.v20 import ardupilotmega as mavlink

    radio, vehicle = mavlink.MAVLink(None, 51, 68), mavlink.MAVLink(None, 1, 1)
    heartbeat = vehicle.heartbeat_encode(2, 3, 128, 0, 4).pack(vehicle)
    track = Track.at(flight.aircraft, np.array([sample.time_s for sample in flight.samples]))
    states = np.column_stack([track[name] for name in _LOGGED]).tolist()
    with path.open("wb") as file:
        for sample, s, state in zip(flight.samples, flight.statuses, states, strict=True):
            latitude, longitude, height_m, roll_deg, heading_deg, throttle_pct = state
            place = round(1e7 * latitude), round(1e7 * longitude), 0, round(1e3 * height_m)
            angles = np.radians([roll_deg, 0, heading_deg]).tolist()
            where, attitude, hud = (
                message.pack(vehicle)
                for message in (
                    vehicle.global_position_int_encode(0, *place, 0, 0, 0, 0),
                    vehicle.attitude_encode(0, *angles, 0.01, 0.02, 0.03),
                    vehicle.vfr_hud_encode(0, 0, 0, round(throttle_pct), height_m, 0),
                )
            )
            status = radio.radio_status_encode(
                s.rssi, s.remrssi, 100, s.noise, s.remnoise, s.rxerrors, 0
            )
            frames = [] if sample.lost else [heartbeat, where, hud, *[attitude] * (1 + chatter)]
            stamp = struct.pack(">Q", round((start_s + sample.time_s) * 1e6))
            file.writelines(stamp + frame for frame in (*frames, status.pack(radio)))


@dataclass(frozen=True)
class _Truth:
    """Rows of the 2-D arrays are the ground and the aircraft."""

    times_s: _Series
    signal_dbm: _Series
    noise_dbm: _Series
    quality: _Series
    lost: NDArray[np.bool_]


def _fly(rng: np.random.Generator, t: _Series, sortie_s: float, far_dbm: float) -> Aircraft:
    """As far out as leaves that signal 5 to 20 dB under free space, for 100 mW at 915 MHz."""
    spare_db = 20 - rng.uniform(5, 20) - far_dbm - free_space_loss_db(np.ones(1), 915e6)
    phase = np.pi * t / sortie_s
    out = np.sin(phase) ** 2
    bearing = rng.uniform(0, 2 * np.pi) + 0.5 * np.sin(2 * phase)
    where = np.clip(10 ** (spare_db / 20), 300, 3000) * out * np.exp(1j * bearing)
    aloft = ((out - 0.02) / 0.1).clip(0, 1)
    wanted_m = rng.uniform(50, 120) * (1 + _gauss_markov(rng, len(t), 0.3, 120)).clip(0.3)
    height_m = aloft * _trailing_mean(wanted_m, 20, before=wanted_m[0])
    effort_pct = 50 + 6 * np.gradient(height_m, _STEP_S) + _gauss_markov(rng, len(t), 6, 4)
    states = (
        _HOME_DEG[0] + _DEG_PER_M * where.real,
        _HOME_DEG[1] + _DEG_PER_M * where.imag / np.cos(np.radians(_HOME_DEG[0])),
        height_m,
        aloft * _gauss_markov(rng, len(t), 12, 3),
        np.degrees(np.angle(np.gradient(where))),
        (aloft > 0) * effort_pct.clip(20, 100),
    )
    return {name: Series(t.round(3), state) for name, state in zip(_LOGGED, states, strict=True)}


def _path_gain_db(rng: np.random.Generator, t: _Series, sortie_s: float) -> _Series:
    """Over the average at a sortie's farthest point."""
    margin = -20 * np.log10(0.05 + 0.95 * np.sin(np.pi * t / sortie_s) ** 2)
    margin += _gauss_markov(rng, len(t), rng.uniform(1.5, 3), 6)
    for turn_s in rng.uniform(0, t[-1], rng.poisson(t[-1] / 120)):
        margin -= rng.uniform(3, 10) * np.exp(
            -np.minimum(((t - turn_s) / rng.uniform(0.5, 2)) ** 2, 50)
        )
    return margin


def _gauss_markov(
    rng: np.random.Generator, count: int, spread_db: float, time_constant_s: float
) -> _Series:
    """x[n] = a x[n - 1] + w[n] in dB, with a = exp(-step / time constant)."""
    from scipy.signal import lfilter

    pole = np.exp(-_STEP_S / time_constant_s)
    steps = rng.normal(0, spread_db * np.sqrt(1 - pole**2), count)
    steps[0] = rng.normal(0, spread_db)
    return lfilter([1], [1, -pole], steps)


def _trailing_mean(values: _Series, span_s: float, before: float) -> _Series:
    count = round(span_s / _STEP_S)
    return np.convolve(np.r_[[before] * (count - 1), values], np.ones(count) / count, "valid")


def _power_sum_db(a_db: _Series, b_db: _Series) -> _Series:
    return 10 * np.log10(10 ** (a_db / 10) + 10 ** (b_db / 10))


def _rssi_dbm(rng: np.random.Generator, truth: _Truth) -> _Series:
    """A receiver measures all the power in its channel."""
    power = _power_sum_db(truth.signal_dbm, truth.noise_dbm)
    return power + rng.normal(0, 1.2, power.shape)


def _sik(rng: np.random.Generator, truth: _Truth) -> list[RawStatus]:
    shape = truth.noise_dbm.shape
    noise = truth.noise_dbm + rng.normal(0, rng.uniform(1.5, 3.5), shape)
    noise += (rng.random(shape) < 0.03) * rng.uniform(4, 15, shape)
    # Of the packets that it could read, which stand above the noise.
    levels = np.array([*(truth.signal_dbm + rng.normal(0, 1.2, shape)), *noise])
    counts = (1.9 * (levels + 127)).round().clip(1, 254).astype(int)
    counts[1::2, truth.lost] = 0
    errors = np.cumsum(rng.poisson(20 * truth.quality[0] * (1 - truth.quality[0]).clip(0) + 0.02))
    return [RawStatus(*row) for row in np.c_[counts.T, errors.clip(max=65535)].tolist()]


def _elrs(rng: np.random.Generator, truth: _Truth) -> list[Sample]:
    """As a handset logs it."""
    rssi = _rssi_dbm(rng, truth).round().tolist()
    quality = (100 * truth.quality - rng.exponential([[4], [1]], truth.quality.shape)).round()
    return [
        Sample(t, lost=True)
        if lost or uplink <= 0
        else Sample(t, ground, None, None, max(downlink, 0) or None, air, None, None, uplink)
        for t, ground, air, downlink, uplink, lost in zip(
            truth.times_s.tolist(), *rssi, *quality.tolist(), truth.lost, strict=True
        )
    ]


def _modem(rng: np.random.Generator, truth: _Truth) -> list[Sample]:
    """The worse end's AGC voltage, SNR and BPSK bit error rate."""
    from scipy.special import erfc

    worse = np.argmax(truth.noise_dbm[:, -1])
    snr_db = truth.signal_dbm - truth.noise_dbm[worse]
    agc = (_rssi_dbm(rng, truth)[worse] + 130) * rng.uniform(0.02, 0.06)
    ber = rng.binomial(10_000, erfc(np.sqrt(10 ** (snr_db / 10))) / 2) / 10_000
    measured_db = (2 * (snr_db + rng.normal(0, 0.7, len(snr_db)))).round() / 2
    return [
        Sample(t, snr_db=snr, agc=round(volts, 2), ber=errors, lost=lost)
        for t, snr, volts, errors, lost in zip(
            *(x.tolist() for x in (truth.times_s, measured_db, agc, ber, truth.lost)), strict=True
        )
    ]
