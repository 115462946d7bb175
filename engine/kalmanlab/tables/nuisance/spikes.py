"""Take out of a series the spikes and dropouts that hold most of its variance.

They drown every regression, but mask nothing: an attacker sees which cells to skip.
"""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.dropouts import interruptions
from kalmanlab.tables.series import interpolated

_WINDOW = 61  # rows. Its median holds where a third of them are spikes, in runs of a few
_FAR = 4  # median deviations of the column, which is about three standard ones
_LEAST_POWER = 0.5  # of the column's variance. Weaker spikes are averaged away like any noise


def without_spikes(series: Array, published: int) -> Array | None:
    """The series less the spikes of its first `published` columns, if they have any.

    The other columns lose those in the same rows. A missing cell stays NaN.
    """
    spikes = np.column_stack([*map(_spikes, series.T[:published])])
    if not (rows := spikes.any(axis=1)).any():
        return None
    along = [_spikes(column) * rows for column in series.T[published:]]
    return np.asarray(series - np.column_stack([spikes, *along]))


def _spikes(column: Array) -> Array:
    """What to take from each cell: all that an interruption or a far cell departs by, or 0."""
    from scipy.ndimage import median_filter

    spikes, read = np.zeros(len(column)), ~np.isnan(column)
    if len(x := column[read]) > _WINDOW:
        calm = interpolated(np.where(interruptions(x), np.nan, x)[:, None])[:, 0]
        usual, spread = median_filter(calm, _WINDOW), np.median(np.abs(calm - np.median(calm)))
        calm = np.where(np.abs(calm - usual) > _FAR * spread, usual, calm)
        spikes[read] = (x - calm) * (calm.var() < (1 - _LEAST_POWER) * x.var())
    return spikes
