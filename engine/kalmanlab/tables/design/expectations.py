"""From a design's scores inside the training rows to what can be expected on later ones."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.design.linear_attack import LinearScores

_PERIODS = 6  # whose accuracies give the range
# A design suits its training rows best. Measured shifts of the low, expected and high R² on later
# rows, in units of R² (1 - R²) / √samples.
_SHIFTS = np.array([-13, -2.5, 3])

# On real logs, later attacks seldom passed this share of the score of an attacker who is refitted
# in each period and scored there.
_REFITTED = 0.8
# Of the leak that a release removes with next to no noise, this share came back on later rows.
_COMES_BACK = 0.6
_LITTLE_NOISE = 0.03  # as a share of the release's variance
# The refitted score is also high by chance, so it counts for at most this many times what the other
# attacks found in the design that hides nothing.
_MOST_GROWTH = 3
_FINER = 1.12  # for attackers with finer features than these


def expected_leak(linear: Array, nonlinear: Array, noisiness: Array, samples: Array) -> Array:
    """Low, expected and high, as (designs, private, 3). The first design hides nothing.

    `noisiness` is the slow noise's share of each release's variance, over all its columns. Quick
    noise, as masks an envelope, is averaged away and so covers no slip in a cancellation.
    """
    same_rows, other_rows, same_period = linear.transpose(1, 0, 2)
    found = np.maximum((same_rows + other_rows) / 2, nonlinear)
    removed = np.maximum(same_period[0] - same_period, 0)
    # A stricter design with less noise has smoothed its signal away, and cancels no more finely.
    noisiness = np.maximum.accumulate(noisiness)
    back = _COMES_BACK * np.exp(-noisiness / _LITTLE_NOISE)[:, None] * removed
    feared = np.minimum(_REFITTED * (same_period + back), _MOST_GROWTH * found[0])
    expected, luck = np.maximum.reduce([same_rows, _FINER * found, feared]), 1 / np.sqrt(samples)
    return np.stack([found - luck, expected, expected + luck], axis=-1).clip(0, 1)


def outweighs(nonlinear: Array, linear: LinearScores) -> Mask:
    """For each private column, whether this score counts for more than the linear ones."""
    return _FINER * nonlinear > np.maximum(linear.same_rows, _REFITTED * linear.same_period)


def training_accuracy(
    signal: Array, noise_variance: Array, public: Array, by_inputs: Array
) -> tuple[Array, Array]:
    """Each public column's R² in all the rows, (public,), and in each period, (public, periods)."""
    error, total = (
        np.array([period.mean(axis=0) for period in np.array_split(each, _PERIODS)]).T
        for each in ((signal - public) ** 2 + noise_variance, public**2 + by_inputs + 1e-12)
    )
    return 1 - error.sum(axis=1) / total.sum(axis=1), 1 - error / total


def expected_accuracy(overall: Array, by_period: Array, samples: float) -> Array:
    """Low, expected and high, as (designs, public, 3)."""
    in_training = np.stack([by_period.min(axis=-1), overall, by_period.max(axis=-1)], axis=-1)
    kept = overall.clip(0, 1)[..., None]
    return (in_training + _SHIFTS * kept * (1 - kept) / np.sqrt(samples)).clip([-1, 0, 0], 1)
