"""Take out of a series the jumps that are far greater than its secret's effect.

Large loads that switch on and off hold most of a meter's variance, but do not mask a small
one: an attacker sees where they switch, and adds up the other steps.
"""

from collections.abc import Callable

import numpy as np

from kalmanlab.checks import Array, Mask

_SIZES = 0.5 ** np.arange(1, 9)  # of the greatest step. Above each in turn, a step is a jump
_MOST_ROWS = 0.1  # as a share of all
_LEAST_POWER = 0.8  # the share of the squared steps that the jumps must hold
_LEAST_GAIN = 0.15  # in R². The other steps add up to a random walk, which fits much by chance


def without_jumps(series: Array, published: int, fit: Callable[[Array], Array]) -> Array | None:
    """The series less its steps where any of the first `published` columns jumps, if that helps.

    `fit` gives the R² of each secret from those columns, and so chooses what counts as a jump.
    """
    steps = np.diff(series, axis=0, prepend=series[:1])
    sizes = np.abs(steps[:, :published])
    sizes = (sizes / sizes.max(axis=0).clip(1e-12)).max(axis=1, initial=0)
    tries = {
        jumps.sum(): jumps
        for jumps in sizes > _SIZES[:, None]
        if jumps.mean() <= _MOST_ROWS and sizes[jumps] @ sizes[jumps] > _LEAST_POWER * sizes @ sizes
    }
    if not tries:
        return None

    def without(jumps: Mask, width: int | None = None) -> Array:
        left = np.cumsum(np.where(jumps[:, None], 0, steps[:, :width]), axis=0)
        return np.asarray(left - left.mean(axis=0))

    before, masks = fit(series[:, :published]), list(tries.values())
    gains = [np.max(fit(without(jumps, published)) - before) for jumps in masks]
    return without(masks[np.argmax(gains)]) if max(gains) > _LEAST_GAIN else None
