"""Everything that linear models can learn from recordings, in one small array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from scipy.linalg import solve_triangular

from kalmanlab.checks import Array
from kalmanlab.identification.windows import regress, side_by_side, standardised, triangular

T = TypeVar("T")

_PREDICTABLE = 0.1

# Feedback explains this share of what an input's own past leaves, and this share of all of it. An
# output also remembers a smooth input's distant past, which helps less than that.
_FED_BACK = 0.05
_FAINT_FEEDBACK = 1e-4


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
    feedthrough: bool = True

    @classmethod
    def of(
        cls, factor: Array, rows: int, *, channels: int, inputs: int, observed: float
    ) -> "Summary":
        """From the triangular factor of `rows` windows of the inputs and outputs."""
        block = factor[:, 1:].reshape(len(factor), -1, channels) / np.sqrt(rows)
        centred, scale, floor = standardised(block, inputs=inputs)
        steadied = triangular(side_by_side(centred), np.diag(np.tile(floor, block.shape[1])))
        means = block[0] * np.sign(factor[0, 0]) / scale
        samples = steadied.reshape(centred.shape)
        return cls(samples[:, ::-1], means[::-1], scale, inputs, rows, observed)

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

    def once(self, compute: Callable[..., T], *arguments: int) -> T:
        """`compute(self, *arguments)`, kept for the models of other orders."""
        if (key := (compute, *arguments)) not in self._kept:
            self._kept[key] = compute(self, *arguments)
        return cast(T, self._kept[key])

    @cached_property
    def _kept(self) -> dict[Any, Any]:
        return {}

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
        return self.once(Summary._arx, lags)

    def _arx(self, lags: int) -> tuple[Array, Array, Array]:
        count, targets = self._direct + lags * self.channels, self._nested[:, -self.outputs :]
        coefficients = solve_triangular(self._nested[:count, :count], targets[:count]).T
        direct = np.zeros((self.outputs, self.inputs))
        direct[:, : self._direct], past = np.hsplit(coefficients, [self._direct])
        return direct, past, triangular(targets[count:])

    @cached_property
    def best_lags(self) -> int:
        """The number of lags that predicts best, by the corrected Akaike criterion."""
        p, rows = self.outputs, self.rows * self.observed
        counts = self._direct + self.channels * np.arange(1, self.lags + 1)
        # What each lag explains is added back, from the last, to what all of them leave.
        parts = self._nested[counts[0] : counts[-1], -p:].reshape(-1, self.channels, p)[::-1]
        left = self._nested[counts[-1] :, -p:]
        covariances = np.cumsum([left.T @ left, *(parts.mT @ parts)], axis=0)[::-1]
        spare = np.maximum(rows - counts - p - 2, 1e-3)
        return (
            int(np.argmin(np.linalg.slogdet(covariances)[1] + p * (rows + counts + 1) / spare)) + 1
        )

    def without_idle_feedthrough(self) -> "Summary":
        """Rule out feedthrough unless a likelihood-ratio test, at about 1%, shows some.

        That is safe only if the past does not predict the input. Where it does, u[t] also stands
        in for feedback and neglected dynamics, and leaving it out would bias the rest.
        """
        if not self._direct or self._input_predictability() > _PREDICTABLE:
            return self
        delayed, lags = replace(self, feedthrough=False), self.best_lags
        gain = _log_determinant(delayed.arx(lags)[2]) - _log_determinant(self.arx(lags)[2])
        spare = self.rows * self.observed - lags * self.channels - self.inputs
        entries = self.inputs * self.outputs
        return self if spare * gain > entries + 3 * np.sqrt(2 * entries) + 1 else delayed

    def _input_predictability(self) -> float:
        """The largest share of an input's variance that the past explains, beyond chance."""
        now, past = self.u[:, 0], side_by_side(self.samples[:, 1:])
        left = np.sum(regress(now, past)[1] ** 2, axis=0) / np.sum(now**2, axis=0)
        return float(1 - left.min() / (1 - past.shape[1] / self.rows))

    def shows_feedback(self, *, at_once: bool) -> bool:
        """Whether past outputs, and `at_once` the present ones, help to predict an input."""
        now, own = self.u[:, 0], side_by_side(self.u[:, 1:])
        both = side_by_side(own, self.y[:, int(not at_once) :])
        alone, helped = (np.sum(regress(now, past)[1] ** 2, axis=0) for past in (own, both))
        added, spare = both.shape[1] - own.shape[1], max(self.rows - both.shape[1], 1)
        gain = alone - helped * (1 + (added + 4 * np.sqrt(2 * added)) / spare)
        return bool(np.any(gain > np.maximum(_FED_BACK * alone, _FAINT_FEEDBACK)))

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


def _log_determinant(factor: Array) -> float:
    """Of the covariance with this triangular factor."""
    return float(2 * np.log(np.abs(np.diag(factor))).sum())
