"""Levenberg-Marquardt on a predictor's errors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from kalmanlab.checks import Array, Mask
from kalmanlab.identification.refinement.predictor import Predictor
from kalmanlab.identification.refinement.sample import Sample
from kalmanlab.linalg import spectral_radius

# What a search may change: the initial states; all that the output is linear in; all but K; K; all.
Part = Literal["starts", "linear", "simulation", "noise", "prediction"]

# Damping is relative to each parameter's own curvature. The least only settles the state's basis.
LEAST_DAMPING = 1e-11
_FIRST_DAMPING = 1e-4
_MOST_DAMPING = 1e4

# A step that gains less than this, in units of one value's squared error, is far inside the noise.
_NEGLIGIBLE_GAIN = 0.05

# An integrator's estimate may lie outside the unit circle, and grow by this power of e in a sample.
_MOST_GROWTH = 3.0

# Derivatives in one step, which take 8 bytes each, and in one search, which takes about 0.1 s.
_MOST_DERIVATIVES = 4_000_000
_DERIVATIVES_IN_ALL = 6_000_000
_MOST_STEPS = 30


@dataclass(frozen=True)
class Limits:
    """What is known of the plant. An integrator is the first state, whose column of A is fixed."""

    stable: bool = False
    integrator: bool = False
    feedthrough: bool = True
    largest_radius: float = 1.0  # of a stable model

    def free(self, model: Predictor, part: Part, sample: Sample) -> Mask:
        """Which entries of the model's matrix may change."""
        n, constant = model.order, model.constant
        free = np.zeros(model.matrix.shape, bool)
        if part in ("linear", "simulation", "prediction"):
            free[:, n : constant + 1] = True
            free[:n, constant] = not sample.at_rest
            # The step that a hold adds is not dead time, so a delayed input has no D.
            free[n:, n:constant] = self.feedthrough & np.equal(model.delays, 0)
        if part in ("simulation", "prediction"):
            free[:, :n] = True
            free[:n, 0] = not self.integrator
        free[:n, constant + 1 :] = part in ("noise", "prediction")
        return free

    def radius(self, model: Predictor) -> float:
        """The largest magnitude of a pole, apart from the integrator."""
        return spectral_radius(model.A[self.integrator :, self.integrator :])

    def allow(self, model: Predictor, rows: int) -> bool:
        if not np.isfinite(model.matrix).all() or (
            self.stable and self.radius(model) >= self.largest_radius
        ):
            return False
        growth = 0 if model.K.any() else _MOST_GROWTH
        return spectral_radius(model.A - model.K @ model.C) <= 1 + growth / rows


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σₜ ‖weights e[t]‖² over one part of a model."""

    sample: Sample
    limits: Limits
    part: Part
    weights: Array

    @property
    def fits_starts(self) -> bool:
        return not self.sample.at_rest and self.part != "noise"

    def residuals(self, model: Predictor) -> Array:
        return (model.errors(self.sample) @ self.weights.T).ravel()

    def cost(self, model: Predictor) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = self.residuals(model)
            cost = float(residuals @ residuals)
        return cost if np.isfinite(cost) else np.inf

    def slopes(self, model: Predictor, extra: Array | None = None) -> Array:
        """The derivatives of the weighted predictions, with a row for each free parameter.

        `extra` signals add rows at the end, as though they were further inputs.
        """
        sample, n = self.sample, model.order
        free, signals = self.limits.free(model, self.part, sample), model.signals(sample)
        if extra is not None:
            signals = np.hstack([signals, extra])
        used = np.flatnonzero(free.any(axis=0))
        columns = np.concatenate([used, np.arange(free.shape[1], signals.shape[1])])
        responses = model.responses(signals[:, columns], sample.firsts)
        count = free.sum() + model.starts.size * self.fits_starts
        slopes = np.zeros((count + (len(columns) - len(used)) * n, *sample.y.shape))
        row = 0
        for response, j in zip(responses, used, strict=False):
            states = response[free[:n, j]]
            slopes[row : row + len(states)] = states
            row += len(states)
            for output in np.flatnonzero(free[n:, j]):
                if model.K.any():
                    slopes[row] = -np.tensordot(model.K[:, output], response, 1)
                slopes[row, :, output] += signals[:, j]
                row += 1
        for rows in sample.stretches if self.fits_starts else ():
            slopes[row : row + n, rows] = responses[-1, :, rows]
            row += n
        slopes[row:] = responses[len(used) : -1].reshape(-1, *sample.y.shape)
        if not sample.scored.all():
            slopes *= sample.scored
        if (self.weights != np.eye(len(self.weights))).any():
            slopes = np.dot(slopes.reshape(-1, len(self.weights)), self.weights.T)
        return slopes.reshape(-1, sample.y.size)

    def moved(self, model: Predictor, step: Array) -> Predictor:
        """The model after a step in the parameters of `slopes`."""
        free, matrix = self.limits.free(model, self.part, self.sample), model.matrix.copy()
        matrix.T[free.T] += step[: free.sum()]
        shift = step[free.sum() :].reshape(model.starts.shape) if self.fits_starts else 0
        return replace(model, matrix=matrix, starts=model.starts + shift)

    def minimum(self, model: Predictor, steps: int = 1) -> tuple[Predictor, float]:
        """The best model within `steps` steps, and its cost. One is enough for a linear part."""
        cost, values = self.cost(model), max(self.sample.scored.sum(), 1)
        linear = self.part in ("starts", "linear")
        if not np.isfinite(cost) or (self.part == "starts" and not self.fits_starts):
            return model, cost
        damping = LEAST_DAMPING if linear else _FIRST_DAMPING
        for _ in range(steps):
            with np.errstate(over="ignore", invalid="ignore"):
                slopes = self.slopes(model)
                curvature, gradient = slopes @ slopes.T, slopes @ self.residuals(model)
            while damping < _MOST_DAMPING:
                trial = self.moved(model, damped_solve(curvature, gradient, damping))
                allowed = linear or self.limits.allow(trial, len(self.sample))
                if allowed and (lower := self.cost(trial)) <= cost:
                    break
                damping *= 10
            else:
                break
            gain, model, cost = cost - lower, trial, lower
            if gain * values <= _NEGLIGIBLE_GAIN * cost:
                break
            damping = max(damping / 10, LEAST_DAMPING)
        return model, cost


def affordable_steps(model: Predictor, sample: Sample) -> int:
    """The steps that one search may take: fewer for a large model, and none for a huge one."""
    derivatives = sample.y.size * (model.matrix.size + model.starts.size)
    if derivatives > _MOST_DERIVATIVES:
        return 0
    return min(max(_DERIVATIVES_IN_ALL // derivatives, 3), _MOST_STEPS)


def damped_solve(curvature: Array, gradient: Array, damping: float) -> Array:
    """The Gauss-Newton step for a gradient, or for each column of several. NaN if there is none."""
    own = np.diag(curvature)
    damped = curvature + np.diag(damping * own + 1e-14 * own.max() + 1e-200)
    _, step, failed = lapack.dposv(damped, gradient)
    return np.full_like(gradient, np.nan) if failed else step
