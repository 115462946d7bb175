"""A model in innovation form, its errors on a sample, and their derivatives."""

from dataclasses import dataclass, replace

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.identification.banded import recursion
from kalmanlab.identification.recordings import Delays
from kalmanlab.identification.refinement.sample import Sample


@dataclass(frozen=True, eq=False)
class Predictor:
    """In a sample's units, and with the inputs delayed::

        x[t+1] = A x[t] + B u[t] + b + K e[t]
        y[t]   = C x[t] + D u[t] + c +   e[t]

    `matrix` is [[A, B, b, K], [C, D, c, 0]], and `starts` has x at the start of each stretch. With
    K = 0 the errors e are those of a simulation.
    """

    matrix: Array
    starts: Array
    delays: Delays

    @property
    def order(self) -> int:
        return self.starts.shape[1]

    @property
    def constant(self) -> int:
        """The column of the offsets."""
        return self.order + len(self.delays)

    @property
    def A(self) -> Array:
        return self.matrix[: self.order, : self.order]

    @property
    def C(self) -> Array:
        return self.matrix[self.order :, : self.order]

    @property
    def K(self) -> Array:
        return self.matrix[: self.order, self.constant + 1 :]

    def with_gain(self, K: Array | float) -> "Predictor":
        matrix = self.matrix.copy()
        matrix[: self.order, self.constant + 1 :] = K
        return replace(self, matrix=matrix)

    def with_delay(self, channel: int, delay: int) -> "Predictor":
        """With another dead time for one input, and no D for it."""
        matrix = self.matrix.copy()
        matrix[self.order :, self.order + channel] = 0
        delays = (*self.delays[:channel], delay, *self.delays[channel + 1 :])
        return replace(self, matrix=matrix, delays=delays)

    def in_basis(self, basis: Array) -> "Predictor":
        """The same model, with the old state equal to `basis` times the new."""
        matrix, n = self.matrix.copy(), self.order
        matrix[:, :n] = matrix[:, :n] @ basis
        matrix[:n] = np.linalg.solve(basis, matrix[:n])
        return replace(self, matrix=matrix, starts=self.starts @ np.linalg.inv(basis).T)

    def signals(self, sample: Sample) -> Array:
        """Row t is [x[t], u[t], 1, e[t]], which `matrix` multiplies. Where y is missing, e is 0."""
        n, width = self.order, self.constant + 1
        signals = np.ones((len(sample), self.matrix.shape[1]))
        signals[:, n : self.constant] = sample.delayed(self.delays)
        driven = signals[:, n:width] @ self.matrix[:, n:width].T
        missing = np.isnan(sample.y)
        unexplained = np.where(missing, 0, sample.y - driven[:, n:])
        F = self.A - self.K @ self.C
        if self.K.any() and missing.any():
            F = self.A - (self.K * ~missing[:, None]) @ self.C
        drive = driven[:, :n] + unexplained @ self.K.T
        signals[:, :n] = recursion(F, drive[None], self.starts, sample.firsts)[0]
        signals[:, width:] = np.where(missing, 0, unexplained - signals[:, :n] @ self.C.T)
        return signals

    def errors(self, sample: Sample) -> Array:
        """e, with zeros where it does not count."""
        return np.where(sample.scored, self.signals(sample)[:, self.constant + 1 :], 0)

    def responses(self, signals: Array, firsts: Rows) -> Array:
        """How the predictions respond to each signal, if it is added to each state's equation.

        The shape is (signals + 1, states, rows, outputs), and the last is the response to x at
        the start of the row's stretch. Since C commutes with the filter, one recursion for each
        output and signal serves every state. A gap in y is ignored, which only slows a search.
        """
        (rows, count), (p, n) = signals.shape, self.C.shape
        drive = np.zeros((count + 1, p, rows, n))
        np.multiply(signals.T[:, None, :, None], self.C[:, None], out=drive[:count])
        starts = np.zeros((count + 1, p, 1, n))
        starts[count, :, 0] = self.C
        F = self.A - self.K @ self.C
        states = recursion(F.T, drive.reshape(-1, rows, n), starts.reshape(-1, 1, n), firsts)
        return states.reshape(drive.shape).transpose(0, 3, 2, 1)
