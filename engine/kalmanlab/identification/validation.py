"""Test a system against a recording, best one that it was not learned from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array, Mask, as_count, as_series, frozen
from kalmanlab.display import Displayed
from kalmanlab.doubts import warn
from kalmanlab.errors import InputError, NumericalError
from kalmanlab.identification.diagnosis import POOR_FIT, named
from kalmanlab.identification.memory import InputMemory
from kalmanlab.identification.prediction import one_step_ahead
from kalmanlab.identification.recordings import Recording, interpolated
from kalmanlab.identification.response import fit_percent, simulated
from kalmanlab.identification.windows import CHUNK, fold, spans, windows
from kalmanlab.progress import Progress, report, stage
from kalmanlab.system import System, require_constant

_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class Validation(Displayed):
    """How well a system explains a recording. A fit is 100 (1 - ‖y - ŷ‖ / ‖y - ȳ‖).

    Attributes
    ----------
    simulated, simulation_fit : (steps, outputs) and (outputs,)
        The response to the input alone, from the initial state that fits best.
    predicted, prediction_fit : (steps, outputs) and (outputs,)
        Each y[t] as the Kalman filter predicts it from the samples before, and the input.
    residuals : (steps, outputs)
        y minus `predicted`, so NaN where y is missing.
    autocorrelation : (lags + 1, outputs)
        Of the residuals, at lags 0, 1, ... A right model leaves none after lag 0.
    input_correlation : (lags + 1, outputs, inputs)
        Between the residuals at t and the input at t - k. A right model leaves none.
    correlation_bound : float
        Chance keeps 95% of the correlations within plus or minus this.
    whiteness, independence : (outputs,)
        The p-values of those two sets of correlations. Below 0.01, they are more than chance.
    warnings : tuple of str
        Whole sentences, each also issued as a `DataWarning`.
    """

    simulated: Array
    simulation_fit: Array
    predicted: Array
    prediction_fit: Array
    residuals: Array
    autocorrelation: Array
    input_correlation: Array
    correlation_bound: float
    whiteness: Array
    independence: Array
    warnings: tuple[str, ...]


def validate(
    system: System,
    y: ArrayLike,
    u: ArrayLike | None = None,
    *,
    lags: int = 20,
    progress: Progress | None = None,
) -> Validation:
    """Simulate and predict a recording with a system, and test what is left over.

    The initial state is estimated, so the recording may start anywhere.

    Parameters
    ----------
    y : (steps, outputs)
    u : (steps, inputs)
        Missing outputs are left out of every figure. Missing inputs are interpolated.
    lags : int
        How far back to look for correlation, up to a quarter of the recording.
    progress : callable, optional
        Called now and then with the fraction done. It may raise to cancel.

    Returns
    -------
    Validation
        The simulation and the prediction with their fits, and the residuals with their tests.

    References
    ----------
    G. M. Ljung and G. E. P. Box, "On a Measure of Lack of Fit in Time Series Models", 1978.

    Examples
    --------
    >>> from kalmanlab import simulate
    >>> system = System(A=0.8, B=1, C=1, Q=0.01, R=0.01)
    >>> run = simulate(system, 1000, seed=0)
    >>> validate(system, run.y, run.u).warnings
    ()
    >>> validate(system, run.y, run.u).independence > 0.01
    array([ True])
    """
    recording = _checked(system, y, u)
    y, u = recording.y, recording.u
    lags = min(as_count("lags", lags), len(y) // 4)
    response = simulated(system, recording, stage(progress, 0, 0.5))
    if response is None:
        raise NumericalError(
            f"y has {len(y)} rows, over which the simulation of this unstable system overflows; "
            "expected a shorter recording"
        )
    memory = InputMemory.of(system)
    predicted = one_step_ahead(memory, recording, stage(progress, 0.5, 0.9))
    residuals, seen = y - predicted, ~np.isnan(y)
    # Before the first measurement, the filter's start is carried backwards, and can be wild.
    first = seen.any(axis=1).argmax()
    predicted[:first] = response[:first]
    # Within a dead time the residuals test nothing, since the earlier inputs were fitted to them.
    tested = slice(memory.depth if seen[memory.depth :].sum(axis=0).min() > lags + 3 else 0, None)
    errors = _normalised(residuals[tested] * _above_rounding(residuals[tested], y[tested]))
    inputs = _normalised(u[tested])
    shifts = [(errors[k:], slice(len(errors) - k)) for k in range(lags + 1)]
    autocorrelation = np.array([np.sum(later * errors[rows], axis=0) for later, rows in shifts])
    whiteness = _whiteness(autocorrelation[: len(errors) // 4 + 1], seen[tested])
    independence = _independence(errors, inputs, lags)
    fit, driven = fit_percent(y, response), bool(_normalised(u).any())
    doubts = tuple(_findings(fit if system.inputs else None, driven, whiteness, independence))
    report(progress, 1.0)
    warn(doubts)
    return Validation(
        simulated=frozen(response),
        simulation_fit=frozen(fit),
        predicted=frozen(predicted),
        prediction_fit=frozen(fit_percent(y, predicted)),
        residuals=frozen(residuals),
        autocorrelation=frozen(autocorrelation),
        input_correlation=frozen([later.T @ inputs[rows] for later, rows in shifts]),
        correlation_bound=float(1.96 / np.sqrt(len(errors))),
        whiteness=frozen(whiteness),
        independence=frozen(independence),
        warnings=doubts,
    )


def _checked(system: System, y: ArrayLike, u: ArrayLike | None) -> Recording:
    require_constant(system, "validate")
    y = as_series("y", y, channels=system.outputs, missing=True)
    if (values := np.sum(~np.isnan(y), axis=0)).min() < 4:
        raise InputError(
            f"y has {values.min()} value(s) in channel {values.argmin()}; expected at least 4"
        )
    if u is None and system.inputs:
        raise InputError(f"u is missing; expected shape ({len(y)}, {system.inputs})")
    given = np.zeros((len(y), 0)) if u is None else u
    u = as_series("u", given, channels=system.inputs, steps=len(y), missing=True)
    if len(blank := np.flatnonzero(np.isnan(u).all(axis=0))):
        raise InputError(f"u is NaN throughout channel {blank[0]}; expected some values")
    return Recording(y, interpolated(u))


def _above_rounding(residuals: Array, y: Array) -> Mask:
    """Whether each output's residuals are real. Rounding errors need not be white."""
    filled = interpolated(y)
    roughness = np.min(
        [np.linalg.norm(np.diff(filled, k, axis=0), axis=0) for k in range(4)], axis=0
    )
    rounding = 1e-7 * roughness + 1e-14 * np.linalg.norm(filled, axis=0)
    return np.linalg.norm(np.nan_to_num(residuals), axis=0) > rounding


