"""Find a series' own cycle, such as a daily schedule, and its mean at each phase."""

from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.nuisance.highpass import clear_r_squared, highpassed
from kalmanlab.tables.series import z_scores

_FEWEST_CYCLES = 3


class Cycle(NamedTuple):
    phase: Rows  # of each row
    rows: int  # in one turn


def best_cycle(series: Array, clock: Array | None, real: Mask) -> Cycle | None:
    """The one that best predicts the series' swings, if any does."""
    swings, cycles = highpassed(series), [*_days(clock, real), _autocorrelation_peak(series)]
    shares = [seasonal_means(swings, each, real)[1].sum() for each in cycles]
    return cycles[np.argmax(shares)] if any(shares) else None


def _days(clock: Array | None, real: Mask) -> list[Cycle]:
    """The day, without and with a weekend of its own."""
    if clock is None:
        return []
    day, weekend = clock.T
    if (step := np.median(np.diff(day[real]) % 1)) * len(day) < _FEWEST_CYCLES:
        return []
    slots = round(1 / step)
    # Counted from a row's own time, so that times which jitter stay inside their slots.
    slot = np.round((day - day[0]) * slots).astype(np.intp) % slots
    return [Cycle(slot, slots), Cycle(slot + slots * weekend.astype(np.intp), slots)]


def _autocorrelation_peak(series: Array) -> Cycle:
    """At the lag after which the series' steps best repeat, as a machine's do."""
    from scipy.signal import correlate

    steps = z_scores(np.diff(series, axis=0))
    likeness = np.sum([correlate(each, each, method="fft") for each in steps.T], axis=0)
    likeness = likeness[len(steps) :][: len(series) // _FEWEST_CYCLES]
    likeness[: np.argmax(likeness < 0)] = 0  # the nearest lags only show that the series is smooth
    period = 1 + int(likeness.argmax())
    return Cycle(np.arange(len(series)) % period, period)


def active_turns(series: Array, cycle: Cycle, real: Mask) -> Mask:
    """The turns in which the cycle shows. To subtract it from others would stamp the time there."""
    pair = series - series[real].mean(axis=0), seasonal_means(series, cycle, real)[0]
    turn = np.arange(len(series)) // cycle.rows
    # By the levels too, or a flat weekend would not show.
    gains = [np.sum(p * (2 * x - p), axis=1) * real for x, p in (pair, map(highpassed, pair))]
    shows = np.max([np.bincount(turn, gain) for gain in gains], axis=0) > 0
    return np.asarray(shows[turn] | ~shows.any())


def seasonal_means(columns: Array, cycle: Cycle, real: Mask) -> tuple[Array, Array]:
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
