"""Choose the adversaries against whom a design must hold: those who take its cover away."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.tables.design.adversaries import Adversary
from kalmanlab.tables.design.sparse_labels import labelled_rows
from kalmanlab.tables.design.trials import FAINT
from kalmanlab.tables.features.windows import linear_features
from kalmanlab.tables.nuisance.echoes import find_echoes, mended
from kalmanlab.tables.nuisance.jumps import without_jumps
from kalmanlab.tables.nuisance.removal import Adjusted, SideInformation, without_nuisance
from kalmanlab.tables.nuisance.swings import LEAST_FIT, without_swings
from kalmanlab.tables.regression import explained
from kalmanlab.tables.series import interpolated, subsampled, z_scores

_CLEARLY = 0.03  # a difference in R² that is worth another adversary
_LEAST_LOSS = 0.1  # of R², for which the last adversary stays. Chance moves it less
_FITTED_ROWS = 8000
# A secret's quick part counts for so many times its variance, as a finer attack finds more of it.
_STANDS_FOR = 10


def strongest_adversaries(
    plain: Adversary, real: Mask, known: SideInformation, tick: Callable[[], None]
) -> list[Adversary]:
    """Those against whom a design must hold. The first guides the search."""
    adversaries = [plain]
    for aware, is_quick in _nuisance_aware(plain, real, known):
        tick()
        last = adversaries[-1]
        seen, adjusted = last.columns.public, aware.columns.public
        before, after = last.linear_scores(seen), aware.linear_scores(adjusted)
        if (aware.prior_leak > last.prior_leak).any() or (after - before > _CLEARLY).any():
            removed = seen - adjusted
            by_nuisance = np.maximum(
                last.linear_scores(removed)[0], last.nonlinear_score(removed, tick)
            )
            # A nuisance that tells of the secret must be hidden itself.
            leaks = (by_nuisance > aware.prior_leak[:, 0] + FAINT).any()
            # To take out one column's nuisance can blur another, or a difference of two.
            blurs = (before - after.clip(0) > _LEAST_LOSS).any()
            # A texture can tell of a secret's slow part, which is then no longer attacked.
            misses = is_quick and (last.nonlinear_score(seen, tick) - before[0] > _LEAST_LOSS).any()
            if leaks or blurs or misses:
                adversaries.append(aware)
            elif is_quick and (aware.rest < last.rest).any():
                adversaries.insert(-1, aware)
            else:
                adversaries[-1] = aware
    for adversary in adversaries:
        adversary.allow_for_bystanders(tick)
    return adversaries


def with_mended(
    plain: Adversary, reported: Mask, own: list[int | None], tick: Callable[[], None]
) -> list[Adversary]:
    """`plain`, after one whom stale cells do not mislead, if they cover a rest that tells.

    A publisher does get such cells, so `plain` always stays. `own` has each public column's place
    among the sensors.
    """
    held = plain.columns.public
    if np.array_equal(public := mended(held, reported), held):
        return [plain]
    echoes, rests = find_echoes(np.where(reported, held, np.nan))
    if leak_from(plain, z_scores(interpolated(rests[:, echoes])), tick).max() <= FAINT:
        return [plain]
    sensors = plain.columns.sensors.copy()
    for column, place in zip(public.T, own, strict=True):
        if place is not None:
            sensors[:, place] = column
    columns = plain.columns._replace(public=public, sensors=sensors)
    return [Adversary(columns, plain.time_constants), plain]


def leak_from(plain: Adversary, series: Array, tick: Callable[[], None]) -> Array:
    """What the nonlinear attacks find of each private column in that series alone."""
    if not series.any():
        return np.zeros(plain.columns.private.shape[1])
    columns = plain.columns._replace(public=series, sensors=series[:, :1], drives=0 * series)
    return Adversary(columns, plain.time_constants).nonlinear_score(series, tick)


def _nuisance_aware(
    plain: Adversary, real: Mask, known: SideInformation
) -> Iterator[tuple[Adversary, bool]]:
    """Each with whether it attacks only the quick parts of the secrets."""
    columns = plain.columns
    published, read = np.cumsum([columns.public.shape[1], columns.sensors.shape[1]])
    joined = np.hstack([columns.public, columns.sensors, columns.private])
    rows = subsampled(labelled_rows(columns.fresh, columns.idle), _FITTED_ROWS)

    def fit(private: Array, public: Array) -> Array:
        return explained(linear_features(public, rows), private[rows])

    def adversary(
        layer: Adjusted, series: Array, private: Array, share: Array | float = 1
    ) -> Adversary:
        public, sensors = np.hsplit(series, [published])
        prior_leak, routine = layer.by_inputs[read:], layer.by_cycle[read:]
        adjusted = columns._replace(public=public, sensors=sensors, private=z_scores(private))
        rest = (1 - prior_leak) * (1 - routine) * share
        return Adversary(adjusted, plain.time_constants, prior_leak, rest)

    def fit_quick(quick: Array) -> Array:
        return fit(z_scores(quick[:, read:]), quick[:, :published])

    joined[~real] = np.nan
    layers = without_nuisance(joined, published, known, columns.private.shape[1])
    for layer in layers:
        series, private = np.hsplit(layer.columns, [read])
        jumpless = without_jumps(series, published, partial(fit, z_scores(private)))
        if layer.changed or jumpless is not None:
            yield adversary(layer, series if jumpless is None else jumpless, private), False
    for layer in layers[:1]:
        if (quick := without_swings(layer.columns, published, known, fit_quick)) is not None:
            series, private = np.hsplit(quick, [read])
            # The other secrets are left to the other adversaries.
            share = (_STANDS_FOR * private.var(axis=0)).clip(0, 1) * (fit_quick(quick) > LEAST_FIT)
            yield adversary(layer, series, private, share), True
