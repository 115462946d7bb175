"""Fill in, average and sample series of numbers along time, which is their first axis."""

from collections.abc import Sequence

import numpy as np

from kalmanlab.checks import Array, Mask, Rows

_PUNCTUAL = 0.1  # of their usual interval, within which a routine's stretches begin again
_MOST_STEPS = 2**32  # between two rows, so that their sum cannot overflow
_MOST_ADDED = 4  # steps in the gaps for each row, which bounds the memory


def forward_filled(series: Array) -> Array:
    """Carry the last value over missing cells. Those before the first value become zero."""
    missing = np.isnan(series)
    if not missing.any():
        return series
    last = np.maximum.accumulate(np.where(missing, 0, np.arange(len(series))[:, None]))
    return np.nan_to_num(np.take_along_axis(series, last, axis=0))


def interpolated(series: Array) -> Array:
    """Draw a straight line across missing cells. Every column needs a value."""
    filled = series.copy()
    for column in filled.T:
        known = np.flatnonzero(~np.isnan(column))
        column[:] = np.interp(np.arange(len(column)), known, column[known])
    return filled


def interpolated_from(series: Array, kept: Mask) -> Array:
    """Draw a straight line across all but the `kept` rows."""
    return interpolated(np.where(kept[:, None], series, np.nan))


def whole_steps(spans: Array) -> Rows:
    """From the times between rows, over the usual one. Each is at least 1."""
    return np.nan_to_num(spans).round().clip(1, _MOST_STEPS).astype(np.intp)


def laid_out(places: Rows) -> Rows:
    """These steps in time, from 0 on, with gaps shortened where they would outweigh the rows."""
    apart = np.diff(places, prepend=places[0])
    longest = 1 + _MOST_ADDED * len(places) // max(int(np.sum(apart > 1)), 1)
    return np.cumsum(apart.clip(max=longest))


def count_runs(rows: Mask) -> int:
    """How many unbroken stretches these rows form."""
    return int(np.count_nonzero(np.diff(rows, prepend=False) & rows))


def is_routine(marked: Mask, columns: Array) -> bool:
    """Whether the stretches mostly begin at even intervals. A weekend makes one in five long."""
    rows = np.flatnonzero(~np.isnan(columns).any(axis=1))
    intervals = np.diff(rows[1:][marked[rows[1:]] > marked[rows[:-1]]])
    if len(intervals) < 2:
        return False
    usual = np.median(intervals)
    return bool(np.mean(np.abs(intervals - usual) <= _PUNCTUAL * usual) > 0.5)


def share_explained(column: Array, rows: Mask) -> float:
    """The share of a column's variance that goes with being among these rows or not."""
    known = ~np.isnan(column)
    if not known.any():
        return 0.0
    a, b = (each[known] - each[known].mean() for each in (rows, column))
    return float((a @ b) ** 2 / ((a @ a) * (b @ b) or 1))


def share_explained_nearby(column: Array, rows: Mask, reach: int) -> float:
    """The highest `share_explained` of a column or its steps' sizes, up to `reach` rows apart."""
    from scipy.signal import correlate

    if not (known := ~np.isnan(column)).any() or not rows.any():
        return 0.0
    values = interpolated(column[:, None])[:, 0]
    steps, marks = np.abs(np.diff(values, prepend=values[0])), z_scores(rows.astype(float))
    lags = slice(max(len(rows) - 1 - reach, 0), len(rows) + reach)
    sums = [
        correlate(z_scores(each) * known, marks, method="fft")[lags] for each in (values, steps)
    ]
    return float(np.max(np.square(sums)) / known.sum() ** 2)


def widening_edges(single: int, reach: int) -> Rows:
    """Edges of windows from 0 to `reach`: `single` of one step, then each half as far again."""
    edges = list(range(min(single, reach) + 1))
    while edges[-1] < reach:
        edges.append(min(reach, max(edges[-1] + 1, edges[-1] * 3 // 2)))
    return np.array(edges)


def window_means(series: Array, rows: Rows, edges: Rows) -> Array:
    """Means from t + edges[k] up to t + edges[k+1], as (rows, windows, channels).

    The first and last values stand in for what lies beyond the ends.
    """
    return _means(series, rows, edges[:-1], edges[1:])


def centred_means(series: Array, rows: Rows, reaches: Sequence[int]) -> Array:
    """Like `window_means`, for windows that reach so many rows each way."""
    each_way = np.array(reaches)
    return _means(series, rows, -each_way, each_way + 1)


def _means(series: Array, rows: Rows, starts: Rows, stops: Rows) -> Array:
    from kalmanlab.tables.averaging import fill_means, fill_sums

    # Any other type or layout would be compiled afresh.
    series = np.require(series, float, ["C", "ALIGNED", "WRITEABLE"])
    rows, starts, stops = (np.array(each, np.intp) for each in (rows, starts, stops))
    first, last = rows.min(initial=0) + starts.min(), rows.max(initial=0) + stops.max()
    sums = np.zeros((last - first + 1, series.shape[1]))
    fill_sums(sums, series, first)
    means = np.empty((len(rows), len(starts), series.shape[1]))
    fill_means(means, sums, rows - first, starts, stops)
    return means


def z_scores(values: Array) -> Array:
    """Each column in deviations from its mean. A constant one gives 0."""
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9))


def subsampled(rows: Rows, most: int) -> Rows:
    """At most `most` of the rows, in order. They are drawn, as a stride could match a cycle."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
