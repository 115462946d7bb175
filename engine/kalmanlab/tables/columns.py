"""Take named columns out of a table, and look along them in time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Name, Rows, require_table
from kalmanlab.errors import InputError
from kalmanlab.reading.codes import coding_note, coding_of, state_values
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

Names = Name | Iterable[Name]
Mask = NDArray[np.bool_]

_RIDGE = 1e-6  # of the features' variance


def as_names(role: str, names: Names, *, optional: bool = False) -> tuple[Name, ...]:
    """Distinct column names. A lone name stands for a list of one."""
    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    result: list[Name] = []
    for name in given:
        if not isinstance(name, str | Integral):
            raise InputError(f"{role} holds a {type(name).__name__}; expected column names")
        if name in result:
            raise InputError(f"{role} names {quoted(name)} twice; expected each column once")
        result.append(str(name) if isinstance(name, str) else int(name))
    if not result and not optional:
        raise InputError(f"{role} is empty; expected at least one column name")
    return tuple(result)


def one_column(table: pd.DataFrame, name: Name, argument: str = "table") -> pd.Series:
    if (count := list(table.columns).count(name)) != 1:
        raise InputError(
            f"{argument} has {count or 'no'} columns named {quoted(name)}; expected one. "
            f"Its columns are {listed([quoted(each) for each in table.columns], 20)}"
        )
    return table[name]


def numbers(table: pd.DataFrame, names: tuple[Name, ...], argument: str = "table") -> Array:
    """The named columns as a new (rows, names) array, with NaN for a missing cell and 1 for on."""
    require_table(argument, table)
    values = readings(table, names, np.arange(len(table)), argument)
    if (infinite := np.isinf(values)).any():
        row, k = np.argwhere(infinite)[0]
        raise InputError(_not_a_number(names[k], float(values[row, k]), row))
    return values


def readings(
    table: pd.DataFrame, names: tuple[Name, ...], rows: Rows, argument: str = "table"
) -> Array:
    """Like `numbers`, for some rows. Infinite cells are kept, for a caller that screens them."""
    import pandas as pd

    values = np.empty((len(rows), len(names)))
    for k, name in enumerate(names):
        column = one_column(table, name, argument).array[rows]
        if column.dtype.kind in "mMc":
            raise InputError(f"Column {quoted(name)} holds {column.dtype}; expected real numbers")
        if column.dtype.kind in "iufb":
            values[:, k] = column.to_numpy(float, na_value=np.nan)
            continue
        cells = pd.Series(column)
        values[:, k] = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        values[:, k] = np.fmax(values[:, k], state_values(cells))
        if (bad := np.isnan(values[:, k]) & cells.notna().to_numpy()).any():
            raise InputError(_not_a_number(name, column[bad.argmax()], rows[bad.argmax()]))
    return values


def coding_notes(table: pd.DataFrame, names: tuple[Name, ...]) -> list[str]:
    """How `numbers`, or the reader before it, took words such as on and off."""
    known = table.attrs.get("codings", {})
    codings = {name: coding_of(one_column(table, name)) or known.get(name) for name in names}
    return [coding_note(name, coding) for name, coding in codings.items() if coding]


def _not_a_number(name: Name, cell: object, row: int | np.intp) -> str:
    return (
        f"Column {quoted(name)} has {quoted(cell)} in row {row + 1}; expected a finite number or "
        "an empty cell"
    )


def forward_filled(series: Array) -> Array:
    """Carry the last value over missing cells. Those before the first value become zero."""
    missing = np.isnan(series)
    if not missing.any():
        return series
    last = np.maximum.accumulate(np.where(missing, 0, np.arange(len(series))[:, None]))
    return np.nan_to_num(np.take_along_axis(series, last, axis=0))


def interpolated(series: Array) -> Array:
    """Draw a straight line across missing cells. Every column needs a value."""
    filled = series.copy()
    for column in filled.T:
        known = np.flatnonzero(~np.isnan(column))
        column[:] = np.interp(np.arange(len(column)), known, column[known])
    return filled


def widening_edges(single: int, reach: int) -> Rows:
    """Edges of windows from 0 to `reach`: `single` of one step, then each half as far again."""
    edges = list(range(min(single, reach) + 1))
    while edges[-1] < reach:
        edges.append(min(reach, max(edges[-1] + 1, edges[-1] * 3 // 2)))
    return np.array(edges)


def window_means(series: Array, rows: Rows, edges: Rows) -> Array:
    """Means from t + edges[k] up to t + edges[k+1], as (rows, windows, channels).

    The first and last values stand in for what lies beyond the ends.
    """
    return np.diff(_sums_before(series, rows, edges), axis=1) / np.diff(edges)[:, None]


def centred_means(series: Array, rows: Rows, reaches: Sequence[int]) -> Array:
    """Like `window_means`, for windows that reach so many rows each way."""
    each_way = np.array(reaches)
    low, high = np.hsplit(_sums_before(series, rows, np.append(-each_way, each_way + 1)), 2)
    return np.asarray((high - low) / (2 * each_way + 1)[:, None])


def _sums_before(series: Array, rows: Rows, offsets: Rows) -> Array:
    reach = int(np.abs(offsets).max())
    sums = series.take(np.arange(-reach - 1, len(series) + reach), 0, mode="clip").cumsum(axis=0)
    return sums.take((offsets + reach)[:, None] + rows, axis=0).swapaxes(0, 1)


def z_scores(values: Array) -> Array:
    """Each column in deviations from its mean. A constant one gives 0."""
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9))


def residuals(features: Array, targets: Array) -> Array:
    """What a linear regression on the features leaves of the targets."""
    X, y = features - features.mean(axis=0), targets - targets.mean(axis=0)
    gram = X.T @ X
    ridge = np.diag(_RIDGE * gram.diagonal() + 1e-12)
    return np.asarray(y - X @ np.linalg.solve(gram + ridge, X.T @ y))


def explained(features: Array, targets: Array) -> Array:
    """The R² of that regression, in the rows that it was fitted to."""
    return np.asarray(1 - residuals(features, targets).var(axis=0) / (targets.var(axis=0) + 1e-12))


def time_folds(rows: int) -> Mask:
    """Three sets of rows to leave out in turn, as (3, rows): each is every third of twelve blocks.

    Single rows would not do, since their neighbours give them away.
    """
    return np.asarray(np.arange(rows) * 12 // rows % 3 == np.arange(3)[:, None])


def thinned(rows: Rows, most: int) -> Rows:
    """At most `most` of the rows, in order. They are drawn, as a stride could match a cycle."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
