"""Bring a table to one row for each time step: widen it, resample it or reverse it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Name, Rows, as_number, require_table
from kalmanlab.errors import InputError
from kalmanlab.reading.arrangement import UNITS, reading_time, require_wide
from kalmanlab.reading.cells import convert
from kalmanlab.reading.codes import coding_note, holds_states
from kalmanlab.reading.source import require_width
from kalmanlab.reading.summary import summarised
from kalmanlab.reading.time_columns import assemble_times
from kalmanlab.reading.timing import elapsed, find_time_column
from kalmanlab.words import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 50_000_000  # as many as the largest file can hold
# A reading is held for this many of its column's longer intervals, which bridges no lost stretch.
_HELD_INTERVALS, _LONGER_INTERVAL = 4, 0.9
_WILD_INTERVALS = 30  # a lone first or last time that lies further out is taken for a mistake
_FEW_READINGS = 5  # until a column has had these, its intervals are taken to be a step at least
_ROUNDING = 1e-6  # of a step: 0.3 is on the grid of 0.1


def widen_table(table: pd.DataFrame, *, names: Name, values: Name | Sequence[Name]) -> pd.DataFrame:
    """From one row for each reading to one for each time, oldest first, and a column for each name.

    A cell is missing where that name has no reading at that time: `resample_table` fills those.

    Parameters
    ----------
    names : column name
        The column that says what was read.
    values : column name, or several
        The column of readings. With several, the new columns are named "name column".

    Returns
    -------
    DataFrame
        The time column, then a column for each name.

    Examples
    --------
    >>> import pandas as pd
    >>> log = pd.DataFrame({"t": [0, 0, 5], "tag": ["T", "door", "T"], "value": [20, "open", 21]})
    >>> widen_table(log, names="tag", values="value")
       t     T  door
    0  0  20.0   1.0
    1  5  21.0   NaN
    """
    import pandas as pd

    several = [values] if isinstance(values, Name) else list(values)
    require_table("table", table)
    for argument, name in [("names", names), *(("values", name) for name in several or [""])]:
        if list(table.columns).count(name) != 1 or (argument == "values" and name == names):
            others = listed([quoted(each) for each in table.columns], 20)
            raise InputError(f"{argument} is {quoted(name)}; expected another one of {others}")
    attrs, losses = table.attrs, list[str]()
    table, time = _timed(table, [names, *several], losses)
    if nameless := table[names].isna().sum():
        losses.append(f"Left out {counted(nameless, 'row')} with no name.")
    times = pd.Index(table[time].unique()).sort_values()
    require_width(1 + (count := table[names].nunique() * len(several)))
    _require_cells(len(times), count, "Widen a part of the table at a time")

    history = [f"Made a column for each name in {quoted(names)}."]
    columns, units, codings = {time: pd.Series(times)}, {}, {}
    unit_column = next((name for name in table.columns if UNITS.fullmatch(str(name))), None)
    for key, rows in table.groupby(names, sort=False, observed=True):
        label = f"{key:.15g}" if isinstance(key, float) else str(key)
        if repeats := rows[time].duplicated().sum():
            losses.append(
                f"{quoted(label)} has {counted(repeats, 'repeated time')}; the last counts."
            )
        rows = rows.drop_duplicates(time, keep="last")
        for value in several:
            name = label if len(several) == 1 else f"{label} {value}"
            while name in columns:
                name += " (2)"
            column = convert([rows[value].reset_index(drop=True)], name, attrs.get("decimal"))
            cells = column.values.set_axis(pd.Index(rows[time]))
            columns[name] = cells.reindex(times).reset_index(drop=True)
            if column.stray is not None:
                losses.append(
                    f"Read {counted(len(column.stray), 'cell')} of text in {quoted(name)}, such as "
                    f"{quoted(column.stray.iloc[0])}, as missing."
                )
            if coding := column.coding:
                codings[name] = coding
                history.append(coding_note(name, coding))
            stated = [] if unit_column is None else rows[unit_column].dropna().unique()
            if len(stated) > 1:
                losses.append(f"{quoted(name)} mixes the units {listed([*map(quoted, stated)])}.")
            elif unit := (str(stated[0]) if len(stated) else attrs.get("units", {}).get(value)):
                units[name] = unit
    used = (time, names, unit_column, *several)
    if others := listed([quoted(name) for name in table.columns if name not in used]):
        history.append(f"Left out {others}.")
    doubts.warn(losses)
    attrs = attrs | {"units": attrs.get("units", {}) | units, "codings": codings}
    return _made(pd.DataFrame(columns), attrs, history + losses)


def resample_table(
    table: pd.DataFrame, dt: float | str | timedelta, *, hold: float | str | timedelta | None = None
) -> pd.DataFrame:
    """Put the rows on an even grid. Each cell is its column's last reading at or before that time.

    Nothing is averaged or interpolated, so no row depends on a later reading.

    Parameters
    ----------
    dt : float, timedelta or text such as "5min"
        In seconds for dates, and else in the time column's own units. The grid is at its multiples.
    hold : the same, optional
        The age beyond which a reading gives a missing cell. By default 4 times the column's
        longer intervals (their 90th percentile) up to then, and at least `dt`. A column of 0 and 1
        is held while any column has a reading, since a switch reports only when it changes.

    Returns
    -------
    DataFrame
        With a row every `dt`.

    Examples
    --------
    >>> import pandas as pd
    >>> log = pd.DataFrame({"t": [0, 9, 21, 30, 99], "y": [1.5, 2.5, 3.5, 4.5, 5.5]})
    >>> resample_table(log, 10)["y"].tolist()
    [1.5, 2.5, 2.5, 4.5, 4.5, 4.5, 4.5, 4.5, nan, nan]
    """
    import pandas as pd

    require_table("table", table)
    require_wide(table)
    attrs, losses = table.attrs, list[str]()
    table, time = _timed(table, [], losses)
    dated = table[time].dtype.kind in "mM"
    step = _length("dt", dt, dated)
    table = _without_wild_ends(table.sort_values(time, kind="stable"), time, step, losses)
    stamps = table[time]
    limit = None if hold is None else _length("hold", hold, dated) / step
    if stamps.dtype.kind == "M":
        # From the local midnight of a fixed day, so that pieces of a log share their grid.
        since = stamps.iloc[0].tz_localize(None) - pd.Timestamp("2000-01-03")
    else:
        since = stamps.iloc[0]
    unit: Any = pd.Timedelta(seconds=step) if dated else step
    origin = stamps.iloc[0] - since % unit
    places = ((stamps - origin) / unit).to_numpy(float)
    first, last = np.ceil(places[0] - _ROUNDING), np.floor(places[-1] + _ROUNDING)
    _require_cells(last - first + 1, table.shape[1], "Choose a longer dt")
    if last < first:
        raise InputError(f"dt is {dt!r}, which is longer than the table; expected a shorter step")
    grid = np.arange(first, last + 1)

    columns, empty = {time: pd.Series(origin + pd.Index(grid.astype(int)) * unit)}, []
    if dated and not unit.nanoseconds:
        columns[time] = columns[time].dt.as_unit("us")
    readings = {name: column.dropna() for name, column in table.items() if name != time}
    for name, rows in _held_rows(readings, places, grid, limit).items():
        cells = readings[name].astype(float) if readings[name].dtype.kind == "b" else readings[name]
        columns[name] = cells.reset_index(drop=True).reindex(rows).reset_index(drop=True)
        if gaps := int((rows[np.argmax(rows >= 0) :] < 0).sum()):
            empty.append(f"{counted(gaps, 'cell')} of {quoted(name)}")
    history = [f"Resampled to a step of {step:.6g}{' s' * dated}, each cell the last reading."]
    history += [f"Left empty, for want of a recent reading: {listed(empty)}."] * bool(empty)
    doubts.warn(losses)
    return _made(pd.DataFrame(columns)[table.columns], attrs, history + losses)


def reverse_table(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in the opposite order, for a log that has the newest first.

    Returns
    -------
    DataFrame
        A new table.
    """
    require_table("table", table)
    rows = table.iloc[::-1]
    rows = rows.copy() if table.index.dtype.kind in "mM" else rows.reset_index(drop=True)
    return _made(rows, table.attrs, ["Reversed the rows."])


