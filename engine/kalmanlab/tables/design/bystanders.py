"""Keep public columns that tell nothing of a secret from counting as a leak.

Each column that a regression reads fits some more of the secret by chance. Eight unrelated ones
can score 0.4 on the rows they were fitted to, and only heavy noise on them all would lower that.
Columns that do tell keep their share of chance, as real logs need that margin.
"""

from collections.abc import Callable

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.design.sparse_labels import SparseLabelTrials
from kalmanlab.tables.design.trials import FAINT, LinearScores, NonlinearScores

_MOST_FITTED = 0.15  # by one more column. Where chance fits more, the log is too short to clear it


def find_bystanders(
    trials: SparseLabelTrials, public: Array, no_noise: Array, tick: Callable[[], None]
) -> Mask:
    """Those of several columns in which no attack finds any secret, alone or together."""
    cleared, fitted = np.zeros(public.shape[1], bool), np.zeros(1)
    if len(cleared) == 1:
        return cleared
    for k, (own_fit, own_crossed, _) in enumerate(scores_alone(trials, public, no_noise)):
        if own_fit.max() > _MOST_FITTED or own_crossed.max() > FAINT:
            continue
        group = cleared | (np.arange(len(cleared)) == k)
        together = trials.linear(public[:, group], no_noise[group])
        # Cross-validation on many columns is too weak to show a leak in the difference of two.
        added = _partial(together.same_rows, fitted)
        if added.max() > _MOST_FITTED or together.other_rows.max() > FAINT:
            continue
        if trials.nonlinear(public, no_noise, tick, group).best.max() <= FAINT:
            cleared, fitted = group, together.same_rows
    return cleared


def scores_alone(trials: SparseLabelTrials, signal: Array, N: Array) -> Array:
    """The linear scores of each column by itself, as (columns, 3, private)."""
    return np.array([trials.linear(signal[:, [k]], N[[k]]) for k in range(len(N))])


def linear_beside(
    bystanders: Mask, trials: SparseLabelTrials, signal: Array, N: Array
) -> LinearScores:
    """The scores of all the columns, as shares of what the bystanders leave unfitted.

    So it still counts if a bystander helps to take the noise off another column. None is below the
    score of the other columns together, or of one bystander.
    """
    whole = trials.linear(signal, N)
    if not bystanders.any():
        return whole
    theirs = signal[:, bystanders], N[bystanders]
    scores, chance = [*scores_alone(trials, *theirs)], whole
    if not bystanders.all():
        scores.append(trials.linear(signal[:, ~bystanders], N[~bystanders]))
        chance = trials.linear(*theirs)
    # Chance fits nothing of other rows, so that score stays whole.
    chance = chance._replace(other_rows=0 * chance.other_rows)
    scores.append(_partial(np.array(whole), np.array(chance)))
    return LinearScores(*np.max(scores, axis=0))


def nonlinear_beside(
    bystanders: Mask, trials: SparseLabelTrials, signal: Array, N: Array, tick: Callable[[], None]
) -> NonlinearScores:
    """The higher scores with and without the bystanders, among whom a faint leak is lost."""
    whole = trials.nonlinear(signal, N, tick)
    if bystanders.all() or not bystanders.any():
        return whole
    return NonlinearScores(*np.maximum(whole, trials.nonlinear(signal, N, tick, ~bystanders)))


def _partial(whole: Array, part: Array) -> Array:
    """The R² of the whole on what a part of it leaves."""
    return np.asarray((whole - part) / np.maximum(1 - part, 1e-12))
