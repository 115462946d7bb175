"""The design's compiled trees, against scikit-learn's."""

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor

from kalmanlab.tables import trees
from kalmanlab.tables.design.boosting import binned, boosted_trees


def examples(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, rng.integers(3, 30)))
    target = np.sign(X[:, 0] * X[:, 1]) + np.abs(X[:, 2]) + rng.normal(size=rows)
    return binned(X), target


def peer(X, target):
    return HistGradientBoostingRegressor(
        learning_rate=trees.LEARNING_RATE,
        max_iter=10,
        max_depth=trees.DEPTH,
        max_leaf_nodes=None,
        min_samples_leaf=trees.SMALLEST_LEAF,
        l2_regularization=trees.LEAF_PENALTY,
    ).fit(X, target)


@pytest.mark.parametrize("rows", [40, 100, 700, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_is_that_of_scikit_learn(seed, rows):
    X, target = examples(seed, rows)
    expected = peer(X, target).predict(X)
    np.testing.assert_allclose(boosted_trees(X, target, X, rounds=10), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_other_rows_are_guessed_as_by_scikit_learn(seed):
    X, target = examples(seed, 4000)
    known, unknown = X[:2700], X[2700:]
    guess = boosted_trees(known, target[:2700], unknown, rounds=10)
    # A row in a bin that its node never saw may go either way.
    same = np.isclose(guess, peer(known, target[:2700]).predict(unknown), rtol=0, atol=1e-6)
    assert same.mean() >= 0.97


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_fixed_point_suits_a_target_of_any_size(scale):
    X, target = examples(0, 1000)
    usual, scaled = (boosted_trees(X, target * each, X, rounds=10) for each in (1, scale))
    np.testing.assert_allclose(scaled / scale, usual)


def test_a_constant_target_or_constant_features_give_the_mean():
    X, target = examples(0, 300)
    np.testing.assert_array_equal(boosted_trees(X, np.full(300, 2.0), X, rounds=3), 2)
    np.testing.assert_allclose(boosted_trees(0 * X, target, X, rounds=3), target.mean())


def test_bins_are_quantiles_and_equal_values_share_one():
    X = np.random.default_rng(0).normal(size=(10 * trees.BINS, 3))
    X[:, 1], X[:, 2] = X[:, 1].round(), 7
    np.testing.assert_array_equal(binned(X), (rankdata(X, "min", axis=0) - 1) // 10)
