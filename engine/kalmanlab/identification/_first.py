"""Identify a system from the sliding windows of one recording."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from kalmanlab._checks import Array, as_choice, as_count, as_series, frozen
from kalmanlab._linalg import EPS
from kalmanlab.identification._windows import fold, regress, spans, triangular, windows
from kalmanlab.system import System


@dataclass(frozen=True, eq=False)
class Identification:
    """A learned `system`; its `order` counts the `singular_values` above the `threshold`."""

    system: System
    order: int
    warnings: tuple[str, ...]
    singular_values: Array
    threshold: float


def _table(y: Array, u: Array, length: int) -> tuple[Array, int]:
    z = np.hstack([u, y])
    columns = 1 + length * z.shape[1]
    factor, rows = fold((windows(z[span], length) for span in spans(len(z), length)), columns)
    if rows <= columns:
        raise ValueError(f"y has {len(y)} rows; expected at least {columns + length}")
    floor = np.diag(32 * EPS * np.linalg.norm(factor, axis=0) + 1e-100)
    return triangular(np.vstack([factor, floor])), rows


def _series(y: ArrayLike, u: ArrayLike | None) -> tuple[Array, Array]:
    y = as_series("y", y, missing=True)
    return y, np.zeros((len(y), 0)) if u is None else as_series("u", u, steps=len(y), missing=True)


def estimate_markov(
    y: ArrayLike, u: ArrayLike, *, count: int, method: str = "arx", lags: int = 10
) -> Array:
    """Estimate D, CB, CAB, ... with shape (count, outputs, inputs)."""
    method = as_choice("method", method, ("arx", "moments", "least_squares", "stabilized"))
    count = as_count("count", count)
    y, u = _series(y, u)
    (steps, p), m = y.shape, u.shape[1]
    if method == "moments":
        return np.array([y[k:].T @ u[: steps - k] / (steps - k) for k in range(count)])
    lags = {"arx": 2 * lags, "least_squares": count - 1, "stabilized": lags + count - 1}[method]
    factor, _ = _table(y, u, lags + 1)
    z = factor[1:, 1:].reshape(len(factor) - 1, lags + 1, m + p)[:, ::-1]
    U, Y = z[:, :, :m], z[:, :, m:]
    if method == "least_squares":
        return regress(Y[:, 0], U.reshape(len(z), -1))[0].reshape(p, count, m).transpose(1, 0, 2)
    if method == "stabilized":
        past, future = Y[:, count:].reshape(len(z), -1), Y[:, count - 1 :: -1].reshape(len(z), -1)
        residual = future - past @ regress(future, past)[0].T
        return regress(residual, U[:, count - 1])[0].reshape(count, p, m)
    theta = regress(Y[:, 0], np.hstack([U[:, 0], z[:, 1:].reshape(len(z), -1)]))[0]
    history = np.zeros((lags * (m + p), m))
    markov = np.empty((count, p, m))
    for k in range(count):
        pulse = np.eye(m) * (k == 0)
        markov[k] = theta @ np.vstack([pulse, history])
        history = np.vstack([pulse, markov[k], history[: -(m + p)]])
    return markov


def identify(
    y: ArrayLike,
    u: ArrayLike | None = None,
    *,
    order: int | None = None,
    dt: float = 1.0,
    lags: int = 20,
) -> Identification:
    """Learn a system and its noise from outputs y and inputs u, looking back `lags` samples."""
    y, u = _series(y, u)
    p, m, l = y.shape[1], u.shape[1], as_count("lags", lags)
    factor, rows = _table(y, u, l + 1)
    z = factor[:, 1:].reshape(len(factor), l + 1, m + p)[:, ::-1]
    one, now, output = factor[:, :1], z[:, 0, :m], z[:, 0, m:]
    past, following = z[:, 1:].reshape(len(z), -1), z[:, :-1].reshape(len(z), -1)
    theta, noise = regress(output, np.hstack([one, now, past]))
    white = solve_triangular(noise / np.sqrt(rows), theta[:, 1 + m :], trans="T")
    shifted = np.vstack(
        [np.pad(white[:, i * (m + p) :], ((0, 0), (0, i * (m + p)))) for i in range(l)]
    )
    left, values, _ = np.linalg.svd(shifted @ triangular(past[1:]).T, full_matrices=False)
    threshold = 2 * (np.sqrt(l * p) + np.sqrt(l * (m + p)))
    n = max(1, int(np.sum(values > threshold))) if order is None else as_count("order", order)
    to_state = (left[:, :n] / np.sqrt(values[:n])).T @ shifted
    targets = np.hstack([following @ to_state.T, output])
    fit, residual = regress(targets, np.hstack([one, now, past @ to_state.T]))
    cov = residual.T @ residual / rows
    system = System(
        A=fit[:n, 1 + m :],
        B=fit[:n, 1 : 1 + m],
        C=fit[n:, 1 + m :],
        D=fit[n:, 1 : 1 + m],
        Q=cov[:n, :n],
        S=cov[:n, n:],
        R=cov[n:, n:],
        state_offset=fit[:n, 0],
        output_offset=fit[n:, 0],
        dt=dt,
    )
    return Identification(system, n, (), frozen(values), float(threshold))
