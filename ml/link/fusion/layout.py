"""What the encoder's inputs and outputs mean, for the code that trains it and that serves it."""

import numpy as np
from numpy.typing import NDArray

from ml.capture import Reals
from ml.dsp import structure as rows
from ml.link.types import CLEAN, UNKNOWN

EXEMPLARS_FILE = "exemplars.npz"

OUTPUTS = ("embedding", "kind", "link", "quantities", "edges")
KINDS = (CLEAN, "cw", "wgn", "bpsk", "sweep", "pulse", "fsk", "ofdm", UNKNOWN)
LINKS = (None, "bpsk", "qam", "fsk", "ofdm")  # the modulated signal at the centre of the band
QUANTITIES = ("floor_snr_db", "detector_snr_db", "jsr_db", "duty_cycle")
EMBEDDING = 96
BAND_BINS = 128
EDGE_BINS = 256


def _places() -> dict[str, NDArray[np.intp]]:
    """Where each branch finds its channels in the flattened spectra.

    A square's line lies at twice its carrier. It is laid over the carrier's own frequency, so that
    a convolution sees a band and its line together.
    """
    index = np.arange(2 * rows.ROWS * rows.BINS).reshape(2, rows.ROWS, rows.BINS)

    def both_sides(row: int) -> NDArray[np.intp]:
        return index[:, row : row + 2].reshape(2, -1)

    band = []
    for row in (rows.SPECTRUM, rows.REST_SPECTRUM):
        band += list(np.fft.fftshift(both_sides(row), 1).reshape(2, BAND_BINS, -1).swapaxes(1, 2))
    for row in (rows.SQUARE, rows.REST_SQUARE):
        means, lines = np.tile(both_sides(row).reshape(2, BAND_BINS // 2, -1).swapaxes(1, 2), 2)
        band += [means[2::4], lines]
    delay = both_sides(rows.REST_DELAY_PRODUCT)
    cycles = [index[:, rows.ENVELOPE], index[:, rows.REST_ENVELOPE]]
    cycles += [delay[:, : rows.BINS], delay[:, : rows.BINS - 1 : -1]]
    return {
        "band": np.concatenate(band)[:, None],
        "cycles": np.concatenate(cycles)[:, None],
        "lags": index[:, rows.REST_AUTOCORRELATION, None].copy(),
    }


PLACES = _places()


def encoder_inputs(structure: rows.Structure) -> dict[str, Reals]:
    flat = structure.spectra.reshape(len(structure.spectra), -1)
    inputs = {name: flat.take(places, axis=1) for name, places in PLACES.items()}
    return inputs | {"spectrogram": structure.spectrogram[:, None], "scalars": structure.scalars}
