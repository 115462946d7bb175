"""Keep public columns that tell nothing of a secret from counting as a leak.

Each column that a regression reads fits some more of the secret by chance. Eight unrelated ones
can score 0.4 on the rows they were fitted to, and only heavy noise on them all would lower that.
Columns that do tell keep their share of chance, as real logs need that margin.
"""

from collections.abc import Callable

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.design.linear_attack import LinearScores
from kalmanlab.tables.design.sparse_labels import SparseLabelTrials
from kalmanlab.tables.design.trials import FAINT, NonlinearScores

_MOST_FITTED = 0.15  # by one more column. Where chance fits more, the log is too short to clear it


def find_bystanders(
    trials: SparseLabelTrials, public: Array, no_noise: Array, tick: Callable[[], None]
) -> Mask:
    """Those of several columns in which no attack finds any secret, alone or together."""
    cleared, fitted = np.zeros(public.shape[1], bool), np.zeros(1)
    if len(cleared) == 1:
        return cleared
    singles = np.eye(len(cleared), dtype=bool)
    alone = trials.linear(public, no_noise, singles)
    for single, (own_fit, own_crossed, _) in zip(singles, alone, strict=True):
        if own_fit.max() > _MOST_FITTED or own_crossed.max() > FAINT:
            continue
        group = cleared | single
        together = LinearScores(*trials.linear(public, no_noise, group[None])[0])
        # Cross-validation on many columns is too weak to show a leak in the difference of two.
        added = _partial(together.same_rows, fitted)
        if added.max() > _MOST_FITTED or together.other_rows.max() > FAINT:
            continue
        if trials.nonlinear(public, no_noise, tick, group).best.max() <= FAINT:
            cleared, fitted = group, together.same_rows
    return cleared


def linear_beside(
    bystanders: Mask, trials: SparseLabelTrials, signal: Array, N: Array
) -> LinearScores:
    """The scores of all the columns, as shares of what the bystanders leave unfitted.

    So it still counts if a bystander helps to take the noise off another column. None is below the
    score of the other columns together, or of one bystander.
    """
    every = np.ones(len(bystanders), bool)
    if not bystanders.any():
        return LinearScores(*trials.linear(signal, N, every[None])[0])
    groups = np.vstack([every, bystanders, ~bystanders, np.diag(every)[bystanders]])
    whole, chance, *parts = trials.linear(signal, N, groups[groups.any(axis=1)])
    # Chance fits nothing of other rows, so that score stays whole.
    chance = np.array(LinearScores(*chance)._replace(other_rows=0 * chance[0]))
    return LinearScores(*np.max([*parts, _partial(whole, chance)], axis=0))


def nonlinear_beside(
    bystanders: Mask, trials: SparseLabelTrials, signal: Array, N: Array, tick: Callable[[], None]
) -> NonlinearScores:
    """The higher scores with and without the bystanders, among which a faint leak can be lost."""
    whole = trials.nonlinear(signal, N, tick)
    if bystanders.all() or not bystanders.any():
        return whole
    return NonlinearScores(*np.maximum(whole, trials.nonlinear(signal, N, tick, ~bystanders)))


def _partial(whole: Array, part: Array) -> Array:
    """The R² of the whole on what a part of it leaves."""
    return np.asarray((whole - part) / np.maximum(1 - part, 1e-12))
