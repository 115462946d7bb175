"""Regressions that try to recover a secret from the rows before and after each instant."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.progress import Progress, report, stage
from kalmanlab.tables.audit.evidence import Evidence, prepared
from kalmanlab.tables.audit.figures import Attack, Errors
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.features.delays import delayed_features, event_features, find_delays
from kalmanlab.tables.features.textures import (
    envelope_delays,
    envelope_features,
    loudness_features,
    pair_features,
    skew_features,
    spectrogram_features,
)
from kalmanlab.tables.features.windows import (
    lag_features,
    linear_features,
    rectified_features,
    roughness_features,
    shape_features,
)
from kalmanlab.tables.regression import most_correlated, rising_curve
from kalmanlab.tables.series import subsampled
from kalmanlab.tables.trees import boosted_trees
from kalmanlab.words import listed

# Single lags find a leak at an exact delay, which a window's mean would blur. But they are costly.
_MOST_CHANNELS_WITH_LAGS = 5
_REACH = 60
_NEAR = 2  # rows each way. Few weights cost little to fit, which a short log needs
# Per row. Each model more is another chance to score by luck, so there are few.
_PENALTIES = np.array([1e-5, 1e-3, 1e-1])
_SLIGHT, _FIRM, _HEAVY = np.array([[1e-4], [1e-2], [1e-1]])  # for the attackers that try only one
_EARLIER_WEIGHT = 0.05  # so that half a later block outweighs an earlier one of five times its size
_ROUNDS = 30
# Boosting can stake all on a level that then drifts. Trees with random splits spread their bets.
_FOREST = {"n_estimators": 30, "min_samples_leaf": 4, "random_state": 0}
_FOREST_ROWS = 3000
_FOREST_FEATURES = 20  # tried at each split: a third of one channel's
_HARMONICS = np.arange(1, 7)  # of the day, down to four hours
_WITHOUT_NUISANCE = (
    ", after taking out the series' cycle, swing, response to inputs, jumps or noise"
)


class _Guess(NamedTuple):
    """At the scored rows: an attacker's `values`, and the `baseline` that it has to beat."""

    attacker: str
    values: Array
    baseline: Array


def attack(
    secret: Secret,
    seen: Sequence[Array] | Evidence,
    clock: Array | None = None,
    *,
    trees: bool = True,
    progress: Progress | None = None,
) -> Attack:
    """The best attacks by someone who sees each block's (rows, channels), and perhaps its clock.

    On `Evidence` they are tried without its nuisance signals too. The best is chosen by its
    score, which flatters the attacker: the safe side to err on.
    """
    forms = [secret] if secret.by_rank is None else [secret, secret.by_rank]
    plain = seen.plain if isinstance(seen, Evidence) else seen
    tries = [(form, plain, "") for form in forms]
    if isinstance(seen, Evidence):
        tick = partial(report, progress, 0.0)
        for form in forms:
            tries += [(form, view, _WITHOUT_NUISANCE) for view in seen.adjusted(form, tick)]
    attacks = []
    for k, (form, series, how) in enumerate(tries):
        part = stage(progress, k / len(tries), (k + 1) / len(tries))
        found = [_attack(form, series, clock, trees, part)]
        if form.in_full is not None and trees and clock is None:
            found += _detections(form.in_full, series, partial(report, part, 1.0))
        attacks += [replace(each, attacker=each.attacker + how) for each in found]
    return max(attacks, key=lambda each: each.best)


def _attack(
    secret: Secret, seen: Sequence[Array], clock: Array | None, trees: bool, progress: Progress
) -> Attack:
    series, begun = prepared(secret, seen), count()

    def tick() -> None:
        """Before each slow step, so that a cancelled attack stops within one."""
        report(progress, 1 - 0.9 ** next(begun))

    def read(features: Callable[[Array, Rows], Array], wanted: bool = True) -> Array:
        """At the secret's rows. No window spans two blocks."""
        if not (wanted and series[0].size):
            return np.empty((len(secret.rows), 0))
        tick()
        return np.vstack([*map(features, series, secret.rows_by_block)])

    near, far = read(partial(lag_features, reach=_NEAR)), read(linear_features)
    # The given channels come first, so flags and rests take only the room that they leave.
    lags = read(
        lambda block, rows: lag_features(block[:, :_MOST_CHANNELS_WITH_LAGS], rows, _REACH),
        min(series[0].shape[1], seen[0].shape[1]) <= _MOST_CHANNELS_WITH_LAGS,
    )
    shapes, loudness = read(shape_features, trees), read(loudness_features, trees)
    if clock is not None:
        day, weekend = clock[secret.rows].T
        waves = np.exp(2j * np.pi * np.outer(day, _HARMONICS))
        waves = np.column_stack([np.ones(len(day)), waves.real, waves.imag])
        near, far = (np.hstack([each, waves, waves * weekend[:, None]]) for each in (near, far))
        shapes = np.column_stack([shapes, day, weekend])
    views = {f"{_NEAR} rows each way": near, f"{_REACH} rows each way": lags}
    linear = list(_ridges(secret, views | {"means out to 600 rows each way": far}, far, tick))
    nonlinear = list(_trees(secret, np.hstack([far, shapes, loudness]), tick)) if trees else []
    if loudness.size:
        nonlinear.append(_on_texture(secret, "loudness", np.hstack([far, loudness]), tick))
    # These never read the clock, so `with_clock` has their scores already.
    if clock is None and series[0].size:
        linear += _at_delays(secret, series, tick)
        if trees:
            several = series[0].shape[1] > 1
            nonlinear += [
                _on_envelope(secret, series, read(rectified_features), tick),
                *_on_patterns(secret, read(skew_features), read(pair_features, several), tick),
                _on_texture(
                    secret, "the most telling tones", read(spectrogram_features), tick, few=True
                ),
            ]
    return _scored(secret, linear, nonlinear)


