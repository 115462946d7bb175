"""Decide how many rows at the start of a table were sent before, by its times and its readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.publishing import counter
from kalmanlab.tables.publishing.pipeline import States
from kalmanlab.tables.publishing.timeline import Timeline

if TYPE_CHECKING:
    import pandas as pd

_STOPS_SHORT = "The table ends before the last row that was sent, so nothing is sent."
_OTHER_READINGS = "The table has other readings at times that were sent, and those are not sent."
_ADVICE = (
    "If the clock was wrong then, or has started again, start a new publisher on the rows not yet "
    "published."
)


def sent_before(
    arrays: States, table: pd.DataFrame, timeline: Timeline, names: tuple[Name, ...]
) -> tuple[int, list[str], States]:
    """That number, any doubt of it, and the `arrays` for once the other rows are sent."""
    if timeline.stamps is not None:
        times, memory = timeline.stamps.times, arrays["counter"]
        sent, stops_short = timeline.clock.already_sent(arrays["clock"], times)
        doubt = _STOPS_SHORT if stops_short else None
        if counter.contradicts(memory, table, names, times[:sent]):
            doubt = doubt or _OTHER_READINGS
        arrays = arrays | {"counter": counter.with_times(memory, table, names, times, sent)}
        return sent, [f"{doubt} {_ADVICE}"] if doubt else [], arrays
    if timeline.coarse is not None:
        return _by_shared_dates(arrays, table, timeline.coarse, names)
    sent, cautions, memory = counter.count_rows(arrays["counter"], table, names, len(table))
    return sent, cautions, arrays | {"counter": memory}


def _by_shared_dates(
    arrays: States, table: pd.DataFrame, dates: Array, names: tuple[Name, ...]
) -> tuple[int, list[str], States]:
    """The dates set bounds, and the readings decide between them."""
    marks = arrays["clock"]["times"]
    low, high = np.sort(marks[:2])  # of the last two rows, as one alone could be a mistake
    most = len(dates) - _leading(~(dates <= high)[::-1])
    most += _leading(np.isnan(dates[most:]))
    sent, cautions, memory = counter.count_rows(arrays["counter"], table, names, most)
    older = _leading(~(dates >= low))
    if sent < older and (dates[:older] < low).any():
        # Rows that share the last date may be new, but nothing shows which.
        sent = _leading(~(dates > high))
        cautions = [f"{_STOPS_SHORT} {_ADVICE}"] * (sent == len(table))
    marks = np.append(dates[~np.isnan(dates)][:-3:-1], marks)[: len(marks)]
    return sent, cautions, arrays | {"counter": memory, "clock": arrays["clock"] | {"times": marks}}


def _leading(rows: Mask) -> int:
    return int(np.append(rows, False).argmin())
