"""Sort a table's far cells into faults and real events, alike for a fit, an audit and a plot."""

from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.dropouts import dropouts
from kalmanlab.tables.events import real_events, shown_events
from kalmanlab.tables.wild import wild_cells

Group = tuple[Name, ...]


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
    causes = tame[:, guarded]
    for k in np.flatnonzero(~guarded):
        faults[:, k] |= dropouts(tame[:, k], causes) & ~events[:, k]
    return Outliers(faults, events)


def outliers_of_secrets(secrets: Array, seen: Array) -> Outliers:
    """Where the columns that may show their events are a release, and so hold no truth."""
    wild = wild_cells(secrets)
    events = shown_events(secrets, wild, seen)
    return Outliers(wild & ~events, events)
