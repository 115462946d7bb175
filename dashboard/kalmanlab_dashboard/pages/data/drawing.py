"""What the plots of "Your data" share: time on the x axis, and true values for their CSVs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kalmanlab.studies.data import findings
from kalmanlab.studies.data.findings import extremes, short
from kalmanlab.studies.data.study import DataStudy
from kalmanlab.studies.data.timeline import broken_at_gaps
from kalmanlab_dashboard.live import Call, Frame
from kalmanlab_dashboard.plots.plot import Plot, PlotData
from kalmanlab_dashboard.plots.series import Drawn


def redrawn(plot: Plot, data: PlotData, subject: Any = None, **labels: str) -> Frame:
    """The frame that empties every other series. A pin is drawn only on the same `subject`."""

    def name(_: None) -> None:
        plot.subject = subject
        plot.param.update(**labels)

    return {Call(name): None, plot: dict.fromkeys(plot.result_names(), ()) | dict(data)}


def time_axes(study: DataStudy, column: Any) -> dict[str, str]:
    """The labels for a plot of one column against time."""
    return {"x_label": study.timeline.label, "y_label": findings.with_unit(study, "Value", column)}


def held_out_curve(study: DataStudy, column: Any, values: Any) -> Drawn:
    """The plot is thinned, and its CSV has every row."""
    first, values = study.training_rows.stop, np.asarray(values, dtype=np.float64)
    rows, kept = extremes(values)
    known = np.flatnonzero(np.isfinite(values))
    every = study.timeline.at(first + 1 + known), values[known]
    table = dict(zip(time_axes(study, column).values(), every, strict=True))
    return Drawn(broken_at_gaps(study.timeline.at(first + rows), kept, every[0]), table)


def lag_axis(study: DataStudy, lags: Any) -> tuple[str, Any]:
    """The label and the places, as lengths of time, of lags that count rows."""
    times = np.asarray(lags) * (study.sampling["dt"] or 1.0)
    unit, size = study.timeline.unit_for(times[-1])
    return f"Lag, {short(unit)}", times / size


def path(study: DataStudy) -> str:
    i, j = study.shown_path
    return f"{short(study.inputs[j])} to {short(study.outputs[i])}"


def only_some(columns: Mapping[str, Any], drawn: Any) -> Drawn:
    """Points of which the plot leaves out those that would squash it, and its CSV none."""
    return Drawn([np.asarray(column)[drawn] for column in columns.values()], columns)
