"""Find one value that stands apart from a column's others, but too little to be wild by itself.

A thermometer that drops to 0 now and then makes most of its column's variance, and the leak in the
other rows looks small. But a kettle or an open door gives such a value too.
"""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.features.windows import REACH
from kalmanlab.tables.series import count_runs, is_routine, share_explained, share_explained_nearby
from kalmanlab.tables.wild import CODE_SHARE, GAP, RESTING_SHARE

_BRIEF = 3  # rows in a run, on average. A real state, such as "off", lasts longer
_FEWEST_LEVELS = 5  # of the other cells. With fewer, a far value may be one more state
_BY_CHANCE = 30  # over the rows: the most of a column's variance that brief faults go with
_LATE_LINK = 0.03  # and more at a delay, since rare events coincide at one of so many
_SMOOTH = 0.2  # the mean squared step over the variance, at an autocorrelation of 0.9
_LEAP = 10  # of those steps, as a root mean square
_FEWEST_RUNS = 3  # a real peak does not come back to the very same value


def dropouts(column: Array, guarded: Array) -> Mask:
    """Brief `interruptions`, or far zeros that are rare too, if no `guarded` column goes along."""
    cells = interruptions(column)
    if not cells.any():
        cells = far_level(column) & (column == 0)
        cells &= is_rare(cells, column)
    is_fault = (
        cells.any()
        and is_brief(cells)
        and _is_minority(cells, column)
        # A heater that is off in every fourth row has a duty cycle.
        and (is_rare(cells, column) or not is_routine(cells, column[:, None]))
        and not any(_goes_along(each, cells) for each in guarded.T)
    )
    return cells & is_fault


def interruptions(column: Array) -> Mask:
    """The cells at a value that the column leaps to time and again, and carries on smoothly after.

    If they are the most, the other readings must come briefly, as a slow sensor's reports do.
    """
    for cells, others, gap in _ends(column):
        steps = np.abs(np.diff(column[others]))
        step = np.sqrt(np.mean(steps**2))
        # A coarse sensor seldom moves, so even its next level is many mean steps away.
        leap = max(_LEAP * step, GAP * np.median(steps[steps > 0]))
        leaps = step**2 < _SMOOTH * column[others].var() and gap > leap
        recurs = count_runs(cells[cells | others]) >= _FEWEST_RUNS
        if leaps and recurs and (_is_minority(cells, column) or is_brief(others)):
            return cells
    return np.zeros(len(column), bool)


def far_level(column: Array) -> Mask:
    """The cells at a value that is several ranges from all the others. At most one can be."""
    for cells, others, gap in _ends(column):
        if gap > GAP * np.ptp(column[others]) and _is_minority(cells, column):
            return cells
    return np.zeros(len(column), bool)


def is_rare(cells: Mask, column: Array) -> bool:
    return bool(cells.sum() <= CODE_SHARE * np.count_nonzero(~np.isnan(column)))


def is_brief(cells: Mask) -> bool:
    return bool(cells.sum() <= _BRIEF * count_runs(cells))


def _goes_along(guarded: Array, cells: Mask) -> bool:
    """A reading that is held in place of such a cell would mark the rows, and so give it away."""
    chance = _BY_CHANCE / len(cells)
    nearby = share_explained_nearby(guarded, cells, REACH)
    return share_explained(guarded, cells) >= chance or nearby > max(2 * chance, _LATE_LINK)


def _is_minority(cells: Mask, column: Array) -> bool:
    return bool(2 * cells.sum() < np.count_nonzero(~np.isnan(column)))


def _ends(column: Array) -> Iterator[tuple[Mask, Mask, float]]:
    """For the lowest and the highest value: its cells, the other readings, and the gap between.

    Where those mostly rest, an event may have any size.
    """
    read = ~np.isnan(column)
    levels, counts = np.unique(column[read], return_counts=True)
    for order in (slice(None), slice(None, None, -1)) * (len(levels) > _FEWEST_LEVELS):
        (end, nearest), others = levels[order][:2], counts[order][1:]
        if others.max() <= RESTING_SHARE * others.sum():
            yield column == end, read & (column != end), abs(end - nearest)
