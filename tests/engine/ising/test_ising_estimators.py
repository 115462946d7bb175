import itertools

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

from kalmanlab import ising


def all_states(n):
    return np.array(list(itertools.product([-1, 1], repeat=n)))


def features(x):
    i, j = np.triu_indices(x.shape[1], 1)
    return np.hstack([x[:, i] * x[:, j], x])


def flip_features(x):
    """One row for each sample and spin: what the features lose when that spin is flipped."""
    return np.vstack([features(x) - features(x * flip) for flip in 1 - 2 * np.eye(x.shape[1])])


def from_statistic(x, **options):
    return ising.fit_statistic(ising.statistic(x), **options)


def draw(n, count, coupling, seed):
    rng = np.random.default_rng(seed)
    J = np.triu(rng.normal(scale=coupling, size=(n, n)), 1)
    return ising.sample(J + J.T, rng.normal(scale=0.2, size=n), count, seed=rng)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fit", [from_statistic, ising.fit_samples])
def test_sixteen_spins_are_learned(fit, seed):
    truth = ising.random_model(16, seed=seed)
    model = fit(ising.sample(truth.J, truth.h, 10_000, seed=seed))
    assert np.abs(model.J - truth.J).max() <= 0.06
    assert np.array_equal(model.J, model.J.T)
    assert not model.J.diagonal().any()


def test_a_hundred_spins_are_learned_from_samples_and_refused_from_the_statistic():
    truth = ising.random_model(100, seed=0)
    x = ising.sample(truth.J, truth.h, 10_000, seed=0)
    assert np.abs(ising.fit_samples(x).J - truth.J).max() <= 0.09
    with pytest.raises(ValueError, match="100 spins; expected at most 22"):
        from_statistic(x)


@pytest.mark.parametrize("n", [1, 2, 7])
def test_the_fitted_model_has_the_moments_of_the_sample(n):
    x = draw(n, 2000, 0.4, n)
    model, states = from_statistic(x), all_states(n)
    p = np.exp(((states @ model.J) * states).sum(axis=1) / 2 + states @ model.h)
    np.testing.assert_allclose(p @ features(states) / p.sum(), features(x).mean(axis=0), atol=1e-10)


@pytest.mark.parametrize(("count", "ridge"), [(1000, 0.0), (6, 2.0)])
def test_pseudo_likelihood_is_one_logistic_regression(count, ridge):
    x = draw(5, count, 0.4, 0)
    rows = flip_features(x)
    peer = LogisticRegression(C=0.5 / ridge if ridge else np.inf, fit_intercept=False, tol=1e-10)
    peer.fit(np.vstack([rows, -rows]), np.repeat([1, 0], len(rows)))
    model = ising.fit_samples(x, ridge=ridge)
    ours = np.concatenate([model.J[np.triu_indices(5, 1)], model.h])
    np.testing.assert_allclose(ours, peer.coef_[0], atol=1e-5)


def test_mean_field_is_good_for_weak_couplings_only():
    errors = []
    for coupling in (0.1, 0.8):
        truth = ising.random_model(10, coupling=coupling, seed=0)
        x = ising.sample(truth.J, 0.1, 50_000, seed=0)
        model = ising.fit_mean_field(ising.statistic(x))
        errors.append(max(np.abs(model.J - truth.J).max(), np.abs(model.h - 0.1).max()))
    assert errors[0] < 0.03
    assert errors[1] > 0.3


def has_recession(rows):
    """Whether a direction raises some of these linear forms and lowers none."""
    rows = np.unique(rows, axis=0)
    return -linprog(-rows.sum(axis=0), -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-6


def is_refused(fit, x):
    try:
        fit(x)
    except ising.NoFiniteMaximum:
        return True
    return False


def test_a_missing_maximum_is_found_exactly_when_a_linear_program_finds_it():
    verdicts = []
    for seed in range(120):
        n = 3 + seed % 5
        x = draw(n, 2 * n + seed % 23, 0.2, seed)
        unbounded = has_recession(features(x).mean(axis=0) - features(all_states(n)))
        assert is_refused(from_statistic, x) == unbounded
        assert is_refused(ising.fit_samples, x) == has_recession(flip_features(x))
        verdicts.append(unbounded)
    assert 20 < sum(verdicts) < 100


@pytest.mark.parametrize("fit", [from_statistic, ising.fit_samples])
def test_one_sample_in_many_decides_whether_a_maximum_exists(fit):
    # Every pair takes all four values, yet the three spins never all agree.
    frustrated = np.tile(all_states(3)[1:-1], (10_000, 1))
    with pytest.raises(ising.NoFiniteMaximum, match="no finite maximum"):
        fit(frustrated)
    model = fit(np.vstack([frustrated, [[1, 1, 1], [-1, -1, -1]]]))
    np.testing.assert_allclose(model.J[0, 1], -np.log(10_000) / 4, atol=1e-5)


@pytest.mark.parametrize("fit", [from_statistic, ising.fit_samples])
def test_plain_causes_are_named(fit):
    with pytest.raises(ising.NoFiniteMaximum, match="spin 1 has one value"):
        fit([[1, 1], [-1, 1]])
    with pytest.raises(ising.NoFiniteMaximum, match=r"spin 0 at \+1 and spin 1 at -1"):
        fit([[1, 1], [-1, 1], [-1, -1]])


def test_mean_field_refuses_spins_that_copy_each_other():
    with pytest.raises(ising.NoFiniteMaximum, match="never varies"):
        ising.fit_mean_field(ising.statistic([[1, 1], [-1, -1], [1, 1]]))


@pytest.mark.parametrize("fit", [from_statistic, ising.fit_samples])
def test_progress_rises(fit):
    shares = []
    fit(draw(4, 500, 0.3, 0), progress=shares.append)
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] <= 1
