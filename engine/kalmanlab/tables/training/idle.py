"""Decide what a fit does with the stretches that `stuck` finds, and tell the user."""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.bridges import missed_reports
from kalmanlab.tables.policy import Roles
from kalmanlab.tables.publishing.faults import rows_in_words
from kalmanlab.tables.samples import may_cause
from kalmanlab.tables.series import is_routine
from kalmanlab.tables.training.stuck import dropout_rows, idle_cells, stuck_cells
from kalmanlab.words import listed, quoted

IF_FAULTY = "If it was a fault, empty those cells, or the promise may not hold."


def without_stuck_cells(
    values: Array, names: tuple[Name, ...], roles: Roles
) -> tuple[Array, list[str]]:
    """Blank and name them. A private column or an input may keep a value for any time."""
    values, sentences = values.copy(), []
    columns, guarded = dict(zip(names, values.T, strict=True)), roles["private"] + roles["inputs"]
    for name, column in columns.items():
        if name in guarded or not (stuck := stuck_cells(column)).any():
            continue
        found = _on_stuck_cells([name], stuck)
        if causes := [quoted(each) for each in guarded if may_cause(columns[each], stuck)]:
            sentences.append(
                f"{found} That goes with {listed(causes)}, so the fit believes it. {IF_FAULTY}"
            )
        else:
            column[stuck] = np.nan
            sentences.append(f"{found} The fit takes such cells as missing.")
    return values, sentences


def idle_rows(values: Array, names: tuple[Name, ...], roles: Roles) -> tuple[Mask, list[str]]:
    """The rows that are used but may understate a leak, and sentences on likely faults."""
    columns, guarded = dict(zip(names, values.T, strict=True)), roles["private"] + roles["inputs"]
    found, sentences = np.zeros(len(values), bool), []
    for group in _suspects(names, roles):
        block = np.where(found[:, None], np.nan, values[:, [*map(names.index, group)]])
        # Other columns have healthy pauses too, and matter less.
        is_target = bool({*group} & {*roles["public"], *roles["private"]})
        idle = dropout_rows(block) if is_target else np.zeros(len(values), bool)
        if len(group) == 1 and group[0] not in guarded:
            idle |= idle_cells(block[:, 0])
        if not idle.any():
            continue
        is_caused = any(may_cause(columns[each], idle) for each in guarded)
        if not is_caused and not is_routine(idle, block):
            sentences.append(f"{_on_stuck_cells(group, idle)} The fit believes it. {IF_FAULTY}")
        found |= idle & is_target
    if published := [name for name in roles["public"] if name in roles["sensors"]]:
        found |= np.all([missed_reports(columns[name]) for name in published], axis=0)
    return found, sentences


def _suspects(names: tuple[Name, ...], roles: Roles) -> Iterator[list[Name]]:
    """The columns that may stand still together: all of a logger's, and then each alone."""
    logged = [name for name in names if name not in roles["private"] + roles["inputs"]]
    if len(logged) > 1:
        yield logged
    yield from ([name] for name in names if name not in roles["inputs"])


def _on_stuck_cells(names: list[Name], stuck: Mask) -> str:
    which, rows = listed([*map(quoted, names)]), rows_in_words(np.flatnonzero(stuck))
    if len(names) > 1:
        return f"Columns {which} are all stuck, or run in straight lines, in {rows}."
    return f"Column {which} is stuck, or runs in a straight line, in {rows}."
