"""The search's parts, against finite differences and plain simulation."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.optimize import approx_fprime, minimize
from sklearn.linear_model import LinearRegression

from engine.tables.attacks import wander
from kalmanlab.tables.design.leak_model import LeakModel, _bands, wander_covariance
from kalmanlab.tables.design.linear_attack import LinearScores
from kalmanlab.tables.design.trials import Trials, typical_noise
from kalmanlab.tables.features.windows import linear_features
from kalmanlab.tables.masking import running_means
from kalmanlab.tables.samples import correlation_time
from kalmanlab.tables.series import centred_means, window_means

TAU = np.array([1.0, 3, 10])
SHARES = np.linspace(0.97, 0.2, 64)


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


def assert_as_good_as_thorough_solves(model, shares):
    targets = shares[:, None] ** 2 * model.leak(model.most_accurate)
    designs = model.designs(targets)
    next(designs)
    for target, weights in zip(targets, designs, strict=True):
        signal = weights[:, :3].reshape(len(weights), -1) - model._best
        signal = signal @ np.linalg.inv(model._to_weights)
        noise = weights[:, 3:, :-1] @ np.linalg.inv(model._to_noise)
        x = np.concatenate([signal, noise], axis=None)
        best = minimize(model._cost, x, (target,), "BFGS", jac=True, tol=1e-8).fun
        assert model._cost(x, target)[0] <= best + 1e-3


def test_each_design_is_as_good_as_a_thorough_solve_from_it():
    sensors, public, private = columns(2000)
    means = running_means(sensors, TAU, np.zeros(1))
    model = LeakModel(means, public, private, TAU, np.zeros((2, 3, 3)))
    assert_as_good_as_thorough_solves(model, np.linspace(0.95, 0.2, 30))


def model_with_nuisance(nuisance, seed):
    """What the attacker subtracts needs no hiding, so the useful designs lie close together."""
    rng, tau = np.random.default_rng(seed), np.array([1.0, 3, 10, 30, 300])
    secret = np.sign(wander(rng, 3000, 25))[:, None]
    seen = secret * [1, 0.5, -1] + np.column_stack([wander(rng, 3000, t) for t in (10, 5, 40)])
    sensors = seen + np.outer(np.sin(np.arange(3000) / 30), [nuisance, 0, 0])
    seen, sensors = seen / sensors.std(axis=0), sensors / sensors.std(axis=0)
    means, seen_means = (running_means(each, tau, np.zeros(1)) for each in (sensors, seen))
    plain = np.eye(1, 15).reshape(1, 3, 5)
    return LeakModel(means, sensors[:, :1], secret, tau, plain, (), (seen_means, seen[:, :1]))


@pytest.mark.parametrize("nuisance", [10, 50])
@pytest.mark.parametrize("seed", range(3))
def test_designs_are_solved_as_well_under_a_large_nuisance(nuisance, seed):
    assert_as_good_as_thorough_solves(model_with_nuisance(nuisance, seed), SHARES)


@pytest.mark.parametrize("nuisance", [10, 50])
@pytest.mark.parametrize("seed", range(3))
def test_the_last_design_is_as_strict_as_with_the_full_penalty_all_along(
    nuisance, seed, monkeypatch
):
    def least_leak():
        model = model_with_nuisance(nuisance, seed)
        *_, last = model.designs(SHARES[:, None] ** 2 * model.leak(model.most_accurate))
        return model.leak(last)

    found = least_leak()
    monkeypatch.setattr("kalmanlab.tables.design.leak_model._LEAST_SEEN", 1)
    assert found == pytest.approx(least_leak(), rel=0.02)


@pytest.mark.parametrize("rows", [401, 1000])
def test_typical_noise_has_the_covariances_of_the_published_kind(rows):
    rng = np.random.default_rng(0)
    N = rng.normal(size=(2, 3, 3))
    bank = running_means(rng.normal(size=(400_000, 3)), TAU, np.zeros(1))
    true = np.tensordot(bank, N, ([1, 2], [1, 2]))
    typical = np.vstack(typical_noise(N, TAU, rows, 200, rng))
    for lag in (0, 1, 3, 10):
        found, expected = (x[lag:].T @ x[: len(x) - lag] / len(x) for x in (typical, true))
        np.testing.assert_allclose(found, expected, atol=0.01 * true.var())


def test_centred_means_are_those_of_a_filter():
    series, rows = np.random.default_rng(0).normal(size=(50, 2)), np.array([0, 3, 25, 49])
    expected = [uniform_filter1d(series, w, axis=0, mode="nearest")[rows] for w in (1, 9, 201)]
    np.testing.assert_allclose(centred_means(series, rows, (0, 4, 100)), np.stack(expected, 1))


@pytest.mark.parametrize("seed", range(10))
def test_window_means_are_those_of_the_padded_series(seed):
    rng = np.random.default_rng(seed)
    steps, channels = rng.integers(1, 40), rng.integers(1, 4)
    series = rng.integers(-9, 9, (channels, 2 * steps)).T[::2]  # neither floats nor contiguous
    rows, edges = rng.integers(steps, size=7), np.sort(rng.choice(120, 6, replace=False)) - 60
    padded = np.pad(series, ((60, 60), (0, 0)), "edge")
    expected = [[padded[a:b].mean(axis=0) for a, b in pairwise(60 + t + edges)] for t in rows]
    np.testing.assert_allclose(window_means(series, rows, edges), expected, atol=1e-12)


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
    (scores,) = Trials(private, TAU).linear(signal, N, np.ones((1, 2), bool))
    assert LinearScores(*scores).same_rows == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_a_group_of_columns_scores_as_it_would_with_no_others(seed):
    rng = np.random.default_rng(seed)
    _, signal, private = columns(3000, seed)
    signal, N = np.c_[signal, wander(rng, 3000, 20)], rng.normal(size=(3, 4, 3))
    groups = np.array([*product([True, False], repeat=3)][:-1])
    linear = Trials(private, TAU, delays=[40]).linear
    alone = [linear(signal[:, each], N[each], each[each][None])[0] for each in groups]
    np.testing.assert_allclose(linear(signal, N, groups), alone, atol=1e-9)


@pytest.mark.parametrize("level", [0, 3, 1e4])
def test_a_flat_column_adds_nothing_to_the_linear_trial(level):
    _, signal, private = columns(3000)
    signal[:, 1] = level
    groups = np.array([[True, True], [True, False], [False, True]])
    both, first, flat = Trials(private, TAU).linear(signal, np.zeros((2, 1, 3)), groups)
    np.testing.assert_allclose(both, first, atol=1e-6)
    np.testing.assert_allclose(flat, 0, atol=1e-6)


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
