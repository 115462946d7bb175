"""Take out of a series what an attacker can predict of it, without knowing the secret.

A schedule, or a curved response to an input, can hold most of a column's variance. It looks like
cover for the secret, but whoever knows the time and the inputs subtracts it.
"""

from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.columns import Mask, interpolated, thinned, time_folds, z_scores
from kalmanlab.tables.masking import running_means

_LEAST_SHARE = 0.05  # that is predicted in other rows. Less is often chance, and covers little
# Fits go by the swings about a running mean, as slow drift would be fitted mostly by chance.
_SWINGS = np.array([10.0])
_RESPONSES = np.array([1.0, 2, 5, 12, 30, 100, 300])  # time constants, in rows
_KNOTS, _MOST_KNOTS = 48, 24  # of the curves: for all the inputs, and for one
_MOST_PAIRED = 6  # inputs. Of more, only neighbours are multiplied
_RIDGES = np.logspace(-7, -1, 4)  # per row
_FEWEST_ROWS, _FITTED_ROWS = 36, 8000
_FEWEST_CYCLES = 3


class Known(NamedTuple):
    """What the attacker knows of each row."""

    inputs: Array  # with no NaN
    clock: Array | None = None  # as from `clock_features`
    # The response that was already taken out of the first columns. Its errors are no cover.
    driven: Array | None = None

    def at(self, rows: Rows) -> "Known":
        return Known._make(None if each is None else each[rows] for each in self)


class Uncovered(NamedTuple):
    """The columns less their cover, and the shares of each one's variance that it predicts."""

    columns: Array
    by_inputs: Array
    by_cycle: Array  # of what the inputs left
    changed: bool = True  # whether there was anything to take out


class _Cycle(NamedTuple):
    phase: Rows  # of each row
    rows: int  # in one turn


def uncovered(columns: Array, published: int, known: Known) -> list[Uncovered]:
    """The columns less the inputs' effect; then, if they have one, less their cycle as well.

    Both count, since a secret's routine goes with the cycle. It is the one that best predicts the
    first `published` columns. Rows with a NaN are filled in by straight lines.
    """
    real = np.isnan(columns).sum(axis=1) == 0
    if not published or real.sum() < _FEWEST_ROWS:
        return []

    def filled(series: Array) -> Array:
        return interpolated(np.where(real[:, None], series, np.nan))

    response, by_inputs = _response(filled(columns), known, real)
    columns = filled(columns - response)
    layers = [Uncovered(columns, by_inputs, 0 * by_inputs, bool(response.any()))]
    if (cycle := _best_cycle(columns[:, :published], known.clock, real)) is not None:
        running = _running(columns[:, :published], cycle, real)
        profile, by_cycle = _profile(columns, cycle, real & running)
        layers.append(Uncovered(filled(columns - profile * running[:, None]), by_inputs, by_cycle))
    return layers


def _response(columns: Array, known: Known, real: Mask) -> tuple[Array, Array]:
    """What the inputs' curves add to each column, and its R² in other blocks of time."""
    if not (curves := _curves(known.inputs)).size:
        return np.zeros(columns.shape), np.zeros(columns.shape[1])
    if (driven := known.driven) is None:
        return _fitted(columns, curves, real)
    # That was fitted to all the rows, so it would pass chance off as a prediction of a secret.
    first, secrets = np.hsplit(columns, [driven.shape[1]])
    more = np.hstack([curves, z_scores(driven[:, driven.any(axis=0)])])
    responses, shares = zip(_fitted(first, more, real), _fitted(secrets, curves, real), strict=True)
    return np.hstack(responses), np.hstack(shares)


def _fitted(columns: Array, curves: Array, real: Mask) -> tuple[Array, Array]:
    """A ridge regression on running means of the curves, and its R² in other blocks."""
    rows = thinned(np.flatnonzero(real), _FITTED_ROWS)
    # One time constant at a time, which bounds the memory.
    levels, swings = (
        np.hstack([_smoothed(each, tau)[rows] for tau in _RESPONSES[:, None]])
        for each in (curves, _swings(curves))
    )
    levels -= levels.mean(axis=0)
    y, y_swings = (columns - columns[rows].mean(axis=0))[rows], _swings(columns)[rows]
    errors, swing_errors = np.zeros((2, len(_RIDGES), columns.shape[1]))
    for hidden in time_folds(len(rows)):
        slopes = _ridges(swings[~hidden], y_swings[~hidden])
        errors += np.sum((y[hidden] - levels[hidden] @ slopes) ** 2, axis=1)
        swing_errors += np.sum((y_swings[hidden] - swings[hidden] @ slopes) ** 2, axis=1)
    best = swing_errors.argmin(axis=0), np.arange(columns.shape[1])
    share, swing_share = _share(errors[best], y), _share(swing_errors[best], y_swings)
    slopes = _ridges(swings, y_swings).mT[best].T * (share + swing_share > 0)
    each = zip(np.split(slopes, len(_RESPONSES)), _RESPONSES[:, None], strict=True)
    response = np.sum([_smoothed(curves @ part, tau) for part, tau in each], axis=0)
    return response - response.mean(axis=0), share


