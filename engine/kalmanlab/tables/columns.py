"""Take named columns out of a table, as numbers."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name, Rows, require_table
from kalmanlab.errors import InputError
from kalmanlab.reading.codes import coding_note, coding_of, state_values
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

Names = Name | Iterable[Name]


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
