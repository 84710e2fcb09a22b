import numpy as np

from ml.dsp.window_fft import SIZE, fft, ifft


def test_it_is_the_unitary_transform_and_its_inverse():
    samples = np.random.default_rng(0).normal(size=2 * SIZE).astype(np.float32).view(np.complex64)
    values = samples.copy()
    fft(values)
    np.testing.assert_allclose(values, np.fft.fft(samples, norm="ortho"), atol=1e-5)
    ifft(values)
    np.testing.assert_allclose(values, samples, atol=1e-5)
