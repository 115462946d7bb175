"""How well a model's response to the input alone matches a recording."""

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.identification.banded import recursion
from kalmanlab.identification.memory import InputMemory
from kalmanlab.identification.recordings import Recording, interpolated
from kalmanlab.identification.windows import CHUNK, fold
from kalmanlab.linalg import linear_recursion
from kalmanlab.progress import Progress, report
from kalmanlab.system import System

# Up to this many rows times squared states, a banded solve is the quicker way to simulate.
_MOST_BANDED = 100_000

# Past this, it pays to work out the states of a dead time apart.
_MANY_STATES = 50

# Carried back through a gap at the start, a quick mode that fits a little noise grows without
# bound. So the first error counts in those rows too, with this weight.
_LEADING_GAP = 0.01


def simulated(
    system: System, recording: Recording, progress: Progress | None = None
) -> Array | None:
    """The noise-free output, from the initial state that fits best; None if it overflows."""
    recording = Recording(recording.y, interpolated(recording.u))
    with np.errstate(over="ignore", invalid="ignore"):
        output = _output(system, recording.u, best_start(system, recording, progress))
        return output if np.isfinite(np.square(output).sum()) else None


def best_start(system: System, recording: Recording, progress: Progress | None = None) -> Array:
    """The x[0] from which the noise-free output is nearest to y, each channel in its own units."""
    errors = recording.y - _output(system, recording.u, system.x0)
    if not np.isfinite(np.nansum(errors)):
        return np.full(system.states, np.inf)
    return system.x0 + _free_response_fit(system, errors, spread(recording.y), progress)


def fit_percent(y: Array, estimate: Array) -> Array:
    """100 (1 - ‖y - ŷ‖ / ‖y - ȳ‖) for each output, over the values that were measured.

    An output that never changes scores 100 if it is matched to six digits, and 0 if not.
    """
    error, deviation = _rms(y - estimate), _rms(y - _mean(y))
    varies = deviation > 1e-13 * _rms(y)
    matched = error <= 1e-6 * _rms(y)
    return 100 * np.where(varies, 1 - error / np.where(varies, deviation, 1), matched)


def mean_fit(system: System, recordings: list[Recording]) -> float:
    """The simulation fit on the recordings together, averaged over the outputs."""
    outputs = [simulated(system, recording) for recording in recordings]
    if not outputs or any(output is None for output in outputs):
        return -np.inf
    y = np.vstack([recording.y for recording in recordings])
    return float(fit_percent(y, np.vstack([o for o in outputs if o is not None])).mean())


def spread(series: Array) -> Array:
    """A positive size for each channel: its deviation, or its level if it never changes."""
    deviation, level = _rms(series - _mean(series)), _rms(series)
    return np.where(deviation > 1e-13 * level, deviation, np.where(level > 0, level, 1.0))


def _output(system: System, u: Array, start: Array) -> Array:
    if system.states > _MANY_STATES and np.isfinite(start).all():
        system, u = InputMemory.of(system).removed(u, start)
        start = system.x0
    drive = np.dot(u, system.B.T) + system.state_offset
    if 0 < drive.size * system.states <= _MOST_BANDED:
        states = recursion(system.A, drive[None], start, np.zeros(1, np.intp), trickle=0)[0]
    else:
        states = linear_recursion(system.A, drive, start)[:-1]
    return states @ system.C.T + u @ system.D.T + system.output_offset


def _mean(series: Array) -> Array:
    # NumPy is many times slower at summing down a few columns than along a few rows.
    channels = np.ascontiguousarray(series.T)
    known = ~np.isnan(channels)
    return np.where(known, channels, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)


def _rms(series: Array) -> Array:
    return np.sqrt(_mean(np.square(series)))


def _free_response_fit(
    system: System, errors: Array, scale: Array, progress: Progress | None
) -> Array:
    """The x that minimises Σₜ ‖(errors[t] - C Aᵗ x) / scale‖², a block of rows at a time."""
    n = system.states
    seen, leap = system.C / scale[:, None], system.A
    while len(seen) < min(CHUNK, errors.size):
        report(progress, 0)
        seen, leap = np.vstack([seen, seen @ leap]), leap @ leap
    targets, factor = errors / scale, np.zeros((n + 1, n + 1), order="F")
    begins = np.isnan(errors).argmin(axis=0)
    leading = np.arange(begins.max())[:, None] < begins
    np.copyto(targets[: len(leading)], targets[begins, range(len(begins))], where=leading)
    targets, faint = targets.ravel(), np.flatnonzero(leading)
    for first in range(0, len(targets), len(seen)):
        block = targets[first : first + len(seen)]
        table = np.column_stack([seen[: len(block)], block])
        table[faint[faint // len(seen) == first // len(seen)] - first] *= _LEADING_GAP
        factor = fold([table], n + 1, onto=factor)[0]
        report(progress, first / len(targets))
        seen = seen @ leap
        if np.abs(seen).max() < 1e-30:
            break
    size = np.linalg.norm(factor[:, :n], axis=0)
    if not np.isfinite(size.sum() + factor.sum()):
        return np.full(n, np.inf)
    size[size == 0] = 1
    return np.linalg.lstsq(factor[:n, :n] / size, factor[:n, n])[0] / size
