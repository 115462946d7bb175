"""Decide by their times which rows are new, and how many steps of the rule each one is."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Name, Rows
from kalmanlab.reading.timing import newest_first
from kalmanlab.tables.bridges import rows_since
from kalmanlab.tables.masking import State
from kalmanlab.tables.publishing.faults import Faults
from kalmanlab.tables.stamps import SAME_RATE
from kalmanlab.words import quoted

# What a row can be, besides one or more steps.
REPEAT, STALE = 0, -1  # new, but not read; and not new

# Missing steps that are played out at most: a weekend at a row a minute. Little outlasts them.
LONGEST_GAP = 3000
_LONE_JUMP = 10  # steps. A row that is less far ahead of the next has merely swapped places
_BRIEF = 0.1  # of a leap past the longest gap. A clock that runs on for longer after it was right
_MOST_WILD = 200  # spells that are remembered as mistakes. After that, none is forgiven
_RATE_ROWS = 10  # uneven steps in a row that make another rate, and not a few gaps
_RATE_ROWS_AT_FIRST = 2
NEVER = -1e300  # a saved state holds only finite numbers


class _Return(NamedTuple):
    """A time between `low` and `high` shows that those from `mistaken` on were wrong."""

    low: float
    high: float
    mistaken: float


@dataclass(frozen=True)
class Clock:
    """`dt` is the training step. Without it, only the order of the rows is checked."""

    column: Name | None
    dt: float | None

    @staticmethod
    def start() -> State:
        return {
            # The last time, the one before it, that of the last step, and the earliest next step.
            "times": np.full(4, NEVER),
            "undated": np.zeros(1),  # rows with no time since the last one that had one
            "uneven": np.full(1, float(_RATE_ROWS - _RATE_ROWS_AT_FIRST)),
            # The times before and after the latest leap.
            "leap": np.full(2, NEVER),
            # Where each mistaken spell starts, and where it ends if it outlasts a row.
            "wild": np.full(_MOST_WILD, NEVER),
            "wild_ends": np.full(_MOST_WILD, NEVER),
        }

    def require_forwards(self, times: Array, least: int) -> None:
        """Refuse a table in which most steps, and at least `least`, go backwards."""
        backwards = np.count_nonzero(times[1:] < times[:-1])
        if backwards >= least and backwards > (len(times) - 1) / 2:
            place = "the index" if self.column is None else f"column {quoted(self.column)}"
            raise newest_first(place)

    def already_sent(self, state: State, times: Array) -> tuple[int, bool]:
        """How many rows at the start were sent before, and whether the table stops short."""
        last, before = state["times"][:2]
        wild, leap = _spells(state), tuple(state["leap"])
        is_wild = _within(times, wild)
        old = (times <= last) | is_wild
        for each in self._returns(last, before, leap, len(wild)):
            old &= is_wild | (times <= each.low) | (times >= each.high)
        undated = np.isnan(times)
        new = ~old & ~undated
        stop = int(new.argmax()) if new.any() else len(times)
        latest = np.flatnonzero(times[:stop] == last)
        if not len(latest):
            stops_short = bool(old.any() and not new.any())
            return len(times) * stops_short, stops_short
        # Old times after the latest row are left for `run` to name.
        sent = int(latest[0]) + 1
        repeated = np.flatnonzero(undated[sent:stop])[: int(state["undated"][0])]
        return sent + int(repeated.max(initial=-1)) + 1, False

    def run(self, state: State, times: Array, rows: Rows, faults: Faults) -> tuple[Rows, State]:
        """For each row, its steps since the last one that was read, or REPEAT or STALE."""
        last, _, stepped, earliest = state["times"]
        shortest = SAME_RATE[0] * (self.dt or 0)
        spans = np.diff(times, prepend=last)
        in_order = (spans > shortest).all() and not _within(times, _spells(state)).any()
        if in_order and stepped == last and earliest <= last:
            # The usual case, at once. It is what `_row_by_row` would find.
            steps, final = self._steps(spans), times[-1]
            marks = [final, times[-2] if len(times) > 1 else last, final, final]
            after = state | {"times": np.array(marks), "undated": np.zeros(1)}
            if len(leaps := np.flatnonzero(self._is_leap(spans))):
                after["leap"] = np.append(last, times)[leaps[-1] :][:2].copy()
        else:
            steps, spans, after = self._row_by_row(state, times, rows, faults)
        return steps, after | {"uneven": self._check_rate(state["uneven"], spans, rows, faults)}

    def _row_by_row(
        self, state: State, times: Array, rows: Rows, faults: Faults
    ) -> tuple[Rows, Array, State]:
        last, before, stepped, earliest = state["times"].tolist()
        wild, leap = _spells(state), tuple(state["leap"].tolist())
        undated, shortest = state["undated"][0], SAME_RATE[0] * (self.dt or 0)
        spans, waits = np.full((2, len(times)), np.nan)
        verdicts = np.full(len(times), "", object)
        for k, t in enumerate(times.tolist()):
            if math.isnan(t):
                # It cannot be told from a row that was sent before, so it is not read.
                verdicts[k], undated = "no time", undated + 1
                continue
            if t in (last, before) or any(start <= t <= end for start, end in wild):
                verdicts[k] = "doubled"
                continue
            if t < last:
                returns = self._returns(last, before, leap, len(wild))
                if not (found := [each for each in returns if each.low < t < each.high]):
                    verdicts[k] = "reversed"
                    if leap[0] < t < leap[1]:
                        leap = leap[0], t  # If the leap is undone, this row must not look new.
                    continue
                verdicts[k] = "wild time"
                wild.append((found[0].mistaken, last))
                last, stepped, earliest = found[0].low, NEVER, NEVER
                leap = leap if last >= leap[1] else (NEVER, NEVER)
            if self._is_leap(t - last):
                leap = last, t
            spans[k], before, last, undated = t - last, last, t, 0
            if t < earliest:
                verdicts[k] = "too soon"
                continue
            # A leaky bucket: jitter is forgiven, but steps cannot keep coming too fast.
            waits[k], stepped, earliest = t - stepped, t, max(t, earliest + shortest)
        for fault in set(verdicts) - {""}:
            faults.add(fault, self.column, rows[verdicts == fault])
        steps = np.where(np.isnan(waits), REPEAT, self._steps(waits))
        steps[(verdicts == "doubled") | (verdicts == "reversed")] = STALE
        starts, ends = np.array(wild + [(NEVER, NEVER)] * (_MOST_WILD - len(wild))).T
        return (
            steps,
            spans,
            {
                "times": np.array([last, before, stepped, earliest]),
                "undated": np.array([undated], float),
                "leap": np.array(leap),
                "wild": starts,
                "wild_ends": ends,
            },
        )

    def _returns(
        self, last: float, before: float, leap: tuple[float, ...], mistakes: int
    ) -> list[_Return]:
        """From a brief spell of times far ahead, or from a lone one. No row there was sent."""
        if mistakes >= _MOST_WILD:
            return []
        # With no step, the way from `before` to the right time stands for one.
        margin = _LONE_JUMP * (self.dt or (last - before) / (_LONE_JUMP + 1))
        returns = [_Return(before, last - margin, last)]
        if last - leap[1] < _BRIEF * (leap[1] - leap[0]):
            returns.insert(0, _Return(leap[0], leap[1] - margin, leap[1]))
        return returns

    def _is_leap(self, span: Any) -> Any:
        """For one span or many. The first row follows none."""
        return (span > LONGEST_GAP * (self.dt or math.inf)) & (span < -NEVER / 2)

    def _steps(self, spans: Array) -> Rows:
        if self.dt is None:
            return np.ones(len(spans), np.intp)
        spans = np.where(spans < -NEVER / 2, spans, 0)  # The first row follows no gap.
        steps = np.ceil(np.minimum(spans, (LONGEST_GAP + 1) * self.dt) / self.dt - 0.5)
        return np.maximum(steps, 1).astype(np.intp)

    def _check_rate(self, uneven: Array, spans: Array, rows: Rows, faults: Faults) -> Array:
        known = spans < -NEVER / 2
        if self.dt is None or not known.any():
            return uneven
        spans, rows = spans[known], rows[known]
        even = (spans > SAME_RATE[0] * self.dt) & (spans < SAME_RATE[1] * self.dt)
        run = rows_since(even[:, None], uneven)[:, 0]
        if (found := run >= _RATE_ROWS).any():
            faults.add("another rate", self.column, rows[found], run[found])
            faults.details |= {"step": float(f"{np.median(spans[found]):.6g}"), "dt": self.dt}
        return run[-1:]


def _spells(state: State) -> list[tuple[float, float]]:
    """The first and last time of each that was taken for a mistake."""
    spells = zip(state["wild"].tolist(), state["wild_ends"].tolist(), strict=True)
    return [(start, max(start, end)) for start, end in spells if start > NEVER]


def _within(times: Array, spells: list[tuple[float, float]]) -> Mask:
    inside = np.zeros(len(times), bool)
    for start, end in spells:
        inside |= (start <= times) & (times <= end)
    return inside
