"""A refined model as it might have come out with other noise."""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.identification.refinement.descent import Problem, damped_solve
from kalmanlab.identification.refinement.predictor import Predictor

# Leaves alone the directions that change nothing, and those that the data says nothing about.
_DAMPING = 1e-9

# The errors' spectrum is that of an autoregression with this many terms at most.
_MOST_LAGS = 20

# The output is not linear in the parameters, so a draw takes several steps to reach.
_MOST_STEPS = 12


def redrawn(model: Predictor, problem: Problem, rng: np.random.Generator) -> Iterator[Predictor]:
    """Refit, without end, to the model's own output plus noise coloured like its errors.

    The errors' spectrum is only an estimate, and is too low where the fit has taken up the noise,
    as a slow plant does with drift. So each draw first repeats that estimate on made-up noise, and
    corrects the spectrum by as much as it was missed.
    """
    slopes, residuals = problem.slopes(model), problem.residuals(model)
    to_step = damped_solve(slopes @ slopes.T, slopes, _DAMPING)
    errors = residuals.reshape(problem.sample.y.shape)
    directions = np.linalg.eigh(errors.T @ errors)[1]
    scored = problem.sample.scored

    def gains_of(series: Array) -> Array:
        gains = np.column_stack([_spectral_factor(each) for each in (series @ directions).T])
        return gains / np.sqrt(scored.mean())

    def noise(gains: Array) -> tuple[Array, Array]:
        """A draw of it, and the part that a fit would take up."""
        white = np.fft.rfft(rng.standard_normal(errors.shape), axis=0)
        drawn = np.fft.irfft(gains * white, len(errors), axis=0) @ directions.T
        return drawn, (to_step @ drawn.ravel()) @ slopes

    seen = gains_of(errors)
    while True:
        drawn, taken = noise(seen)
        wanted = noise(seen * (seen / gains_of(scored * drawn - taken.reshape(errors.shape))))[1]
        draw, missed, share = model, wanted, 1.0
        for _ in range(_MOST_STEPS):
            trial = problem.moved(draw, share * (to_step @ missed))
            with np.errstate(over="ignore", invalid="ignore"):
                left = wanted - residuals + problem.residuals(trial)
                closer = left @ left < missed @ missed
            if closer:
                draw, missed = trial, left
            share = min(2 * share, 1) if closer else share / 2
            if missed @ missed < 0.01 * (wanted @ wanted):
                break
        yield draw


def _spectral_factor(errors: Array) -> Array:
    """The gain at each frequency that gives white noise these errors' spectrum, by Levinson."""
    count = len(errors)
    lags = min(_MOST_LAGS, count // 10)
    covariances = np.array([errors[k:] @ errors[: count - k] for k in range(lags + 1)]) / count
    taps, variance = np.ones(1), covariances[0] + 1e-300
    fits = [(taps, variance)]
    for k in range(1, lags + 1):
        reflection = -(taps @ covariances[k:0:-1]) / variance
        taps = np.append(taps, 0) + reflection * np.append(0, taps[::-1])
        variance *= max(1 - reflection**2, 1e-12)
        fits.append((taps, variance))
    taps, variance = min(fits, key=lambda fit: count * np.log(fit[1]) + 2 * len(fit[0]))
    return np.sqrt(variance) / np.abs(np.fft.rfft(taps, count))
