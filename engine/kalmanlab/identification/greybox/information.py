"""What the data says about each coordinate at a maximum, and what it cannot say."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Mask
from kalmanlab.identification.greybox.differences import (
    EFFECT,
    change,
    curvature,
    first_steps,
    slopes,
    straddle,
    walk,
)
from kalmanlab.identification.greybox.objective import Objective, Point

# Effects of unit length that cancel to within this are the same, up to the differences' error.
_DEPENDENT = 2e-6
# A coordinate with less than this part in a combination that cancels is only rounding in it.
_INVOLVED = 1e-3
# A one-sided difference is as accurate as a central one if its step is this much smaller.
_ONE_SIDED = 1e-2
# A loss of log-likelihood below this is within what the search leaves undone.
_FLAT = 1e-4
# Newton's method promises more than this only if a step of 0.14 standard errors is left.
_UNFINISHED = 1e-2

NOT_CONVERGED = (
    "The search did not reach a maximum of the likelihood, so the values and their errors are "
    "unreliable. Try other start values, or write the model so that every value gives a system."
)


class Dependence(NamedTuple):
    """Which coordinates the likelihood cannot determine, whatever the length of the data."""

    idle: Mask  # those with no effect
    groups: list[list[int]]  # those whose effects cancel one another
    redundant: Mask  # enough of them that, once they are fixed, the rest are determined

    @property
    def undetermined(self) -> Mask:
        members = [i for group in self.groups for i in group]
        return self.idle | np.isin(np.arange(len(self.idle)), members)

    def doubts(self, names: Sequence[str]) -> Iterator[str]:
        if self.idle.any():
            yield (
                f"The data does not determine {joined(names, np.flatnonzero(self.idle))}: "
                "no effect on the likelihood was found."
            )
        for group in self.groups:
            yield (
                f"The data cannot tell {joined(names, group)} apart: other values of them fit as "
                "well, so they are not identifiable. Fix one, or fit their combination."
            )


def joined(names: Sequence[str], chosen: Sequence[int] | NDArray[np.intp]) -> str:
    *others, last = (names[i] for i in chosen)
    return f"{', '.join(others)} and {last}" if others else last


@np.errstate(all="ignore")
def dependence(objective: Objective, point: Point, fixed: Mask) -> Dependence:
    """From the rank of the innovations' Jacobian. The `fixed` are the first to be redundant.

    Unlike the Hessian's, that rank is exact even a little off the maximum, or on a curved ridge.
    """
    from scipy.linalg import qr
    from scipy.sparse.csgraph import connected_components

    steps = first_steps(objective, point)
    effects = np.column_stack([_effect(objective, point, i, step) for i, step in enumerate(steps)])
    idle = np.linalg.norm(effects, axis=0) == 0
    padded = np.vstack([effects, np.diag(idle)])
    _, strength, directions = np.linalg.svd(padded, full_matrices=False)
    null = directions[strength < _DEPENDENT]
    labels = connected_components(np.abs(null.T @ null) > _INVOLVED / 2, directed=False)[1]
    groups = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    redundant = idle.copy()
    if len(null):
        pivots = qr(null * np.where(fixed, 1 / _INVOLVED, 1), mode="r", pivoting=True)[1]
        redundant[pivots[: len(null)]] = True
    return Dependence(idle, [group for group in groups if len(group) > 1], redundant)


@np.errstate(all="ignore")
def limits(objective: Objective, point: Point) -> tuple[Mask, Mask]:
    """Whether the likelihood never falls below each coordinate's value, and never above it."""
    steps = slopes(objective, point, first_steps(objective, point)).steps

    def never_falls(step: Array) -> bool:
        for trial in walk(objective, point, step):
            if trial.cost > point.cost + _FLAT:
                return not trial.feasible
        return True

    below, above = (np.array([never_falls(s) for s in sign * np.diag(steps)]) for sign in (-1, 1))
    return below, above


@np.errstate(all="ignore")
def covariance(objective: Objective, point: Point, free: Mask) -> tuple[Array, Mask, bool]:
    """The inverse of the observed information in the free coordinates, with the rest fixed.

    Also the coordinates for which it does not exist, and whether the point is a maximum.
    """
    first = slopes(objective, point, first_steps(objective, point))
    axes, gradient, hessian = curvature(objective, point, first, free)
    if not np.isfinite(hessian).all():
        return np.zeros((len(free), len(free))), free, False
    values, vectors = np.linalg.eigh(hessian)
    directions, curved = axes @ vectors, values > 0
    flat = np.abs(directions[:, ~curved]) / first.steps[:, None]
    unknown = (flat > _INVOLVED * flat.max(axis=0, initial=0)).any(axis=1)
    root = directions[:, curved] / np.sqrt(values[curved])
    promised = np.sum((gradient @ vectors[:, curved]) ** 2 / values[curved]) / 2
    return root @ root.T, unknown, bool(promised < _UNFINISHED)


@np.errstate(all="ignore")
def one_sided_error(objective: Objective, point: Point, step: Array) -> Array:
    """How far along a step the log-likelihood has fallen by ½, as it does in one standard error."""
    near = point
    for far in walk(objective, point, step):
        if far.cost > point.cost + 0.5:
            for _ in range(10):
                middle = objective((near.at + far.at) / 2)
                near, far = (near, middle) if middle.cost > point.cost + 0.5 else (middle, far)
            return far.at
        near = far
    return np.where(step == 0, point.at, math.inf)


def _effect(objective: Objective, point: Point, i: int, step: float) -> Array:
    """The direction in which coordinate i moves the innovations, or zeros if it does not."""
    for effect in (EFFECT, _ONE_SIDED * EFFECT):
        step, *sides = straddle(objective, point, i, step, effect=effect, longest=math.inf)
        changes = [change(point, side) for side in sides if side.feasible]
        column = max(changes, key=lambda each: each @ each, default=change(point, point))
        if not np.linalg.norm(column) > _ONE_SIDED * effect:
            return np.zeros_like(column)
        # The two sides are not opposite at an edge, on a plateau, or where a square is at zero.
        if len(changes) == 2 and np.linalg.norm(sum(changes)) < np.linalg.norm(column) / 10:
            column = changes[1] - changes[0]
            break
    return column / np.linalg.norm(column)
