"""The response to inputs keeps those that matter, and none that fits only by chance."""

import numpy as np
import pytest
from scipy.signal import lfilter

from engine.tables.attacks import wander
from kalmanlab.tables.response import driven_part, fit_response
from kalmanlab.tables.series import z_scores

TRAINING, ROWS = 4000, 12_000


def later_error(column, driven, inputs):
    """The variance of the fitted response's error on later rows."""
    u = np.transpose(inputs)
    u = (u - u[:TRAINING].mean(axis=0)) / u[:TRAINING].std(axis=0)
    z, every = column[:TRAINING, None] - column[:TRAINING].mean(), np.ones(TRAINING, bool)
    response = fit_response(z, u[:TRAINING], every, every[:, None])
    return np.var((driven_part(response, u)[:, 0] - driven)[TRAINING:])


def test_unrelated_inputs_add_little_error():
    """Under half of what least squares on running means of them all does."""
    errors, plain = [], []
    for rng in map(np.random.default_rng, range(20)):
        column, *inputs = (wander(rng, ROWS, 100) for _ in range(5))
        errors.append(later_error(column, 0, inputs))
        X = z_scores(np.hstack([lfilter([1], [1, 1 / t - 1], inputs).T for t in (1, 10, 50)]))
        plain.append(np.var(X[TRAINING:] @ np.linalg.lstsq(X[:TRAINING], column[:TRAINING])[0]))
    assert np.mean(errors) < np.mean(plain) / 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["wandering", "copied", "one step test"])
def test_an_input_that_matters_is_kept_among_others(kind, seed):
    rng = np.random.default_rng(seed)
    u, *others = (wander(rng, ROWS, 30) for _ in range(3))
    if kind == "one step test":
        u = 5.0 * (np.arange(ROWS) % TRAINING // 200 == 7)
    driven = lfilter([0.2], [1, -0.8], u)
    inputs = [u, *others] + [2 * u] * (kind == "copied")
    assert later_error(driven + 0.3 * wander(rng, ROWS, 30), driven, inputs) < 0.03 * driven.var()
