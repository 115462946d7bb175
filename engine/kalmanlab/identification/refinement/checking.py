"""Whether a model can be improved, and how it does on rows that it was not fitted to."""

from dataclasses import replace

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.identification.banded import recursion
from kalmanlab.identification.delays import beyond_chance
from kalmanlab.identification.refinement.conversion import whitening
from kalmanlab.identification.refinement.descent import (
    LEAST_DAMPING,
    Limits,
    Problem,
    affordable_steps,
    damped_solve,
)
from kalmanlab.identification.refinement.predictor import Predictor
from kalmanlab.identification.refinement.sample import Sample

BLOCKS = 4
_REFIT_STEPS = 8

# Prediction errors below this share of a row's change are rounding.
_EXACT = 1e-5

# Inputs and errors that are smoothed over this many rows stand for the modes that a model lacks.
_MEMORIES = (2, 20, 200)


def started(model: Predictor, sample: Sample) -> Predictor:
    """With the initial states that fit the sample best."""
    model = replace(model, starts=np.zeros((len(sample.firsts), model.order)))
    return Problem(sample, Limits(), "starts", np.eye(len(model.C))).minimum(model)[0]


def is_adequate(model: Predictor, sample: Sample, limits: Limits) -> bool:
    """Whether neither other parameters nor further modes would predict better than by chance.

    This is the score test. A model that passes is as good as the maximum of the likelihood.
    """
    if size(model.errors(sample)) < _EXACT * size(np.nan_to_num(np.diff(sample.y, axis=0))):
        return True
    problem = Problem(sample, limits, "prediction", whitening(model, sample))
    n, m = model.order, len(model.delays)
    signals = np.delete(model.signals(sample)[:, n:], m, axis=1).T[:, :, None]
    fresh = np.zeros((len(sample.firsts), 1))
    smoothed = [
        recursion(np.exp([[-1 / memory]]), signals, fresh, sample.firsts)[..., 0]
        for memory in _MEMORIES
    ]
    slopes = problem.slopes(model, extra=np.vstack(smoothed).T)
    gradient = slopes @ problem.residuals(model)
    gain = float(gradient @ damped_solve(slopes @ slopes.T, gradient, LEAST_DAMPING))
    return bool(np.isfinite(gain)) and not beyond_chance(gain, len(slopes) - n * n)


def blocks(sample: Sample) -> list[slice]:
    """Runs of rows that share out those that count."""
    firsts = [part[0] for part in np.array_split(np.flatnonzero(sample.counted), BLOCKS)]
    return [slice(*ends) for ends in zip(firsts, [*firsts[1:], len(sample)], strict=True)]


def refitted(model: Predictor, problem: Problem, left_out: slice) -> Predictor:
    steps = min(_REFIT_STEPS, affordable_steps(model, problem.sample))
    return replace(problem, sample=problem.sample.without(left_out)).minimum(model, steps)[0]


def simulation_errors(model: Predictor, sample: Sample, rows: slice) -> Array:
    """Of the response to the input alone over these rows, from the state that suits them best."""
    part = sample.part(rows, model.delays)
    model = replace(model.with_gain(0), delays=(0,) * len(model.delays))
    with np.errstate(over="ignore", invalid="ignore"):
        return started(model, part).errors(part)


def size(errors: Array) -> float:
    """The mean over the outputs of their errors' norms, as in the mean fit."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(np.linalg.norm(errors, axis=0).mean())
    return mean if np.isfinite(mean) else np.inf