def _made(table: pd.DataFrame, attrs: dict[str, Any], steps: list[str]) -> pd.DataFrame:
    return summarised(table, [*attrs.get("history", ()), *steps], attrs)


def _timed(table: pd.DataFrame, taken: list[Name], losses: list[str]) -> tuple[pd.DataFrame, Name]:
    """The rows that have a time, with that as a column of dates or numbers, and its name."""
    if not table.columns.is_unique:
        raise InputError("table has two columns of one name; expected a name for each")
    if table.index.dtype.kind in "mM" and find_time_column(table) is None:
        table = table.reset_index(names=table.index.name or "time")
    table = table.reset_index(drop=True)
    table.attrs = {}
    if (time := reading_time(table.drop(columns=taken))) is not None:
        cells = {str(time): table[time]}
        if table[time].dtype.kind == "O":
            cells = {str(time): convert([table[time]], str(time)).values}
            assemble_times(cells, {}, {}, [])
        table[time] = cells[str(time)].replace([np.inf, -np.inf], np.nan)
    if time is None or table[time].dtype.kind not in "iufmM" or not table[time].count():
        raise InputError("table has no time column; expected dates, or numbers named like time")
    if untimed := table[time].isna().sum():
        losses.append(f"Left out {counted(untimed, 'row')} with no time.")
    return table[table[time].notna()], time


