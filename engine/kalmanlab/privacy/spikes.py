"""Find the measurements that a system could not have made, such as a logger's error codes."""

from itertools import accumulate

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.error_codes import error_codes
from kalmanlab.kalman.steady import lyapunov_factor, visible_part
from kalmanlab.kalman.tracking import OnlineFilter
from kalmanlab.linalg import psd_factor, spectral_radius
from kalmanlab.system import System

_DEVIATIONS = 50  # so many that heavy tails or a poor model are not taken for a fault
_ROUNDING = 1e-9  # of a row's largest value. An unstable system outgrows its own noise
_STABLE = 1 - 1e-6
_LARGEST = 1e300  # beyond it the filter itself could overflow
_MOST_MISSES = 10  # far values in a row, each near the last but not the same
_CALM_ROWS = 100


class SpikeGuard:
    """Flags each value that lies far from a filter's prediction of it.

    That filter takes the sensors to be as noisy as their whole signals, so that it doubts only what
    is absurd. Only the `watched` outputs are looked at, and none if the system varies in time.

    A recording that starts far from the prediction, or stays far, shows the model to be at fault.
    Only error codes are then flagged, until the model has fitted `_CALM_ROWS` rows.
    """

    def __init__(self, system: System, watched: Mask) -> None:
        self._watched = np.zeros(0, np.intp)
        self.misfits: list[tuple[int, int]] = []  # each row and output at which it gave way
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
            self._misses, self._last_misfit = np.full(len(k), np.nan), -np.inf  # NaN: none read

    def spikes(self, y: Array, u: Array) -> Mask:
        """Which values of the next rows are spikes. `misfits` is then of those rows."""
        spikes, self.misfits = np.zeros(y.shape, bool), []
        if not len(self._watched):
            return spikes
        values = np.clip(y[:, self._watched], -_LARGEST, _LARGEST)
        start, length = 0, len(y)
        while start < len(y):
            rows = slice(start, start + length)
            # An error code stays one, however uncertain the prediction has grown meanwhile.
            trial = np.where(values[rows] == self._code, np.nan, values[rows])
            good = self._take(trial, u[rows])
            values[start : start + good] = trial[:good]
            start, length = start + good, 2 * length if good == len(trial) else 1
        spikes[:, self._watched] = np.isnan(values) & ~np.isnan(y[:, self._watched])
        return spikes

    def _take(self, y: Array, u: Array) -> int:
        """Take in the rows before the first spike, and count them. It misled all that follow."""
        belief = self._filter.belief
        surprise = np.abs(self._filter.update(y, u).innovations)
        largest = np.abs(np.nan_to_num(y)).max(axis=1, keepdims=True)
        far = (surprise > _DEVIATIONS) & (surprise > _ROUNDING * largest / self._spread)
        if not far.any():
            self._misses[~np.isnan(y).all(axis=0)] = 0
            return len(y)
        steps, codes = belief.step + np.arange(len(y)), error_codes(y)
        misfits = np.append(self._last_misfit, np.where(far.any(axis=1), steps, -np.inf))
        last_misfit = np.maximum.accumulate(misfits)
        doubted = far & (codes | (steps - last_misfit[:-1] > _CALM_ROWS)[:, None])
        good, channel = np.argwhere(doubted)[0] if doubted.any() else (len(y), 0)
        self._last_misfit = last_misfit[good]
        self._misses[~np.isnan(y[:good]).all(axis=0)] = 0
        if good < len(y):
            self._filter.belief = belief
            self._filter.update(y[:good], u[:good])
            self._judge(y[good, channel], channel, int(steps[good]))
        return int(good)

    def _judge(self, value: float, channel: int, step: int) -> None:
        """Take a far value for a spike from now on, or the model for wrong."""
        is_first = np.isnan(self._misses[channel]) and step < _MOST_MISSES
        follows = abs(value - self._code[channel]) < _DEVIATIONS * self._spread[channel]
        misses = np.nan_to_num(self._misses[channel]) * follows
        if error_codes(np.array(value)):
            self._code[channel] = value
        elif is_first or misses >= _MOST_MISSES:
            self._last_misfit, self._code[~error_codes(self._code)] = step, np.nan
            self.misfits.append((step, int(self._watched[channel])))
        else:
            self._code[channel], self._misses[channel] = value, misses + 1


def _output_variances(system: System) -> Array:
    """In the steady state, or where there is none, after as many steps as there are states."""
    driven = psd_factor(system.Q)
    if spectral_radius(system.A) < _STABLE:
        factors = [lyapunov_factor(system.A, driven)]
    else:
        factors = list(accumulate([system.A] * system.states, lambda f, A: A @ f, initial=driven))
    return system.R.diagonal() + sum(((system.C @ each) ** 2).sum(axis=1) for each in factors)
