"""Dead time: find it in the data, and add it to a system."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag

from kalmanlab.checks import Array, Rows
from kalmanlab.identification.recordings import Delays, interpolated
from kalmanlab.identification.refinement.sample import Sample
from kalmanlab.identification.regression import Summary
from kalmanlab.identification.subspace import order_spectrum
from kalmanlab.identification.windows import CHUNK, side_by_side, triangular
from kalmanlab.system import System

# The scan's cost grows with this. Refinement can go on from there if the input is smooth.
LONGEST_SCAN = 250

# Past samples of the other channels, which take the noise and the other inputs' effects out.
_CONTEXT = 10

# An input counts as white below this correlation between neighbouring samples.
_COLOURED = 0.3

# Keeps an input with few frequencies from explaining noise with its rounding, and is far above the
# rounding in the products of standardised columns.
_RIDGE = 1e-10


def possible_delays(summary: Summary, sample: Sample, channels: list[int]) -> dict[int, int]:
    """A first guess at the dead time of each of these inputs that may have one."""
    found = {}
    for j in channels:
        lag = _first_response(summary, j)
        # An input that resembles its own past, as regular steps do, may only seem to act early.
        if lag is not None and abs(summary.u[:, 0, j] @ summary.u[:, 1, j]) < _COLOURED:
            if lag > 1 and _saves_states(summary, j, lag - 1):
                found[j] = lag - 1
        elif (delay := _onset(sample, j)) or lag is None or lag > 1:
            found[j] = delay
    return found


def _first_response(summary: Summary, channel: int) -> int | None:
    """The first lag, in the first third of the window, at which an input clearly acts."""
    p, first, last = summary.outputs, int(not summary.feedthrough), max(summary.lags // 3, 1)
    others = np.delete(summary.samples[:, : last + 1], channel, axis=2)
    now = others[:, 0, : (summary.inputs - 1) * summary.feedthrough]
    tested = summary.u[:, first : last + 1, channel][:, ::-1]
    table = side_by_side(
        now, others[:, 1:], summary.samples[:, last + 1 :], tested, summary.y[:, 0]
    )
    spare = summary.rows * summary.observed - table.shape[1]
    losses = np.diff(spare * _losses(triangular(table), p, tested.shape[1]))
    return next((first + k for k, loss in enumerate(losses) if beyond_chance(loss, p)), None)


def _saves_states(summary: Summary, channel: int, delay: int) -> bool:
    """A chain of lags also starts late, but needs as many states with a dead time as without."""
    samples = summary.samples[:, :-delay].copy()
    samples[:, :, channel] = summary.u[:, delay:, channel]
    spectra = map(order_spectrum, (summary, replace(summary, samples=samples)))
    before, after = (np.sum(values > threshold) for values, threshold in spectra)
    return bool(after < before)


def _losses(factor: Array, outputs: int, count: int) -> Array:
    """The growth in the errors' log-determinant, without the last 0 to `count` regressors."""
    ends = factor[::-1, -outputs:][: outputs + count]
    covariances = np.cumsum(ends[:, :, None] * ends[:, None], axis=0)[outputs - 1 :]
    sizes = np.linalg.slogdet(covariances + 1e-12 * np.diag(np.diag(covariances[0])))[1]
    return sizes - sizes[0]


def beyond_chance(statistic: float, terms: int) -> bool:
    """Whether a χ² statistic would be this large by chance less than once in about 10,000."""
    return statistic > terms + 4 * np.sqrt(2 * terms) + 9


