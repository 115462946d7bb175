"""The public and private targets: states, or combinations of them."""

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab._checks import Array, as_array, frozen


def as_targets(public: ArrayLike, private: ArrayLike, states: int) -> tuple[Array, Array]:
    """Both sets as read-only matrices with one row a target. No target may be in both."""
    shown, hidden = _as_rows("public", public, states), _as_rows("private", private, states)
    for i, row in enumerate(shown):
        for j, other in enumerate(hidden):
            if np.allclose(_direction(row), _direction(other), rtol=1e-12, atol=0):
                (used,) = np.nonzero(row)
                what = f"state {used[0]}" if len(used) == 1 else f"public[{i}] and private[{j}]"
                raise ValueError(
                    f"public and private overlap in {what}; expected each target in one at most"
                )
    return shown, hidden


def variances(rows: Array, cov: Array) -> Array:
    """The variance of each target, for one state covariance or a stack of them."""
    return np.maximum(((rows @ cov) * rows).sum(axis=-1), 0)


def _direction(row: Array) -> Array:
    return row / row[np.flatnonzero(row)[0]]


def _as_rows(name: str, value: ArrayLike, states: int) -> Array:
    array = as_array(name, value)
    allowed = (
        f"expected a list of distinct state indices from 0 to {states - 1}, "
        f"or a matrix with {states} columns and one non-zero row for each target"
    )
    if array.ndim == 2 and array.shape[1] == states and len(array):
        if not array.any(axis=1).all():
            raise ValueError(f"{name} has a row of zeros; {allowed}")
        return frozen(array.copy())
    if array.ndim > 1:
        raise ValueError(f"{name} has shape {array.shape}; {allowed}")
    indices = np.atleast_1d(array)
    distinct = 0 < len(indices) == len(set(indices))
    if np.asarray(value).dtype == bool or not distinct or not set(indices) <= set(range(states)):
        raise ValueError(f"{name} is {np.asarray(value).tolist()}; {allowed}")
    return frozen(np.eye(states)[indices.astype(int)])
