"""The design's cross-validated lines, against scikit-learn's fits to each fold."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kalmanlab.tables.design.learners import cross_validated, line, ridge, sparse_line, trees
from kalmanlab.tables.regression import time_folds

ROWS = 900
FOLDS = time_folds(ROWS)


def go_on():
    pass


def examples(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 8)).cumsum(axis=0) * rng.lognormal(size=8) + 100
    return X, X @ rng.normal(size=(8, 2)) + 20 * rng.normal(size=(ROWS, 2))


@pytest.mark.parametrize("penalty", [1e-6, 0.02, 1])
@pytest.mark.parametrize("seed", range(3))
def test_each_fold_is_guessed_as_by_ridge_regression_on_the_others(seed, penalty):
    X, Q = examples(seed)
    guess = line(X, Q, FOLDS, go_on, penalty)
    for hidden in FOLDS:
        peer = make_pipeline(StandardScaler(), Ridge(penalty * np.sum(~hidden)))
        expected = peer.fit(X[~hidden], Q[~hidden]).predict(X[hidden]) - Q[~hidden].mean(axis=0)
        np.testing.assert_allclose(guess[hidden], expected, atol=1e-6 * Q.std())


def test_a_feature_that_is_flat_in_the_known_rows_is_ignored():
    X, Q = examples(0)
    burst = FOLDS[0] * np.random.default_rng(0).lognormal(size=ROWS)
    flat = np.c_[X, burst, np.full(ROWS, 0.1)]
    guess, expected = (line(each, Q, FOLDS, go_on)[FOLDS[0]] for each in (flat, X))
    np.testing.assert_allclose(guess, expected, atol=1e-3 * Q.std())


@pytest.mark.parametrize("learner", [line, ridge, sparse_line, trees])
def test_each_secret_scores_its_own_share_of_signal(learner):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(9000, 5), dtype=np.uint8)
    shares = np.array([0, 0.3, 0.9])
    Q = np.sqrt(shares / 1.25) * X[:, :3] + np.sqrt(1 - shares) * rng.normal(size=(9000, 3))
    scores = cross_validated(learner, X, Q, time_folds(9000), go_on)
    assert scores == pytest.approx(shares, abs=0.03)
