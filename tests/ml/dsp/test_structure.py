import os
import subprocess
import sys

import numpy as np
import pytest

from ml.dsp.meter import Meter
from ml.dsp.structure import ENVELOPE, SCALARS, SPECTRUM, SQUARE, measure_structure
from ml.simulate.link import clean_samples, interferer_samples
from ml.simulate.receiver import Link


def window(link=None, kind=None, jsr_db=0.0, seed=0, **place):
    samples = clean_samples(4608, link, seed)
    if kind:
        samples = samples + interferer_samples(kind, 4608, jsr_db, seed=seed + 1, **place)
    return samples[None, :4096]


def scalars(samples):
    return dict(zip(SCALARS, measure_structure(samples).scalars[0], strict=True))


@pytest.mark.parametrize("modulation", ["bpsk", "qpsk"])
@pytest.mark.parametrize("symbol_rate_hz", [2.2e6, 5e6, 7.4e6])
def test_cancelling_the_link_leaves_the_interferer(modulation, symbol_rate_hz):
    link = Link(20e6, modulation, symbol_rate_hz, snr_db=45, carrier_offset_hz=7e3)
    found = scalars(window(link, "wgn", -13))
    assert found["rate"] == pytest.approx(symbol_rate_hz / 20e6, rel=2e-3)
    assert found[modulation] > 0.5
    assert 10 * np.log10(np.exp(found["rest"])) == pytest.approx(-13.2, abs=1)


def test_nothing_is_cancelled_from_noise():
    found = scalars(interferer_samples("wgn", offset_hz=0, bandwidth_hz=6e6)[None])
    assert found["rate"] == 0
    assert np.exp(found["rest"]) == pytest.approx(1, abs=0.01)
    assert np.exp(found["kurtosis"]) == pytest.approx(2 * 1.06, rel=0.1)  # the taper adds 6%


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_scale_changes_nothing(scale):
    samples = window(kind="cw", jsr_db=-6)
    plain, scaled = measure_structure(samples), measure_structure(samples * np.float32(scale))
    np.testing.assert_allclose(scaled.spectra, plain.spectra, atol=0.02)


def test_a_batch_gives_what_its_windows_give_alone():
    batch = np.vstack([window(kind=kind, jsr_db=-5) for kind in (None, "sweep", "ofdm")])
    alone = np.vstack([measure_structure(row[None]).spectra for row in batch])
    np.testing.assert_allclose(measure_structure(batch).spectra, alone, atol=0.02)


@pytest.mark.parametrize("length", [512, 4096])
def test_degenerate_windows_give_finite_numbers(length):
    windows = np.zeros((4, length), np.complex64)
    windows[1], windows[2, length // 2], windows[3, ::2] = 3 + 1j, 1, 1
    assert all(np.isfinite(part).all() for part in measure_structure(windows))


@pytest.mark.parametrize("jsr_db", [-8, 0, 5])
def test_the_meter_reads_a_tone_in_the_flat_of_the_filter(jsr_db):
    samples = window(Link(snr_db=50), "cw", jsr_db, offset_hz=0.9e6)
    sinr_db, read_jsr_db = Meter(0.25).by_square(measure_structure(samples).spectrum[0])
    # The matched filter passes all of the tone, and 1 - rolloff / 4 of the link.
    assert sinr_db == pytest.approx(-jsr_db + 10 * np.log10(1 - 0.35 / 4), abs=0.5)
    assert read_jsr_db == pytest.approx(jsr_db, abs=0.5)


@pytest.mark.parametrize("length", [512, 3001, 4096])
def test_the_compiled_transforms_are_numpys(length):
    samples = np.random.default_rng(length).normal(size=(length, 2)) @ [1, 1j] + 0.3
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(from_edge / (0.06 * length), 1)) ** 2
    x, steady = (
        np.pad(row, (0, 4096 - length))
        for row in ((samples - np.average(samples, weights=taper)) * taper, taper**2)
    )
    x /= np.sqrt(np.mean(np.abs(x) ** 2))
    spectrum, square, envelope = np.fft.fft(
        [x, x**2, np.abs(x) ** 2 - steady / steady.mean()], norm="ortho"
    )
    frames = np.fft.fft(x.reshape(64, 64) * np.sqrt(np.hanning(66)[1:-1] / 32))

    found = measure_structure(samples[None])
    np.testing.assert_allclose(found.spectrum[0], spectrum, atol=1e-4)
    # Noise holds no link, so the rest is the window itself, back from its spectrum.
    np.testing.assert_allclose(found.spectrogram[0], np.log(np.abs(frames) ** 2 + 0.01), atol=1e-3)
    for row, bins in ((SPECTRUM, spectrum), (SQUARE, square), (ENVELOPE, envelope[1:])):
        power = np.abs(bins[:2048]).reshape(256, 8) ** 2
        pooled = [power.mean(axis=1), np.sqrt((power**2).mean(axis=1))]
        np.testing.assert_allclose(
            found.spectra[0, :, row], np.log(np.add(pooled, 1e-5)), atol=1e-3
        )


def test_no_samples_lead_an_index_out_of_range(tmp_path):
    """Compiled code checks no index unless it is asked to."""
    script = """if True:
        import numpy as np
        from ml.dsp.meter import Meter
        from ml.dsp.structure import measure_structure

        rng = np.random.default_rng(0)
        for length in [512, 513, 4095, 4096] * 100:
            symbols = np.kron(rng.choice([-1, 1], length), rng.random(rng.integers(2, 9)))
            for samples in (
                rng.integers(0, 2**32, 2 * length, "u4").view("c8"),
                (rng.random(length) < 0.01) * rng.choice([np.nan, np.inf, 3e38, 1e-44]),
                np.resize(rng.integers(-1, 2, rng.integers(1, 90)), length),
                symbols[:length],
            ):
                spectrum = measure_structure(samples[None]).spectrum[0]
                Meter(rng.uniform(0.01, 0.51)).by_square(spectrum)
    """
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-Wignore", "-c", script], env=os.environ | checked, check=True)


def _in_new_process(folder, before="", **environment):
    """What a small compiled function in `folder` returns, and whether it came from the cache."""
    (folder / "kernel.py").write_text(
        "from ml.dsp.compiled import compiled\ndouble = compiled(lambda x: 2 * x)\n"
    )
    script = f"import sys; sys.path.append({str(folder)!r})\n{before}\n"
    script += "import kernel; print(kernel.double(21))"
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1", "NUMBA_CACHE_DIR": ""} | environment
    printed = subprocess.check_output([sys.executable, "-Bc", script], text=True, env=environment)
    return int(printed.split()[-1]), "data loaded" in printed


def test_machine_code_is_kept_and_a_damaged_cache_is_replaced(tmp_path):
    assert _in_new_process(tmp_path) == (42, False)
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert _in_new_process(tmp_path) == (42, False)
    assert _in_new_process(tmp_path) == (42, True)


def test_machine_code_runs_with_no_folder_to_keep_it_in(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # unlike a permission, this stops root too
    homes = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert _in_new_process(tmp_path, **homes) == (42, False)
    assert not list(tmp_path.rglob("*.nbi"))


def test_machine_code_runs_when_writing_it_fails(tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert _in_new_process(tmp_path, no_room) == (42, False)
    assert not list(tmp_path.rglob("*.nbc"))
