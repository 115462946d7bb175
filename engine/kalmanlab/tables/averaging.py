"""The compiled loop under the window means of `series`, which a search takes thousands of."""

from kalmanlab.checks import Array, Rows
from kalmanlab.compiling import entry_point, inlined


@entry_point
def fill_means(
    means: Array, series: Array, rows: Rows, starts: Rows, stops: Rows, sums: Array
) -> None:
    """Fill `means`, (rows, windows, channels). `sums` is room for one more than the steps."""
    for channel in range(series.shape[1]):
        values, total = series[:, channel], 0.0
        sums[0] = total
        for step in range(len(values)):
            total += values[step]
            sums[step + 1] = total
        for window in range(len(starts)):
            start, stop = starts[window], stops[window]
            for k in range(len(rows)):
                low = _sum_before(rows[k] + start, sums, values)
                high = _sum_before(rows[k] + stop, sums, values)
                means[k, window, channel] = (high - low) / (stop - start)


@inlined
def _sum_before(step: int, sums: Array, values: Array) -> float:
    """The first and last values go on beyond the ends."""
    if step < 0:
        return step * values[0]
    if step > len(values):
        return sums[-1] + (step - len(values)) * values[-1]
    return sums[step]
