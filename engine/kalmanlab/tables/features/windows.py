"""What an attacker reads off a series around each row, in windows of many widths.

A series is (steps, channels) with no NaN.
"""

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.series import centred_means, window_means

REACH = 600  # rows each way, since leaks in real logs live at hundreds
_AFTER = np.geomspace(1, REACH, 13).round().astype(np.intp)  # each 1.7 times as far as the last
_AROUND = np.concatenate([1 - _AFTER[::-1], _AFTER])
# Rows each way of the centred windows that give local means, and mean roughness.
_LOCAL = (2, 12, 70, 400)
_ROUGH = (0, 1, 5, 24, 100)


def linear_features(series: Array, rows: Rows) -> Array:
    """Each row's own value, and means over widening windows out to 600 rows before and after it.

    The shape is (rows, 25 · channels).
    """
    return window_means(series, rows, _AROUND).reshape(len(rows), -1)


def lag_features(series: Array, rows: Rows, reach: int) -> Array:
    """Each single row within `reach` on either side."""
    return window_means(series, rows, np.arange(-reach, reach + 2)).reshape(len(rows), -1)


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
