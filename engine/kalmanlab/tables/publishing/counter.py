"""Recognise the rows that were sent before by their readings.

With no times, an increasing integer index counts the rows; with any other, their positions do.
Since fresh frames may each start at 0, the readings of the first row and of the latest ones must
agree as well. With times, the readings only show whether the clock has started again.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Name, Rows
from kalmanlab.tables.columns import readings
from kalmanlab.tables.masking import State
from kalmanlab.tables.publishing.pipeline import BLOCK

if TYPE_CHECKING:
    import pandas as pd

_REMEMBERED = 64  # rows: enough that a few mended cells do not make an old table look new
_CONVINCING = 3  # different rows that agree. A quiet room may well repeat fewer by chance
_EMPTY = 1.2345e308  # stands for a missing cell, as a saved state holds only finite numbers
_ADVICE = "so nothing is sent. If its rows are new, give them times or an index that counts on."


def start(columns: int) -> State:
    """Each of `rows` is a label or a time, then the readings. The first `count` are in use."""
    return {"rows": np.zeros((_REMEMBERED, 1 + columns)), "count": np.zeros(1)}


def count_rows(
    state: State, table: pd.DataFrame, names: tuple[Name, ...], most: int
) -> tuple[int, list[str], State]:
    """How many rows at the start were sent before, any doubt of that, and the state afterwards.

    The rows after the first `most` are known to be new, however well quiet readings agree.
    """
    import pandas as pd

    index = table.index
    if not (index.dtype.kind in "iu" and index.is_monotonic_increasing and index.is_unique):
        index = pd.RangeIndex(len(table))
    known = _known(state)
    labels, cells = known[:, 0], known[:, 1:]
    sent, cautions = 0, []
    if len(known) and index[0] <= labels[-1]:
        places = index.get_indexer(labels.astype(np.int64))
        shared = cells[places >= 0]
        agree = shared[(_cells(table, names, places[places >= 0]) == shared).all(axis=1)]
        sent = index.slice_locs(None, int(labels[-1]))[1]
        matches = 2 * len(agree) > len(shared) or (not len(shared) and index[0] > labels[0])
        if matches and sent <= most:
            if index[-1] < labels[-1]:
                cautions = [f"By its index, the table ends before the last row sent, {_ADVICE}"]
            elif index[0] == 0 and sent == len(table) and not _convincing(agree):
                cautions = [f"The table has the index and the readings of rows sent, {_ADVICE}"]
        else:
            sent, known = _overlap(table.iloc[:most], names, cells[1:]), known[:0]
    rows = np.arange(max(sent if len(known) else 0, len(table) - _REMEMBERED), len(table))
    if not len(known):
        rows = np.union1d([0], rows)
    new = np.column_stack([index[rows].to_numpy(float), _cells(table, names, rows)])
    known = np.vstack([known, new])
    return sent, cautions, _as_state(np.vstack([known[:1], known[1:][1 - _REMEMBERED :]]))


def with_times(
    state: State, table: pd.DataFrame, names: tuple[Name, ...], times: Array, sent: int
) -> State:
    """The state once the rest of a table with times is sent."""
    rows = np.arange(max(sent, len(table) - _REMEMBERED), len(table))
    rows = rows[~np.isnan(times[rows])]
    new = np.column_stack([times[rows], _cells(table, names, rows)])
    return _as_state(np.vstack([_known(state), new])[-_REMEMBERED:])


def contradicts(state: State, table: pd.DataFrame, names: tuple[Name, ...], times: Array) -> bool:
    """Whether most of the first rows, which have these times, differ from those remembered."""
    known = _known(state)
    rows = np.flatnonzero(np.isin(times, known[:, 0]))[-_REMEMBERED:]
    cells = np.column_stack([times[rows], _cells(table, names, rows)])[:, None]
    # Resampling leaves a file's first cells empty, where the file before held a reading.
    with np.errstate(over="ignore"):
        alike = np.isclose(cells, known) | (cells == _EMPTY) | (known == _EMPTY)
    differ = ~(alike.all(axis=2) & (cells[..., 0] == known[:, 0])).any(axis=1)
    return bool(len(rows) >= _CONVINCING and 2 * differ.sum() > len(rows))


def _known(state: State) -> Array:
    return state["rows"][: int(state["count"][0])]


def _as_state(known: Array) -> State:
    padded = np.pad(known, ((0, _REMEMBERED - len(known)), (0, 0)))
    return {"rows": padded, "count": np.array([len(known)], float)}


def _overlap(table: pd.DataFrame, names: tuple[Name, ...], latest: Array) -> int:
    """The rows up to where the latest ones recur, as in a sliding window that is numbered anew."""
    if not _convincing(latest):
        return 0
    for first in range(0, len(table), BLOCK):
        rows = np.arange(max(first - len(latest), 0), min(first + BLOCK, len(table)))
        cells = _cells(table, names, rows)
        for stop in np.flatnonzero((cells == latest[-1]).all(axis=1) & (rows >= first)) + 1:
            tail = latest[-stop:]
            if np.array_equal(cells[stop - len(tail) : stop], tail) and _convincing(tail):
                return int(rows[0] + stop)
    return 0


def _convincing(rows: Array) -> bool:
    return len(np.unique(rows, axis=0)) >= _CONVINCING


def _cells(table: pd.DataFrame, names: tuple[Name, ...], rows: Rows) -> Array:
    return np.nan_to_num(readings(table, names, rows), nan=_EMPTY)
