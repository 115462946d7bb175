"""Find the measurements that a system could not have made, such as a logger's error codes."""

from itertools import accumulate

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.kalman.steady import lyapunov_factor, visible_part
from kalmanlab.kalman.tracking import OnlineFilter
from kalmanlab.linalg import psd_factor, spectral_radius
from kalmanlab.system import System

_DEVIATIONS = 50  # so many that heavy tails or a poor model are not taken for a fault
_ROUNDING = 1e-9  # of a row's largest value. An unstable system outgrows its own noise
_STABLE = 1 - 1e-6
_LARGEST = 1e300  # beyond it the filter itself could overflow


class SpikeGuard:
    """Flags each value that lies far from a filter's prediction of it.

    That filter takes the sensors to be as noisy as their whole signals, so that it doubts only what
    is absurd. Only the `watched` outputs are looked at, and none if the system varies in time.
    """

    def __init__(self, system: System, watched: Mask) -> None:
        self._watched = np.zeros(0, np.intp)
        if system.time_varying:
            return
        spread = _output_variances(system)
        self._watched = k = np.flatnonzero(watched & (spread > 0))
        if len(k):
            loose = system.replace(
                C=system.C[k],
                D=system.D[k],
                R=np.diag(spread[k]),
                S=None,
                output_offset=system.output_offset[k],
            )
            loose = visible_part(loose, loose.C).system
            self._filter = OnlineFilter(loose, np.zeros((1, loose.states)))
            self._spread, self._code = np.sqrt(spread[k]), np.full(len(k), np.nan)

    def spikes(self, y: Array, u: Array) -> Mask:
        """Which values of the next rows are spikes."""
        spikes = np.zeros(y.shape, bool)
        if not len(self._watched):
            return spikes
        values = np.clip(y[:, self._watched], -_LARGEST, _LARGEST)
        start, length = 0, len(y)
        while start < len(y):
            rows = slice(start, start + length)
            # An error code stays one, however uncertain the prediction has grown meanwhile.
            trial = np.where(values[rows] == self._code, np.nan, values[rows])
            belief = self._filter.belief
            surprise = np.abs(self._filter.update(trial, u[rows]).innovations)
            largest = np.abs(np.nan_to_num(trial)).max(axis=1, keepdims=True)
            far = (surprise > _DEVIATIONS) & (surprise > _ROUNDING * largest / self._spread)
            good, length = len(trial), 2 * length
            if far.any():
                # All that follows the first spike was misled by it, so is tried again.
                good, channel = np.argwhere(far)[0]
                self._filter.belief = belief
                self._filter.update(trial[:good], u[rows][:good])
                self._code[channel], length = trial[good, channel], 1
            values[start : start + good] = trial[:good]
            start += good
        spikes[:, self._watched] = np.isnan(values) & ~np.isnan(y[:, self._watched])
        return spikes


def _output_variances(system: System) -> Array:
    """In the steady state, or where there is none, after as many steps as there are states."""
    driven = psd_factor(system.Q)
    if spectral_radius(system.A) < _STABLE:
        factors = [lyapunov_factor(system.A, driven)]
    else:
        factors = list(accumulate([system.A] * system.states, lambda f, A: A @ f, initial=driven))
    return system.R.diagonal() + sum(((system.C @ each) ** 2).sum(axis=1) for each in factors)
