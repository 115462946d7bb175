"""Calibrate each published value: move it to the mean of the true values that it stands for.

Noise spreads a meter's resting level far to both sides, even below zero, and a curve gathers it
back. The curve reads the release alone, so it tells an attacker nothing new.
"""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.series import subsampled

_KNOTS = 17
_FITTED_ROWS = 4000
_TAIL = 0.02  # of the rows, at each end. Too few lie beyond to shape a curve
_MARGIN = 1.5  # deviations of the blur, by which the knots reach further
_BLOCKS = 6  # of time, whose levels show how far a column drifts
_PRIOR = 0.01  # as a share of the rows; where fewer lie near a knot, it moves less
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


def fit_calibration(signal: Array, noise_variance: Array, public: Array) -> Array:
    """For each column its knots, and what to add at each, as (public, 2, knots).

    Where the column's level drifts, the shape of its training values is mostly chance. So the
    curve is fitted as if the release had that drift as further noise.
    """
    drift = np.var([block.mean(axis=0) for block in np.array_split(public, _BLOCKS)], axis=0)
    rows = subsampled(np.arange(len(public)), _FITTED_ROWS)
    return np.array([*map(_curve, signal[rows].T, public[rows].T, noise_variance, drift)])


def calibrated(curves: Array, released: Array) -> Array:
    """Values, as (..., public). Past the knots they are only shifted, so a new level shows."""
    shifts = [np.interp(released[..., k], *curve) for k, curve in enumerate(curves)]
    return released + np.stack(shifts, axis=-1)


def calibrated_moments(curves: Array, signal: Array, noise_variance: Array) -> tuple[Array, Array]:
    """The mean and the variance of each `calibrated` value, over the noise."""
    released = calibrated(curves, signal + _NODES[:, None, None] * np.sqrt(noise_variance))
    mean = np.average(released, 0, _WEIGHTS)
    return mean, np.average((released - mean) ** 2, 0, _WEIGHTS)


def resting_level(curves: Array, noise_variance: Array) -> Array:
    """The signal that is published as the training mean, on average over the noise."""
    knots = curves[:, 0]
    means = np.maximum.accumulate(calibrated_moments(curves, knots.T, noise_variance)[0]).T
    return np.array([np.interp(0, y, x - y) for x, y in zip(knots, means, strict=True)])


def _curve(signal: Array, truth: Array, noise: float, drift: float) -> Array:
    low, high = np.quantile(signal, [_TAIL, 1 - _TAIL])
    margin = _MARGIN * np.sqrt(noise + drift)
    knots, spacing = np.linspace(low - margin, high + margin, _KNOTS, retstep=True)
    blur = max(noise + drift, spacing**2 / 4, 1e-12)
    distance = knots[:, None] - signal
    likelihood = np.exp(-(distance**2) / (2 * blur))
    # Of the distance from a row's signal to a knot, the noise is expected to have made its share.
    error = truth - signal - np.mean(truth - signal) - noise / blur * distance
    shifts = (likelihood * error).sum(axis=1) / (likelihood.sum(axis=1) + _PRIOR * len(signal))
    return np.array([knots, shifts])
