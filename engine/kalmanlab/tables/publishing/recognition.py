"""Decide how many rows at the start of a table were sent before, by its times and its readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.masking import State
from kalmanlab.tables.publishing import counter
from kalmanlab.tables.publishing.clock import NEVER, Clock
from kalmanlab.tables.publishing.pipeline import States
from kalmanlab.tables.publishing.timeline import Timeline
from kalmanlab.words import counted

if TYPE_CHECKING:
    import pandas as pd

_STOPS_SHORT = "The table ends before the last row that was sent, so nothing is sent."
_OTHER_READINGS = "The table has other readings at times that were sent, and those are not sent."
_FILLED_IN = "The table has gained {} at times before the last one sent. Such rows are not sent."
_ADVICE = (
    "If the clock was wrong then, or has started again, start a new publisher on the rows not yet "
    "published."
)


class Recognition:
    """Of one table. If its rows have times, it may come in several pieces."""

    def __init__(self, names: tuple[Name, ...]) -> None:
        self._names = names
        self._cautions: list[str] = []
        self._stops_short = self._contradicts = False
        # The last time that was passed over, and the rows with none after it. None once one is new.
        self._passed: Array | None = np.zeros(0)
        self._before = self._now = np.zeros(2)  # of the last table and of this, as in `start`
        self._skipped = 0

    @staticmethod
    def start() -> State:
        """The first time of the last table that had new rows, and its length."""
        return {"extent": np.zeros(2)}

    @property
    def doubts(self) -> list[str]:
        if self._stops_short or self._contradicts:
            return [f"{_STOPS_SHORT if self._stops_short else _OTHER_READINGS} {_ADVICE}"]
        (first, rows), gained = self._before, self._skipped - int(self._before[1])
        if rows and first == self._now[0] != NEVER and gained > 0:
            return [_FILLED_IN.format(counted(gained, "row"))]
        return self._cautions

    def sent_before(
        self, arrays: States, piece: pd.DataFrame, timeline: Timeline
    ) -> tuple[int, States]:
        """That number, and the `arrays` for once the piece's other rows are sent."""
        names, memory = self._names, arrays["counter"]
        if timeline.stamps is not None:
            times = timeline.stamps.times
            sent = self._by_times(timeline.clock, arrays["clock"], times)
            self._contradicts |= counter.contradicts(memory, piece, names, times[:sent])
            memory = counter.with_times(memory, piece, names, times, sent)
            arrays = arrays | {"table": self._measured(arrays["table"], times, sent)}
        elif timeline.coarse is not None:
            sent, self._cautions, arrays = _by_shared_dates(arrays, piece, timeline.coarse, names)
            memory = arrays["counter"]
        else:
            sent, self._cautions, memory = counter.count_rows(memory, piece, names, len(piece))
        return sent, arrays | {"counter": memory}

    def _measured(self, state: State, times: Array, sent: int) -> State:
        first, rows = self._now
        if not rows:
            self._before, first = state["extent"], np.nan_to_num(times[0], nan=NEVER)
        self._now = np.array([first, rows + len(times)])
        self._skipped += sent
        return {"extent": self._now}

    def _by_times(self, clock: Clock, state: State, times: Array) -> int:
        if (passed := self._passed) is None:
            return 0
        joined = np.append(passed, times) if len(passed) else times
        sent, self._stops_short = clock.already_sent(state, joined)
        self._passed = None
        if sent == len(joined):
            self._passed = joined[np.flatnonzero(~np.isnan(joined)).max(initial=0) :].copy()
        return max(sent - len(passed), 0)


def _by_shared_dates(
    arrays: States, table: pd.DataFrame, dates: Array, names: tuple[Name, ...]
) -> tuple[int, list[str], States]:
    """The dates set bounds, and the readings decide between them.

    The clock's `times` hold the last two dates sent, and how many rows in a row had the last.
    """
    last, before, sharing, unused = arrays["clock"]["times"]
    low, high = sorted([last, before])  # as one alone could be a mistake
    most = len(dates) - _leading(~(dates <= high)[::-1])
    most += _leading(np.isnan(dates[most:]))
    sent, cautions, memory = counter.count_rows(arrays["counter"], table, names, most)
    older = _leading(~(dates >= low))
    if (dates[:older] < low).any():
        if sharing > 0 and (at_last := dates == last).any():
            sent, cautions = _after_run(at_last, sent, int(sharing)), []
        elif sent < older:
            sent = _leading(~(dates > high))
            cautions = [f"{_STOPS_SHORT} {_ADVICE}"] * (sent == len(table))
    newest = dates[sent:][::-1]
    run = _leading(newest == dates[-1])
    sharing = run + max(sharing, 0) * (run == len(newest) and dates[-1] == last)
    marks = np.array([*[*newest[~np.isnan(newest)][:2], last, before][:2], sharing, unused])
    return sent, cautions, arrays | {"counter": memory, "clock": arrays["clock"] | {"times": marks}}


def _after_run(at_last: Mask, by_readings: int, sharing: int) -> int:
    """The rows up to so many with the last date. If autumn repeats it, the readings say where."""
    inside = by_readings - 1 if by_readings and at_last[by_readings - 1] else int(at_last.argmax())
    start = inside + 1 - _leading(at_last[inside::-1])
    return start + min(sharing, _leading(at_last[start:]))


def _leading(rows: Mask) -> int:
    return int(np.append(rows, False).argmin())
