"""Secrets that no correlation of nearby rows shows, against attackers who know where to look."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, lfilter, sosfilt
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kalmanlab as kl
from engine.tables.attacks import r_squared, wander
from kalmanlab.tables.design.linear_attack import LinearScores
from kalmanlab.tables.design.scorecard import _can_wait, _steepest
from kalmanlab.tables.features.delays import find_delays

TRAINING, ROWS = 10_000, 16_000
BAND = butter(2, [1 / 6, 1 / 3], "bandpass", output="sos")  # periods of 6 to 12 rows


def swings(series, width=9):
    return series - uniform_filter1d(series, width, axis=0)


def means(series):
    return np.hstack([uniform_filter1d(series, width, axis=0) for width in (9, 21, 51, 121)])


def at_period(seen, period):
    return np.abs(means(swings(seen) * np.exp(2j * np.pi * np.arange(len(seen)) / period)[:, None]))


def ripple(rng, busy):
    hum = sosfilt(BAND, rng.normal(size=ROWS))
    return [busy * hum], lambda seen: means(np.abs(sosfilt(BAND, seen, axis=0)))


def pitch(rng, busy):
    """A motor runs a fifth faster, and is no louder."""
    tone = 0.4 * np.sin(2 * np.pi * np.cumsum(1 + busy / 5) / 9) + 0.1 * rng.normal(size=ROWS)
    return [tone], lambda seen: np.hstack([at_period(seen, 9), at_period(seen, 7.5)])


def skew(rng, busy):
    lopsided = 0.4 * (2 * busy - 1) * (rng.exponential(size=ROWS) - 1)
    return [lopsided], lambda seen: means(np.sign(swings(seen)))


def unison(rng, busy):
    """Two columns jitter as one, though each alone says nothing."""
    one, other = 0.4 * rng.normal(size=(2, ROWS))
    both = [one, np.where(busy, one, other)]
    return both, lambda seen: means(swings(seen).prod(axis=1, keepdims=True))


def distant_unison(rng, busy):
    """The same, of two columns that stand apart among seven."""
    both, view = unison(rng, busy)
    others = list(0.4 * rng.normal(size=(5, ROWS)))
    return [others[0], both[0], *others[1:], both[1]], lambda seen: view(seen[:, [1, 6]])


def late_ripple(rng, busy):
    """The hum comes 120 rows after its cause."""
    (hum,), view = ripple(rng, np.roll(busy, 120))
    return [hum], lambda seen: np.roll(view(seen), -120, axis=0)


def early_ripple(rng, busy):
    """Plant starts 70 rows before people come."""
    (hum,), view = ripple(rng, np.roll(busy, -70))
    return [hum], lambda seen: np.roll(view(seen), 70, axis=0)


def echo(rng, busy):
    """The secret arrives 150 rows late."""
    lags = range(-190, -110)
    return [3 * np.roll(busy, 150)], lambda seen: np.hstack([np.roll(seen, k, 0) for k in lags])


@cache
def case(carrier):
    """The training rows, the later ones, the public columns, and the attack that suits them."""
    rng = np.random.default_rng(0)
    secret_time, own_time = (3, 3) if carrier is echo else (40, 200)
    busy = (wander(rng, ROWS, secret_time) > 0) * 1.0
    carried, view = carrier(rng, busy)
    public = {f"x{k}": wander(rng, ROWS, own_time) + each for k, each in enumerate(carried)}
    table = pd.DataFrame(public).assign(busy=busy)
    return table[:TRAINING], table[TRAINING:], list(public), partial(attack, view, busy)


def attack(view, busy, old, new):
    model = make_pipeline(StandardScaler(), Ridge(10)).fit(view(old.to_numpy()), busy[:TRAINING])
    return r_squared(model.predict(view(new.to_numpy())), busy[TRAINING:], busy[:TRAINING])


CARRIERS = pytest.mark.parametrize(
    "carrier",
    [ripple, late_ripple, early_ripple, pitch, skew, unison, distant_unison, echo],
)


@CARRIERS
def test_the_promise_is_kept_and_the_release_is_of_use(carrier):
    training, later, public, leak = case(carrier)
    assert leak(training[public], later[public]) > 0.4
    policy = kl.protect_table(training, sensors=public, public=public, private="busy")
    rng = np.random.default_rng(0)
    draws = [
        [policy.apply(rows, seed=rng)[public] for rows in (training, later)] for _ in range(40)
    ]
    assert np.mean([leak(*each) for each in draws]) <= 0.2
    assert min(r_squared(draws[0][1][name], later[name], training[name]) for name in public) > 0.2


@CARRIERS
def test_the_audit_finds_most_of_what_the_attacker_who_knows_does(carrier):
    training, later, public, leak = case(carrier)
    whole = pd.concat([training, later])
    found = kl.audit_series(whole[public], whole["busy"]).worst
    assert found >= 0.8 * leak(training[public], later[public])


def test_the_audit_finds_a_faint_load_that_many_columns_share():
    rng = np.random.default_rng(0)
    busy = (wander(rng, ROWS, 40) > 0) * 1.0
    load = 0.37 * np.where(busy[:, None], rng.normal(size=(ROWS, 1)), rng.normal(size=(ROWS, 8)))
    seen = pd.DataFrame(load + rng.normal(size=(ROWS, 8)))

    def view(series):
        return means(swings(series).sum(axis=1, keepdims=True) ** 2)

    known = attack(view, busy, seen[:TRAINING], seen[TRAINING:])
    assert kl.audit_series(seen, pd.Series(busy, name="busy")).worst >= 0.8 * known > 0.2


def test_the_audit_finds_a_secret_that_is_spread_over_many_columns():
    rng = np.random.default_rng(0)
    running = [(wander(rng, ROWS, 60) > 0) * 1.0 for _ in range(8)]
    seen = pd.DataFrame(np.column_stack([skew(rng, each)[0][0] for each in running]))
    count, view = sum(running), skew(rng, running[0])[1]
    known = attack(view, count, seen[:TRAINING], seen[TRAINING:])
    assert kl.audit_series(seen, pd.Series(count, name="count")).worst >= 0.8 * known > 0.4


@pytest.mark.parametrize("switching", [3, 15])
def test_a_secret_that_changes_the_gain_of_a_known_input_is_hidden(switching):
    rng = np.random.default_rng(0)
    busy, heater = (wander(rng, ROWS, 40) > 0) * 1.0, np.sign(wander(rng, ROWS, switching))
    warmth = lfilter([0.3], [1, -0.7], heater)
    table = pd.DataFrame({"x": wander(rng, ROWS, 200) + (1 + busy) * warmth, "heater": heater})
    training, later = table[:TRAINING].assign(busy=busy[:TRAINING]), table[TRAINING:]

    def gains(seen):
        x, warmed = seen[:, :1], lfilter([0.3], [1, -0.7], seen[:, 1:], axis=0)
        moved, drive = (np.hstack([swings(each), swings(each, 41)]) for each in (x, warmed))
        return means(moved * drive) / (means(drive**2) + 0.01)

    assert attack(gains, busy, table[:TRAINING], later) > 0.4
    policy = kl.protect_table(training, sensors="x", public="x", private="busy", inputs="heater")
    draws = [
        [rows[["x", "heater"]].assign(x=policy.apply(rows, seed=rng)) for rows in (training, later)]
        for _ in range(40)
    ]
    assert np.mean([attack(gains, busy, *each) for each in draws]) <= 0.2
    assert r_squared(draws[0][1]["x"], later["x"], training["x"]) > 0.6


@pytest.mark.parametrize("seed", range(5))
def test_delays_are_found_on_both_sides_and_nowhere_else(seed):
    rng = np.random.default_rng(seed)
    secret, delays = wander(rng, 8000, 2), [-rng.integers(30, 600), rng.integers(30, 600)]
    series = [wander(rng, 8000, 2) + np.roll(secret, each) for each in delays]
    found = find_delays(np.transpose(series), np.arange(8000), secret[:, None])
    assert sorted(found) == pytest.approx(delays, abs=1)


@pytest.mark.parametrize("time_constant", [1, 10, 300])
@pytest.mark.parametrize("seed", range(5))
def test_unrelated_series_have_no_delay(seed, time_constant):
    rng = np.random.default_rng(seed)
    series, slow = (wander(rng, 4000, time_constant)[:, None] for _ in range(2))
    assert find_delays(series, np.arange(4000), slow + rng.normal(size=slow.shape)) == []


@pytest.mark.parametrize(
    ("measured", "linear", "expected"),
    [
        ({0: 0.6, 7: 0.6, 14: 0.0}, 0.1, 10),
        ({0: 0.6, 7: 0.6, 10: 0.4, 14: 0.0}, 0.1, 12),
        ({0: 0.6, 7: 0.6, 8: 0.0, 14: 0.0}, 0.1, None),
        ({0: 0.3, 7: 0.2, 14: 0.1}, 0.1, None),
        ({0: 0.3, 7: 0.22, 14: 0.08}, 0.0, 10),
        ({0: 0.6, 7: 0.6, 14: 0.0}, 0.9, None),
    ],
)
def test_only_a_steep_fall_that_matters_is_looked_at_again(measured, linear, expected):
    nonlinear = {k: np.array([score]) for k, score in measured.items()}
    assert _steepest(nonlinear, [LinearScores(*np.full((3, 1), linear))] * 15) == expected


@pytest.mark.parametrize(
    ("measured", "design", "linear", "expected"),
    [
        ({0: [0.5], 7: [0.2]}, 14, 0.4, True),
        ({0: [0.5], 7: [0.03]}, 14, 0.01, True),
        ({0: [0.5], 7: [0.4]}, 14, 0.4, False),
        ({0: [0.5, 0.5], 7: [0.0, 0.4]}, 14, 0.4, False),
        ({0: [0.0]}, 7, 0.4, False),
        ({0: [0.0], 7: [0.0]}, 21, 0.4, False),
    ],
)
def test_a_nonlinear_trial_waits_one_turn_at_most_and_only_if_idle(
    measured, design, linear, expected
):
    nonlinear = {k: np.array(scores) for k, scores in measured.items()}
    assert _can_wait(nonlinear, design, LinearScores(*np.full((3, 1), linear))) == expected
