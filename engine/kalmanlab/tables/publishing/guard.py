"""Tell which readings are not to be trusted, by what the training rows were like."""

from dataclasses import dataclass, field, replace

import numpy as np

from kalmanlab.checks import Array, Mask, Name, Rows
from kalmanlab.tables.bridges import USUAL_BRIDGE, rows_since
from kalmanlab.tables.masking import State
from kalmanlab.tables.publishing.faults import Faults
from kalmanlab.tables.records import ArrayRecord
from kalmanlab.tables.series import forward_filled
from kalmanlab.tables.stamps import DAY

_MARGIN = 2  # training ranges past either end: room for another season, but not for a code
_RUN_FACTOR = 4  # times the longest run of one value in training
SHORTEST_STUCK = 30  # rows. Any sensor with a coarse scale may repeat itself for fewer
_FEW_LEVELS = 8  # a column with no more values is a switch or a count, and may rest at any
_FLOOR_SHARE = 0.02  # of the rows, at a column's lowest or highest value, show that it rests there
_NEAR_FLOOR = 0.02  # of the range: standby power or a pilot light is still "off"
_HOLIDAY_SECONDS = 8 * DAY  # a week off, so that no healthy week looks stuck
_HOLIDAY_ROWS = 11_520  # where the step is not known: the same at a row a minute
_NO_DROPOUT = np.finfo(float).max  # a saved array must be finite

# A policy of format 1 knows only means and deviations.
_DEVIATIONS = 25  # an event in one row of 500 lies 22 deviations out
_UNKNOWN_RUN = 300  # rows, or a day if that is more: an empty room's CO2 can stand still all night


@dataclass(frozen=True, eq=False)
class Limits(ArrayRecord):
    """What a healthy reading is like. Each field has an entry for each sensor, then each input.

    Attributes
    ----------
    low, high
        A reading beyond these is out of range.
    floor, ceiling
        At or beyond these a column rests, as a lamp does at 0.
    longest_run, longest_rest
        For how many rows one value may last: in general, and where the column rests.
    longest_silence
        For how many rows a reading stands in for missing ones.
    dropout
        A value that was a fault in training, and so counts as out of range wherever it lies.
    """

    low: Array
    high: Array
    floor: Array
    ceiling: Array
    longest_run: Array
    longest_rest: Array
    longest_silence: Array = field(default_factory=lambda: np.array(USUAL_BRIDGE))
    dropout: Array = field(default_factory=lambda: np.array(_NO_DROPOUT))

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("longest_silence", "dropout"):
            if not (each := getattr(self, name)).ndim:
                vars(self)[name] = np.broadcast_to(each, self.low.shape)
        self._require_shapes(dict.fromkeys(vars(self), (self.low.size,)))


def learn_limits(values: Array, seconds: float | None, bridges: Array) -> Limits:
    """From training columns with no wild cells. `seconds` is their step, if that is known."""
    holiday = _HOLIDAY_SECONDS / seconds if seconds else _HOLIDAY_ROWS
    each = [_limits_of(column[~np.isnan(column)], holiday) for column in values.T]
    return Limits(*np.column_stack([each, bridges]).T)


def with_dropouts(limits: Limits, faults: Array) -> Limits:
    """From the training cells that were faults, with NaN for all the others."""
    unguarded = (faults >= limits.low) & (faults <= limits.high)
    return replace(limits, dropout=faults.min(axis=0, where=unguarded, initial=_NO_DROPOUT))


def resting_cells(column: Array) -> Mask:
    """Which readings of a training column are at a level where it rests."""
    _, _, floor, ceiling = _bounds_of(column)
    return _at_rest(column, floor, ceiling)


def longest_rests(values: Array, limits: Limits) -> Array:
    """The most rows for which each training column rested at one value: 0 if it never rests."""
    longest = np.zeros(values.shape[1])
    for k, column in enumerate(values.T):
        levels, runs = _runs(column[~np.isnan(column)])
        longest[k] = runs[_at_rest(levels, limits.floor[k], limits.ceiling[k])].max(initial=0)
    return longest


