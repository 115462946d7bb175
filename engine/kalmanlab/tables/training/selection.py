"""Choose the sensors that tell most, when a table has too many."""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.linalg import correlation, gram


def forward_selection(values: Array, sensors: int, count: int) -> list[int]:
    """Pick among the first `sensors` columns, one at a time, what best explains the others."""
    known = ~np.isnan(values)
    mean = np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1)
    _, left = correlation(gram(np.where(known, values - mean, 0).T))
    chosen: list[int] = []
    for _ in range(count):
        own = np.maximum(left.diagonal()[:sensors], 1e-9)
        gain = (left[:sensors, sensors:] ** 2).sum(axis=1) / own
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        left = left - np.outer(left[best], left[best]) / own[best]
    return sorted(chosen)