def _curves(inputs: Array) -> Array:
    """Tents that add up to any broken line in one input, such as a mode's effect; and products."""
    inputs = z_scores(inputs[:, np.ptp(inputs, axis=0) > 0])
    first, second = np.triu_indices(count := inputs.shape[1], 1)
    paired = (second == first + 1) | (count <= _MOST_PAIRED)
    curves = [z_scores(inputs[:, first[paired]] * inputs[:, second[paired]])]
    for column in inputs.T:
        levels = np.unique(column)
        places = np.linspace(0, 1, min(len(levels), _KNOTS // count, _MOST_KNOTS))
        knots = np.quantile(levels, places, method="nearest")
        curves += [np.interp(column, knots, peak)[:, None] for peak in np.eye(len(knots))]
    return np.hstack(curves)


def _ridges(X: Array, y: Array) -> Array:
    """The slopes at each penalty, as (penalties, features, columns)."""
    gram = X.T @ X + len(X) * _RIDGES[:, None, None] * np.eye(X.shape[1])
    return np.asarray(np.linalg.solve(gram, (X.T @ y)[None]))


def _best_cycle(series: Array, clock: Array | None, real: Mask) -> _Cycle | None:
    """The one that best predicts the series' swings, if any does."""
    swings, cycles = _swings(series), [*_days(clock, real), _recurrence(series)]
    shares = [_profile(swings, each, real)[1].sum() for each in cycles]
    return cycles[np.argmax(shares)] if any(shares) else None


def _days(clock: Array | None, real: Mask) -> list[_Cycle]:
    """The day, without and with a weekend of its own."""
    if clock is None:
        return []
    day, weekend = clock.T
    if (step := np.median(np.diff(day[real]) % 1)) * len(day) < _FEWEST_CYCLES:
        return []
    slots = round(1 / step)
    # Counted from a row's own time, so that times which jitter stay inside their slots.
    slot = np.round((day - day[0]) * slots).astype(np.intp) % slots
    return [_Cycle(slot, slots), _Cycle(slot + slots * weekend.astype(np.intp), slots)]


def _recurrence(series: Array) -> _Cycle:
    """At the lag after which the series' steps best repeat, as a machine's do."""
    from scipy.signal import correlate

    steps = z_scores(np.diff(series, axis=0))
    likeness = np.sum([correlate(each, each, method="fft") for each in steps.T], axis=0)
    likeness = likeness[len(steps) :][: len(series) // _FEWEST_CYCLES]
    likeness[: np.argmax(likeness < 0)] = 0  # the nearest lags only show that the series is smooth
    period = 1 + int(likeness.argmax())
    return _Cycle(np.arange(len(series)) % period, period)


def _running(series: Array, cycle: _Cycle, real: Mask) -> Mask:
    """The turns in which the cycle shows. To subtract it from others would stamp the time there."""
    pair = series - series[real].mean(axis=0), _profile(series, cycle, real)[0]
    turn = np.arange(len(series)) // cycle.rows
    # By the levels too, or a flat weekend would not show.
    gains = [np.sum(p * (2 * x - p), axis=1) * real for x, p in (pair, map(_swings, pair))]
    shows = np.max([np.bincount(turn, gain) for gain in gains], axis=0) > 0
    return np.asarray(shows[turn] | ~shows.any())


def _profile(columns: Array, cycle: _Cycle, real: Mask) -> tuple[Array, Array]:
    """The mean at each row's phase, and its R² when the row itself is left out of it."""
    from scipy.ndimage import uniform_filter1d

    counts = np.bincount(cycle.phase, real)[cycle.phase, None]

    def sums(parts: Array) -> Array:
        return np.column_stack([np.bincount(cycle.phase, x * real)[cycle.phase] for x in parts.T])

    centred = columns - columns[real].mean(axis=0)
    # Without its trend, which would pass for a ramp in each cycle.
    irregular = (centred - sums(centred) / counts.clip(1)) * real[:, None]
    parts = centred - uniform_filter1d(irregular, cycle.rows, axis=0)
    total = np.where(counts > 1, sums(parts), 0)
    others = np.where(counts > 1, total - parts, 0) / (counts - 1).clip(1)
    errors = np.sum((centred - others)[real] ** 2, axis=0)
    return total / counts.clip(1), _share(errors, centred[real])


def _share(errors: Array, centred: Array) -> Array:
    """The R² that goes with these sums of squared errors, or 0 if it is slight."""
    share = 1 - (errors + 1e-12) / (np.sum(centred**2, axis=0) + 1e-12)
    return np.where(share < _LEAST_SHARE, 0, share)


def _smoothed(series: Array, time_constant: Array) -> Array:
    return running_means(series, time_constant, series[0, :, None])[..., 0]


def _swings(series: Array) -> Array:
    return series - _smoothed(series, _SWINGS)
