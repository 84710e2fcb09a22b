"""The `packet` model and `starter` on real recordings of packet links."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from ml.capture import IqCapture
from ml.family import files_in
from ml.link import STARTER_FOLDER
from ml.link.assess import assess
from ml.link.family import LINK
from ml.link.types import Telemetry
from tests.support.packets import own_dataset, trained
from tests.support.signals import shifted


def recorded(reference_data, name, dtype):
    return np.fromfile(reference_data / "iq" / name, dtype).astype("f4").view("c8")


@pytest.mark.parametrize(
    ("name", "dtype", "rate_hz"), [("wifi.dat", "i2", 20e6), ("fsk-packets.complex16s", "i1", 1e6)]
)
def test_half_a_real_recording_teaches_the_rest(reference_data, tmp_path, name, dtype, rate_hz):
    first, rest = np.array_split(recorded(reference_data, name, dtype), 2)
    dataset = own_dataset(tmp_path / "data", [first], rate_hz, lock_loss_snr_db=5)
    _, model = trained(dataset, tmp_path / "model")
    others = {
        "none": np.zeros(1),
        "cw": recorded(reference_data, "tone.bin", "i2"),
        "sweep": recorded(reference_data, "swept-jammer.bin", "i1"),
    }
    for kind, other in others.items():
        other = np.resize(other, len(rest))
        mixed = rest + other * 0.4 * rest.std() / (other.std() or 1)
        assert (
            assess(model, IqCapture(mixed.astype("c8"), rate_hz), Telemetry()).interference == kind
        )


def test_a_real_sweep_that_fills_the_pauses_gives_no_all_clear(reference_data, tmp_path):
    link = recorded(reference_data, "wifi.dat", "i2")
    dataset = own_dataset(tmp_path / "data", [link], 20e6, lock_loss_snr_db=2.5)
    _, model = trained(dataset, tmp_path / "model")
    sweep = resample_poly(recorded(reference_data, "swept-jammer.bin", "i1")[:100_000], 2, 1)
    for start in range(0, 120_000, 10_000):
        other = shifted(sweep[start:][: len(link)], 0.2)
        mixed = IqCapture((link + other * 0.8 * link.std() / other.std()).astype("c8"), 20e6)
        answer = assess(model, mixed, Telemetry(quality_pct=100))
        assert answer.interference != "none" and answer.threat != "stable"


def test_starter_on_real_recordings(reference_data):
    starter = LINK.load(files_in(STARTER_FOLDER))
    healthy = Telemetry(snr_db=20, baseline_snr_db=21, lock_loss_snr_db=3)
    busy, video, wifi = (
        assess(starter, IqCapture(recorded(reference_data, name, dtype), rate_hz), healthy)
        for name, dtype, rate_hz in (
            ("busy-2g4.cf32", "f4", 50e6),
            ("fpv-video.cf32", "f4", 10e6),
            ("wifi.dat", "i2", 20e6),
        )
    )
    assert (busy.margin_db, video.interference, wifi.threat) == (None, "fm", "stable")
