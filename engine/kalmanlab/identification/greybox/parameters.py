"""Fit the named parameters of a function that builds a system."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array, Mask, as_number
from kalmanlab.doubts import collected_doubts, warn
from kalmanlab.errors import InputError, NumericalError
from kalmanlab.identification.greybox.differences import EFFECT, first_steps, slopes
from kalmanlab.identification.greybox.information import (
    NOT_CONVERGED,
    covariance,
    dependence,
    joined,
    limits,
    one_sided_error,
)
from kalmanlab.identification.greybox.objective import Objective, Point, as_data
from kalmanlab.identification.greybox.result import ParameterFit
from kalmanlab.identification.greybox.search import maximize
from kalmanlab.linalg import correlation
from kalmanlab.progress import Progress, report
from kalmanlab.system import System

# Two estimates this closely correlated have errors 22 times what either would have alone.
_ENTANGLED = 0.999


def fit_parameters(
    build: Callable[..., System],
    start: Mapping[str, float],
    y: ArrayLike,
    u: ArrayLike | None = None,
    *,
    positive: Collection[str] = (),
    progress: Progress | None = None,
) -> ParameterFit:
    """Find the parameters that make a recording most likely, with their standard errors.

    The errors come from the observed information, and assume that the model is right. A warning
    names the parameters that the data cannot tell apart, that have no effect, or that end at the
    edge of their range. The search is local: if in doubt, compare `loglik` from several starts.

    Parameters
    ----------
    build : callable
        ``build(**parameters)`` returns a `System`. Values for which `System` or `discretize`
        refuses, or the arithmetic overflows, are avoided. Any other error is passed on.
    start : dict
        A first guess of each parameter, in any units.
    y : (steps, outputs)
        NaN marks a missing value.
    u : (steps, inputs)
    positive : names
        The parameters that must stay above zero. They are searched on a log scale, which also
        helps when a guess is far off.
    progress : callable, optional
        Called now and then with a rough fraction done. It may raise to cancel the fit.

    Returns
    -------
    ParameterFit
        `parameters` and their standard `errors` by name, the `system` and its `loglik`.

    References
    ----------
    J. Durbin and S. J. Koopman, "Time Series Analysis by State Space Methods", for the likelihood.

    Examples
    --------
    >>> from kalmanlab import simulate
    >>> def build(pole, noise):
    ...     return System(A=pole, C=1, Q=noise, R=0.1)
    >>> y = simulate(build(0.8, 2.0), 2000, seed=0).y
    >>> fit = fit_parameters(build, {"pole": 0, "noise": 50}, y, positive=["noise"])
    >>> round(fit.parameters["pole"], 1), round(fit.errors["pole"], 2)
    (0.8, 0.01)
    """
    names, values, logarithmic = _checked(build, start, positive)

    def natural(at: Array) -> Array:
        return np.exp(at, where=logarithmic, out=at.copy())

    def model(at: Array) -> System:
        trial = natural(at)
        if not (np.isfinite(trial).all() and trial[logarithmic].all()):
            raise NumericalError("a parameter left the range of floating-point numbers")
        return _built(build, dict(zip(names, trial.tolist(), strict=True)))

    at = np.log(values, where=logarithmic, out=values.copy())
    with collected_doubts():
        objective = Objective(model, logarithmic, *as_data(model(at), y, u))
    point, settled = maximize(objective, at, progress)
    errors, doubts = _errors(objective, point, natural, names, settled)
    result = ParameterFit(
        parameters=dict(zip(names, natural(point.at).tolist(), strict=True)),
        errors=dict(zip(names, errors.tolist(), strict=True)),
        system=model(point.at),
        loglik=-point.cost,
        warnings=tuple(doubts),
    )
    report(progress, 1.0)
    warn(result.warnings)
    return result


def _checked(
    build: object, start: Mapping[str, float], positive: Collection[str]
) -> tuple[list[str], Array, Mask]:
    if not callable(build):
        raise InputError(
            f"build is a {type(build).__name__}; expected a function that returns a System"
        )
    if not isinstance(start, Mapping) or not start or not all(isinstance(n, str) for n in start):
        raise InputError(f"start is {start!r}; expected a dict with a number for each name")
    positive = [positive] if isinstance(positive, str) else list(positive)
    if unknown := [name for name in positive if name not in start]:
        raise InputError(f"positive has {unknown[0]!r}; expected names from {', '.join(start)}")
    values = [
        as_number(f"start[{name!r}]", value, least=0 if name in positive else -np.inf, strict=True)
        for name, value in start.items()
    ]
    return list(start), np.array(values), np.array([name in positive for name in start])


def _built(build: Callable[..., System], parameters: dict[str, float]) -> System:
    try:
        system = build(**parameters)
    except Exception as error:
        error.add_note(f"build was called with {parameters}")
        raise
    if not isinstance(system, System):
        raise InputError(f"build returned a {type(system).__name__}; expected a kalmanlab.System")
    return system


@np.errstate(all="ignore")
def _errors(
    objective: Objective,
    point: Point,
    natural: Callable[[Array], Array],
    names: list[str],
    settled: bool,
) -> tuple[Array, list[str]]:
    """The standard errors in the parameters' own units, and the doubts about them."""
    values = natural(point.at)
    lowest, highest = limits(objective, point)
    at_edge = lowest | highest
    dependent = dependence(objective, point, at_edge)
    cov, unknown, at_maximum = covariance(objective, point, ~at_edge & ~dependent.redundant)
    errors = np.sqrt(np.diag(cov)) * np.where(objective.logarithmic, values, 1)
    steps = slopes(objective, point, first_steps(objective, point)).steps
    inward = np.diag(np.where(lowest, steps, -steps))
    walled = [i for i in np.flatnonzero(at_edge) if not objective(point.at - inward[i]).feasible]
    # The search cannot slide along an edge where giving way in one parameter frees another.
    stuck = any(
        objective(point.at + inward[i] / EFFECT - inward[j]).feasible
        for i, j in permutations(walled, 2)
    )
    doubts = [] if settled and at_maximum and not stuck else [NOT_CONVERGED]
    doubts += dependent.doubts(names)
    for i in np.flatnonzero(at_edge & ~dependent.undetermined):
        if i in walled or (lowest[i] and objective.logarithmic[i]):
            errors[i] = abs(natural(one_sided_error(objective, point, inward[i]))[i] - values[i])
            doubts.append(
                f"{names[i]} is at the edge of its range, at {values[i]:.3g}. Its error is "
                "one-sided, and the other errors take it as known."
            )
        else:
            errors[i] = np.inf
            doubts.append(
                f"The data sets no {'lower' if lowest[i] else 'upper'} limit on {names[i]}: "
                "the likelihood does not fall in that direction."
            )
    if (unknown := unknown & ~dependent.undetermined).any():
        doubts.append(
            f"The data does not determine {joined(names, np.flatnonzero(unknown))}: the "
            "likelihood has no peak there."
        )
    errors[unknown | dependent.undetermined] = np.inf
    doubts += _entangled(cov, np.isfinite(errors) & (errors > np.abs(values)), names)
    return errors, doubts


def _entangled(cov: Array, vague: Mask, names: list[str]) -> Iterator[str]:
    """Parameters that differ in principle, but so little that each error exceeds its value."""
    close = (np.abs(correlation(cov)[1]) > _ENTANGLED) & vague & vague[:, None]
    if len(chosen := np.flatnonzero(close.sum(axis=0) > 1)):
        yield (
            f"The data can barely tell {joined(names, chosen)} apart: their estimates are almost "
            "perfectly correlated. Fix one, or record an experiment that separates them."
        )
