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
_SHARED = 2  # times its usual squared step, from which another column is taken to jump along


def without_jumps(series: Array, published: int, fit: Callable[[Array], Array]) -> Array | None:
    """The series less the jumps of each of the first `published` columns, where that helps.

    `fit` gives the R² of each secret from one column, and so chooses what counts as a jump in it.
    """
    steps = np.diff(series, axis=0, prepend=series[:1])
    dropped = np.zeros(steps.shape, bool)
    for k in range(published):
        if (jumps := _masking_jumps(steps[:, [k]], fit)) is not None:
            # In a column that does not jump, to drop steps would only add a random walk.
            power, usual = (np.mean(steps[rows] ** 2, axis=0) for rows in (jumps, ~jumps))
            dropped |= np.outer(jumps, power > _SHARED * usual)
    return _added_up(steps * ~dropped) if dropped.any() else None


def _masking_jumps(steps: Array, fit: Callable[[Array], Array]) -> Mask | None:
    """The rows of one column's steps without which it tells most, if that is clearly more."""
    sizes = np.abs(steps[:, 0])
    tries = {
        jumps.sum(): jumps
        for jumps in sizes > _SIZES[:, None] * sizes.max()
        if jumps.mean() <= _MOST_ROWS and sizes[jumps] @ sizes[jumps] > _LEAST_POWER * sizes @ sizes
    }
    if not tries:
        return None
    before, masks = fit(_added_up(steps)), list(tries.values())
    gains = [np.max(fit(_added_up(steps * ~jumps[:, None])) - before) for jumps in masks]
    return masks[np.argmax(gains)] if max(gains) > _LEAST_GAIN else None


def _added_up(steps: Array) -> Array:
    series = np.cumsum(steps, axis=0)
    return np.asarray(series - series.mean(axis=0))
