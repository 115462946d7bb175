"""Least squares on sliding windows of recordings, in memory that does not grow with their length.

The table whose rows are the windows is never built. It is folded, a chunk at a time, into the
triangular factor of its QR decomposition, which gives the same answer to every regression of one
set of its columns on another. Normal equations would square a condition number that reaches 1e12
for integrators, so they serve only for those chunks of a long recording that can bear it.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg import lapack, solve_triangular

from kalmanlab.checks import Array, Mask
from kalmanlab.linalg import EPS

# Windows folded at a time: enough for fast matrix products, and few enough to stay in cache.
CHUNK = 1024

# The factor takes the square of this in memory, and each row costs as much again in time.
MOST_COLUMNS = 2048

# Past this many rows, chunks take the normal equations, which are several times quicker, while
# their reciprocal condition number is above this. Rounding is then far below sampling error.
_LONG = 8 * CHUNK
_WELL_CONDITIONED = 1e-11
_GROUP = 8  # chunks that share one check and one factorisation
_SMALLEST = 1e-145  # a column whose norm is below this has squares that underflow

_ROUNDING = 32 * EPS
_NOISE_FLOOR = 1e-6


def spans(steps: int, length: int) -> Iterator[slice]:
    """Overlapping slices that between them hold each window of `length` rows once."""
    for start in range(0, steps - length + 1, CHUNK):
        yield slice(start, min(start + CHUNK + length - 1, steps))


def windows(series: Array, length: int) -> Array:
    """The table whose row t is [1, series[t], ..., series[t + length - 1]]."""
    steps, channels = series.shape
    count = max(steps - length + 1, 0)
    by_channel = np.ascontiguousarray(series.T)
    table = np.empty((1 + length * channels, count))
    table[0] = 1
    for k in range(length):
        table[1 + k * channels : 1 + (k + 1) * channels] = by_channel[:, k : k + count]
    return table.T


def complete_windows(missing: Mask, length: int) -> Mask:
    """For each window of `length` rows, whether none of its values is `missing`."""
    gaps = np.concatenate([[0], np.cumsum(missing.any(axis=1))])
    return gaps[length:] == gaps[:-length]


def fold(tables: Iterable[Array], columns: int, onto: Array | None = None) -> tuple[Array, int]:
    """The triangular factor of the tables' rows that have no NaN, and how many those are.

    `onto` is the factor of earlier rows. It and the tables are overwritten.
    """
    factor, rows = np.zeros((columns, columns), order="F") if onto is None else onto, 0

    def whole() -> Iterator[Array]:
        nonlocal rows
        for table in tables:
            if len(table) and np.isnan(table.min()):
                table = table[~np.isnan(table).any(axis=1)]
            if len(table):
                rows += len(table)
                yield table

    for table in _condensed(whole()):
        factor = lapack.dtpqrt(0, min(16, columns), factor, table, True, True)[0]
    return factor, rows


def _condensed(tables: Iterator[Array]) -> Iterator[Array]:
    """The tables, with groups of later ones replaced by the Cholesky factor of their products."""
    rows = 0
    for table in tables:
        if rows < _LONG or len(table) < 4 * table.shape[1]:
            rows += len(table)
            yield table
            continue
        products = table.T @ table
        if not _is_well_conditioned(products):
            yield table
            yield from tables
            return
        # Adding tables of like size cannot spoil the first one's conditioning by much.
        largest = _GROUP * np.diag(products)
        for other in islice(tables, _GROUP):
            more = other.T @ other
            if (np.diag(more) <= largest).all():
                products += more
            else:
                yield other
        yield lapack.dpotrf(products)[0]


def _is_well_conditioned(products: Array) -> bool:
    size = np.sqrt(np.diag(products))
    if not (size.min() > _SMALLEST and size.max() < 1 / _SMALLEST):
        return False
    scaled = products / size / size[:, None]
    root, failed = lapack.dpotrf(scaled)
    return (
        not failed and lapack.dpocon(root, np.abs(scaled).sum(axis=0).max())[0] > _WELL_CONDITIONED
    )


def triangular(*tables: Array) -> Array:
    """The square upper-triangular R with RᵀR = XᵀX, where X is the tables one above another."""
    table = np.vstack(tables)
    rows, columns = table.shape
    factor = np.zeros((columns, columns))
    factor[:rows] = np.triu(lapack.dgeqrt(min(16, rows, columns), table)[0][:columns])
    return factor


def side_by_side(*blocks: Array) -> Array:
    """One table from blocks of shape (rows, ...), each flattened to (rows, columns)."""
    return np.hstack([block.reshape(len(block), -1) for block in blocks])


def regress(targets: Array, regressors: Array) -> tuple[Array, Array]:
    """The coefficients, one row a target, and a triangular factor of the residuals."""
    count = regressors.shape[1]
    factor = triangular(side_by_side(regressors, targets))
    coefficients = solve_triangular(factor[:count, :count], factor[:count, count:])
    return coefficients.T, factor[count:, count:]


def standardised(block: Array, *, inputs: int) -> tuple[Array, Array, Array]:
    """Centre and scale some columns of a factor, and say how much noise to assume they carry.

    `block` is (rows of the factor, window length, channels), divided by the root of the number
    of windows; its first row, against the column of ones, holds the means. The first `inputs`
    channels are inputs. Returned are the other rows in units of each channel's deviation, those
    deviations, and a floor for each channel's noise in the same units.

    Imagining that much white noise on every channel keeps all regressions well posed when data
    is free of noise, or a channel is constant or copies another. An output's floor is a small
    share of its roughest part, since an integrator's noise may be 1e-12 of its deviation.
    """
    peak = np.abs(block).max(axis=(0, 1))
    peak = np.where(peak > 0, peak, 1.0)
    centred, level = block[1:] / peak, _deviation(block / peak)
    deviation = _deviation(centred)
    varies = deviation > _ROUNDING * level
    deviation = np.where(varies, deviation, 1.0)
    centred *= varies / deviation
    differences = range(min(block.shape[1], 5))
    roughness = np.min([_deviation(np.diff(centred, k, axis=1)) for k in differences], axis=0)
    roughness[:inputs] = roughness[~varies] = 1
    return centred, peak * deviation, _NOISE_FLOOR * roughness + _ROUNDING * level / deviation


def _deviation(block: Array) -> Array:
    return np.sqrt(np.einsum("rkc,rkc->c", block, block) / block.shape[1])
