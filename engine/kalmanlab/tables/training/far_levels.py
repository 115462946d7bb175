"""Name a far value that the fit believes, although it may be a fault."""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.dropouts import far_level, interruptions, is_brief, is_rare
from kalmanlab.tables.policy import Roles
from kalmanlab.tables.publishing.faults import rows_in_words
from kalmanlab.tables.samples import may_cause
from kalmanlab.tables.series import is_routine
from kalmanlab.tables.training.idle import IF_FAULTY
from kalmanlab.words import quoted


def on_far_levels(values: Array, names: tuple[Name, ...], roles: Roles) -> Iterator[str]:
    """A private column or an input may take any value, and so may what goes with one."""
    columns, guarded = dict(zip(names, values.T, strict=True)), roles["private"] + roles["inputs"]
    for name, column in columns.items():
        if name in guarded:
            continue
        cells = _unlike_a_state(column) & (name in roles["public"])
        if not cells.any():
            cells = interruptions(column)
            is_caused = any(may_cause(columns[each], cells) for each in guarded)
            is_lasting = not is_brief(cells) and not is_brief(~cells)
            cells &= not is_caused and not (is_lasting and is_routine(cells, column[:, None]))
        if cells.any():
            yield (
                f"Column {quoted(name)} is {column[cells][0]:g}, far from all its other values, in "
                f"{rows_in_words(np.flatnonzero(cells))}. The fit believes it. {IF_FAULTY}"
            )


def _unlike_a_state(column: Array) -> Mask:
    """The cells at a far level, unless it is both common and lasting."""
    cells = far_level(column)
    return cells & (is_rare(cells, column) or is_brief(cells))
