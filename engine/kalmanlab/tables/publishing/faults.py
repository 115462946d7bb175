"""Collect what was wrong with a table, by column and rows, in bounded memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kalmanlab.checks import Array, Name, Rows
from kalmanlab.words import counted, quoted

_MOST_SPANS = 50  # that are kept of one fault in one column. The rest are only counted
_SPANS_IN_WORDS = 5

UNREAD = ("doubled", "reversed", "no time", "too soon")  # at which an estimate is only repeated

_SENTENCES = {
    "dead": "{column} is dead in {rows}: it has no readings there.",
    "stuck": "{column} is stuck at one value in {rows}, far longer than a healthy sensor stays.",
    "out of range": "{column} is far outside its training range in {rows}, and was not used there.",
    "fallback": (
        "For want of trusted readings, the estimates in {rows} are mere forecasts. Mend the "
        "sensor, or fit a policy without it."
    ),
    "doubled": "Time is doubled in {rows} of {column}. {outcome}",
    "reversed": "Time runs backwards in {rows} of {column}. {outcome}",
    "no time": "{column} has no time in {rows}. The estimate before is repeated there.",
    "too soon": (
        "By {column}, {rows} came too soon after the row before to count as a step. The estimate "
        "before is repeated there."
    ),
    "wild time": "{column} steps back in {rows} from far ahead, which is taken for a mistake.",
    "another rate": (
        "The table has a time step of {step:g}{unit} in {rows}, but the policy was trained at "
        "{dt:g}{unit}. Its promise does not hold at another rate."
    ),
}


@dataclass
class _Spans:
    spans: list[list[int]] = field(default_factory=list)
    count: int = 0
    stop: int = 0


class Faults:
    """The faults of one call. Rows are positions in the table, and none is before `first`."""

    def __init__(self) -> None:
        self.first = 0
        self.details: dict[str, Any] = {}  # what the sentences need besides a column and rows
        self._found: dict[tuple[str, Name | None], _Spans] = {}

    def add(self, fault: str, column: Name | None, rows: Rows, lengths: Array | int = 1) -> None:
        """Note these rows, in order. At each, the fault had already lasted for its length."""
        if not len(rows):
            return
        found = self._found.setdefault((fault, column), _Spans(stop=self.first))
        before = np.append(found.stop, rows[:-1] + 1)
        starts = np.maximum(rows + 1 - lengths, before).astype(int)
        breaks = np.flatnonzero(starts[1:] > before[1:]) + 1
        spans = np.column_stack([starts[np.r_[0, breaks]], rows[np.r_[breaks - 1, -1]] + 1])
        if found.spans and found.spans[-1][1] == spans[0, 0]:
            found.spans[-1][1], spans = int(spans[0, 1]), spans[1:]
        found.spans += spans[: _MOST_SPANS - len(found.spans)].tolist()
        found.count += int((rows + 1 - starts).sum())
        found.stop = int(rows[-1]) + 1

    def count(self, *faults: str) -> int:
        return sum(found.count for (fault, _), found in self._found.items() if fault in faults)

    def forget(self, fault: str, column: Name | None) -> None:
        self._found.pop((fault, column), None)

    def records(self) -> list[dict[str, Any]]:
        """Plain data, with rows as [start, stop) counted from 0."""
        return [
            {"fault": fault, "column": column, "rows": found.spans, "count": found.count}
            for (fault, column), found in self._in_order()
        ]

    def sentences(self) -> list[str]:
        """The same in words, with rows counted from 1."""
        return [
            _capitalised(
                _SENTENCES[fault].format(
                    column="the index" if column is None else f"column {quoted(column)}",
                    rows=_in_words(found),
                    **self.details,
                )
            )
            for (fault, column), found in self._in_order()
        ]

    def _in_order(self) -> list[tuple[tuple[str, Name | None], _Spans]]:
        return sorted(self._found.items(), key=lambda item: list(_SENTENCES).index(item[0][0]))


def rows_in_words(rows: Rows) -> str:
    """Positions as a sentence gives them, counted from 1.

    >>> rows_in_words(np.array([0, 4, 5, 6]))
    'rows 1, 5 to 7'
    """
    faults = Faults()
    faults.add("", None, rows)
    return _in_words(faults._found["", None])


def _in_words(found: _Spans) -> str:
    shown = found.spans[:_SPANS_IN_WORDS]
    words = ", ".join(f"{a + 1}" if b == a + 1 else f"{a + 1} to {b}" for a, b in shown)
    more = found.count - sum(b - a for a, b in shown)
    rest = f" and {counted(more, 'later row')}" if more else ""
    return f"row{'s' * (found.count > 1)} {words}{rest}"


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
