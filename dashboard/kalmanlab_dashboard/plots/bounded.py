"""Curves that may run wild, drawn so that they do not flatten the others."""

from typing import Any

import numpy as np

from kalmanlab_dashboard.plots.plot import Plot, PlotData
from kalmanlab_dashboard.plots.series import Drawn

_STRETCHES = 30  # each of which gets a mark at every limit that the curve passes there


def off_the_scale(name: str) -> str:
    """The name of the series that marks where this one is out of sight."""
    return f"{name}, off the scale"


def bounded_line(plot: Plot, name: str, color: str, **style: Any) -> None:
    """Declare a line for `bounded` to fill."""
    plot.line(name, color, **style)
    plot.points(off_the_scale(name), color, marker="triangle", fill=0)


def bounded(name: str, curve: Drawn, low: float, high: float) -> PlotData:
    """The line stops at these limits, and marks there stand for the rest. The CSV has it all."""
    x, y = map(np.asarray, curve.columns)
    edge = y.clip(low, high)
    inside = np.pad(edge == y, 1)
    off = np.flatnonzero(~inside[1:-1])
    places = 2 * (off * _STRETCHES // len(y)) + (y[off] > high)
    marked = off[np.sort(np.unique(places, return_index=True)[1])]
    line = np.where(inside[:-2] | inside[1:-1] | inside[2:], edge, np.nan)
    return {
        name: Drawn((x, line), curve.table),
        off_the_scale(name): Drawn((x[marked], edge[marked]), {}),
    }
