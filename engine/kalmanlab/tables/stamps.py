"""Find where a table keeps its times, and read them as numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.reading.timing import time_index

if TYPE_CHECKING:
    import pandas as pd

# A step between these multiples of the training step counts as the same rate.
SAME_RATE = (0.75, 1.33)
# Times of two kinds cannot be compared, so a publisher keeps to one.
NO_TIMES, NUMBERS, DURATIONS = "no times", "numbers", "durations"
DATES = ("dates", "dates with a time zone")
KINDS = (NO_TIMES, NUMBERS, DURATIONS, *DATES)

DAY = 86_400  # seconds

_PAUSE = 3  # times the usual number of rows to a time
_MOST_PAUSED, _LONGEST_PAUSE = 0.01, 0.1  # of the rows: in several pauses, and in one, a fault
_BLOCK = 2**14  # rows that are converted at once
GLANCE = 100  # rows that are enough to tell what a column holds
_ISO_DATE = re.compile(r"\s*\d{4}[-/]\d\d?[-/]\d\d?")
_ZONE = re.compile(r":\d\d(\.\d+)?\s*(Z|[+-]\d\d(:?\d\d)?)\s*$")


@dataclass(frozen=True)
class Stamps:
    """A time for each row, in seconds unless `kind` is NUMBERS. NaN where there is none."""

    kind: str
    times: Array
    text: bool = False  # whether they had to be parsed


def read_stamps(column: pd.Series | pd.Index) -> Stamps | None:
    """None if the column only labels its rows. Text is read year first, as no other is certain."""
    import pandas as pd

    if (kind := _kind(column)) is None:
        return None
    times = np.empty(len(column))
    for start in range(0, len(column), _BLOCK):
        block = time_index(pd.Index(column.array[start : start + _BLOCK]))
        if kind == NUMBERS:
            found = pd.to_numeric(block, errors="coerce").to_numpy(float, na_value=np.nan)
        else:
            if block.dtype.kind not in "mM":
                block = pd.to_datetime(block, format="ISO8601", utc=True, errors="coerce")
            # In two parts, so that one time is the same float in any unit.
            ticks = 1000 ** ("s", "ms", "us", "ns").index(block.unit)
            whole, part = np.divmod(block.asi8, ticks)
            found = np.where(block.isna(), np.nan, whole + part / ticks)
        times[start : start + _BLOCK] = np.where(np.isinf(found), np.nan, found)
    return Stamps(kind, times, column.dtype.kind not in "iufmM")


def holds_dates(times: pd.Series | pd.Index) -> bool:
    """Whether it holds dates or durations, be they text with the year first."""
    return times.dtype.kind in "mM" or any(_ISO_DATE.match(str(x)) for x in islice(times, GLANCE))


def only_tells_time(column: pd.Series) -> bool:
    """Whether a time column is safe to publish.

    "Last motion" and "minutes occupied" look like one, but stand still while nobody is there.
    """
    if (stamps := read_stamps(column)) is None:
        return mostly_distinct(column) and not _pauses(column.factorize()[0])
    times = stamps.times[~np.isnan(stamps.times)]
    steps = np.diff(times)
    if stamps.kind == NUMBERS and 2 * abs(steps.sum()) <= np.abs(steps).sum():
        return False
    are_days = stamps.kind == DATES[0] and not (times % DAY).any()
    return are_days or not _pauses(times)


def mostly_distinct(column: pd.Series) -> bool:
    return bool(2 * column.nunique() > column.count())


def _pauses(times: Array | Rows) -> bool:
    """Whether it keeps some values far longer than others. A coarse clock keeps all alike."""
    runs = np.diff(np.flatnonzero(np.r_[True, np.diff(times) != 0, True]))
    pauses = runs[runs > _PAUSE * np.median(runs)]
    return bool(pauses.sum() > (_MOST_PAUSED if len(pauses) > 1 else _LONGEST_PAUSE) * len(times))


def index_dates(table: pd.DataFrame) -> pd.Index | None:
    """The index, or the first of its levels, that `holds_dates`."""
    levels = map(table.index.get_level_values, range(table.index.nlevels))
    return next(filter(holds_dates, levels), None)


def _kind(column: pd.Series | pd.Index) -> str | None:
    from datetime import date
    from numbers import Real

    head = time_index(column.take(range(min(len(column), GLANCE))))
    if head.dtype.kind in "iufm":
        return DURATIONS if head.dtype.kind == "m" else NUMBERS
    if head.dtype.kind == "M":
        return DATES[hasattr(head.dtype, "tz")]
    for value in head.dropna():
        if isinstance(value, date):
            return DATES[getattr(value, "tzinfo", None) is not None]
        if isinstance(value, str) and _ISO_DATE.match(value):
            return DATES[bool(_ZONE.search(value))]
        if isinstance(value, Real) and not isinstance(value, bool):
            return NUMBERS
    return None
