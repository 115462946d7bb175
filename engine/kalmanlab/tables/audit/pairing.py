"""Set a released series beside a private one, row by row. A wrong pairing would hide a leak."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab.checks import Array, Name, as_series
from kalmanlab.errors import InputError
from kalmanlab.reading.timing import holds_times_of_day, time_index
from kalmanlab.tables.stamps import holds_dates, index_dates, only_tells_time, read_stamps
from kalmanlab.tables.wall_clock import local_seconds, with_time_of_day
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_COARSE = 5  # rows to a time. With fewer, a row is paired with a near neighbour at worst


def paired(
    released: Any, private: Any, time: Any
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Index | None]:
    """Both as tables of values with the rows of `private`, and those rows' times if known."""
    import pandas as pd

    column = time if isinstance(time, str) else None
    seen, seen_at = _split("released", released, column)
    secrets, secrets_at = _split("private", private, column)
    times = seen_at if secrets_at is None else secrets_at
    if column is not None and not any(
        column in getattr(t, "columns", ()) for t in (released, private)
    ):
        raise InputError(f"time is {quoted(time)}, but neither table has a column of that name")
    if given := time is not None and column is None:
        if np.shape(time) != (len(secrets),):
            raise InputError(
                f"time has shape {np.shape(time)}; expected ({len(secrets)},): one for each row "
                "of private"
            )
        times = pd.Index(time)
        secrets_at = times if secrets_at is None and len(seen) != len(secrets) else secrets_at

    if seen_at is not None and secrets_at is not None and not seen_at.equals(secrets_at):
        seen = _as_of(seen, seen_at, secrets_at)
    elif len(seen) != len(secrets):
        raise InputError(
            f"released has {len(seen):,} rows and private has {len(secrets):,}; expected the same "
            "rows, or dates in both to pair them by"
        )
    elif hasattr(released, "iloc") and hasattr(private, "iloc") and _reordered(seen, secrets):
        order = seen.index.get_indexer(secrets.index)
        seen = seen.iloc[order]
        if not given and secrets_at is None and seen_at is not None:
            times = seen_at[order]
    return seen, secrets, times


def _split(argument: str, given: Any, column: str | None) -> tuple[pd.DataFrame, pd.Index | None]:
    """The series as a table without its time columns, and the times of its rows if it has any."""
    import pandas as pd

    if isinstance(given, pd.Series):
        given = given.to_frame(given.name if isinstance(given.name, Name) else argument)
    elif not isinstance(given, pd.DataFrame):
        array = as_series(argument, given, missing=True)
        given = pd.DataFrame(array, columns=[argument] if array.shape[1] == 1 else None)
    given = _with_telltales_as_values(given, column)
    named = [values for name, values in given.items() if name == column]
    dated = named + [values for _, values in given.items() if holds_dates(values)]
    times = time_index(dated[0]) if dated else index_dates(given)
    clocks = [values for _, values in given.items() if holds_times_of_day(values)]
    if (table := given.drop(columns=[values.name for values in dated + clocks])).empty:
        raise InputError(f"{argument} holds no values; expected rows of numbers")
    if clocks and times is not None and (seconds := local_seconds(times)) is not None:
        joined = with_time_of_day(seconds, clocks)
        times = times if joined is seconds else pd.to_datetime(joined.round(3), unit="s")
    return table, times


def _with_telltales_as_values(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """The time of the last motion is no clock, but evidence: whether it moves."""
    result = table.copy(deep=False)
    for name, values in table.items():
        if name != time and holds_dates(values) and not only_tells_time(values):
            result[name] = 1.0 * (np.diff(values.factorize()[0], prepend=0) != 0)
    return result


def _reordered(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    return bool(one.index.is_unique and other.index.is_unique and one.index.isin(other.index).all())


def _as_of(seen: pd.DataFrame, times: pd.Index, wanted: pd.Index) -> pd.DataFrame:
    """The latest row at each wanted time. The last stands only as long as the others did."""
    own, other = read_stamps(times), read_stamps(wanted)
    if own is None or other is None or own.kind != other.kind:
        kinds = [each.kind if each else "unreadable times" for each in (own, other)]
        raise InputError(
            f"released has {kinds[0]} and private has {kinds[1]}; expected times of one kind"
        )
    order = np.argsort(own.times, kind="stable")[: np.count_nonzero(~np.isnan(own.times))]
    at = own.times[order]
    if _is_coarse(at) or (_is_coarse(other.times) and _step(other.times) > _COARSE * _step(at)):
        raise InputError(
            "Many rows share one time, so released and private cannot be paired by it; expected "
            "a time of day with each date, or the same rows in both"
        )
    latest = np.searchsorted(at, other.times, "right") - 1
    end = at.max(initial=-np.inf) + np.diff(at).max(initial=0)
    covered = (latest >= 0) & (other.times <= end)
    if 2 * covered.sum() < len(wanted):
        raise InputError(
            f"The times of released cover {covered.mean():.0%} of the rows of private; expected "
            "the same period"
        )
    return seen.reset_index(drop=True).reindex(np.where(covered, order[latest], -1))


def _is_coarse(times: Array) -> bool:
    return bool(np.count_nonzero(~np.isnan(times)) > _COARSE * len(np.unique(times)))


def _step(times: Array) -> float:
    steps = np.diff(np.unique(times[~np.isnan(times)]))
    return float(np.median(steps)) if len(steps) else np.inf
