"""How a table's standardised columns respond to its inputs."""

from collections.abc import Sequence

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.bridges import MOSTLY_FRESH
from kalmanlab.tables.nuisance.echoes import rest_weights
from kalmanlab.tables.regression import residuals, time_folds
from kalmanlab.tables.series import subsampled, widening_edges, window_means

_LONGEST_RESPONSE = 512
_RESPONSE_ROWS = 100_000
_ROWS_PER_WEIGHT = 5
_RIDGE = 1e-4  # per row. It copes with inputs that are constant, or copies of one another


def fit_response(z: Array, u: Array, used: Mask, fresh: Mask, public: Sequence[int] = ()) -> Array:
    """The columns' impulse response to the inputs, as (lags, columns, inputs).

    A column of mostly held values is fitted at its `fresh` cells, if they are enough. `public`
    has the places of the columns that an attacker can subtract from one another.
    """
    inputs = u.shape[1]
    if not inputs:
        return np.zeros((1, z.shape[1], 0))
    rows = subsampled(np.flatnonzero(used), _RESPONSE_ROWS // inputs)
    edges = widening_edges(12, int(np.clip(len(rows) // (20 * inputs), 1, _LONGEST_RESPONSE)))
    past = window_means(u, rows, 1 - edges[::-1])[:, ::-1]
    weights = np.empty((*past.shape[1:], z.shape[1]))
    for k, own in enumerate(fresh[rows].T):
        is_sparse = _ROWS_PER_WEIGHT * past[0].size <= own.sum() < MOSTLY_FRESH * len(own)
        at = own if is_sparse else slice(None)
        weights[..., k] = _slopes(past[at], z[rows[at], k])
    read = fresh[rows][:, public].all(axis=1)
    if len(public) > 1 and read.sum() >= _ROWS_PER_WEIGHT * past[0].size:
        seen = z[rows[read]][:, public]
        weights[..., public] = _through_rests(weights[..., public], past[read], seen)
    widths = np.diff(edges)
    return np.repeat(weights.mT / widths[:, None, None], widths, axis=0)


def _through_rests(weights: Array, past: Array, public: Array) -> Array:
    """Refit each echo's weights as those of the columns it repeats, and those of its rest.

    What one column fits by chance and another does not would otherwise drown the rest.
    """
    for k, mix in rest_weights(residuals(past.reshape(len(past), -1), public)).items():
        weights[..., k] += _slopes(past, public @ mix) - weights @ mix
    return weights


def _slopes(past: Array, column: Array) -> Array:
    """Those on `past`, (rows, windows, inputs), but 0 for an input that harms guesses elsewhere.

    On a short log any slow input fits a slow column by chance. It would then seem to tell of a
    secret, and would add errors to the release.
    """
    X = np.column_stack([past.reshape(len(past), -1), column])
    moments = np.array([X[fold].T @ X[fold] for fold in time_folds(len(X))])
    whole = moments.sum(axis=0, keepdims=True)

    def fitted(kept: Mask, seen: Array) -> Array:
        at = np.flatnonzero(np.tile(kept, past.shape[1]))
        gram = seen[:, at[:, None], at] + _RIDGE * len(X) * np.eye(len(at))
        slopes = np.zeros((len(seen), past[0].size))
        slopes[:, at] = np.linalg.solve(gram, seen[:, at, -1:])[..., 0]
        return slopes

    def error(kept: Mask) -> float:
        misfit = np.pad(fitted(kept, whole - moments), [(0, 0), (0, 1)], constant_values=-1)
        return float(np.sum(misfit[:, None] @ moments @ misfit[..., None]))

    kept = np.ones(past.shape[2], bool)
    least = error(kept)
    for without in (*~np.eye(len(kept), dtype=bool), ~kept):
        if (tried := error(kept & without)) < least:
            kept, least = kept & without, tried
    return fitted(kept, whole).reshape(past.shape[1:])


def driven_part(response: Array, u: Array, before: Array | None = None) -> Array:
    """What the inputs up to each row contribute to it.

    `before` holds the inputs of the lags - 1 earlier rows. By default they rested at u[0].
    """
    lags, columns, inputs = response.shape
    padded = np.vstack([np.tile(u[0], (lags - 1, 1)) if before is None else before, u])
    driven = np.zeros((len(u), columns))
    for column, channel in np.ndindex(columns, inputs):
        driven[:, column] += np.convolve(padded[:, channel], response[:, column, channel], "valid")
    return driven
