"""Prepare the training rows: find their times, and blank what must not steer a design."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.reading.timing import (
    TimeAxis,
    find_time_column,
    only_tells_time,
    require_forwards,
    time_axis,
)
from kalmanlab.tables.columns import Mask
from kalmanlab.tables.gaussian.model import rows_of
from kalmanlab.tables.policy import Roles
from kalmanlab.tables.publishing.faults import rows_in_words
from kalmanlab.tables.publishing.stamps import NUMBERS, read_stamps
from kalmanlab.tables.publishing.timeline import Timing
from kalmanlab.tables.spells import lone_spells
from kalmanlab.tables.wild import wild_cells
from kalmanlab.words import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_COARSE = 0.1  # of the rows sharing a time with the one before: the stamps are coarser than a step


def training_times(
    table: pd.DataFrame, roles: tuple[Name, ...], notes: list[str]
) -> tuple[Timing, TimeAxis]:
    """By the time column, or else by a DatetimeIndex."""
    import pandas as pd

    time = find_time_column(table, exclude=roles)
    if time is not None and not only_tells_time(table[time]):
        notes.append(f"{quoted(time)} does not run like a clock, so it is left out of the release.")
        time = None
    label, stamps = time, None if time is None else read_stamps(times := table[time])
    if stamps is None and table.index.dtype.kind in "mM":
        label, stamps = "index", read_stamps(times := table.index)
    if stamps is None:
        return Timing(time, None, False), TimeAxis()
    # Dates keep more digits than their seconds do.
    axis = time_axis(pd.DataFrame({label: stamps.times if stamps.text else times.array}), label)
    require_forwards(axis, len(table))
    timing = Timing(time, axis.dt, stamps.kind != NUMBERS)
    if len(axis.repeats) > _COARSE * len(table):
        notes.append("Many rows share their time, so the times of later rows will not be checked.")
        timing = replace(timing, dt=None)
    return timing, axis


def without_wild_cells(values: Array, names: tuple[Name, ...]) -> tuple[Array, list[str]]:
    """The values with NaN for each wild cell, and a sentence for each column that had any."""
    wild, sentences = wild_cells(values), []
    for k in np.flatnonzero(wild.any(axis=0)):
        rows = np.flatnonzero(wild[:, k])
        found = listed([f"{value:g}" for value in np.unique(values[rows, k])])
        sentences.append(
            f"Column {quoted(names[k])} has {counted(len(rows), 'wild cell')}, far from all its "
            f"other values: {found} in {rows_in_words(rows)}. The fit takes such cells as missing."
        )
    return np.where(wild, np.nan, values), sentences


def without_lone_spells(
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
