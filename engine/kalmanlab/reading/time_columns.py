"""Turn counts of days or seconds into dates, and join a date to its time of day."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kalmanlab.checks import Name
from kalmanlab.reading.dates import from_numbers
from kalmanlab.reading.timing import find_time_column, is_time_name, keeps_moving
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

NUMBERS, DATES = KINDS = ("numbers", "dates")  # that a caller may know a column to hold

# The years 2000 to 2049, in seconds since 1970 and in a spreadsheet's days.
_EPOCH_SECONDS, _SERIAL_DAYS = (946_684_800, 2_524_608_000), (36_526, 54_789)
_DAYS, _DIGITS = "days", "digits"
_MINUTE_DIGITS = (1990e8, 2100e8)  # as in 202503121720. Two more give the seconds
_EPOCH_UNITS = {
    "seconds": (1.0, "s|secs?|seconds?"),
    "milliseconds": (1e-3, "ms|msec|millis\\w*"),
    "microseconds": (1e-6, "[uµ]s|usec|micros\\w*"),
    "nanoseconds": (1e-9, "ns|nanos\\w*"),
}
# Two clocks of one log differ by a time zone and a delay, and both have a value in most rows.
_MOST_APART, _AS_COMPLETE = 2 * 86_400, 0.9
# In seconds. As fractions of a day, none is a step that a clock in seconds would have.
_CLOCK_STEPS = [n * unit for n in (1, 2, 3, 5, 6, 10, 15, 20, 30) for unit in (1, 60)]
_CLOCK_STEPS += [3600, 5400, 7200, 10_800, 14_400]


class Assembly(NamedTuple):
    """How a column of dates was made from a file's cells, if they did not spell it whole."""

    unit: str | None = None  # that they counted: days, digits, or one of `_EPOCH_UNITS`
    clock: str | None = None  # the column of times of day that was joined to it


def assemble_times(
    columns: dict[str, pd.Series], units: dict[str, str], kinds: Mapping[str, str], notes: list[str]
) -> dict[str, Assembly]:
    """The entries of `columns` are replaced. Those with none of the `kinds` are judged."""
    import pandas as pd

    made: dict[str, Assembly] = {}

    def read_count(name: str, numbers: pd.Series, unit: str) -> None:
        meanings = {_DAYS: "a spreadsheet's dates", _DIGITS: "dates with the year first"}
        meaning = meanings.get(unit, f"{unit} since 1970, in UTC")
        notes.append(f"Read the numbers in {quoted(name)} as {meaning}.")
        columns[name], made[name] = _from_count(numbers, unit), Assembly(unit)

    for name, column in columns.items():
        if column.dtype.kind != "f":
            continue
        if kinds.get(name) == DATES:
            if unit := _usual_unit(column):
                read_count(name, column.where(_fits(column, unit)), unit)
        elif name not in kinds and _are_day_numbers(column, name, units.get(name), notes):
            read_count(name, column, _DAYS)
    for pair in pairwise(list(columns)):
        if not all(name in columns and kinds.get(name) != NUMBERS for name in pair):
            continue
        day, clock = sorted(pair, key=lambda name: columns[name].dtype.kind != "M")
        days, times = columns[day], columns[clock]
        if days.dtype.kind != "M" or not (times.dtype.kind == "m" or is_time_name(clock)):
            continue
        if times.dtype.kind == "f" and 0 <= times.min() < times.max() < 1:
            times = _from_fractions(times)
        if times.dtype.kind == "m" and days.equals(days.dt.normalize()):
            columns[day] = days + _since_midnight(days, times)
            del columns[clock]
            made[day] = made.get(day, Assembly())._replace(clock=clock)
            notes.append(f"Joined the times of day in {quoted(clock)} to {quoted(day)}.")
    table = pd.DataFrame(columns, copy=False)
    # Dates such as "last motion" must not keep a Unix time from being read.
    others = [
        name for name in columns if columns[name].dtype.kind == "M" and not is_time_name(name)
    ]
    time = find_time_column(table, exclude=others)
    if time is not None and time not in kinds and table[time].dtype.kind == "f":
        name, column = str(time), table[time]
        unit = _epoch_unit(column, f"{name} {units.get(name, '')}")
        if unit and not any(_belies(columns[other], column, unit) for other in others):
            read_count(name, column, unit)
        elif _fits(column, _DIGITS).sum() == column.count() > 0:
            read_count(name, column, _DIGITS)
    return made


