"""Attack a design inside the training rows.

The nonlinear attacks learn from several draws of its noise at once, since a few days hold few
independent stretches of slow noise.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.design.learners import (
    Features,
    Learner,
    cross_validated,
    detector,
    line,
    ridge,
    sparse_line,
    trees,
)
from kalmanlab.tables.design.linear_attack import LinearAttack
from kalmanlab.tables.features.delays import event_features
from kalmanlab.tables.features.textures import (
    envelope_features,
    gain_features,
    loudness_features,
    pair_features,
    skew_features,
    spectrogram_features,
)
from kalmanlab.tables.features.windows import (
    linear_features,
    rectified_features,
    roughness_features,
    shape_features,
)
from kalmanlab.tables.masking import frequency_response
from kalmanlab.tables.regression import time_folds
from kalmanlab.tables.samples import has_rare_events

View = Callable[[Array, Rows], Array]  # a series' features at some rows

FAINT = 0.05  # a score that chance often reaches
_NONLINEAR_ROWS = 4000
# Rare events are sought in so many rows of all the draws, and in no more values than so many.
_FEWEST_DETECTED, _MOST_DETECTED = 20_000, 100_000
# The shorter the log, the more its slow noise can resemble the secret by luck, so the more draws.
_VALUES_DRAWN, _FEWEST_PAIRS, _MOST_PAIRS = 80_000, 2, 16
_DRAWS_FOR_QUICK_SWINGS = 4  # which are slow to read, and hold little luck


class NonlinearScores(NamedTuple):
    """The squared correlation of each private column with guesses from other blocks."""

    values: Array  # by trees, a line on the rectified series, or a detector of rare events
    texture: Array  # by lines: among many features, trees miss a faint signal
    envelope: Array

    @property
    def best(self) -> Array:
        return np.asarray(np.max(self, axis=0))


class Trials:
    """A design is its `signal`, (rows, public), and its noise's weights N, as in `Masking`.

    `drives` is the public columns' response to the inputs, if there are any. Only the `scored`
    rows are learned from and guessed, by default all. The secret may show in the release at one of
    the `delays`, or in its textures at one of the `envelope_delays`. The linear attack's penalty
    is multiplied by the columns' `fineness`.
    """

    def __init__(
        self,
        private: Array,
        time_constants: Array,
        delays: Sequence[int] = (),
        drives: Array | None = None,
        scored: Rows | None = None,
        envelope_delays: Sequence[int] = (),
        fineness: float = 1,
    ) -> None:
        self._delays, self._envelope_delays = delays, envelope_delays
        self._drives = drives
        self._private = private
        self._time_constants = time_constants
        self._scored = np.arange(len(private)) if scored is None else scored
        self._rare = np.array([*map(has_rare_events, private[self._scored].T)])
        self.linear = LinearAttack(private, time_constants, delays, self._scored, fineness).scores

    def nonlinear(
        self, signal: Array, N: Array, tick: Callable[[], None], seen: Mask | None = None
    ) -> NonlinearScores:
        """Of the columns `seen`, or all. `tick` is called before each fit, and may raise."""
        from kalmanlab.tables.design.boosting import binned

        drives = self._drives
        if seen is not None:
            signal, N = signal[:, seen], N[seen]
            drives = None if drives is None else drives[:, seen]
        releases, rows, scores = self._examination(signal, N, tick)
        read = partial(_interleaved, rows, releases)
        loudness = binned(read(loudness_features))
        textures = [*starmap(scores, _textures(releases, rows, loudness, drives))]
        for delay in self._envelope_delays:
            late = np.clip(rows + delay, 0, len(signal) - 1)
            late_loudness = binned(_interleaved(late, releases, loudness_features))
            textures += starmap(scores, _textures(releases, late, late_loudness, drives))
        shapes = [binned(read(view)) for view in (linear_features, shape_features)]
        by_trees = scores(trees, np.hstack([*shapes, loudness]))
        by_size = scores(ridge, read(rectified_features))
        return NonlinearScores(
            values=np.max([by_trees, by_size, self._detected(releases, tick)], axis=0),
            texture=np.max(textures, axis=0),
            envelope=scores(ridge, read(envelope_features)),
        )

    def envelope(self, signal: Array, N: Array, tick: Callable[[], None]) -> Array:
        """That one of the `nonlinear` scores, in a tenth of their time."""
        releases, rows, scores = self._examination(signal, N, tick)
        return scores(ridge, _interleaved(rows, releases, envelope_features))

    def _detected(self, releases: list[Array], tick: Callable[[], None]) -> Array:
        """Rare events can stand far above the noise while a line explains little of them.

        Trees cannot single out so few rows, and a sample would hold hardly any.
        """
        found, count = np.zeros(len(self._rare)), len(self._scored)
        if self._rare.any():
            size = min(max(count, _FEWEST_DETECTED), _MOST_DETECTED // releases[0].shape[1])
            picks = np.arange(size) * count // size
            rows, folds = self._scored[picks], time_folds(count)[:, picks]
            X = _interleaved(rows, releases, partial(event_features, delays=self._delays))
            learner = partial(detector, roughness=_interleaved(rows, releases, roughness_features))
            Q = self._private[rows][:, self._rare]
            found[self._rare] = cross_validated(learner, X, Q, folds, tick)
        return found

    def _examination(
        self, signal: Array, N: Array, tick: Callable[[], None]
    ) -> tuple[list[Array], Rows, Callable[[Learner, Features], Array]]:
        """Draws of the release, the rows to read, and what scores a learner on their features."""
        rng = np.random.default_rng(0)
        releases = self._drawn(signal, N, rng)
        # One from each stretch, as a fixed stride could fall in step with a cycle.
        places = (np.arange(_NONLINEAR_ROWS) + rng.random(_NONLINEAR_ROWS)) / _NONLINEAR_ROWS
        picks = (places * len(self._scored)).astype(np.intp)
        rows, folds = self._scored[picks], time_folds(len(self._scored))[:, picks]

        def scores(learner: Learner, X: Features) -> Array:
            return cross_validated(learner, X, self._private[rows], folds, tick)

        return releases, rows, scores

    def _drawn(self, signal: Array, N: Array, rng: np.random.Generator) -> list[Array]:
        pairs = min(max(_VALUES_DRAWN // signal.size, _FEWEST_PAIRS), _MOST_PAIRS)
        noises = typical_noise(N, self._time_constants, len(signal), pairs, rng)
        # Whatever likeness to the secret a draw has by luck, its opposite cancels.
        return [signal + sign * noise for sign in (1, -1) for noise in noises]


def typical_noise(
    N: Array, time_constants: Array, rows: int, draws: int, rng: np.random.Generator
) -> Array:
    """A design's noise with random phases, but sources of just their mean power at each frequency.

    It scores a design with less luck than a true draw would. It is never published. The shape is
    (draws, rows, public).
    """
    gains = N @ frequency_response(time_constants, rows).T
    # In single precision, sines take a tenth of the time.
    angles = (2 * np.pi * rng.random((draws, *gains.shape[:0:-1]))).astype(np.float32).mT
    phases = np.cos(angles) + 1j * np.sin(angles)
    phases[..., 0] = np.sign(phases[..., 0].real)
    return np.fft.irfft(np.einsum("ksf,dsf->dkf", gains, phases), rows, norm="ortho").mT


def _textures(
    releases: list[Array], rows: Rows, loudness: Features, drives: Array | None
) -> Iterator[tuple[Learner, Features]]:
    from kalmanlab.tables.design.boosting import binned

    read, few = partial(_interleaved, rows), releases[:_DRAWS_FOR_QUICK_SWINGS]
    yield line, np.hstack([binned(read(releases, roughness_features)), loudness])
    yield line, (skews := binned(read(few, skew_features)))
    if releases[0].shape[1] > 1:
        yield sparse_line, np.hstack([skews, binned(read(few, pair_features))])
    yield sparse_line, read(few, spectrogram_features)
    if drives is not None:
        yield line, binned(read(releases, partial(gain_features, drives=drives)))


def _interleaved(rows: Rows, releases: list[Array], view: View) -> Array:
    """The features of each row, from the next release."""
    count = len(releases)
    shares = [view(release, rows[k::count]) for k, release in enumerate(releases)]
    features = np.empty((len(rows), shares[0].shape[1]))
    for k, share in enumerate(shares):
        features[k::count] = share
    return features
