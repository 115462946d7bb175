"""Finite differences whose steps are sized by their effect, so that units do not matter."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.identification.greybox.objective import Objective, Point

# A step moves the innovations by this much, which is about as many standard errors: far above
# rounding, and far below where the model bends.
EFFECT = 1e-3
# The same balance for a second difference of the cost.
_BEND = 1e-5
# Any step within this factor of its aim will do.
_SLACK = 10
# Each try rescales a step by at most _STRIDE, so together they span 30 decades.
_TRIES, _STRIDE = 10, 1e3
# In a logarithm, derivatives stop being accurate beyond these steps, however small their effect.
_LOG_STEP, _LOG_BEND_STEP = 1e-2, 0.1
# Strides that grow fourfold, or multiply a positive parameter by e², cover 24 decades or more.
_WALK_STRIDES, _WALK_LOG_STRIDE = 40, 2.0


class Slopes(NamedTuple):
    """First derivatives at a point, with a column or an entry for each coordinate."""

    steps: Array
    gradient: Array  # of the cost
    jacobian: Array  # of the innovations; its Gram matrix is near the Fisher information
    blocked: Mask  # whether the way downhill is infeasible


def first_steps(objective: Objective, point: Point) -> Array:
    """A guess that the differences improve on."""
    return EFFECT * np.where(objective.logarithmic | (point.at == 0), 1, np.abs(point.at))


def change(point: Point, moved: Point) -> Array:
    """In the innovations. A last entry, from the cost, shows a variance even where they are 0."""
    size = math.sqrt(len(point.innovations) + point.innovations @ point.innovations)
    return np.append(moved.innovations - point.innovations, (moved.cost - point.cost) / size)


def straddle(
    objective: Objective, point: Point, i: int, step: float, *, effect: float, longest: float
) -> tuple[float, Point, Point]:
    """A step in coordinate i that has about this effect, and the points that far to each side."""
    axis = np.eye(len(point.at))[i]
    aim = effect * max(1.0, math.sqrt(np.mean(point.innovations**2)))

    def measure(below: Point, above: Point) -> float:
        sizes = [np.linalg.norm(change(point, side)) for side in (below, above) if side.feasible]
        return float(max(sizes, default=math.inf)) / aim

    return _sized(objective, point, axis, step, longest, measure)


def slopes(objective: Objective, point: Point, steps: Array) -> Slopes:
    """Central differences, or one-sided ones at the edge of what is feasible."""
    k = len(steps)
    found = Slopes(
        steps.copy(), np.zeros(k), np.zeros((len(point.innovations) + 1, k)), np.ones(k, bool)
    )
    for i in range(k):
        longest = _LOG_STEP if objective.logarithmic[i] else math.inf
        step, *sides = straddle(objective, point, i, steps[i], effect=EFFECT, longest=longest)
        below, above = (side if side.feasible else point for side in sides)
        changes = np.array([change(point, below), change(point, above)])
        # If no step has an effect, the last one tried is absurdly long, and says nothing.
        if np.linalg.norm(changes) <= (0 if step == longest else EFFECT / _SLACK**2):
            continue
        width = above.at[i] - below.at[i]
        found.steps[i] = step
        found.gradient[i] = (above.cost - below.cost) / width
        found.jacobian[:, i] = (changes[1] - changes[0]) / width
        found.blocked[i] = not sides[int(found.gradient[i] < 0)].feasible
    return found


def curvature(
    objective: Objective, point: Point, first: Slopes, free: Mask
) -> tuple[Array, Array, Array]:
    """Steps (as columns) that span the free coordinates, and the gradient and Hessian in those.

    The steps follow the principal axes of the Jacobian, so that the weak curvature along a valley
    is measured directly. Where the edge of what is feasible is in the way, the Hessian is NaN.
    """
    scaled = first.jacobian[:, free] * first.steps[free]
    axes = np.eye(len(free))[:, free] * first.steps[free] @ np.linalg.eigh(scaled.T @ scaled)[1]
    k = axes.shape[1]
    gradient, hessian = np.zeros(k), np.zeros((k, k))

    def bend(below: Point, above: Point) -> float:
        return (below.cost - point.cost) + (above.cost - point.cost)

    def measure(below: Point, above: Point) -> float:
        return math.sqrt(abs(bend(below, above)) / _BEND)

    for j, axis in enumerate(axes.T):
        in_logs = np.abs(axis[objective.logarithmic]).max(initial=0)
        longest = min(_LOG_BEND_STEP / in_logs if in_logs else math.inf, 1 / EFFECT)
        step, below, above = _sized(
            objective, point, axis, math.sqrt(_BEND) / EFFECT, longest, measure
        )
        axis *= step
        gradient[j], hessian[j, j] = (above.cost - below.cost) / 2, bend(below, above)
    for i, j in combinations(range(k), 2):
        step = axes[:, i] + axes[:, j]
        both = bend(objective(point.at - step), objective(point.at + step))
        hessian[i, j] = hessian[j, i] = (both - hessian[i, i] - hessian[j, j]) / 2
    return axes, gradient, np.where(np.isfinite(hessian), hessian, np.nan)


def walk(objective: Objective, point: Point, step: Array) -> Iterator[Point]:
    """Points ever farther along a step, until the caller stops or they leave any likely range."""
    in_logs = np.abs(step[objective.logarithmic]).max(initial=0)
    distance = 1.0
    for _ in range(_WALK_STRIDES):
        yield objective(point.at + distance * step)
        distance += min(3 * distance, _WALK_LOG_STRIDE / in_logs if in_logs else math.inf)


def _sized(
    objective: Objective,
    point: Point,
    axis: Array,
    step: float,
    longest: float,
    measure: Callable[[Point, Point], float],
) -> tuple[float, Point, Point]:
    """Rescale a step until `measure` of the points to each side, which grows with it, is near 1."""
    short, long = 0.0, math.inf
    guess = step
    for _ in range(_TRIES):
        step = min(guess, longest)
        below, above = objective(point.at - step * axis), objective(point.at + step * axis)
        size = measure(below, above)
        if size <= _SLACK**0.5 and (size >= _SLACK**-0.5 or step == longest):
            break
        short, long = (step, long) if size < 1 else (short, step)
        guess = step / min(max(size, 1 / _STRIDE), _STRIDE)
        if short and long < math.inf:
            guess = math.sqrt(short * long)
    return step, below, above
