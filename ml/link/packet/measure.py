"""Measures a capture: the link's power, and what else is there while the link is silent."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.signal import ZoomFFT

from ml.capture import Samples
from ml.errors import InputError
from ml.link.packet.channels import SLOT, Activity, Channeliser, Mask, channel_filter
from ml.link.packet.profile import Floats, LinkProfile
from ml.link.packet.symbols import dechirp
from ml.spectrum.bursts import BINS
from ml.spectrum.levels import Band, find_bands, noise_floor, quantisation_noise, stft_power
from ml.spectrum.waveforms import Waveform, classify_band

NORMS = np.array([1.0, 2, 4, 8, 16])
QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # over stretches as long as a packet

_MOST_FRAMES, _MOST_PACKETS, _MOST_SIGNALS = 1024, 20, 4
_EXCERPT_CELLS, _LONGEST_EXCERPT = 6000, 65_536
# The norm over time within a subcarrier. An interleaver spreads what is brief, but what stays on
# one subcarrier also spoils its channel estimate.
_INTERLEAVED = 1.25
_WHOLE_BAND = 0.97
_LEAST_RISE = 0.12  # of the floor
_LINK_SKIRT = 1e-3  # of the link's own level, below which its clicks and skirts lie


class Signal(NamedTuple):
    """Something other than the link. Frequencies are in cycles per sample."""

    waveform: Waveform
    centre: float
    width: float
    power: float

    @property
    def is_floor(self) -> bool:
        return self.waveform.kind == "wgn" and self.width > _WHOLE_BAND


class OfdmMarks(NamedTuple):
    """What else decides how an OFDM receiver fares."""

    ripple_db: float = 0.0  # of the link's spectrum, from echoes
    gain_db: float = 0.0  # of the link, where the interference lies
    repetition: float = 0.0  # of the interference a symbol later, which training cannot average out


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
    ofdm: OfdmMarks
    regrowth: Floats  # (channels,): the share of a third-order product that falls in each


class Meter:
    def __init__(self, profile: LinkProfile) -> None:
        self._profile, self.bank = profile, (bank := Channeliser(profile))
        rate_hz = profile.sample_rate_hz
        packets = 2 * (profile.packet_s + profile.gap_s) * rate_hz
        self.least_samples = max(bank.least_samples, int(packets))
        self._size = max(BINS, 2 ** int(np.ceil(np.log2(8 / bank.width))))
        if len(bank.centres) == 1:  # a frame must fit between two packets
            gap = max(profile.gap_s * rate_hz * 0.6, 32)
            self._size = min(self._size, 2 ** int(np.log2(gap)))
        bins = np.arange(self._size) / self._size - 0.5
        offsets = (bins - bank.centres[:, None]) / bank.width
        self._passbands = channel_filter(offsets)
        self._covers = (np.abs(offsets) < 0.75 + 2 / self._size / bank.width).astype(np.float32)
        shape = ndimage.maximum_filter1d(profile.floor_shape, max(BINS // self._size, 3))
        self._spurs = np.interp(
            bins, np.arange(BINS) / BINS - 0.5, np.where(shape > 2, 2 * shape, 1)
        )
        self._is_flat = np.interp(bins, np.arange(BINS) / BINS - 0.5, shape) > 0.8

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
        rounding = quantisation_noise(samples)
        samples = samples - samples.mean()
        channels = self.bank.split(samples)
        activity = self.bank.find_link(channels)
        seen = ~np.isnan(activity.powers)
        used = np.flatnonzero(seen | (np.arange(len(seen)) < len(self._profile.channels_hz)))
        spectrum, counts = self._between_packets(samples, activity.occupied)
        link = float(np.median(activity.powers[seen])) if seen.any() else 0.0
        signals, floor = self._signals(samples, spectrum, counts, activity, link, rounding)
        scale = link or floor
        interference = np.stack(
            [
                self._at_detector(channels[c], activity.silent[c], self.bank.offsets[c], scale)
                for c in used
            ],
            1,
        )
        return Measurement(
            [signal._replace(power=signal.power / scale) for signal in signals],
            bool(seen.any()),
            link < rounding,
            self.bank.centres[used],
            np.where(seen, activity.powers / scale, 1.0)[used],
            floor / scale,
            interference,
            self._ofdm_marks(channels, activity),
            self._passbands[used] @ _regrowth(np.maximum(spectrum - floor / self._in_band, 0)),
        )

    @property
    def _in_band(self) -> float:
        return self.bank.width * self._size

    def _slots_at(self, samples: np.ndarray, count: int) -> np.ndarray:
        slots = (samples - self.bank.delay) / (self.bank.decimation * SLOT)
        return np.clip(slots.astype(int), 0, count - 1)

    def _between_packets(self, samples: Samples, occupied: Mask) -> tuple[Floats, Floats]:
        """The mean spectrum without the link, and how many frames each of its bins rests on."""
        size, slots = self._size, occupied.shape[1]
        stop = self.bank.delay + int(slots * SLOT * self.bank.decimation) - size
        starts = np.arange(self.bank.delay, stop, size // 2)
        total = np.pad(np.cumsum(occupied, 1), ((0, 0), (1, 0)))
        first, last = self._slots_at(starts, slots), self._slots_at(starts + size - 1, slots)
        busy = total[:, last + 1] > total[:, first]
        chosen = np.flatnonzero(~busy.all(0)) if not busy.all() else np.arange(len(starts))
        if len(chosen) > _MOST_FRAMES:  # at random, since a stride could keep step with pulses
            chosen = np.random.default_rng(0).choice(chosen, _MOST_FRAMES, replace=False)
        power = stft_power(sliding_window_view(samples, size)[starts[chosen]])
        free = (busy[:, chosen].T.astype(np.float32) @ self._covers == 0).astype(np.float32)
        counts = free.sum(0)
        means = np.einsum("ij,ij->j", power, free) / np.maximum(counts, 1)
        return np.where(counts, means, np.median(means)).astype(float), np.maximum(counts, 1)

    def _signals(
        self,
        samples: Samples,
        spectrum: Floats,
        counts: Floats,
        activity: Activity,
        link: float,
        rounding: float,
    ) -> tuple[list[Signal], float]:
        """The other signals, and the noise floor within the link's bandwidth."""
        least = max(rounding / 3 / self._size, 1e-8 * spectrum.max(), 1e-30)
        floor = max(noise_floor(spectrum[self._is_flat], 1.0), least)
        skirt = _LINK_SKIRT * link / self._in_band
        usual = 2 * link / 10 ** (self._profile.quiet_snr_db[0] / 10) / self._in_band

        def above(level: float) -> list[Signal]:
            bands = self._bands(spectrum, level, counts, skirt)[:_MOST_SIGNALS]
            named = (self._named(samples, band, activity, link) for band in bands)
            return [signal for signal in named if not self._is_link(signal)]

        if 0 < usual < floor:  # either the link is weak, or something fills the whole band
            whole = above(usual)
            if whole and (not whole[0].is_floor or floor > 2 * usual > 0):
                return whole, usual * self._in_band
        return above(floor), floor * self._in_band

    def _is_link(self, signal: Signal) -> bool:
        """As are the packets of its other end, when they are much weaker."""
        offset = np.abs(self.bank.centres - signal.centre).min()
        is_inside = offset + signal.width / 2 < 0.8 * self.bank.width + 2 / self._size
        return bool(is_inside and signal.waveform.kind == self._profile.waveform)

    def _bands(self, spectrum: Floats, floor: float, counts: Floats, skirt: float) -> list[Band]:
        is_spur = (self._spurs > 1) & (spectrum < floor * self._spurs)
        if is_spur.any() and not is_spur.all():
            spectrum = np.interp(
                np.arange(self._size), np.flatnonzero(~is_spur), spectrum[~is_spur]
            )
        excess, scatter = spectrum - floor, 6 / np.sqrt(counts)
        bands = find_bands(excess, floor * np.maximum(scatter, 4 * _LEAST_RISE) + skirt)
        if not bands or bands[0].power < 3 * floor * (bands[0].high - bands[0].low):
            smooth = ndimage.uniform_filter1d(excess, 1 + self._size // 20)
            bands = (
                find_bands(smooth, floor * np.maximum(scatter / 2.5, _LEAST_RISE) + skirt) or bands
            )
        return [band for band in bands if band.power > bands[0].power / 300]

    def _named(self, samples: Samples, band: Band, activity: Activity, link: float) -> Signal:
        rate_hz, slots = self._profile.sample_rate_hz, activity.occupied.shape[1]
        low, high = (band.low - 1) / self._size - 0.5, band.high / self._size - 0.5
        overlapping = self._covers[:, band.low : band.high].any(1) & (band.power < 30 * link)
        free = ~activity.occupied[overlapping].any(0)
        besides = self._profile.waveform if free.mean() < 0.15 else None
        free |= besides is not None
        slot = self.bank.decimation * SLOT
        count = min(_EXCERPT_CELLS / (high - low) / free.mean(), _LONGEST_EXCERPT) / slot
        count = (
            slots
            if besides == "ofdm" and slots * slot < 2 * _LONGEST_EXCERPT
            else min(int(count), slots)
        )
        total = np.r_[0, np.cumsum(free)]
        first = int((total[count:] - total[:-count]).argmax())
        part = samples[self.bank.delay + int(first * slot) :][: int(count * slot)]
        usable = free[first + (np.arange(len(part)) / slot).astype(int)]
        band_hz = low * rate_hz, high * rate_hz
        waveform = classify_band([part], rate_hz, band_hz, band.power, besides, [usable])
        return Signal(waveform, (low + high) / 2, (band.high - band.low) / self._size, band.power)

    def _at_detector(self, channel: Samples, free: Mask, offset: float, scale: float) -> Floats:
        """(NORMS, QUANTILES) for one channel, from the slots in which the link is silent."""
        length = len(self._reference)
        z = (channel[free] if free.sum() * SLOT >= length else channel).ravel()
        span = min(self._symbols, len(z) // length) * length
        packets = z[: len(z) // span * span].reshape(-1, span)
        packets = packets[:: -(-len(packets) // _MOST_PACKETS)] / np.float32(scale**0.5)
        norms = np.sort(self._norms(packets, offset))
        return norms[:, (QUANTILES * len(packets)).astype(int)] / self._white[:, None]

    def _ofdm_marks(self, channels: Samples, activity: Activity) -> OfdmMarks:
        c, length = int(activity.sending.sum(1).argmax()), len(self._reference)
        sent, rest = (
            channels[c][on].ravel() for on in (activity.sending[c], ~activity.occupied[c])
        )
        if not self._subcarriers or min(len(sent), len(rest)) < 8 * length:
            return OfdmMarks()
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
        lag = round(length * (1 + self._profile.prefix_share))
        turn = np.exp(-2j * np.pi * self.bank.offsets[c] * lag)
        repeated = np.vdot(rest[:-lag], rest[lag:]) * turn / (np.vdot(rest, rest) + 1e-30)
        return OfdmMarks(float(gains_db.std()), float(gain_db), 2 * float(repeated.real))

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
