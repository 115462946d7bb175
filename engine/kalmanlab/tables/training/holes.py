"""Lay the rows of a log with many holes out in time.

Cutting the holes out would speed up time, and the noise would then be too quick for the real log.
So they are filled in.
"""

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.bridges import rows_since
from kalmanlab.tables.features.windows import REACH
from kalmanlab.tables.publishing.clock import LONGEST_GAP
from kalmanlab.tables.series import interpolated_from, z_scores

_LONG_HOLE = 1 / 12  # of the rows. So few can be cut out without speeding up the rest
_MOST_CUT = 0.2  # the share of the other rows that may be cut out too
_MOST_ADDED = 1_000_000  # steps in the gaps, which bounds the memory
_TIMED = 2  # times as often as by chance
_QUICK = 0.5  # a correlation between one note of a secret and the next


def timeline(complete: Mask, steps: Rows) -> tuple[Rows, Mask]:
    """The row that stands at each step of time, and whether it is a complete one in its own place.

    Each row lasts for its `steps`. Holes are cut out, unless they are brief, frequent and add up.
    """
    most = min(LONGEST_GAP, 1 + _MOST_ADDED // max(int(np.sum(steps > 1)), 1))
    rows = np.repeat(np.arange(len(steps)), np.minimum(steps, most))
    real = complete[rows] & is_logged(rows)
    since, until = (rows_since(each[:, None], np.inf)[:, 0] for each in (real, real[::-1]))
    with_brief = since + until[::-1] <= _LONG_HOLE * len(rows)
    frequent = real.sum() < REACH * np.sum(since == 1)
    kept = with_brief if frequent and real.sum() < (1 - _MOST_CUT) * with_brief.sum() else real
    return rows[kept], real[kept]


def is_logged(rows: Rows) -> Mask:
    """Which of a `timeline`'s rows were logged at that step, and are not repeated across a gap."""
    return np.diff(rows, prepend=-1) > 0


def filled_in(values: Array, rows: Rows) -> Array:
    """The values at a `timeline`'s rows, with a straight line across each hole."""
    return interpolated_from(values[rows], is_logged(rows))


def sampled_with(sensor: Mask, secret: Array) -> bool:
    """Whether a sensor tends to be fresh when a quick secret is noted, which is NaN otherwise.

    What it cancels could then be measured only while it is fresh, and not once it is stale.
    """
    noted = ~np.isnan(secret)
    if sensor[noted].sum() <= _TIMED * sensor.mean() * noted.sum():
        return False
    notes = z_scores(secret[noted])
    return bool(notes[1:] @ notes[:-1] < _QUICK * len(notes))
