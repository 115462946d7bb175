"""What an attacker has before them: the series as given, and the same without its cover."""

from collections.abc import Sequence

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.audit.figures import SLACK
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.columns import explained, forward_filled, interpolated
from kalmanlab.tables.cover import Known, uncovered
from kalmanlab.tables.features import linear_features
from kalmanlab.tables.jumps import without_jumps
from kalmanlab.tables.wild import wild_cells

_MOST_CHANNELS = 16  # to bound the cost


class Sight:
    """Each block's (rows, channels) of a series, and of the inputs. `plain` has them together."""

    def __init__(self, seen: Sequence[Array], inputs: Sequence[Array], clock: Array | None) -> None:
        self.plain = [np.hstack(parts) for parts in zip(seen, inputs, strict=True)]
        series, self._inputs = (_standardised(_tame(np.vstack(each))) for each in (seen, inputs))
        found = uncovered(series, series.shape[1], Known(forward_filled(self._inputs), clock))
        self._is_uncovered = found is not None
        self._series = interpolated(series) if found is None else found.columns

    def bare(self, secret: Secret) -> Sequence[Array] | None:
        """Like `plain`, less its cycle, the inputs' effect and jumps, if that tells more."""

        def blocks(series: Array) -> list[Array]:
            return _split(np.hstack([series, self._inputs]), secret)

        width = self._series.shape[1]
        calm = without_jumps(self._series, width, lambda series: _fit(secret, blocks(series)))
        if calm is None and not self._is_uncovered:
            return None
        bare = blocks(self._series if calm is None else calm)
        return bare if _fit(secret, bare) > _fit(secret, self.plain) + SLACK else None


def prepared(secret: Secret, seen: Sequence[Array]) -> list[Array]:
    """The channels standardised and filled. A missing or wild cell is evidence of its own."""
    series = np.vstack(seen)
    if not series.size:
        return list(seen)
    missing, series = np.isnan(series), _tame(series)
    flags = np.hstack([missing, np.isnan(series) & ~missing])
    series = _standardised(np.hstack([series, flags[:, flags.any(axis=0)]]))
    strength = np.abs((secret.values - secret.values.mean()) @ np.nan_to_num(series[secret.rows]))
    series = series[:, np.sort(np.argsort(-strength)[:_MOST_CHANNELS])]
    return [*map(forward_filled, _split(series, secret))]


def _fit(secret: Secret, seen: Sequence[Array]) -> Array:
    """The R² of a regression on all the true values: quick, and steadier than an attack's."""
    features = np.vstack([*map(linear_features, prepared(secret, seen), secret.rows_by_block)])
    return explained(features, secret.values)


def _tame(series: Array) -> Array:
    """One wild cell would squash every other value, and the attacks would fail for that alone."""
    return np.where(wild_cells(series), np.nan, series)


def _standardised(series: Array) -> Array:
    """The channels that ever change. A missing cell stays NaN."""
    series = series[:, ~np.isnan(series).all(axis=0)]
    series = series[:, np.nanmax(series, axis=0) > np.nanmin(series, axis=0)]
    return np.asarray((series - np.nanmean(series, axis=0)) / np.nanstd(series, axis=0))


def _split(series: Array, secret: Secret) -> list[Array]:
    return np.split(series, np.cumsum(secret.sizes)[:-1])
