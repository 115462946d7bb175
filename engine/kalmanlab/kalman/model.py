"""A system and what is known of its state, laid out as the kernel reads them.

Every matrix has a column for each variable of one step: first y[t], then x[t+1], and then any
combinations of x[t] that the caller wants estimated. A row says how one thing moves them all.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.linalg import psd_factor
from kalmanlab.system import System, during, noise_covariance, padded

LANES = 8  # columns that the kernel works on at once

# An unknown part this much smaller than the terms that made it is rounding error, which leaves five
# digits for errors to build up in.
ROUNDING = 1e-11

# States whose effects on y are within about this factor of each other are given the same unit.
_UNIT_STEP = 1024.0


class Model(NamedTuple):
    """Each array has a time axis in front, of length 1 if it is constant."""

    dynamics: Array  # a row for each state: [Cᵀ, Aᵀ, readoutᵀ]
    drive: Array  # a row for each input, and one for the offsets: [Dᵀ, Bᵀ, 0]
    noise: Array  # a triangular root of [[R, Sᵀ], [S, Q]]: row i moves no variable before i
    shared_noise: Mask  # whether each sensor's row moves any later variable
    units: Array  # the size of each state's unknown start; zero if it is known
    states: int
    outputs: int
    estimated: int  # the columns after those of y[t] and x[t+1]

    @property
    def start_loglik(self) -> float:
        """What keeps the log-likelihood from depending on `units`."""
        return float(np.log(self.units[self.units > 0]).sum())


class Work(NamedTuple):
    """The kernel's scratch space. It allocates nothing itself."""

    mean: Array  # one row
    factor: Array  # a row for each independent source of unit variance
    unknown: Array  # a row for each source of infinite variance
    gain: Array  # a row for each variable: the others' regression on it, given those before it
    spare: Array  # one row
    variance: Array  # of each variable, given those before it
    whitening: Array  # for each measurement, one over the root of that
    innovation: Array  # whitened; NaN where the value is missing, or had no finite prediction
    negligible: Array  # for each variable, the size below which its unknown part is rounding
    root: Array  # these three are the smoother's, with a row for each source of x[t]
    back: Array
    product: Array


class Record(NamedTuple):
    """Where the kernel writes, with time first. It stops writing to an array that is full."""

    mean: Array = np.empty((0, 0))
    cov: Array = np.empty((0, 0, 0))
    innovations: Array = np.empty((0, 0))
    unbounded: Array = np.empty((0, 0, 0))  # a factor of the part of `cov` that is infinite
    predicted: Array = np.empty((0, 0))  # the Belief that each step began with: its mean,
    roots: Array = np.empty((0, 0, 0))  # and its root


@dataclass(frozen=True, eq=False)
class Belief:
    """What is known of x[step] before y[step] is seen: x = mean + ξ root[:n] + δ root[n:].

    ξ is standard normal, and root[:n] is upper triangular. δ has infinite variance, and has no
    entries once the start is pinned down.
    """

    step: int
    mean: Array
    root: Array

    @classmethod
    def at_start(cls, system: System) -> "Belief":
        units = start_units(system)
        known = triangular_root(np.where(np.isinf(system.P0), 0, system.P0))
        return cls(0, system.x0, np.vstack([known, np.diag(units)[units > 0]]))


def lay_out(system: System, steps: int, *, start: int = 0, readout: Array | None = None) -> Model:
    """The model for `steps` steps from `start`, which also estimates ``readout @ x[t]``."""
    units, system = start_units(system), padded(system, start + steps)
    n, p, m = system.states, system.outputs, system.inputs
    readout = np.zeros((0, n)) if readout is None else readout
    A, B, C, D, state_offset, output_offset = (
        during(system, name, steps, start=start)
        for name in (*"ABCD", "state_offset", "output_offset")
    )
    y_first = np.roll(np.arange(n + p), p)
    joint = noise_covariance(system, steps, start=start)[..., y_first[:, None], y_first]
    noise = triangular_root(joint)
    k = readout.shape[-2]
    drive = [(0, 0, D.mT), (0, p, B.mT)]
    drive += [(m, 0, output_offset[..., None, :]), (m, p, state_offset[..., None, :])]
    return Model(
        dynamics=_filled(n, p + n + k, [(0, 0, C.mT), (0, p, A.mT), (0, p + n, readout.mT)]),
        drive=_filled(m + 1, p + n + k, drive),
        noise=_filled(p + n, p + n + k, [(0, 0, noise)]),
        shared_noise=np.count_nonzero(np.triu(noise, 1).reshape(-1, n + p, n + p)[:, :p], (0, 2))
        > 0,
        units=units,
        states=n,
        outputs=p,
        estimated=k,
    )


def workspace(model: Model, unknowns: int) -> Work:
    """Room to filter or to smooth, from a Belief with this many unknown sources."""
    n, p = model.states, model.outputs
    size, width = n + unknowns, model.dynamics.shape[-1] + LANES
    rows = [1, n + p + 1 + size, unknowns, p + n + size, 1, 4, size, size, size + unknowns]
    block, ends = _aligned(sum(rows), width), accumulate(rows)
    parts = [block[end - count : end] for count, end in zip(rows, ends, strict=True)]
    return Work(*parts[:5], *parts[5], *parts[6:])


def triangular_root(cov: Array) -> Array:
    """An upper-triangular F with Fᵀ F = cov, which may be singular."""
    return np.ascontiguousarray(np.linalg.qr(psd_factor(cov).mT, mode="r"))


def start_units(system: System) -> Array:
    """For each state with an unknown start, about how much of it moves y by one; else zero.

    An infinite variance has no unit, but telling it from rounding error needs one.
    """
    unknown = np.isinf(system.P0.diagonal())
    if not unknown.any():
        return np.zeros(system.states)
    A, C = (np.abs(each).reshape(-1, *each.shape[-2:]).mean(0) for each in (system.A, system.C))
    effect = C.max(axis=0)
    for _ in range(system.states):
        effect = np.where(effect > 0, effect, effect @ A)
    powers = np.round(np.log(np.where(effect > 0, effect, 1)) / np.log(_UNIT_STEP))
    return unknown * _UNIT_STEP**-powers


def _filled(rows: int, columns: int, blocks: list[tuple[int, int, Array]]) -> Array:
    """Zeros, with each block put at its row and column."""
    steps = max(len(block) if block.ndim == 3 else 1 for _, _, block in blocks)
    matrix = _aligned(steps * rows, _whole_vectors(columns)).reshape(steps, rows, -1)
    for row, column, block in blocks:
        matrix[:, row : row + block.shape[-2], column : column + block.shape[-1]] = block
    return matrix


def _whole_vectors(columns: int) -> int:
    return -(-columns // LANES) * LANES


def _aligned(rows: int, columns: int) -> Array:
    """Zeros whose vectors do not straddle cache lines."""
    flat = np.zeros(rows * columns + LANES)
    skip = -flat.ctypes.data // flat.itemsize % LANES
    return flat[skip : skip + rows * columns].reshape(rows, columns)
