"""Take out of a series a smooth swing that is far greater than its secret's effect.

The sun or a tide holds nearly all of a column's variance, and none of its quick changes. Windows of
rows follow so smooth a curve too coarsely to subtract it, but a spline does not.
"""

from collections.abc import Callable, Iterator

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.nuisance.cycles import without_cycles
from kalmanlab.tables.nuisance.echoes import are_slight, find_echoes
from kalmanlab.tables.nuisance.removal import SideInformation
from kalmanlab.tables.response import driven_part, fit_response
from kalmanlab.tables.series import interpolated, interpolated_from, laid_out, z_scores

_PERIODS = (135, 45, 15)  # rows, at which a spline follows half of a wave
_FEWEST_TURNS = 10
_DIFFERENCE = np.array([-1, 3, -3, 1])  # the third, whose squares a spline keeps small
_UNREAD = 1e-3  # the weight of a row that was not read. At 0, a long hole could not be solved
_FAR, _ROUNDS = 7, 4  # times the median size, which normal values all but never pass
LEAST_FIT = 0.1  # in R²
_NEARLY = 0.8  # of the best fit, at which a try that takes out less is preferred


def without_swings(
    series: Array, published: int, known: SideInformation, fit: Callable[[Array], Array]
) -> Array | None:
    """What a spline through the readings leaves, if that is slight and yet tells of a secret.

    It must be slight in one of the first `published` columns. `fit` gives each secret's R².
    """
    whole = series[:, :published].var(axis=0)

    def is_slight(quick: Array) -> bool:
        # The other columns' quick changes can be subtracted too.
        return bool(are_slight(find_echoes(quick[:, :published])[1], whole).any())

    tries = [*filter(is_slight, _quick_parts(series, published, known))]
    fits = [fit(each).max() for each in tries]
    if (best := max(fits, default=0)) <= LEAST_FIT:
        return None
    return next(each for each, found in zip(tries, fits, strict=True) if found >= _NEARLY * best)


def _quick_parts(series: Array, published: int, known: SideInformation) -> Iterator[Array]:
    places, read = known.timing()
    for period in _PERIODS:
        if read.sum() < _FEWEST_TURNS * period:
            continue
        # Twice, which leaves far less of a swing that is only a little slower.
        left, at = np.hstack([series, known.inputs]), laid_out(places[read])
        left[read] = _less_spline(_less_spline(left[read], at, period), at, period)
        left, u = np.hsplit(_inside(left, read, period), [series.shape[1]])
        # The swing spoiled the first fit to the inputs, whose errors would pass for cover.
        groups = np.hsplit(left, [published])
        yield (quick := np.hstack([_less_response(each, z_scores(u), read) for each in groups]))
        inner = np.pad(read[period:-period], period)
        for left, _ in without_cycles(quick, published, known.clock, places, inner):
            yield (quick := _inside(left, read, period))
        if (far := _far_rows(quick[:, :published])).any():
            yield quick * ~far[:, None]


def _inside(left: Array, read: Mask, period: int) -> Array:
    """Straight across the other rows, and 0 at the ends, where a spline follows less closely."""
    inside = interpolated_from(left, read)
    inside[:period] = inside[-period:] = 0
    return inside


def _less_response(quick: Array, u: Array, read: Mask) -> Array:
    response = fit_response(quick, u, read, np.ones(quick.shape, bool), range(quick.shape[1]))
    return quick - driven_part(response, u)


def _far_rows(quick: Array) -> Mask:
    """Those at which a column's rest stands out, as where two stretches of a log were joined."""
    far = np.zeros(len(quick), bool)
    # Such rows blur the rests, so each round can show more.
    for _ in range(_ROUNDS):
        sizes = np.abs(find_echoes(quick[~far])[1])
        far[~far] = (sizes > _FAR * np.median(sizes, axis=0)).any(axis=1)
    return far


def _less_spline(readings: Array, at: Rows, period: int) -> Array:
    """By Whittaker's smoother, for readings at these steps in time."""
    from scipy.linalg import solveh_banded

    series = np.full((at[-1] + 1, readings.shape[1]), np.nan)
    series[at] = readings
    weights, order = np.where(np.isnan(series[:, 0]), _UNREAD, 1), len(_DIFFERENCE) - 1
    stiffness = np.full(len(series) - order, (period / (2 * np.pi)) ** (2 * order))
    bands = np.zeros((order + 1, len(series)))
    for k, band in enumerate(bands):
        products = _DIFFERENCE[k:] * _DIFFERENCE[: -k or None]
        band[: len(series) - k] = np.convolve(stiffness, products)
    bands[0] += weights
    spline = solveh_banded(bands, weights[:, None] * interpolated(series), lower=True)
    return np.asarray(readings - spline[at])
