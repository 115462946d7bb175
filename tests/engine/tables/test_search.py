"""The search's parts, against finite differences and plain simulation."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.optimize import approx_fprime, minimize
from sklearn.linear_model import LinearRegression

from engine.tables.attacks import wander
from kalmanlab.tables.design.leak_model import LeakModel, _bands, wander_covariance
from kalmanlab.tables.design.trials import Trials, typical_noise
from kalmanlab.tables.features.windows import linear_features
from kalmanlab.tables.masking import running_means
from kalmanlab.tables.samples import correlation_time
from kalmanlab.tables.series import centred_means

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


def test_each_design_is_as_good_as_a_thorough_solve_from_it():
    sensors, public, private = columns(2000)
    means = running_means(sensors, TAU, np.zeros(1))
    model = LeakModel(means, public, private, TAU, np.zeros((2, 3, 3)))
    targets = np.linspace(0.95, 0.2, 30)[:, None] ** 2 * model.leak(model.most_accurate)
    designs = model.designs(targets)
    next(designs)
    for target, weights in zip(targets, designs, strict=True):
        signal = (weights[:, :3].reshape(2, -1) - model._best) @ np.linalg.inv(model._to_weights)
        noise = weights[:, 3:, :-1] @ np.linalg.inv(model._to_noise)
        x = np.concatenate([signal, noise], axis=None)
        best = minimize(model._cost, x, (target,), "BFGS", jac=True, tol=1e-8).fun
        assert model._cost(x, target)[0] <= best + 1e-3


@pytest.mark.parametrize("rows", [401, 1000])
def test_typical_noise_has_the_covariances_of_the_published_kind(rows):
    rng = np.random.default_rng(0)
    N = rng.normal(size=(2, 3, 3))
    bank = running_means(rng.normal(size=(400_000, 3)), TAU, np.zeros(1))
    true = np.tensordot(bank, N, ([1, 2], [1, 2]))
    typical = np.vstack([typical_noise(N, TAU, rows, rng) for _ in range(200)])
    for lag in (0, 1, 3, 10):
        found, expected = (x[lag:].T @ x[: len(x) - lag] / len(x) for x in (typical, true))
        np.testing.assert_allclose(found, expected, atol=0.01 * true.var())


def test_centred_means_are_those_of_a_filter():
    series, rows = np.random.default_rng(0).normal(size=(50, 2)), np.array([0, 3, 25, 49])
    expected = [uniform_filter1d(series, w, axis=0, mode="nearest")[rows] for w in (1, 9, 201)]
    np.testing.assert_allclose(centred_means(series, rows, (0, 4, 100)), np.stack(expected, 1))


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


def test_the_correlation_time_is_that_of_a_first_order_process():
    noise = np.random.default_rng(0).normal(size=(400_000, 1))
    series = running_means(noise, np.array([100.0]), np.zeros(1)).ravel()
    assert correlation_time(series) == pytest.approx(-100 * np.log(0.7), rel=0.1)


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
