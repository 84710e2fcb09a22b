"""The smooth model's hand-derived gradients, against finite differences."""

from itertools import pairwise

import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import huber

from ml.records.smooth.descent import backward_pass, forward_pass
from ml.records.smooth.training import HuberLoss, poisson_loss

ROWS = np.arange(20)


def assert_gradient(gradient, function, at):
    expected = approx_fprime(at.ravel(), lambda flat: function(flat.reshape(at.shape)))
    np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-4, atol=1e-4)


def test_backpropagation_with_a_penalty_for_each_network():
    rng, widths, decay = np.random.default_rng(0), (3, 5, 4, 1), np.array([[[0.3]], [[2.0]]])
    layers = [rng.normal(size=(2, outputs, inputs + 1)) for inputs, outputs in pairwise(widths)]
    signals = [np.ones((2, width + 1, len(ROWS))) for width in widths[:-1]]
    signals[0][:, :-1] = rng.normal(size=(3, len(ROWS)))
    gradients = backward_pass(layers, signals, np.cos(forward_pass(layers, signals)), decay)

    for depth, gradient in enumerate(gradients):

        def loss(layer, depth=depth):
            outputs = forward_pass([*layers[:depth], layer, *layers[depth + 1 :]], signals)
            return np.sin(outputs).sum() + (decay * layer[..., :-1] ** 2).sum() / 2

        assert_gradient(gradient, loss, layers[depth])


def test_hubers_loss_is_quadratic_for_inliers():
    rng, is_inlier = np.random.default_rng(1), ROWS % 2 == 0
    target, outputs = rng.normal(0, 0.3, len(ROWS)), rng.normal(0, 0.3, (2, 1, len(ROWS)))
    corner = np.where(is_inlier, np.inf, 0.3)
    gradient, _ = HuberLoss(target, is_inlier, count=2)(outputs, ROWS, 0)
    assert_gradient(gradient, lambda y: huber(corner, y - target).sum(), outputs)


def test_poissons_loss():
    rng = np.random.default_rng(2)
    target, outputs = rng.exponential(size=len(ROWS)), rng.normal(size=(1, 1, len(ROWS)))
    gradient, _ = poisson_loss(target)(outputs, ROWS, 0)
    assert_gradient(gradient, lambda y: (np.exp(y) - target * y).sum(), outputs)
