"""Choose the times by which a table's rows are checked, and the column to publish beside them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.errors import InputError
from kalmanlab.reading.time_columns import was_rescaled
from kalmanlab.reading.timing import find_time_column
from kalmanlab.tables.columns import one_column
from kalmanlab.tables.publishing.clock import Clock
from kalmanlab.tables.publishing.faults import Faults
from kalmanlab.tables.stamps import (
    DATES,
    DURATIONS,
    GLANCE,
    NO_TIMES,
    NUMBERS,
    SAME_RATE,
    Stamps,
    index_dates,
    only_tells_time,
    read_stamps,
)
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_OFTEN, _MISHAP = 0.1, 2  # a share of the rows, and a number of them that any clock may get wrong


@dataclass(frozen=True)
class Timing:
    """How the training rows were timed. `dated` is None where a policy of format 1 does not say."""

    column: Name | None
    dt: float | None
    dated: bool | None
    telltales: tuple[Name, ...] = ()  # columns that look like time, but may tell more

    @property
    def had_times(self) -> bool:
        return self.column is not None or bool(self.dated)

    @property
    def only_labels(self) -> bool:
        """Whether there were times, but no step could be had from them."""
        return self.dt is None and self.had_times

    def doubt_column(self, faults: Faults, rows: int) -> list[str]:
        """Format 1 took any dates for the clock, even those of the last motion."""
        stalled = faults.count("doubled", "no time") > max(_OFTEN * rows, _MISHAP)
        if self.dated is not None or not stalled:
            return []
        return [
            f"Column {quoted(self.column)} is published, but does not run like a clock, so it may "
            "give a private column away. A policy of format 1 never checked that: fit it again."
        ]


@dataclass(frozen=True)
class Timeline:
    """The column to pass through, and the times to go by, which may be the index's."""

    column: Name | None = None
    kind: str | None = None  # of the times; None if there are no rows
    stamps: Stamps | None = None
    clock: Clock = Clock(None, None)  # noqa: RUF009
    coarse: Array | None = None  # in place of `stamps`: dates that many rows share


def find_timeline(
    table: pd.DataFrame,
    trained: Timing,
    roles: tuple[Name, ...],
    before: Timeline,
    cautions: list[str],
) -> Timeline:
    """`before` is that of the rows that were sent so far. Doubts are added to `cautions`."""
    # Text or a level of the index may be a mere label, unless the training rows had dates.
    index = index_dates(table) if trained.dated or table.index.dtype.kind in "mM" else None
    known = [name for name in (before.column, trained.column) if name is not None]
    time = next((name for name in known if name in table.columns), None)
    safe = True
    if time is None and index is None:
        time, safe = _stand_in(table, roles + trained.telltales, trained.dt)
        safe = safe and before.kind != NO_TIMES
        if time is None and trained.column is not None:  # Its loss is to be reported.
            time = next((name for name in trained.telltales if name in table.columns), None)
    elif time is not None and time != trained.column and one_column(table, time).count() > 1:
        # It stood in before, perhaps in rows where it could not be told from a clock.
        safe = only_tells_time(table[time])
        if not safe and before.kind != NO_TIMES:
            raise InputError(
                f"Column {quoted(time)} stood in for the time, but no longer runs like a clock "
                "and may tell more; expected the time column that the policy was trained with"
            )
    if time is not None and not safe:
        cautions.append(
            f"Column {quoted(time)} looks like time, but it is not the policy's time column "
            "and may tell more than that, so it is left out and not checked."
        )
        time = None
    if not len(table):
        return Timeline(time)

    stamps, source = None if time is None else read_stamps(one_column(table, time)), time
    if time is not None and before.kind and before.kind != NO_TIMES and table[time].isna().all():
        stamps = Stamps(before.kind, np.full(len(table), np.nan))
    if stamps is None and index is not None:
        stamps, source = read_stamps(index), None
    coarse = None
    if trained.only_labels:
        stamps, coarse = None, stamps.times if stamps and stamps.kind in DATES else None
    elif stamps is None and time is not None:
        cautions.append(
            f"The times in column {quoted(time)} cannot be read, so they are not checked. "
            "Write them year first, or load the table with read_table."
        )
    kind = NO_TIMES if stamps is None else stamps.kind
    if before.kind not in (None, kind):
        raise InputError(
            f"table has {kind}, but the rows sent so far had {before.kind}; expected the same, to "
            "tell which rows are new"
        )
    if stamps is None:
        return Timeline(time, kind, coarse=coarse)
    rescaled = source is not None and was_rescaled(table, source)
    return Timeline(time, kind, stamps, Clock(source, _step(trained, stamps, rescaled, cautions)))


def _stand_in(
    table: pd.DataFrame, roles: tuple[Name, ...], dt: float | None
) -> tuple[Name | None, bool]:
    """A column with no role that looks like time, and whether it is safe to publish as that.

    `dt` is the step of the training times. Without one, only a column of dates is believed.
    """
    head = table.iloc[:GLANCE]
    others = [name for name in dict.fromkeys(head.columns) if name not in roles]
    others = [name for name in others if head[name].ndim == 1 and isinstance(name, Name)]
    named = find_time_column(head[others]) if others else None

    def is_clock(name: Name) -> bool:
        # In a short table, the time of the last motion may stand still throughout.
        return 2 * head[name].nunique() > head[name].count() and only_tells_time(table[name])

    if named is not None and head[named].dtype.kind in "mM":
        return named, is_clock(named)
    if dt is None:
        return None, False
    for name in sorted(others, key=lambda name: name != named):
        if (stamps := read_stamps(head[name])) is None:
            continue
        if stamps.kind != NUMBERS:
            return name, is_clock(name)
        steps = np.diff(stamps.times)
        if name == named or (len(steps) >= 10 and (steps > 0).all()):
            # "Minutes since motion" is named like time, and in a short table it runs like it too.
            even = len(steps) >= 10 and SAME_RATE[0] < np.median(steps) / dt < SAME_RATE[1]
            return name, bool(even and only_tells_time(table[name]))
    return named, False


def _step(trained: Timing, stamps: Stamps, rescaled: bool, cautions: list[str]) -> float | None:
    """The training step, if it is in the unit of these times."""
    if trained.dated is None:
        # Format 1 wrote its step in the file's own numbers, and as 1 for times that were text.
        was_text = stamps.text or stamps.kind == DURATIONS
        return None if rescaled or (was_text and trained.dt == 1) else trained.dt
    if trained.dt is not None and trained.dated == (stamps.kind == NUMBERS):
        cautions.append(
            f"The table's times are {stamps.kind}, unlike those of the training rows, so only "
            "their order is checked: not their rate, and not for gaps."
        )
        return None
    return trained.dt