def assembled_alike(dates: pd.Series, times: pd.Series | None, unit: str | None) -> pd.Series:
    """More rows of a column of dates, by its `Assembly`. Cells that do not fit it are missing."""
    import pandas as pd

    if unit is not None and dates.dtype.kind == "f":
        dates = _from_count(dates.where(_fits(dates, unit)), unit)
    if times is not None and times.dtype.kind == "f":
        times = _from_fractions(times.where(times.between(0, 1, "left")))
    if dates.dtype.kind != "M" or (times is not None and times.dtype.kind != "m"):
        return pd.Series(pd.NaT, dates.index, "M8[us]")
    return dates if times is None else dates + _since_midnight(dates, times)


def was_rescaled(table: pd.DataFrame, name: Name) -> bool:
    """Whether `read_table` made these dates of numbers that were no seconds."""
    unit, _ = table.attrs.get("assembly", {}).get(name, Assembly())
    return unit not in (None, "seconds")


def _belies(dates: pd.Series, counts: pd.Series, unit: str) -> bool:
    """Whether a running clock shows that these numbers are not the rows' own Unix time."""
    if not keeps_moving(dates):
        return False
    apart = abs(dates.median().timestamp() - counts.median() * _EPOCH_UNITS[unit][0])
    return bool(apart > _MOST_APART or counts.count() < _AS_COMPLETE * dates.count())


def _usual_unit(column: pd.Series) -> str | None:
    """The unit that most of the numbers fit, if there is one."""
    fitting = {unit: _fits(column, unit).sum() for unit in (*_EPOCH_UNITS, _DIGITS)}
    if fitting[unit := max(fitting, key=fitting.__getitem__)]:
        return unit
    # Such small numbers can be many things, so a few are not enough.
    return _DAYS if 2 * _fits(column, _DAYS).sum() >= column.count() > 0 else None


def _fits(column: pd.Series, unit: str) -> pd.Series:
    if unit == _DAYS:
        return column.between(*_SERIAL_DAYS)
    if unit == _DIGITS:
        return _from_digits(column).notna()
    return (column * _EPOCH_UNITS[unit][0]).between(*_EPOCH_SECONDS)


def _from_count(column: pd.Series, unit: str) -> pd.Series:
    if unit == _DAYS:
        return from_numbers(column, "1899-12-30", 86_400)
    if unit == _DIGITS:
        return _from_digits(column)
    return from_numbers(column, "1970-01-01", _EPOCH_UNITS[unit][0]).dt.tz_localize("UTC")


def _from_digits(column: pd.Series) -> pd.Series:
    import pandas as pd

    digits = column.where(column > _MINUTE_DIGITS[1], 100 * column)
    digits = digits[(digits / 100).between(*_MINUTE_DIGITS) & (column % 1 == 0)]
    dates = pd.to_datetime(
        digits.astype("int64").astype(str), format="%Y%m%d%H%M%S", errors="coerce"
    )
    return dates.dt.as_unit("us").reindex(column.index)


def _from_fractions(of_a_day: pd.Series) -> pd.Series:
    import pandas as pd

    return pd.to_timedelta((of_a_day * 86_400).round(3), unit="s").dt.as_unit("us")


def _since_midnight(days: pd.Series, times: pd.Series) -> pd.Series:
    """The times were counted on past each midnight, which the dates tell better."""
    day = timedelta(days=1)
    if days.nunique() == 1:
        return times
    clock = times % day
    # 24:00 ends the day that the row before is in, and 00:00 begins the next.
    closes = (clock == timedelta(0)) & (days == days.shift()) & (times > times.shift())
    closes.iloc[0] = times.iloc[0] == day and days.iloc[0] < days.iloc[1]
    return clock.mask(closes, day)


def _are_day_numbers(column: pd.Series, name: str, unit: str | None, notes: list[str]) -> bool:
    if re.search(r"(?i)(?<![a-z])(date|datum|datetime)(?![a-z])", name):
        return 20_000 < column.min() <= column.max() < 80_000
    if unit or not is_time_name(name):
        return False
    if not _SERIAL_DAYS[0] <= column.min() < column.max() < _SERIAL_DAYS[1]:
        return False
    steps = column.dropna().diff().abs()
    step = 86_400 * steps[steps.between(steps.median() / 2, 1.5 * steps.median())].mean()
    if np.isclose(step, _CLOCK_STEPS, rtol=0.01).any():
        return True
    notes.append(
        f"The numbers in {quoted(name)} were kept. If they are a spreadsheet's count of days, "
        "name the column date."
    )
    return False


def _epoch_unit(column: pd.Series, label: str) -> str | None:
    """The unit in which the numbers are recent dates, unless the column is labelled otherwise."""
    stated = [
        unit
        for unit, (_, words) in _EPOCH_UNITS.items()
        if re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", label)
    ]
    low, high = column.min(), column.max()
    for unit in stated or _EPOCH_UNITS:
        seconds = _EPOCH_UNITS[unit][0]
        if _EPOCH_SECONDS[0] <= low * seconds <= high * seconds < _EPOCH_SECONDS[1]:
            return unit
    return None
