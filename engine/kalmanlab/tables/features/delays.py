"""Find a secret that shows at a sharp delay, as it does at the far end of a pipe.

An attacker's windows widen with distance, so they would blur it away.
"""

from collections.abc import Sequence

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.features.windows import REACH, lag_features, linear_features
from kalmanlab.tables.regression import residuals
from kalmanlab.tables.samples import independent_samples
from kalmanlab.tables.series import window_means

_MOST_DELAYS = 4
_SIDE = np.array([1, 2, 3, 5, 8, 14, 24, 41, 70])
_AROUND = np.concatenate([1 - _SIDE[::-1], _SIDE])
FARTHEST = REACH + int(_SIDE[-1])  # rows that `delayed_features` sees each way
_SINGLE_ROWS = 12  # each way
_WHITENING_LAGS = 4
_FALSE_ALARMS = 0.01  # the chance that noise has a peak worth trying, at any delay
_LEAST_GAIN = 0.01  # as a share of the secret's variance
_CHANCE = 15  # over the samples: the most of a residual that the best of all delays fits by luck
_FAINTEST = 1e-6  # of the strongest direction's variance


def delayed_features(series: Array, rows: Rows, delays: Sequence[int]) -> Array:
    """`linear_features`, and narrow windows again about each of the delays."""
    around = [window_means(series, rows, delay + _AROUND) for delay in delays]
    return np.hstack([linear_features(series, rows), *(x.reshape(len(rows), -1) for x in around)])


def event_features(series: Array, rows: Rows, delays: Sequence[int] = ()) -> Array:
    """`delayed_features`, and the single rows nearby, in which a brief event shows."""
    near = lag_features(series, rows, _SINGLE_ROWS)
    return np.hstack([delayed_features(series, rows, delays), near])


def find_delays(series: Array, rows: Rows, secrets: Array) -> list[int]:
    """By how many rows the series lags `secrets`, (rows, columns), where that adds to an attack."""
    from scipy.signal import correlate
    from scipy.stats import chi2

    # The peak that a white series passes by luck, per unit of the variance left to explain.
    lucky = chi2.isf(_FALSE_ALARMS / (2 * REACH + 1), series.shape[1]) * len(rows) / len(series)
    delays: list[int] = []
    surprises = np.pad(_whitened(series), ((REACH, REACH), (0, 0)))
    left = residuals(linear_features(series, rows), secrets)
    for k, secret in enumerate(secrets.T):
        while len(delays) < _MOST_DELAYS:
            unexplained = np.bincount(rows, left[:, k], len(series))[:, None]
            strength = np.sum(correlate(surprises, unexplained, "valid", "fft") ** 2, axis=1)
            before = left[:, k].var()
            if strength.max() <= lucky * before:
                break
            tried = [*delays, int(strength.argmax()) - REACH]
            after = residuals(delayed_features(series, rows, tried), secrets)
            chance = _CHANCE * before / independent_samples(left[:, k])
            if before - after[:, k].var() <= max(_LEAST_GAIN * secret.var(), chance):
                break
            delays, left = tried, after
    return delays


def _whitened(series: Array) -> Array:
    """What the last few rows do not foretell, as uncorrelated channels."""
    past = window_means(series, np.arange(len(series)), np.arange(-_WHITENING_LAGS, 1))
    new = residuals(past.reshape(len(series), -1), series)
    variances, directions = np.linalg.eigh(new.T @ new)
    return np.asarray(new @ directions / np.sqrt(variances.clip(_FAINTEST * variances[-1]) + 1e-12))
