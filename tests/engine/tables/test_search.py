"""The search's parts, against finite differences and plain simulation."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LinearRegression

from engine.tables.attacks import wander
from kalmanlab.tables.features import linear_features
from kalmanlab.tables.masking import running_means
from kalmanlab.tables.samples import persistence
from kalmanlab.tables.spectra import LeakModel, _bands, wander_covariance
from kalmanlab.tables.trials import Trials

TAU = np.array([1.0, 3, 10])


def columns(rows, seed=0):
    """Three sensors, two public and two private columns, all related."""
    rng = np.random.default_rng(seed)
    slow = running_means(rng.normal(size=(rows, 5)), np.array([6.0]), np.zeros(1))[..., 0]
    table = slow @ rng.normal(size=(5, 7))
    return np.split((table - table.mean(axis=0)) / table.std(axis=0), [3, 5], axis=1)


def test_the_gradient_is_that_of_the_cost():
    sensors, public, private = columns(2000)
    means = running_means(sensors, TAU, np.zeros(1))
    model = LeakModel(means, public, private, TAU, np.zeros((2, 3, 3)))
    x, target = 0.1 * np.random.default_rng(0).normal(size=model._size), np.array([0.1, 0.2])
    expected = approx_fprime(x, lambda x: model._cost(x, target)[0], 1e-7)
    np.testing.assert_allclose(model._cost(x, target)[1], expected, rtol=1e-3, atol=1e-4)


def test_the_linear_trial_is_the_mean_over_draws_of_the_noise():
    _, signal, private = columns(4000)
    rng = np.random.default_rng(1)
    N = 0.7 * rng.normal(size=(2, 3, 3))
    seen = []
    for _ in range(20):
        bank = running_means(rng.normal(size=(4000, 3)), TAU, np.zeros(1))
        release = signal + np.tensordot(bank, N, ([1, 2], [1, 2]))
        seen.append(linear_features(release, np.arange(4000)))
    X, q = np.vstack(seen), np.tile(private, (20, 1))
    expected = [LinearRegression().fit(X, each).score(X, each) for each in q.T]
    assert Trials(private, TAU).linear(signal, N).same_rows == pytest.approx(expected, abs=0.015)


def test_slow_noise_alone_is_not_taken_for_a_leak_on_a_short_log():
    tau, N = np.array([1.0, 100, 300]), np.array([[[0.002, 0, 0], [0, -8, 15]]])
    scores = []
    for rng in map(np.random.default_rng, range(12)):
        q = np.sign(wander(rng, 5000, 400))[:, None]
        trials = Trials((q - q.mean()) / q.std(), tau)
        scores.append(trials.nonlinear(0 * q, N, lambda: None).best)
    # Against a target of 0.2, more would cost accuracy, or the whole release, for nothing.
    assert np.mean(scores) <= 0.025


def test_persistence_is_that_of_a_first_order_process():
    noise = np.random.default_rng(0).normal(size=(400_000, 1))
    series = running_means(noise, np.array([100.0]), np.zeros(1)).ravel()
    assert persistence(series) == pytest.approx(-100 * np.log(0.7), rel=0.1)


@pytest.mark.parametrize("lasting", [1, 4, 30])
def test_the_covariance_of_a_wander_is_that_of_a_simulated_one(lasting):
    noise = np.random.default_rng(0).normal(size=(400_000, 1))
    series = running_means(noise, np.array([float(lasting)]), np.zeros(1))[..., 0]
    means = running_means(series / series.std(), TAU, np.zeros(1))[:, 0]
    np.testing.assert_allclose(wander_covariance(TAU, lasting), np.cov(means.T), atol=0.01)


def test_every_frequency_is_in_two_bands():
    for frequencies in range(1, 600):
        held = np.concatenate([np.arange(frequencies)[band] for band in _bands(frequencies)])
        assert np.bincount(held).tolist() == [2] * frequencies
