"""Why these formats have a reader of our own. Once a test fails, try its library again."""

import io
import tracemalloc

import numpy as np
import pytest
import scipy.io.wavfile
import sigmf
import soundfile

from ml.capture import CaptureOptions
from ml.readers.iq import open_recording
from tests.ml.readers import writers as write
from tests.ml.readers.writers import RATE_HZ, noise_counts, raw

X = noise_counts()


def ours(source):
    return open_recording(source, CaptureOptions(sample_rate_hz=RATE_HZ))


def sigmf_pair(folder, data, *arguments):
    (folder / "a.sigmf-data").write_bytes(data)
    (meta := folder / "a.sigmf-meta").write_bytes(write.sigmf_meta(*arguments))
    return meta


def test_sigmf_gives_unsigned_samples_a_dc_offset(tmp_path):
    codes = np.random.default_rng(0).integers(100, 128, 600).astype("u1")
    meta = sigmf_pair(tmp_path, codes.tobytes() + (255 - codes).tobytes(), "cu8")

    assert ours(meta).whole().samples.mean() == pytest.approx(0, abs=1e-6)
    assert sigmf.fromfile(meta).read_samples().real.mean() == pytest.approx(-0.5 / 128)


def test_sigmf_takes_later_headers_for_samples_when_it_reads_across_captures(tmp_path):
    captures = [{"core:sample_start": start, "core:header_bytes": 8} for start in (0, 300)]
    data = b"".join(b"HEADER.." + raw(half, "<i2") for half in np.split(X, 2))
    meta = sigmf_pair(tmp_path, data, "ci16_le", captures)

    np.testing.assert_array_equal(ours(meta).whole().samples * 32768, X)
    assert not np.array_equal(sigmf.fromfile(meta).read_samples(250, 100) * 32768, X[250:350])


def test_wav_libraries_do_not_join_data_chunks():
    data = write.riff(*((b"data", raw(part, "<i2")) for part in np.split(X, 3)))

    assert ours(data).sample_count == len(X)
    assert len(scipy.io.wavfile.read(io.BytesIO(data))[1]) < len(X)
    with pytest.raises(soundfile.LibsndfileError):
        soundfile.read(io.BytesIO(data))


def test_loadmat_holds_the_whole_variable(tmp_path):
    samples = np.ones(1 << 18, complex)
    (path := tmp_path / "a.mat").write_bytes(write.mat5(compress=False, iq=samples))

    def peak_bytes(read):
        tracemalloc.start()
        read()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_bytes(lambda: ours(path).read(0, 1000)) < samples.nbytes / 10
    assert peak_bytes(lambda: scipy.io.loadmat(path)) > samples.nbytes