def _normalised(series: Array) -> Array:
    """Each channel centred and of length one, or zero if it is constant; zero in the gaps."""
    centred = np.nan_to_num(series - np.nanmean(series, axis=0))
    length = np.linalg.norm(centred, axis=0)
    varies = length > 1e-13 * np.linalg.norm(np.nan_to_num(series), axis=0)
    return centred * varies / np.where(varies, length, 1)


def _whiteness(autocorrelation: Array, seen: Mask) -> Array:
    """The Ljung-Box test, with each lag weighted by the pairs of values that it has."""
    from scipy.special import chdtrc

    count = seen.sum(axis=0)
    pairs = np.array([np.sum(seen[k:] & seen[:-k], axis=0) for k in range(1, len(autocorrelation))])
    statistic = (
        count * (count + 2) * np.sum(autocorrelation[1:] ** 2 / np.maximum(pairs, 1), axis=0)
    )
    return chdtrc(np.maximum(np.sum(pairs > 0, axis=0), 1), statistic)


def _independence(errors: Array, inputs: Array, lags: int) -> Array:
    """The F-test of a regression of the residuals on the recent inputs.

    Unlike a sum of squared correlations, it holds for coloured input too.
    """
    from scipy.special import fdtrc

    m, p = inputs.shape[1], errors.shape[1]
    if not m:
        return np.ones(p)
    length = max(1, min(lags + 1, len(errors) // (4 * m), CHUNK // m))
    tables = (
        np.hstack([windows(inputs[span], length), errors[span][length - 1 :]])
        for span in spans(len(errors), length)
    )
    factor, rows = fold(tables, 1 + length * m + p)
    directions, strength, _ = np.linalg.svd(factor[1:-p, 1:-p])
    directions = directions[:, strength > 1e-8]
    terms, spare = max(directions.shape[1], 1), max(rows - 1 - directions.shape[1], 1)
    explained = np.sum((directions.T @ factor[1:-p, -p:]) ** 2, axis=0)
    left = np.maximum(np.sum(factor[1:, -p:] ** 2, axis=0) - explained, 1e-100)
    return fdtrc(terms, spare, explained / terms / (left / spare))


def _findings(
    fit: Array | None, driven: bool, whiteness: Array, independence: Array
) -> Iterator[str]:
    level = _SIGNIFICANCE / len(whiteness)
    if fit is not None and len(poor := np.flatnonzero(fit < POOR_FIT)):
        advice = (
            "Train on more rows, in which every input moves both up and down, and add any input "
            "that is missing. Strong noise lowers this fit for a right model too."
            if driven
            else "No input moves in these rows, so they show mostly drift and noise, and are a "
            "weak test. Validate on rows that hold a step."
        )
        yield (
            f"The fit is poor: the model cannot reproduce these rows, where the input alone "
            f"explains under {POOR_FIT:.0f}% of {named('output', poor)}. {advice}"
        )
    if len(linked := np.flatnonzero(independence < level)):
        yield (
            f"The prediction errors of {named('output', linked)} are correlated with the input, so "
            "the model misses part of the response. Try a higher order or more lags."
        )
    if len(coloured := np.flatnonzero(whiteness < level)):
        yield (
            f"The prediction errors of {named('output', coloured)} are not white, so a filter "
            "built on this model will misjudge its own accuracy. Try a higher order."
        )
