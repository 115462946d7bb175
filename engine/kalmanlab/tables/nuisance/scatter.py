"""Take out of a series quick noise that a plain mean removes badly.

A hum passes the sharp edges of a window, and noise with long tails drags its mean about. Either
drowns a regression on moving averages, but not someone who smooths in a way that suits it.
"""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.series import interpolated

_WIDTHS = (15, 61, 241)  # rows
_FEWEST_WINDOWS = 10  # in the series, for variances to be compared
_MOST_LEFT = 0.5  # of a column's variance. Weaker noise hides little
_MOST_OF_MEAN = 0.85  # of the variance that a plain mean leaves. Normal noise gives 1
_CROWD = 0.2  # of a window's values, which may be all that were not replaced at random
_MODES_PER_WINDOW = 8  # and straight lines between them


def without_scatter(series: Array, published: int) -> Iterator[Array]:
    """The series smoothed over each width at which that calms one of the first `published`.

    A missing cell stays NaN.
    """
    public, others = np.hsplit(interpolated(series), [published])
    for width in _WIDTHS:
        if len(series) >= _FEWEST_WINDOWS * width:
            calm = np.column_stack([_calmest(column, width) for column in public.T])
            if (calm != public).any():
                calm = np.column_stack([calm, *(_calmest(column, width) for column in others.T)])
                yield np.where(np.isnan(series), np.nan, calm)


def _calmest(column: Array, width: int) -> Array:
    """These smoothers pass the same slow signal, so the steadiest has the least noise."""
    from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d

    plain = uniform_filter1d(column, width).var()
    if plain >= _MOST_LEFT * column.var():
        return column
    # This bell passes as much white noise as the plain mean does.
    bell = gaussian_filter1d(column, width / (2 * np.sqrt(np.pi)))
    best = min([bell, median_filter(column, width), _running_mode(column, width)], key=np.var)
    return best if 0 < best.var() < _MOST_OF_MEAN * plain else column


def _running_mode(column: Array, width: int) -> Array:
    """The middle of the values that lie closest together in each window."""
    rows = np.arange(0, len(column), max(1, width // _MODES_PER_WINDOW))
    padded, crowd = np.pad(column, width // 2, "reflect"), int(_CROWD * width)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(padded, width)[rows])
    first = np.argmin(windows[:, crowd:] - windows[:, :-crowd], axis=1)
    modes = windows[np.arange(len(rows)), first + crowd // 2]
    return np.interp(np.arange(len(column)), rows, modes)
