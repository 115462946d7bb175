"""Keep a few far values from hiding the leak in all the other rows.

An R² is a share of the variance. A burst that trails off is no wild cell, but it can hold most of
that variance, and a release that gives the ordinary rows away would then score next to nothing.
"""

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.series import z_scores

_LIKE_ITS_RANKS = 0.75  # a squared correlation. A Gaussian column has 0.95, a yes-or-no one 1
_TAIL = 0.05  # of the rows, at each end
_LEFT_BY_CLIPPING = 0.6  # of the variance. A Gaussian column keeps 0.83


def unlike_its_ranks(column: Array) -> bool:
    return bool(np.ptp(column) and np.corrcoef(column, _ranks(column))[0, 1] ** 2 < _LIKE_ITS_RANKS)


def with_ranks(secrets: Array) -> tuple[Array, Rows]:
    """The columns, then the ranks of those unlike them, standardised; and the column each is of."""
    unlike = np.flatnonzero([*map(unlike_its_ranks, secrets.T)])
    columns = [z_scores(secrets), *map(_ranks, secrets.T[unlike])]
    return np.column_stack(columns), np.append(np.arange(secrets.shape[1]), unlike)


def worst_of_each(leak: Array, owners: Rows) -> Array:
    """From the scores of `with_ranks`, (..., its columns, 3), those of the secrets."""
    return np.stack([leak[..., owners == k, :].max(axis=-2) for k in np.unique(owners)], axis=-2)


def with_clipped(signal: Array, rows: Rows) -> list[Array]:
    """The signal, and a copy without its tails if they hold much of its variance at these rows."""
    sample = signal[rows]
    low, high = np.quantile(sample, [_TAIL, 1 - _TAIL], axis=0)
    heavy = sample.clip(low, high).var(axis=0) < _LEFT_BY_CLIPPING * sample.var(axis=0)
    return [signal, np.where(heavy, signal.clip(low, high), signal)] if heavy.any() else [signal]


def percentiles(column: Array) -> Array:
    from scipy.stats import rankdata

    return np.asarray(100 * (rankdata(column) - 0.5) / len(column))


def _ranks(column: Array) -> Array:
    return z_scores(percentiles(column))
