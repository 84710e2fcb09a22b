"""Measures a capture: the link's power, and what else is there while the link is silent."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage
from scipy.signal import ZoomFFT

from ml.capture import Samples
from ml.errors import InputError
from ml.link.packet.channels import SLOT, Activity, Channeliser, Mask, channel_filter
from ml.link.packet.profile import Floats, LinkProfile
from ml.link.packet.signals import Signal, SignalFinder
from ml.link.packet.symbols import dechirp
from ml.spectrum.levels import normalised, quantisation_noise, runs, stft_power

NORMS = np.array([1.0, 2, 4, 8, 16])
QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # over stretches as long as a packet

_MOST_PACKETS = 20
# The norm over time within a subcarrier. An interleaver spreads what is brief, but what stays on
# one subcarrier also spoils its channel estimate.
_INTERLEAVED = 1.25


class Echoes(NamedTuple):
    """What they do to an OFDM link."""

    ripple_db: float = 0.0  # of the link's spectrum
    gain_db: float = 0.0  # of the link, where the interference lies


class Measurement(NamedTuple):
    """Powers are relative to the link's in a typical channel, and within its bandwidth."""

    signals: list[Signal]
    shows_link: bool
    is_coarse: bool  # the link is too weak for the recorder's converter
    centres: Floats  # of the channels in use
    link: Floats  # (channels,)
    floor: float
    # (NORMS, channels, QUANTILES): the white noise that would give the detector's cells this norm
    interference: Floats
    echoes: Echoes
    regrowth: Floats  # (channels,): the share of a third-order product that falls in each


