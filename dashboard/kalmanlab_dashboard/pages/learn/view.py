"""What the Learn page's views share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array
from kalmanlab.studies.learn.study import LearnStudy
from kalmanlab_dashboard.live import Frame
from kalmanlab_dashboard.pages.base import Parts
from kalmanlab_dashboard.plots.colors import GOLD, GREEN, INDIGO, PURPLE, RED
from kalmanlab_dashboard.plots.plot import DASHED, DOTTED, SOLID
from kalmanlab_dashboard.plots.series import Drawn

SYSTEM = ("example", "faint_mode")
RUN = (*SYSTEM, "steps", "input_correlation", "process_noise", "measurement_noise", "tails", "seed")

# Each method's colour, dashes and marker.
STYLES = {
    "moments": (RED, [14, 4], "x"),
    "least_squares": (GOLD, DOTTED, "square"),
    "stabilized": (GREEN, SOLID, "circle"),
    "convex": (INDIGO, DASHED, "diamond"),
    "arx": (PURPLE, [9, 3, 2, 3], "circle"),
}

_STRETCHES = 250


class LearnView:
    """A view makes its `parts` when it is constructed, and fills them in `frames`."""

    settings: ClassVar[Sequence[str]]  # those that change what it shows
    results: ClassVar[Sequence[str]]  # for the copied code to print
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    parts: Parts

    def shown_settings(self, study: LearnStudy) -> Sequence[str]:
        return self.settings

    def frames(self, study: LearnStudy) -> Iterator[Frame]:
        raise NotImplementedError


def on_log_axes(headings: tuple[str, str], x: ArrayLike, y: ArrayLike) -> Drawn:
    """Leave 0 and infinity off the plot, where they have no place, but not out of its numbers."""
    columns = np.array([x, y], dtype=float)
    placed = (np.isfinite(columns) & (columns > 0)).all(axis=0)
    return Drawn(tuple(columns[:, placed]), dict(zip(headings, columns, strict=True)))


def outline(headings: tuple[str, str], series: Array) -> Drawn:
    """The first channel's extremes in each short stretch, which draw like the whole of it."""
    values = series[:, 0]
    every = np.flatnonzero(~np.isnan(values))
    width = -(-len(every) // _STRETCHES)
    stretches = np.pad(every, (0, -len(every) % width), mode="edge").reshape(-1, width)
    extremes = np.column_stack([values[stretches].argmin(axis=1), values[stretches].argmax(axis=1)])
    t = np.unique(np.take_along_axis(stretches, extremes, axis=1))
    return Drawn((t, values[t]), {headings[0]: every, headings[1]: values[every]})