def _detections(
    secret: Secret, seen: Sequence[Array], tick: Callable[[], None]
) -> Iterator[Attack]:
    """Rare events can stand far above the noise, and yet be too few for a line or for trees."""
    series = prepared(secret, seen, _MOST_CHANNELS_WITH_LAGS)
    if not series[0].size:
        return
    plain, roughness = (
        np.vstack([*map(view, series, secret.rows_by_block)])
        for view in (event_features, roughness_features)
    )
    both = np.hstack([plain, roughness])
    plain = both[:, : plain.shape[1]]  # a view, which frees hundreds of megabytes on a long log

    def learn(features: Array, known: Mask, hidden: Mask) -> Array:
        line = _ridge(secret, tick, features, known, slice(None), _SLIGHT)[:, 0]
        curved = rising_curve(line[known], secret.values[known], line[hidden])
        return np.column_stack([line[hidden], curved])

    def named(name: str, *guesses: Array) -> list[_Guess]:
        return [_Guess(f"{name}, {secret.labels}", each, secret.means()) for each in guesses]

    (line, one), (_, other) = (secret.guesses(partial(learn, each)).T for each in (plain, both))
    detectors = named("a detector of rare events", one, other, (one + other) / 2)
    yield _scored(secret, named("ridge regression on every row", line), detectors)


def clock_alone(secret: Secret, clock: Array | None, progress: Progress | None) -> float | None:
    """The best R² from the clock, if there is one."""
    nothing = [np.empty((size, 0)) for size in secret.sizes]
    return None if clock is None else attack(secret, nothing, clock, progress=progress).best


def with_clock(
    secret: Secret,
    evidence: Evidence,
    clock: Array | None,
    without: Attack,
    alone: float | None,
    progress: Progress | None,
) -> float | None:
    """The best R² from the clock and what gave `without`. Whoever has both can ignore either."""
    if alone is None:
        return None
    both = attack(secret, evidence, clock, progress=progress)
    return max(both.best, without.best, alone)


def _ridge(
    secret: Secret,
    tick: Callable[[], None],
    features: Array,
    known: Mask,
    hidden: Mask | slice,
    penalties: Array,
    weights: Array | None = None,
) -> Array:
    """The guesses at the `hidden` rows, as (rows, penalties)."""
    from sklearn import config_context
    from sklearn.linear_model import Ridge

    tick()
    # With a copy of the target for each penalty, one fit serves them all.
    targets = np.tile(secret.values[known, None], len(penalties))
    rows = known.sum() if weights is None else weights[known].sum()
    with config_context(assume_finite=True):
        model = Ridge(rows * penalties, copy_X=False)
        model.fit(features[known], targets, None if weights is None else weights[known])
        return model.predict(features[hidden]).reshape(-1, len(penalties))


def _ridges(
    secret: Secret, views: dict[str, Array], far: Array, tick: Callable[[], None]
) -> Iterator[_Guess]:
    ridge = partial(_ridge, secret, tick)
    baseline, later = secret.means(), secret.scored
    for view, features in views.items():
        if not features.size:
            continue
        for guess in secret.guesses(partial(ridge, features, penalties=_PENALTIES)).T:
            yield _Guess(f"ridge regression on {view}, {secret.labels}", guess, baseline)
        for guess in () if later.all() else ridge(features, ~later, later, _PENALTIES).T:
            name = f"ridge regression on {view}, given the earlier true values"
            yield _Guess(name, guess, baseline)
    if far.size and not later.all():
        # Recent values also tell that the mean has moved, and that is not the release's leak.
        means = (baseline, secret.means(later))
        baseline = min(means, key=lambda mean: np.sum((mean - secret.values[later]) ** 2))
        weights = np.where(later, 1, _EARLIER_WEIGHT)
        guess = secret.guesses(partial(ridge, far, penalties=_PENALTIES[-1:], weights=weights))
        name = f"ridge regression that favours recent rows, {secret.labels}"
        yield _Guess(name, guess[:, 0], baseline)


