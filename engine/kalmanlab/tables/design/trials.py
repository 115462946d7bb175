"""Attack a design inside the training rows.

A few days hold few independent draws of slow noise, so a single draw would flatter one design and
wrong the next. The linear attack takes the noise's exact covariance instead, and the trees learn
from several draws at once.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.features.delays import FARTHEST, delayed_features
from kalmanlab.tables.features.textures import (
    envelope_features,
    gain_features,
    loudness_features,
    pattern_features,
    spectrogram_features,
)
from kalmanlab.tables.features.windows import (
    linear_features,
    rectified_features,
    roughness_features,
    shape_features,
)
from kalmanlab.tables.masking import frequency_response, running_means
from kalmanlab.tables.regression import (
    Features,
    Learner,
    cross_validated,
    least_squares,
    ridge,
    sparse_least_squares,
    time_folds,
)
from kalmanlab.tables.series import subsampled, window_means
from kalmanlab.tables.tails import with_clipped

View = Callable[[Array, Rows], Array]  # a series' features at some rows

FAINT = 0.05  # a score that chance often reaches
_BLOCKS = 12  # of time, which are left out in turn
_PERIODS = 3  # in which an attacker refits
_LINEAR_ROWS = 8000
_LAGS = np.arange(4, 10)  # edges of single rows, which find oscillations that the windows blur
_RIDGE = 1e-3  # of each channel's variance
_NONLINEAR_ROWS, _ROUNDS = 4000, 20
# The shorter the log, the more its slow noise can resemble the secret by luck, so the more draws.
_VALUES_DRAWN, _FEWEST_PAIRS, _MOST_PAIRS = 80_000, 2, 16
_DRAWS_FOR_QUICK_SWINGS = 4  # which are slow to read, and hold little luck
_DECAY = 4  # time constants, after which the variance left of an impulse is 0.03%


class LinearScores(NamedTuple):
    """A linear attack's R² on each private column, by the rows that it was fitted to."""

    same_rows: Array  # too high, by what it fits by chance
    other_rows: Array  # too low, by about as much
    same_period: Array  # refitted in each third, as one who has recent labels could


class NonlinearScores(NamedTuple):
    """The squared correlation of each private column with guesses from other blocks."""

    values: Array  # by trees, or by a line on the rectified series
    texture: Array  # by lines: among many features, trees miss a faint signal
    envelope: Array

    @property
    def best(self) -> Array:
        return np.asarray(np.max(self, axis=0))


