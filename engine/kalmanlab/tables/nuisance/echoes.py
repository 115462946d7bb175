"""Find the *echoes*: columns that repeat a mix of those before them, all but for a small rest.

A main meter and a sub-meter can differ by little but the secret. A penalised regression never
takes so fine a difference, and trees take none, but an attacker would.
"""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.features.windows import lag_features, linear_features
from kalmanlab.tables.regression import residuals
from kalmanlab.tables.series import interpolated_from, subsampled

_MOST_LEFT = 0.01  # of a column's variance, which is ten times the regressions' usual penalty
_ROUNDING = 1e-12  # of it. An exact copy has no rest to read
_NEAR = 9  # rows each way, which the linear attack reads one by one
_FITTED_ROWS = 2000
_SLIGHT_COVER = 0.05  # of a rest's variance, which is not worth measuring every design again
_ROWS_PER_COLUMN = 10  # in fewer, some mix would fit a column by chance


def find_echoes(series: Array) -> tuple[Mask, Array]:
    """Which columns they are, and each column's rest. It is NaN in rows with a missing cell."""
    complete = ~np.isnan(series).any(axis=1)
    covariance = np.atleast_2d(np.cov(series[complete].T, bias=True))
    rests = series @ unmixing(covariance, np.ones(len(covariance), bool)).T
    return are_slight(rests[complete], covariance.diagonal()), rests


def are_slight(rests: Array, whole: Array) -> Mask:
    """Which leave too little of that variance for the usual attacks, and yet more than rounding."""
    left = rests.var(axis=0)
    return np.asarray((left < _MOST_LEFT * whole) & (left > _ROUNDING * whole))


def unmixing(covariance: Array, echoes: Mask) -> Array:
    """The matrix that turns each echo into its rest, and keeps the other columns."""
    matrix = np.eye(len(covariance))
    for k in np.flatnonzero(echoes):
        matrix[k, :k] = -np.linalg.lstsq(covariance[:k, :k], covariance[:k, k])[0]
    return matrix


def rest_weights(series: Array) -> dict[int, Array]:
    """For each echo, in order, the weights on all the columns that give its rest."""
    if len(series) < _ROWS_PER_COLUMN * series.shape[1] or series.shape[1] < 2:
        return {}
    echoes = find_echoes(series)[0]
    matrix = unmixing(np.cov(series.T), echoes)
    return {int(k): matrix[k] for k in np.flatnonzero(echoes)}


def mended(series: Array, fresh: Mask) -> Array:
    """Move the cells that are not fresh, so that each rest runs straight across their rows.

    A held reading can be off by far more than the rest, and would pass for cover.
    """
    complete = np.asarray(fresh.all(axis=1))
    steps = np.diff(series[complete], axis=0)
    for weights in rest_weights(series[complete]).values():
        rest = series @ weights
        wanted = interpolated_from(rest[:, None], complete)[:, 0]
        if (wanted - rest).var() < _SLIGHT_COVER * wanted.var():
            continue
        # Each stale cell takes the share of the error that its usual steps make likely.
        blame = ~fresh * steps.var(axis=0) * weights
        doubt = blame @ weights + (steps @ weights).var() + _ROUNDING**2
        series = series + blame * ((wanted - rest) / doubt)[:, None]
    return series


def fineness(series: Array) -> float:
    """1, or less if a column repeats another with a lag, and leaves less than an echo may."""
    if series.shape[1] < 2:
        return 1.0
    rows, left = subsampled(np.arange(len(series)), _FITTED_ROWS), [_MOST_LEFT]
    for k, column in enumerate(np.hsplit(series, series.shape[1])):
        features = np.hstack([lag_features(column, rows, _NEAR), linear_features(column, rows)])
        others = np.delete(series[rows], k, axis=1)
        left += [*(residuals(features, others).var(axis=0) + 1e-12) / (others.var(axis=0) + 1e-12)]
    return float(min(left) / _MOST_LEFT)
