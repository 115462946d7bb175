"""What an attacker has before them: the series as given, and without nuisance signals."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.audit.figures import SLACK
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.bridges import read_together
from kalmanlab.tables.dropouts import is_brief
from kalmanlab.tables.features.windows import linear_features
from kalmanlab.tables.nuisance.echoes import find_echoes
from kalmanlab.tables.nuisance.jumps import without_jumps
from kalmanlab.tables.nuisance.removal import Adjusted, SideInformation, without_nuisance
from kalmanlab.tables.nuisance.swings import without_swings
from kalmanlab.tables.regression import explained
from kalmanlab.tables.series import forward_filled, interpolated, whole_steps
from kalmanlab.tables.wall_clock import clock_features
from kalmanlab.tables.wild import wild_cells

_MOST_CHANNELS = 16  # to bound the cost
_CHANNELS_PER_REST = 4  # of that bound. Rests come on top of it, so that they crowd no channel out
_MOST_MISSING = 0.2  # of a channel, since a rest is known only in complete rows
_DISTINCT = 0.95  # of the values. A coarse sensor repeats itself anyway


class Evidence:
    """Each block's (rows, channels) of a series, and of the inputs. `plain` has them together."""

    def __init__(
        self, seen: Sequence[Array], inputs: Sequence[Array], seconds: Sequence[Array] | None
    ) -> None:
        self.plain = [np.hstack(parts) for parts in zip(seen, inputs, strict=True)]
        self._series, given = (
            _standardised(_without_wild(np.vstack(each))) for each in (seen, inputs)
        )
        places = None if seconds is None else _places(np.concatenate(seconds))
        self._known = SideInformation(forward_filled(given), clock_features(seconds), places=places)
        self._layers: dict[tuple[int, ...], list[Adjusted]] = {}

    def adjusted(self, secret: Secret, tick: Callable[[], None]) -> list[list[Array]]:
        """Like `plain`, less the inputs' effect and jumps, and less each other nuisance in turn.

        Each is given only if it clearly tells more than those before it. That without a swing need
        only tell half as much, since this fit can subtract what the attacks' penalty cannot.
        """

        def blocks(series: Array) -> list[Array]:
            return _split(np.hstack([series, self._known.inputs]), secret)

        def fit(series: Array) -> Array:
            """The R² on all the true values: quick, and steadier than an attack's."""
            tick()
            features = map(linear_features, blocks(series), secret.rows_by_block)
            return explained(np.vstack([*features]), secret.values)

        channels = _strongest(self._series, secret)
        series, views, least = self._series[:, channels], [], None
        filled = interpolated(series)
        plain_fit = cache(partial(fit, filled))
        if (key := tuple(channels)) not in self._layers:
            self._layers[key] = without_nuisance(series, len(channels), self._known)
        for layer in self._layers[key]:
            jumpless = without_jumps(layer.columns, len(channels), fit)
            if layer.changed or jumpless is not None:
                least = plain_fit() + SLACK if least is None else least
                left = layer.columns if jumpless is None else jumpless
                if (found := fit(left)) > least:
                    views.append(blocks(left))
                    least = found + SLACK
        if len(channels):
            known = self._known._replace(reported=read_together(~np.isnan(series)))
            quick = without_swings(filled, len(channels), known, fit)
            if quick is not None and fit(quick) > plain_fit() / 2:
                views.append(blocks(quick))
        return views


def prepared(secret: Secret, seen: Sequence[Array], most: int = _MOST_CHANNELS) -> list[Array]:
    """The channels standardised and filled. A missing, wild or held cell is evidence of its own."""
    series = np.vstack(seen)
    if not series.size:
        return list(seen)
    missing, series = np.isnan(series), _without_wild(series)
    flags = np.hstack([missing, np.isnan(series) & ~missing, _held(series)])
    channels = _standardised(np.hstack([series, flags[:, flags.any(axis=0)]]))
    kinds = (channels, most), (_rests(series), most // _CHANNELS_PER_REST)
    kept = np.hstack([each[:, _strongest(each, secret, count)] for each, count in kinds])
    return [*map(forward_filled, _split(kept, secret))]


def _strongest(series: Array, secret: Secret, most: int = _MOST_CHANNELS) -> Rows:
    """The standardised channels that are most correlated with the secret, in their own order."""
    strength = np.abs((secret.values - secret.values.mean()) @ np.nan_to_num(series[secret.rows]))
    return np.sort(np.argsort(-strength)[:most])


def _held(series: Array) -> Mask:
    """The cells that briefly repeat the last, in channels whose other values hardly ever recur.

    Longer runs show in the roughness, and those of hourly means mark only the passing of time.
    """
    repeats = np.diff(series, axis=0, prepend=np.nan) == 0
    for column, cells in zip(series.T, repeats.T, strict=True):
        if cells.any():
            fresh = column[~np.isnan(column) & ~cells]
            cells &= is_brief(cells) and len(np.unique(fresh)) > _DISTINCT * len(fresh)
    return repeats


def _rests(series: Array) -> Array:
    """That of each echo among the channels that are seldom missing, standardised."""
    dense = _standardised(series[:, np.isnan(series).mean(axis=0) < _MOST_MISSING])
    if dense.shape[1] < 2 or np.isnan(dense).any(axis=1).all():
        return series[:, :0]
    echoes, rests = find_echoes(dense)
    return _standardised(rests[:, echoes])


def _without_wild(series: Array) -> Array:
    """One wild cell would squash every other value, and the attacks would fail for that alone."""
    return np.where(wild_cells(series), np.nan, series)


def _places(seconds: Array) -> Rows | None:
    """Each row's step in time, if the times move."""
    apart = np.diff(seconds, prepend=seconds[0])
    if not (moves := apart > 0).any():
        return None
    return np.cumsum(whole_steps(apart / np.median(apart[moves]))) - 1


def _standardised(series: Array) -> Array:
    """The channels that ever change. A missing cell stays NaN."""
    series = series[:, ~np.isnan(series).all(axis=0)]
    series = series[:, np.nanmax(series, axis=0) > np.nanmin(series, axis=0)]
    return np.asarray((series - np.nanmean(series, axis=0)) / np.nanstd(series, axis=0))


def _split(series: Array, secret: Secret) -> list[Array]:
    return np.split(series, np.cumsum(secret.sizes)[:-1])
