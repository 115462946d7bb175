"""The recursion of Song, Wang and Tay in reduced square-root form, for a stack of settings.

With P = P[t|t-1], the paper's equation numbers, and its F and H written as A and C::

    T = C P Cᵀ + R                                            the innovation's covariance
    G = T^(-1/2) C P                                          Gp = G publicᵀ, Gq = G privateᵀ
    W = Gp Gpᵀ - β Gq Gqᵀ + ε (the same, of G Aᵀ and γ)       (14)
    U = the eigenvectors of W's M largest eigenvalues         the solution of (12) and (14)
    compression = T^(-1/2) U                                  the paper's C, in (7)
    P[t|t] = P - Gᵀ U Uᵀ G                                    (10)
    P[t+1|t] = A P[t|t] Aᵀ + Q                                (4)

`Recursion.step` follows these lines. W has rank at most n, so the N sensors are first reduced to
r = min(N, n) whitened ones, and G, W and U have r rows. The other N - r directions are blank: they
hold measurement noise and nothing else.

The paper has S = 0. Otherwise the reduced sensors' noise v drives the state too, so the same lines
are run on the pair (x, v), with [A, coupling] for A and what is left of w for Q. Then r is
min(N, 2n), since a sensor can tell of the next state without telling of this one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Mask
from kalmanlab.linalg import EPS, gram, psd_factor
from kalmanlab.privacy.paper.sensors import ZERO, at, in_time, reduced_sensors
from kalmanlab.system import System, during

Counts = NDArray[np.intp]

# A deviation this far above the noise is held there, since float64 could not follow it further.
_CEILING = 1e10
_UNCOUPLED = 1e-10  # a correlation with w that is rounding error, and could move no variance


@dataclass(frozen=True, eq=False)
class Step:
    """One time step, for each setting along the first axis. U has all r eigenvectors, in order."""

    posterior: Array  # a factor of P[t|t]
    predicted: Array  # a factor of P[t+1|t]
    UG: Array  # Uᵀ G: each eigenvector's covariance with the state, and with v if S is not zero
    directions: Array  # T^(-1/2) U: the eigenvectors, as weights on the reduced sensors
    spectrum: Array  # W's eigenvalues
    positive: Counts  # how many of them are above zero
    harmless: Counts  # how many directions come before the first that only costs privacy
    released: Mask  # which directions are among the first M
    saturated: Mask  # whether a deviation has passed the ceiling

    @property
    def gain(self) -> Array:
        """The receiver's Kalman gain on the reduced sensors."""
        return (self.UG.mT * self.released[:, None]) @ self.directions.mT


