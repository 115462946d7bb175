"""The rule that a policy publishes by: a mix of running means of the sensors, and of white noise.

All values are standardised, with the response to the inputs taken out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array, Mask
from kalmanlab.linalg import psd_factor
from kalmanlab.tables.bridges import rows_since
from kalmanlab.tables.calibration import calibrated, resting_level
from kalmanlab.tables.series import forward_filled

Complex = NDArray[np.complex128]
Noise = Callable[[int], Array]  # the next so many draws from one standard normal stream
State = dict[str, Array]  # finite arrays, whose names and shapes never change

_FALLBACK_ROWS = 100  # the time constant with which a fallback returns to the training mean
_EVER = 1e9  # rows: a cold start ends an outage that outlasted every memory


class Rule(Protocol):
    """Turns sensor rows into published rows. However they are cut up, the result is the same."""

    @property
    def reads(self) -> Mask:
        """Which sensors it depends on."""

    @property
    def warm_up(self) -> float:
        """For about how many rows a cold start is less accurate."""

    def start(self, noise: Noise) -> State:
        """The state before the first row."""

    def run(self, state: State, y: Array, noise: Noise) -> tuple[Array, Mask, State]:
        """The estimates at one or more rows, which of them fell back, and the state after them.

        NaN in y marks a value that is missing or not to be trusted.
        """


@dataclass(frozen=True, eq=False)
class Masking:
    """A `Rule`. `weights` is (public, sensors + noise sources, time constants).

    The noise is slow, so whoever saw it alone could subtract it from the rows nearby. It is
    therefore only ever published in its sum with the sensors' part. Where that is withheld, a decoy
    takes its place: noise of the same kind, but unrelated.

    Each cold start draws that noise afresh, which many starts would average away. So the sum fades
    in over `warm_up` rows, and until then other noise stands in for it. The running means lack a
    past, and start at their regression on the present readings, `backcast`. An outage brings back
    as much of both as its length calls for.

    A time constant with no backcast is a level, too slow to guess from one row. It starts from the
    training mean, and waits out an outage.
    """

    time_constants: Array
    weights: Array
    warm_up: float
    backcast: Array  # (sensors, sensors, time constants)
    bridges: Array  # the rows for which each sensor may be silent before an outage begins
    curves: Array  # by which every published value is `calibrated`

    @property
    def reads(self) -> Mask:
        return np.asarray(self.weights[:, : self._sensors].any(axis=(0, 2)))

    @property
    def _sources(self) -> int:
        return noise_sources(len(self.weights))

    @property
    def _sensors(self) -> int:
        return self.weights.shape[1] - self._sources

    @property
    def _quick(self) -> Mask:
        """The time constants other than the level."""
        return np.asarray(self.backcast.any(axis=(0, 1)))

    @cached_property
    def _rest(self) -> Array:
        """The level that is published as the training mean, once it is calibrated."""
        variance = noise_variance(self.weights[:, self._sensors :], self.time_constants)
        return resting_level(self.curves, variance)

    def start(self, noise: Noise) -> State:
        scales, k = len(self.time_constants), len(self.weights)
        draws = noise((2 * self._sources + k) * scales).reshape(-1, scales)
        settled = settled_means(draws, self.time_constants)
        return {
            "means": np.zeros((self._sensors, scales)),
            # Of the noise's own sources, then of a stand-in for each public column.
            "noise_means": settled[: -self._sources],
            "decoy_means": settled[-self._sources :],
            "last": np.zeros(self._sensors),
            "silent_for": self.bridges + 1,
            "down_for": np.full(1, _EVER),
            "age": np.zeros(1),  # how far the fade has come, in rows
            "published": self._rest.copy(),
            "fallback": self._rest.copy(),
        }

    def run(self, state: State, y: Array, noise: Noise) -> tuple[Array, Mask, State]:
        silent_for = rows_since(~np.isnan(y), state["silent_for"])
        down = (silent_for - self.bridges)[:, self.reads].max(axis=1, initial=0) > 0
        filled = forward_filled(np.vstack([state["last"], y]))[1:]
        width = len(state["noise_means"]) + self._sources
        draws, decoys = np.hsplit(noise(len(y) * width).reshape(len(y), -1), [-self._sources])
        noise_means = running_means(draws, self.time_constants, state["noise_means"])
        state = state | {"noise_means": noise_means[-1], "last": filled[-1]}
        state["silent_for"] = silent_for[-1]

        out = np.empty((len(y), len(self.weights)))
        changes = np.flatnonzero(down[1:] != down[:-1]) + 1
        for rows in map(slice, [0, *changes], [*changes, len(y)]):
            if down[rows.start]:
                out[rows] = self._fall_back(state, decoys[rows])
            else:
                out[rows] = self._release(state, filled[rows], noise_means[rows], decoys[rows])
            state["published"] = out[rows][-1]
        return (
            calibrated(self.curves, out),
            down,
            {name: value.copy() for name, value in state.items()},
        )

    def _release(self, state: State, y: Array, noise_means: Array, decoys: Array) -> Array:
        """Rows that can be trusted. The entries of `state` are replaced."""
        if state["down_for"]:
            self._resume(state, y[0])
        means = running_means(y, self.time_constants, state["means"])
        age = state["age"] + np.arange(1, len(y) + 1)
        state |= {"means": means[-1], "age": age[-1:]}
        own, stand_ins = np.hsplit(noise_means, [self._sources])
        released = mixed(np.hstack([means, own]), self.weights)
        if not self.warm_up:
            return released
        share, quick = fade_in(age, self.warm_up)[:, None], self._quick
        stand_in = stand_ins[..., quick] @ stand_in_weights(self.time_constants[quick])
        # The decoy makes up the usual noise's variance, and the stand-in covers the faint signal.
        noise = np.sqrt(1 - share**2) * self._decoy(state, decoys)
        noise += np.sqrt(share * (1 - share)) * stand_in
        return share * released + (1 - share) * self._drifted(state, len(y)) + noise

    def _resume(self, state: State, y: Array) -> None:
        missed = state["down_for"]
        kept = np.where(self._quick, (1 - 1 / self.time_constants) ** missed, 1)
        guessed = np.tensordot(y * self.reads, self.backcast, 1)
        state["means"] = kept * state["means"] + (1 - kept) * guessed
        # An outage as long as the warm-up sets the fade back to one half.
        state["age"] = np.minimum(state["age"], self.warm_up**2 / missed)
        state["down_for"] = np.zeros(1)

    def _fall_back(self, state: State, decoys: Array) -> Array:
        """Rows of an outage. They go on from what was published, and so tell nothing new."""
        if not state["down_for"]:
            state |= {"fallback": state["published"], "decoy_means": 0 * state["decoy_means"]}
        state["down_for"] = state["down_for"] + len(decoys)
        return self._drifted(state, len(decoys)) + self._decoy(state, decoys)

    def _decoy(self, state: State, draws: Array) -> Array:
        means = running_means(draws, self.time_constants, state["decoy_means"])
        state["decoy_means"] = means[-1]
        return mixed(means, self.weights[:, self._sensors :])

    def _drifted(self, state: State, rows: int) -> Array:
        """The fallback's next rows, on its way to the training mean."""
        kept = np.exp(-np.arange(1, rows + 1) / _FALLBACK_ROWS)[:, None]
        path = self._rest + kept * (state["fallback"] - self._rest)
        state["fallback"] = path[-1]
        return path


