"""A positive value over a grid of two positive settings, all on log scales."""

from collections.abc import Sequence

import numpy as np
from bokeh import models
from bokeh.palettes import interp_palette
from numpy.typing import ArrayLike

from kalmanlab_dashboard.plots.axes import style_axis
from kalmanlab_dashboard.plots.plot import Plot, PlotData

CELLS = "cells"
_COLUMNS = ("x", "y", "value", "left", "right", "bottom", "top")
_LEAST_RATIO = 1.01  # between the ends of the colour bar, so that rounding errors get no colour


class HeatMap(Plot):
    """Show the series `CELLS`, made by `cells`. It runs from pale to dark through `color`."""

    def __init__(self, title: str, x_label: str, y_label: str, value_label: str, color: str):
        flush = {name: models.DataRange1d(range_padding=0) for name in ("x_range", "y_range")}
        super().__init__(title, x_label, y_label, x_log=True, y_log=True, **flush)
        # The ends stop short of white and black, which are the two themes' backgrounds.
        palette = interp_palette(["#ffffff", color, "#000000"], 80)[8:-16]
        self._scale = models.LogColorMapper(palette=palette, low=1, high=10)
        edges = {name: name for name in _COLUMNS[3:]}
        fill = {"field": "value", "transform": self._scale}
        glyph = models.Quad(**edges, fill_color=fill, line_color=fill)
        self.add(CELLS, glyph, _COLUMNS, label="")
        self.figure.grid.visible = False
        bar = models.ColorBar(
            color_mapper=self._scale, title=value_label, width=12, padding=4, major_tick_in=0
        )
        bar.update(background_fill_alpha=0, title_text_font_style="normal")
        style_axis(bar, log=True)
        self.figure.add_layout(bar, "right")

    def show(self, data: PlotData) -> None:
        super().show(data)
        if CELLS in self.data():
            values = self.data()[CELLS]["value"]
            low = values.min()
            self._scale.update(low=low, high=max(values.max(), _LEAST_RATIO * low))


def cells(x: ArrayLike, y: ArrayLike, values: ArrayLike, shown: ArrayLike) -> Sequence[ArrayLike]:
    """Columns for `values[i, j]` at (x[i], y[j]), where `shown`. Both axes are geometric."""
    across, up = np.meshgrid(x, y, indexing="ij")
    wide, tall = np.sqrt(across[1, 0] / across[0, 0]), np.sqrt(up[0, 1] / up[0, 0])
    columns = across, up, np.asarray(values), across / wide, across * wide, up / tall, up * tall
    return [column[np.asarray(shown)] for column in columns]
