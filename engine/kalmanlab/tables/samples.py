"""How many independent samples a slowly changing series is worth."""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.series import z_scores

CORRELATION_TIMES_PER_SAMPLE = 5  # the ratio in a first-order process
_GAUSSIAN_KURTOSIS = 3


def correlation_time(series: Array) -> int:
    """The lag at which a series' autocorrelation has fallen to 0.7."""
    from scipy.signal import correlate

    centred = series - series.mean()
    lagged = correlate(centred, centred, method="fft")[len(series) - 1 :]
    return max(1, int(np.argmax(lagged < 0.7 * lagged[0])))


def independent_samples(series: Array) -> float:
    """A few rare events are a few samples, however many quiet rows lie between them."""
    rarity = max(np.mean(z_scores(series) ** 4) / _GAUSSIAN_KURTOSIS, 1)
    return float(len(series) / (CORRELATION_TIMES_PER_SAMPLE * correlation_time(series) * rarity))