def _onset(sample: Sample, channel: int) -> int:
    """The dead time after which an input first helps to predict the outputs, or 0 if it never does.

    The outputs are regressed on a long past of the input, the oldest first, so that one
    factorisation gives the errors for every dead time. A response that starts gently is seen late.
    """
    (rows, p), m = sample.y.shape, sample.u.shape[1]
    reach = min(LONGEST_SCAN, rows // len(sample.firsts) // 5, rows // 8)
    context = min(_CONTEXT, reach // (m + p), max(40 // (m + p), 1))
    if not context:
        return 0
    columns = 1 + (context + 1) * (m - 1 + p) + reach
    usable = (np.arange(rows) - sample.first_of_row >= reach) & ~np.isnan(sample.y).any(axis=1)
    if (count := usable.sum()) < 2 * columns:
        return 0
    products = _scan_products(sample, channel, np.flatnonzero(usable), reach, context)
    factor = np.linalg.cholesky(products + _RIDGE * count * np.eye(columns)).T
    lost = (count - columns) * _losses(factor, p, reach)
    # Chance loses p for each lag that is left out, and seldom twice that for long.
    delay = int(np.argmin(lost - (2 * p + 2) * np.arange(reach + 1)))
    following = min(delay + 2 * _CONTEXT, reach)
    seen = beyond_chance(lost[following] - lost[delay], p * (following - delay))
    return delay if seen else 0


def _scan_products(sample: Sample, channel: int, rows: Rows, reach: int, context: int) -> Array:
    """XᵀX, where X has for each row: 1, the other channels' recent values, the input's past, y."""
    p, u = sample.y.shape[1], sample.u - sample.u.mean(axis=0)
    others = np.hstack([np.delete(u, channel, axis=1), interpolated(sample.y)])
    width = others.shape[1]
    recent = sliding_window_view(others.ravel(), (context + 1) * width)[::width]
    past = sliding_window_view(u[:, channel].copy(), reach)
    count = 1 + recent.shape[1]
    near, across = np.zeros((count, count)), np.zeros((count, reach))
    for some in np.array_split(rows, -(-len(rows) // CHUNK)):
        table = np.column_stack([np.ones(len(some)), recent[some - context]])
        near += table.T @ table
        across += table.T @ past[some - reach]
    own = _lagged_products(u[:, channel], rows - reach, reach)
    products = np.block([[near, across], [across.T, own]])
    order = np.r_[: count - p, count : count + reach, count - p : count]  # y goes last
    return products[order][:, order]


def _lagged_products(series: Array, firsts: Rows, length: int) -> Array:
    """XᵀX for the windows that begin at `firsts`, without the cost of multiplying it out.

    An entry differs from the one above and to its left only by the ends of each run of windows.
    """
    every = sliding_window_view(series, length)
    breaks = np.flatnonzero(np.diff(firsts) > 1)
    lost, gained = every[firsts[np.r_[0, breaks + 1]], :-1], every[firsts[np.r_[breaks, -1]], 1:]
    products = np.empty((length, length))
    oldest = np.bincount(firsts, series[firsts], len(every))
    products[0] = products[:, 0] = np.correlate(series, oldest)
    products[1:, 1:] = np.dot(gained.T, gained) - np.dot(lost.T, lost)
    for k in range(1, length):
        products[k, 1:] += products[k - 1, :-1]
    return products


def with_delays(dynamics: System, delays: Delays, level: Array, deviation: Array) -> System:
    """The system with a state for each step of dead time, after its own.

    Those states hold past inputs, whose `level` and `deviation` give their x0 and P0.
    """
    n, added = dynamics.states, sum(delays)
    if not added:
        return dynamics
    A = block_diag(dynamics.A, *(np.eye(delay, k=-1) for delay in delays))
    B, C = np.pad(dynamics.B, ((0, added), (0, 0))), np.pad(dynamics.C, ((0, 0), (0, added)))
    D, first = dynamics.D.copy(), n
    for j, delay in enumerate(delays):
        if delay:
            A[:n, first + delay - 1], C[:, first + delay - 1] = B[:n, j], D[:, j]
            B[:n, j], D[:, j], B[first, j] = 0, 0, 1
            first += delay
    return dynamics.replace(
        A=A,
        B=B,
        C=C,
        D=D,
        Q=np.pad(dynamics.Q, (0, added)),
        S=np.pad(dynamics.S, ((0, added), (0, 0))),
        x0=np.concatenate([dynamics.x0, np.repeat(level, delays)]),
        P0=block_diag(dynamics.P0, np.diag(np.repeat(deviation**2, delays))),
        state_offset=np.pad(dynamics.state_offset, (0, added)),
    )


def delayed_markov(markov: Array, delays: Delays) -> Array:
    """Markov parameters (count, outputs, inputs), with each input's moved on by its dead time."""
    moved = np.zeros_like(markov)
    for j, delay in enumerate(delays):
        moved[delay:, :, j] = markov[: max(len(markov) - delay, 0), :, j]
    return moved
