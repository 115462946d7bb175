"""Small linear regressions, and their score on rows that they did not see.

A search fits hundreds, where scikit-learn's checks would cost more than the solves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Mask, Rows

Features = NDArray[Any]  # (rows, features), as numbers or as bins
Learner = Callable[[Features, Array, Features], Array]  # known rows, their targets, other rows

# Penalties, as shares of each feature's variance. The firm one is for fifty, fitted to a few days.
_SLIGHT, _FIRM = 1e-6, 0.02
_SELECTED = 12  # features; a fit to a hundred would be mostly chance
_FLAT = 1e-4  # a deviation below which a feature holds only rounding errors


def most_correlated(features: Array, target: Array) -> Rows:
    """The places of the few features that follow the target best."""
    strength = np.abs((target - target.mean()) @ features) / (features.std(axis=0) + _FLAT)
    return np.argsort(-strength)[:_SELECTED]


def least_squares(known: Array, target: Array, unknown: Array) -> Array:
    return _guesses(known, target, unknown, _SLIGHT)


def sparse_least_squares(known: Array, target: Array, unknown: Array) -> Array:
    few = most_correlated(known, target)
    return least_squares(known[:, few], target, unknown[:, few])


def ridge(known: Array, target: Array, unknown: Array) -> Array:
    return _guesses(known, target, unknown, _FIRM)


def residuals(features: Array, targets: Array) -> Array:
    """What `least_squares` on the features leaves of the targets."""
    return targets - least_squares(features, targets, features)


def explained(features: Array, targets: Array) -> Array:
    """The R² of that regression, in the rows that it was fitted to."""
    return np.asarray(1 - residuals(features, targets).var(axis=0) / (targets.var(axis=0) + 1e-12))


def time_folds(rows: int) -> Mask:
    """Three sets of rows to leave out in turn, as (3, rows): each is every third of twelve blocks.

    Single rows would not do, since their neighbours give them away.
    """
    return np.asarray(np.arange(rows) * 12 // rows % 3 == np.arange(3)[:, None])


def cross_validated(
    learner: Learner, X: Features, q: Array, folds: Mask, tick: Callable[[], None]
) -> float:
    """The squared correlation of q with the guesses for each fold, from the others."""
    guess, truth = np.empty((2, len(q)))
    for known, hidden in zip(~folds, folds, strict=True):
        tick()
        level = q[known].mean()
        guess[hidden] = learner(X[known], q[known], X[hidden]) - level
        truth[hidden] = q[hidden] - level
    return float(np.maximum(guess @ truth, 0) ** 2 / max((guess @ guess) * (truth @ truth), 1e-12))


def _guesses(known: Array, targets: Array, unknown: Array, penalty: float) -> Array:
    centre, level = known.mean(axis=0), targets.mean(axis=0)
    known = known - centre
    gram = known.T @ known
    gram += np.diag(penalty * gram.diagonal() + 1e-12)
    slopes = np.linalg.solve(gram, known.T @ (targets - level))
    return np.asarray(level + (unknown - centre) @ slopes)
