"""What a row's time tells an attacker: the time of day, and whether it is the weekend."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name

if TYPE_CHECKING:
    import pandas as pd

DAY = 86_400  # seconds
_FIRST_SATURDAY = 2  # in days since 1 January 1970
_UNIX_TIMES = (1e9, 4e9)  # the years 2001 to 2096. Other numbers have no known unit
_DATE = r"\s*\d{4}[-/]\d\d?[-/]\d\d?"
_OFFSET = r"(:\d\d(?:\.\d+)?)\s?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def holds_dates(times: pd.Series | pd.Index) -> bool:
    """Whether it holds dates or durations, be they text with the year first."""
    return times.dtype.kind in "mM" or any(re.match(_DATE, str(x)) for x in islice(times, 100))


def local_seconds(times: pd.Series | pd.Index) -> Array | None:
    """Seconds on the wall clock since a midnight, or None. Numbers are taken to be just that."""
    import pandas as pd

    index = pd.Index(times)
    if index.dtype.kind not in "mMiuf":
        # The offset is dropped, as it changes in summer and a routine follows the wall clock.
        text = index.astype(str).str.strip().str.replace(_OFFSET, r"\1", regex=True)
        index = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None) - pd.Timestamp(0).as_unit(index.unit)
    if isinstance(index, pd.TimedeltaIndex):
        index = index.total_seconds()
    seconds = index.to_numpy(float, na_value=np.nan)
    if 2 * len(known := np.flatnonzero(np.isfinite(seconds))) <= len(seconds):
        return None
    # A row with no time is taken to be in its place.
    return np.interp(np.arange(len(seconds)), known, seconds[known])


def table_seconds(tables: Iterable[pd.DataFrame], column: Name | None) -> list[Array] | None:
    """`local_seconds` of each table: from that column, or else the index or any column of dates."""
    found = []
    for table in tables:
        named = [values for name, values in table.items() if name == column]
        unix = [t for t in named if t.dtype.kind in "iuf" and t.between(*_UNIX_TIMES).any()]
        others = [*named, table.index, *(values for _, values in table.items())]
        times = unix[0] if unix else next(filter(holds_dates, others), None)
        if times is None or (seconds := local_seconds(times)) is None:
            return None
        found.append(seconds)
    return found


def clock_features(seconds: Sequence[Array] | None) -> Array | None:
    """For the blocks end to end, (rows, 2): the share of the day gone by, and 1 at the weekend."""
    if seconds is None:
        return None
    days, gone = np.divmod(np.concatenate(seconds), DAY)
    return np.column_stack([gone / DAY, (days - _FIRST_SATURDAY) % 7 < 2])