class Recursion:
    """What stays the same from step to step. Past `steps`, time-varying matrices repeat."""

    def __init__(
        self, system: System, public: Array, private: Array, settings: Array, steps: int
    ) -> None:
        """`settings` has a row (M, beta, gamma, epsilon) for each run."""
        self.period = steps if set(system.time_varying) & set("ACQRS") else 1
        self.M = settings[:, 0].astype(np.intp)
        self.A = in_time(during(system, "A", steps))
        sensors = reduced_sensors(system, steps, int(self.M.max()))
        self.K, self.basis, self.noise = sensors.K, sensors.basis, sensors.noise
        self.coupling = sensors.coupling
        times = range(max(len(self.A), len(self.coupling)))
        self.onward = np.array([np.hstack([at(self.A, t), at(self.coupling, t)]) for t in times])
        # What a tie is broken by. Through v, a direction can give away the next state alone.
        self.secret = in_time(private @ np.eye(*self.onward.shape[1:]))
        if self.coupling.size:
            now = np.broadcast_to(self.secret, (len(times), *self.secret.shape[1:]))
            self.secret = np.concatenate([now, private @ self.onward], axis=1)
        self.blanks = system.outputs - self.K.shape[1]
        self.weight, self.inertia = _weights(self.onward, public, private, settings)
        self.start = np.tile(psd_factor(system.P0), (len(settings), 1, 1))
        resolution = 1 / (float(np.abs(self.K).max()) or 1.0)
        driven = (float(np.abs(part).max(initial=0)) for part in (self.noise, self.coupling))
        self.scale = max(*driven, resolution)
        self.ceiling = max(_CEILING * self.scale, 100 * float(np.abs(self.start).max()))

    def step(self, t: int, prior: Array) -> Step:
        """Release at time t, given a factor of P[t|t-1] for each setting."""
        K = at(self.K, t)
        r, n = K.shape
        # With K prior = left σ right, T = left (1 + σ²) leftᵀ, so left shrink serves as T^(-1/2).
        left, sigma, right = np.linalg.svd(K @ prior)
        turned = prior @ right.mT
        if r > n:
            sigma = np.pad(sigma, ((0, 0), (0, r - n)))
            turned = np.pad(turned, ((0, 0), (0, 0), (0, r - n)))
        shrink = 1 / np.hypot(1, sigma)
        informative = sigma > 4 * EPS * sigma[:, :1]
        G = turned[..., :r].mT * (sigma * shrink * informative)[..., None]
        turned[..., :r] *= shrink[:, None]  # what all the sensors would leave
        if self.coupling.size:
            left, informative = _with_coupled(left, informative, at(self.coupling, t))
            G = np.concatenate([G, left.mT * shrink[..., None]], axis=-1)
            unexplained = -(left * (sigma * shrink)[:, None]) @ np.eye(r, turned.shape[-1])
            turned = np.concatenate([turned, unexplained], axis=1)
        W = G @ at(self.weight, t) @ G.mT  # (14), with β, γ and ε gathered in the weight
        spectrum, U = np.linalg.eigh(W)
        spectrum, U, positive, blank = self._ranked(t, spectrum, U, G, informative)
        UG = U.mT @ G
        # The blank directions left out of the reduced sensors rank just after the positive ones.
        count = np.maximum(np.minimum(self.M, positive), self.M - self.blanks)
        released = np.arange(r) < count[:, None]
        # (10) with no subtraction: what all the sensors would leave, plus what is withheld.
        posterior = np.concatenate([UG.mT * ~released[:, None], turned], axis=-1)
        noise = np.broadcast_to(at(self.noise, t), (len(prior), *self.noise.shape[1:]))
        carried = at(self.onward, t) @ posterior
        predicted = _squared_up(np.concatenate([carried, noise], axis=-1))  # (4)
        length = np.linalg.norm(predicted, axis=1, keepdims=True)
        return Step(
            posterior=posterior[:, :n],
            predicted=predicted,
            UG=UG,
            directions=(left * shrink[:, None]) @ U,
            spectrum=spectrum,
            positive=positive,
            harmless=positive + blank + self.blanks,
            released=released,
            saturated=(length > self.ceiling).any(axis=(1, 2)),
        )

    def run_to(self, t: int) -> tuple[Array, Step]:
        """From the start: a factor of P[t|t-1], and step t."""
        prior = self.start
        for earlier in range(t):
            prior = self.next_prior(self.step(earlier, prior))
        return prior, self.step(t, prior)

    def next_prior(self, step: Step) -> Array:
        """The prediction, with any deviation that has passed the ceiling held there."""
        if not step.saturated.any():
            return step.predicted
        axes, length, _ = np.linalg.svd(step.predicted)
        capped = axes * np.minimum(length, self.ceiling)[:, None]
        return np.where(step.saturated[:, None, None], capped, step.predicted)

    def compression(self, t: int, step: Step, run: int = 0) -> Array:
        """One setting's (N, M) matrix T^(-1/2) U, with each column's largest entry positive."""
        basis, r = at(self.basis, t), self.K.shape[1]
        informative = basis[:, :r] @ step.directions[run]
        first = step.positive[run]
        columns = np.hstack([informative[:, :first], basis[:, r:], informative[:, first:]])
        columns = columns[:, : self.M[run]]
        return columns * np.sign(columns[np.abs(columns).argmax(axis=0), np.arange(self.M[run])])

    def _ranked(
        self, t: int, values: Array, U: Array, G: Array, informative: Mask
    ) -> tuple[Array, Array, Counts, Counts]:
        """W's eigenpairs in the order of release, and how many are positive and how many blank."""
        weight, (most_positive, most_negative) = at(self.weight, t), at(self.inertia, t)
        reach = np.abs(U.mT) @ np.abs(G)
        rounding = ZERO * ((reach @ np.abs(weight)) * reach).sum(axis=-1)
        # By Sylvester's law, W has no more eigenvalues of either sign than the weight has.
        place = np.arange(values.shape[1])
        positive = (values > rounding) & (place[::-1] < most_positive[:, None])
        negative = (values < -rounding) & (place < most_negative[:, None])
        values = values * (positive | negative)
        blank = (values == 0) & ((U**2 * informative[..., None]).sum(axis=1) < 0.5)
        tied = (values == 0) & ~blank
        for run in np.flatnonzero(tied.sum(axis=1) > 1):
            # Among directions that the objective cannot tell apart, the least revealing go first.
            ties = U[run][:, tied[run]]
            revealed = ties.T @ G[run] @ at(self.secret, t).T
            U[run][:, tied[run]] = ties @ np.linalg.eigh(gram(revealed))[1]
        order = np.lexsort((tied, -values))
        runs = np.arange(len(G))[:, None]
        return values[runs, order], U.mT[runs, order].mT, positive.sum(axis=1), blank.sum(axis=1)


def _with_coupled(left: Array, informative: Mask, coupling: Array) -> tuple[Array, Mask]:
    """Split the directions that miss the state into those that tell of w, and blank ones."""
    left, informative = left.copy(), informative.copy()
    size = np.linalg.norm(coupling, axis=1, keepdims=True)
    unitless = coupling / np.where(size > 0, size, 1)
    for run in np.flatnonzero(~informative.all(axis=1)):
        blind = np.flatnonzero(~informative[run])
        _, strength, turn = np.linalg.svd(unitless @ left[run][:, blind])
        left[run][:, blind] = left[run][:, blind] @ turn.T
        informative[run, blind[: np.sum(strength > _UNCOUPLED)]] = True
    return left, informative


def _squared_up(factor: Array) -> Array:
    """A square factor of the same covariance. Long columns go first, to keep the short exact."""
    order = np.argsort(-(factor**2).sum(axis=1))
    rows = factor.mT[np.arange(len(factor))[:, None], order]
    return np.matrix_transpose(np.linalg.qr(rows, mode="r"))


def _weights(A: Array, public: Array, private: Array, settings: Array) -> tuple[Array, Counts]:
    """The Λ of W = G Λ Gᵀ at each time and setting, and its counts of eigenvalues of each sign."""
    beta, gamma, epsilon = settings.T[1:, :, None, None]
    now = np.eye(*A.shape[1:])  # picks x out of (x, v)
    shown, hidden = gram((public @ now).T), gram((private @ now).T)
    gained = shown + epsilon * gram(A.mT @ public.T)[:, None]
    lost = beta * hidden + epsilon * gamma * gram(A.mT @ private.T)[:, None]
    size = np.sqrt(np.diagonal(gained + lost, axis1=-2, axis2=-1))
    size = np.where(size > 0, size, 1)
    values = np.linalg.eigvalsh((gained - lost) / size[..., None] / size[..., None, :])
    inertia = np.stack([(values > ZERO).sum(axis=-1), (values < -ZERO).sum(axis=-1)], axis=1)
    return gained - lost, inertia
