"""Find where a sensor froze in the training rows, or an outage was filled in by a straight line.

Such rows tell nothing of the secret, so they make a leak look smaller than it will be once the
sensor works. They would also teach the guard that being stuck is healthy.
"""

from collections.abc import Callable

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.publishing.guard import SHORTEST_STUCK, resting_cells
from kalmanlab.tables.series import count_runs

_STRAIGHT = 1e-6  # the most that a step may differ from the last, in the column's deviations
_SHARP = 1e-4  # and the least, at the edge of a dropout
_LONGER = 10  # times than any other stretch. A weekend is under five nights
_LEAST_SHARE, _MOST_SHARE = 0.01, 0.75  # of the readings: in each stretch, and in all
_MOST_FAULTS = 2  # more stretches or rests may be a routine, such as a meter's nights
_MOST_IDLE = 50  # stretches
_NEARLY_ALL = 0.98  # of the readings. A column that moves in fewer may only mark an event
_SHORTEST_DROPOUT = 6  # steps
_MOVING_ALONE, _MOVING_TOGETHER = 4, 3  # rows on each side of one, which must all differ
_DROPPED_SHARE = 0.1  # of the readings. A coarse sensor's healthy pauses hold less
_USUAL_LEVEL = 0.2  # of the stretches, at one value
_APART = 0.1  # of the other readings' range


def stuck_cells(column: Array) -> Mask:
    """One or two stretches that are straight for far longer than the column otherwise is."""
    return _overlong_cells(column, np.full(_MOST_FAULTS, _MOST_SHARE), _in_a_state)


def idle_cells(column: Array) -> Mask:
    """Also those that a fit cannot leave out: too many, too long, or perhaps at a valve's limit."""
    shares = np.where(np.arange(_MOST_IDLE) < _MOST_FAULTS, _NEARLY_ALL, _MOST_SHARE)
    return _overlong_cells(column, shares, _surely_at_rest)


def dropout_rows(columns: Array) -> Mask:
    """Straight stretches of any length, in all these columns at once, amid brisk movement."""
    dropped, read = np.zeros(len(columns), bool), ~np.isnan(columns).any(axis=1)
    if _can_stick(columns[read]):
        dropped[read] = _dropouts(columns[read])
    return dropped


def _can_stick(x: Array) -> bool:
    """A running total may stand still for any time."""
    steps = np.diff(x, axis=0)
    return len(x) > SHORTEST_STUCK and bool(((steps < 0).any(0) & (steps > 0).any(0)).any())


def _overlong_cells(column: Array, shares: Array, rests: Callable[[Array], Mask]) -> Mask:
    """`shares` is the most of the readings that one stretch may hold, that two may, and so on."""
    stuck, read = np.zeros(len(column), bool), ~np.isnan(column)
    if _can_stick(column[read]):
        stuck[read] = _overlong(column[read], shares, rests(column[read]))
    return stuck


def _overlong(x: Array, shares: Array, at_rest: Mask) -> Mask:
    found = np.zeros(len(x), bool)
    starts, stops = _straight_stretches(x[:, None])
    lengths = np.where(at_rest[starts] & at_rest[stops - 1], 0, stops - starts)
    longest = np.argsort(-lengths)[: len(shares) + 1]
    top, following = lengths[longest[:-1]], lengths[longest[1:]]
    apart = top > np.maximum(_LONGER * following, max(SHORTEST_STUCK, _LEAST_SHARE * len(x)))
    apart &= top.cumsum() <= shares[: len(top)] * len(x)
    for k in longest[: np.flatnonzero(apart).max(initial=-1) + 1]:
        found[starts[k] : stops[k]] = True
    return found


def _dropouts(x: Array) -> Mask:
    """Once the brisk ones hold many rows, the others count too."""
    starts, stops = _straight_stretches(x)
    long = stops - starts > _SHORTEST_DROPOUT
    starts, stops, found = starts[long], stops[long], np.zeros(len(x), bool)
    if not long.any():
        return found
    # A fault freezes at any value, but a valve's limit or a lamp's 0 is the same each time.
    _, level, times = np.unique(x[starts], axis=0, return_inverse=True, return_counts=True)
    at_rest = np.all([*map(_in_a_state, x.T)], axis=0)
    unusual = times[level.ravel()] <= max(_MOST_FAULTS, _USUAL_LEVEL * len(starts))
    unusual &= ~(at_rest[starts] & at_rest[stops - 1])
    starts, stops = starts[unusual], stops[unusual]
    brisk = _is_brisk(x, starts, -1) & _is_brisk(x, stops - 1, 1)
    if np.sum(stops - starts, where=brisk) > _DROPPED_SHARE * len(x):
        for start, stop in zip(starts, stops, strict=True):
            found[start:stop] = True
    return found


def _is_brisk(x: Array, rows: Rows, direction: int) -> Mask:
    """Whether the few rows from each of these on all differ, and bend sharply.

    A coarse sensor only flickers around a pause, and a column that settles hardly bends.
    """
    count = _MOVING_ALONE if x.shape[1] == 1 else _MOVING_TOGETHER
    near = x[np.clip(rows[:, None] + direction * np.arange(count), 0, len(x) - 1)]
    first, second = np.triu_indices(count, 1)
    differ = (near[:, first] != near[:, second]).any(axis=2).all(axis=1)
    bend = np.abs(np.diff(near, 2, axis=1)[:, 0])
    return np.asarray(differ & (bend > _SHARP * x.std(axis=0)).any(axis=1))


def _straight_stretches(x: Array) -> tuple[Rows, Rows]:
    """Their starts and stops, in all the columns at once. Neighbours share the row of a bend."""
    bends = np.flatnonzero((np.abs(np.diff(x, 2, axis=0)) > _STRAIGHT * x.std(axis=0)).any(axis=1))
    return np.append(0, bends + 1), np.append(bends + 2, len(x))


def _in_a_state(x: Array) -> Mask:
    """The readings at a level such as "off". A 0 that stands apart, and is rare, is an outage."""
    if _is_usual(at_rest := resting_cells(x)):
        return at_rest
    low, high = x[~at_rest].min(), x[~at_rest].max()
    return at_rest & (np.abs(x - x.clip(low, high)) <= _APART * (high - low))


def _surely_at_rest(x: Array) -> Mask:
    """Those of them that recur, or are near 0. A sensor may also freeze at its peak."""
    at_rest = _in_a_state(x)
    return at_rest if _is_usual(at_rest) else at_rest & (np.abs(x) <= _APART * np.ptp(x))


def _is_usual(at_rest: Mask) -> bool:
    return bool(at_rest.all() or count_runs(at_rest) > _MOST_FAULTS)
