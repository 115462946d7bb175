"""Keep public columns that tell nothing of a secret from counting as a leak.

Each column that a regression reads fits some more of the secret by chance. Eight unrelated ones
can score 0.4 on the rows they were fitted to, and only heavy noise on them all would lower that.
Columns that do tell keep their share of chance, as real logs need that margin.
"""

from collections.abc import Callable

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.design.sparse_labels import SparseLabelTrials
from kalmanlab.tables.design.trials import FAINT, LinearScores

_MOST_FITTED = 0.15  # by one column. Where chance fits more, the log is too short to clear it


def find_bystanders(
    trials: SparseLabelTrials, public: Array, no_noise: Array, tick: Callable[[], None]
) -> Mask:
    """Those of several columns in which no attack finds any secret, alone or together."""
    if (count := public.shape[1]) == 1:
        return np.zeros(1, bool)
    fitted, crossed, _ = scores_alone(trials, public, no_noise).max(axis=-1).T
    quiet = (fitted < _MOST_FITTED) & (crossed < FAINT)
    together = quiet.any() and (
        trials.linear(public[:, quiet], no_noise[quiet]).other_rows.max() < FAINT
        and trials.nonlinear(public * quiet, no_noise, tick).best.max() < FAINT
    )
    return quiet if together else np.zeros(count, bool)


def scores_alone(trials: SparseLabelTrials, signal: Array, N: Array) -> Array:
    """The linear scores of each column by itself, as (columns, 3, private)."""
    return np.array([trials.linear(signal[:, [k]], N[[k]]) for k in range(len(N))])


def scores_beside(
    bystanders: Mask, trials: SparseLabelTrials, signal: Array, N: Array
) -> LinearScores:
    """The linear scores of all the columns, as shares of what the bystanders leave unfitted.

    So it still counts if a bystander helps to take the noise off another column. None is below the
    score of the other columns together, or of one bystander.
    """
    whole = trials.linear(signal, N)
    if not bystanders.any():
        return whole
    theirs = signal[:, bystanders], N[bystanders]
    unfitted = np.maximum(1 - np.array(trials.linear(*theirs)), 1e-12)
    scores = [1 - (1 - np.array(whole)) / unfitted, *scores_alone(trials, *theirs)]
    if not bystanders.all():
        scores.append(trials.linear(signal[:, ~bystanders], N[~bystanders]))
    return LinearScores(*np.max(scores, axis=0))
