"""Design on a log whose secret was only noted now and then, or whose sensors often stood still.

Stale or imputed values understate a leak, so it is also measured at the rows where the secret is
fresh, and at those of them where the sensors are not idle.
"""

from collections.abc import Callable, Iterator

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.bridges import MOSTLY_FRESH
from kalmanlab.tables.design.trials import NonlinearScores, Trials
from kalmanlab.tables.series import forward_filled, subsampled, z_scores

_FEWEST_FRESH = 24  # rows: two for each block of a trial
_LEAST_ACTIVE, _PLENTY = 0.25, 100  # of the fresh rows, or so many: fewer fit too much by chance
_MOST_FITTED = 8000  # rows
_RIDGES = np.logspace(-2, 1, 4)  # per row


def labelled_rows(fresh: Mask, idle: Mask) -> Rows:
    """The narrowest of the `_subsets` at which every private column is fresh, or else every row."""
    subsets = [rows for _, rows in _subsets(fresh.min(axis=1, keepdims=True), idle)]
    return subsets[-1] if subsets else np.arange(len(fresh))


def imputed_secrets(private: Array, fresh: Mask, idle: Mask, means: Array) -> Array:
    """Move stale and idle rows as the sensors suggest, or a design would miss a quick secret."""
    features, private = means.reshape(len(means), -1), private.copy()
    for k, known in dict(_subsets(fresh, idle)).items():
        from sklearn.linear_model import RidgeCV

        rows = subsampled(known, _MOST_FITTED)
        guess = RidgeCV(len(rows) * _RIDGES).fit(features[rows], private[rows, k]).predict(features)
        errors = np.full(len(guess), np.nan)
        errors[known] = private[known, k] - guess[known]
        private[:, k] = z_scores(guess + forward_filled(errors[:, None])[:, 0])
    return private


class SparseLabelTrials:
    """`Trials` on all the rows, on the `fresh` ones, and on those less the `idle`: the highest."""

    def __init__(
        self, private: Array, fresh: Mask, idle: Mask, trials: Callable[[Array, Rows], Trials]
    ) -> None:
        self._all = trials(private, np.arange(len(private)))
        self._own = [(k, trials(private[:, [k]], rows)) for k, rows in _subsets(fresh, idle)]

    def linear(self, signal: Array, N: Array, groups: Mask) -> Array:
        return self._highest(lambda each: each.linear(signal, N, groups))

    def nonlinear(
        self, signal: Array, N: Array, tick: Callable[[], None], seen: Mask | None = None
    ) -> NonlinearScores:
        return NonlinearScores(*self._highest(lambda each: each.nonlinear(signal, N, tick, seen)))

    def envelope(self, signal: Array, N: Array, tick: Callable[[], None]) -> Array:
        return self._highest(lambda each: each.envelope(signal, N, tick))

    def _highest(self, score: Callable[[Trials], Array | NonlinearScores]) -> Array:
        scores = np.array(score(self._all))
        for k, trials in self._own:
            scores[..., [k]] = np.maximum(scores[..., [k]], score(trials))
        return scores


def _subsets(fresh: Mask, idle: Mask) -> Iterator[tuple[int, Rows]]:
    """Each column's fresh rows, then those that are not idle, if they differ enough and suffice."""
    for k, column in enumerate(fresh.T):
        if _FEWEST_FRESH <= column.sum() < MOSTLY_FRESH * len(column):
            yield k, np.flatnonzero(column)
        rows = np.flatnonzero(column & ~idle)
        needed = np.clip(_LEAST_ACTIVE * column.sum(), _FEWEST_FRESH, _PLENTY)
        if needed <= len(rows) < MOSTLY_FRESH * column.sum():
            yield k, rows
