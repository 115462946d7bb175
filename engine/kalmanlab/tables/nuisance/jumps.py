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
    """The series less the jumps of its first `published` columns, where that helps.

    `fit` gives the R² of each secret from some of those, and so chooses what counts as a jump.
    """
    steps = np.diff(series, axis=0, prepend=series[:1])
    sizes = np.abs(steps[:, :published])
    sizes /= sizes.max(axis=0).clip(1e-12)
    tries = [*map(_tries, sizes.T)]
    dropped = np.zeros(steps.shape, bool)
    for k, own in enumerate(tries):
        if (jumps := _most_masking(own, steps[:, [k]], dropped[:, [k]], fit)) is not None:
            # In a column that does not jump, to drop steps would only add a random walk.
            power, usual = (np.mean(steps[rows] ** 2, axis=0) for rows in (jumps, ~jumps))
            dropped |= np.outer(jumps, power > _SHARED * usual)
    if published > 1 and any(tries):
        # A secret may show only in a difference of columns, which must then lose the same rows.
        of_any = _tries(sizes[:, [*map(bool, tries)]].max(axis=1))
        jumps = _most_masking(of_any, steps[:, :published], dropped[:, :published], fit)
        dropped = dropped if jumps is None else jumps[:, None]
    return _added_up(steps * ~dropped) if dropped.any() else None


def _tries(sizes: Array) -> list[Mask]:
    """The sets of rows that could be jumps, from steps' sizes as shares of the greatest."""
    distinct = {jumps.sum(): jumps for jumps in sizes > _SIZES[:, None]}
    return [
        jumps
        for jumps in distinct.values()
        if jumps.mean() <= _MOST_ROWS and sizes[jumps] @ sizes[jumps] > _LEAST_POWER * sizes @ sizes
    ]


def _most_masking(
    tries: list[Mask], steps: Array, dropped: Mask, fit: Callable[[Array], Array]
) -> Mask | None:
    """The try without which the steps tell most, if clearly more than without those `dropped`."""
    if not tries:
        return None
    before = fit(_added_up(steps * ~dropped))
    gains = [np.max(fit(_added_up(steps * ~jumps[:, None])) - before) for jumps in tries]
    return tries[np.argmax(gains)] if max(gains) > _LEAST_GAIN else None


def _added_up(steps: Array) -> Array:
    series = np.cumsum(steps, axis=0)
    return np.asarray(series - series.mean(axis=0))
