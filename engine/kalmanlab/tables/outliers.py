"""Sort a table's far cells into faults and real events, alike for a fit, an audit and a plot."""

from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.dropouts import dropouts
from kalmanlab.tables.events import real_events, shown_events
from kalmanlab.tables.regression import explained
from kalmanlab.tables.series import forward_filled
from kalmanlab.tables.wild import wild_cells

Group = tuple[Name, ...]

_COMPUTED = 0.99  # the R² on the other columns, as of a dew point, which copies their faults
_STOP_ROWS = 50_000  # are evidence enough, and each pair of columns is read


class Outliers(NamedTuple):
    faults: Mask
    events: Mask


def find_outliers(
    values: Array, names: Group, public: Group, private: Group, inputs: Group
) -> Outliers:
    """Those of (rows, columns), whose columns have these `names`."""
    shown, secret, guarded = (
        np.array([name in group for name in names]) for group in (public, private, private + inputs)
    )
    wild = wild_cells(values)
    events = real_events(values, wild, secret, shown)
    faults = wild & ~events
    tame = np.where(faults, np.nan, values)
    causes, dropped = tame[:, guarded], np.zeros(values.shape, bool)
    for k in np.flatnonzero(~guarded):
        dropped[:, k] = dropouts(tame[:, k], causes) & ~events[:, k]
    for k in np.flatnonzero(dropped.any(axis=0)):
        faults[:, k] |= dropped[:, k] & (not _is_real_stop(tame, dropped, int(k)))
    return Outliers(faults, events)


def outliers_of_secrets(secrets: Array, seen: Array) -> Outliers:
    """Where the columns that may show their events are a release, and so hold no truth."""
    wild = wild_cells(secrets)
    events = shown_events(secrets, wild, seen)
    return Outliers(wild & ~events, events)


def _is_real_stop(values: Array, dropped: Mask, k: int) -> bool:
    """Whether another column shows the `dropped` cells of column k, as power shows a jam."""
    first = max(int(dropped[:, k].argmax()) - _STOP_ROWS // 10, 0)
    values, dropped = values[first:][:_STOP_ROWS], dropped[first:][:_STOP_ROWS]
    read = np.where(dropped, np.nan, values)
    healthy = forward_filled(read)[~dropped.any(axis=1)]
    return any(
        shown_events(values[:, [k]], dropped[:, [k]], read[:, [j]]).any()
        and explained(np.delete(healthy, j, axis=1), healthy[:, j]) < _COMPUTED
        for j in range(values.shape[1])
        if j != k
    )
