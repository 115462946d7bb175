"""What an attacker reads off a series around each row, and the trees that learn from it.

A series is (steps, channels) with no NaN. The search and the audit attack with the same features.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.columns import centred_means, window_means

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

REACH = 600  # rows each way, since leaks in real logs live at hundreds
_AFTER = np.geomspace(1, REACH, 13).round().astype(np.intp)  # each 1.7 times as far as the last
_AROUND = np.concatenate([1 - _AFTER[::-1], _AFTER])
# Rows each way of the centred windows that give local means, and mean roughness.
_LOCAL = (2, 12, 70, 400)
_ROUGH = (0, 1, 5, 24, 100)

# Shallow trees on coarse bins are quick, and carry over to other days better than deep ones.
_TREES = {"max_depth": 5, "max_bins": 32, "min_samples_leaf": 30, "l2_regularization": 10.0}
_LEARNING_RATE = 0.15  # thirty rounds then fit all but 1% of what one tree can see


def linear_features(series: Array, rows: Rows) -> Array:
    """Each row's own value, and means over widening windows out to 600 rows before and after it.

    The shape is (rows, 25 · channels).
    """
    return window_means(series, rows, _AROUND).reshape(len(rows), -1)


def rectified_features(series: Array, rows: Rows) -> Array:
    """The `linear_features` of a centred series and of its size, as (rows, 50 · channels).

    Bursts to either side cancel in a mean of the series itself.
    """
    return linear_features(np.hstack([series, np.abs(series)]), rows)


def shape_features(series: Array, rows: Rows) -> Array:
    """Slopes, residuals about local means, and roughness, as (rows, 21 · channels).

    None depends on the series' level. Trees take them beside `linear_features`, as they cannot
    form a difference of two features themselves.
    """
    means, side = window_means(series, rows, _AROUND), len(_AFTER) - 1
    slopes = means[:, side + 1 :] - means[:, side - 1 :: -1]
    residuals = series[rows, None] - centred_means(series, rows, _LOCAL)
    shapes = np.concatenate([slopes, residuals], axis=1).reshape(len(rows), -1)
    return np.hstack([shapes, roughness_features(series, rows)])


def roughness_features(series: Array, rows: Rows) -> Array:
    """The mean size of a step, in widening windows about each row, as (rows, 5 · channels)."""
    steps = np.abs(np.diff(series, axis=0, prepend=series[:1]))
    return centred_means(steps, rows, _ROUGH).reshape(len(rows), -1)


def boosted_trees(known: Array, target: Array, unknown: Array, *, rounds: int) -> Array:
    """The guesses for the rows of `unknown`, of `rounds` trees fitted to (known, target)."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(
        learning_rate=_LEARNING_RATE,
        max_iter=rounds,
        early_stopping=False,
        random_state=0,
        **_TREES,
    )
    # OpenMP's threads stall on a busy machine, and can hang after a fork. Its limit is per thread.
    with _openmp().limit(limits=1):
        return trees.fit(known, target).predict(unknown)


@cache
def _openmp() -> ThreadpoolController:
    """Finding the loaded libraries is slow, so it is done once, after scikit-learn's import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
