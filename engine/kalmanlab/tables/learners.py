"""Quick regressions for the search's many trials, and their score on rows that they did not see."""

from collections.abc import Callable

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.columns import Mask
from kalmanlab.tables.textures import most_telling

Learner = Callable[[Array, Array, Array], Array]  # known features, their targets, other features

_BINS = 32
_RIDGE = 0.02  # of each feature's variance: firm, as fifty are fitted to a few days


def binned(features: Array) -> Array:
    """Each value's quantile, from 0 to `_BINS` - 1. Binning once serves every fold."""
    edges = np.sort(features, axis=0)[np.arange(1, _BINS) * len(features) // _BINS - 1]
    return np.asarray((features > edges[:, None]).sum(axis=0, dtype=np.uint8), float)


def sparse_line(known: Array, target: Array, unknown: Array) -> Array:
    few = most_telling(known, target)
    return line(known[:, few], target, unknown[:, few])


def ridge_line(known: Array, target: Array, unknown: Array) -> Array:
    centre = known.mean(axis=0)
    known = known - centre
    gram = known.T @ known
    slopes = np.linalg.solve(gram + np.diag(_RIDGE * gram.diagonal() + 1e-9), known.T @ target)
    return np.asarray(target.mean() + (unknown - centre) @ slopes)


def line(known: Array, target: Array, unknown: Array) -> Array:
    centre = known.mean(axis=0)
    slopes = np.linalg.lstsq(known - centre, target)[0]
    return np.asarray(target.mean() + (unknown - centre) @ slopes)


def cross_validated(
    learner: Learner, X: Array, q: Array, folds: Mask, tick: Callable[[], None]
) -> float:
    """The squared correlation of q with the guesses for each fold, from the others."""
    guess, truth = np.empty((2, len(q)))
    for known, hidden in zip(~folds, folds, strict=True):
        tick()
        level = q[known].mean()
        guess[hidden] = learner(X[known], q[known], X[hidden]) - level
        truth[hidden] = q[hidden] - level
    return float(np.maximum(guess @ truth, 0) ** 2 / max((guess @ guess) * (truth @ truth), 1e-12))
