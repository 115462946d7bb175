"""Everything that linear models can learn from recordings, in one small array."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from kalmanlab._checks import Array
from kalmanlab.identification._windows import side_by_side, standardised, triangular


@dataclass(frozen=True, eq=False)
class Summary:
    """A few made-up windows with the same covariances as all the real ones.

    Attributes
    ----------
    samples : (made-up windows, lags + 1, channels)
        `samples[:, k]` stands for the inputs and outputs at time t - k, centred and divided by
        `scale`. Inner products of its columns are covariances.
    means : (lags + 1, channels)
        What centring took off, also divided by `scale`.
    rows : int
        The number of real windows.
    observed : float
        The share of their values that were measured, not filled in, in the worst channel.
    feedthrough : bool
        Whether u[t] may act on y[t].
    """

    samples: Array
    means: Array
    scale: Array
    inputs: int
    rows: int
    observed: float
    feedthrough: bool

    @classmethod
    def of(
        cls,
        factor: Array,
        rows: int,
        *,
        channels: int,
        inputs: int,
        observed: float,
        feedthrough: bool = True,
    ) -> "Summary":
        """From the triangular factor of `rows` windows of the inputs and outputs."""
        block = factor[:, 1:].reshape(len(factor), -1, channels) / np.sqrt(rows)
        centred, scale, floor = standardised(block, inputs=inputs)
        steadied = triangular(side_by_side(centred), np.diag(np.tile(floor, block.shape[1])))
        means = block[0] * np.sign(factor[0, 0]) / scale
        samples = steadied.reshape(centred.shape)
        return cls(samples[:, ::-1], means[::-1], scale, inputs, rows, observed, feedthrough)

    @property
    def lags(self) -> int:
        return self.samples.shape[1] - 1

    @property
    def channels(self) -> int:
        return self.samples.shape[2]

    @property
    def outputs(self) -> int:
        return self.channels - self.inputs

    @property
    def u(self) -> Array:
        return self.samples[:, :, : self.inputs]

    @property
    def y(self) -> Array:
        return self.samples[:, :, self.inputs :]

    @cached_property
    def past_factor(self) -> Array:
        """The triangular factor of the past samples, the latest first."""
        return triangular(side_by_side(self.samples[:, 1:]))

    @cached_property
    def _nested(self) -> Array:
        now = self.u[:, 0, : self._direct]
        return triangular(side_by_side(now, self.samples[:, 1:], self.y[:, 0]))

    @property
    def _direct(self) -> int:
        return self.inputs if self.feedthrough else 0

    def arx(self, lags: int) -> tuple[Array, Array, Array]:
        """Regress y[t] on u[t] and `lags` past samples, the latest first.

        Returns the coefficients of u[t], those of the past, and a factor of the residuals.
        """
        count, targets = self._direct + lags * self.channels, self._nested[:, -self.outputs :]
        coefficients = solve_triangular(self._nested[:count, :count], targets[:count]).T
        direct = np.zeros((self.outputs, self.inputs))
        direct[:, : self._direct], past = np.hsplit(coefficients, [self._direct])
        return direct, past, triangular(targets[count:])

    @cached_property
    def best_lags(self) -> int:
        """The number of lags that predicts best, by the corrected Akaike criterion."""
        p, rows = self.outputs, self.rows * self.observed

        def criterion(lags: int) -> float:
            count = self._direct + lags * self.channels
            residuals = triangular(self._nested[count:, -p:])
            spare = max(rows - count - p - 2, 1e-3)
            return 2 * np.log(np.abs(np.diag(residuals))).sum() + p * (rows + count + 1) / spare

        return min(range(1, self.lags + 1), key=criterion)

    def forecasts(self, lags: int, horizon: int) -> Array:
        """The map from the past to the next `horizon` outputs with no input, by iterating `arx`."""
        p, c = self.outputs, self.channels
        past = self.arx(lags)[1]
        steps = np.empty((horizon, p, lags * c))
        steps[0] = past
        for k in range(1, horizon):
            steps[k] = steps[k - 1, :, self.inputs : c] @ past
            steps[k, :, :-c] += steps[k - 1, :, c:]
        return steps

    def markov(self, lags: int, count: int) -> Array:
        """The impulse response of `arx`, in the summary's units."""
        direct = self.arx(lags)[0]
        pulse = np.vstack([np.eye(self.inputs), direct])
        later = self.forecasts(lags, count)[:-1, :, : self.channels] @ pulse
        return np.concatenate([direct[None], later])

    def redrawn(self, rng: np.random.Generator) -> "Summary":
        """The summary as it might have come out with other noise in y[t].

        The factor is triangular with y[t] last, so its other rows span the regressors, and each
        holds an independent share of the residuals.
        """
        p, samples = self.outputs, self.samples.copy()
        regressors = len(samples) - p
        spare = max(self.rows * self.observed**2 - regressors - 1, 1)
        residuals = self.arx(self.lags)[2] / np.sqrt(spare)
        samples[:-p, 0, -p:] += rng.standard_normal((regressors, p)) @ residuals
        return replace(self, samples=samples)
