"""Design on a log with many holes, such as one whose secret was only noted now and then.

Cutting the holes out would speed up time, and the noise would then be too quick for the real log.
So they are filled in. As stale or made-up values understate a leak, it is also measured at the rows
where the secret is fresh.
"""

from collections.abc import Callable, Iterator

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.bridges import MOSTLY_FRESH, rows_since
from kalmanlab.tables.columns import Mask, forward_filled, interpolated, thinned, z_scores
from kalmanlab.tables.features import REACH
from kalmanlab.tables.trials import LinearScores, NonlinearScores, Trials

_LONG_HOLE = 1 / 12  # of the rows. So few can be cut out without speeding up the rest
_MOST_CUT = 0.2  # the share of the other rows that may be cut out too
_MOST_ADDED = 1_000_000  # steps in the gaps, which bounds the memory
_FEWEST_FRESH = 24  # rows: two for each block of a trial
_TIMED = 2  # times as often as by chance
_QUICK = 0.5  # a correlation between one note of a secret and the next
_MOST_FITTED = 8000  # rows
_RIDGES = np.logspace(-2, 1, 4)  # per row


def timeline(complete: Mask, steps: Rows) -> tuple[Rows, Mask]:
    """The row that stands at each step of time, and whether it is a complete one in its own place.

    Each row lasts for its `steps`. Holes are cut out, unless they are brief, frequent and add up.
    """
    most = 1 + _MOST_ADDED // max(int(np.sum(steps > 1)), 1)
    rows = np.repeat(np.arange(len(steps)), np.minimum(steps, most))
    real = complete[rows] & in_own_place(rows)
    since, until = (rows_since(each[:, None], np.inf)[:, 0] for each in (real, real[::-1]))
    with_brief = since + until[::-1] <= _LONG_HOLE * len(rows)
    frequent = real.sum() < REACH * np.sum(since == 1)
    kept = with_brief if frequent and real.sum() < (1 - _MOST_CUT) * with_brief.sum() else real
    return rows[kept], real[kept]


def in_own_place(rows: Rows) -> Mask:
    """Which of a `timeline`'s rows were logged at that step, and are not repeated across a gap."""
    return np.diff(rows, prepend=-1) > 0


def filled_in(values: Array, rows: Rows) -> Array:
    """The values at a `timeline`'s rows, with a straight line across each hole."""
    return interpolated(np.where(in_own_place(rows)[:, None], values[rows], np.nan))


def telling_rows(fresh: Mask) -> Rows:
    """The fresh rows, unless they are nearly all, or too few to learn from: then every row."""
    is_patchy = _FEWEST_FRESH <= fresh.sum() < MOSTLY_FRESH * len(fresh)
    return np.flatnonzero(fresh | (not is_patchy))


def timed_with(sensor: Mask, secret: Array) -> bool:
    """Whether a sensor tends to be fresh when a quick secret is noted, which is NaN otherwise.

    What it cancels could then be measured only while it is fresh, and not once it is stale.
    """
    noted = ~np.isnan(secret)
    if sensor[noted].sum() <= _TIMED * sensor.mean() * noted.sum():
        return False
    notes = z_scores(secret[noted])
    return bool(notes[1:] @ notes[:-1] < _QUICK * len(notes))


def with_estimates(private: Array, fresh: Mask, means: Array) -> Array:
    """Move what is not fresh as the sensors suggest, or a design would miss a quick secret."""
    from sklearn.linear_model import RidgeCV

    features, private = means.reshape(len(means), -1), private.copy()
    for k, rows in _patchy_columns(fresh):
        rows = thinned(rows, _MOST_FITTED)
        guess = RidgeCV(len(rows) * _RIDGES).fit(features[rows], private[rows, k]).predict(features)
        errors = np.where(fresh[:, k], private[:, k] - guess, np.nan)
        private[:, k] = z_scores(guess + forward_filled(errors[:, None])[:, 0])
    return private


class PatchyTrials:
    """`Trials` on all the rows, and on those at which a private column is `fresh`: the higher."""

    def __init__(
        self, private: Array, fresh: Mask, trials: Callable[[Array, Rows], Trials]
    ) -> None:
        self._all = trials(private, np.arange(len(private)))
        self._own = {k: trials(private[:, [k]], rows) for k, rows in _patchy_columns(fresh)}

    def linear(self, signal: Array, N: Array) -> LinearScores:
        return LinearScores(*self._highest(lambda each: each.linear(signal, N)))

    def nonlinear(self, signal: Array, N: Array, tick: Callable[[], None]) -> NonlinearScores:
        return NonlinearScores(*self._highest(lambda each: each.nonlinear(signal, N, tick)))

    def rhythm(self, signal: Array, N: Array, tick: Callable[[], None]) -> Array:
        return np.asarray(self._highest(lambda each: (each.rhythm(signal, N, tick),))[0])

    def _highest(self, score: Callable[[Trials], tuple[Array, ...]]) -> Array:
        scores = np.array(score(self._all))
        for k, trials in self._own.items():
            scores[:, [k]] = np.maximum(scores[:, [k]], score(trials))
        return scores


def _patchy_columns(fresh: Mask) -> Iterator[tuple[int, Rows]]:
    for k, rows in enumerate(map(telling_rows, fresh.T)):
        if len(rows) < len(fresh):
            yield k, rows
