"""The time between samples, from a pandas index."""

from collections.abc import Sequence
from typing import Any

from kalmanlab.checks import as_number
from kalmanlab.reading.timing import TimeAxis, require_forwards, time_axis
from kalmanlab.words import counted

# Steps that differ by more than this share are not one clock's jitter.
_SAME_STEP = 0.02


def sampling(runs: Sequence[tuple[Any, Any]], dt: float | None) -> tuple[float, tuple[str, ...]]:
    """`dt` if it is given, else the step of the series' indexes, or 1; and doubts about them."""
    if dt is not None:
        return as_number("dt", dt, least=0, strict=True), ()
    axes = [[axis for series in run if (axis := _index_axis(series))] for run in runs]
    steps = [axis.dt for run in axes for axis in run if axis.dt]
    if not steps:
        return 1.0, ()
    if max(steps) > (1 + _SAME_STEP) * min(steps):
        return 1.0, (
            f"y and u have indexes with steps from {min(steps):g} to {max(steps):g}, but all rows "
            "were taken to be 1 apart. Resample them to one step, or pass dt.",
        )
    odd = sum(len(a.gaps) + len(a.repeats) + len(a.disorder) for run in axes for a in run[:1])
    doubt = (
        f"The index is uneven at {counted(odd, 'row')}, but all rows were taken to be "
        f"{steps[0]:g} apart. Put them on a grid, with NaN where there is no sample."
    )
    return steps[0], (doubt,) * bool(odd)


def _index_axis(series: Any) -> TimeAxis | None:
    """Dates, durations and fractions are times. Whole numbers are, if they are named like time."""
    if not hasattr(series, "iloc") or series.index.nlevels > 1:
        return None
    index = (
        series.index.to_timestamp()
        if series.index.dtype.name.startswith("period")
        else series.index
    )
    if index.dtype.kind not in "mMfiu" or (index.dtype.kind in "iu" and index.name is None):
        return None
    name = "time" if index.name is None else str(index.name)
    axis = time_axis(index.to_frame(index=False, name=name))
    require_forwards(axis, len(index))
    return axis
