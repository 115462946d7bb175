"""Choose the cells and rows of a training table that a fit can use."""

from typing import NamedTuple

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Mask, Name
from kalmanlab.errors import InputError
from kalmanlab.reading.timing import TimeAxis
from kalmanlab.tables.bridges import (
    MOSTLY_FRESH,
    USUAL_BRIDGE,
    bridged,
    learn_bridges,
    with_states_held,
)
from kalmanlab.tables.gaussian.model import rows_of
from kalmanlab.tables.outliers import find_outliers
from kalmanlab.tables.policy import Roles
from kalmanlab.tables.publishing.faults import rows_in_words
from kalmanlab.tables.samples import may_cause
from kalmanlab.tables.training.holes import sampled_with
from kalmanlab.tables.training.spells import lasting_step, lone_spells
from kalmanlab.tables.wild import wild_cells
from kalmanlab.words import counted, listed, quoted

_ROWS_PER_COLUMN = 10


class Cells(NamedTuple):
    values: Array  # (rows, columns), with NaN where nothing is usable
    fresh: Mask  # which of them were read, and not held from an earlier row
    bridges: Array  # of each column
    pairs: Mask  # the rows that are complete, and followed one step later by a complete row


def without_wild_cells(
    values: Array, names: tuple[Name, ...], roles: Roles
) -> tuple[Array, list[str]]:
    """The values with NaN for each wild cell, and a sentence for each column that had any."""
    wild, real = find_outliers(values, names, roles["public"], roles["private"], roles["inputs"])
    tame = np.where(wild, np.nan, values)
    public = {quoted(name): tame[:, names.index(name)] for name in roles["public"]}
    sentences = [
        f"{_on_far_cells(names[k], values[:, k], real[:, k], 'cell')} They go with a "
        f"{'public' if names[k] in roles['private'] else 'private'} column, so the fit takes them "
        "as real events. If they were faults, empty those cells."
        for k in np.flatnonzero(real.any(axis=0))
    ]
    for k in np.flatnonzero(wild.any(axis=0)):
        found = _on_far_cells(names[k], values[:, k], wild[:, k], "wild cell")
        sentences.append(f"{found} The fit takes such cells as missing.")
        if (wild[:, k] & ~wild_cells(values[:, k])).any():
            sentences[-1] += " If they are real stops, give the on/off state as an input."
        if names[k] not in roles["private"]:
            continue
        if showing := [name for name, column in public.items() if may_cause(column, wild[:, k])]:
            sentences[-1] += (
                f" But they show in {listed(showing)}, so they may be real events, which the "
                "release does not hide. To hide them, give a private column that is 1 in those "
                "rows and 0 in the others."
            )
    return tame, sentences


def usable_cells(
    readings: Array, names: tuple[Name, ...], roles: Roles, axis: TimeAxis, notes: list[str]
) -> Cells:
    bridges, known = learn_bridges(readings), with_states_held(readings)
    notes += _on_empty_cells(known, bridges, names, roles)
    values, pairs = _usable_steps(known, names, bridges, axis, notes)
    values, pairs, spells = _without_lone_spells(values, pairs, names, roles)
    spells += _on_lasting_steps(values, pairs, names, roles)
    doubts.warn(spells)
    notes += spells
    return Cells(values, ~np.isnan(known) & ~np.isnan(values), bridges, pairs)


def unmeasurable_sensors(
    cells: Cells, names: tuple[Name, ...], roles: Roles, notes: list[str]
) -> Mask:
    """Of the sensors, the unpublished ones that are `sampled_with` a private column."""
    used = rows_of(cells.pairs)
    read = dict(zip(names, np.where(cells.fresh, cells.values, np.nan)[used].T, strict=True))
    found = [
        name
        for name in roles["sensors"]
        if name not in roles["public"]
        and any(sampled_with(~np.isnan(read[name]), read[secret]) for secret in roles["private"])
    ]
    notes += [
        f"Sensor {quoted(name)} is not read: it reports when a quickly changing private column is "
        "noted, so what it would hide in between cannot be measured."
        for name in found
    ]
    return np.array([name in found for name in roles["sensors"]])


