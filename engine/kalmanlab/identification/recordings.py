"""Recordings as users pass them, and the parts of them that the estimators read."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array, Rows, as_series
from kalmanlab.errors import InputError

Delays = tuple[int, ...]  # in steps, for each input

MOST_CHANNELS = 256

# Variances are squares, and they have to fit in a float.
_LARGEST = 1e140

# Costly steps read only this many stretches of the data, with this many rows in all.
_MOST_EXCERPTS = 16
_EXCERPT_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Recording:
    """Outputs and inputs with time first, and NaN in the gaps. Slicing cuts out a stretch."""

    y: Array
    u: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice) -> "Recording":
        return Recording(self.y[rows], self.u[rows])

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""
        return self.u.shape[1], self.y.shape[1]

    @property
    def channels(self) -> int:
        return sum(self.sizes)

    def joined(self) -> Array:
        """A new array with the inputs, then the outputs."""
        return np.hstack([self.u, self.y])

    def copy(self) -> "Recording":
        return Recording(self.y.copy(), self.u.copy())


class Adjusted(Recording):
    """A recording with its inputs delayed and its spikes missing, made up as its rows are read.

    Nothing as long as the recording is copied. Rows before its first repeat the first.
    """

    def __init__(self, source: Recording, delays: Delays, spikes: Rows, rows: range) -> None:
        vars(self).update(_source=source, _delays=delays, _spikes=spikes, _rows=rows)

    @staticmethod
    def of(source: Recording, delays: Delays, spikes: Rows, start: int) -> Recording:
        """From row `start`, which may be negative. `spikes` holds pairs (row, output)."""
        if start >= 0 and not any(delays) and not len(spikes):
            return source[start:]
        return Adjusted(source, delays, spikes, range(start, len(source)))

    _source: Recording
    _delays: Delays
    _spikes: Rows
    _rows: range

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: slice) -> Recording:
        return Adjusted(self._source, self._delays, self._spikes, self._rows[rows])

    @property
    def y(self) -> Array:
        y = self._source.y[np.arange(self._rows.start, self._rows.stop).clip(0)]
        rows, outputs = self._spikes.T
        inside = (rows >= self._rows.start) & (rows < self._rows.stop)
        y[rows[inside] - self._rows.start, outputs[inside]] = np.nan
        return y

    @property
    def u(self) -> Array:
        rows = np.arange(self._rows.start, self._rows.stop)[:, None] - np.array(self._delays, int)
        return np.take_along_axis(self._source.u, rows.clip(0), axis=0)

    @property
    def sizes(self) -> tuple[int, int]:
        return self._source.sizes


def as_recording(y: ArrayLike, u: ArrayLike | None, *, label: str = "") -> Recording:
    """Check one recording. `label` follows the names y and u in messages."""
    outputs = _as_channels(f"y{label}", y)
    inputs = np.zeros((len(outputs), 0)) if u is None else _as_channels(f"u{label}", u)
    if len(inputs) != len(outputs):
        raise InputError(
            f"y{label} has shape {outputs.shape} and u{label} has shape {inputs.shape}; "
            "expected as many rows in each: time comes first"
        )
    return Recording(outputs, inputs)


def as_recordings(runs: Iterable[tuple[ArrayLike, ArrayLike | None]]) -> list[Recording]:
    """Check several recordings of one system."""
    expected = "expected a list of pairs (y, u), with u = None if there are no inputs"
    if not isinstance(runs, Iterable):
        raise InputError(f"runs is a {type(runs).__name__}; {expected}")
    recordings: list[Recording] = []
    for index, run in enumerate(runs):
        if not isinstance(run, tuple | list) or len(run) != 2:
            raise InputError(f"runs[{index}] is not a pair; {expected}")
        recordings.append(as_recording(*run, label=f" of runs[{index}]"))
        first, last = ((r.y.shape[1], r.u.shape[1]) for r in (recordings[0], recordings[-1]))
        if last != first:
            raise InputError(
                f"runs[{index}] has {last[0]} output(s) and {last[1]} input(s); expected "
                f"{first[0]} and {first[1]}, as in runs[0]: time comes first"
            )
    if not recordings:
        raise InputError(f"runs is empty; {expected}")
    return recordings


def excerpts(recordings: list[Recording]) -> list[Recording]:
    """Copies of a few stretches spread over the data, or of all of it if it is short."""
    longest = _EXCERPT_ROWS // 2
    shortest = min(max(map(len, recordings)), longest) // 4
    stretches = [
        stretch
        for recording in recordings
        for parts in [-(-len(recording) // longest)]
        for k in range(parts)
        for stretch in [recording[k * len(recording) // parts : (k + 1) * len(recording) // parts]]
        if len(stretch) > shortest and not np.isnan(stretch.joined()).all(axis=0).any()
    ]
    if not stretches:
        return []
    count = min(len(stretches), _MOST_EXCERPTS, _EXCERPT_ROWS // max(map(len, stretches)))
    return [stretches[(2 * k + 1) * len(stretches) // (2 * count)].copy() for k in range(count)]


def interpolated(series: Array) -> Array:
    """A copy with straight lines across the gaps. A channel with no value at all becomes zero."""
    missing = np.isnan(series)
    if not missing.any():
        return series.copy(order="K")
    filled, time = np.nan_to_num(series), np.arange(len(series))
    for channel in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        seen = ~missing[:, channel]
        filled[:, channel] = np.interp(time, time[seen], series[seen, channel])
    return filled


def _as_channels(name: str, value: ArrayLike) -> Array:
    series = as_series(name, value, missing=True)
    steps, channels = series.shape
    if channels > min(steps, MOST_CHANNELS):
        raise InputError(
            f"{name} has shape {series.shape}; expected (steps, channels), with more steps than "
            f"channels and at most {MOST_CHANNELS} channels: time comes first"
        )
    if not channels and name.startswith("y"):
        raise InputError(f"{name} has shape {series.shape}; expected at least one channel")
    for channel, values in enumerate(series.T):
        peak = max(np.fmax.reduce(values), -np.fmin.reduce(values))
        if np.isnan(peak):
            raise InputError(f"{name} is NaN throughout channel {channel}; expected some values")
        if peak > _LARGEST or 0 < peak < 1 / _LARGEST:
            raise InputError(
                f"{name} peaks at {peak:.3g} in channel {channel}; expected a size from "
                f"{1 / _LARGEST:g} to {_LARGEST:g}: change its units"
            )
    return series