class Trials:
    """A design is its `signal`, (rows, public), and its noise's weights N, as in `Masking`.

    `drives` is the public columns' response to the inputs, if there are any. Only the `scored`
    rows are learned from and guessed, by default all. The secret may show in the release at one of
    the `delays`, or in its textures at one of the `envelope_delays`.
    """

    def __init__(
        self,
        private: Array,
        time_constants: Array,
        delays: Sequence[int] = (),
        drives: Array | None = None,
        scored: Rows | None = None,
        envelope_delays: Sequence[int] = (),
    ) -> None:
        self._delays = delays
        self._envelope_delays = envelope_delays
        self._drives = drives
        self._private = private
        self._time_constants = time_constants
        self._scored = np.arange(len(private)) if scored is None else scored
        self._rows = subsampled(self._scored, _LINEAR_ROWS)
        impulse = np.zeros((int(_DECAY * time_constants.max()) + 2 * FARTHEST + 2, 1))
        impulse[FARTHEST + 1] = 1
        response = running_means(impulse, time_constants, np.zeros(1))[:, 0]
        seen = self._regressors(response, np.arange(len(response)))
        seen = seen.reshape(len(seen), -1, len(time_constants))
        self._noise = np.tensordot(seen, seen, (0, 0))  # of the features of each running mean

    def linear(self, signal: Array, N: Array) -> LinearScores:
        scores = [self._linear(each, N) for each in with_clipped(signal, self._rows)]
        return LinearScores(*np.max(scores, axis=0))

    def _linear(self, signal: Array, N: Array) -> LinearScores:
        X, q = self._regressors(signal, self._rows), self._private[self._rows]
        noise = np.tensordot(self._noise, np.tensordot(N, N, (1, 1)), ([1, 3], [1, 3]))
        noise = noise.swapaxes(1, 2).reshape(X.shape[1], -1)
        # One product for each block gives its sums, the features' moments, and theirs with q.
        blocks = np.array_split(np.column_stack([np.ones(len(X)), X, q]), _BLOCKS)
        moments, size = np.array([x.T @ x for x in blocks]), 1 + X.shape[1]
        grams, crosses = np.split(moments[:, :size], [size], axis=2)
        grams[:, 1:, 1:] += grams[:, :1, :1] * noise
        mean = grams.sum(axis=0) / len(X)
        ridge = np.diag(_RIDGE * (mean.diagonal() - mean[0] ** 2).clip(0) + 1e-12)

        def gain(fitted: Array, scored: Array, width: int | None = None) -> Array:
            """By how much fits on some blocks cut the squared error on others."""
            G, H = (np.tensordot(each, grams[:, :width, :width], 1) for each in (fitted, scored))
            c, d = (np.tensordot(each, crosses[:, :width], 1) for each in (fitted, scored))
            w = np.linalg.solve(G + G[:, :1, :1] * ridge[:width, :width], c)
            return np.asarray((w * (2 * d - H @ w)).sum(axis=(0, 1)))

        def r_squared(fitted: Array, scored: Array, mean_from: Array) -> Array:
            base = gain(mean_from, scored, width=1)
            return (gain(fitted, scored) - base) / np.maximum((q**2).sum(axis=0) - base, 1e-12)

        whole, each = np.ones((1, _BLOCKS)), np.eye(_BLOCKS)
        periods = np.repeat(np.eye(_PERIODS), _BLOCKS // _PERIODS, axis=1)
        return LinearScores(
            r_squared(whole, whole, whole),
            r_squared(1 - each, each, 1 - each),
            r_squared(periods, periods, periods),
        )

    def nonlinear(
        self, signal: Array, N: Array, tick: Callable[[], None], seen: Mask | None = None
    ) -> NonlinearScores:
        """Of the columns `seen`, or all. `tick` is called before each fit, and may raise."""
        from kalmanlab.tables.design.boosting import binned, boosted_trees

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
        trees = scores(partial(boosted_trees, rounds=_ROUNDS), np.hstack([*shapes, loudness]))
        return NonlinearScores(
            values=np.maximum(trees, scores(ridge, read(rectified_features))),
            texture=np.max(textures, axis=0),
            envelope=scores(ridge, read(envelope_features)),
        )

    def envelope(self, signal: Array, N: Array, tick: Callable[[], None]) -> Array:
        """That one of the `nonlinear` scores, in a tenth of their time."""
        releases, rows, scores = self._examination(signal, N, tick)
        return scores(ridge, _interleaved(rows, releases, envelope_features))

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
            return np.array(
                [cross_validated(learner, X, q, folds, tick) for q in self._private[rows].T]
            )

        return releases, rows, scores

    def _drawn(self, signal: Array, N: Array, rng: np.random.Generator) -> list[Array]:
        pairs = min(max(_VALUES_DRAWN // signal.size, _FEWEST_PAIRS), _MOST_PAIRS)
        noises = typical_noise(N, self._time_constants, len(signal), pairs, rng)
        # Whatever likeness to the secret a draw has by luck, its opposite cancels.
        return [signal + sign * noise for sign in (1, -1) for noise in noises]

    def _regressors(self, series: Array, rows: Rows) -> Array:
        near = [window_means(series, rows, edges) for edges in (_LAGS, 1 - _LAGS[::-1])]
        far = delayed_features(series, rows, self._delays)
        return np.hstack([far, np.hstack(near).reshape(len(rows), -1)])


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
    yield least_squares, np.hstack([binned(read(releases, roughness_features)), loudness])
    yield least_squares, binned(read(few, pattern_features))
    yield sparse_least_squares, read(few, spectrogram_features)
    if drives is not None:
        yield least_squares, binned(read(releases, partial(gain_features, drives=drives)))


def _interleaved(rows: Rows, releases: list[Array], view: View) -> Array:
    """The features of each row, from the next release."""
    shares = [np.arange(k, len(rows), len(releases)) for k in range(len(releases))]
    features = np.vstack([view(x, rows[own]) for x, own in zip(releases, shares, strict=True)])
    return features[np.argsort(np.concatenate(shares))]
