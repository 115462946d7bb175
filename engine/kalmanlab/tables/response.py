"""How a table's standardised columns respond to its inputs."""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.bridges import MOSTLY_FRESH
from kalmanlab.tables.columns import Mask, thinned, widening_edges, window_means

_LONGEST_RESPONSE = 512
_RESPONSE_ROWS = 100_000
_ROWS_PER_WEIGHT = 5


def fit_response(z: Array, u: Array, used: Mask, fresh: Mask) -> Array:
    """The columns' impulse response to the inputs, as (lags, columns, inputs).

    A column of mostly held values is fitted at its `fresh` cells, if they are enough.
    """
    inputs = u.shape[1]
    if not inputs:
        return np.zeros((1, z.shape[1], 0))
    from sklearn.linear_model import Ridge

    rows = thinned(np.flatnonzero(used), _RESPONSE_ROWS // inputs)
    edges = widening_edges(12, int(np.clip(len(rows) // (20 * inputs), 1, _LONGEST_RESPONSE)))
    past = window_means(u, rows, 1 - edges[::-1])[:, ::-1].reshape(len(rows), -1)

    def slopes(X: Array, y: Array) -> Array:
        # A little ridge copes with inputs that are constant, or copies of one another.
        return np.asarray(Ridge(1e-4 * len(X), fit_intercept=False, copy_X=False).fit(X, y).coef_)

    weights = slopes(past, z[rows])
    for k, own in enumerate(fresh[rows].T):
        if _ROWS_PER_WEIGHT * past.shape[1] <= own.sum() < MOSTLY_FRESH * len(own):
            weights[k] = slopes(past[own], z[rows[own], k])
    weights = weights.T.reshape(len(edges) - 1, inputs, -1)
    widths = np.diff(edges)
    return np.repeat(weights.mT / widths[:, None, None], widths, axis=0)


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
