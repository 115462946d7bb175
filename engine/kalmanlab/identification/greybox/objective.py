"""Minus the log-likelihood of a recording, as a function of a vector of coordinates."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array, Mask
from kalmanlab.doubts import collected_doubts
from kalmanlab.errors import EXPECTED_ERRORS, InputError, NumericalError
from kalmanlab.kalman.filtering import as_recording, kalman_filter
from kalmanlab.system import System

# What values outside a model's range raise. Anything else is a bug in the model's code.
_OUT_OF_RANGE = (*EXPECTED_ERRORS, ArithmeticError, np.linalg.LinAlgError)


class Point(NamedTuple):
    """Coordinates, minus their log-likelihood, and the whitened innovations in one row."""

    at: Array
    cost: float
    innovations: Array

    @property
    def feasible(self) -> bool:
        return self.cost < math.inf


@dataclass(frozen=True)
class Objective:
    """`model` turns coordinates into a system. Some are the logarithms of positive parameters."""

    model: Callable[[Array], System]
    logarithmic: Mask
    y: Array
    u: Array

    def __call__(self, at: Array) -> Point:
        """A trial, whose cost is infinite if it gives no system or no likelihood."""
        try:
            return self.evaluate(at)
        except _OUT_OF_RANGE:
            return Point(at, math.inf, np.empty(0))

    def evaluate(self, at: Array) -> Point:
        """The same for a point that must be feasible."""
        with np.errstate(all="ignore"), collected_doubts():
            estimate = kalman_filter(self.model(at), self.y, self.u)
        if not math.isfinite(estimate.loglik):
            raise NumericalError(
                f"the log-likelihood at the start is {estimate.loglik}; try other start values"
            )
        innovations = estimate.innovations.ravel()
        return Point(at, -estimate.loglik, np.where(np.isnan(innovations), 0, innovations))


def as_data(system: System, y: ArrayLike, u: ArrayLike | None) -> tuple[Array, Array]:
    """A recording that suits the system, and holds something to fit."""
    y, u = as_recording(system, y, u)
    if np.isnan(y).all():
        raise InputError("y is NaN throughout; expected some values")
    return y, u
