import itertools

import numpy as np
import pytest
from scipy.stats import chisquare

from kalmanlab import ising


def dense_model(n, seed):
    rng = np.random.default_rng(seed)
    J = np.triu(rng.normal(scale=0.3, size=(n, n)), 1)
    return J + J.T, rng.normal(scale=0.3, size=n)


@pytest.mark.parametrize("sweeps", [None, 40])
@pytest.mark.parametrize("n", [1, 3, 5])
def test_samples_follow_the_definition(n, sweeps):
    J, h = dense_model(n, n)
    states = np.array(list(itertools.product([-1, 1], repeat=n)))
    p = np.exp([x @ np.triu(J) @ x + h @ x for x in states])
    x = ising.sample(J, h, 20_000, seed=0, sweeps=sweeps)
    seen = (x[:, None] == states).all(axis=2).sum(axis=0)
    assert chisquare(seen, len(x) * p / p.sum()).pvalue > 1e-3


def test_gibbs_matches_the_closed_form_of_a_long_chain():
    J = 0.5 * (np.eye(40, k=1) + np.eye(40, k=-1))
    x = ising.sample(J, 0, 4000, seed=0)
    distance = np.abs(np.arange(40)[:, None] - np.arange(40))
    np.testing.assert_allclose(x.T @ x / len(x), np.tanh(0.5) ** distance, atol=0.07)


def test_chains_that_do_not_mix_are_reported():
    with pytest.warns(UserWarning, match="have not mixed"):
        ising.sample(1 - np.eye(30), 0.1, 500, seed=0)


def test_a_seed_repeats_and_none_does_not():
    J, h = dense_model(6, 0)
    assert np.array_equal(ising.sample(J, h, 50, seed=1), ising.sample(J, h, 50, seed=1))
    assert not np.array_equal(ising.sample(J, h, 50), ising.sample(J, h, 50))


@pytest.mark.parametrize("n", [4, 16, 100])
def test_random_model_is_three_regular(n):
    J = ising.random_model(n, coupling=0.7, seed=n).J
    assert np.array_equal(J, J.T)
    assert not J.diagonal().any()
    assert (np.count_nonzero(J, axis=0) == 3).all()
    assert set(np.abs(J).flat) == {0, 0.7}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ising.sample([[0, 1], [0, 0]], 0, 5), "J is asymmetric"),
        (lambda: ising.sample(np.eye(2), 0, 5), "zero diagonal"),
        (lambda: ising.sample(np.zeros((2, 3)), 0, 5), r"J has shape \(2, 3\)"),
        (lambda: ising.sample(np.zeros((2, 2)), [0, 0, 0], 5), r"h has shape \(3,\)"),
        (lambda: ising.sample(np.zeros((2, 2)), [0, np.nan], 5), "h has nan"),
        (lambda: ising.sample(np.zeros((2, 2)), 0, 0), "count is 0"),
        (lambda: ising.random_model(7), "even number"),
        (lambda: ising.statistic([[0, 1]]), r"2 \* x - 1"),
        (lambda: ising.statistic([1, -1]), r"x has shape \(2,\)"),
        (lambda: ising.Statistic(2, [2, 2], [[2, -2], [-2, 2]]), "occurs -1 times"),
        (lambda: ising.fit_statistic(np.ones((5, 2))), r"ising.statistic\(x\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
