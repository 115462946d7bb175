"""The compiled loops under the window means of `series`, which a search takes thousands of."""

from kalmanlab.checks import Array, Rows
from kalmanlab.compiling import entry_point


@entry_point
def fill_sums(sums: Array, series: Array, first: int) -> None:
    """Fill `sums` with the running totals from step `first`. The end values go on beyond them."""
    for channel in range(series.shape[1]):
        total = 0.0
        for k in range(1, len(sums)):
            total += series[min(max(first + k - 1, 0), len(series) - 1), channel]
            sums[k, channel] = total


@entry_point
def fill_means(means: Array, sums: Array, rows: Rows, starts: Rows, stops: Rows) -> None:
    """Fill `means`, (rows, windows, channels), from the sums before each step."""
    for k in range(len(rows)):
        for window in range(len(starts)):
            start, stop = rows[k] + starts[window], rows[k] + stops[window]
            for channel in range(sums.shape[1]):
                total = sums[stop, channel] - sums[start, channel]
                means[k, window, channel] = total / (stop - start)
