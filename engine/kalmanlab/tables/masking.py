"""The rule that a policy publishes by: a mix of running means of the sensors, and of white noise.

All values are standardised, with the response to the inputs taken out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kalmanlab.checks import Array
from kalmanlab.linalg import psd_factor
from kalmanlab.tables.columns import forward_filled

Mask = NDArray[np.bool_]
Noise = Callable[[int], Array]  # the next so many draws from one standard normal stream
State = dict[str, Array]  # finite arrays, whose names and shapes never change

# A sensor's last value stands in for this many rows. Longer, and it could fail to cancel a change.
LONGEST_BRIDGE = 10
_FALLBACK_ROWS = 100  # the time constant with which a fallback returns to the training mean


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

    After a cold start or an outage the running means lack a past, so they start at their regression
    on the present readings, `backcast`. And each start draws its slow noise afresh, which many
    starts would average away. So the sensors' part fades in over `warm_up` rows, and until then
    noise stands in for it.

    A time constant with no backcast is a level, too slow to guess from one row. It starts from the
    training mean, and waits out an outage.
    """

    time_constants: Array
    weights: Array
    warm_up: float
    backcast: Array  # (sensors, sensors, time constants)

    @property
    def reads(self) -> Mask:
        return np.asarray(self.weights[:, : self._sensors].any(axis=(0, 2)))

    @property
    def _sensors(self) -> int:
        return self.weights.shape[1] - noise_sources(len(self.weights))

    @property
    def _quick(self) -> Mask:
        """The time constants other than the level."""
        return np.asarray(self.backcast.any(axis=(0, 1)))

    @property
    def _draws(self) -> int:
        """A row's own sources, and one for each public column to fade in under."""
        return noise_sources(len(self.weights)) + len(self.weights)

    def start(self, noise: Noise) -> State:
        scales, k = len(self.time_constants), len(self.weights)
        draws = noise(self._draws * scales).reshape(-1, scales)
        return {
            "means": np.zeros((self._sensors, scales)),
            "noise_means": draws @ psd_factor(noise_covariance(self.time_constants)).T,
            "last": np.zeros(self._sensors),
            "silent_for": np.full(self._sensors, LONGEST_BRIDGE + 1.0),
            "age": np.zeros(1),  # rows since the sensors were last down
            "published": np.zeros(k),
            "fallback": np.zeros(k),
        }

    def run(self, state: State, y: Array, noise: Noise) -> tuple[Array, Mask, State]:
        k, sensors, tau = len(self.weights), self._sensors, self.time_constants
        silent_for = rows_since(~np.isnan(y), state["silent_for"])
        down = silent_for[:, self.reads].max(axis=1, initial=0) > LONGEST_BRIDGE
        age = rows_since(down[:, None], state["age"])[:, 0]
        filled = forward_filled(np.vstack([state["last"], y]))[1:]
        draws = noise(len(y) * self._draws).reshape(len(y), -1)
        noise_means = running_means(draws, tau, state["noise_means"])
        masks = np.tensordot(noise_means[:, :-k], self.weights[:, sensors:], ([1, 2], [1, 2]))
        share = fade_in(age, self.warm_up)[:, None]
        if self.warm_up:
            stand_in = noise_means[:, -k:, self._quick] @ stand_in_weights(tau[self._quick])
            masks += np.sqrt(share * (1 - share)) * stand_in

        out, means, fallback = masks, state["means"], state["fallback"]
        was_down = np.concatenate([state["age"] == 0, down[:-1]])
        changes = np.flatnonzero(down[1:] != down[:-1]) + 1
        for first, stop in zip([0, *changes], [*changes, len(y)], strict=True):
            rows = slice(first, stop)
            if down[first] and not was_down[first]:
                # It starts from what was published, so that it tells nothing new.
                fallback = out[first - 1] if first else state["published"]
            path = fallback * np.exp(-np.arange(1, stop - first + 1) / _FALLBACK_ROWS)[:, None]
            out[rows] += (1 - share[rows]) * path
            fallback = path[-1]
            if not down[first]:
                if was_down[first]:
                    guessed = np.tensordot(filled[first] * self.reads, self.backcast, 1)
                    means = np.where(self._quick, guessed, means)
                bank = running_means(filled[rows], tau, means)
                signal = np.tensordot(bank, self.weights[:, :sensors], ([1, 2], [1, 2]))
                out[rows] += share[rows] * signal
                means = bank[-1]
        after = {"means": means, "noise_means": noise_means[-1], "last": filled[-1]}
        after |= {"silent_for": silent_for[-1], "age": age[-1:]}
        after |= {"published": out[-1], "fallback": fallback}
        return out, down, {name: value.copy() for name, value in after.items()}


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


def noise_covariance(time_constants: Array) -> Array:
    """The covariance between the running means of one white noise of unit variance."""
    keep = 1 - 1 / time_constants
    return np.outer(1 - keep, 1 - keep) / (1 - np.outer(keep, keep))


def stand_in_weights(time_constants: Array) -> Array:
    """Weights that make white noise wander like a sensor, with unit variance."""
    weights = time_constants**0.75
    return weights / np.sqrt(weights @ noise_covariance(time_constants) @ weights)


def fade_in(age: Array, warm_up: float) -> Array:
    """The share of the sensors' part that is published, `age` rows after a start."""
    return age**2 / (age**2 + warm_up**2) if warm_up else np.sign(age)


def rows_since(events: Mask, before: Array) -> Array:
    """For each column, the rows since it was last True. `before` is that count a row earlier."""
    rows = np.arange(len(events), dtype=float)[:, None]
    return rows - np.maximum.accumulate(np.where(events, rows, -1 - before))
