"""A large swing or cycle over a quick secret, in logs with gaps, against one who subtracts it."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn.isotonic import IsotonicRegression

import kalmanlab as kl
from engine.tables.attacks import attack, r_squared, wander
from kalmanlab.tables.nuisance.removal import SideInformation, without_nuisance
from kalmanlab.tables.nuisance.swings import without_swings
from kalmanlab.tables.series import laid_out, whole_steps

TRAINING, ROWS, REACH = 10_000, 18_000, 30
STEP = np.arange(ROWS)
METERS = ["main", "hall", "office"]
SWINGS = {
    "tide": lambda rng: np.sin(2 * np.pi * STEP / 91.37),
    "drifting": lambda rng: np.sin(2 * np.pi * np.cumsum(1 + wander(rng, ROWS, 2000) / 10) / 300),
    "weather": lambda rng: 8 * gaussian_filter1d(rng.normal(size=ROWS), 20),
}
FLAWS = {
    "none": lambda log, rng: log,
    "empty cells": lambda log, rng: log.assign(main=log["main"].mask(rng.random(len(log)) < 0.05)),
    "outages": lambda log, rng: log.assign(main=log["main"].mask(log.index % 2500 > 2300)),
    "lost rows": lambda log, rng: log[rng.random(len(log)) > 0.05],
    "long gap": lambda log, rng: log.drop(index=range(3000, 6511)),
}


def metered(rng, cover):
    busy = np.cumsum(rng.random(ROWS) < 0.1) % 2.0
    times = pd.date_range("2025-01-06", periods=ROWS, freq="7s")
    main = cover + busy + 0.3 * wander(rng, ROWS, 20)
    return pd.DataFrame({"time": times, "main": main, "busy": busy})


def with_sub_meters(log, rng):
    hall, office = 100 * wander(rng, ROWS, 10), 100 * wander(rng, ROWS, 300)
    return log.assign(main=log["main"] + hall + office, hall=hall, office=office)


def machine(rng):
    return 20 * rng.normal(size=53)[STEP % 53]


def leak(seen, log, known=0):
    """By least squares with no penalty, which can cancel a smooth swing, and then a curve.

    The attacker is handed a `known` part of the main meter.
    """
    seen, busy = seen.assign(main=seen["main"] - known).to_numpy(), log["busy"].to_numpy()
    lags = [np.roll(seen, lag, axis=0) for lag in range(-REACH, REACH + 1)]
    X, old, new = np.hstack([*lags, np.ones((ROWS, 1))]), STEP[1000:TRAINING], STEP[TRAINING:-REACH]
    guess = X @ np.linalg.lstsq(X[old], busy[old])[0]
    curve = IsotonicRegression(out_of_bounds="clip").fit(guess[old], busy[old])
    return r_squared(curve.predict(guess[new]), busy[new], busy[old])


def assert_hidden_and_kept(log, training, known=0, inputs=()):
    public = [name for name in METERS if name in log]
    policy = kl.protect_table(
        training, sensors=public, public=public, private="busy", inputs=inputs
    )
    draws = [policy.apply(log, seed=seed)[public] for seed in range(3)]
    assert leak(log[public], log, known) > 0.4
    assert np.mean([leak(each, log, known) for each in draws]) <= 0.2
    assert r_squared(draws[0]["main"], log["main"], log["main"]) > 0.99


@pytest.mark.parametrize("size", [100, 1000])
@pytest.mark.parametrize("swing", SWINGS)
def test_a_smooth_swing_masks_nothing(swing, size):
    rng = np.random.default_rng(0)
    log = metered(rng, size * SWINGS[swing](rng))
    assert_hidden_and_kept(log, log[:TRAINING])


@pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")
@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("cover", ["swing", "cycle", "both"])
def test_flaws_in_the_training_rows_do_not_pass_for_cover(cover, flaw):
    rng = np.random.default_rng(0)
    cycle = machine(rng) * (cover != "swing")
    log = metered(rng, cycle + 100 * SWINGS["weather"](rng) * (cover != "cycle"))
    assert_hidden_and_kept(log, FLAWS[flaw](log[:TRAINING], rng), cycle)


@pytest.mark.parametrize("cover", ["swing", "cycle", "swing and pump"])
def test_what_one_meter_alone_counts_does_not_hide_an_echo(cover):
    rng = np.random.default_rng(0)
    pump = np.cumsum(rng.random(ROWS) < 0.01) % 2.0
    known = machine(rng) * (cover == "cycle") + 300 * pump * ("pump" in cover)
    log = metered(rng, known + 100 * SWINGS["weather"](rng) * ("swing" in cover))
    log = with_sub_meters(log, rng).assign(pump=pump)
    assert_hidden_and_kept(log, log[:TRAINING], known, ["pump"] * ("pump" in cover))


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("cover", ["swing", "cycle"])
def test_the_audit_finds_most_of_what_lies_under_it(cover, flaw):
    rng = np.random.default_rng(0)
    cycle = machine(rng) * (cover == "cycle")
    log = metered(rng, cycle + 100 * SWINGS["weather"](rng) * (cover == "swing"))
    rows = FLAWS[flaw](log[:TRAINING], rng).set_index("time")
    found = kl.audit_series(rows["main"], rows["busy"]).private["busy"].release
    assert found.best > 0.7 * leak(log[["main"]], log, cycle)


def test_a_slow_secret_in_a_texture_stays_hidden_beside_a_swing():
    rng = np.random.default_rng(0)
    log, both = metered(rng, 100 * SWINGS["weather"](rng)), ["main", "hall"]
    log["guests"] = guests = np.cumsum(rng.random(ROWS) < 0.004) % 2.0
    log["hall"] = wander(rng, ROWS, 30) + (0.1 + 0.2 * guests) * rng.normal(size=ROWS)
    policy = kl.protect_table(log[:TRAINING], sensors=both, public=both, private=["busy", "guests"])
    released = policy.apply(log, seed=0)[both]

    def by_texture(seen):
        return attack(seen[:TRAINING], guests[:TRAINING], seen[TRAINING:], guests[TRAINING:])

    assert by_texture(log[both]) > 0.7
    assert max(by_texture(released), leak(released, log)) <= 0.2
    assert r_squared(released["main"], log["main"], log["main"]) > 0.5


def test_a_column_that_reports_seldom_does_not_hide_the_swing_of_another():
    rng = np.random.default_rng(0)
    log, both = metered(rng, 100 * SWINGS["weather"](rng)), ["main", "hall"]
    log["hall"] = np.where(STEP % 60, np.nan, wander(rng, ROWS, 100))
    policy = kl.protect_table(log[:TRAINING], sensors=both, public=both, private="busy")
    assert leak(policy.apply(log, seed=0)[["main"]], log) <= 0.2
    found = kl.audit_series(log[both], log["busy"]).private["busy"].release
    assert found.best > 0.7 * leak(log[["main"]], log)


def test_a_cycle_is_followed_by_the_rows_when_only_the_clock_jumps():
    rng = np.random.default_rng(0)
    own = 0.3 * rng.normal(size=ROWS)
    known = SideInformation(np.empty((ROWS, 0)), places=STEP + 60 * (STEP > ROWS // 2))
    left = without_nuisance((own + machine(rng))[:, None], 1, known)[1].columns[:, 0]
    assert np.std(left - own) < 0.1


@pytest.mark.parametrize("time_constant", [1, 10])
def test_a_rough_series_has_no_swing(time_constant):
    series = wander(np.random.default_rng(0), ROWS, time_constant)[:, None]
    known = SideInformation(np.empty((ROWS, 0)))
    assert without_swings(series, 1, known, lambda _: np.ones(1)) is None


def test_a_constant_release_has_no_swing_and_no_leak():
    busy = metered(np.random.default_rng(0), 0)["busy"][:2000]
    assert kl.audit_series(0 * busy, busy).private["busy"].release.best == pytest.approx(
        0, abs=0.01
    )


def test_vast_gaps_are_laid_out_in_bounded_memory():
    places = np.cumsum(whole_steps(np.array([1, np.nan, 0.2, 3.1, np.inf, 1, 1e15, 1])))
    apart = np.diff(laid_out(places))
    assert apart[[0, 1, 2, 4, 6]].tolist() == [1, 1, 3, 1, 1]
    assert 3 < apart[3] == apart[5] <= 4 * len(places)
