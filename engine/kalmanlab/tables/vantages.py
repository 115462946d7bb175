"""The training rows as an attacker sees them: as they are, or without their `cover`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.columns import Mask, z_scores
from kalmanlab.tables.cover import Known, uncovered
from kalmanlab.tables.delays import find_delays
from kalmanlab.tables.forecast import expected_leak
from kalmanlab.tables.masking import noise_variance, running_means, signal_and_noise
from kalmanlab.tables.patchy import PatchyTrials, telling_rows
from kalmanlab.tables.trials import LinearScores, NonlinearScores, Trials

_CLEARLY = 0.03  # a difference in R² that is worth another vantage


class Columns(NamedTuple):
    """Standardised, less their linear response to the inputs, as (rows, columns) with no NaN."""

    public: Array
    sensors: Array
    private: Array
    drives: Array  # the response that was taken out of the public columns
    fresh: Mask  # (rows, private): where that column was read, and no other is past its bridge

    def at(self, rows: Rows) -> "Columns":
        return Columns._make(each[rows] for each in self)


class Vantage:
    """Attacks on a design, given by its weights as in `Masking`, or as None for the true columns.

    The attacker is `told` a share of each private column's variance, and `columns` hold the `rest`.
    """

    def __init__(
        self,
        columns: Columns,
        time_constants: Array,
        told: Array | float = 0,
        rest: Array | float = 1,
    ) -> None:
        public, sensors, private, drives, fresh = columns
        self.columns, self.time_constants = columns, time_constants
        self.told, self._rest = np.reshape(told, (-1, 1)), np.reshape(rest, (-1, 1))
        self._no_noise = np.zeros((public.shape[1], 1, len(time_constants)))
        # The level starts from the training mean, as a publisher's does.
        start = np.outer(sensors[0], time_constants < time_constants[-1])
        self.means = running_means(sensors, time_constants, start)
        telling = telling_rows(fresh.min(axis=1))
        self.delays = find_delays(public, telling, private[telling])

        def trials(secrets: Array, rows: Rows) -> Trials:
            driven = drives if drives.any() else None
            return Trials(secrets, time_constants, self.delays, driven, rows)

        self._trials = PatchyTrials(private, fresh, trials)

    def linear(self, design: Array | None) -> LinearScores:
        return self._trials.linear(*self._parts(design))

    def nonlinear(self, design: Array | None, tick: Callable[[], None]) -> NonlinearScores:
        return self._trials.nonlinear(*self._parts(design), tick)

    def leak(
        self, designs: Sequence[Array | None], linear: Array, nonlinear: Array, samples: Array
    ) -> Array:
        """The `expected_leak` from these designs' scores, of each private column as a whole."""
        noisiness = np.array([*map(self._noisiness, designs)])
        return self.told + self._rest * expected_leak(linear, nonlinear, noisiness, samples)

    def raw_leak(self, samples: Array, tick: Callable[[], None]) -> Array:
        """The same for the true public columns."""
        linear, nonlinear = np.array([self.linear(None)]), self.nonlinear(None, tick).best[None]
        return np.asarray(self.leak([None], linear, nonlinear, samples)[0])

    def score(self, series: Array) -> Array:
        """What a linear attack on a series like the public columns finds of each whole secret."""
        fitted, crossed, _ = self._trials.linear(series, self._no_noise)
        return np.asarray(self.told[:, 0] + self._rest[:, 0] * (fitted + crossed) / 2)

    def _noisiness(self, design: Array | None) -> float:
        signal, noise = self._parts(design)
        variance = noise_variance(noise, self.time_constants)
        return float(variance.sum() / (variance + signal.var(axis=0) + 1e-12).sum())

    def _parts(self, design: Array | None) -> tuple[Array, Array]:
        if design is None:
            return self.columns.public, self._no_noise
        return signal_and_noise(design, self.means)


def keenest(plain: Vantage, real: Mask, known: Known) -> list[Vantage]:
    """The vantages from which a design must hold, with its guide first."""
    columns = plain.columns
    edges = np.cumsum([columns.public.shape[1], columns.sensors.shape[1]])
    bare = uncovered(np.where(real[:, None], np.hstack(columns[:3]), np.nan), edges[0], known)
    if bare is None:
        return [plain]
    public, sensors, private = np.hsplit(bare.columns, edges)
    told, routine = bare.by_inputs[edges[1] :], bare.by_cycle[edges[1] :]
    left = columns._replace(public=public, sensors=sensors, private=z_scores(private))
    keen = Vantage(left, plain.time_constants, told, (1 - told) * (1 - routine))
    if not told.any() and (keen.score(public) <= plain.score(columns.public) + _CLEARLY).all():
        return [plain]
    # A cover that tells of the secret must be hidden itself.
    telling = routine.any() or (plain.score(columns.public - public) > told + _CLEARLY).any()
    return [plain, keen] if telling else [keen]
