"""What an attacker has before them: the series as given, and the same without its `cover`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.columns import forward_filled
from kalmanlab.tables.cover import Known, uncovered
from kalmanlab.tables.wild import wild_cells


class Sight(NamedTuple):
    """Each is a (rows, channels) for each block. `bare` is None if there is no cover."""

    plain: Sequence[Array]
    bare: Sequence[Array] | None = None


def sight_of(seen: Sequence[Array], inputs: Sequence[Array], clock: Array | None) -> Sight:
    """Both ways, with the inputs as further channels. It takes no true value of the secret."""
    series, known = (
        varying_scores(np.where(wild_cells(each), np.nan, each))
        for each in map(np.vstack, (seen, inputs))
    )
    plain = [np.hstack(parts) for parts in zip(seen, inputs, strict=True)]
    found = uncovered(series, series.shape[1], Known(forward_filled(known), clock))
    if found is None:
        return Sight(plain)
    bare = np.hstack([found.columns, known])
    return Sight(plain, np.split(bare, np.cumsum([*map(len, seen)])[:-1]))


def varying_scores(series: Array) -> Array:
    """The channels that ever change, standardised. A missing cell stays NaN."""
    series = series[:, ~np.isnan(series).all(axis=0)]
    series = series[:, np.nanmax(series, axis=0) > np.nanmin(series, axis=0)]
    return np.asarray((series - np.nanmean(series, axis=0)) / np.nanstd(series, axis=0))
