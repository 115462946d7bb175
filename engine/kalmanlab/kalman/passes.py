"""Run the kernel over a recording in stretches, so that a settled covariance is worked out once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array, Mask, frozen
from kalmanlab.errors import NumericalError
from kalmanlab.kalman.model import Belief, Model, Record, Work, workspace
from kalmanlab.linalg import spectral_radius

_SETTLED = 1e-13  # a relative change in covariance that counts as none
# Rows between two tests for a change of regime. Most come early, and a test costs many steps.
_FIRST_STRETCH, _LONGEST_STRETCH = 32, 512
# The tests for settling cost about as much as this many of the (states + outputs)³ of a step.
_COST_OF_SETTLING = 2e6
_NO_TURN = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Stretch:
    """Rows that one call of the kernel covers. If they are settled, they share one covariance."""

    rows: slice
    unknowns: int
    turn: Array  # takes the root that a settled step ends with to the one that it began with

    @property
    def settled(self) -> bool:
        return len(self.turn) > 0

    @property
    def steps(self) -> int:
        return int(self.rows.stop - self.rows.start)


def forward_pass(
    model: Model,
    belief: Belief,
    y: Array,
    u: Array,
    record: Callable[[Stretch], Record] = lambda _: Record(),
) -> tuple[Belief, float]:
    """The belief after the last row of y, and the log-likelihood of all of them.

    `record` is asked where the results of each stretch should go.
    """
    run = _Forward(model, belief, read_only(y), read_only(u), record)
    for start, stop in _runs_worth_settling(model, np.isnan(y)):
        run.until(start)
        run.until(stop, may_settle=True)
    run.until(len(y))
    if not np.isfinite(run.mean).all():
        raise NumericalError(
            "the state's estimate overflows: A has an unstable mode that y does not correct"
        )
    return Belief(belief.step + len(y), frozen(run.mean), frozen(run.root)), run.loglik


def read_only(series: Array) -> Array:
    """Numba would compile the kernel again for each other kind of array."""
    return frozen(np.ascontiguousarray(series).view())


def stretch_lengths() -> Iterator[int]:
    length = _FIRST_STRETCH
    while True:
        yield length
        length = min(2 * length, _LONGEST_STRETCH)


def has_settled(cov: Array, next_cov: Array, floor: Array | float = 0.0) -> bool:
    """Whether a covariance has stopped changing, against its own variances plus `floor`."""
    scale = np.sqrt(cov.diagonal() + floor)
    return bool((np.abs(next_cov - cov) <= _SETTLED * scale * scale[:, None]).all())


class _Forward:
    """The filter, part of the way through a recording."""

    def __init__(
        self, model: Model, belief: Belief, y: Array, u: Array, record: Callable[[Stretch], Record]
    ) -> None:
        self._model, self._y, self._u, self._record = model, y, u, record
        self._first_step, self._row = belief.step, 0
        self.mean, self.root = belief.mean.copy(), belief.root.copy()
        self._work = workspace(model, self._unknowns)
        self.loglik = 0.0 if belief.step else model.start_loglik

    @property
    def _unknowns(self) -> int:
        return len(self.root) - self._model.states

    def until(self, stop: int, *, may_settle: bool = False) -> None:
        lengths = stretch_lengths()
        while self._row < stop:
            turn = self._settled_turn() if may_settle and not self._unknowns else _NO_TURN
            changing = self._unknowns or (may_settle and not len(turn))
            rows = slice(self._row, min(self._row + next(lengths), stop) if changing else stop)
            stretch = Stretch(rows, self._unknowns, turn)
            out = self._record(stretch)
            self.loglik += self._run(rows, self.mean, self.root, stretch.settled, out)
            self._row = rows.stop
            if self._unknowns and not self.root[self._model.states :].any():
                self.root = self.root[: self._model.states]
                self._work = workspace(self._model, 0)

    def _run(self, rows: slice, mean: Array, root: Array, settled: bool, out: Record) -> float:
        from kalmanlab.kalman import kernel

        y, u = self._y[rows], self._u[rows]
        loglik, outcome, row = kernel.forward(
            self._model, self._work, y, u, rows.start, mean, root, settled, out
        )
        step = self._first_step + rows.start + row
        if outcome == kernel.OVERFLOW:
            raise NumericalError(
                f"the state's variance overflows at step {step}: "
                "A has an unstable mode that the measurements in y do not see"
            )
        if outcome != kernel.FINE:
            raise NumericalError(
                f"R gives channel {outcome} of y no noise of its own, and at step {step} the state "
                "or the other channels already fix its value. Drop the channel if it copies "
                "another, or give it some noise in R"
            )
        return loglik

    def _settled_turn(self) -> Array:
        """Try the next step, to see whether it leaves the covariance as it is."""
        model, next_root = self._model, self.root.copy()
        self._run(slice(self._row, self._row + 1), self.mean.copy(), next_root, False, Record())
        states = slice(model.outputs, model.outputs + model.states)
        turn = _turn_onto(self.root, next_root, (model.noise[0, :, states] ** 2).sum(axis=0))
        seen = ~np.isnan(self._y[self._row])
        return turn if len(turn) and _is_stable(model, self._work, seen) else _NO_TURN


def _runs_worth_settling(model: Model, missing: Mask) -> list[list[int]]:
    """Where the same channels stay missing for long, as [start, stop]."""
    size = model.states + model.outputs
    shortest = 2 * _FIRST_STRETCH + _COST_OF_SETTLING / (size + 4) ** 3
    if len(missing) < shortest or len(model.dynamics) > 1 or len(model.noise) > 1:
        return []
    changes = np.flatnonzero(missing[1:] != missing[:-1]) // model.outputs + 1
    edges = np.concatenate([[0], changes, [len(missing)]])
    return np.column_stack([edges[:-1], edges[1:]])[np.diff(edges) >= shortest].tolist()


def _turn_onto(root: Array, next_root: Array, floor: Array) -> Array:
    """The orthogonal matrix that turns `next_root` onto `root`, if they have settled.

    The smoother feels a change in the root, which can be the square root of that in the covariance.
    So compare symmetric roots: unlike triangular ones, they are unique even when singular.
    """
    cov = root.T @ root
    if not has_settled(cov, next_root.T @ next_root, floor):
        return _NO_TURN
    scale = np.sqrt(cov.diagonal() + floor)
    both = np.array([root, next_root]) / np.where(scale > 0, scale, 1)
    U, _, Vt = np.linalg.svd(both)
    turn: Array = U[0] @ Vt[0] @ (U[1] @ Vt[1]).T
    return turn if np.abs(turn @ both[1] - both[0]).max() <= _SETTLED else _NO_TURN


def _is_stable(model: Model, work: Work, seen: Mask) -> bool:
    """A tiny covariance can look settled while it grows, and then its gain must not be kept."""
    p, stop = model.outputs, model.outputs + model.states
    error = model.dynamics[0, :, :stop].copy()
    for i in np.flatnonzero(seen):
        error[:, i:] -= np.outer(error[:, i], work.gain[i, i:stop])
    return spectral_radius(error[:, p:]) < 1 + 1e-9
