"""Fit a response to the inputs that is curved, or depends on two of them at once."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.nuisance.highpass import clear_r_squared, highpassed, smoothed
from kalmanlab.tables.regression import time_folds
from kalmanlab.tables.series import subsampled, z_scores

_RESPONSES = np.array([1.0, 2, 5, 12, 30, 100, 300])  # time constants, in rows
_KNOTS, _MOST_KNOTS = 48, 24  # of the curves: for all the inputs, and for one
_MOST_PAIRED = 6  # inputs. Of more, only neighbours are multiplied
_RIDGES = np.logspace(-7, -1, 4)  # per row
_FITTED_ROWS = 8000


def fit_spline_response(columns: Array, curves: Array, real: Mask) -> tuple[Array, Array]:
    """A ridge regression on running means of the curves, and its R² in other blocks."""
    rows = subsampled(np.flatnonzero(real), _FITTED_ROWS)
    # One time constant at a time, which bounds the memory.
    levels, swings = (
        np.hstack([smoothed(each, tau)[rows] for tau in _RESPONSES[:, None]])
        for each in (curves, highpassed(curves))
    )
    levels -= levels.mean(axis=0)
    y, y_swings = (columns - columns[rows].mean(axis=0))[rows], highpassed(columns)[rows]
    errors, swing_errors = np.zeros((2, len(_RIDGES), columns.shape[1]))
    for hidden in time_folds(len(rows)):
        slopes = _ridges(swings[~hidden], y_swings[~hidden])
        errors += np.sum((y[hidden] - levels[hidden] @ slopes) ** 2, axis=1)
        swing_errors += np.sum((y_swings[hidden] - swings[hidden] @ slopes) ** 2, axis=1)
    best = swing_errors.argmin(axis=0), np.arange(columns.shape[1])
    share, swing_share = (
        clear_r_squared(errors[best], y),
        clear_r_squared(swing_errors[best], y_swings),
    )
    slopes = _ridges(swings, y_swings).mT[best].T * (share + swing_share > 0)
    each = zip(np.split(slopes, len(_RESPONSES)), _RESPONSES[:, None], strict=True)
    response = np.sum([smoothed(curves @ part, tau) for part, tau in each], axis=0)
    return response - response.mean(axis=0), share


def spline_basis(inputs: Array) -> Array:
    """Tents that add up to any broken line in one input, such as a mode's effect; and products."""
    inputs = z_scores(inputs[:, np.ptp(inputs, axis=0) > 0])
    first, second = np.triu_indices(count := inputs.shape[1], 1)
    paired = (second == first + 1) | (count <= _MOST_PAIRED)
    curves = [z_scores(inputs[:, first[paired]] * inputs[:, second[paired]])]
    for column in inputs.T:
        levels = np.unique(column)
        places = np.linspace(0, 1, min(len(levels), _KNOTS // count, _MOST_KNOTS))
        knots = np.quantile(levels, places, method="nearest")
        curves += [np.interp(column, knots, peak)[:, None] for peak in np.eye(len(knots))]
    return np.hstack(curves)


def _ridges(X: Array, y: Array) -> Array:
    """The slopes at each penalty, as (penalties, features, columns)."""
    gram = X.T @ X + len(X) * _RIDGES[:, None, None] * np.eye(X.shape[1])
    return np.asarray(np.linalg.solve(gram, (X.T @ y)[None]))
