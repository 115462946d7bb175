"""Predict a recording one step ahead, from a start that is not known."""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.identification.memory import InputMemory
from kalmanlab.identification.recordings import Recording
from kalmanlab.identification.response import best_start
from kalmanlab.kalman import kalman_filter, kalman_smoother
from kalmanlab.kalman.filtering import predicted_states
from kalmanlab.progress import Progress, report, stage
from kalmanlab.system import System

# The initial state is estimated from this many samples, with its prior widened by this factor.
_START_ROWS = 100
_WIDENING = 1e6


def one_step_ahead(memory: InputMemory, recording: Recording, progress: Progress) -> Array:
    """The Kalman filter's prediction of each row of y from the rows before it."""
    first = recording[: memory.depth + _START_ROWS]
    x0 = best_start(memory.system, first, stage(progress, 0, 0.5))
    if len(memory.states):
        x0[memory.states] += _memory_correction(memory, first, x0, stage(progress, 0.5, 1))
    (system, u), y = memory.removed(recording.u, x0), recording.y
    start = kalman_smoother(_widened(system), y[:_START_ROWS], u[:_START_ROWS])
    states = predicted_states(system.replace(x0=start.mean[0], P0=start.cov[0]), y, u)
    return states @ system.C.T + u @ system.D.T + system.output_offset


def _memory_correction(
    memory: InputMemory, first: Recording, x0: Array, progress: Progress
) -> Array:
    """The most likely change to the remembered inputs in x0, which was fitted as if without noise.

    There they may stand in for one output's drift, and spoil another output. The innovations are
    linear in them, so the small filter finds what a smoother of all the states would.
    """
    system, u = memory.removed(first.u, x0)
    system = _widened(system)
    at_zero = system.replace(
        x0=0 * system.x0,
        state_offset=0 * system.state_offset,
        output_offset=0 * system.output_offset,
    )
    slopes = []
    for done, echo in enumerate(memory.echoes(len(u))):
        report(progress, done / len(memory.states))
        slopes.append(kalman_filter(at_zero, 0 * first.y, echo).innovations.ravel())
    errors = kalman_filter(system, first.y, u).innovations.ravel()
    known = ~np.isnan(errors)
    prior = np.sqrt(_widened(memory.system).P0.diagonal()[memory.states])
    table = np.vstack([np.transpose(slopes)[known] * prior, np.eye(len(prior))])
    return np.asarray(-prior * np.linalg.lstsq(table, np.pad(errors[known], (0, len(prior))))[0])


def _widened(system: System) -> System:
    return system.replace(P0=_WIDENING * (np.where(np.isinf(system.P0), 1, system.P0) + system.Q))
