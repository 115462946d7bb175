"""Turn counts of days or seconds into dates, and join a date to its time of day."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.reading.dates import from_numbers
from kalmanlab.reading.timing import find_time_column, is_time_name, keeps_moving
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

NUMBERS, DATES = KINDS = ("numbers", "dates")  # that a caller may know a column to hold

# The years 2000 to 2049, in seconds since 1970 and in a spreadsheet's days.
_EPOCH_SECONDS, _SERIAL_DAYS = (946_684_800, 2_524_608_000), (36_526, 54_789)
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


def assemble_times(
    columns: dict[str, pd.Series], units: dict[str, str], kinds: Mapping[str, str], notes: list[str]
) -> dict[str, str]:
    """The entries of `columns` are replaced. Those with none of the `kinds` are judged.

    It returns, for each column of dates, the column of times of day that was joined to it.
    """
    import pandas as pd

    clocks = {}
    for name, column in columns.items():
        if column.dtype.kind != "f":
            continue
        if kinds.get(name) == DATES:
            columns[name] = _as_known_dates(column, name, notes)
        elif name not in kinds and _are_day_numbers(column, name, units.get(name), notes):
            columns[name] = _from_days(column, name, notes)
    for pair in pairwise(list(columns)):
        if not all(name in columns and kinds.get(name) != NUMBERS for name in pair):
            continue
        day, clock = sorted(pair, key=lambda name: columns[name].dtype.kind != "M")
        days, times = columns[day], columns[clock]
        if days.dtype.kind != "M" or not (times.dtype.kind == "m" or is_time_name(clock)):
            continue
        if times.dtype.kind == "f" and 0 <= times.min() < times.max() < 1:
            times = pd.to_timedelta((times * 86_400).round(3), unit="s").dt.as_unit("us")
        if times.dtype.kind == "m" and days.equals(days.dt.normalize()):
            columns[day] = days + _since_midnight(days, times)
            del columns[clock]
            clocks[day] = clock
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
            columns[name] = _from_epoch(column, name, unit, notes)
    return clocks


def _belies(dates: pd.Series, counts: pd.Series, unit: str) -> bool:
    """Whether a running clock shows that these numbers are not the rows' own Unix time."""
    if not keeps_moving(dates):
        return False
    apart = abs(dates.median().timestamp() - counts.median() * _EPOCH_UNITS[unit][0])
    return bool(apart > _MOST_APART or counts.count() < _AS_COMPLETE * dates.count())


def _as_known_dates(column: pd.Series, name: str, notes: list[str]) -> pd.Series:
    """By the count that most of the numbers fit, if there is one. The others become missing."""
    counts = {u: (column * s).between(*_EPOCH_SECONDS) for u, (s, _) in _EPOCH_UNITS.items()}
    if counts[unit := max(counts, key=lambda unit: counts[unit].sum())].any():
        return _from_epoch(column.where(counts[unit]), name, unit, notes)
    # Such small numbers can be many things, so a few are not enough.
    if 2 * (fits := column.between(*_SERIAL_DAYS)).sum() >= column.count() > 0:
        return _from_days(column.where(fits), name, notes)
    return column


def _from_epoch(column: pd.Series, name: str, unit: str, notes: list[str]) -> pd.Series:
    notes.append(f"Read the numbers in {quoted(name)} as {unit} since 1970, in UTC.")
    return from_numbers(column, "1970-01-01", _EPOCH_UNITS[unit][0]).dt.tz_localize("UTC")


def _from_days(column: pd.Series, name: str, notes: list[str]) -> pd.Series:
    notes.append(f"Read the numbers in {quoted(name)} as a spreadsheet's dates.")
    return from_numbers(column, "1899-12-30", 86_400)


def _since_midnight(days: pd.Series, times: pd.Series) -> pd.Series:
    """The times were counted on past each midnight, which the dates tell better."""
    day = timedelta(days=1)
    if days.nunique() == 1:
        return times
    clock = times % day
    # 24:00 ends the day that the row before is in, and 00:00 begins the next.
    closes = (clock == timedelta(0)) & (days == days.shift()) & (times > times.shift())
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
