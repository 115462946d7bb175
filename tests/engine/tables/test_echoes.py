"""Public columns that differ by little but the secret, against one who takes their difference."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kalmanlab as kl
from engine.tables.attacks import attack, r_squared, wander
from kalmanlab.tables.nuisance.echoes import find_echoes, fineness, mended

TRAINING, ROWS = 10_000, 18_000
METERS = ["main", "hall", "office"]


def meters(size, seed=0):
    """The main meter alone counts a small load, which is the secret."""
    rng = np.random.default_rng(seed)
    busy = np.cumsum(rng.random(ROWS) < 0.1) % 2.0
    hall, office = size * wander(rng, ROWS, 10), size * wander(rng, ROWS, 300)
    main = hall + office + busy + 0.3 * wander(rng, ROWS, 20)
    return pd.DataFrame({"main": main, "hall": hall, "office": office, "busy": busy})


def by_difference(seen, busy):
    others = np.column_stack([seen[["hall", "office"]], np.ones(ROWS)])[1000:]
    main, busy = seen["main"][1000:], busy[1000:]
    left = (main - others @ np.linalg.lstsq(others, main)[0]).to_frame()
    return attack(left[:TRAINING], busy[:TRAINING], left[TRAINING:], busy[TRAINING:])


@pytest.mark.parametrize("size", [10, 100, 1000])
def test_the_difference_is_hidden_and_the_columns_are_kept(size):
    table = meters(size)
    assert by_difference(table, table["busy"]) > 0.8
    policy = kl.protect_table(table[:TRAINING], sensors=METERS, public=METERS, private="busy")
    draws = [policy.apply(table, seed=seed) for seed in range(3)]
    assert np.mean([by_difference(each, table["busy"]) for each in draws]) <= 0.2
    for name in METERS:
        assert r_squared(draws[0][name][TRAINING:], table[name][TRAINING:], table[name]) > 0.99


@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize("driven", [[], ["main"], ["main", "hall"]])
def test_neither_empty_cells_nor_an_input_pass_for_cover(driven, missing):
    table, rng = meters(100), np.random.default_rng(1)
    table["pump"] = np.cumsum(rng.random(ROWS) < 0.01) % 2.0
    load = np.outer(300 * table["pump"], np.isin(METERS, driven))
    table[METERS] += load
    training = table[:TRAINING].copy()
    training[METERS] = training[METERS].mask(rng.random((TRAINING, 3)) < missing)
    roles = {"sensors": METERS, "public": METERS, "inputs": ["pump"] if driven else []}
    policy = kl.protect_table(training, **roles, private="busy")
    draws = [policy.apply(table, seed=seed)[METERS] for seed in range(3)]
    assert np.mean([by_difference(each - load, table["busy"]) for each in draws]) <= 0.2
    assert r_squared(draws[0]["main"], table["main"], table["main"]) > 0.99


@pytest.mark.parametrize("every", [3, 10])
def test_a_twin_that_reports_seldom_does_not_flatter_the_promise(every):
    rng = np.random.default_rng(0)
    busy = np.cumsum(rng.random(ROWS) < 0.1) % 2.0
    swing, (one, other, third) = wander(rng, ROWS, 10) + 3 * busy, rng.normal(0, 0.03, (3, ROWS))
    seldom = np.where(np.arange(ROWS) % every, np.nan, swing + other)
    table = pd.DataFrame({"a": swing + one, "b": seldom, "c": busy + third, "busy": busy})
    roles = {"sensors": ["a", "b", "c"], "public": ["a", "b"], "private": "busy"}
    policy = kl.protect_table(table[:TRAINING], **roles)
    old, new = np.split(np.arange(ROWS), [TRAINING])
    seen = policy.apply(table, seed=0)[["a", "b"]]
    assert attack(seen.loc[old], busy[old], seen.loc[new], busy[new]) <= 0.2
    kept = r_squared(seen["a"][new], table["a"][new], table["a"][old])
    assert kept > 0.1
    assert kept == pytest.approx(policy.promised_public["a"], abs=0.05)


def test_an_empty_cell_is_mended_from_its_echo_and_no_other_moves():
    rng = np.random.default_rng(0)
    true = np.column_stack([meters(100)[METERS], wander(rng, ROWS, 10)])
    fresh = np.arange(4) != rng.integers(20, size=(ROWS, 1))
    fresh[0] = True
    held = pd.DataFrame(true).where(fresh).ffill().to_numpy()
    found = mended(held, fresh)
    assert (found[fresh] == held[fresh]).all()
    before, after = ((each - true).std(axis=0) for each in (held, found))
    assert (after[:3] < before[:3] / 10).all()
    assert after[3] == pytest.approx(before[3], rel=0.01)


@pytest.mark.parametrize("pipe", [([0, 0, 0, 1], [1]), ([0.2], [1, -0.8])])
def test_a_swing_that_comes_back_with_a_lag_masks_nothing(pipe):
    rng = np.random.default_rng(0)
    busy, supply = np.cumsum(rng.random(ROWS) < 0.03) % 2.0, 100 * wander(rng, ROWS, 100)
    supply -= supply[0]
    back = lfilter(*pipe, supply) + busy + 0.3 * wander(rng, ROWS, 20)
    table, both = pd.DataFrame({"supply": supply, "back": back, "busy": busy}), ["supply", "back"]

    def leak(seen):
        left = (seen["back"] - lfilter(*pipe, seen["supply"])).to_frame()
        return attack(left[1000:TRAINING], busy[1000:TRAINING], left[TRAINING:], busy[TRAINING:])

    policy = kl.protect_table(table[:TRAINING], sensors=both, public=both, private="busy")
    assert leak(table) > 0.8
    assert leak(released := policy.apply(table, seed=0)) <= 0.2
    assert r_squared(released["back"], table["back"], table["back"]) > 0.85


@pytest.mark.parametrize("delay", [0, 200])
def test_a_secret_in_an_echo_itself_is_hidden(delay):
    rng = np.random.default_rng(0)
    busy = np.cumsum(rng.random(ROWS) < 0.02) % 2.0
    humming = pd.Series(np.roll(busy, delay))
    hall = wander(rng, ROWS, 30) + 3 * rng.normal(size=ROWS)
    office = wander(rng, ROWS, 30) + 0.5 * humming * rng.normal(size=ROWS)
    main = hall + office + 0.01 * rng.normal(size=ROWS)
    table = pd.DataFrame({"main": main, "hall": hall, "office": office, "busy": busy})

    def leak(seen):
        seen = seen[["office"]]
        return attack(seen[:TRAINING], humming[:TRAINING], seen[TRAINING:], humming[TRAINING:])

    policy = kl.protect_table(table[:TRAINING], sensors=METERS, public=METERS, private="busy")
    assert leak(table) > 0.7
    assert leak(policy.apply(table, seed=0)) <= 0.2


def test_rests_crowd_no_channel_out_of_an_audit():
    rng = np.random.default_rng(0)
    half, swing = wander(rng, 3000, 10), wander(rng, 6000, 300)
    # Mirrored, so that it has no correlation with its size, and is the first to be dropped.
    telling = np.r_[half, -half]
    twins = {f"twin {k}": swing + 0.03 * rng.normal(size=6000) for k in range(9)}
    seen = pd.DataFrame(twins).assign(telling=telling)
    assert kl.audit_series(seen, pd.Series(np.abs(telling))).worst > 0.9


@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize("size", [10, 1000])
def test_an_audit_takes_the_difference_too(size, missing):
    table = meters(size, 1)
    seen = table[METERS].mask(np.random.default_rng(0).random((ROWS, 3)) < missing)
    found = kl.audit_series(seen.assign(dead=np.nan, fixed=1.0), table["busy"]).worst
    assert found > 0.9 * by_difference(table, table["busy"])


def test_an_exact_copy_a_constant_and_a_loose_likeness_are_no_echoes():
    a, b, c = np.random.default_rng(0).normal(size=(3, 2000))
    echoes, rests = find_echoes(np.column_stack([a, 1.8 * a + 32, 0 * a, a + b / 5, a + c / 100]))
    assert echoes.tolist() == [False, False, False, False, True]
    assert np.corrcoef(rests[:, -1], c)[0, 1] > 0.99
    assert fineness(np.column_stack([a, 0 * a, np.roll(a, 3) + b / 5])) == 1


def test_rests_do_not_cost_an_audit_its_single_rows():
    rng = np.random.default_rng(0)
    telling, swing = rng.normal(size=6000), wander(rng, 6000, 300)
    secret = np.convolve(telling, rng.normal(size=101), "same")
    twins = {f"twin {k}": swing + 0.03 * rng.normal(size=6000) for k in range(3)}
    seen = pd.DataFrame(twins).assign(telling=telling)
    assert kl.audit_series(seen, pd.Series(secret)).worst > 0.9
