"""Attack a design by ridge regression on moving averages, inside the training rows.

A few days hold few independent draws of slow noise, so a single draw would flatter one design and
wrong the next. This attack takes the noise's exact covariance instead.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.features.delays import FARTHEST, delayed_features
from kalmanlab.tables.masking import running_means
from kalmanlab.tables.series import subsampled, window_means
from kalmanlab.tables.tails import with_clipped

_BLOCKS = 12  # of time, which are left out in turn
_PERIODS = 3  # in which an attacker refits
_MOST_ROWS = 8000
_LAGS = np.arange(4, 10)  # edges of single rows, which find oscillations that the windows blur
_RIDGE = 1e-3  # of each channel's variance
_FLOOR = 1e-10  # of its mean square, which keeps the normal matrix definite if a feature is flat
_DECAY = 4  # time constants, after which the variance left of an impulse is 0.03%


class LinearScores(NamedTuple):
    """A linear attack's R² on each private column, by the rows that it was fitted to."""

    same_rows: Array  # too high, by what it fits by chance
    other_rows: Array  # too low, by about as much
    same_period: Array  # refitted in each third, as one who has recent labels could


class LinearAttack:
    """The arguments are as in `Trials`."""

    def __init__(
        self,
        private: Array,
        time_constants: Array,
        delays: Sequence[int],
        scored: Rows,
        fineness: float = 1,
    ) -> None:
        self._delays, self._penalty = delays, _RIDGE * fineness
        self._rows = subsampled(scored, _MOST_ROWS)
        self._private = private[self._rows]
        impulse = np.zeros((int(_DECAY * time_constants.max()) + 2 * FARTHEST + 2, 1))
        impulse[FARTHEST + 1] = 1
        response = running_means(impulse, time_constants, np.zeros(1))[:, 0]
        seen = np.hstack(self._regressors(response, np.arange(len(response))))
        seen = seen.reshape(len(seen), -1, len(time_constants))
        self._noise = np.tensordot(seen, seen, (0, 0))  # of the features of each running mean

    def scores(self, signal: Array, N: Array, groups: Mask) -> Array:
        """The `LinearScores` of the columns that each group marks, as (groups, 3, private)."""
        distinct, places = np.unique(groups, axis=0, return_inverse=True)
        copies = [self._scores(each, N, distinct) for each in with_clipped(signal, self._rows)]
        return np.asarray(np.max(copies, axis=0)[places.ravel()])

    def _scores(self, signal: Array, N: Array, groups: Mask) -> Array:
        noise = np.tensordot(self._noise, np.tensordot(N, N, (1, 1)), ([1, 3], [1, 3]))
        noise = noise.swapaxes(1, 2).reshape(len(noise) * len(N), -1)
        columns = np.ones((len(self._rows), 1)), *self._regressors(signal, self._rows)
        blocks = (np.array_split(each, _BLOCKS) for each in (*columns, self._private))
        # One product for each block gives its sums, the features' moments, and theirs with q.
        moments = np.array([x.T @ x for x in map(np.hstack, zip(*blocks, strict=True))])
        features, secrets = slice(1, 1 + len(noise)), np.ones(self._private.shape[1], bool)
        moments[:, features, features] += moments[:, :1, :1] * noise
        kept = (np.r_[True, np.tile(group, len(self._noise)), secrets] for group in groups)
        return np.array(
            [_from_moments(_part(moments, each), len(secrets), self._penalty) for each in kept]
        )

    def _regressors(self, series: Array, rows: Rows) -> list[Array]:
        near = [window_means(series, rows, edges) for edges in (_LAGS, 1 - _LAGS[::-1])]
        far = delayed_features(series, rows, self._delays)
        return [far, *(each.reshape(len(rows), -1) for each in near)]


def _part(moments: Array, kept: Mask) -> Array:
    return moments if kept.all() else moments.compress(kept, 1).compress(kept, 2)


def _from_moments(moments: Array, secrets: int, penalty: float) -> LinearScores:
    """From each block's moments of a one, the features, and the private columns."""
    whole = moments.sum(axis=0)
    mean = whole[:-secrets] / whole[0, 0]
    variances = (mean.diagonal() - mean[0, :-secrets] ** 2).clip(0)
    ridge = penalty * variances + _FLOOR * mean.diagonal() + 1e-12
    mean_only = ridge[:1]
    periods = [each.sum(axis=0) for each in np.split(moments, _PERIODS)]

    def r_squared(pairs: Iterable[tuple[Array, Array]]) -> Array:
        gains = [[_gain(*pair, each, secrets) for each in (ridge, mean_only)] for pair in pairs]
        gain, base = np.sum(gains, axis=0)
        return np.asarray((gain - base) / np.maximum(whole.diagonal()[-secrets:] - base, 1e-12))

    return LinearScores(
        r_squared([(whole, whole)]),
        r_squared((whole - block, block) for block in moments),
        r_squared((period, period) for period in periods),
    )


def _gain(fitted: Array, scored: Array, ridge: Array, secrets: int) -> Array:
    """By how much a fit to the first `len(ridge)` regressors cuts the squared error elsewhere."""
    from scipy.linalg.lapack import dposv

    size = len(ridge)
    normal = fitted[:size, :size] + np.diag(fitted[0, 0] * ridge)
    w = dposv(normal.T, fitted[:size, -secrets:], lower=True, overwrite_a=True)[1]
    return np.asarray((w * (2 * scored[:size, -secrets:] - scored[:size, :size] @ w)).sum(axis=0))
