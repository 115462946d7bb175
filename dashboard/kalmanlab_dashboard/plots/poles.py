"""Poles in the complex plane."""

from typing import Any

import numpy as np
from bokeh.models import DataRange1d
from numpy.typing import ArrayLike

from kalmanlab_dashboard.plots.colors import GREY
from kalmanlab_dashboard.plots.plot import Plot


def pole_plot(title: str) -> Plot:
    """The unit circle, kept round, for the caller to add `points` to."""
    plot = Plot(
        title,
        "Real part",
        "Imaginary part",
        match_aspect=True,
        x_range=DataRange1d(range_padding=0.12),
        y_range=DataRange1d(range_padding=0.12),
    )
    plot.line("unit circle", GREY, width=1, label="")
    plot.show({"unit circle": in_plane(np.exp(2j * np.pi * np.linspace(0, 1, 121)))})
    return plot


def in_plane(poles: ArrayLike) -> tuple[Any, Any]:
    """Complex numbers as a series' x and y."""
    return np.real(poles), np.imag(poles)
