"""Find the times of the training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Name, Rows
from kalmanlab.errors import InputError
from kalmanlab.reading.timing import (
    TimeAxis,
    find_time_column,
    require_forwards,
    time_axis,
)
from kalmanlab.tables.columns import one_column
from kalmanlab.tables.publishing.clock import LONGEST_GAP
from kalmanlab.tables.publishing.timeline import Timing
from kalmanlab.tables.stamps import NUMBERS, index_dates, only_tells_time, read_stamps
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_SHARED = 0.1  # of the rows. If more have another's time, the times do not tell rows apart
_SHUFFLED = (0.25, 0.75)  # the share of steps that go backwards. Mishaps give less, reversal more
_FEWEST_STEPS = 20  # from which that share means anything
_NEEDS_ORDER = "The promise holds only if they are in the order of time."
_RECURS = (
    "The same period comes more than once. If the rows are copies, the promise is too sure. If "
    "they are of several places, publish each on its own."
)


def training_times(
    table: pd.DataFrame, roles: tuple[Name, ...], notes: list[str]
) -> tuple[Timing, TimeAxis, Rows]:
    """By the time column, or else by dates in the index. Last, the steps after each row."""
    import pandas as pd

    time = _time_column(table, roles, notes)
    label, stamps = time, None if time is None else read_stamps(times := table[time])
    if stamps is None and (index := index_dates(table)) is not None:
        label, stamps = "index", read_stamps(times := index)
    steps = np.ones(len(table), np.intp)
    if stamps is None:
        if table.index.dtype.kind in "iu" and _are_shuffled(table.index.to_numpy(float)):
            doubts.warn([f"By their index, the rows are shuffled. {_NEEDS_ORDER}"])
        return Timing(time, None, False), TimeAxis(), steps
    if _are_shuffled(stamps.times):
        raise InputError(f"By {quoted(label)}, the rows are shuffled; expected them sorted by time")
    # Dates keep more digits than their seconds do.
    axis = time_axis(pd.DataFrame({label: stamps.times if stamps.text else times.array}), label)
    require_forwards(axis, len(table))
    timing = Timing(time, axis.dt, stamps.kind != NUMBERS)
    known = stamps.times[~np.isnan(stamps.times)]
    if (shared := len(known) - len(np.unique(known))) > _SHARED * len(table):
        notes.append("Many rows share their time, so gaps and the rate will not be checked.")
        if shared - len(axis.repeats) > _SHARED * len(table):
            notes.append(_RECURS)
            doubts.warn([_RECURS])
        timing, axis = replace(timing, dt=None), replace(axis, repeats=axis.repeats[:0])
    if timing.dt:
        spans = np.diff(stamps.times)[axis.gaps - 1] / timing.dt
        steps[axis.gaps - 1] = np.nan_to_num(spans).round().clip(1, LONGEST_GAP)
    return timing, axis, steps


def _time_column(table: pd.DataFrame, roles: tuple[Name, ...], notes: list[str]) -> Name | None:
    """The first that looks like time, and tells nothing else."""
    while (time := find_time_column(table, exclude=roles)) is not None:
        if only_tells_time(one_column(table, time)):
            return time
        notes.append(f"{quoted(time)} does not run like a clock, so it is left out of the release.")
        roles += (time,)
    return None


def _are_shuffled(times: Array) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    steps = steps[steps != 0]
    return bool(len(steps) >= _FEWEST_STEPS and _SHUFFLED[0] < np.mean(steps < 0) < _SHUFFLED[1])
