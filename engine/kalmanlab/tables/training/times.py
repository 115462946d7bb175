"""Find the times of the training rows."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Name, Rows
from kalmanlab.errors import InputError
from kalmanlab.reading.timing import (
    TimeAxis,
    find_time_column,
    holds_times_of_day,
    is_time_name,
    require_forwards,
    time_axis,
)
from kalmanlab.tables.columns import one_column
from kalmanlab.tables.publishing.timeline import Timing
from kalmanlab.tables.series import forward_filled, share_explained, whole_steps
from kalmanlab.tables.spacing import on_spacing, spacing, spacing_tells
from kalmanlab.tables.stamps import DAY, NUMBERS, holds_dates, index_dates, read_stamps, stalls
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_SHARED = 0.1  # of the rows. If more have another's time, the times do not tell rows apart
_SHUFFLED = (0.25, 0.75)  # the share of steps that go backwards. Mishaps give less, reversal more
_FEWEST_STEPS = 20  # from which that share means anything
_NEARBY = 10  # rows. Those that merely arrive out of turn leap less far
# Of a secret's variance. A clock that fails for one working day of five explains a fifth by chance.
_TELLING, _DECISIVE = 0.1, 0.5
_MOST_STATES = 12  # a secret with more levels may change at every new reading, as any clock does
_BARE_DATE = re.compile(r"\s*\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\s*")
_NO_TIMES_LEFT = (
    "With no times, a job cannot tell for sure which rows it has sent. If that is a clock with "
    "faults, train on rows where it runs."
)
_UNREADABLE = (
    "cannot be read, so they only label the rows: gaps and order are not checked. Write them as "
    "2025-07-10 19:20:00, with a zone only as an offset such as +02:00."
)
_NEEDS_ORDER = "The promise holds only if they are in the order of time."
_RECURS = (
    "The same period comes more than once. If the rows are copies, the promise is too sure. If "
    "they are of several places, publish each on its own."
)


def training_times(
    table: pd.DataFrame, roles: tuple[Name, ...], secrets: Array, notes: list[str]
) -> tuple[Timing, TimeAxis, Rows]:
    """By the time column, or else by dates in the index. Last, the steps after each row."""
    import pandas as pd

    time, telltales = _time_column(table, roles, secrets, notes)
    label, stamps = time, None if time is None else read_stamps(times := one_column(table, time))
    if stamps is None and (index := index_dates(table)) is not None:
        label, stamps = "index", read_stamps(times := index)
    if stamps is not None and np.isnan(stamps.times).all():
        _caution(f"The times in {quoted(label)} {_UNREADABLE}", notes)
        stamps = None
    steps = np.ones(len(table), np.intp)
    if stamps is None:
        if table.index.dtype.kind in "iu" and _are_shuffled(table.index.to_numpy(float)):
            doubts.warn([f"By their index, the rows are shuffled. {_NEEDS_ORDER}"])
        return Timing(time, None, False, telltales), TimeAxis(), steps
    order = _unswapped(stamps.times, label) if _are_shuffled(stamps.times) else slice(None)
    stamps = replace(stamps, times=stamps.times[order])
    # Dates keep more digits than their seconds do.
    exact = stamps.times if stamps.text else times.array[order]
    axis = time_axis(pd.DataFrame({label: exact}), label)
    require_forwards(axis, len(table))
    timing = Timing(time, axis.dt, stamps.kind != NUMBERS, telltales)
    known = stamps.times[~np.isnan(stamps.times)]
    if (shared := len(known) - len(np.unique(known))) > _SHARED * len(table):
        notes.append("Many rows share their time, so gaps and the rate will not be checked.")
        if shared - len(axis.repeats) > _SHARED * len(table):
            _caution(_RECURS, notes)
        if timing.dated and not (known % DAY).any():
            _name_times_of_day(table, (*roles, time), notes)
        timing, axis = replace(timing, dt=None), replace(axis, repeats=axis.repeats[:0])
    if timing.dt:
        spans = np.diff(stamps.times)[axis.gaps - 1] / timing.dt
        steps[axis.gaps - 1] = whole_steps(spans)
    return timing, axis, steps


def name_telling_spacing(
    table: pd.DataFrame,
    time: Name | None,
    private: tuple[Name, ...],
    secrets: Array,
    notes: list[str],
) -> None:
    steps = spacing(table, time)
    for name, secret in zip(private, secrets.T, strict=True):
        if spacing_tells(steps, secret):
            _caution(on_spacing(name), notes)


def _unswapped(times: Array, label: Name | None) -> Rows:
    """The order that gives the true steps, if rows only arrived out of turn."""
    order, known = np.arange(len(times)), np.flatnonzero(~np.isnan(times))
    order[known] = known[times[known].argsort(kind="stable")]
    lead = f"By {quoted(label)},"
    if np.median(np.abs(order - np.arange(len(times)))[known]) > _NEARBY:
        raise InputError(f"{lead} the rows are shuffled; expected them sorted by time")
    doubts.warn([f"{lead} many rows have swapped places. {_NEEDS_ORDER}"])
    return order


def _time_column(
    table: pd.DataFrame, roles: tuple[Name, ...], secrets: Array, notes: list[str]
) -> tuple[Name | None, tuple[Name, ...]]:
    """The first that looks like time and tells nothing else, and all those that may tell more."""
    telltales = tuple(
        name
        for name, column in table.items()
        if isinstance(name, Name) and name not in roles
        if (is_time_name(name) or holds_dates(column)) and _may_tell(column, secrets)
    )
    time = find_time_column(table, exclude=roles + telltales)
    if (first := find_time_column(table, exclude=roles)) != time:
        note = f"{quoted(first)} does not run like a clock, so it is left out of the release."
        notes.append(note)
        doubts.warn([f"{note} {_NO_TIMES_LEFT}"] * (time is None and index_dates(table) is None))
    # Bare dates in text tell nothing, and the reader gives their name to the joined times.
    remembered = (n for n in telltales if not _BARE_DATE.fullmatch(str(table[n].iloc[0])))
    return time, tuple(dict.fromkeys(remembered))


def _may_tell(column: pd.Series, secrets: Array) -> bool:
    if (runs := stalls(column)) is None or _moves_with(column, secrets):
        return True
    silent = (runs > 0) | column.isna().to_numpy()
    episodes = silent * np.cumsum(~silent) + silent
    longest = episodes == np.bincount(episodes, silent).argmax()
    return any(
        share_explained(secret, silent) > _DECISIVE
        or share_explained(secret[~longest], silent[~longest]) > _TELLING
        for secret in secrets.T
    )


def _moves_with(column: pd.Series, secrets: Array) -> bool:
    """Whether it moves when a secret changes its state, and mostly stands still."""
    if (stamps := read_stamps(column)) is None or stamps.are_days:
        return False
    moves = np.diff(forward_filled(stamps.times[:, None])[:, 0]) != 0
    states = (each for each in secrets.T if len(np.unique(each)) <= _MOST_STATES)
    changes = (np.abs(np.sign(np.diff(each))) for each in states)
    return bool(moves.mean() < 0.5) and any(share_explained(c, moves) > _DECISIVE for c in changes)


def _name_times_of_day(
    table: pd.DataFrame, used: tuple[Name | None, ...], notes: list[str]
) -> None:
    for name, column in table.items():
        if name not in used and holds_times_of_day(column):
            _caution(
                f"The times of day in {quoted(name)} are not read, and are left out of the "
                "release. Join them to the dates, as read_table does.",
                notes,
            )


def _caution(sentence: str, notes: list[str]) -> None:
    notes.append(sentence)
    doubts.warn([sentence])


def _are_shuffled(times: Array) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    steps = steps[steps != 0]
    return bool(len(steps) >= _FEWEST_STEPS and _SHUFFLED[0] < np.mean(steps < 0) < _SHUFFLED[1])
