"""Small linear regressions, and the blocks of time on which to score them.

A search fits hundreds, where scikit-learn's checks would cost more than the solves.
"""

import numpy as np

from kalmanlab.checks import Array, Mask, Rows

SLIGHT_PENALTY = 1e-6  # as a share of each feature's variance
_SELECTED = 12  # features; a fit to a hundred would be mostly chance
_FLAT = 1e-4  # a deviation below which a feature holds only rounding errors


def most_correlated(features: Array, target: Array) -> Rows:
    """The places of the few features that follow the target best."""
    strength = np.abs((target - target.mean()) @ features) / (features.std(axis=0) + _FLAT)
    return np.argsort(-strength)[:_SELECTED]


def least_squares(known: Array, targets: Array, unknown: Array) -> Array:
    centre, level = known.mean(axis=0), targets.mean(axis=0)
    known = known - centre
    gram = known.T @ known
    gram += np.diag(SLIGHT_PENALTY * gram.diagonal() + 1e-12)
    slopes = np.linalg.solve(gram, known.T @ (targets - level))
    return np.asarray(level + (unknown - centre) @ slopes)


def residuals(features: Array, targets: Array) -> Array:
    """What `least_squares` on the features leaves of the targets."""
    return targets - least_squares(features, targets, features)


def explained(features: Array, targets: Array) -> Array:
    """The R² of that regression, in the rows that it was fitted to."""
    return np.asarray(1 - residuals(features, targets).var(axis=0) / (targets.var(axis=0) + 1e-12))


def rising_curve(known: Array, target: Array, unknown: Array) -> Array:
    """Isotonic regression. On a line's guesses, it learns how high one must be to mean an event."""
    from sklearn.isotonic import IsotonicRegression

    return np.asarray(IsotonicRegression(out_of_bounds="clip").fit(known, target).predict(unknown))


def time_folds(rows: int) -> Mask:
    """Three sets of rows to leave out in turn, as (3, rows): each is every third of twelve blocks.

    Single rows would not do, since their neighbours give them away.
    """
    return np.asarray(np.arange(rows) * 12 // rows % 3 == np.arange(3)[:, None])
