"""Guess each private column in some blocks of time from the others, and score the guesses.

A learner takes features and secrets, as (rows, columns), with `folds` as in `time_folds`. It
guesses how far each secret lies from its mean outside the row's fold. `tick` may raise to cancel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.regression import SLIGHT_PENALTY, least_squares, most_correlated, rising_curve

Features = NDArray[Any]  # as numbers or as bins
Tick = Callable[[], None]
Learner = Callable[[Features, Array, Mask, Tick], Array]
Fit = Callable[[Features, Array, Features], Array]  # known rows, their targets, other rows

_FIRM_PENALTY = 0.02  # of each feature's variance, for fifty that are fitted to a few days
_ROUNDING = 1e-10  # of a feature's whole variance, of which a difference keeps rounding errors
_ROUNDS = 20


def cross_validated(learner: Learner, X: Features, Q: Array, folds: Mask, tick: Tick) -> Array:
    """The squared correlation of each secret with the learner's guesses."""
    guess = learner(X, Q, folds, tick)
    truth = Q - folds.T @ np.array([Q[~hidden].mean(axis=0) for hidden in folds])
    both, guessed, true = np.sum([guess * truth, guess**2, truth**2], axis=1)
    return np.asarray(np.maximum(both, 0) ** 2 / np.maximum(guessed * true, 1e-12))


def line(X: Features, Q: Array, folds: Mask, tick: Tick, penalty: float = SLIGHT_PENALTY) -> Array:
    """Least squares. One product for each fold serves every fit."""
    tick()
    width, joined = X.shape[1], np.hstack([X, Q])
    joined -= joined.mean(axis=0)
    parts = [joined[hidden] for hidden in folds]
    grams = [part.T @ part for part in parts]
    whole, guess = np.sum(grams, axis=0), np.empty(Q.shape)
    for hidden, part, gram in zip(folds, parts, grams, strict=True):
        count = len(X) - len(part)
        centre = -part.sum(axis=0) / count
        known = whole - gram - np.outer(count * centre, centre)
        normal, cross = np.hsplit(known[:width], [width])
        floor = _ROUNDING * whole.diagonal()[:width] + 1e-12
        slopes = np.linalg.solve(normal + np.diag(penalty * normal.diagonal() + floor), cross)
        guess[hidden] = part[:, :width] @ slopes - centre[:width] @ slopes
    return guess


def ridge(X: Features, Q: Array, folds: Mask, tick: Tick) -> Array:
    return line(X, Q, folds, tick, _FIRM_PENALTY)


def detector(X: Features, Q: Array, folds: Mask, tick: Tick, roughness: Array) -> Array:
    """The mean of two lines' guesses, each through a `rising_curve`.

    One also reads the `roughness`, which finds the edges of a long event, but blurs a brief one.
    """
    guess = np.zeros(Q.shape)
    for features in (X, np.hstack([X, roughness])):
        for k, scores in enumerate(line(features, Q, folds, tick).T):
            guess[:, [k]] += _one_by_one(rising_curve, scores, Q[:, [k]], folds, tick) / 2
    return guess


def sparse_line(X: Features, Q: Array, folds: Mask, tick: Tick) -> Array:
    """Least squares on the few features that follow each secret best."""

    def fit(known: Array, target: Array, unknown: Array) -> Array:
        few = most_correlated(known, target)
        return least_squares(known[:, few], target, unknown[:, few])

    return _one_by_one(fit, X, Q, folds, tick)


def trees(X: Features, Q: Array, folds: Mask, tick: Tick) -> Array:
    from kalmanlab.tables.design.boosting import boosted_trees

    return _one_by_one(partial(boosted_trees, rounds=_ROUNDS), X, Q, folds, tick)


def _one_by_one(fit: Fit, X: Features, Q: Array, folds: Mask, tick: Tick) -> Array:
    guess = np.empty(Q.shape)
    for hidden in folds:
        known, unknown = X[~hidden], X[hidden]
        for k, target in enumerate(Q[~hidden].T):
            tick()
            guess[hidden, k] = fit(known, target, unknown) - target.mean()
    return guess
