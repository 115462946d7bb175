"""Find where a sensor froze in the training rows, or an outage was filled in by a straight line.

Such rows tell nothing of the secret, so they make a leak look smaller than it will be once the
sensor works. They would also teach the guard that being stuck is healthy.
"""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.publishing.guard import SHORTEST_STUCK, resting_cells

_STRAIGHT = 1e-6  # the most that a step may differ from the last, in the column's deviations
_LONGER = 10  # times than any other stretch. A weekend is under five nights
_LEAST_SHARE, _MOST_SHARE = 0.01, 0.75  # of the readings: in each stretch, and in all
_MOST_FAULTS = 2  # more stretches or rests may be a routine, such as a meter's nights
_MOST_IDLE = 50
_APART = 0.1  # of the other readings' range
_CHANCE_LIKENESS = 0.25  # a squared correlation. An outage over a weekend can come near it


def stuck_cells(column: Array) -> Mask:
    """The one or two stretches that are straight for far longer than the column otherwise is."""
    stuck, read = np.zeros(len(column), bool), ~np.isnan(column)
    stuck[read] = _overlong(column[read], _MOST_FAULTS)
    return stuck


def idle_rows(columns: Array) -> Mask:
    """Where any column is in such a stretch, however many it has: faults, or perhaps a routine."""
    return np.asarray(np.any([_overlong(column, _MOST_IDLE) for column in columns.T], axis=0))


def may_cause(column: Array, stuck: Mask) -> bool:
    """Whether these cells go with a column so well that they may be its doing, and no fault."""
    return share_explained(column, stuck) > _CHANCE_LIKENESS


def share_explained(column: Array, rows: Mask) -> float:
    """The share of a column's variance that goes with being among these rows or not."""
    known = ~np.isnan(column)
    if not known.any():
        return 0.0
    a, b = (each[known] - each[known].mean() for each in (rows, column))
    return float((a @ b) ** 2 / ((a @ a) * (b @ b) or 1))


def _overlong(x: Array, most: int) -> Mask:
    found = np.zeros(len(x), bool)
    # A running total may stand still for any time.
    if len(x) <= SHORTEST_STUCK or (np.diff(x) >= 0).all():
        return found
    bends = np.flatnonzero(np.abs(np.diff(x, 2)) > _STRAIGHT * x.std()) + 1
    starts, stops = np.append(0, bends), np.append(bends, len(x) - 1) + 1
    at_rest = _in_a_state(x)
    lengths = np.where(at_rest[starts] & at_rest[stops - 1], 0, stops - starts)
    longest = np.argsort(-lengths)[: most + 1]
    top, following = lengths[longest[:-1]], lengths[longest[1:]]
    apart = top > np.maximum(_LONGER * following, max(SHORTEST_STUCK, _LEAST_SHARE * len(x)))
    apart &= top.cumsum() <= _MOST_SHARE * len(x)
    for k in longest[: np.flatnonzero(apart).max(initial=-1) + 1]:
        found[starts[k] : stops[k]] = True
    return found


def _in_a_state(x: Array) -> Mask:
    """The readings at a level such as "off". A 0 that stands apart, and is rare, is an outage."""
    at_rest = resting_cells(x)
    if at_rest.all() or np.sum(np.diff(at_rest.astype(int), prepend=0) > 0) > _MOST_FAULTS:
        return at_rest
    low, high = x[~at_rest].min(), x[~at_rest].max()
    return at_rest & (np.abs(x - x.clip(low, high)) <= _APART * (high - low))
