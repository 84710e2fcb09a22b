import numpy as np
import pytest
from scipy import ndimage

from ml.dsp.constellation import disc_density, point_counts, upright
from ml.dsp.resample import resample
from ml.dsp.spectrogram import spectrogram
from ml.dsp.standardise import standardise


def tone(cycles_per_sample, count=4096):
    return np.exp(2j * np.pi * cycles_per_sample * np.arange(count)).astype(np.complex64)


def noise(*shape):
    parts = np.random.default_rng(0).normal(size=(*shape, 2)) / np.sqrt(2)
    return parts.astype(np.float32).view(np.complex64)[..., 0]


@pytest.mark.parametrize("row", [0, 17, 50, 99])
def test_a_tone_puts_its_power_in_its_row(row):
    power = spectrogram(2 * tone((row + 0.5) / 100 - 0.5), 100, 40, 300)
    assert power.shape == (100, 40)
    np.testing.assert_allclose(power.sum(0), 4, rtol=1e-4)
    np.testing.assert_allclose(power[row], 4, rtol=1e-3)


def test_time_runs_along_the_columns_and_conjugation_mirrors_the_rows():
    samples = noise(2, 4096)
    samples[:, :2048] = 0
    power = spectrogram(samples, 64, 64, 128)
    assert not power[..., :30].any() and power[..., 34:].all()
    mirrored = spectrogram(samples.conj(), 64, 64, 128)
    np.testing.assert_allclose(mirrored, power[:, ::-1], atol=1e-5)


def test_points_are_counted_as_a_histogram_counts_them():
    points = noise(2, 3000) / 5
    for row, counts in zip(points, point_counts(points, 32), strict=True):
        expected = np.histogram2d(row.imag, row.real, 32, [[-1, 1], [-1, 1]])[0]
        np.testing.assert_array_equal(counts, expected)


@pytest.mark.parametrize("radius", [0, 1, 3, 5])
def test_density_is_a_convolution_with_a_disc(radius):
    counts = point_counts(noise(3, 500), 40)  # many points lie on the edges
    disc = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    expected = ndimage.convolve(counts, disc[None].astype(float), mode="constant")
    np.testing.assert_allclose(
        disc_density(counts, radius), expected / expected.max((1, 2), keepdims=True), rtol=1e-6
    )


def test_upright_lays_bpsk_along_the_real_axis():
    symbols = np.sign(noise(1, 100).real) * np.complex64(np.exp(1.1j))
    assert np.abs(upright(symbols).imag).max() < 1e-5


@pytest.mark.parametrize("gain", [1e-30, 2e-4, 1350, 1e30])
def test_gain_and_dc_are_taken_out(gain):
    samples = noise(1, 4096)
    result = standardise((samples + (3 - 2j)) * gain)
    np.testing.assert_allclose(result, standardise(samples), atol=1e-4)
    assert np.mean(np.abs(result) ** 2) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("before", "after"), [(8192, 4096), (5001, 4096), (3333, 4096), (900, 701)]
)
def test_resampling_keeps_a_tone(before, after):
    result, lost = resample(tone(-100 / before, before), after)
    np.testing.assert_allclose(result, tone(-100 / after, after), atol=1e-4)
    assert lost < 1e-9


def test_resampling_counts_a_signal_that_it_cuts_off_but_not_noise():
    wanted = tone(0.05, 16384) + noise(16384) / 10
    assert resample(noise(16384), 4096)[1] == 0
    assert resample(wanted + 2 * tone(0.3, 16384), 4096)[1] == pytest.approx(4, rel=0.02)
