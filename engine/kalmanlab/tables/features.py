"""What an attacker reads off a series around each row, and the trees that learn from it.

A series is (steps, channels) with no NaN. The search and the audit attack with the same features.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.columns import window_means

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

REACH = 600  # rows each way, since leaks in real logs live at hundreds
_AFTER = np.geomspace(1, REACH, 13).round().astype(np.intp)  # each 1.7 times as far as the last
_AROUND = np.concatenate([1 - _AFTER[::-1], _AFTER])
# Rows each way of the centred windows that give local means, and mean roughness.
_LOCAL = (2, 12, 70, 400)
_ROUGH = (0, 1, 5, 24, 100)
# Widths of centred means: those whose differences are bands, and those that give their loudness.
_BAND_EDGES = (1, 3, 9, 27, 81)
_LOUD = (11, 33, 99, 297)
_MOST_PAIRED = 5  # channels
_SILENCE = 1e-4  # of a standardised series; it keeps the logarithm finite

# Shallow trees on coarse bins are quick, and carry over to other days better than deep ones.
_TREES = {"max_depth": 5, "max_bins": 32, "min_samples_leaf": 30, "l2_regularization": 10.0}
_LEARNING_RATE = 0.15  # thirty rounds then fit all but 1% of what one tree can see


def linear_features(series: Array, rows: Rows) -> Array:
    """Each row's own value, and means over widening windows out to 600 rows before and after it.

    The shape is (rows, 25 · channels).
    """
    return window_means(series, rows, _AROUND).reshape(len(rows), -1)


def shape_features(series: Array, rows: Rows) -> Array:
    """Slopes, residuals about local means, and roughness, as (rows, 21 · channels).

    None depends on the series' level. Trees take them beside `linear_features`, as they cannot
    form a difference of two features themselves.
    """
    means, side = window_means(series, rows, _AROUND), len(_AFTER) - 1
    slopes = means[:, side + 1 :] - means[:, side - 1 :: -1]
    residuals = series[rows, None] - _centred_means(series, rows, _LOCAL)
    shapes = np.concatenate([slopes, residuals], axis=1).reshape(len(rows), -1)
    return np.hstack([shapes, roughness_features(series, rows)])


def roughness_features(series: Array, rows: Rows) -> Array:
    """The mean size of a step, in widening windows about each row, as (rows, 5 · channels)."""
    steps = np.abs(np.diff(series, axis=0, prepend=series[:1]))
    return _centred_means(steps, rows, _ROUGH).reshape(len(rows), -1)


def loudness_features(series: Array, rows: Rows) -> Array:
    """The log of the mean swing in four bands, about each row, as (rows, 13 · channels).

    White noise hides roughness, but not a slower ripple that comes and goes with the secret.
    """
    swings = [_mean(np.abs(band), w)[rows] for band, widths in _bands(series) for w in widths]
    return np.log(np.hstack(swings) + _SILENCE)


def texture_features(series: Array, rows: Rows) -> Array:
    """In the same bands: how lopsided each channel's swings are, and how far two move together.

    Neither depends on loudness. Pairs are taken of up to five channels, and else of neighbours.
    """
    first, second = np.triu_indices(channels := series.shape[1], 1)
    paired = (second == first + 1) | (channels <= _MOST_PAIRED)
    textures = []
    for band, widths in _bands(series):
        swing = band / (_mean(np.abs(band), _LOUD[-1]) + _SILENCE)
        products = [swing * np.abs(swing), swing[:, first[paired]] * swing[:, second[paired]]]
        textures += [_mean(np.hstack(products), width)[rows] for width in widths]
    return np.hstack(textures)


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


def _bands(series: Array) -> Iterator[tuple[Array, list[int]]]:
    """Each band of the series, and the widths of the windows that span several of its swings."""
    for narrow, wide in pairwise(_BAND_EDGES):
        yield _mean(series, narrow) - _mean(series, wide), [w for w in _LOUD if w > wide]


def _mean(series: Array, width: int) -> Array:
    """The centred mean at every row."""
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(series, width, axis=0, mode="nearest"))


def _centred_means(series: Array, rows: Rows, reaches: tuple[int, ...]) -> Array:
    windows = [window_means(series, rows, np.array([-each, each + 1])) for each in reaches]
    return np.concatenate(windows, axis=1)
