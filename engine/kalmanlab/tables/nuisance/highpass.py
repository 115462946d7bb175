"""The quick swings of a series, by which a nuisance signal is fitted and judged."""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.masking import running_means

_LEAST_SHARE = 0.05  # that is predicted in other rows. Less is often chance, and masks little
# Fits go by the swings about a running mean, as slow drift would be fitted mostly by chance.
_SWINGS = np.array([10.0])


def clear_r_squared(errors: Array, centred: Array) -> Array:
    """The R² that goes with these sums of squared errors, or 0 if it is slight."""
    share = 1 - (errors + 1e-12) / (np.sum(centred**2, axis=0) + 1e-12)
    return np.where(share < _LEAST_SHARE, 0, share)


def smoothed(series: Array, time_constant: Array) -> Array:
    return running_means(series, time_constant, series[0, :, None])[..., 0]


def highpassed(series: Array) -> Array:
    return series - smoothed(series, _SWINGS)
