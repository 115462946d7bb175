"""Run a release on data as it arrives."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab import doubts
from kalmanlab.checks import Array, Seed, generator
from kalmanlab.kalman.model import Belief
from kalmanlab.kalman.tracking import OnlineFilter, as_arrivals
from kalmanlab.linalg import apply_each, gram, psd_factor
from kalmanlab.noise import KeyedNoise
from kalmanlab.privacy.models import Estimator
from kalmanlab.privacy.spikes import SpikeGuard
from kalmanlab.privacy.targets import variances
from kalmanlab.system import System
from kalmanlab.words import listed

_CHUNK = 1 << 15  # rows whose states are held at once

# A channel is withheld while missing cells put it off by more than this share of its signal.
_SPOILED = 1e-3


class Encoder:
    """The released values before their noise. All that it remembers is in the `Belief` passed."""

    def __init__(
        self, feedthrough: Array, estimator: Estimator | None, signal: Array | float
    ) -> None:
        self._schedule = feedthrough.reshape(-1, *feedthrough.shape[-2:])
        self._estimator = estimator
        self.reads = np.asarray(self._schedule.any(axis=(0, 1)) | (estimator is not None))
        if estimator is not None:
            own = estimator.part.system.replace(P0=gram(psd_factor(estimator.filter.prior)))
            self._filter = OnlineFilter(own, estimator.readout)
            usual = variances(estimator.readout, estimator.filter.posterior)
            self._tolerated = (1 + 1e-6) * usual + _SPOILED * signal

    def start(self, noise: Callable[[int], Array]) -> Belief:
        if self._estimator is None:
            return Belief(0, np.zeros(0), np.zeros((0, 0)))
        belief, factor = Belief.at_start(self._filter.system), self._estimator.start_noise
        return replace(belief, mean=belief.mean + factor @ noise(factor.shape[1]))

    def run(self, belief: Belief, y: Array, u: Array) -> tuple[Array, Belief]:
        """The values at the next rows, with NaN where a missing cell spoils one."""
        last = len(self._schedule) - 1
        times = np.minimum(belief.step + np.arange(len(y)), last) if belief.step < last else last
        mix, missing = self._schedule[times], np.isnan(y)
        values = apply_each(mix, np.where(missing, 0, y))
        values[apply_each(np.abs(mix), missing.astype(float)) > 0] = np.nan
        if self._estimator is None:
            return values, replace(belief, step=belief.step + len(y))
        self._filter.belief = belief
        own = self._filter.update(y, u)
        # A guess in place of a missing value may fail to cancel the private part.
        values += np.where(own.cov.diagonal(0, 1, 2) > self._tolerated, np.nan, own.mean)
        return values, self._filter.belief


class Sender:
    """Releases a recording piece by piece, in constant memory. `Release.stream` makes one.

    However the recording is cut, one seed gives the same release. With no seed, the noise comes
    from a cryptographic generator.
    """

    def __init__(
        self,
        system: System,
        feedthrough: Array,
        noise: Array,
        estimator: Estimator | None,
        signal: Array | float,
        seed: Seed,
    ) -> None:
        encoder = Encoder(feedthrough, estimator, signal)
        self._system, self._encoder, self._noise = system, encoder, psd_factor(noise)
        self._guard = SpikeGuard(system, encoder.reads)
        self._draws = KeyedNoise.from_seed(None) if seed is None else generator(seed)
        self._belief = encoder.start(self._draws.standard_normal)

    def __repr__(self) -> str:
        return f"Sender(channels={len(self._noise)}, steps={self._belief.step})"

    def send(self, y: ArrayLike, u: ArrayLike | None = None) -> Array:
        """Release one sample, (outputs,) → (channels,), or a chunk, which may have no rows.

        NaN in y marks a missing value. A channel that it would spoil is released as NaN. A
        value that the system could not have made is taken as missing too, with a warning.

        Returns
        -------
        (channels,) or (steps, channels)
            For a sample, or for a chunk.
        """
        y, u, single = as_arrivals(self._system, y, u)
        released = np.empty((len(y), len(self._noise)))
        spiked: dict[int, list[int]] = {}
        misfits, first = list[tuple[int, int]](), self._belief.step
        for start in range(0, len(y), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            spikes = self._guard.spikes(y[chunk], u[chunk])
            for row, output in np.argwhere(spikes).tolist():
                spiked.setdefault(output, []).append(start + row)
            misfits += self._guard.misfits
            trusted = np.where(spikes, np.nan, y[chunk])
            values, self._belief = self._encoder.run(self._belief, trusted, u[chunk])
            released[chunk] = values + self._draws.standard_normal(values.shape) @ self._noise.T
        doubts.warn(
            f"Channel {output} of y is far outside what the system can produce in "
            f"row{'s' * (len(rows) > 1)} {listed(rows)}, counted from 0, and was taken as missing."
            for output, rows in sorted(spiked.items())
        )
        doubts.warn(
            f"Channel {output} of y is far from what the system predicts in row {step - first}, "
            "counted from 0, but was believed: x0, P0 or an offset may be wrong. Until the system "
            "fits again, only error codes are taken as missing."
            for step, output in misfits[:1]
        )
        return released[0] if single else released
