"""A private column: which of its values an attacker is given, and which are to be guessed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.samples import has_rare_events
from kalmanlab.tables.series import subsampled
from kalmanlab.tables.tails import percentiles, unlike_its_ranks

# Of each block. Rows that follow each other are so alike that more add only time.
_MOST_ROWS = 6000
# The fold of each stretch of time. Stretches are long, or a row's neighbours would give it away.
_LATER_FOLDS = np.array([0, 1, 0, 1])
_SERIES_FOLDS = np.array([0, 1, 2, 1, 2, 0, 2, 0, 1])  # in no cycle, which could match the day's
_LEARNABLE = 0.1  # of its variance. With less, even a copy of the secret can score near 0

Folds = list[tuple[Mask, Mask]]  # the rows that are known, and those then guessed


@dataclass(frozen=True, eq=False)
class Secret:
    """The true `values` at some `rows` of one or two blocks of these `sizes`, laid end to end.

    The `folds` guess each of the `scored` rows once. Rows that are not scored are always known.
    `labels` says in words which are known. If it has rare events, `in_full` is the same secret at
    all its rows, since a sample would hold hardly any.
    """

    sizes: tuple[int, ...]
    rows: Rows
    values: Array
    scored: Mask
    folds: Folds
    labels: str
    unit: str
    in_full: "Secret | None" = None

    @classmethod
    def in_later_block(cls, earlier: Array, later: Array, unit: str = "") -> "Secret":
        """The attacker has the earlier values, and also every other quarter of the later ones."""
        labels = "given the earlier true values and half of the later ones"

        def at_most(count: int) -> Secret:
            first, second = _usable(earlier, count), _usable(later, count)
            rows = np.concatenate([first, len(earlier) + second])
            values, scored = np.concatenate([earlier, later])[rows], rows >= len(earlier)
            fold = np.concatenate([np.full(len(first), -1), _dealt(second, _LATER_FOLDS)])
            halves = [(fold != k, fold == k) for k in np.unique(_LATER_FOLDS)]
            return cls((len(earlier), len(later)), rows, values, scored, halves, labels, unit)

        return at_most(_MOST_ROWS)._beside(at_most(len(earlier) + len(later)))

    @classmethod
    def in_one_series(cls, truth: Array, unit: str = "") -> "Secret":
        """The attacker has the values of six ninths of the series, and guesses the other three."""
        labels = "given two thirds of the true values"

        def at_most(count: int) -> Secret:
            rows = _usable(truth, count)
            fold, scored = _dealt(rows, _SERIES_FOLDS), np.ones(len(rows), bool)
            thirds = [(fold != k, fold == k) for k in np.unique(fold)]
            return cls((len(truth),), rows, truth[rows], scored, thirds, labels, unit)

        return at_most(2 * _MOST_ROWS)._beside(at_most(len(truth)))

    def _beside(self, in_full: "Secret") -> "Secret":
        return replace(self, in_full=in_full) if has_rare_events(in_full.values) else self

    def guesses(self, learn: Callable[[Mask, Mask], Array]) -> Array:
        """What `learn(known, hidden)` gives over the folds, in the order of the scored rows."""
        order = np.argsort(np.concatenate([np.flatnonzero(hidden) for _, hidden in self.folds]))
        return np.concatenate([learn(*fold) for fold in self.folds])[order]

    def means(self, among: Mask | bool = True) -> Array:
        """The guesses that need no release: the mean of the known values, or of some of them."""
        return self.guesses(
            lambda known, hidden: np.full(hidden.sum(), self.values[known & among].mean())
        )

    @property
    def rows_by_block(self) -> list[Rows]:
        """`rows`, each counted from the start of its own block."""
        starts = np.cumsum([0, *self.sizes[:-1]])
        parts = np.split(self.rows, np.searchsorted(self.rows, starts[1:]))
        return [part - start for part, start in zip(parts, starts, strict=True)]

    @cached_property
    def by_rank(self) -> "Secret | None":
        """The same secret as percentiles, if a few far values could swamp its own R²."""
        if not unlike_its_ranks(self.values):
            return None
        return replace(
            self, values=percentiles(self.values), unit="percentile points", in_full=None
        )

    @property
    def is_learnable(self) -> bool:
        """Whether every fold's known values show enough of how the secret varies."""
        least = min(self.values[known].var() for known, _ in self.folds)
        return bool(least >= _LEARNABLE * self.values.var())

    @cached_property
    def varies(self) -> bool:
        return bool(np.ptp(self.values[self.scored]) > 0)


def _usable(truth: Array, most: int) -> Rows:
    return subsampled(np.flatnonzero(~np.isnan(truth)), most)


def _dealt(rows: Rows, folds: Rows) -> Rows:
    """Each row's fold, when the rows are cut into as many equal stretches as `folds` has."""
    return folds[np.arange(len(rows)) * len(folds) // len(rows)]
