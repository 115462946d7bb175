"""The boosted trees with which the audit attacks. The design's have the same settings."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from kalmanlab.checks import Array

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

# Shallow trees on coarse bins are quick, and carry over to other days better than deep ones.
DEPTH, BINS, SMALLEST_LEAF, LEAF_PENALTY = 5, 32, 30, 10.0
LEARNING_RATE = 0.15  # thirty rounds then fit all but 1% of what one tree can see


def boosted_trees(known: Array, target: Array, unknown: Array, *, rounds: int) -> Array:
    """The guesses for the rows of `unknown`, of `rounds` trees fitted to (known, target)."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(
        learning_rate=LEARNING_RATE,
        max_iter=rounds,
        max_depth=DEPTH,
        max_bins=BINS,
        min_samples_leaf=SMALLEST_LEAF,
        l2_regularization=LEAF_PENALTY,
        early_stopping=False,
        random_state=0,
    )
    # OpenMP's threads stall on a busy machine, and can hang after a fork. Its limit is per thread.
    with _openmp().limit(limits=1):
        return trees.fit(known, target).predict(unknown)


@cache
def _openmp() -> ThreadpoolController:
    """Finding the loaded libraries is slow, so it is done once, after scikit-learn's import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
