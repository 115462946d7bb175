"""Run a release on data: the sender at one end, and the receiver's filter at the other."""

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab._checks import Array, Seed, as_array, as_inputs, as_series
from kalmanlab._linalg import apply_each, gram, psd_factor
from kalmanlab.kalman import _forward
from kalmanlab.privacy.models import Estimator
from kalmanlab.privacy.targets import variances
from kalmanlab.system import System

_CHUNK = 1 << 15  # rows whose states are held at once

# A channel is withheld while missing cells put it off by more than this share of its signal.
_SPOILED = 1e-3


class Tracker:
    """A Kalman filter that keeps only some combinations of the states, so that memory is small."""

    def __init__(self, rows: Array, mean: Array, factor: Array) -> None:
        self._rows, self._mean, self._factor = rows, mean, factor

    def update(self, model: System, y: Array, u: Array) -> tuple[Array, Array]:
        """The mean and covariance at each of these rows, which are `model`'s steps from 0."""
        k = len(self._rows)
        mean, cov = np.empty((len(y), k)), np.empty((len(y), k, k))
        for start in range(0, len(y), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            for run in _forward(model, y[chunk], u[chunk], self._mean, self._factor, start):
                g, spread = run.gains, self._rows @ run.gains.L
                correction = apply_each(spread @ g.a, run.innovations)
                mean[chunk][g.rows] = run.predicted[:-1] @ self._rows.T + correction
                cov[chunk][g.rows] = gram(spread @ np.concatenate([g.b, g.c], axis=-1))
            self._mean, self._factor = run.predicted[-1].copy(), g.next_L.copy()
        return mean, cov


class Sender:
    """Releases a recording piece by piece, in constant memory. `Release.stream` makes one.

    However the recording is cut, one seed gives the same release.
    """

    def __init__(
        self,
        system: System,
        feedthrough: Array,
        noise: Array,
        estimator: Estimator | None,
        signal: Array | float,
        seed: Seed,
    ) -> None:
        self._system, self._noise = system, psd_factor(noise)
        self._schedule = feedthrough.reshape(-1, *feedthrough.shape[-2:])
        self._rng, self._step = np.random.default_rng(seed), 0
        self._model = None
        if estimator is not None:
            self._model, steady = estimator.part.system, estimator.filter
            draw = self._rng.standard_normal(estimator.start_noise.shape[1])
            start = self._model.x0 + estimator.start_noise @ draw
            self._tracker = Tracker(estimator.readout, start, psd_factor(steady.prior))
            usual = variances(estimator.readout, steady.posterior)
            self._tolerated = (1 + 1e-6) * usual + _SPOILED * signal

    def send(self, y: ArrayLike, u: ArrayLike | None = None) -> Array:
        """Release one sample, (outputs,) → (channels,), or a chunk, with time first in both.

        NaN in y marks a missing value. A channel that it would spoil is released as NaN.
        """
        y = as_array("y", y, missing=True)
        single = y.ndim < 2 and y.size == self._system.outputs
        if single:
            y, u = y.reshape(1, -1), None if u is None else as_array("u", u).reshape(1, -1)
        y = as_series("y", y, channels=self._system.outputs, missing=True)
        u = as_inputs(u, inputs=self._system.inputs, steps=len(y))
        released = np.empty((len(y), len(self._noise)))
        for start in range(0, len(y), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            released[chunk] = self._release(y[chunk], u[chunk])
        return released[0] if single else released

    def _release(self, y: Array, u: Array) -> Array:
        last = len(self._schedule) - 1
        times = np.minimum(self._step + np.arange(len(y)), last) if self._step < last else last
        mix, missing = self._schedule[times], np.isnan(y)
        released = apply_each(mix, np.where(missing, 0, y))
        released[apply_each(np.abs(mix), missing.astype(float)) > 0] = np.nan
        if self._model is not None:
            # A guess in place of a missing value may fail to cancel the private part.
            mean, cov = self._tracker.update(self._model, y, u)
            released += np.where(cov.diagonal(0, 1, 2) > self._tolerated, np.nan, mean)
        self._step += len(y)
        return released + self._rng.standard_normal(released.shape) @ self._noise.T