def _at_delays(secret: Secret, series: list[Array], tick: Callable[[], None]) -> Iterator[_Guess]:
    """An attacker who first looks for sharp delays, in the true values that they are given."""
    whole, found = np.vstack(series), set()

    def learn(known: Mask, hidden: Mask) -> Array:
        tick()
        delays = find_delays(whole, secret.rows[known], secret.values[known, None])
        found.update(delays)
        view = partial(delayed_features, delays=delays)
        features = np.vstack([*map(view, series, secret.rows_by_block)])
        return _ridge(secret, tick, features, known, hidden, _SLIGHT)[:, 0]

    guess = secret.guesses(learn)
    if found:
        name = f"ridge regression at delays of {listed([*map(str, sorted(found))])} rows"
        yield _Guess(f"{name}, {secret.labels}", guess, secret.means())


def _on_envelope(
    secret: Secret, series: list[Array], beside: Array, tick: Callable[[], None]
) -> _Guess:
    def learn(known: Mask, hidden: Mask) -> Array:
        tick()
        delays = envelope_delays(np.vstack(series), secret.rows[known], secret.values[known, None])
        envelope = map(partial(envelope_features, delays=delays), series, secret.rows_by_block)
        features = np.hstack([beside, np.vstack([*envelope])])
        return _ridge(secret, tick, features, known, hidden, _HEAVY)[:, 0]

    name = f"ridge regression on when the series is loud, {secret.labels}"
    return _Guess(name, secret.guesses(learn), secret.means())


def _on_patterns(
    secret: Secret, skews: Array, pairs: Array, tick: Callable[[], None]
) -> Iterator[_Guess]:
    view = "the pattern of the swings"
    yield _on_texture(secret, view, skews, tick)
    if pairs.size:
        yield _on_texture(secret, view, np.hstack([skews, pairs]), tick, few=True)


def _on_texture(
    secret: Secret, view: str, features: Array, tick: Callable[[], None], *, few: bool = False
) -> _Guess:
    def learn(known: Mask, hidden: Mask) -> Array:
        used = most_correlated(features[known], secret.values[known]) if few else slice(None)
        return _ridge(secret, tick, features[:, used], known, hidden, _FIRM)[:, 0]

    name = f"ridge regression on {view}, {secret.labels}"
    return _Guess(name, secret.guesses(learn), secret.means())


def _trees(secret: Secret, features: Array, tick: Callable[[], None]) -> Iterator[_Guess]:
    from sklearn.ensemble import ExtraTreesRegressor

    def boosted(known: Mask, hidden: Mask) -> Array:
        tick()
        examples = features[known], secret.values[known]
        return boosted_trees(*examples, features[hidden], rounds=_ROUNDS)

    def forest(known: Mask, hidden: Mask) -> Array:
        tick()
        rows = subsampled(np.flatnonzero(known), _FOREST_ROWS)
        trees = ExtraTreesRegressor(max_features=_FOREST_FEATURES, **_FOREST)
        return trees.fit(features[rows], secret.values[rows]).predict(features[hidden])

    if features.size:
        one, other = secret.guesses(boosted), secret.guesses(forest)
        guesses = {"boosted trees": one, "a random forest": other}
        for name, guess in (guesses | {" and ".join(guesses): (one + other) / 2}).items():
            yield _Guess(f"{name}, {secret.labels}", guess, secret.means())


def _scored(secret: Secret, linear: list[_Guess], nonlinear: list[_Guess]) -> Attack:
    truth, levels = secret.values[secret.scored], np.unique(secret.values)

    def errors(guess: _Guess) -> Errors:
        values = guess.values.clip(levels[0], levels[-1])
        return Errors.of(values, guess.baseline, truth, secret.unit)

    def r_squared(guess: _Guess) -> float:
        return max(errors(guess).r_squared, 0.0) if secret.varies else 0.0

    blind = _Guess("guessing the mean", secret.means(), secret.means())
    leaders = [max([blind, *kind], key=r_squared) for kind in (linear, nonlinear)]
    best = max(leaders, key=r_squared)
    result = Attack(r_squared(leaders[0]), r_squared(leaders[1]), best.attacker, errors(best))
    if len(levels) != 2:
        return result
    yes = truth == levels[1]
    right = max(np.mean((g.values > levels.mean()) == yes) for g in [blind, *linear, *nonlinear])
    commoner = max(yes.mean(), 1 - yes.mean())
    return replace(result, right=float(right), right_by_guessing=float(commoner))
