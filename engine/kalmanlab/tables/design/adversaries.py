"""The training rows as an attacker sees them: as they are, or without nuisance signals."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.design.bystanders import find_bystanders, linear_beside, nonlinear_beside
from kalmanlab.tables.design.expectations import expected_leak
from kalmanlab.tables.design.linear_attack import LinearScores
from kalmanlab.tables.design.sparse_labels import SparseLabelTrials, labelled_rows
from kalmanlab.tables.design.trials import NonlinearScores, Trials
from kalmanlab.tables.features.delays import find_delays
from kalmanlab.tables.features.textures import ENVELOPE_PERIOD, envelope_delays
from kalmanlab.tables.masking import (
    frequency_response,
    noise_covariance,
    running_means,
    signal_and_noise,
)
from kalmanlab.tables.nuisance.echoes import find_echoes, fineness, unmixing

# A signal counts for at most so many times its slow variance. Slow noise need not cover quick
# swings, and would never be enough in a column that is little else.
_MOST_TO_COVER = 20


class Columns(NamedTuple):
    """Standardised, less their linear response to the inputs, as (rows, columns) with no NaN."""

    public: Array
    sensors: Array
    private: Array
    drives: Array  # the response that was taken out of the public columns
    fresh: Mask  # (rows, private): where that column was read, and no other is past its bridge
    idle: Mask  # (rows,): where a stale or filled-in reading may understate a leak

    def at(self, rows: Rows) -> "Columns":
        return Columns._make(each[rows] for each in self)


class Adversary:
    """Attacks on a design, given by its weights as in `Masking`, or as None for the true columns.

    Side information gives a `prior_leak` of each private column, and `columns` hold the `rest`.
    """

    def __init__(
        self,
        columns: Columns,
        time_constants: Array,
        prior_leak: Array | float = 0,
        rest: Array | float = 1,
    ) -> None:
        public, sensors, private, drives, fresh, idle = columns
        self.columns, self.time_constants = columns, time_constants
        self.prior_leak, self.rest = np.reshape(prior_leak, (-1, 1)), np.reshape(rest, (-1, 1))
        self._no_noise = np.zeros((public.shape[1], 1, len(time_constants)))
        # The level starts from the training mean, as a publisher's does.
        start = np.outer(sensors[0], time_constants < time_constants[-1])
        self.means = running_means(sensors, time_constants, start)
        slow = frequency_response(time_constants, len(public))[: len(public) // ENVELOPE_PERIOD + 1]
        self._slow_covariance = 2 * (slow.conj().T @ slow).real / len(public)
        self._echoes, rests = find_echoes(public)
        self._sizes = np.where(self._echoes, rests.std(axis=0), 1)
        unmixed, labelled = self._unmixed(public, self._no_noise)[0], labelled_rows(fresh, idle)
        self.delays = find_delays(unmixed, labelled, private[labelled])
        both = np.hstack([public, unmixed[:, self._echoes]])
        of_envelope = envelope_delays(both, labelled, private[labelled])
        fine = fineness(unmixed)

        def trials(secrets: Array, rows: Rows) -> Trials:
            driven = drives if drives.any() else None
            return Trials(secrets, time_constants, self.delays, driven, rows, of_envelope, fine)

        self._trials = SparseLabelTrials(private, fresh, idle, trials)
        self._bystanders = np.zeros(public.shape[1], bool)

    def allow_for_bystanders(self, tick: Callable[[], None]) -> None:
        """From now on, score each design with an allowance for the columns that tell nothing."""
        found = [
            find_bystanders(self._trials, *view, tick)
            for view in self._views(*self._published(None))
        ]
        self._bystanders = np.all(found, axis=0)

    def linear(self, design: Array | None) -> LinearScores:
        attack = partial(linear_beside, self._bystanders, self._trials)
        return LinearScores(*self._highest(attack, design))

    def nonlinear(self, design: Array | None, tick: Callable[[], None]) -> NonlinearScores:
        attack = partial(nonlinear_beside, self._bystanders, self._trials, tick=tick)
        return NonlinearScores(*self._highest(attack, design))

    def envelope(self, design: Array, tick: Callable[[], None]) -> Array:
        return self._highest(partial(self._trials.envelope, tick=tick), design)

    def leak(
        self, designs: Sequence[Array | None], linear: Array, nonlinear: Array, samples: Array
    ) -> Array:
        """The `expected_leak` from these designs' scores, of each private column as a whole."""
        noisiness = np.array([*map(self._noisiness, designs)])
        return self.prior_leak + self.rest * expected_leak(linear, nonlinear, noisiness, samples)

    def raw_leak(self, samples: Array, tick: Callable[[], None]) -> Array:
        """The same for the true public columns."""
        linear, nonlinear = np.array([self.linear(None)]), self.nonlinear(None, tick).best[None]
        return np.asarray(self.leak([None], linear, nonlinear, samples)[0])

    def linear_scores(self, series: Array) -> Array:
        """What a linear attack on a series like the public columns finds of each whole secret.

        The first row is of all the columns. One can spoil that fit, so a row for each follows.
        """
        groups = np.vstack([np.ones(series.shape[1]), np.eye(series.shape[1])]).astype(bool)
        scores = [
            self._trials.linear(*view, groups) for view in self._views(series, self._no_noise)
        ]
        found = np.array(scores)[:, :, :2].mean(axis=2).max(axis=0)
        found[1:] = found[1:].clip(0)
        return self._of_whole(found)

    def nonlinear_score(self, series: Array, tick: Callable[[], None]) -> Array:
        """The same of the nonlinear attacks, on all the columns."""
        return self._of_whole(self._trials.nonlinear(series, self._no_noise, tick).best)

    def _of_whole(self, found: Array) -> Array:
        return np.asarray(self.prior_leak[:, 0] + self.rest[:, 0] * found)

    def _noisiness(self, design: Array | None) -> float:
        signal, noise = self._unmixed(*self._published(design))
        variance = np.einsum("ksi,ij,ksj->k", noise, self._slow_covariance, noise)
        slow = np.fft.rfft(signal, axis=0, norm="forward")[1 : len(signal) // ENVELOPE_PERIOD + 1]
        covered = np.minimum(signal.var(axis=0), _MOST_TO_COVER * 2 * (np.abs(slow) ** 2).sum(0))
        return float(variance.sum() / (variance + covered + 1e-12).sum())

    def _highest(self, attack: Callable[[Array, Array], ArrayLike], design: Array | None) -> Array:
        views = self._views(*self._published(design))
        return np.asarray(np.max(np.array([*starmap(attack, views)]), axis=0))

    def _views(self, signal: Array, noise: Array) -> Iterator[tuple[Array, Array]]:
        """A secret can show in an echo and not in its rest, so the attacks read both."""
        yield signal, noise
        if self._echoes.any():
            yield self._unmixed(signal, noise)

    def _published(self, design: Array | None) -> tuple[Array, Array]:
        """The signal and the weights of its noise."""
        if design is None:
            return self.columns.public, self._no_noise
        return signal_and_noise(design, self.means)

    def _unmixed(self, signal: Array, noise: Array) -> tuple[Array, Array]:
        """Those two, with each echo turned into its rest."""
        if not self._echoes.any():
            return signal, noise
        by_noise = np.einsum("ksi,ij,lsj->kl", noise, noise_covariance(self.time_constants), noise)
        matrix = unmixing(np.cov(signal.T) + by_noise, self._echoes) / self._sizes[:, None]
        return signal @ matrix.T, np.tensordot(matrix, noise, 1)
