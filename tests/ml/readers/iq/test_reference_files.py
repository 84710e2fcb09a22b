"""Files written by real instruments and radios."""

import shutil

import numpy as np
import pytest

from ml.capture import CaptureOptions
from ml.dsp.levels import measure_levels
from ml.errors import InputError
from ml.readers.iq import open_recording


def opened(path, **options):
    return open_recording(path, CaptureOptions(**options))


def peak_hz(samples, rate_hz):
    return np.fft.fftfreq(len(samples), 1 / rate_hz)[np.abs(np.fft.fft(samples)).argmax()]


def test_iqtar(reference_data):
    plain = opened(reference_data / "formats/FromFSW_1ch_WithPreview.iq.tar")
    scaled = opened(reference_data / "formats/TestScalingFactorNot1.iq.tar")

    assert (plain.sample_count, plain.sample_rate_hz) == (1001, 32e6)
    assert (plain.centre_frequency_hz, scaled.centre_frequency_hz) == (13.25e9, None)
    np.testing.assert_allclose(scaled.whole().samples, 3.123 * plain.whole().samples, 1e-6)


def test_mat_5_named_v73(reference_data):
    path = reference_data / "formats/ReadGenuineMatFiles_v73.mat"
    with pytest.raises(InputError, match="Ch2_Data, Ch1_Data"):
        opened(path)
    recording = opened(path, variable="Ch2_Data")

    assert (recording.sample_rate_hz, "real signal" in recording.notes[0]) == (2.2, True)
    np.testing.assert_array_equal(recording.whole().samples.real, np.arange(1, 1002))


def test_kiwisdr(reference_data):
    recording = opened(reference_data / "formats/20171127T104156Z_77500_DF0KL_iq.wav")
    assert (len(recording.whole().samples), recording.sample_rate_hz) == (351_744, 12_001)


def test_sdrangel(reference_data, tmp_path):
    meta = reference_data / "formats/30720KSPS_dl_signal.sigmf-meta"
    with pytest.raises(InputError, match="the data file is missing"):
        opened(meta)
    shutil.copyfile(meta, tmp_path / "a.sigmf-meta")
    np.arange(200, dtype="<i4").tofile(tmp_path / "a.sigmf-data")
    recording = opened(tmp_path / "a.sigmf-meta")
    assert (recording.sample_count, recording.sample_rate_hz) == (100, 30.72e6)


def test_git_lfs_pointer(reference_data):
    with pytest.raises(InputError, match="Git LFS pointer"):
        opened(reference_data / "formats/00_crcon_cr4_sf7.cfile", sample_rate_hz=1e6)


def test_tone(reference_data):
    tone = opened(reference_data / "iq/tone.bin", datatype="ci16_le", sample_rate_hz=10e6).whole()
    assert peak_hz(tone.samples, 10e6) == pytest.approx(3.064e6, abs=2.5e3)


def test_swept_jammer(reference_data):
    path = reference_data / "iq/swept-jammer.bin"
    samples = opened(path, datatype="ci8", sample_rate_hz=10e6).whole().samples
    steps = samples[1:] * samples[:-1].conj()
    assert 1 / abs(peak_hz(steps - steps.mean(), 10e6)) == pytest.approx(8.97e-6, abs=2e-8)


def test_bursts_among_zeros(reference_data):
    recording = opened(reference_data / "iq/light.complex16s", sample_rate_hz=2e6)
    assert recording.datatype == "ci8"
    assert measure_levels(recording, integers=True).silent_fraction == pytest.approx(0.84, abs=0.01)


def test_mono_wav(reference_data):
    capture = opened(reference_data / "iq/picsat_9k6.wav").whole()
    assert capture.sample_rate_hz == 48e3
    # Squared, BPSK leaves a line at twice its carrier, which wraps around the sample rate.
    assert peak_hz(capture.samples**2, 48e3) % 48e3 / 2 == pytest.approx(12.2e3, abs=300)