def _without_wild_ends(
    table: pd.DataFrame, time: Name, step: float, losses: list[str]
) -> pd.DataFrame:
    """One mistaken time would stretch the grid, perhaps over years. The rows are in order."""
    times = elapsed(table[time])
    wild = np.zeros(len(times), bool)
    if len(intervals := np.diff(np.unique(times))) > 1:
        usual = max(step, np.quantile(intervals, _LONGER_INTERVAL, method="lower"))
        wild = np.isin(times, times[[0, -1]][intervals[[0, -1]] > _WILD_INTERVALS * usual])
    losses += [
        f"Left out the time {stamp}, which is far from all the others."
        for stamp in table[time][wild].unique()
    ]
    return table[~wild].reset_index(drop=True)


def _length(argument: str, value: float | str | timedelta, dated: bool) -> float:
    import pandas as pd

    if isinstance(value, str | timedelta | np.timedelta64):
        length = pd.to_timedelta(value, errors="coerce")
        if not dated or pd.isna(length) or str(value).replace(".", "").isdigit():
            expected = "seconds, or text such as '5min'" if dated else "a number, as the times are"
            raise InputError(f"{argument} is {value!r}; expected {expected}")
        value = length.total_seconds()
    if argument == "hold" and value == np.inf:
        return np.inf
    if dated:
        return as_number(argument, value, least=1e-6, most=1e9)
    return as_number(argument, value, least=0, strict=True)


def _held_rows(
    readings: dict[Name, pd.Series], places: Array, grid: Array, limit: float | None
) -> dict[Name, Rows]:
    rows = {name: _last_readings(places[c.index], grid, limit) for name, c in readings.items()}
    if limit is None:
        running = np.max([_last_readings(places, grid, None), *rows.values()], axis=0) >= 0
        for name, cells in readings.items():
            if holds_states(cells) or cells.isin([0, 1]).all():
                rows[name] = np.where(
                    running, _last_readings(places[cells.index], grid, np.inf), -1
                )
    return rows


def _last_readings(places: Array, grid: Array, limit: float | None) -> Rows:
    """For each point of the grid the reading before it, or -1. All times are in steps."""
    import pandas as pd

    if not len(places):
        return np.full(len(grid), -1)
    rows = np.searchsorted(places, grid + _ROUNDING, side="right") - 1
    limits = np.full(len(places), limit or 1.0)
    if limit is None:
        # Only the intervals so far count, so that not even the gaps depend on what came later.
        intervals = pd.Series(np.diff(places, prepend=np.nan)).replace(0, np.nan)
        longer = intervals.rolling(100, min_periods=1).quantile(_LONGER_INTERVAL, "lower")
        limits[:_FEW_READINGS] = _HELD_INTERVALS
        limits = np.fmax(limits, _HELD_INTERVALS * longer.to_numpy())
    return np.where((rows >= 0) & (grid - places[rows] <= limits[rows] + _ROUNDING), rows, -1)


def _require_cells(rows: float, columns: int, remedy: str) -> None:
    if not rows * columns <= _MOST_CELLS:
        raise InputError(
            f"The result would have {rows:,.0f} rows of {counted(columns, 'column')}; the limit is "
            f"{_MOST_CELLS:,} cells. {remedy}"
        )
