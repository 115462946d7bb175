"""What an attacker reads off the quick swings of a series, which no linear filter of it shows.

A series is as in `windows`, and is standardised.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.tables.features.delays import delayed_features, find_delays
from kalmanlab.tables.series import centred_means

# Widths of centred means: those whose differences are bands, and those that give their loudness.
_BAND_EDGES = (1, 3, 9, 27, 81)
_LOUD = (11, 33, 99, 297)
_ENVELOPE_EDGES = (1, 3, 27)  # fewer bands, as each is read in 25 windows
ENVELOPE_PERIOD = 2 * _ENVELOPE_EDGES[-1]  # rows; those bands hold little that is slower
_GAINS = (3, 11, 33, 99)  # widths over which a gain is measured
_WEAK_DRIVE = 0.1  # of its variance; a weaker one says little of the gain
_TONE_WINDOWS = (16, 48, 144)
_SHARPNESS = 4  # nearly a swing's sign, but deaf to rounding errors where a series is flat
_SILENCE = 1e-4  # keeps the logarithm finite


def loudness_features(series: Array, rows: Rows) -> Array:
    """The log of the mean swing in four bands, about each row, as (rows, 13 · channels).

    White noise hides roughness, but not a slower ripple that comes and goes with the secret.
    """
    swings = [_means_at(np.abs(band), rows, widths) for band, widths in _bands(series)]
    return np.log(np.hstack(swings) + _SILENCE)


def envelope_features(series: Array, rows: Rows, delays: Sequence[int] = ()) -> Array:
    """The `delayed_features` of the log of the mean swing, in two bands.

    They tell when the series is loud, and not only whether it is now. Plant that starts an hour
    before people come gives them away, and so does a noise that reaches the sensor late.
    """
    swings = [_mean(np.abs(band), widths[0]) for band, widths in _bands(series, _ENVELOPE_EDGES)]
    loudness = np.log(np.hstack(swings) + _SILENCE)
    # These stand in beyond the ends, where any other value would tell how near an end a row is.
    loudness[[0, -1]] = [column.mean() for column in loudness.T]
    return delayed_features(loudness, rows, delays)


def envelope_delays(series: Array, rows: Rows, secrets: Array) -> list[int]:
    """`find_delays` in the size of those swings, row by row: a mean would blunt the peak."""
    swings = [np.abs(band) for band, _ in _bands(series, _ENVELOPE_EDGES)]
    return find_delays(np.hstack(swings), rows, secrets)


def skew_features(series: Array, rows: Rows) -> Array:
    """In the same bands: how lopsided each channel's swings are, however loud."""
    skews = [
        _means_at(np.hstack([swing * np.abs(swing), np.tanh(_SHARPNESS * swing)]), rows, widths)
        for swing, widths in _even_swings(series)
    ]
    return np.hstack(skews)


def pair_features(series: Array, rows: Rows) -> Array:
    """And how far several channels swing together, in pairs and all: too many to fit at once."""
    pairs = []
    for swing, widths in _even_swings(series):
        together = (swing.sum(axis=1) ** 2 - np.sum(swing**2, axis=1))[:, None]
        products = (swing[:, [k]] * swing[:, :k] for k in range(1, series.shape[1]))
        pairs += [_means_at(each, rows, widths) for each in chain([together], products)]
    return np.hstack(pairs)


def gain_features(series: Array, rows: Rows, drives: Array) -> Array:
    """How strongly each channel follows its own column of `drives`, as (rows, 20 · channels).

    An open window changes what a heater achieves, and the attacker knows the heater.
    """
    gains, both = [], np.hstack([series, drives])
    for swings in (both, *(both - _mean(both, width) for width in _LOUD)):
        moved, drive = np.hsplit(swings, 2)
        floor = _WEAK_DRIVE * drive.var(axis=0) + _SILENCE**2
        reaches = [width // 2 for width in _GAINS]
        followed, power = (centred_means(x * drive, rows, reaches) for x in (moved, drive))
        gains.append((followed / (power + floor)).reshape(len(rows), -1))
    return np.hstack(gains)


def spectrogram_features(series: Array, rows: Rows) -> Array:
    """The log of the spectrum about each row, in three resolutions, as (rows, 101 · channels).

    A machine's hum can hide in a wide band, and can change its pitch but not its loudness.
    """
    spectra = []
    for width in _TONE_WINDOWS:
        hop, padded = width // 4, np.pad(series, ((width // 2, width), (0, 0)), "edge")
        frames = np.lib.stride_tricks.sliding_window_view(padded, width, axis=0)[::hop]
        # The two lowest frequencies hold the level.
        swings = np.abs(np.fft.rfft(frames * np.hanning(width + 1)[:-1])[..., 2:])
        spectra.append(np.log(_mean(swings, 5) + _SILENCE)[(rows + hop // 2) // hop])
    return np.concatenate(spectra, axis=2).reshape(len(rows), -1)


def _bands(series: Array, edges: Sequence[int] = _BAND_EDGES) -> Iterator[tuple[Array, list[int]]]:
    """Each band of the series, and the widths of the windows that span several of its swings."""
    means = (_mean(series, width) if width > 1 else series for width in edges)
    for (narrow, wide), width in zip(pairwise(means), edges[1:], strict=True):
        yield narrow - wide, [w for w in _LOUD if w > width]


def _even_swings(series: Array) -> Iterator[tuple[Array, list[int]]]:
    """The `_bands`, each brought to one loudness throughout."""
    for band, widths in _bands(series):
        yield band / (_mean(np.abs(band), _LOUD[-1]) + _SILENCE), widths


def _means_at(series: Array, rows: Rows, widths: list[int]) -> Array:
    return centred_means(series, rows, [width // 2 for width in widths]).reshape(len(rows), -1)


def _mean(series: Array, width: int) -> Array:
    """The centred mean at every row."""
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(series, width, axis=0, mode="nearest"))
