"""The bounded share of the data on which models are refined."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.identification.recordings import Delays, Recording, interpolated
from kalmanlab.identification.regression import Summary
from kalmanlab.identification.response import spread
from kalmanlab.identification.windows import fold, windows

# Rows after a gap in the input, during which the response to its guessed values is left out.
_AFTER_GAP = 30


@dataclass(frozen=True, eq=False)
class Sample:
    """Stretches of the data end to end, with each channel centred and in units of its deviation.

    Attributes
    ----------
    y, u : (rows, outputs) and (rows, inputs)
        Only y has NaN.
    firsts : (stretches,)
        The row at which each stretch begins.
    counted : (rows,)
        Whether a row's error counts.
    at_rest : bool
        Each stretch begins in equilibrium with u = 0, so it has no initial state to fit.
    """

    y: Array
    u: Array
    firsts: Rows
    counted: Mask
    at_rest: bool
    y_level: Array
    y_scale: Array
    u_level: Array
    u_scale: Array

    @classmethod
    def of(cls, stretches: list[Recording], *, at_rest: bool) -> "Sample":
        y = np.vstack([stretch.y for stretch in stretches])
        u = np.vstack([interpolated(stretch.u) for stretch in stretches])
        firsts = np.cumsum([0, *map(len, stretches[:-1])])
        y_level, u_level = interpolated(y).mean(axis=0), u[0] if at_rest else u.mean(axis=0)
        y_scale, u_scale = spread(y), spread(u)
        y, u = (y - y_level) / y_scale, (u - u_level) / u_scale
        guessed = np.concatenate([np.isnan(stretch.u).any(axis=1) for stretch in stretches])
        counted = np.convolve(guessed, np.ones(_AFTER_GAP))[: len(y)] == 0
        counted |= counted.mean() < 0.25
        return cls(y, u, firsts, counted, at_rest, y_level, y_scale, u_level, u_scale)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def stretches(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([*self.firsts, len(self)])]

    @cached_property
    def first_of_row(self) -> Rows:
        return np.repeat(self.firsts, np.diff([*self.firsts, len(self)]))

    @cached_property
    def scored(self) -> Mask:
        """Which values of y were measured, and count."""
        return self.counted[:, None] & ~np.isnan(self.y)

    def delayed(self, delays: Delays) -> Array:
        """The inputs as they reach the plant. Before a stretch they keep their first value."""
        if not any(delays):
            return self.u
        rows = np.arange(len(self))[:, None] - np.array(delays, int)
        return np.take_along_axis(self.u, np.maximum(rows, self.first_of_row[:, None]), axis=0)

    def with_outputs(self, y: Array) -> "Sample":
        """With other outputs, given in the data's units."""
        return replace(self, y=(y - self.y_level) / self.y_scale)

    def part(self, rows: slice, delays: Delays) -> "Sample":
        """Some rows, with their inputs already delayed and their start unknown."""
        inside = self.firsts[(self.firsts > rows.start) & (self.firsts < rows.stop)] - rows.start
        y, u, counted = self.y[rows], self.delayed(delays)[rows], self.counted[rows]
        return replace(self, y=y, u=u, counted=counted, firsts=np.append(0, inside), at_rest=False)

    def summary_without(self, rows: slice, delays: Delays, like: Summary) -> Summary | None:
        """A summary of the other rows, in the data's units. None if they are too few."""
        y = np.where(self.without(rows).scored, self.y * self.y_scale + self.y_level, np.nan)
        series = np.hstack([self.delayed(delays) * self.u_scale + self.u_level, y])
        length = like.lags + 1
        tables = (windows(series[stretch], length) for stretch in self.stretches)
        factor, count = fold(tables, 1 + length * like.channels)
        if count < 1.25 * len(factor) + 2:
            return None
        made = Summary.of(factor, count, channels=like.channels, inputs=like.inputs, observed=1)
        return replace(made, feedthrough=like.feedthrough)

    def without(self, rows: slice | Rows) -> "Sample":
        counted = self.counted.copy()
        counted[rows] = False
        return replace(self, counted=counted)

    def after(self, delay: int) -> "Sample":
        """Without the rows that respond to inputs from before their stretch, which are unknown."""
        early = np.arange(len(self)) - self.first_of_row < delay
        return self if self.at_rest else self.without(np.flatnonzero(early))
