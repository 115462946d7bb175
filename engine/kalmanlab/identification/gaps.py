"""Fill scattered missing values, where leaving out the windows that touch one would leave too few.

A straight line across a gap is smoother than the truth, and would distort every fast pole. So the
values are drawn from their distribution given all that was measured, under an autoregression of
the inputs and outputs together, which is refitted to the filled data until it settles. This is
stochastic EM. The draws come from a fixed seed, so that the same data gives the same model.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, lapack, solve_triangular

from kalmanlab.checks import Array, Mask
from kalmanlab.errors import InputError
from kalmanlab.identification.recordings import interpolated
from kalmanlab.identification.regression import Summary
from kalmanlab.identification.windows import fold, windows

_MOST_ROUNDS = 60

# Rounds in a row without a better likelihood, after which only the draws are changing it.
_PATIENCE = 4


def long_gaps(missing: Mask, longest: int) -> Mask:
    """The missing values that belong to a run of more than `longest` in their channel."""
    time = np.arange(len(missing))[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, time))
    after = np.minimum.accumulate(np.where(missing, len(missing), time)[::-1])[::-1]
    return after - before - 1 > longest


@dataclass(frozen=True, eq=False)
class GapModel:
    """An autoregression: Σₖ weights[k] z[t-k] / scale - offset is standard white noise."""

    weights: Array
    offset: Array
    scale: Array

    @classmethod
    def learn(
        cls, stretches: list[Array], lags: int, rng: np.random.Generator, tick: Callable[[], None]
    ) -> "GapModel":
        """Alternate filling and fitting. `tick` is called each round, and may raise to cancel."""
        filled = [
            np.where(long_gaps(np.isnan(z), lags), np.nan, interpolated(z)) for z in stretches
        ]
        observed = max(1 - float(np.isnan(np.vstack(stretches)).mean(axis=0).max()), 0.1)
        sharpness: list[float] = []
        for _ in range(_MOST_ROUNDS):
            tick()
            model = cls._fitted(filled, lags, observed)
            sharpness.append(np.linalg.slogdet(model.weights[0] / model.scale)[1])
            if len(sharpness) - np.argmax(sharpness) > _PATIENCE:
                break
            filled = [model.fill(z, lags, rng) for z in stretches]
        return model

    @classmethod
    def _fitted(cls, filled: list[Array], lags: int, observed: float) -> "GapModel":
        c = filled[0].shape[1]
        factor, rows = fold((windows(z, lags + 1) for z in filled), 1 + (lags + 1) * c)
        if rows <= len(factor):
            raise InputError(
                f"y and u have too many gaps: a sample of them leaves {rows} stretches of "
                f"{lags + 1} rows; expected more than {len(factor)}. Try fewer lags or channels"
            )
        summary = Summary.of(factor, rows, channels=c, inputs=0, observed=observed)
        _, past, residuals = summary.arx(summary.best_lags)
        whitened = solve_triangular(residuals, np.hstack([np.eye(c), -past]), trans="T")
        weights = whitened.reshape(c, -1, c).transpose(1, 0, 2)
        offset = np.einsum("kij,kj->i", weights, summary.means[: len(weights)])
        return cls(weights, offset, summary.scale)

    def fill(self, series: Array, longest: int, rng: np.random.Generator) -> Array:
        """Draw the missing values, except in gaps above `longest` and where there is no past."""
        missing, lags = np.isnan(series), len(self.weights) - 1
        if not missing.any() or missing.all(axis=0).any() or len(series) <= lags:
            return series
        z = interpolated(series) / self.scale
        shifts = [slice(lags - k, len(z) - k) for k in range(lags + 1)]
        residuals = sum(z[rows] @ W.T for rows, W in zip(shifts, self.weights, strict=True))
        gradient = np.zeros_like(z)
        for rows, W in zip(shifts, self.weights, strict=True):
            gradient[rows] += (residuals - self.offset) @ W
        root = cholesky_banded(self._precision(missing), lower=True)
        draw = lapack.dtbtrs(root, rng.standard_normal(root.shape[1]), uplo="L", trans="T")[0]
        z[missing] += draw - cho_solve_banded((root, True), gradient[missing])
        unfilled = long_gaps(missing, longest)
        unfilled[:lags] = missing[:lags]
        return np.where(missing & ~unfilled, z * self.scale, series)

    def _precision(self, missing: Mask) -> Array:
        """The inverse covariance of the missing values, in LAPACK's lower band storage."""
        length, c, _ = self.weights.shape
        # sums[d, k] adds up the first k terms that link a value to one d steps later.
        sums = np.zeros((length + 1, length + 1, c, c))
        for d in range(length):
            sums[d, 1 : length - d + 1] = self.weights[d:].mT @ self.weights[: length - d]
        sums = sums.cumsum(axis=1)
        time, channel = np.nonzero(missing)
        count = len(time)
        first = np.maximum(length - 1 - time, 0)
        last = np.minimum(len(missing) - time, length)
        band = np.zeros(((np.searchsorted(time, time + length) - np.arange(count)).max(), count))
        for k, diagonal in enumerate(band):
            apart = np.minimum(time[k:] - time[: count - k], length)
            pair = (channel[: count - k], channel[k:])
            diagonal[: count - k] = sums[apart, last[k:], *pair] - sums[apart, first[k:], *pair]
        # A faint pull towards the straight line holds the values that nothing else determines.
        band[0] += 1e-2 + 1e-13 * band[0]
        return band
