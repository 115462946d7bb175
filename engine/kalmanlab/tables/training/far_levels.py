"""Find one value that stands apart from a column's others, but too little to be wild by itself.

A thermometer that drops to 0 now and then makes most of its column's variance, and the leak in the
other rows looks small. But a kettle or an open door gives such a value too.
"""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.policy import Roles
from kalmanlab.tables.publishing.faults import rows_in_words
from kalmanlab.tables.series import count_runs, share_explained
from kalmanlab.tables.training.idle import IF_FAULTY
from kalmanlab.tables.wild import CODE_SHARE, GAP, RESTING_SHARE
from kalmanlab.words import quoted

_BRIEF = 3  # rows in a run, on average. A real state, such as "off", lasts longer
_FEWEST_LEVELS = 5  # of the other cells. With fewer, a far value may be one more state
_BY_CHANCE = 30  # over the rows: the most of a column's variance that brief faults go with


def zero_dropouts(tame: Array, names: tuple[Name, ...], roles: Roles) -> Mask:
    """The far zeros that are rare and brief, and go with no private column or input."""
    columns, guarded = dict(zip(names, tame.T, strict=True)), roles["private"] + roles["inputs"]
    found = np.zeros(tame.shape, bool)
    for k, (name, column) in enumerate(columns.items()):
        if name in guarded or not (zeros := column == 0).any():
            continue
        cells = zeros & _far_cells(column)
        if cells.any() and _is_rare(cells, column) and _is_brief(cells):
            links = (share_explained(columns[each], cells) for each in guarded)
            found[:, k] = cells & (max(links) < _BY_CHANCE / len(column))
    return found


def on_far_levels(values: Array, names: tuple[Name, ...], roles: Roles) -> Iterator[str]:
    """For the public columns. A value that is both common and lasting is plainly a state."""
    for name in roles["public"]:
        cells = _far_cells(column := values[:, names.index(name)])
        if cells.any() and (_is_rare(cells, column) or _is_brief(cells)):
            yield (
                f"Column {quoted(name)} is {column[cells][0]:g}, far from all its other values, in "
                f"{rows_in_words(np.flatnonzero(cells))}. The fit believes it. {IF_FAULTY}"
            )


def _far_cells(column: Array) -> Mask:
    """Those at the lowest or the highest level, if that stands apart. At most one of them can."""
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    for order in (slice(None), slice(None, None, -1)) * (len(levels) > _FEWEST_LEVELS):
        (end, nearest, farthest), others = levels[order][[0, 1, -1]], counts[order][1:]
        is_apart = abs(end - nearest) > GAP * abs(nearest - farthest)
        rests = others.max() > RESTING_SHARE * others.sum()
        if is_apart and not rests and 2 * others.sum() > counts.sum():
            return np.asarray(column == end)
    return np.zeros(len(column), bool)


def _is_rare(cells: Mask, column: Array) -> bool:
    return bool(cells.sum() <= CODE_SHARE * np.count_nonzero(~np.isnan(column)))


def _is_brief(cells: Mask) -> bool:
    return bool(cells.sum() <= _BRIEF * count_runs(cells))
