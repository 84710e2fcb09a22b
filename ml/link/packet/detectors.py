"""What interference does to each waveform's detector, as the white noise that would do as much.

Each detector takes stretches as long as a packet, and answers (SENSITIVITIES, stretches) on a scale
of its own. The first row is for a receiver that rides out the most, and the last for one that a
single peak defeats.
"""

from typing import Protocol

import numpy as np
from scipy import fft
from scipy.signal import ZoomFFT

from ml.capture import Reals, Samples
from ml.dsp.compiled import compiled
from ml.dsp.fourier import power
from ml.link.packet.channels import channel_filter
from ml.link.packet.profile import Floats, LinkProfile
from ml.link.packet.symbols import dechirp

SENSITIVITIES = 5
CODE_SNRS_DB = (-1.0, 2.0, 4.2, 6.2, 8.2)  # at which each of OFDM's fails in white noise

_MENDED = np.array([0.5, 0.25, 0.1, 0.04, 0])  # the share of a packet's chirps that may be wrong
_DRAWS = 4  # of the data in each stretch
_FAILING_BOUNDS = np.array([0.8, 0.6, 0.4, 0.22, 0.08])  # of codes from strong to weak
_MOST_CELLS = 2048
_LEVELS_DB = np.arange(-30, 14, 2.0)  # of the interference, over the link
_SOFT_BITS = np.linspace(-24, 8, 257)  # a clean one is 1
_CHERNOFF = np.exp(np.minimum(np.outer(-_SOFT_BITS, np.geomspace(0.05, 12, 32)), 60))


class Detector(Protocol):
    symbol: int  # in samples of a channel

    def harm(self, stretches: Samples, offset: float, gains: Reals | None) -> Floats:
        """`offset` is the channel's centre in cycles per sample. `gains` are its subcarriers'."""


def detector_of(link: LinkProfile, rate_hz: float) -> Detector:
    if link.waveform == "chirp" and link.symbol_s:
        return Dechirper(link, link.symbol_s, rate_hz)
    if link.waveform == "ofdm" and link.symbol_s:
        return SoftDecoder(link, link.symbol_s, rate_hz)
    return Discriminator()


class Discriminator:
    """FSK fails on peaks, which power means of order 1 to 16 over the samples follow."""

    symbol = 1

    def harm(self, stretches: Samples, offset: float, gains: Reals | None) -> Floats:
        return _power_means(stretches)


@compiled
def _power_means(stretches: Samples) -> Floats:
    means = np.empty((SENSITIVITIES, len(stretches)))
    cells = np.empty(stretches.shape[1], np.float32)
    for i in range(len(stretches)):
        row, scale = stretches[i], np.float32(1e-30)
        for n in range(len(cells)):
            cells[n] = power(row[n])
            scale += cells[n]
        scale *= np.float32(8 / len(cells))
        # These limits keep the 16th power within single precision.
        for n in range(len(cells)):
            cells[n] = min(max(cells[n] / scale, np.float32(0.005)), np.float32(100))
        means[0, i] = scale / 8
        for order in range(1, SENSITIVITIES):
            total = np.float32(0)
            for n in range(len(cells)):
                cells[n] *= cells[n]
                total += cells[n]
            means[order, i] = scale * (total / len(cells)) ** (0.5**order)
    return means


class Dechirper:
    """A chirp is read wrongly where another bin of its dechirped spectrum exceeds its own.

    With M the strongest bin of the interference and I the one that the chirp falls in, the chirp
    needs the amplitude sqrt(M^2 - Im(I)^2) - Re(I).
    """

    def __init__(self, link: LinkProfile, symbol_s: float, rate_hz: float) -> None:
        self.symbol = max(round(symbol_s * rate_hz), 2)
        self._chips = min(round(symbol_s * link.bandwidth_hz), self.symbol)
        self._reference = dechirp(link.slope_hz_per_s or 0.0, self._chips / symbol_s, self._chips)

    def harm(self, stretches: Samples, offset: float, gains: Reals | None) -> Floats:
        spectra = fft.fft(stretches.reshape(len(stretches), -1, self.symbol))
        # The receiver takes one sample for each chip, which folds the channel's edges over.
        half, folded = self.symbol // 2, np.zeros((*spectra.shape[:2], self._chips), np.complex64)
        folded[..., :half] = spectra[..., :half]
        folded[..., half - self.symbol :] += spectra[..., half:]
        bins = fft.fft(fft.ifft(folded, overwrite_x=True) * self._reference, overwrite_x=True)
        peaks = (bins.real**2 + bins.imag**2).max(2, keepdims=True)
        rng = np.random.default_rng(0)
        shape = bins.shape[1], _DRAWS
        own = bins[:, np.arange(shape[0])[:, None], rng.integers(self._chips, size=shape)]
        own = own * np.exp(2j * np.pi * rng.random(shape))
        needed = np.sort((np.sqrt(np.maximum(peaks - own.imag**2, 0)) - own.real) ** 2, axis=1)
        worst = needed[:, -1 - np.round(_MENDED * (shape[0] - 1)).astype(int)]
        return worst.swapaxes(0, 1).reshape(SENSITIVITIES, -1)


