"""Splits a capture into the link's channels, and finds when the link is on in each."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from ml.capture import Reals, Samples
from ml.link.packet.profile import Floats, LinkProfile
from ml.spectrum.levels import runs

Mask = NDArray[np.bool_]

SLOT = 16  # samples of a channel, over which its power is averaged
_ROLL_OFF = 0.2
_GUARD = 16  # overlap-save drops this part of a block at each end
_CHANNEL_SPREAD = 5.0  # the most by which one channel's link power differs from the others'
_NARROW = 0.8  # the correlation of neighbouring samples, above which a signal is not OFDM
_NOTCH_BINS, _LINE = 512, 8.0
_SIGMAS = 4.0
_LONGEST_WINDOWS = 3


class Activity(NamedTuple):
    """(channels, slots), but for the powers."""

    sending: Mask  # surely
    occupied: Mask  # perhaps, so these say nothing of the interference
    silent: Mask  # not even a neighbouring channel is occupied
    powers: Floats  # of the link in each channel; NaN where it cannot be seen


def channel_filter(offsets: Floats) -> Floats:
    """The power gain of a raised cosine, at offsets from its centre in bandwidths."""
    return np.cos(np.pi / 2 * np.clip((np.abs(offsets) - 0.5) / _ROLL_OFF + 0.5, 0, 1)) ** 2


class Channeliser:
    """A bank of filters by fast convolution, each decimated to a little over its bandwidth."""

    def __init__(self, profile: LinkProfile) -> None:
        self._profile, rate_hz = profile, profile.sample_rate_hz
        self.centres = np.array(profile.channels_hz + profile.unseen_channels_hz) / rate_hz
        self.width = profile.bandwidth_hz / rate_hz
        self.neighbours = np.abs(self.centres[:, None] - self.centres) < 1.3 * self.width
        # The weakest packet that counts, against a typical one. OFDM fills the band, so that any
        # pulse resembles it, and a hopper's skirts reach its other channels.
        self._weakest = 1 / (
            8 if profile.waveform == "ofdm" else 40 if len(self.centres) > 1 else 300
        )
        self._size = size = max(2 ** int(np.ceil(np.log2(256 / self.width))), 1024)
        kept = _GUARD * fft.next_fast_len(
            int(np.ceil((1 + _ROLL_OFF) * self.width * size / _GUARD))
        )
        self._kept = kept = min(kept, size)
        self.decimation = size / kept
        self.slot_samples = SLOT * self.decimation
        # Only a shift by a multiple of this many bins keeps the phase from one block to the next.
        shifts = np.round(self.centres * size / (_GUARD / 2)).astype(int) * (_GUARD // 2)
        bins = shifts[:, None] + np.round(fft.fftfreq(kept) * kept).astype(int)
        gains = channel_filter((bins / size - self.centres[:, None]) / self.width)
        self.offsets = (self.centres - shifts / size) * self.decimation  # left in each channel
        self._bins, self._gains = bins % size, (np.sqrt(gains) / size).astype(np.complex64)
        ends = np.minimum(np.arange(size), np.arange(size)[::-1]) / (size / _GUARD / 2)
        self._taper = (np.sin(np.pi / 2 * np.minimum(ends, 1)) ** 2).astype(np.complex64)
        self.least_samples = 4 * size

    def slots(self, duration_s: float) -> float:
        return duration_s * self._profile.sample_rate_hz / self.slot_samples

    @property
    def delay(self) -> int:
        """The sample of the capture at which the channels begin."""
        return self._size // _GUARD

    def split(self, samples: Samples) -> Samples:
        """(channels, slots, SLOT), with the power that each channel's filter passes."""
        blocks = sliding_window_view(samples, self._size)[:: self._size - 2 * self.delay]
        spectra = fft.fft(blocks * self._taper, overwrite_x=True)
        parts = spectra.take(self._bins, axis=1)
        parts *= self._gains
        guard = self._kept // _GUARD
        z = fft.ifft(parts, norm="forward", overwrite_x=True)[:, :, guard:-guard]
        z = z.swapaxes(0, 1).reshape(len(self.centres), -1)
        return z[:, : z.shape[1] // SLOT * SLOT].reshape(len(z), -1, SLOT)

    def find_link(self, channels: Samples) -> Activity:
        """The link is what lifts one channel at a time, by one power, for as long as a packet."""
        if self._profile.waveform == "ofdm":
            channels = np.array([_without_tones(channel) for channel in channels])
        power = np.vecdot(channels, channels).real / np.float32(SLOT)
        power += np.float32(1e-7 * power.mean() + 1e-30)
        window = self.slots(self._profile.short_packet_s) / 2
        if len(self.centres) == 1:
            window = min(window, self.slots(self._profile.gap_s) * 0.8)
        window = max(int(window), 2)
        longest = window if len(power) == 1 else _LONGEST_WINDOWS * window
        levels = _quiet_level(power, window)
        idle, typical = self._typical_rise(levels[:, :: 1 + window // 4])
        shortest = min(self.slots(self._profile.short_packet_s) / 6, 2 * window)

        sending, occupied = np.zeros((2, *power.shape), bool)
        # The deeper the link lies in a channel's noise, the longer it takes to show.
        windows = np.clip((2 * _SIGMAS * idle / typical) ** 2 / SLOT, window, longest).astype(int)
        rises = np.zeros(power.shape)
        for c, own in enumerate(windows.tolist()):
            level = levels[c] if own == window else _quiet_level(power[c], own)
            rises[c] = (level - idle[c]) * _is_on(level, idle[c], typical, own, self._weakest)
        for c, near in enumerate(self.neighbours):  # which hear a part of this channel's packets
            for start, stop in runs((rises[c] > 0) & (rises[c] >= rises[near].max(0))).tolist():
                sending[c, start:stop] = stop - start >= shortest
        if self._profile.waveform == "ofdm":
            for c in np.flatnonzero(sending.any(1) & ~sending.all(1)).tolist():
                _drop_narrow(sending[c], channels[c], power[c])
        sending &= sending.sum(0) < 3  # more at once is a wide interferer
        taken = np.zeros(power.shape[1], bool)
        for c in np.argsort(
            idle
        ).tolist():  # the link is in one place at a time, and the quieter is surer
            sending[c] &= np.count_nonzero(sending[c] & taken) < 0.3 * np.count_nonzero(sending[c])
            taken |= sending[c]
        powers = np.full(len(power), np.nan)
        ends = window + int(shortest)  # where a packet may be cut too short to be found
        occupied[:, :ends] = occupied[:, -ends:] = True
        for c in np.flatnonzero(sending.any(1)).tolist():
            occupied[c] |= ndimage.maximum_filter1d(sending[c], windows[c] + 1 + 2 * (window > 4))
        silent = self.neighbours.astype(np.float32) @ occupied == 0
        for c in np.flatnonzero(sending.any(1) & silent.any(1)).tolist():
            powers[c] = _added_power(power[c][_far_end(sending[c], rises[c])], power[c][silent[c]])
        return Activity(sending, occupied, silent, powers)

    def _typical_rise(self, levels: Floats) -> tuple[Floats, float]:
        """Each channel's level while the link is silent, and its rise where that is clearest."""
        duty, (count, length) = self._profile.duty_cycle, levels.shape
        idle = np.sort(levels)[:, int(0.4 * (1 - duty / count) * length)]
        ratios = levels / idle[:, None]
        clearest = np.argsort(-ratios.max(0))[: 1 + int(0.4 * duty * length)]
        channels = ratios.argmax(0)[clearest]
        return idle, max(float(np.median(levels[channels, clearest] - idle[channels])), 1e-30)


def _quiet_level(power: Reals, window: int) -> Floats:
    """The running harmonic mean. It follows the quietest slots, so pulses hardly move it."""
    return 1 / ndimage.uniform_filter1d(1 / power.astype(float), window)


def _is_on(level: Floats, off: float, typical: float, window: int, weakest: float) -> Mask:
    """Where a channel's level is the higher of two, if those differ by about the link's power."""
    coarse, rise = level[:: 1 + window // 4], typical
    for _ in range(3):
        cut = max((off * (off + rise)) ** 0.5, off + rise * weakest)
        high, low = np.sort(coarse[coarse > cut]), np.sort(coarse[coarse <= cut])
        if not (len(high) and len(low)):
            return np.zeros(len(level), bool)
        off = low[len(low) // 2]
        seen = high[len(high) * 3 // 4] - off
        rise = min(max(seen, typical / _CHANNEL_SPREAD), typical * _CHANNEL_SPREAD)
    scatter = _SIGMAS / np.sqrt(0.8 * SLOT * window)
    return (level > cut) & (max(scatter * off, rise / 2) < seen < 2 * rise)


def _without_tones(channel: Samples) -> Samples:
    """A tone would fill the gaps between packets. OFDM is flat, so any line is another signal's."""
    size = fft.next_fast_len(channel.size + _NOTCH_BINS)
    spectrum = fft.fft(channel.ravel(), size)
    step = size // _NOTCH_BINS
    levels = np.add.reduceat(np.abs(spectrum) ** 2, np.arange(0, size, step))
    around = ndimage.median_filter(levels, _NOTCH_BINS // 16 + 1, mode="wrap")
    lines = (levels > _LINE * around) & (levels > levels.mean())
    if not lines.any():
        return channel
    spectrum[np.repeat(ndimage.maximum_filter1d(lines, 3), step)[:size]] = 0
    return fft.ifft(spectrum, overwrite_x=True)[: channel.size].reshape(channel.shape)


def _drop_narrow(sending: Mask, channel: Samples, power: Reals) -> None:
    """Clears the runs that are too narrow in frequency to be packets."""
    alike = np.vecdot(channel[:, :-1], channel[:, 1:]) / (SLOT - 1)
    idle_alike, idle_power = alike[~sending].mean(), power[~sending].mean()
    for start, stop in runs(sending).tolist():
        added = power[start:stop].mean() - idle_power
        sending[start:stop] = abs(alike[start:stop].mean() - idle_alike) < _NARROW * added


def _far_end(sending: Mask, rises: Floats) -> Mask:
    """The weaker packets, where some are much stronger. Those are the ones that fail first."""
    spans = runs(sending).tolist()
    peaks = [rises[(start + stop) // 2] for start, stop in spans]
    most, far = 2 * sorted(peaks)[len(peaks) // 4], np.zeros_like(sending)
    for (start, stop), peak in zip(spans, peaks, strict=True):
        far[start:stop] = peak <= most
    return far


def _added_power(on: Reals, off: Reals) -> float:
    """The difference of the means, taken through a soft limiter that tames pulses and sweeps."""
    knee = 4 * np.partition(on, len(on) // 4)[len(on) // 4]
    high, low = knee / (knee + on), knee / (knee + off)
    added = knee * (low.mean() - high.mean()) / np.sqrt(np.mean(high**2) * np.mean(low**2))
    return float(added) if added > 0 else np.nan
