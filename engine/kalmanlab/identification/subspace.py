"""From a `Summary` to the order, and to state-space models.

A state is whatever in the past matters for the future. Each model here picks n combinations of the
past samples as its state, and they differ in what they mean by "matters". They agree if the data
comes from a linear system of order n. On real data none of them always wins.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from kalmanlab.checks import Array
from kalmanlab.identification.realization import ho_kalman
from kalmanlab.identification.regression import Summary
from kalmanlab.identification.windows import regress, side_by_side, triangular
from kalmanlab.linalg import gram
from kalmanlab.system import System

Method = Callable[[Summary, int], System]

# Overlapping windows share their noise, which spreads its singular values beyond the textbook edge.
_MARGIN = 1.3

# Each sensor keeps this share of its noise to itself, so that a filter can take in copies.
_OWN_NOISE = 1e-6

_EXPLODED = 1e30


def order_spectrum(summary: Summary) -> tuple[Array, float]:
    """How far the past predicts each direction of the future, and how far chance would.

    Future outputs are regressed on the past and on future inputs, and divided by their residuals
    (canonical variate analysis). With n states, n singular values are real however short the
    window. The others stay near the upper edge of Wachter's law for the eigenvalues of a ratio of
    two sample covariances.
    """
    length, wanted = summary.lags + 1, summary.best_lags
    ahead = min(max(wanted + 1, length // 4), length // 2)
    behind = min(max(2 * wanted, ahead), length - ahead)
    future_u, future_y = summary.u[:, :ahead], summary.y[:, :ahead]
    factor = triangular(
        side_by_side(future_u, summary.samples[:, ahead : ahead + behind], future_y)
    )
    inputs, past, future = ahead * summary.inputs, behind * summary.channels, future_y[0].size
    explained, residuals = factor[inputs:-future, -future:], factor[-future:, -future:]
    values = np.linalg.svdvals(solve_triangular(residuals, explained.T, trans="T"))
    spare = max(summary.rows * summary.observed - 1 - inputs - past, future + 1)
    a, b = future / past, future / spare
    edge = np.sqrt(past / spare) * (1 + np.sqrt(a + b - a * b)) / (1 - b)
    return values, float(_MARGIN * edge)


def for_prediction(summary: Summary, order: int) -> System:
    """PBSID: the state that best predicts outputs, each in units of its one-step error."""
    return _regressed(summary, summary.once(_states_for_prediction)[:order])


def _states_for_prediction(summary: Summary) -> Array:
    lags = summary.lags
    _, past, residuals = summary.arx(lags)
    whitened = solve_triangular(residuals, past, trans="T")
    hankel = np.zeros((lags, *whitened.shape))
    for k, block in enumerate(hankel):
        block[:, : (lags - k) * summary.channels] = whitened[:, k * summary.channels :]
    return _leading_states(summary, hankel)


def for_simulation(summary: Summary, order: int) -> System:
    """The state that carries most of the outputs' free response, far into the future."""
    return _regressed(summary, summary.once(_states_for_simulation)[:order])


def _states_for_simulation(summary: Summary) -> Array:
    forecasts = _bounded(lambda: summary.forecasts(summary.lags, _horizon(summary)))
    return _leading_states(summary, forecasts)


def for_impulse_response(summary: Summary, order: int) -> System:
    """Ho-Kalman on the autoregression's impulse response, which spends no state on the noise."""
    horizon = max(_horizon(summary), 2 * order + 2)
    model = ho_kalman(_bounded(lambda: summary.markov(summary.lags, horizon)), order=order)
    observability = [model.C]
    while len(observability) < horizon and np.abs(observability[-1]).max() < _EXPLODED:
        observability.append(observability[-1] @ model.A)
    forecasts = _bounded(lambda: summary.forecasts(summary.lags, len(observability)))
    to_state = np.linalg.pinv(np.vstack(observability)) @ np.concatenate(forecasts)
    return _completed(summary, to_state, np.block([[model.A, model.B], [model.C, model.D]]))


def _horizon(summary: Summary) -> int:
    return max(min(120, 480 // summary.channels), 2 * summary.lags)


def _bounded(response: Callable[[], Array]) -> Array:
    """Cap an explosive response, so that it gives a model that loses, and not an overflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.clip(np.nan_to_num(response()), -_EXPLODED, _EXPLODED)


def _leading_states(summary: Summary, blocks: Array) -> Array:
    """The map to uncorrelated unit combinations of the past, from that which `blocks` use most."""
    past = summary.past_factor
    weighted = blocks.reshape(-1, len(past)) @ past.T
    if len(weighted) > len(past):
        weighted = triangular(weighted)  # the same right singular vectors, with no long left ones
    directions = np.linalg.svd(weighted, full_matrices=False)[2][: summary.lags * summary.outputs]
    # A fixed sign keeps the matrices from flipping when the data changes slightly.
    directions *= np.sign(np.take_along_axis(directions, np.abs(directions).argmax(1)[:, None], 1))
    return solve_triangular(past, directions.T).T


def _equation(windows: Array, to_state: Array, inputs: int) -> tuple[Array, Array]:
    """The two sides, [x[t+1], y[t]] and [x[t], u[t]], of the system's equations."""
    state, following = (side_by_side(w) @ to_state.T for w in (windows[:, 1:], windows[:, :-1]))
    u, y = np.hsplit(windows[:, 0], [inputs])
    return np.hstack([following, y]), np.hstack([state, u])


def _regressed(summary: Summary, to_state: Array) -> System:
    n, m = len(to_state), summary.inputs
    left, right = _equation(summary.samples, to_state, m)
    if summary.feedthrough:
        return _completed(summary, to_state, regress(left, right)[0])
    # Feedback lets u[t] echo the innovation, so that has to be a regressor for x[t+1] too.
    C = regress(left[:, n:], right[:, :n])[0]
    innovation = left[:, n:] - right[:, :n] @ C.T
    AB = regress(left[:, :n], np.hstack([right, innovation]))[0][:, : n + m]
    return _completed(summary, to_state, np.vstack([AB, np.pad(C, ((0, 0), (0, m)))]))


def _completed(summary: Summary, to_state: Array, matrices: Array) -> System:
    """Add the noise and the offsets that [[A, B], [C, D]] leave over, and restore the units."""
    n, m = len(to_state), summary.inputs
    left, right = _equation(summary.samples, to_state, m)
    # The state is zero at the mean of the past.
    mean_left, mean_right = (side[0] for side in _equation(summary.means[None], to_state, m))
    mean_left[:n] -= mean_right[:n]
    mean_right[:n] = 0
    units = np.concatenate([np.ones(n), summary.scale[m:]])
    offsets = units * (mean_left - matrices @ mean_right)
    noise = gram(((left - right @ matrices.T) * units).T)
    matrices = units[:, None] * matrices / np.concatenate([np.ones(n), summary.scale[:m]])
    return System(
        A=matrices[:n, :n],
        B=matrices[:n, n:],
        C=matrices[n:, :n],
        D=matrices[n:, n:],
        Q=noise[:n, :n],
        S=noise[:n, n:],
        R=noise[n:, n:] + _OWN_NOISE * np.diag(np.diag(noise)[n:]),
        P0=gram(right[:, :n].T),
        state_offset=offsets[:n],
        output_offset=offsets[n:],
    )
