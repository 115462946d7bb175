"""Least squares on sliding windows of recordings, in memory that does not grow with their length.

The table whose rows are the windows is never built. It is folded, a chunk at a time, into the
triangular factor of its QR decomposition, which gives the same answer to every regression of one
set of its columns on another. Normal equations would square a condition number that reaches 1e12
for integrators.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, solve_triangular

from kalmanlab._checks import Array

CHUNK = 1024


def triangular(table: Array) -> Array:
    """The square upper-triangular R with RᵀR = tableᵀ table."""
    rows, columns = table.shape
    factor = np.zeros((columns, columns))
    if rows and columns:
        packed = lapack.dgeqrt(min(16, rows, columns), table)[0]
        factor[:rows] = np.triu(packed[:columns])
    return factor


def fold(tables: Iterable[Array], columns: int) -> tuple[Array, int]:
    """The triangular factor of the tables stacked, and their total number of rows."""
    factor, rows = np.zeros((columns, columns), order="F"), 0
    for table in tables:
        if len(table):
            factor = lapack.dtpqrt(0, min(16, columns), factor, table, True, True)[0]
            rows += len(table)
    return factor, rows


def windows(series: Array, length: int) -> Array:
    """Rows [1, series[t], ..., series[t + length - 1]], without those that touch a gap."""
    steps, channels = series.shape
    count = max(steps - length + 1, 0)
    by_channel = np.ascontiguousarray(series.T)
    table = np.ones((1 + length * channels, count))
    for k in range(length):
        table[1 + k * channels : 1 + (k + 1) * channels] = by_channel[:, k : k + count]
    if count and np.isnan(by_channel).any():
        table = table.compress(complete_windows(series, length), axis=1)
    return table.T


def complete_windows(series: Array, length: int) -> NDArray[np.bool_]:
    """For each window of `length` rows, whether it is free of NaN."""
    gaps = np.concatenate([[0], np.cumsum(np.isnan(series).any(axis=1))])
    return gaps[length:] == gaps[:-length]


def spans(steps: int, length: int) -> Iterator[slice]:
    """Overlapping slices that between them hold each window of `length` rows once."""
    for start in range(0, steps - length + 1, CHUNK):
        yield slice(start, min(start + CHUNK + length - 1, steps))


def regress(targets: Array, regressors: Array) -> tuple[Array, Array]:
    """The coefficients, one row a target, and a triangular factor of the residuals."""
    count = regressors.shape[1]
    factor = triangular(np.hstack([regressors, targets]))
    coefficients = solve_triangular(factor[:count, :count], factor[:count, count:])
    return coefficients.T, factor[count:, count:]
