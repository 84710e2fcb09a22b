"""The features of each version stay as they were, on more kinds of signal than a model's test sees.

`features.json` holds their fingerprints. Run this file as a program to add those of a new version.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from ml.dsp import structure
from ml.dsp.meter import Meter
from ml.link.fusion.card import FusionCard
from ml.link.fusion.layout import encoder_inputs
from ml.link.mimt.card import MimtCard
from ml.link.mimt.images import Painter

FINGERPRINTS = Path(__file__).with_name("features.json")
RATE = 0.25


def windows():
    """Written out here, since the simulator is free to change. `RandomState` is frozen too."""
    rng, t = np.random.RandomState(0), np.arange(4096)

    def noise():
        return rng.normal(size=len(t)) + 1j * rng.normal(size=len(t))

    def link(points):
        symbols = np.zeros(len(t), complex)
        symbols[::4] = rng.choice(points, len(t) // 4)
        slope = ((np.abs(np.fft.fftfreq(len(t))) / RATE - 0.5) / 0.35 + 0.5).clip(0, 1)
        return 4 * np.fft.ifft(np.fft.fft(symbols) * np.cos(np.pi / 2 * slope))

    bpsk, qpsk = [1, -1], [1, 1j, -1, -1j]
    signals = [
        link(bpsk),
        link(bpsk) + 0.4 * np.exp(2j * np.pi * 0.0713 * t),
        link(qpsk) + 0.3 * np.exp(1j * np.pi * (t % 700) ** 2 / 2100),
        link(bpsk) + noise() * (t % 500 < 60),
        0.5 + noise(),
    ]
    return np.array([signal + 0.05 * noise() for signal in signals], np.complex64)


def encoder_features():
    whole, short = (structure.measure_structure(windows()[:, :n]) for n in (4096, 1000))
    return encoder_inputs(whole) | {f"short {k}": v for k, v in encoder_inputs(short).items()}


def meter_features():
    meter, measured = Meter(RATE), structure.measure_structure(windows())
    return {
        "by_square": np.array(list(map(meter.by_square, measured.spectrum))),
        "by_rest": np.array(list(map(meter.by_rest, measured.spectrum, measured.rest))),
    }


def picture_features():
    pictures = {}
    for name, reach in (("rms", 2.5), ("peak", None)):
        painter = Painter(
            inputs=("stft", "ndc", "scatter"),
            image_size=68,
            window_samples=4096,
            sample_rate_hz=1,
            bars=[],
            stft_samples=204,
            stft_range_db=(-30, 18),
            upright=reach is not None,
            density_radius=3,
            constellation_reach=reach,
        )
        painted = painter.paint(painter.analyse(windows()), [])
        pictures |= {f"{name} {kind}": picture for kind, picture in painted.items()}
    return pictures


# With each its tolerance. Rounding may move one point of a constellation into the next pixel.
FEATURES = {
    f"structure_version {structure.VERSION}": (encoder_features, 0.005),
    f"fusion format {FusionCard.FORMATS[-1]}": (meter_features, 0.005),
    f"mimt-cnn format {MimtCard.FORMATS[-1]}": (picture_features, 0.06),
}


def fingerprint(features):
    """Random projections of each window's, which move by about the RMS of any change."""
    rows = features.reshape(len(features), -1).astype(float)
    signs = np.random.RandomState(1).choice([-1, 1], (rows.shape[1], 3))
    return (rows @ signs / rows.shape[1] ** 0.5).ravel().round(4).tolist()


@pytest.mark.parametrize("version", FEATURES)
def test_features_do_not_change_under_the_same_version(version):
    compute, tolerance = FEATURES[version]
    known, features = json.loads(FINGERPRINTS.read_text())[version], compute()
    assert features.keys() == known.keys()
    for name, values in features.items():
        assert fingerprint(values) == pytest.approx(known[name], abs=tolerance), (
            f"Stored models were trained on `{name}` as it was in {version}. Give the change a "
            "new version, as ml/card.py explains."
        )


if __name__ == "__main__":
    new = {
        version: {name: fingerprint(values) for name, values in compute().items()}
        for version, (compute, _) in FEATURES.items()
    }
    FINGERPRINTS.write_text(json.dumps(new | json.loads(FINGERPRINTS.read_text())) + "\n")
