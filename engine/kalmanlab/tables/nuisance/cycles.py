"""Find a series' own cycles, such as a daily schedule, and take out the mean at each phase."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.nuisance.echoes import find_echoes
from kalmanlab.tables.nuisance.highpass import clear_r_squared, highpassed
from kalmanlab.tables.series import laid_out, z_scores

_FEWEST_TURNS = 3
_MOST_CYCLES = 4
_SWEEPS = 4  # over several cycles, since a mean at each phase takes in some of the others by chance


class Cycle(NamedTuple):
    phase: Rows  # of each row
    rows: int  # in one turn


def without_cycles(
    columns: Array, published: int, clock: Array | None, places: Rows, real: Mask
) -> Iterator[tuple[Array, Array]]:
    """What is left after each further cycle, and the share of each column that those predict.

    The next is the one that best predicts what is left of the first `published` columns. `places`
    has each row's step in time, since a cycle runs on through the gaps.
    """
    left, found = columns, []
    for _ in range(_MOST_CYCLES):
        if (cycle := _next_cycle(left[:, :published], clock, places, real)) is None:
            return
        found.append(cycle)
        left, share = _less_profiles(columns, found, real)
        yield left, share


def _next_cycle(
    public: Array, clock: Array | None, places: Rows, real: Mask
) -> tuple[Cycle, Mask] | None:
    """With the rows in which it runs. One too faint for the columns can still cover an echo."""
    views = [public] if public.shape[1] == 1 else [public, z_scores(find_echoes(public)[1])]
    cycle = next(filter(None, (_best_cycle(each, clock, places, real) for each in views)), None)
    if cycle is None:
        return None
    clearest = max(views, key=lambda each: _seasonal_means(highpassed(each), cycle, real)[1].sum())
    return cycle, _active_turns(clearest, cycle, places, real)


def _less_profiles(
    columns: Array, cycles: list[tuple[Cycle, Mask]], real: Mask
) -> tuple[Array, Array]:
    """Fit each cycle in turn to what the others leave, in the rows where it runs."""
    profiles = np.zeros((len(cycles), *columns.shape))
    shares = np.zeros((len(cycles), columns.shape[1]))
    for _ in range(_SWEEPS if len(cycles) > 1 else 1):
        for k, (cycle, running) in enumerate(cycles):
            columns = columns + profiles[k]
            profile, shares[k] = _seasonal_means(columns, cycle, real & running)
            profiles[k] = profile * running[:, None]
            columns -= profiles[k]
    return columns, 1 - np.prod(1 - shares, axis=0)


def _best_cycle(series: Array, clock: Array | None, places: Rows, real: Mask) -> Cycle | None:
    """The one that best predicts the series' swings, if any does."""
    swings = highpassed(series)
    cycles = [*_days(clock, real), _autocorrelation_peak(series, places)]
    if np.any(np.diff(places) != 1):
        # By the rows too, as a clock that is put forward only seems to leave a gap.
        cycles.append(_autocorrelation_peak(series, np.arange(len(series))))
    shares = [_seasonal_means(swings, each, real)[1].sum() for each in cycles]
    return cycles[np.argmax(shares)] if any(shares) else None


def _days(clock: Array | None, real: Mask) -> list[Cycle]:
    """The day, without and with a weekend of its own."""
    if clock is None:
        return []
    day, weekend = clock.T
    if (step := np.median(np.diff(day[real]) % 1)) * len(day) < _FEWEST_TURNS:
        return []
    slots = round(1 / step)
    # Counted from a row's own time, so that times which jitter stay inside their slots.
    slot = np.round((day - day[0]) * slots).astype(np.intp) % slots
    return [Cycle(slot, slots), Cycle(slot + slots * weekend.astype(np.intp), slots)]


def _autocorrelation_peak(series: Array, places: Rows) -> Cycle:
    """At the lag after which the series' steps best repeat, as a machine's do."""
    from scipy.signal import correlate

    ends, adjacent = laid_out(places)[1:], np.diff(places) == 1
    steps = np.zeros((ends[-1], series.shape[1]))
    steps[ends[adjacent] - 1] = z_scores(np.diff(series, axis=0))[adjacent]
    likeness = np.sum([correlate(each, each, method="fft") for each in steps.T], axis=0)
    likeness = likeness[len(steps) :][: len(series) // _FEWEST_TURNS]
    likeness[: np.argmax(likeness < 0)] = 0  # the nearest lags only show that the series is smooth
    period = 1 + int(likeness.argmax())
    return Cycle(places % period, period)


def _active_turns(series: Array, cycle: Cycle, places: Rows, real: Mask) -> Mask:
    """The turns in which the cycle shows. To subtract it from others would stamp the time there."""
    pair = series - series[real].mean(axis=0), _seasonal_means(series, cycle, real)[0]
    turn = np.unique(places // cycle.rows, return_inverse=True)[1]
    # By the levels too, or a flat weekend would not show.
    gains = [np.sum(p * (2 * x - p), axis=1) * real for x, p in (pair, map(highpassed, pair))]
    shows = np.max([np.bincount(turn, gain) for gain in gains], axis=0) > 0
    return np.asarray(shows[turn] | ~shows.any())


def _seasonal_means(columns: Array, cycle: Cycle, real: Mask) -> tuple[Array, Array]:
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
    return total / counts.clip(1), clear_r_squared(errors, centred[real])
