"""Steady-state filters, also for exact sensors, singular Q and modes that nobody sees."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, null_space, schur, solve_discrete_are

from kalmanlab.checks import Array, Mask, frozen
from kalmanlab.display import Displayed
from kalmanlab.errors import InputError, NumericalError
from kalmanlab.linalg import (
    EPS,
    breakdown_in,
    gram,
    psd_factor,
    require_finite,
    spectral_radius,
    symmetrized,
)
from kalmanlab.system import System, require_constant

_MARGINAL = 1e-7  # a pole this close to the unit circle counts as on it
_SLOW = 1 - 1e-3
FAINT = 1e-9  # a row that weighs a mode less than this does not see it


class UnstableError(NumericalError):
    """A filter's error does not decay, as far as float64 can tell."""

    def __init__(self) -> None:
        super().__init__(
            "A has an unstable mode that is seen too faintly to compute its variance; "
            "expected each one to be either measured or not"
        )


@dataclass(frozen=True, eq=False)
class SteadyState(Displayed):
    """A settled Kalman filter. Below, e[t] is y[t] minus its prediction.

    Attributes
    ----------
    filter_gain : (states, outputs)
        What e[t] is multiplied by to correct the estimate of x[t].
    predictor_gain : (states, outputs)
        What e[t] is multiplied by to correct the prediction of x[t+1].
    cov, prediction_cov : (states, states)
        Of x[t], after y[t] is seen and before.
    """

    filter_gain: Array
    predictor_gain: Array
    cov: Array
    prediction_cov: Array


@dataclass(frozen=True, eq=False)
class SteadyFilter:
    """A Kalman filter that has settled."""

    prior: Array
    posterior: Array
    innovation: Array
    filter_gain: Array
    predictor_gain: Array
    closed: Array  # carries the prediction error one step on
    information: Array  # Cᵀ innovation⁻¹ C

    def hindsight(self) -> Array:
        """The information on the prediction error in this innovation and all later ones."""
        return lyapunov(self.closed.T, self.information)


@dataclass(frozen=True, eq=False)
class Part:
    """A system without some modes that never decay, and with its states in like units."""

    system: System
    project: Array  # takes a state of the whole system to a state of the part
    lift: Array  # and back
    deviation: Array  # the unit of each state of the whole system
    dropped: Array  # the modes left out, in those units

    def misses(self, rows: Array) -> Mask:
        """Which targets depend on a mode that was left out."""
        return np.linalg.norm(_unit_rows(rows * self.deviation) @ self.dropped, axis=1) > 1e-7


def steady_state(system: System) -> SteadyState:
    """The gains and covariances that the Kalman filter settles to.

    Returns
    -------
    SteadyState
        `filter_gain`, `predictor_gain`, `cov` and `prediction_cov`.

    References
    ----------
    B. D. O. Anderson and J. B. Moore, "Optimal Filtering", 1979.

    Examples
    --------
    >>> steady_state(System(A=1, C=1)).prediction_cov.round(3)  # the golden ratio
    array([[1.618]])
    """
    require_constant(system, "steady_state")
    # The start does not matter, except to give a unit to a state that no noise reaches.
    system = system.replace(P0=np.where(np.isinf(system.P0), 1, system.P0))
    require_steady_state(system, "steady_state")
    part = visible_part(system, system.C)
    if part.dropped.size:
        raise InputError(
            "A has a mode that never decays and that C never sees, so its variance grows without "
            "limit; expected a detectable system"
        )
    settled, lift = filter_of(part.system), part.lift
    return SteadyState(
        filter_gain=frozen(lift @ settled.filter_gain),
        predictor_gain=frozen(lift @ settled.predictor_gain),
        cov=frozen(symmetrized(lift @ settled.posterior @ lift.T)),
        prediction_cov=frozen(symmetrized(lift @ settled.prior @ lift.T)),
    )


def lyapunov(F: Array, W: Array) -> Array:
    """Solve X = F X Fᵀ + W by doubling. W may be a stack."""
    for power in _squarings(F):
        W = W + power @ W @ power.T
    return symmetrized(W)


