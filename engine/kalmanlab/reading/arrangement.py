"""Recognise a table with one row for each reading (time, name, value), not for each time step."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.reading.ambiguity import NeedsReshaping
from kalmanlab.reading.codes import holds_states
from kalmanlab.reading.source import MAX_COLUMNS
from kalmanlab.reading.timing import elapsed, find_time_column, holds_times_of_day, is_time_name
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_NAMES = re.compile(
    r"(?i)entity|sensor|name|(?<![a-z])tag|channel|variable|parameter|metric|measurement|field|series|point"
    r"|device|node|meter|topic|signal|item|(?<![a-z])id$"
)
_NUMBERED = re.compile(r"(?i)(sensor|channel|node|device|meter|mote|station)?[ _]?(id|no|nr|#)?")
_VALUES = re.compile(r"(?i)_?(value|val|state|reading|result|wert|valeur|valor)s?(?![a-z])")
UNITS = re.compile(r"(?i)units?(_of_measure(ment)?)?|uom|einheit")
_SHARED_TIMES = 0.3  # of the rows; two sensors that are read together give a half


def require_wide(table: pd.DataFrame, *, roles: Collection[Name] = ()) -> None:
    """Refuse a table of one row for each reading. A column with a role names no readings."""
    if options := find_readings(table, roles):
        names, values = options["names"], options["values"]
        examples = listed([quoted(name) for name in table[names].dropna().unique()], 3)
        raise NeedsReshaping(
            f"The table has one row for each reading, not for each time step: column "
            f"{quoted(names)} says which of {examples} was read. Make a column for each with "
            f"widen_table(table, names={names!r}, values={values!r})",
            "widen",
            options,
        )


def find_readings(table: pd.DataFrame, roles: Collection[Name] = ()) -> dict[str, Any] | None:
    """The keywords for `widen_table`, if a column says whose reading each row is."""
    if not table.columns.is_unique:
        return None
    labels = [
        name
        for name, dtype in table.dtypes.items()
        if (dtype.kind == "O" or (dtype.kind in "iuf" and _NUMBERED.fullmatch(str(name))))
        and not (is_time_name(name) or UNITS.fullmatch(str(name)) or _VALUES.match(str(name)))
        and name not in roles
        and not holds_times_of_day(table[name])
    ]
    if not labels or (found := _times(table)) is None:
        return None
    time, times = found
    for label in sorted(labels, key=lambda name: not _NAMES.search(str(name))):
        others = [name for name in table.columns if name not in (label, time)]
        values = [name for name in others if _VALUES.match(str(name))][:1] or [
            name for name in others if table[name].dtype.kind in "iufb" and not is_time_name(name)
        ]
        if values and _names_readings(table[label], times, table[values]):
            return {"names": label, "values": values[0] if len(values) == 1 else values}
    return None


def _times(table: pd.DataFrame) -> tuple[Name | None, Array] | None:
    """Numbers in the order of the rows' times. Those of several series need not run one way."""
    time = reading_time(table)
    if time is None and table.index.dtype.kind not in "mM":
        return None
    column = table.index.to_series() if time is None else table[time]
    if column.dtype.kind == "O":
        return time, column.astype(str).factorize(sort=True)[0].astype(float)
    return time, elapsed(column)


def reading_time(table: pd.DataFrame) -> Name | None:
    """The time column. With many readings at each time, it stands still for most rows."""
    named = (name for name in table.columns if is_time_name(name) or name == "last_changed")
    return next(named, None) if (time := find_time_column(table)) is None else time


def _names_readings(labels: pd.Series, times: Array, values: pd.DataFrame) -> bool:
    import pandas as pd

    codes, names = labels.factorize()
    if not 2 <= len(names) <= min(10 * MAX_COLUMNS, len(codes) / 2) or holds_states(labels):
        return False
    if np.mean(codes < 0) > 0.1:  # Occasional remarks.
        return False
    rows = pd.DataFrame({"name": codes, "time": times})
    switches = np.diff(codes) != 0
    shared = rows["time"].duplicated().mean()
    if shared > _SHARED_TIMES and rows.duplicated().mean() < shared / 5:
        return True
    if labels.dtype.kind != "O" or values.shape[1] > 1:
        return False
    # One series after another, over the same period.
    spans = rows.groupby("name")["time"].agg(["min", "max"])
    overlap = (spans["max"] - spans["min"]).sum() > 1.2 * (np.nanmax(times) - np.nanmin(times))
    if overlap and switches.sum() < len(names):
        return True
    # Each sensor reports when it likes. A mode of operation lasts, and is named otherwise.
    if _NAMES.search(str(labels.name)) and _VALUES.match(str(values.columns[0])):
        return bool(overlap or switches.mean() > _SHARED_TIMES)
    numbers = pd.to_numeric(values.iloc[:, 0], errors="coerce").astype(float)
    within = (numbers - numbers.groupby(codes).transform("mean")).var()
    return bool(switches.mean() > _SHARED_TIMES and within < numbers.var() / 2)
