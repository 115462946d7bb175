"""The model that the data supports best, and how far noise may have moved it.

A learned model may be a subspace estimate, whose bias can exceed its noise. So the bands are not
drawn about it. The prediction error is minimised afresh, with an autoregression to take up any
colour that the model's own noise leaves. That estimate's covariance is the inverse of its Fisher
information.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.errors import InputError
from kalmanlab.identification.refinement.checking import started
from kalmanlab.identification.refinement.constraints import within
from kalmanlab.identification.refinement.conversion import as_predictor
from kalmanlab.identification.refinement.descent import Problem, damped_solve
from kalmanlab.identification.refinement.predictor import Predictor
from kalmanlab.identification.result import Identification, sample_and_limits
from kalmanlab.identification.windows import triangular
from kalmanlab.progress import Progress, report, stage

_MOST_DERIVATIVES = 20_000_000  # 160 MB, and about a second for each step
_MOST_STEPS = 20
_NEGLIGIBLE_GAIN = 0.1  # in chi-square: a step of a third of a deviation
_MOST_ROUNDS = 4  # of the restricted likelihood
_SETTLED = 1.03  # a round that adds less than this to the noise taken up is the last
_DECISIVE = 10.0  # in Schwarz's criterion: Kass and Raftery's very strong evidence
_MOST_LAGGED = 20  # terms in each output's autoregression
_EXACT = 1e-13  # of an output's deviation: errors this small are rounding
# Each output is given white noise of this share of its errors' size. Else the difference between
# two copies of one would hold so much information that all the rest would pass for rounding.
_OWN_NOISE = 1e-3
# Information below this share of the most is rounding. It lies along changes of the state's basis,
# which move no response, and wherever the data says nothing, where the band comes out huge.
_NO_INFORMATION = 1e-13


@dataclass(frozen=True, eq=False)
class Spread:
    """[[A, B], [C, D]] in the data's units; independent departures from it, one deviation each."""

    matrix: Array
    departures: Array
    order: int
    freedom: int  # the degrees of freedom of the noise's variance


class _Minimum(NamedTuple):
    model: Predictor
    problem: Problem
    criterion: float  # Schwarz's


def spread_of(fit: Identification, progress: Progress | None) -> Spread:
    sample, limits = sample_and_limits(fit)
    n, (p, m) = fit.order, fit.dynamics.D.shape
    # The limits expect an integrator to be the first state.
    model = within(
        as_predictor(fit.dynamics, fit.delays, sample), limits, len(sample), stable=False
    )
    if sample.y.size * (model.matrix.size + model.starts.size) > _MOST_DERIVATIVES:
        raise InputError(
            f"the model has {n} states, {m} input(s) and {p} output(s), which is too many for "
            "confidence bands; pass level=None, or fit fewer"
        )
    # A gain K that is not needed fits chance dips in the noise at the plant's own frequencies,
    # which makes the bands too narrow. So an autoregression alone is preferred.
    problem = Problem(sample, limits, "prediction", np.eye(p))
    best = _minimum(model, problem, stage(progress, 0, 0.5))
    if limits.allow(simulator := model.with_gain(0), len(sample)):
        problem = replace(problem, part="simulation")
        plain = _minimum(simulator, problem, stage(progress, 0.5, 0.9))
        best = plain if plain.criterion < best.criterion + _DECISIVE else best
    model, problem, _ = best

    steps, freedom = _deviations(model, problem, stage(progress, 0.9, 1))
    departures = np.array([problem.moved(model, step).matrix - model.matrix for step in steps])
    units = np.outer(np.r_[np.ones(n), sample.y_scale], np.r_[np.ones(n), 1 / sample.u_scale])
    return Spread(model.matrix[:, : n + m] * units, departures[..., : n + m] * units, n, freedom)


def _minimum(model: Predictor, problem: Problem, progress: Progress | None) -> _Minimum:
    """Levenberg-Marquardt on the whitened errors."""
    sample, damping = problem.sample, 1e-6
    model = started(model, sample)
    rows = np.flatnonzero(sample.scored.any(axis=1))
    for done in range(_MOST_STEPS):
        report(progress, done / _MOST_STEPS)
        errors = model.errors(sample)
        taps = _whitening_filter(errors, rows)
        residuals = _filtered(errors, taps)[rows].ravel()
        slopes, lagged = _whitened(problem.slopes(model), errors, taps, rows)
        information, gradient = slopes @ slopes.T, slopes @ residuals
        while (step := damped_solve(information, gradient, damping)) @ gradient > _NEGLIGIBLE_GAIN:
            trial = problem.moved(model, step)
            if problem.limits.allow(trial, len(sample)):
                left = _filtered(trial.errors(sample), taps)[rows]
                if np.sum((left - lagged @ (lagged.T @ left)) ** 2) < residuals @ residuals:
                    break
            damping *= 10
        else:
            break
        model, damping = trial, max(damping / 10, 1e-10)
    count = len(slopes) + taps[1:].size
    criterion = count * np.log(len(rows)) - 2 * len(rows) * np.linalg.slogdet(taps[0])[1]
    return _Minimum(model, problem, criterion)


