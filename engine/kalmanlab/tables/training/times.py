"""Find the times of the training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Name, Rows
from kalmanlab.reading.timing import (
    TimeAxis,
    find_time_column,
    only_tells_time,
    require_forwards,
    time_axis,
)
from kalmanlab.tables.publishing.clock import LONGEST_GAP
from kalmanlab.tables.publishing.timeline import Timing
from kalmanlab.tables.stamps import NUMBERS, index_dates, read_stamps
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_COARSE = 0.1  # of the rows sharing a time with the one before: the stamps are coarser than a step


def training_times(
    table: pd.DataFrame, roles: tuple[Name, ...], notes: list[str]
) -> tuple[Timing, TimeAxis, Rows]:
    """By the time column, or else by dates in the index. Last, the steps after each row."""
    import pandas as pd

    time = find_time_column(table, exclude=roles)
    if time is not None and not only_tells_time(table[time]):
        notes.append(f"{quoted(time)} does not run like a clock, so it is left out of the release.")
        time = None
    label, stamps = time, None if time is None else read_stamps(times := table[time])
    if stamps is None and (index := index_dates(table)) is not None:
        label, stamps = "index", read_stamps(times := index)
    steps = np.ones(len(table), np.intp)
    if stamps is None:
        return Timing(time, None, False), TimeAxis(), steps
    # Dates keep more digits than their seconds do.
    axis = time_axis(pd.DataFrame({label: stamps.times if stamps.text else times.array}), label)
    require_forwards(axis, len(table))
    timing = Timing(time, axis.dt, stamps.kind != NUMBERS)
    if len(axis.repeats) > _COARSE * len(table):
        notes.append("Many rows share their time, so gaps and the rate will not be checked.")
        timing, axis = replace(timing, dt=None), replace(axis, repeats=axis.repeats[:0])
    if timing.dt:
        spans = np.diff(stamps.times)[axis.gaps - 1] / timing.dt
        steps[axis.gaps - 1] = np.nan_to_num(spans).round().clip(1, LONGEST_GAP)
    return timing, axis, steps