def lyapunov_factor(F: Array, G: Array) -> Array:
    """A factor of the X that solves X = F X Fᵀ + G Gᵀ, with twice the digits."""
    for power in _squarings(F):
        G = np.matrix_transpose(np.linalg.qr(np.hstack([G, power @ G]).T, mode="r"))
    return G


def steady_filter(
    A: Array, C: Array, Q: Array, R: Array, S: Array | None = None, *, gain: Array | None = None
) -> SteadyFilter:
    """Solve the Riccati equation by Newton's method, from any stabilising predictor `gain`.

    Each step finds the error covariance of one gain, as a sum of positive terms, and then the
    best gain for that covariance. Unlike a Schur method it does not mind a singular Q or R.
    """
    gain = _stabilising_gain(A, C) if gain is None else gain
    before, floor = np.full(len(A), np.inf), 1e-6 * np.trace(Q) / len(A)
    for _ in range(100):
        noise = Q + gain @ R @ gain.T
        if S is not None:
            noise -= 2 * symmetrized(gain @ S.T)
        P = lyapunov(A - gain @ C, noise)
        innovation = C @ P @ C.T + R
        root = _innovation_root(innovation)
        filter_gain = _solve(root, C @ P).T
        gain = A @ filter_gain if S is None else A @ filter_gain + _solve(root, S.T).T
        now = P.diagonal()
        if (before - now <= 1e-8 * (now + floor)).all() or now.sum() > before.sum():
            break
        before = now
    # A tiny R is partly lost in the innovation's covariance, so refine the gain against R itself.
    residual = (np.eye(len(A)) - filter_gain @ C) @ P @ C.T - filter_gain @ R
    filter_gain = filter_gain + _solve(root, residual.T).T
    kept = np.eye(len(A)) - filter_gain @ C
    posterior = symmetrized(kept @ P @ kept.T + filter_gain @ R @ filter_gain.T)
    return SteadyFilter(
        P,
        posterior,
        innovation,
        filter_gain,
        gain,
        A - gain @ C,
        symmetrized(C.T @ _solve(root, C)),
    )


def filter_of(system: System) -> SteadyFilter:
    return steady_filter(system.A, system.C, system.Q, system.R, system.S)


def visible_part(
    system: System, rows: Array, *, faint: float = FAINT, aligned: bool = False
) -> Part:
    """Leave out the modes that never decay and that `rows` never see.

    `aligned` gives the other such modes states of their own. One that is faintly seen has a huge
    variance, which would otherwise drown the rest in rounding error.
    """
    deviation = _deviations(system)
    A = system.A * deviation / deviation[:, None]
    dropped = lasting_modes_unseen(A, rows * deviation, faint)
    if dropped.shape[1] == system.states:
        # A System needs a state, so one that is always zero stands in.
        kept = np.zeros((system.states, 1))
    else:
        kept = complement(dropped)
        if aligned:
            kept = kept @ _slowest_first(kept.T @ A @ kept, _SLOW)[0]
    project, lift = kept.T / deviation, kept * deviation[:, None]
    part = system.replace(
        A=kept.T @ A @ kept,
        B=project @ system.B,
        C=system.C @ lift,
        Q=gram(project @ psd_factor(system.Q)),
        S=project @ system.S,
        x0=project @ system.x0,
        P0=gram(project @ psd_factor(system.P0)),
        state_offset=system.state_offset @ project.T,
    )
    return Part(part, project, lift, deviation, dropped)


def lasting_modes_unseen(A: Array, rows: Array, faint: float = FAINT) -> Array:
    """An orthonormal basis of the modes on or outside the unit circle that `rows` never see."""
    # Rounding splits a repeated pole, so look well inside the circle first.
    basis = _modes_beyond(A, _SLOW)
    seen = _unit_rows(rows) @ basis
    while basis.shape[1]:
        _, weights, axes = np.linalg.svd(seen)
        rank = np.count_nonzero(weights > faint)
        if not rank:
            return basis @ _modes_beyond(basis.T @ A @ basis, 1 - _MARGINAL)
        revealed, basis = basis @ axes[:rank].T, basis @ axes[rank:].T
        seen = revealed.T @ A @ basis
    return basis