def noise_sources(public: int) -> int:
    """One more than the columns, so that no frequency is left without noise."""
    return public + 1


def running_means(series: Array, time_constants: Array, before: Array) -> Array:
    """Exponential means as (rows, channels, time constants), from those `before` the first row.

    A time constant of one row gives the series itself.
    """
    from scipy.signal import lfilter

    means = np.empty((*series.shape, len(time_constants)))
    before = np.broadcast_to(before, means.shape[1:])
    for j, keep in enumerate(1 - 1 / time_constants):
        means[..., j] = lfilter([1 - keep], [1, -keep], series, 0, keep * before[None, :, j])[0]
    return means


def frequency_response(time_constants: Array, rows: int) -> Complex:
    """That of `running_means`, at each frequency of a real FFT of so many rows."""
    keep, delay = 1 - 1 / time_constants, np.exp(-2j * np.pi * np.fft.rfftfreq(rows))
    return np.asarray((1 - keep) / (1 - keep * delay[:, None]))


def mixed(means: Array, weights: Array) -> Array:
    """Each public column's weighted sum of `running_means`, as (rows, public)."""
    return np.tensordot(means, weights, ([1, 2], [1, 2]))


def signal_and_noise(weights: Array, means: Array) -> tuple[Array, Array]:
    """A design's release without its noise, (rows, public), and the weights of its noise."""
    read, noise = np.split(weights, [-noise_sources(len(weights))], axis=1)
    return mixed(means, read), noise


def noise_variance(noise: Array, time_constants: Array) -> Array:
    """That of each public column's noise, from its weights."""
    return np.asarray(np.einsum("ksi,ij,ksj->k", noise, noise_covariance(time_constants), noise))


def settled_means(draws: Array, time_constants: Array) -> Array:
    """Running means of white noise with a long past, from one normal draw for each."""
    return draws @ psd_factor(noise_covariance(time_constants)).T


def noise_covariance(time_constants: Array) -> Array:
    """The covariance between the running means of one white noise of unit variance."""
    keep = 1 - 1 / time_constants
    return np.outer(1 - keep, 1 - keep) / (1 - np.outer(keep, keep))


def stand_in_weights(time_constants: Array) -> Array:
    """Weights that make white noise wander like a sensor, with unit variance."""
    weights = time_constants**0.75
    return weights / np.sqrt(weights @ noise_covariance(time_constants) @ weights)


def fade_in(age: Array, warm_up: float) -> Array:
    """The share of the release that is published, `age` rows after a start."""
    return age**2 / (age**2 + warm_up**2)
