"""Find the one spell or step, such as a meter's bad day, that holds most of a column's variance.

A design that kept such a spell accurately would have to drown all the ordinary rows in noise. And
one event gives no reason to expect another.
"""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.series import z_scores

_PIECES = 400  # of the rows, at whose edges a spell may start and end
# Of the rows, and of any guarded column's variance: no more leak than this can go unmeasured.
_MOST_LEFT_OUT = 0.15
_FAR = 5  # the other rows' deviations, as a root mean square. Slow weather stays under it
_DOMINANT = 3  # the factor by which it raises the variance
_IN_ONE_STEP = 0.75  # of the variance


def lone_spells(public: Array, guarded: Array) -> Mask:
    """Each public column's spell, as (rows, public), unless a `guarded` column is unusual then."""
    spells = np.zeros(public.shape, bool)
    parts = np.column_stack([np.ones(len(public)), z_scores(guarded) ** 2])
    for k, column in enumerate(public.T):
        spell = _lone_spell(column)
        out = spell | spells.any(axis=1)
        if (parts[out].sum(axis=0) <= _MOST_LEFT_OUT * parts.sum(axis=0)).all():
            spells[:, k] = spell & np.ptp(public[~out], axis=0).all()
    return spells


def lasting_step(column: Array) -> int | None:
    """The first row at a new level, if one sudden change of level holds most of the variance.

    >>> lasting_step(np.array([20.0, 21, 20, 21, 68, 70, 68])), lasting_step(np.arange(7.0))
    (4, None)
    """
    x, before = z_scores(column), np.arange(1, len(column))
    shares = np.cumsum(x)[:-1] ** 2 / (before * before[::-1])
    row = 1 + int(shares.argmax())
    is_sudden = 2 * abs(x[row] - x[row - 1]) > abs(x[row:].mean() - x[:row].mean())
    return row if is_sudden and shares.max() > _IN_ONE_STEP else None


def _lone_spell(column: Array) -> Mask:
    x = z_scores(column)
    start, stop = _loudest_stretch(x)
    spell = np.zeros(len(x), bool)
    spell[start:stop] = True
    level, variance = x[~spell].mean(), x[~spell].var()
    far = np.mean((x[spell] - level) ** 2) > _FAR**2 * variance
    # One that lasts to the end may be how the column is from now on.
    return spell & (far and x.var() > _DOMINANT * variance and stop < len(x))


def _loudest_stretch(x: Array) -> tuple[int, int]:
    """The likeliest stretch to have a greater variance of its own, about the others' mean."""
    edges = np.unique(np.linspace(0, len(x), _PIECES + 1).astype(np.intp))
    first, last = np.triu_indices(len(edges), 1)
    sums = np.pad(np.cumsum([np.ones(len(x)), x, x**2], axis=1), [(0, 0), (1, 0)])[:, edges]
    short = edges[last] - edges[first] <= max(_MOST_LEFT_OUT * len(x), 1)
    first, last = first[short], last[short]
    inside = sums[:, last] - sums[:, first]
    outside = sums[:, -1:] - inside
    level = outside[1] / outside[0]
    loud, calm = (
        np.maximum((squares - 2 * level * total) / rows + level**2, 1e-12)
        for rows, total, squares in (inside, outside)
    )
    cost = inside[0] * np.log(loud) + outside[0] * np.log(calm)
    best = np.argmin(np.where(loud > calm, cost, np.inf))
    return int(edges[first[best]]), int(edges[last[best]])
