"""Tunes to a campaign's link, runs the encoder, and measures the SINR at the link's symbol rate."""

from dataclasses import dataclass

import numpy as np
from numpy import fft

from ml.capture import Samples
from ml.dsp.meter import Meter
from ml.dsp.structure import SCALARS, WINDOW_SAMPLES
from ml.link.fusion.encoder import Encoder, Encoding

_RATE = SCALARS.index("rate")
_SAME_RATE = 0.01
_DOMINANT_LINK_JSR_DB = -10.0
_CENTRED = 0.12  # of the link's RMS bandwidth


@dataclass(frozen=True)
class Tuning:
    """Learned from the campaign's quietest captures."""

    centre: float = 0.0  # of the link, in cycles per sample
    rate: float | None = None  # in symbols per sample, where the link is BPSK or QPSK
    by_square: bool = False  # whether that way of metering suits it


class FrontEnd:
    window_samples = WINDOW_SAMPLES

    def __init__(self, encoder: Encoder, tuning: Tuning) -> None:
        self.tuning, self._encoder = tuning, encoder
        self._meter = Meter(tuning.rate) if tuning.rate else None
        turns = tuning.centre * np.arange(WINDOW_SAMPLES)
        self._mixer = np.exp(-2j * np.pi * turns).astype(np.complex64)

    def encode(self, windows: Samples) -> Encoding:
        if self.tuning.centre:
            windows = (windows - windows.mean(1, keepdims=True)) * self._mixer[: windows.shape[1]]
        return self._encoder.encode(windows)

    def is_another_link(self, encoding: Encoding, row: int) -> bool:
        """Whether the signal that was taken for the link has another symbol rate than it."""
        rate = encoding.structure.scalars.item(row, _RATE)
        if (
            not (rate and self.tuning.rate)
            or encoding.estimates[row].jsr_db > _DOMINANT_LINK_JSR_DB
        ):
            return False
        return abs(rate / self.tuning.rate - 1) >= _SAME_RATE

    def levels(self, encoding: Encoding, row: int) -> tuple[float | None, float]:
        """A window's SINR and JSR in dB. Where the meter fails, the encoder's JSR alone."""
        structure, rate, jsr_db = (
            encoding.structure,
            self.tuning.rate,
            encoding.estimates[row].jsr_db,
        )
        if self._meter is None or rate is None:
            return None, jsr_db
        if self.tuning.by_square:
            return self._meter.by_square(structure.spectrum[row])
        if abs(structure.scalars.item(row, _RATE) / rate - 1) >= _SAME_RATE:
            return None, jsr_db  # this link was not cancelled
        reading = self._meter.by_rest(structure.spectrum[row], structure.rest[row])
        return reading.sinr_db, jsr_db


def learn_tuning(encoder: Encoder, windows: Samples, are_clean: bool) -> Tuning:
    centre = find_centre(windows) if are_clean else 0.0
    encoding = FrontEnd(encoder, Tuning(centre)).encode(windows)
    rates = encoding.structure.scalars[:, _RATE]
    alike = np.abs(rates[:, None] - rates) < _SAME_RATE * rates
    agreeing = alike[alike.sum(axis=1).argmax()]
    if agreeing.mean() < 0.4:
        return Tuning(centre)
    rate = float(np.median(rates[agreeing]))
    # The square's line needs BPSK on a steady carrier. Whether it has that shows in its readings.
    meter = Meter(rate)
    sinr_db = np.array(
        [meter.by_square(spectrum).sinr_db for spectrum in encoding.structure.spectrum]
    )
    expected_db = np.minimum([estimate.detector_snr_db for estimate in encoding.estimates], 12)
    return Tuning(centre, rate, bool(np.quantile(sinr_db - expected_db, 0.2) > -3))


def find_centre(windows: Samples) -> float:
    """Where the link lies, for labs that tune beside it to keep clear of the DC spike."""
    power = np.abs(fft.fft(windows - windows.mean(1, keepdims=True))) ** 2
    power = (power / power.sum(axis=1, keepdims=True)).mean(axis=0)
    frequencies = fft.fftfreq(len(power))
    power = np.maximum(power - 2 * np.quantile(power, 0.2), 0) + 1e-20
    centre = float(np.average(frequencies, weights=power))
    width = float(np.average((frequencies - centre) ** 2, weights=power)) ** 0.5
    return centre if abs(centre) > _CENTRED * width else 0.0
