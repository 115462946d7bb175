"""The training rows as an attacker sees them: as they are, or without their `cover`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.columns import Mask, explained, thinned, z_scores
from kalmanlab.tables.cover.jumps import without_jumps
from kalmanlab.tables.cover.layers import Known, uncovered
from kalmanlab.tables.delays import find_delays
from kalmanlab.tables.features import linear_features
from kalmanlab.tables.forecast import expected_leak
from kalmanlab.tables.masking import frequency_response, running_means, signal_and_noise
from kalmanlab.tables.patchy import PatchyTrials, telling_rows
from kalmanlab.tables.textures import RHYTHM_PERIOD, rhythm_delays
from kalmanlab.tables.trials import FAINT, LinearScores, NonlinearScores, Trials

_CLEARLY = 0.03  # a difference in R² that is worth another vantage
_FITTED_ROWS = 8000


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
        slow = frequency_response(time_constants, len(public))[: len(public) // RHYTHM_PERIOD + 1]
        self._slow_covariance = 2 * (slow.conj().T @ slow).real / len(public)
        telling = telling_rows(fresh.min(axis=1))
        self.delays = find_delays(public, telling, private[telling])
        of_rhythm = rhythm_delays(public, telling, private[telling])

        def trials(secrets: Array, rows: Rows) -> Trials:
            driven = drives if drives.any() else None
            return Trials(secrets, time_constants, self.delays, driven, rows, of_rhythm)

        self._trials = PatchyTrials(private, fresh, trials)

    def linear(self, design: Array | None) -> LinearScores:
        return self._trials.linear(*self._parts(design))

    def nonlinear(self, design: Array | None, tick: Callable[[], None]) -> NonlinearScores:
        return self._trials.nonlinear(*self._parts(design), tick)

    def rhythm(self, design: Array, tick: Callable[[], None]) -> Array:
        return self._trials.rhythm(*self._parts(design), tick)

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

    def finer_score(self, series: Array, tick: Callable[[], None]) -> Array:
        """The same of the nonlinear attacks."""
        found = self._trials.nonlinear(series, self._no_noise, tick).best
        return np.asarray(self.told[:, 0] + self._rest[:, 0] * found)

    def _noisiness(self, design: Array | None) -> float:
        signal, noise = self._parts(design)
        variance = np.einsum("ksi,ij,ksj->k", noise, self._slow_covariance, noise)
        return float(variance.sum() / (variance + signal.var(axis=0) + 1e-12).sum())

    def _parts(self, design: Array | None) -> tuple[Array, Array]:
        if design is None:
            return self.columns.public, self._no_noise
        return signal_and_noise(design, self.means)


def keenest(plain: Vantage, real: Mask, known: Known, tick: Callable[[], None]) -> list[Vantage]:
    """The vantages from which a design must hold, with its guide first."""
    vantages = [plain]
    for keen in _without_cover(plain, real, known):
        tick()
        last = vantages[-1]
        seen, bare = last.columns.public, keen.columns.public
        if (keen.told > last.told).any() or (keen.score(bare) > last.score(seen) + _CLEARLY).any():
            by_cover = np.maximum(last.score(seen - bare), last.finer_score(seen - bare, tick))
            # A cover that tells of the secret must be hidden itself.
            is_telling = (by_cover > keen.told[:, 0] + FAINT).any()
            vantages = [*vantages, keen] if is_telling else [*vantages[:-1], keen]
    return vantages


def told_by_inputs(plain: Vantage, inputs: Array, tick: Callable[[], None]) -> Array:
    """What the nonlinear attacks find of each private column in the inputs alone."""
    if not inputs.any():
        return np.zeros(plain.columns.private.shape[1])
    columns = plain.columns._replace(public=inputs, sensors=inputs[:, :1], drives=0 * inputs)
    return Vantage(columns, plain.time_constants).finer_score(inputs, tick)


def _without_cover(plain: Vantage, real: Mask, known: Known) -> Iterator[Vantage]:
    columns = plain.columns
    published, read = np.cumsum([columns.public.shape[1], columns.sensors.shape[1]])
    joined = np.hstack([columns.public, columns.sensors, columns.private])
    rows = thinned(telling_rows(columns.fresh.min(axis=1)), _FITTED_ROWS)

    def fit(private: Array, public: Array) -> Array:
        return explained(linear_features(public, rows), private[rows])

    for layer in uncovered(np.where(real[:, None], joined, np.nan), published, known):
        series, private = layer.columns[:, :read], z_scores(layer.columns[:, read:])
        calm = without_jumps(series, published, partial(fit, private))
        if layer.changed or calm is not None:
            public, sensors = np.hsplit(series if calm is None else calm, [published])
            told, routine = layer.by_inputs[read:], layer.by_cycle[read:]
            bare = columns._replace(public=public, sensors=sensors, private=private)
            yield Vantage(bare, plain.time_constants, told, (1 - told) * (1 - routine))