class SoftDecoder:
    """Coded OFDM fails where the Chernoff bound of its soft bits, min_s E exp(-s L), is too high.

    L = Re[(H x + I)(H + T)*] / Re[x], where I is the interference on a subcarrier, and T its mean
    over two training symbols. A tone that repeats between those therefore does the most harm.
    """

    def __init__(self, link: LinkProfile, symbol_s: float, rate_hz: float) -> None:
        self.symbol = max(round(symbol_s * rate_hz), 2)
        half = max(round(link.bandwidth_hz * symbol_s / 2), 1)
        self.subcarriers = np.r_[-half:0, 1 : half + 1] / symbol_s / rate_hz
        edges = self.subcarriers[[0, -1]].tolist()
        self._transform = ZoomFFT(self.symbol, edges, 2 * half + 1, fs=1, endpoint=True)
        # The receiver's own transform takes the outer subcarriers whole, where our filter slopes.
        self._passed = channel_filter(self.subcarriers * rate_hz / link.bandwidth_hz).clip(0.1)
        lag = symbol_s * rate_hz * (1 + link.prefix_share * link.has_training_prefix)
        self._lag = round(lag)
        self._rest_of_lag = np.exp(2j * np.pi * self.subcarriers * (lag - self._lag))

    def harm(self, stretches: Samples, offset: float, gains: Reals | None) -> Floats:
        length = stretches.shape[1]
        z = stretches * np.exp(-2j * np.pi * offset * np.arange(length))
        symbols = length // self.symbol
        firsts = np.linspace(0, length - self.symbol, min(symbols, 8 + _MOST_CELLS // self.symbol))
        at = np.r_[0, self._lag, firsts.astype(int)][:, None] + np.arange(self.symbol)
        cells = self._transform(z.take(at, axis=1, mode="wrap"))
        cells = np.delete(cells, cells.shape[2] // 2, axis=2) / np.sqrt(self._passed)
        levels = np.mean(np.abs(cells[:, 2:]) ** 2, axis=(1, 2)) + 1e-30
        cells /= np.sqrt(levels)[:, None, None]

        rng = np.random.default_rng(0)
        training = (cells[:, 0] + cells[:, 1] * self._rest_of_lag) / 2
        training *= np.exp(2j * np.pi * rng.random(training.shape))  # against the link's phase
        data = cells[:, 2:] * np.exp(2j * np.pi * rng.random((len(firsts), 1)))
        gains = np.ones(cells.shape[2], np.float32) if gains is None else gains
        shares = _soft_bit_shares(data.astype("c8"), training.astype("c8"), gains)
        bounds = np.maximum.accumulate((shares @ _CHERNOFF).min(2).clip(1e-9, 0.999), axis=1)
        rising = -np.log(-np.log(bounds)) + 1e-9 * _LEVELS_DB  # nearly straight against dB
        wanted = -np.log(-np.log(_FAILING_BOUNDS))
        borne_db = np.array([np.interp(wanted, row, _LEVELS_DB) for row in rising])
        return levels * 10 ** (-borne_db.T / 10)


@compiled
def _soft_bit_shares(data: Samples, training: Samples, gains: Reals) -> Floats:
    """(stretches, _LEVELS_DB, _SOFT_BITS): the histogram of L, for x = (1 + j) / sqrt(2)."""
    shares = np.zeros((len(data), len(_LEVELS_DB), len(_SOFT_BITS)))
    last, step = len(_SOFT_BITS) - 1, _SOFT_BITS[1] - _SOFT_BITS[0]
    for i in range(len(data)):
        for level in range(len(_LEVELS_DB)):
            gain, counts = 10 ** (_LEVELS_DB[level] / 20), shares[i, level]
            for k in range(len(gains)):
                estimate = np.conj(gains[k] + gain * training[i, k]) / step
                for symbol in range(data.shape[1]):
                    soft = (gains[k] * (1 + 1j) + 2**0.5 * gain * data[i, symbol, k]) * estimate
                    for part in soft.real, soft.imag:
                        place = part - _SOFT_BITS[0] / step + 0.5
                        counts[int(min(place, last)) if place > 0 else 0] += 1
    return shares / (2 * data.shape[1] * len(gains))
