import numpy as np
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from ml.link.fusion.classes import cross_entropy
from ml.link.fusion.regression import likelihood_gradient


def test_the_cross_entropys_gradient_is_its_slope():
    rng = np.random.default_rng(0)
    weights, columns = rng.normal(size=(3, 5)), rng.normal(size=(5, 40))
    rows = columns, rng.integers(0, 3, 40), rng.random(40)
    slope = approx_fprime(weights.ravel(), lambda w: cross_entropy(w.reshape(3, 5), *rows)[0])
    np.testing.assert_allclose(cross_entropy(weights, *rows)[1].ravel(), slope, atol=1e-5)


def test_the_marginal_likelihoods_gradient_is_its_slope():
    rng = np.random.default_rng(0)
    places, terms, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 2)), rng.normal(size=30)

    def model(logs):
        stretched, scaled = places * np.exp(logs[:3]), terms * np.exp(logs[3:])
        distance = 3**0.5 * cdist(stretched, stretched)
        kernel = (1 + distance) * np.exp(-distance)
        return kernel * (scaled @ scaled.T) + 0.3 * np.eye(30), kernel, np.exp(-distance)

    covariance, kernel, decay = model(np.zeros(5))
    precision = np.linalg.inv(covariance)
    slope = approx_fprime(
        np.zeros(5), lambda logs: multivariate_normal(cov=model(logs)[0]).logpdf(y), 1e-6
    )
    gradient = likelihood_gradient(places, terms, precision, precision @ y, kernel, decay)
    np.testing.assert_allclose(gradient, slope, atol=1e-3)
