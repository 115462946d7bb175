"""Find a table's time column, its step, and where it is irregular."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name, Rows, frozen, require_table
from kalmanlab.display import Displayed
from kalmanlab.errors import InputError
from kalmanlab.reading.ambiguity import NeedsReshaping
from kalmanlab.words import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_TIME_WORDS = "time|timestamp|date|datetime|elapsed|epoch|zeit|datum|temps|tiempo|fecha|tijd"
# A capital T is a temperature.
_TIME_NAME = re.compile(
    rf"(ts?|(?i:{_TIME_WORDS}|secs?|seconds?|minutes?|hours?|days?|millis|micros|unix|unixtime|utc"
    r"|uptime|uhrzeit|zeitstempel))(?![a-z0-9])"
)
# Test_Time(s), sampling_time, RelativeTime: but also heating_time, so it must run like a clock.
_TIME_IN_NAME = re.compile(rf"((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{_TIME_WORDS})(?![a-z0-9])")
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d(:\d\d(\.\d+)?)?\s*")
_LONGEST_USUAL_STEP = 1.5
_RARE = 0.02  # of the steps: a length that is rarer belongs to a row off the grid, not to the clock
_SELDOM = 0.1  # of the most distinct dates that any column has. A clock to the minute has more
_SAMPLED_STEPS = 100_000


def _no_rows() -> Rows:
    return frozen(np.empty(0, np.intp))


@dataclass(frozen=True, eq=False)
class TimeAxis(Displayed):
    """How a table is sampled. Rows are positions counted from 0; the notes count from 1.

    Attributes
    ----------
    column : str or None
    dt : float or None
        The usual step: in seconds for dates and times of day, else in the column's own units.
    jitter : float
        The largest departure from `dt`, as a share of it, among steps that are not listed below.
    gaps, repeats, disorder : arrays of rows
        Rows that come over 1.5 steps after the one before, at the same time, or before it.
    notes : tuple of str
        All of this in words.
    """

    column: Name | None = None
    dt: float | None = None
    jitter: float = 0.0
    gaps: Rows = field(default_factory=_no_rows)
    repeats: Rows = field(default_factory=_no_rows)
    disorder: Rows = field(default_factory=_no_rows)
    notes: tuple[str, ...] = ()


def time_axis(table: pd.DataFrame, column: Name | None = None) -> TimeAxis:
    """Describe the sampling of `table` by its time column, which is looked for unless named.

    Returns
    -------
    TimeAxis
        The `column`, its step `dt`, and the rows that are irregular.

    Examples
    --------
    >>> import pandas as pd
    >>> axis = time_axis(pd.DataFrame({"time": [0, 2, 4, 10, 12], "y": [3, 1, 4, 1, 5]}))
    >>> axis.column, axis.dt, axis.gaps.tolist()
    ('time', 2.0, [3])
    """
    require_table("table", table)
    column = find_time_column(table) if column is None else column
    if column is None:
        return TimeAxis(notes=("There is no time column, so each row counts as one step.",))
    if column not in table.columns:
        raise InputError(f"column is {quoted(column)}; expected one of the table's columns")
    times = elapsed(table[column])
    rows = np.flatnonzero(np.isfinite(times))
    # Rows without a time are taken to be in their places.
    steps = np.diff(times) if len(rows) == len(times) else np.diff(times[rows]) / np.diff(rows)
    if not steps.any():
        return TimeAxis(column, notes=(f"{quoted(column)} labels the rows, but gives no step.",))

    # Most logs are even, and one step then stands for all.
    even = steps[0] > 0 and steps.min() == steps.max()
    steps, rows = (steps[:1], rows[:2]) if even else (steps, rows)
    lengths = np.abs(steps[steps != 0])
    median = np.quantile(_sampled(lengths), 0.5, method="lower")
    usual = lengths[lengths <= _LONGEST_USUAL_STEP * median]
    dt = float(f"{_usual_step(usual, median):.9g}")
    jitter = round(float(max(usual.max() / dt - 1, 1 - usual.min() / dt)), 6)
    odd_steps = (steps > _LONGEST_USUAL_STEP * median, steps == 0, steps < 0)
    gaps, repeats, disorder = (frozen(rows[1:][odd]) for odd in odd_steps)
    unit = " s" if table[column].dtype.kind in "mM" else ""
    notes = [f"{quoted(column)} is the time column, with a step of {dt:.6g}{unit}."]
    if jitter >= 1e-3:
        notes.append(f"Steps jitter by up to {jitter:.1%}. They are treated as equal.")
    notes += _irregularities(gaps, repeats, disorder)
    return TimeAxis(column, dt, jitter, gaps, repeats, disorder, tuple(notes))


def _sampled(values: Array) -> Array:
    """Drawn, as a stride could match a cycle."""
    if len(values) <= _SAMPLED_STEPS:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=_SAMPLED_STEPS)]


def _usual_step(steps: Array, median: float) -> float:
    """The mean, since rounded stamps alternate around the true step. Rare lengths are left out."""
    shares = np.round(_sampled(steps) / median, 3)
    lengths, counts = np.unique(shares, return_counts=True)
    if 2 * counts.max() > len(shares):
        common = lengths[(counts > max(2, _RARE * len(shares))) | (counts == counts.max())]
        if len(common) == 1:
            return median
        steps = steps[np.isin(np.round(steps / median, 3), common)]
    return median if abs(steps.mean() / median - 1) < 1e-4 else steps.mean()


def is_time_name(name: object) -> bool:
    return bool(_TIME_NAME.match(str(name)) or _TIME_IN_NAME.search(str(name)))


def holds_times_of_day(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or any(_TIME_OF_DAY.fullmatch(str(x)) for x in column.iloc[:1])


def find_time_column(table: pd.DataFrame, *, exclude: Collection[Name] = ()) -> Name | None:
    """The first column of dates; else one named like time; else an even ramp with no name."""
    columns = [(name, column) for name, column in table.items() if name not in exclude]
    dated = [(name, column) for name, column in columns if column.dtype.kind in "mM"]
    if dated:
        return dated[0][0] if len(dated) == 1 else _likeliest_clock(dated)
    named = (
        name
        for name, column in columns
        if _TIME_NAME.match(str(name))
        and (column.dtype.kind not in "iufb" or _one_way_share(column) > 0.3)
    )
    clocks = (
        name for name, column in columns if _TIME_IN_NAME.search(str(name)) and keeps_moving(column)
    )
    ramps = (
        name
        for name, column in columns[:1]
        if name == table.columns[0] and re.fullmatch(r"column \d+", str(name)) and _is_ramp(column)
    )
    return next(chain(named, clocks, ramps), None)


def _likeliest_clock(dated: list[tuple[Name, pd.Series]]) -> Name:
    """The day on which a test began stands still, whatever its name. Events come seldom."""
    counts = [column.nunique() for _, column in dated]
    ranks = [
        (count < 2, not _TIME_NAME.match(str(name)), count < _SELDOM * max(counts))
        for (name, _), count in zip(dated, counts, strict=True)
    ]
    return dated[ranks.index(min(ranks))][0]


def require_forwards(axis: TimeAxis, rows: int) -> None:
    if len(axis.disorder) > (rows - 1 - len(axis.repeats)) / 2 > 0:
        raise newest_first(f"column {quoted(axis.column)}")


def newest_first(place: str) -> NeedsReshaping:
    cause = f"Time runs backwards in {place}; expected the oldest row first, not the newest"
    return NeedsReshaping(f"{cause}. Reverse the rows with reverse_table(table)", "reverse", {})


def time_index(times: pd.Series | pd.Index) -> pd.Index:
    """Dates or durations in NumPy's form, be they periods or in Arrow's. Others are as given."""
    import pandas as pd

    index = pd.Index(times)
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return {"M": pd.DatetimeIndex, "m": pd.TimedeltaIndex}.get(index.dtype.kind, pd.Index)(index)


def elapsed(column: pd.Series) -> Array:
    """Times as floats, in seconds if they are dates; NaN for text."""
    if column.dtype.kind in "mM" and column.count():
        index = time_index(column)
        times = (index.tz_convert(None) if hasattr(index.dtype, "tz") else index).to_numpy()
        return (times - times[np.isnat(times).argmin()]) / np.timedelta64(1, "s")
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    return np.full(len(column), np.nan)


def keeps_moving(column: pd.Series) -> bool:
    """Whether nearly every row goes on from the last, as a clock's does."""
    return bool(_one_way_share(column) > 0.9)


def _one_way_share(column: pd.Series) -> float:
    """The steps in one direction less those in the other, as a share of all."""
    times = elapsed(column)
    signs = np.sign(np.diff(times[np.isfinite(times)]))
    return abs(signs.sum()) / max(len(signs), 1)


def _is_ramp(column: pd.Series) -> bool:
    times = elapsed(column)
    steps = np.diff(times[np.isfinite(times)])
    if len(steps) < 2 or (step := np.median(steps)) <= 0:
        return False
    return bool(np.mean(np.abs(steps - step) < 0.1 * step) > 0.9)


def _irregularities(gaps: Rows, repeats: Rows, disorder: Rows) -> list[str]:
    kinds = (
        (gaps, "Time has {}, before {}.", "gap"),
        (repeats, "Time has {}, in {}.", "repeat"),
        (disorder, "Time is out of order in {}: {}. Rows are used in the order given.", "place"),
    )
    return [
        words.format(
            counted(len(rows), noun), f"row{'s' * (len(rows) > 1)} {listed((rows + 1).tolist())}"
        )
        for rows, words, noun in kinds
        if len(rows)
    ]
