"""For how many rows a column's last reading stands in for the missing ones after it."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.series import forward_filled

USUAL_BRIDGE = 10  # rows. Longer, and a sensor could fail to cancel a change
_ROUTINE = 0.95  # the share of a column's intervals that are its way of reporting, and no outage
MOSTLY_FRESH = 0.9  # of the rows: with fewer readings, the held values blur a column
_FEW_REPEATS = 0.15  # of those expected by chance. A restart may log a state again


def learn_bridges(values: Array) -> Array:
    """Each column's bridge. One that reports less often than the rows come may miss one report.

    >>> hourly = np.where(np.arange(600) % 60, np.nan, 1)
    >>> learn_bridges(np.column_stack([hourly, np.ones(600)])).tolist()
    [119.0, 10.0]
    """
    routine = np.ones(values.shape[1])
    for k, column in enumerate(values.T):
        if (intervals := np.diff(np.flatnonzero(~np.isnan(column)))).size:
            share = 1 if _logs_changes(column) else _ROUTINE
            routine[k] = np.quantile(intervals, share, method="lower")
    return np.maximum(2 * routine - 1, USUAL_BRIDGE)


def missed_reports(column: Array) -> Mask:
    """The empty cells of a column that mostly reports in every row, and may always do so later.

    >>> missed_reports(np.array([1, 2, np.nan, 4, 5, 6])).tolist()
    [False, False, True, False, False, False]
    >>> missed_reports(np.array([1, np.nan, 3, np.nan, 5])).any().item()
    False
    """
    read = ~np.isnan(column)
    return np.asarray(~read & (2 * np.sum(read[1:] & read[:-1]) > read.sum()))


def with_states_held(values: Array) -> Array:
    """A column that is only logged when it changes is known in the rows between too."""
    states = np.array([*map(_logs_changes, values.T)])
    return bridged(values, learn_bridges(values) * states) if states.any() else values


def _logs_changes(column: Array) -> bool:
    """Whether readings hardly ever repeat the one before, though so few levels would by chance."""
    readings = column[~np.isnan(column)]
    if not 0 < len(readings) <= len(column) / 2:
        return False
    counts = np.unique(readings, return_counts=True)[1]
    by_chance = (counts * (counts - 1)).sum() / len(readings)
    return bool(np.sum(np.diff(readings) == 0) + 1 < _FEW_REPEATS * by_chance)


def bridged(values: Array, bridges: Array) -> Array:
    """The values with each reading held for its column's bridge, and NaN beyond that."""
    silent_for = rows_since(~np.isnan(values), np.inf)
    return np.where(silent_for <= bridges, forward_filled(values), np.nan)


def rows_since(events: Mask, before: Array | float) -> Array:
    """For each column, the rows since it was last True. `before` is that count a row earlier."""
    rows = np.arange(len(events), dtype=float)[:, None]
    return rows - np.maximum.accumulate(np.where(events, rows, -1 - before))


def read_together(fresh: Mask) -> Mask:
    """The rows in which all columns were read, but for those read under half as often as any."""
    counts = fresh.sum(axis=0)
    return np.asarray(fresh[:, 2 * counts >= counts.max()].all(axis=1))