def assumed_limits(center: Array, scale: Array, is_input: Mask, dt: float) -> Limits:
    """For a policy that learned none. Any input may rest anywhere, and a sensor at or near 0."""
    low, high = center - _DEVIATIONS * scale, center + _DEVIATIONS * scale
    floor = np.where(center > 0, _NEAR_FLOOR * scale, low)
    day = DAY / dt if dt > 1 else 0  # Format 1 wrote 1 for a step that it did not know.
    runs = np.where(is_input, _HOLIDAY_ROWS, np.clip(day, _UNKNOWN_RUN, _HOLIDAY_ROWS))
    return Limits(low, high, floor, high, runs, np.full(len(low), _HOLIDAY_ROWS))


def _at_rest(values: Array, floor: Array | float, ceiling: Array | float) -> Mask:
    return np.asarray((values <= floor) | (values >= ceiling))


def _bounds_of(column: Array) -> tuple[float, float, float, float]:
    """Its `Limits` low, high, floor and ceiling."""
    least, most = column.min(), column.max()
    span = most - least
    low, high = least - _MARGIN * span, most + _MARGIN * span
    floor, ceiling = low, high
    if len(np.unique(column)) <= _FEW_LEVELS:
        floor = high
    elif np.mean(column == least) >= _FLOOR_SHARE or 0 <= least <= _NEAR_FLOOR * span:
        floor = least + _NEAR_FLOOR * span
    if np.mean(column == most) >= _FLOOR_SHARE:
        ceiling = most
    return low, high, floor, ceiling


def _limits_of(column: Array, holiday: float) -> tuple[float, ...]:
    low, high, floor, ceiling = _bounds_of(column)
    levels, runs = _runs(column)
    moving = ~_at_rest(levels, floor, ceiling)
    longest_run = max(SHORTEST_STUCK, _RUN_FACTOR * runs[moving].max(initial=0))
    longest_rest = max(longest_run, _RUN_FACTOR * runs.max(), round(holiday))
    return low, high, floor, ceiling, longest_run, longest_rest


def _runs(column: Array) -> tuple[Array, Rows]:
    """The value and the length of each run of equal readings."""
    starts = np.flatnonzero(np.diff(column, prepend=np.nan))
    return column[starts], np.diff(starts, append=len(column))


@dataclass(frozen=True, eq=False)
class Guard:
    """Blanks the readings that break their limits. Only the `watched` columns are named."""

    names: tuple[Name, ...]
    limits: Limits
    watched: Mask

    def start(self) -> State:
        return {name: np.zeros(len(self.names)) for name in ("value", "run", "missing_for")}

    def run(
        self, state: State, values: Array, rows: Rows, faults: Faults
    ) -> tuple[Array, Array, State]:
        """The values with NaN where untrusted, the rows that each has rested for, and the state."""
        limits, missing = self.limits, np.isnan(values)
        outside = (values < limits.low) | (values > limits.high) | (values == limits.dropout)
        values = np.where(outside, np.nan, values)
        read = ~np.isnan(values)
        latest = forward_filled(np.vstack([state["value"], values]))
        # A run counts readings, so that a stuck sensor is not excused by dropping out at times.
        count = np.cumsum(read, axis=0)
        changed = latest[1:] != latest[:-1]
        run = count - np.maximum.accumulate(np.where(changed, count - 1, -state["run"]))
        resting = _at_rest(values, limits.floor, limits.ceiling)
        stuck = read & (run > np.where(resting, limits.longest_rest, limits.longest_run))
        missing_for = rows_since(~missing, state["missing_for"])
        dead = missing_for > limits.longest_silence
        for k in np.flatnonzero(self.watched & (outside | stuck | dead).any(axis=0)):
            faults.add("out of range", self.names[k], rows[outside[:, k]])
            for fault, found, length in (("stuck", stuck, run), ("dead", dead, missing_for)):
                faults.add(fault, self.names[k], rows[found[:, k]], length[found[:, k], k])
        values[stuck] = np.nan
        after = {"value": latest[-1], "run": run[-1], "missing_for": missing_for[-1]}
        return values, np.where(resting & ~stuck, run, 0), after
