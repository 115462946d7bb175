"""Find the isolated wild values in the outputs, which least squares would follow."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.identification.recordings import Recording, interpolated
from kalmanlab.identification.regression import Summary
from kalmanlab.identification.streaming import Evidence

# In deviations of the prediction error. Heavy-tailed noise seldom gets this far.
_WILD = 10.0

# Rows on each side of a value. Their median ignores a burst of this many.
_NEIGHBOURS = 3

# Wild values more common than this are the signal's nature, and stay.
_MOST_SHARE = 0.02

# A longer past predicts a little better, but takes longer than the fit itself.
_LAGS = 8

_BLOCK = 8192


def find_spikes(recordings: list[Recording], evidence: Evidence, *, unknown: int) -> list[Rows]:
    """For each recording, the (row, output) of each spike.

    A spike is far from what the past predicts, and as far from the values on both sides of it. A
    step, or a jolt that the plant takes time to recover from, is only the first. The input of the
    first `unknown` rows is not known.
    """
    summary, none = evidence.summary, np.empty((0, 2), np.intp)
    excerpts = [r for r in evidence.excerpts if len(r) > _LAGS + 2 * _NEIGHBOURS]
    if not excerpts:
        return [none for _ in recordings]
    y = np.vstack([r.y for r in excerpts])
    steps = np.abs(np.diff(interpolated(y), axis=0))
    # A sensor's last digit may flicker, and noise-free data is predicted to within rounding.
    resolution = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
    least = np.maximum(2.5 * np.nan_to_num(resolution, posinf=0), 1e-3 * np.median(steps, axis=0))
    errors = np.vstack([_prediction_errors(summary, r)[_LAGS:] for r in excerpts])
    surprise = np.maximum(_WILD * _deviation(errors), least)
    jump = np.maximum(_WILD * _deviation(steps), least)
    found = []
    for recording in recordings:
        parts = [none]
        for start in range(0, len(recording), _BLOCK):
            first = max(start - 2 * _LAGS - _NEIGHBOURS, 0)
            block = recording[first : start + _BLOCK + _NEIGHBOURS]
            errors = _prediction_errors(summary, block)
            errors[: max(unknown + _LAGS - first, 0)] = np.nan
            suspect = ~(np.abs(errors) <= surprise) & ~np.isnan(block.y)
            suspect[: start - first] = suspect[start - first + _BLOCK :] = False
            if suspect.any() and len(block) > 2 * _NEIGHBOURS:
                parts.append(_confirmed(block.y, errors, suspect, jump) + np.array([first, 0]))
        found.append(np.vstack(parts))
    counts = np.bincount(np.vstack(found)[:, 1], minlength=summary.outputs)
    rare = counts <= max(_MOST_SHARE * sum(map(len, recordings)), 1)
    return [spikes[rare[spikes[:, 1]]] for spikes in found]


def _confirmed(y: Array, errors: Array, suspect: Mask, jump: Array) -> Rows:
    """The suspects that stand out from their neighbours: by `jump`, if the past is unknown."""
    rows, outputs = np.nonzero(suspect)
    y = np.pad(interpolated(y), ((_NEIGHBOURS, _NEIGHBOURS), (0, 0)), mode="reflect")
    around = sliding_window_view(y, 2 * _NEIGHBOURS + 1, axis=0)[rows, outputs]
    height = around[:, _NEIGHBOURS] - np.median(around, axis=1)
    # A spike spoils the predictions after it, and those rows must not be taken for spikes too.
    sizes = np.pad(np.abs(np.nan_to_num(errors)), ((_LAGS, 0), (0, 0)))
    recent = sliding_window_view(sizes, _LAGS + 1, axis=0)[rows, outputs].max(axis=1)
    confirmed = height * np.sign(errors[rows, outputs]) > recent / 2
    returns = np.abs(around[:, -1] - around[:, 0]) < np.abs(height) / 2
    confirmed |= returns & (np.abs(height) > jump[outputs])
    return np.column_stack([rows, outputs])[confirmed]


def _prediction_errors(summary: Summary, recording: Recording) -> Array:
    """Of a short autoregression, in the data's units, with NaN where it lacks a value."""
    lags, m, steps = min(summary.best_lags, _LAGS), summary.inputs, len(recording)
    errors = np.full((summary.outputs, steps), np.nan)
    if steps > lags:
        direct, past, _ = summary.arx(lags)
        taps = np.hstack([-direct, np.eye(summary.outputs), -past]).reshape(len(past), lags + 1, -1)
        z = np.vstack([recording.u.T, recording.y.T])
        z = np.divide(z, summary.scale[:, None], order="C")
        errors[:, lags:] = -np.einsum("ikc,kc->i", taps, summary.means[: lags + 1])[:, None]
        for k in range(lags + 1):
            errors[:, lags:] += np.dot(taps[:, k], z)[:, lags - k : steps - k]
    return errors.T * summary.scale[m:]


def _deviation(series: Array) -> Array:
    """Of each channel, from the size that nine values in ten stay within, as if Gaussian."""
    known = [np.abs(values[~np.isnan(values)]) for values in series.T]
    return np.array([np.quantile(sizes, 0.9) / 1.645 if len(sizes) else np.inf for sizes in known])