def complement(basis: Array) -> Array:
    return null_space(basis.T) if basis.size else np.eye(len(basis))


def require_steady_state(system: System, caller: str) -> None:
    """Refuse a mode that neither decays nor is disturbed: what is known of it never settles."""
    deviation = _deviations(system)
    A = system.A * deviation / deviation[:, None]
    quiet = lasting_modes_unseen(A.T, psd_factor(system.Q).T / deviation)
    poles = np.linalg.eigvals(quiet.T @ A @ quiet)
    if (np.abs(poles) < 1 + _MARGINAL).any():
        raise InputError(
            f"{caller} needs a steady state, but A has a pole on the unit circle that Q never "
            "excites. Give that mode a little process noise, or write a known constant as an offset"
        )


def _squarings(F: Array) -> Iterator[Array]:
    """F, F², F⁴, ..., until the next is negligible."""
    for _ in range(48):
        yield F
        F = F @ F
        size = np.abs(F).max()
        if size < 1e-9:
            return
        if size > 1e40:
            break
    raise UnstableError


def _slowest_first(A: Array, radius: float) -> tuple[Array, int]:
    """Schur axes that begin with the modes beyond `radius`, and the number of those."""
    with breakdown_in("sorting the poles of A"):
        _, axes, count = schur(A, sort=lambda real, imaginary: np.hypot(real, imaginary) > radius)
    return axes, count


def _modes_beyond(A: Array, radius: float) -> Array:
    axes, count = _slowest_first(A, radius)
    return axes[:, :count]


def _unit_rows(rows: Array) -> Array:
    length = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(length > 0, length, 1)


def _deviations(system: System) -> Array:
    """How far a few steps of noise move each state, as a power of two so that scaling is exact."""
    # Magnitudes keep a state whose terms cancel from getting rounding error for its unit.
    spread = system.A**2
    spread = spread / max(1, spectral_radius(spread))
    variance = reached = np.maximum(np.diagonal(system.Q), 0)
    for _ in range(system.states):
        reached = spread @ reached
        variance = variance + reached
    variance = np.where(variance > 0, variance, np.diagonal(system.P0))
    return 2 ** np.round(np.log2(np.where(variance > 0, variance, 1)) / 2)


def _stabilising_gain(A: Array, C: Array) -> Array:
    """A gain that moves the poles that do not decay inside the unit circle, and no others."""
    modes = _modes_beyond(A, 1 - _MARGINAL)
    if not modes.size:
        return np.zeros(C.T.shape)
    # Rounding splits a repeated pole, so take in its neighbours too.
    modes = _modes_beyond(A, 1 - 1e-4)
    unit = np.linalg.norm(C, axis=1) * np.abs(_unit_rows(C) @ modes).max()
    unit[unit == 0] = 1
    A, C = modes.T @ A @ modes, C @ modes / unit[:, None]
    try:
        P = solve_discrete_are(A.T, C.T, np.eye(len(A)), np.eye(len(C)))
        return modes @ np.linalg.solve(C @ P @ C.T + np.eye(len(C)), C @ P @ A.T).T / unit
    except ValueError:  # SciPy raises a plain one, too, when it cannot sort the pencil
        raise UnstableError from None


def _innovation_root(innovation: Array) -> Array:
    require_finite("the steady filter", innovation)
    root, failed_at = lapack.dpotrf(innovation, lower=True)
    own_part = root.diagonal() ** 2 - 4 * EPS * innovation.diagonal()
    if failed_at or own_part.min() <= 0:
        channel = failed_at - 1 if failed_at else np.argmax(own_part <= 0)
        raise NumericalError(
            f"R gives channel {channel} no noise of its own, and the past or the other channels "
            "already fix its value. Drop the channel if it copies another, or give it some noise"
        )
    return root


def _solve(root: Array, right: Array) -> Array:
    # Multiplying by an inverse would ruin the gain when there are many near-perfect sensors.
    return lapack.dpotrs(root, right, lower=True)[0]
