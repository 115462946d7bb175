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

_STALL = 3  # times the usual number of rows to a time
_MOST_STALLED = 0.25  # of the rows. Rows that arrive at random, about one a tick, give a tenth
_EVEN_TICKS = 0.75  # of a coarse clock's. The rest may span nights and outages
_TICK_JITTER = 0.02  # of a tick, as when rows are stamped in batches
_BRIEF_STALL = 10  # rows, as when a logger stamps a few buffered ones at once
_LONG_STALLS, _LONE_STALL = 0.01, 0.1  # of the rows: in several longer ones, and in one, a fault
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

    @property
    def are_days(self) -> bool:
        """Whether they are bare dates."""
        return self.kind == DATES[0] and not np.nan_to_num(self.times % DAY).any()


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
    """Whether a time column is safe to publish, where no secret is at hand to compare it with.

    "Last motion" and "minutes occupied" look like one, but stand still while nobody is there.
    """
    if (runs := stalls(column)) is None:
        return False
    long = runs[runs > _BRIEF_STALL]
    is_lone = len(long) == long.max(initial=0)
    return bool(len(long) <= (_LONE_STALL if is_lone else _LONG_STALLS) * len(runs))


def stalls(column: pd.Series) -> Rows | None:
    """The length of the stall that each row is in, or 0. None if the column is no clock at all.

    A stall is a time that lasts far longer than most do. A coarse clock keeps all alike.
    """
    if (stamps := read_stamps(column)) is not None:
        known = ~np.isnan(stamps.times)
        steps = np.diff(stamps.times[known])
        if stamps.kind == NUMBERS and 2 * abs(steps.sum()) <= np.abs(steps).sum():
            return None
        if stamps.are_days:
            return np.zeros(len(column), np.intp)
        if _ticks_unevenly(steps, len(column)):
            return None
    else:
        known = column.notna().to_numpy()
        steps = np.diff(column.astype(str).factorize()[0][known])
        if 2 * np.count_nonzero(steps) < len(steps):
            return None
    runs = np.diff(np.flatnonzero(np.r_[True, steps != 0, True]))
    lengths = np.zeros(len(column), np.intp)
    lengths[known] = np.repeat(runs * (runs > _STALL * np.median(runs)), runs)
    return None if np.count_nonzero(lengths) > _MOST_STALLED * known.sum() else lengths


def _ticks_unevenly(steps: Array, rows: int) -> bool:
    """A coarse clock moves by one amount. "Last changed" moves by however long a state lasted."""
    ticks = steps[steps != 0]
    if not 0 < _BRIEF_STALL * len(ticks) < rows:
        return False
    return bool(np.isclose(ticks, np.median(ticks), rtol=_TICK_JITTER).mean() < _EVEN_TICKS)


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
