"""Fit one stable Gaussian model to a table's standardised sensor, public and private columns."""

from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.linalg import gram
from kalmanlab.tables.series import forward_filled

_MEMORY_STEPS = 20  # the time constant of the running means in the state
_ROWS_PER_STATE = 50  # fewer than this, and the running means would be fitted to noise
_LEVEL_BLOCKS = 5
_LARGEST_GAIN = 1 - 1e-6


@dataclass(frozen=True)
class Dynamics:
    """x[t+1] = A x[t] + w[t], with cov x = I. The columns are ``loadings @ x``."""

    A: Array
    Q: Array
    loadings: Array


def fit_dynamics(z: Array, pairs: Mask, *, remembered: Mask, drifting: Mask) -> Dynamics:
    """Fit on the rows t and t+1 of `z` for which pairs[t] holds.

    The state is the columns, with running means of the `remembered` ones. Its transition is
    the correlation between one step and the next, which has a norm below one. So the model is
    stable, and its stationary covariance is exactly the sample's.
    """
    from scipy.signal import lfilter

    used = rows_of(pairs)
    drift = _level_drift(z[used]) * drifting
    remembered = remembered & (pairs.sum() >= _ROWS_PER_STATE * (len(drift) + remembered.sum()))
    z = forward_filled(z)
    keep = 1 - 1 / _MEMORY_STEPS
    means, _ = lfilter([1 - keep], [1, -keep], z[:, remembered], 0, keep * z[:1, remembered])
    x = np.hstack([z, means])

    # As if many recordings were pooled, each with its own constant offset on every sensor.
    identity = np.eye(len(drift))
    offsets = gram(np.vstack([identity, identity[remembered]]) * drift)

    def moment(left: Array, right: Array) -> Array:
        return left.T @ right / len(left) + offsets

    values, axes = np.linalg.eigh(moment(x[used], x[used]))
    # Constant and duplicate columns add no direction to the state.
    values, axes = values[values > 1e-10], axes[:, values > 1e-10]
    whiten = axes / np.sqrt(values)
    now, then = x[:-1][pairs], x[1:][pairs]
    before, after, across = (
        whiten.T @ moment(*sides) @ whiten for sides in ((now, now), (then, then), (then, now))
    )
    left, gains, right = np.linalg.svd(_inverse_root(after) @ across @ _inverse_root(before))
    gains = np.minimum(gains, _LARGEST_GAIN)
    loadings = (axes * np.sqrt(values))[: len(drift)]
    loadings[~z[used].any(axis=0)] = 0  # Rounding would let a constant sensor see the state.
    return Dynamics((left * gains) @ right, gram(left * np.sqrt(1 - gains**2)), loadings)


def rows_of(pairs: Mask) -> Mask:
    """The rows that belong to some pair."""
    return np.append(pairs, False) | np.insert(pairs, 0, False)


def _level_drift(z: Array) -> Array:
    """How far each column's level may lie from the training mean in another recording."""
    levels = np.array([block.mean(axis=0) for block in np.array_split(z, _LEVEL_BLOCKS)])
    return levels.std(axis=0) / np.sqrt(2)


def _inverse_root(cov: Array) -> Array:
    values, axes = np.linalg.eigh(cov)
    return (axes / np.sqrt(np.maximum(values, 1e-12))) @ axes.T
