"""Finds and names what else a capture holds, from the cells in which the link is silent."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from ml.capture import Reals, Samples
from ml.link.packet.activity import Activity
from ml.link.packet.channels import Channeliser
from ml.link.packet.profile import Floats, LinkProfile
from ml.spectrum.bursts import BINS
from ml.spectrum.levels import Band, find_bands, joined, noise_floor, stft_power_at
from ml.spectrum.waveforms import PERIODIC_KINDS, Waveform, classify_band

_MOST_FRAMES, _MOST_SIGNALS = 512, 4
_EXCERPT_CELLS, _LONGEST_EXCERPT = 6000, 32_768
_LEAST_FREE = 0.15  # of the time: with less, a signal may have to be named with the link over it
_TONE_BINS = 8
_WHOLE_BAND, _MOST_OF_BAND = 0.97, 0.7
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


class Rest(NamedTuple):
    """A capture without its link."""

    samples: Samples
    activity: Activity
    slots: NDArray[np.intp]  # (frames,): where each starts
    power: Reals  # (frames, bins), and 0 where the link is
    free: Reals  # 1 where it is not
    counts: Reals  # (bins,): of the free cells
    spectrum: Floats  # the mean of the free cells


class SignalFinder:
    def __init__(self, profile: LinkProfile, bank: Channeliser) -> None:
        self._profile, self._bank = profile, bank
        size = max(BINS, 2 ** int(np.ceil(np.log2(8 / bank.width))))
        if len(bank.centres) == 1:  # a frame must fit between two packets
            size = min(
                size, 2 ** int(np.log2(max(0.6 * profile.gap_s * profile.sample_rate_hz, 32)))
            )
        self._size, self._in_band = size, size * bank.width
        bins = np.arange(size) / size - 0.5
        self.offsets = (bins - bank.centres[:, None]) / bank.width  # (channels, bins)
        self._covers = (np.abs(self.offsets) < 0.75 + 2 / self._in_band).astype(np.float32)
        shape = ndimage.maximum_filter1d(profile.floor_shape, max(BINS // size, 3))
        shape = np.interp(bins, np.arange(BINS) / BINS - 0.5, shape)
        self._spurs, self._is_flat = (
            np.where(shape > 2, 2 * shape, 0),
            shape >= min(0.8, shape.max()),
        )

    def rest_of(self, samples: Samples, activity: Activity) -> Rest:
        size, bank, occupied = self._size, self._bank, activity.occupied
        starts = np.arange(0, int(occupied.shape[1] * bank.slot_samples) - size, size // 2)
        first, last = (((starts + at) / bank.slot_samples).astype(int) for at in (0, size - 1))
        busy = occupied.take(first, 1)
        for step in range(1, int((last - first).max()) + 1):
            busy |= occupied.take(np.minimum(first + step, last), 1)
        chosen = np.flatnonzero(~busy.all(0) | busy.all())
        if len(chosen) > _MOST_FRAMES:  # at random, since a stride could keep step with pulses
            chosen = np.sort(np.random.default_rng(0).choice(chosen, _MOST_FRAMES, replace=False))
        samples = samples[bank.delay :]
        if activity.near.any():  # whose packets were in the mean that was taken for DC
            slots = (np.arange(len(samples)) / bank.slot_samples).astype(int)
            samples = samples - samples[~activity.near.take(slots, mode="clip")].mean()
        free = (busy[:, chosen].T.astype(np.float32) @ self._covers == 0).astype(np.float32)
        power = stft_power_at(samples, starts[chosen], size)
        power *= free
        counts = free.sum(0)
        means = power.sum(0).astype(float) / np.maximum(counts, 1)
        spectrum = means if counts.all() else np.where(counts, means, np.median(means))
        return Rest(samples, activity, first[chosen], power, free, counts, spectrum)

    def find(self, rest: Rest, link: float, rounding: float) -> tuple[list[Signal], float]:
        """The signals from the strongest down, and the noise floor within the link's bandwidth.

        `link` is the link's power, or 0, and `rounding` the converter's own noise.
        """
        least = max(rounding / 3 / self._size, 1e-8 * rest.spectrum.max(), 1e-30)
        floor = max(noise_floor(rest.spectrum[self._is_flat], 1.0), least)
        usual = 2 * link / 10 ** (self._profile.quiet_snr_db[0] / 10) / self._in_band
        if 0 < usual < floor:  # either the link is weak, or something fills the whole band
            whole = self._above(usual, rest, link)
            # A floor just over the usual one shows as ragged bands of noise.
            fills = whole and whole[0].width > _MOST_OF_BAND
            is_named = fills and whole[0].waveform.kind not in ("wgn", "unknown")
            if is_named or (whole and floor > 2 * usual):
                return whole, usual * self._in_band
        return self._above(floor, rest, link), floor * self._in_band

    def _above(self, floor: float, rest: Rest, link: float) -> list[Signal]:
        bands = self._bands(rest, floor, _LINK_SKIRT * link / self._in_band)
        # Where none dominates, they may be the lines of one periodic signal.
        if bands and max(band.power for band in bands) <= 0.9 * (comb := joined(bands)).power:
            if self._is_link(whole := self._named(rest, comb, link), link):
                return []
            # Two bands with a gap between them are two signals, even if one is a sweep.
            are_lines = len(bands) > 2 or max(bands).low - min(bands).high <= 2
            if are_lines and whole.waveform.kind in PERIODIC_KINDS:
                return [_steady_chirp_as_sweep(whole)]
        named = (self._named(rest, band, link) for band in bands[:_MOST_SIGNALS])
        found = [
            _steady_chirp_as_sweep(signal) for signal in named if not self._is_link(signal, link)
        ]
        return [signal for signal in found if signal.power > found[0].power / 100]

    def _bands(self, rest: Rest, floor: float, skirt: float) -> list[Band]:
        spectrum = rest.spectrum
        is_spur = spectrum < floor * self._spurs
        if is_spur.any() and not is_spur.all():
            spectrum = np.interp(
                np.arange(self._size), np.flatnonzero(~is_spur), spectrum[~is_spur]
            )
        excess, scatter = (
            (spectrum - floor).astype(np.float32),
            6 / np.sqrt(np.maximum(rest.counts, 1)),
        )
        bands = find_bands(excess, floor * np.maximum(scatter, 4 * _LEAST_RISE) + skirt)
        if not bands or bands[0].power < 3 * floor * (bands[0].high - bands[0].low):
            smooth = ndimage.uniform_filter1d(excess, 1 + self._size // 20)
            least = floor * np.maximum(scatter / 2.5, _LEAST_RISE) + skirt
            bands = find_bands(smooth, least) or bands
        return [band for band in bands if band.power > bands[0].power / 300]

    def _is_link(self, signal: Signal, link: float) -> bool:
        """As are its packets that were missed, such as those of a much weaker other end."""
        offset = np.abs(self._bank.centres - signal.centre).min()
        is_inside = offset + signal.width / 2 < 0.8 * self._bank.width + 2 / self._size
        is_weak = not link or signal.power < 3 * link
        return bool(is_inside and is_weak and signal.waveform.kind == self._profile.waveform)

    def _named(self, rest: Rest, band: Band, link: float) -> Signal:
        low, high = (band.low - 1) / self._size - 0.5, band.high / self._size - 0.5
        overlapping = self._covers[:, band.low : band.high].any(1) & (band.power < 30 * link)
        near, slot = rest.activity.near, self._bank.slot_samples
        free = ~(rest.activity.occupied[overlapping].any(0) | near)
        cells = free.mean() * min(len(free) * slot, _LONGEST_EXCERPT) * (high - low)
        is_crowded = free.mean() < _LEAST_FREE and cells < _EXCERPT_CELLS / 3
        wanted = _EXCERPT_CELLS / (high - low) / max(free.mean(), _LEAST_FREE)
        count = min(max(int(min(wanted, _LONGEST_EXCERPT) / slot), 1), len(free))
        count = len(free) if is_crowded and len(free) * slot < 4 * _LONGEST_EXCERPT else count

        # The excerpt is the stretch that shows the most of the signal.
        inside = slice(band.low, band.high)
        energy, cells = (
            np.r_[0, np.cumsum(np.bincount(rest.slots, part[:, inside].sum(1), len(free)))]
            for part in (rest.power, rest.free)
        )
        first = int((energy[count:] - energy[:-count]).argmax())
        level = (energy[first + count] - energy[first]) / max(
            cells[first + count] - cells[first], 1
        )
        gain = level * (band.high - band.low) - rest.spectrum[inside].sum()
        power = band.power + (gain if gain > band.power else 0)
        part = rest.samples[int(first * slot) :][: int(count * slot)]
        lengths = np.diff(np.ceil(np.arange(count + 1) * slot).clip(0, len(part)).astype(int))
        usable, far = (mask[first : first + count].repeat(lengths) for mask in (free, ~near))

        rate_hz = self._profile.sample_rate_hz
        about = [part], rate_hz, (low * rate_hz, high * rate_hz), power
        waveform = classify_band(*about, usable=[usable])
        if is_crowded and (
            waveform.kind not in ("chirp", "sweep") or self._profile.waveform == "chirp"
        ):
            waveform = classify_band(*about, besides=self._profile.waveform, usable=[far])
        centre = (low + high) / 2
        if waveform.kind == "cw" and is_crowded and band.high - band.low > _TONE_BINS:
            waveform = Waveform("wgn")  # the line is the link's own
        elif waveform.kind == "cw":
            size = fft.next_fast_len(
                len(part) * (1 + (self._profile.waveform == "ofdm")), real=True
            )
            lines = np.arange(int(low * size), int(high * size) + 1)
            centre = lines[np.abs(fft.fft(part, size).take(lines, mode="wrap")).argmax()] / size
        return Signal(waveform, float(centre), (band.high - band.low) / self._size, band.power)


def _steady_chirp_as_sweep(signal: Signal) -> Signal:
    is_steady = signal.waveform.kind == "chirp" and signal.waveform.duty_cycle == 1
    return signal._replace(waveform=Waveform("sweep")) if is_steady else signal
