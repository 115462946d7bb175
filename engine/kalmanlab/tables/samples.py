"""How many independent samples a slowly changing series is worth."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.features.windows import REACH
from kalmanlab.tables.series import share_explained, share_explained_nearby, z_scores

CORRELATION_TIMES_PER_SAMPLE = 5  # the ratio in a first-order process
_GAUSSIAN_KURTOSIS = 3
_RARE = 3  # times that, as of a switch that is on in a tenth of the rows
TELLING = 0.2  # of a secret's variance: what the usual `hide` allows
_BY_CHANCE = 4  # over its independent samples
_CHANCE_LIKENESS = 0.25  # a squared correlation. An outage over a weekend can come near it


def correlation_time(series: Array) -> int:
    """The lag at which a series' autocorrelation has fallen to 0.7."""
    from scipy.signal import correlate

    centred = series - series.mean()
    lagged = correlate(centred, centred, method="fft")[len(series) - 1 :]
    return max(1, int(np.argmax(lagged < 0.7 * lagged[0])))


def independent_samples(series: Array) -> float:
    """A few rare events are a few samples, however many quiet rows lie between them."""
    rows_per_sample = CORRELATION_TIMES_PER_SAMPLE * correlation_time(series) * _rarity(series)
    return len(series) / rows_per_sample


def has_rare_events(series: Array) -> bool:
    return _rarity(series) > _RARE


def telling_share(secret: Array) -> float:
    """The share of its variance above which a link to it matters, and is no chance."""
    return TELLING + _BY_CHANCE / independent_samples(secret)


def may_cause(column: Array, cells: Mask) -> bool:
    """Whether these cells go with a column so well that they may be its doing, and no fault."""
    return share_explained(column, cells) > _CHANCE_LIKENESS


def may_cause_nearby(column: Array, cells: Mask) -> bool:
    """`may_cause`, also at a delay or by the column's steps."""
    return (
        may_cause(column, cells) or share_explained_nearby(column, cells, REACH) > _CHANCE_LIKENESS
    )


def _rarity(series: Array) -> float:
    return max(float(np.mean(z_scores(series) ** 4)) / _GAUSSIAN_KURTOSIS, 1)