def _on_far_cells(name: Name, column: Array, cells: Mask, noun: str) -> str:
    rows = np.flatnonzero(cells)
    found = listed([f"{value:g}" for value in np.unique(column[rows])])
    return (
        f"Column {quoted(name)} has {counted(len(rows), noun)}, far from all its other values: "
        f"{found} in {rows_in_words(rows)}."
    )


def _on_empty_cells(
    values: Array, bridges: Array, names: tuple[Name, ...], roles: Roles
) -> list[str]:
    sentences = []
    for name, known, bridge in zip(names, (~np.isnan(values)).sum(axis=0), bridges, strict=True):
        if name in roles["private"] and known < MOSTLY_FRESH * len(values):
            sentences.append(
                f"Column {quoted(name)} is known in {known:,} of {len(values):,} rows. An empty "
                "cell is taken as unknown, so fill in any that means 0 or off."
            )
        elif bridge > USUAL_BRIDGE:
            sentences.append(
                f"Column {quoted(name)} reports seldom, so each reading stands for up to "
                f"{bridge:,.0f} rows."
            )
    return sentences


def _usable_steps(
    values: Array, names: tuple[Name, ...], bridges: Array, axis: TimeAxis, notes: list[str]
) -> tuple[Array, Mask]:
    """The values, held if they must be, and their `Cells.pairs`."""
    regular = np.ones(len(values) - 1, bool)
    regular[np.concatenate([axis.gaps, axis.repeats, axis.disorder]) - 1] = False

    def complete_pairs() -> Mask:
        complete = np.isnan(values).sum(axis=1) == 0
        return regular & complete[:-1] & complete[1:]

    missing, needed = np.isnan(values).sum(axis=0), _ROWS_PER_COLUMN * len(names)
    if missing.any() and complete_pairs().sum() < max(needed, regular.sum() / 10):
        values = bridged(values, bridges)
        notes.append(
            "Few rows are complete, so each reading was held over the empty cells after it."
        )
    pairs = complete_pairs()
    if pairs.sum() < needed:
        emptiest = f" Column {quoted(names[missing.argmax()])} has {missing.max():,} empty cells."
        raise InputError(
            f"table has {counted(pairs.sum(), 'step')} from one complete row to the next; "
            f"{len(names)} columns need at least {needed}.{emptiest if missing.any() else ''}"
        )
    if skipped := len(pairs) - pairs.sum():
        notes.append(
            f"The fit skipped {counted(skipped, 'step')} at missing cells or uneven times."
        )
    return values, pairs


def _without_lone_spells(
    values: Array, pairs: Mask, names: tuple[Name, ...], roles: Roles
) -> tuple[Array, Mask, list[str]]:
    """The values and usable steps outside `lone_spells`, and a sentence for each of those."""
    used, public = np.flatnonzero(rows_of(pairs)), roles["public"]
    blocks = (
        values[:, [*map(names.index, group)]][used]
        for group in (public, roles["private"] + roles["inputs"])
    )
    out, sentences = np.zeros(len(values), bool), []
    for name, spell in zip(public, lone_spells(*blocks).T, strict=True):
        if spell.any():
            rows = np.arange(used[spell][0], used[spell][-1] + 1)
            out[rows] = True
            sentences.append(
                f"One spell holds most of the variance of {quoted(name)}: {rows_in_words(rows)}. "
                "The fit leaves it out, so the promise does not cover another like it."
            )
    return np.where(out[:, None], np.nan, values), pairs & ~out[:-1] & ~out[1:], sentences


def _on_lasting_steps(
    values: Array, pairs: Mask, names: tuple[Name, ...], roles: Roles
) -> list[str]:
    """A sentence for each public column's `lasting_step`, unless it has a likely cause."""
    used, sentences = np.flatnonzero(rows_of(pairs)), []
    columns = dict(zip(names, values[used].T, strict=True))
    for name in roles["public"]:
        if (step := lasting_step(columns[name])) is None:
            continue
        after = np.arange(len(used)) >= step
        if not any(may_cause(columns[each], after) for each in roles["private"] + roles["inputs"]):
            sentences.append(
                f"Column {quoted(name)} jumps to a new level in {rows_in_words(used[[step]])}. The "
                "promised accuracy mostly counts that one step, and the noise may drown the rest. "
                "If the sensor or its units changed, train on the rows from there on."
            )
    return sentences
