"""Decide how many rows at the start of a table were sent before, by its times and its readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.tables.masking import State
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
    sent, cautions, memory = counter.count_rows(arrays["counter"], table, names)
    arrays = arrays | {"counter": memory}
    if (dates := timeline.coarse) is not None:
        if not sent and (sent := _before_dates_sent(arrays["clock"], dates)) == len(table):
            cautions = [f"{_STOPS_SHORT} {_ADVICE}"]
        arrays["clock"] = _after_dates(arrays["clock"], dates)
    return sent, cautions, arrays


def _before_dates_sent(clock: State, dates: Array) -> int:
    """Rows that share the last date may be new, unless the table reaches back before it."""
    last_two = clock["times"][:2]  # as one alone could be a mistake, far ahead
    if not (dates < last_two.min()).any():
        return 0
    return int(np.append(dates > last_two[0], True).argmax())


def _after_dates(clock: State, dates: Array) -> State:
    latest_first = dates[~np.isnan(dates)][:-3:-1]
    return clock | {"times": np.append(latest_first, clock["times"])[: len(clock["times"])]}