def _deviations(model: Predictor, problem: Problem, progress: Progress) -> tuple[Array, int]:
    """Independent steps of one deviation in the parameters, and the noise's degrees of freedom.

    A fit takes up some of the noise, above all its drift, so its errors understate it. Adding back
    what the fit may have taken, until that settles, gives the restricted maximum likelihood.
    """
    errors, slopes = model.errors(problem.sample), problem.slopes(model)
    rows = np.flatnonzero(problem.sample.scored.any(axis=1))
    taken = np.empty((0, *errors.shape))
    for done in range(_MOST_ROUNDS):
        report(progress, done / _MOST_ROUNDS)
        taps = _whitening_filter(errors, rows, taken)
        filtered = _filtered(slopes.reshape(-1, *errors.shape), taps)[:, rows]
        steps, informed = _unit_steps(filtered.reshape(len(slopes), -1))
        before, taken = taken, (steps[informed] @ slopes).reshape(-1, *errors.shape)
        if np.sum(taken**2) < _SETTLED * np.sum(before**2):
            break
    freedom = max(int(problem.sample.scored.sum()) - len(taken), 1)
    return _unit_steps(_whitened(slopes, errors, taps, rows)[0])[0], freedom


def _unit_steps(slopes: Array) -> tuple[Array, Mask]:
    """Steps that each move the whitened errors by 1, and whether the data says anything of each."""
    information = slopes @ slopes.T
    size = np.sqrt(np.where(information.diagonal() > 0, information.diagonal(), 1))
    values, axes = np.linalg.eigh(information / size / size[:, None])
    least = _NO_INFORMATION * values[-1]
    return axes.T / size / np.sqrt(np.maximum(values, least))[:, None], values > least


def _whitened(slopes: Array, errors: Array, taps: Array, rows: Rows) -> tuple[Array, Array]:
    """The filtered slopes, and an orthonormal basis of the earlier errors.

    What a change of the autoregression could do as well says nothing of the model, and is removed.
    """
    slopes = _filtered(slopes.reshape(-1, *errors.shape), taps)[:, rows]
    lagged = np.linalg.qr(_lagged(errors, len(taps) - 1)[rows])[0]
    return (slopes - lagged @ (lagged.T @ slopes)).reshape(len(slopes), -1), lagged


def _whitening_filter(errors: Array, rows: Rows, taken: Iterable[Array] = ()) -> Array:
    """Taps (lags + 1, p, p) that leave errors white with unit variance; by Akaike's criterion.

    The covariances of the series `taken` are added to those of the errors.
    """
    count, p = len(rows), errors.shape[1]
    most = min(max(_MOST_LAGGED // p, 2), count // (10 * p))
    least = _EXACT + _OWN_NOISE * np.sqrt(np.mean(errors[rows] ** 2, axis=0))
    factor = np.diag(np.tile(least, most + 1))
    for series in (errors, *taken):
        table = np.hstack([_lagged(series, most), series])[rows] / np.sqrt(count)
        factor = triangular(table, factor)
    roots = [triangular(factor[k * p :, -p:]) for k in range(most + 1)]
    lags = np.argmin([count * np.linalg.slogdet(r)[1] + k * p * p for k, r in enumerate(roots)])
    past = np.linalg.solve(factor[: lags * p, : lags * p], factor[: lags * p, -p:])
    return np.vstack([np.eye(p), -past]).reshape(-1, p, p) @ np.linalg.inv(roots[lags])


def _lagged(errors: Array, lags: int) -> Array:
    """Row t has the errors at t - 1, t - 2 and so on."""
    padded = np.pad(errors, ((lags, 0), (0, 0)))
    return np.hstack([errors[:, :0], *(padded[lags - k : -k] for k in range(1, lags + 1))])


def _filtered(series: Array, taps: Array) -> Array:
    """Along the last axis but one, which is time."""
    result = np.tensordot(series, taps[0], 1)
    for lag, tap in enumerate(taps[1:], 1):
        result[..., lag:, :] += np.tensordot(series[..., :-lag, :], tap, 1)
    return result
