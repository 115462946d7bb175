"""A secret's rare events look like wild cells, and a line or a tree hardly scores them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Ridge

import kalmanlab as kl
from engine.tables.attacks import around, r_squared, wander
from kalmanlab.doubts import collected_doubts
from kalmanlab.tables.training.cells import without_wild_cells

ROWS = 6000
NAMES, ROLES = ("y", "q"), {"sensors": ("y",), "public": ("y",), "private": ("q",), "inputs": ()}
ANSWERS = {
    "a meter": lambda on: 3 * on,
    "a meter that falls": lambda on: -3 * on,
    "a temperature": lambda on: lfilter([0.4], [1, -0.95], on),
}


def events(rng, count, length, rows=ROWS):
    starts = ((np.arange(count) + rng.uniform(0.1, 0.8, count)) * rows / count).astype(int)
    return np.isin(np.arange(rows), starts[:, None] + np.arange(length))


def kettle(rng, on, power=2000):
    return np.where(on, power, rng.uniform(0, 50, len(on)))


def blanked(y, q):
    return np.isnan(without_wild_cells(np.column_stack([y, q]), NAMES, ROLES)[0])


def detected(known, secret, unknown, truth):
    """The R² of a ridge regression whose guesses pass through an isotonic one."""
    known, unknown = (around(each[["y"]].reset_index(drop=True), 10) for each in (known, unknown))
    line = Ridge(1.0).fit(known, secret)
    curve = IsotonicRegression(out_of_bounds="clip").fit(line.predict(known), secret)
    return r_squared(curve.predict(line.predict(unknown)), truth, secret)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("count", "length"), [(6, 20), (40, 6)])
@pytest.mark.parametrize("answer", ANSWERS)
def test_far_cells_are_events_only_if_a_public_column_answers(answer, count, length, seed):
    rng = np.random.default_rng(seed)
    on, y = events(rng, count, length), wander(rng, ROWS, 60)
    q = kettle(rng, on)
    assert not blanked(y + ANSWERS[answer](on), q).any()
    assert_array_equal(blanked(y, q), np.outer(on, [False, True]))


def test_a_burst_of_faults_during_a_steady_rise_is_no_event():
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    faults = (rows % 3 == 0) & (rows > 1005) & (rows < 1095)
    y = wander(rng, ROWS, 60) + np.clip(rows - 1000, 0, 100) / 2
    assert_array_equal(blanked(y, kettle(rng, faults))[:, 1], faults)


@pytest.mark.parametrize(("count", "value"), [(30, -9999), (30, 3.4e38), (2, 2000)])
def test_codes_and_a_garbled_row_or_two_stay_wild_though_they_show(count, value):
    rng = np.random.default_rng(0)
    on = events(rng, count, 1)
    found = blanked(wander(rng, ROWS, 60) + 3 * on, kettle(rng, on, value))
    assert_array_equal(found, np.outer(on, [False, True]))


@pytest.mark.parametrize("glitch", [0, 255, [85, 255, 255]])
@pytest.mark.parametrize("count", [3, 21])
def test_rows_that_are_garbled_in_a_public_column_too_are_no_events(glitch, count):
    rng = np.random.default_rng(0)
    y, q = 500 + 60 * wander(rng, ROWS, 60), 1.0 * (wander(rng, ROWS, 60) > 0)
    rows = np.flatnonzero(events(rng, count, 1))
    y[rows], q[rows] = np.resize(glitch, count), 255
    assert blanked(y, q)[rows, 1].all()


def test_a_fault_among_the_events_stays_wild():
    rng = np.random.default_rng(0)
    q = kettle(rng, on := events(rng, 30, 4))
    q[[5, 7]] = 1e6, -9999
    assert np.argwhere(blanked(wander(rng, ROWS, 60) + 3 * on, q)).tolist() == [[5, 1], [7, 1]]


def test_a_sensor_that_saturates_is_believed_only_if_that_marks_the_secrets_events():
    rng = np.random.default_rng(0)
    y = np.where(on := events(rng, 30, 4), 4095, wander(rng, ROWS, 60))
    assert not blanked(y, 1.0 * on).any()
    common = 1.0 * (on | (wander(rng, ROWS, 60) > 0))
    assert_array_equal(blanked(y, common), np.outer(on, [True, False]))


def test_a_kettle_at_one_exact_power_is_named_hidden_and_audited():
    rng = np.random.default_rng(0)
    on = events(rng, 80, 5, 2 * ROWS)
    log = pd.DataFrame({"y": wander(rng, 2 * ROWS, 60) + 3 * on, "q": kettle(rng, on)})
    earlier, later = log[:ROWS], log[ROWS:]
    with collected_doubts() as doubts:
        policy = kl.protect_table(earlier, **ROLES)
    assert any("takes them as real events" in each for each in doubts)
    audit = kl.audit_table(policy, earlier, later, rivals=False, draws=3, seed=0)
    assert audit.private["q"].public_alone.best > 0.9
    assert audit.worst < policy.private_range["q"][1]
    assert any("counted as real events 400 far values of 'q'" in each for each in audit.notes)
    assert kl.audit_series(log.y, log.q).worst > 0.9


@pytest.mark.parametrize(("garbage", "is_real"), [(255, False), (-9999, False), (None, True)])
def test_a_series_gives_away_events_that_are_wild_in_it_too(garbage, is_real):
    rng = np.random.default_rng(0)
    q = np.where(on := events(rng, 9, 1), garbage or 2000, wander(rng, ROWS, 5))
    y = np.where(on, garbage or 2000 + rng.normal(size=ROWS), wander(rng, ROWS, 5))
    assert (kl.audit_series(y, q).worst > 0.5) == is_real


@pytest.mark.parametrize("size", [2, 6])
def test_the_promise_holds_against_a_detector_of_rare_events(size):
    def log(rng, rows=20_000):
        on = events(rng, 40, 3, rows)
        return pd.DataFrame({"y": wander(rng, rows, 60) + size * on, "q": 1.0 * on})

    def leak(rng):
        policy = kl.protect_table(earlier := log(rng), **ROLES)
        assert policy.promised_public["y"] > 0.3
        known, later = policy.apply(earlier, seed=rng), log(rng)
        return detected(known, earlier.q, policy.apply(later, seed=rng), later.q)

    # Forty events are few, so the promise holds over logs, and not on each.
    assert np.mean([leak(np.random.default_rng(seed)) for seed in range(6)]) <= 0.2


def test_the_audit_nears_the_best_possible_attack_on_rare_events():
    rng, share, size = np.random.default_rng(0), 0.002, 4.5
    q = 1.0 * (rng.random(60_000) < share)
    y = size * q + rng.normal(size=len(q))
    best = r_squared(expit(logit(share) + size * y - size**2 / 2), q, q)
    found = kl.audit_series(y, q).private["private"].release
    assert found.linear < 0.1
    assert found.best == pytest.approx(best, abs=0.1)
