"""Rows and lengths of time as the "Your data" study shows them: in the table's own units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array
from kalmanlab.reading.timing import elapsed
from kalmanlab.words import number

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN_UNIT = "time units"
_GAP = 10  # times the usual step: far more than jitter, or than a few rows lost
_FINEST_GAP = 0.005  # of a curve's span. A shorter one is a few pixels, and would only dot the line
_CLOCK_UNITS = (("days", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3))


@dataclass(frozen=True, eq=False)
class Timeline:
    """Where each row lies on an axis called `label`, and the unit of the table's `dt`.

    `unit` is None for dates and durations: they count seconds, but are shown in whatever suits.
    """

    label: str
    places: Array
    unit: str | None

    @classmethod
    def of(
        cls, table: pd.DataFrame, time: Any, dt: float | None, units: Mapping[Any, str]
    ) -> Timeline:
        rows = np.arange(1.0, len(table) + 1)
        if dt is None or time is None:
            return cls("Row", rows, "rows" if dt is None else UNKNOWN_UNIT)
        column = table[time]
        unit = None if column.dtype.kind in "mM" else units.get(time, UNKNOWN_UNIT)
        times = elapsed(column)
        if not (np.isfinite(times).all() and (np.diff(times) >= 0).all()):
            return cls("Row", rows, unit)  # Against such times a curve would double back.
        if (steps := np.diff(times))[steps > _GAP * dt].sum() > steps.sum() / 2:
            return cls("Row, with the gaps in time closed", rows, unit)  # They would fill the plot.
        name, size = cls("", rows, unit).unit_for(np.ptp(times))
        start = f" from {column.iloc[0]:%Y-%m-%d %H:%M}" if column.dtype.kind == "M" else ""
        label = "Time" if name == UNKNOWN_UNIT else f"Time, {name}{start}"
        return cls(label, times / size, unit)

    def at(self, rows: ArrayLike) -> Array:
        """The places of rows that are counted from 1."""
        return self.places[np.asarray(rows, dtype=int) - 1]

    def unit_for(self, length: float) -> tuple[str, float]:
        """The name of a unit that suits this length of time, and its size in the unit of `dt`."""
        if self.unit is not None:
            return self.unit, 1.0
        fitting = (each for each in _CLOCK_UNITS if length >= 2 * each[1])
        return next(fitting, _CLOCK_UNITS[-1])

    def duration(self, length: float) -> str:
        """A length of time in words."""
        name, size = self.unit_for(length)
        return f"{number(length / size)} {name}" if length else "0"


def broken_at_gaps(x: Array, y: Array, known: Array) -> tuple[Array, Array]:
    """A thinned curve, with NaN where the places of its `known` values lie far apart.

    >>> places = np.array([1.0, 2, 3, 50, 51])
    >>> broken_at_gaps(places, np.ones(5), places)[1]
    array([ 1.,  1.,  1., nan,  1.,  1.])
    """
    if not (steps := np.diff(known)).size:
        return x, y
    starts = known[:-1][steps > max(_GAP * np.median(steps), _FINEST_GAP * steps.sum())]
    after = np.searchsorted(x, starts, side="right")
    return np.insert(x, after, starts), np.insert(y, after, np.nan)