class PacketMeter:
    def __init__(self, profile: LinkProfile) -> None:
        self._profile, self.bank = profile, (bank := Channeliser(profile))
        rate_hz = profile.sample_rate_hz
        packets = 2 * (profile.packet_s + profile.gap_s) * rate_hz
        self.least_samples = max(bank.least_samples, int(packets))
        self._finder = SignalFinder(profile, bank)
        self._passbands = channel_filter(self._finder.offsets)

        channel_hz = rate_hz / bank.decimation
        length = round((profile.symbol_s or 0) * channel_hz) or 1
        self._reference = dechirp(profile.slope_hz_per_s or 0.0, channel_hz, length)
        self._subcarriers = None
        if profile.waveform == "ofdm" and profile.symbol_s:
            half = round(profile.bandwidth_hz * profile.symbol_s / 2 - 0.25)
            edge_hz = half / profile.symbol_s
            self._subcarriers = ZoomFFT(
                length, [-edge_hz, edge_hz], 2 * half + 1, fs=channel_hz, endpoint=True
            )
        self._symbols = max(int(profile.packet_s * channel_hz / length), 1)
        rng = np.random.default_rng(0)
        white = rng.standard_normal((_MOST_PACKETS * 2, self._symbols * length, 2)).view(complex)[
            ..., 0
        ]
        gains = channel_filter(fft.fftfreq(white.shape[1]) / bank.width / bank.decimation)
        white = fft.ifft(fft.fft(white) * np.sqrt(gains / gains.mean() / 2)).astype(np.complex64)
        self._white = np.median(self._norms(white), axis=1)

    def measure(self, samples: Samples) -> Measurement:
        if len(samples) < self.least_samples:
            raise InputError(
                f"The capture is too short: it has {len(samples):,} samples, and needs "
                f"{self.least_samples:,} to hold a few of this link's packets.",
                code="capture_too_short",
            )
        samples = normalised(samples)
        return self._measure(samples, quantisation_noise(samples), may_zoom=True)

    def _measure(self, samples: Samples, rounding: float, *, may_zoom: bool) -> Measurement:
        bank = self.bank
        channels = bank.split(samples)
        activity = bank.find_link(channels)
        seen = ~np.isnan(activity.powers)
        used = np.flatnonzero(seen | (np.arange(len(seen)) < len(self._profile.channels_hz)))
        link = float(np.median(activity.powers[seen])) if seen.any() else 0.0
        rest = self._finder.rest_of(samples, activity.occupied)
        signals, floor = self._finder.find(rest, link, rounding)
        spans = runs(activity.sending[0]) * bank.slot_samples + bank.delay
        if may_zoom and not signals and len(channels) == 1 and len(spans):
            # An interferer that is on for a part of the capture looks like one long packet.
            start, stop = spans[np.diff(spans).argmax()].astype(int)
            if stop - start >= self.least_samples:
                inner = self._measure(samples[start:stop], rounding, may_zoom=False)
                if inner.signals and not inner.signals[0].is_floor:
                    return inner
        scale = link or floor
        interference = [
            self._at_detector(channels[c], activity.silent[c], bank.offsets[c], scale) for c in used
        ]
        excess = np.maximum(rest.spectrum - floor / bank.width / len(rest.spectrum), 0)
        return Measurement(
            signals=[signal._replace(power=signal.power / scale) for signal in signals],
            shows_link=bool(seen.any()),
            is_coarse=link < rounding,
            centres=bank.centres[used],
            link=np.where(seen, activity.powers / scale, 1.0)[used],
            floor=floor / scale,
            interference=np.stack(interference, 1),
            echoes=self._echoes(channels, activity),
            regrowth=self._passbands[used] @ _regrowth(excess),
        )

    def _at_detector(self, channel: Samples, free: Mask, offset: float, scale: float) -> Floats:
        """(NORMS, QUANTILES) for one channel, from the slots in which the link is silent."""
        length = len(self._reference)
        slots = np.flatnonzero(free | (free.sum() * SLOT < length))
        span = min(self._symbols, len(slots) * SLOT // length) * length
        each = -(-span // SLOT)
        rows = slots[: len(slots) // each * each].reshape(-1, each)
        rows = rows[:: -(-len(rows) // _MOST_PACKETS)]
        packets = channel[rows].reshape(len(rows), -1)[:, :span] * np.float32(scale**-0.5)
        norms = np.sort(self._norms(packets, offset))
        return norms[:, (QUANTILES * len(packets)).astype(int)] / self._white[:, None]

    def _echoes(self, channels: Samples, activity: Activity) -> Echoes:
        c, length = int(activity.sending.sum(1).argmax()), len(self._reference)
        sent, rest = (
            channels[c][on].ravel() for on in (activity.sending[c], ~activity.occupied[c])
        )
        if not self._subcarriers or min(len(sent), len(rest)) < 8 * length:
            return Echoes()
        on, off = (
            stft_power(z[: min(len(z) // length, 256) * length].reshape(-1, length)).mean(0)
            for z in (sent, rest)
        )
        inside = (
            np.abs(np.arange(length) / length - 0.5) < 0.47 * self.bank.width * self.bank.decimation
        )
        gains = ndimage.median_filter((on - off)[inside], 1 + length // 24 * 2, mode="nearest")
        gains_db = 10 * np.log10(np.maximum(gains / max(gains.mean(), 1e-30), 0.01))
        gain_db = np.average(gains_db, weights=off[inside].astype(float) ** 2 + 1e-60)
        return Echoes(float(gains_db.std()), float(gain_db))

    def _norms(self, packets: Samples, offset: float = 0.0) -> Floats:
        """(NORMS, packets): power means over the detector's cells. Higher ones follow peaks.

        A cell is a sample for FSK, and a bin of one symbol for OFDM or, dechirped, for a chirp.
        """
        z = packets.reshape(-1, len(self._reference))
        if self._subcarriers:
            z = self._subcarriers(z * np.exp(-2j * np.pi * offset * np.arange(z.shape[1])))
            cells = np.abs(z.astype(np.complex64)).reshape(len(packets), -1, z.shape[1])
            cells = (cells ** (2 * _INTERLEAVED)).mean(1) ** (1 / _INTERLEAVED)
            cells[:, z.shape[1] // 2] = 0  # the subcarrier at the centre carries nothing
        else:
            z = fft.fft(z * self._reference, norm="ortho") if z.shape[1] > 1 else z
            cells = (z.real**2 + z.imag**2).reshape(len(packets), -1)
        peaks = cells.max(1) + np.float32(1e-30)
        cells, norms = cells / peaks[:, None], []
        for order in NORMS:
            norms.append(cells.mean(1) ** (1 / order) * peaks)
            cells = np.maximum(cells, np.float32(1e-15)) ** 2
        return np.array(norms, float) + 1e-30


def _regrowth(spectrum: Floats) -> Floats:
    """The spectrum of x |x|^2 less its linear part, for noise of this spectrum. It sums to 1."""
    lags = fft.ifft(spectrum / max(spectrum.sum(), 1e-300), norm="forward")
    return np.maximum(fft.fft(lags * np.abs(lags) ** 2, norm="forward").real, 0)
