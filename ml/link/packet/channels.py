"""Splits a capture into the link's channels."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ml.capture import Reals, Samples
from ml.dsp import fourier
from ml.dsp.compiled import compiled, read_only
from ml.link.packet.profile import Floats, LinkProfile

Mask = NDArray[np.bool_]

SLOT = 16  # samples of a channel, over which its power is averaged
_ROLL_OFF = 0.2
_GUARD = 16  # overlap-save drops this part of a block at each end


def channel_filter(offsets: Floats) -> Floats:
    """The power gain of a raised cosine, at offsets from its centre in bandwidths."""
    return np.cos(np.pi / 2 * np.clip((np.abs(offsets) - 0.5) / _ROLL_OFF + 0.5, 0, 1)) ** 2


class Channeliser:
    """A bank of filters by fast convolution, each decimated to a little over its bandwidth."""

    def __init__(self, profile: LinkProfile) -> None:
        rate_hz = profile.sample_rate_hz
        self.centres = np.array(profile.channels_hz + profile.unseen_channels_hz) / rate_hz
        self.width = profile.bandwidth_hz / rate_hz
        self._size = size = max(2 ** int(np.ceil(np.log2(256 / self.width))), 1024)
        kept = _GUARD * fft.next_fast_len(
            int(np.ceil((1 + _ROLL_OFF) * self.width * size / _GUARD))
        )
        kept = min(kept, size)
        self.decimation = size / kept
        self.rate_hz = rate_hz / self.decimation
        self.slot_samples = SLOT * self.decimation
        self.delay = size // _GUARD  # the sample of the capture at which the channels begin
        self.least_samples = 4 * size
        # Only a shift by a multiple of this many bins keeps the phase from one block to the next.
        shifts = np.round(self.centres * size / (_GUARD / 2)).astype(int) * (_GUARD // 2)
        bins = shifts[:, None] + np.round(fft.fftfreq(kept) * kept).astype(int)
        gains = channel_filter((bins / size - self.centres[:, None]) / self.width)
        self.offsets = (self.centres - shifts / size) * self.decimation  # left in each channel
        self._bins = (bins % size).astype(np.uint32)
        self._gains = (np.sqrt(gains) / size).astype(np.float32)
        ends = np.minimum(np.arange(size), np.arange(size)[::-1]) / (size / _GUARD / 2)
        self._taper = (np.sin(np.pi / 2 * np.minimum(ends, 1)) ** 2).astype(np.float32)

    def slots(self, duration_s: float) -> float:
        return duration_s * self.rate_hz / SLOT

    def split(self, samples: Samples) -> Samples:
        """(channels, slots, SLOT), with the power that each channel's filter passes."""
        starts = np.arange(0, len(samples) - self._size + 1, self._size - 2 * self.delay)
        z = _split(read_only(samples), starts, self._taper, self._bins, self._gains)
        return z.reshape(len(z), -1, SLOT)


@compiled
def _split(
    samples: Samples, starts: NDArray[np.intp], taper: Reals, bins: NDArray[np.uint32], gains: Reals
) -> Samples:
    """Each channel keeps its `bins` of a block's spectrum, and the middle of their transform."""
    guard = bins.shape[1] // _GUARD
    step = bins.shape[1] - 2 * guard
    channels = np.empty((len(bins), len(starts) * step // SLOT * SLOT), np.complex64)
    rows = np.empty((fourier.ROWS, len(taper)), np.complex64)
    parts = np.empty((len(rows), bins.shape[1]), np.complex64)
    for first in range(0, len(starts), len(rows)):
        spectra = fourier.of_frames(samples, starts[first : first + len(rows)], taper, rows)
        for c in range(len(bins)):
            own, gain = bins[c], gains[c]
            for i in range(len(spectra)):
                spectrum, part = spectra[i], parts[i]
                for k in range(len(part)):
                    value = spectrum[own[k]]
                    part[k] = np.complex64(complex(value.real * gain[k], value.imag * gain[k]))
            fourier.transform(parts[: len(spectra)], False, 1.0)
            for i in range(len(spectra)):
                middle, out = parts[i, guard:], channels[c, (first + i) * step :][:step]
                for n in range(len(out)):
                    out[n] = middle[n]
    return channels


def slot_powers(channels: Samples) -> Reals:
    """(channels, slots): the mean power in each."""
    parts = channels.view(np.float32)
    return np.einsum("csn,csn->cs", parts, parts) / np.float32(SLOT)
