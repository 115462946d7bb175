"""What a row's time tells an attacker: the time of day, and whether it is the weekend."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.reading.dates import to_dates
from kalmanlab.reading.timing import holds_times_of_day, time_index
from kalmanlab.tables.stamps import DAY, holds_dates, index_dates

if TYPE_CHECKING:
    import pandas as pd

_FIRST_SATURDAY = 2  # in days since 1 January 1970
_UNIX_TIMES = (1e9, 4e9)  # the years 2001 to 2096. Other numbers have no known unit
_OFFSET = r"(:\d\d(?:\.\d+)?)\s?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def local_seconds(times: pd.Series | pd.Index) -> Array | None:
    """Seconds on the wall clock since a midnight, or None. Numbers are taken to be just that."""
    import pandas as pd

    index = time_index(times)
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
        columns, index = [values for _, values in table.items()], index_dates(table)
        named = [values for values in columns if values.name == column]
        unix = [t for t in named if t.dtype.kind in "iuf" and t.between(*_UNIX_TIMES).any()]
        others = [*named, *([] if index is None else [index]), *columns]
        times = unix[0] if unix else next(filter(holds_dates, others), None)
        if times is None or (seconds := local_seconds(times)) is None:
            return None
        found.append(with_time_of_day(seconds, columns))
    return found


def with_time_of_day(seconds: Array, columns: Iterable[pd.Series] = ()) -> Array:
    """Bare dates get it from a column of times, or else from each row's place in its day."""
    import pandas as pd

    dates = pd.Series(seconds // DAY * DAY)
    if np.mean(seconds == dates) <= 0.5 or dates.is_unique:
        return seconds
    for column in filter(holds_times_of_day, columns):
        if column.dtype.kind != "m":
            column, _ = to_dates(column.reset_index(drop=True).astype(str).str.strip(), "", None)
        if (clock := local_seconds(column)) is not None:
            return np.asarray(dates + clock % DAY)
    days = dates.groupby(dates)
    place, rows = days.cumcount(), days.transform("size")
    # The first day is the one that began late.
    place += (rows.max() - rows) * (dates == dates.min())
    return np.asarray(dates + DAY * place / rows.max())


def clock_features(seconds: Sequence[Array] | None) -> Array | None:
    """For the blocks end to end, (rows, 2): the share of the day gone by, and 1 at the weekend."""
    if seconds is None:
        return None
    days, gone = np.divmod(np.concatenate(seconds), DAY)
    return np.column_stack([gone / DAY, (days - _FIRST_SATURDAY) % 7 < 2])
