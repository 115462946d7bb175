"""One value far from a column's others may be a dropout, or a real event."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter1d

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.tables.dropouts import dropouts, interruptions
from kalmanlab.tables.training.cells import without_wild_cells
from kalmanlab.tables.training.far_levels import on_far_levels

ROWS = 4000
NAMES, ROLES = ("y", "q"), {"sensors": ("y",), "public": ("y",), "private": ("q",), "inputs": ()}


def in_runs(runs, length, rng):
    starts = rng.choice(ROWS // (length + 1), runs, replace=False) * (length + 1)
    return np.isin(np.arange(ROWS), starts[:, None] + np.arange(length))


def judged(y, q, far):
    values = np.column_stack([y, q])
    tame, sentences = without_wild_cells(values, NAMES, ROLES)
    assert_array_equal(np.isnan(tame), np.outer(far, [bool(sentences), False]))
    named = [*on_far_levels(tame, NAMES, ROLES)]
    assert len(sentences + named) <= 1
    return "blanked" if sentences else "named" if named else "believed"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("runs", "length", "value", "verdict"),
    [
        (9, 1, 0, "blanked"),
        (60, 3, 0, "blanked"),
        (60, 1, 50, "named"),
        (6, 10, 0, "named"),
        (400, 1, 0, "named"),
        (20, 50, 0, "believed"),
        (60, 1, 20, "believed"),
    ],
)
def test_in_a_jumpy_column_only_brief_rare_zeros_are_dropouts(runs, length, value, verdict, sign):
    rng = np.random.default_rng(runs)
    far = in_runs(runs, length, rng)
    y = sign * np.where(far, value, rng.uniform(24, 28, ROWS))
    assert judged(y, wander(rng, ROWS, 20), far) == verdict


@pytest.mark.parametrize("value", [0, 85, -40])
@pytest.mark.parametrize("level", [20, 5])  # in deviations. At 5, a 0 is a fraction of a range away
@pytest.mark.parametrize(
    ("runs", "length", "verdict"),
    [(9, 1, "blanked"), (400, 1, "blanked"), (400, 3, "blanked"), (20, 20, "named")],
)
def test_a_slow_column_cannot_leap_to_one_value_and_back(runs, length, verdict, level, value):
    rng = np.random.default_rng(runs)
    far = in_runs(runs, length, rng)
    y = np.where(far, value, level + wander(rng, ROWS, 300))
    assert judged(y, wander(rng, ROWS, 20), far) == verdict


def test_zeros_between_a_slow_sensors_reports_are_named():
    rng, silent = np.random.default_rng(0), np.arange(ROWS) % 10 > 0
    y = np.where(silent, 0, 20 + wander(rng, ROWS, 300))
    assert judged(y, wander(rng, ROWS, 20), silent) == "named"


def test_a_duty_cycle_is_believed():
    rng, off = np.random.default_rng(0), np.arange(ROWS) % 4 == 0
    y = np.where(off, 0, 20 + wander(rng, ROWS, 300))
    assert judged(y, wander(rng, ROWS, 20), off) == "named"


def test_zeros_at_each_switch_of_the_secret_are_no_dropouts():
    rng = np.random.default_rng(0)
    switches = in_runs(80, 1, rng)
    y, q = np.where(switches, 0, 20 + wander(rng, ROWS, 300)), switches.cumsum() % 2.0
    assert judged(y, q, switches) == "named"


@pytest.mark.parametrize("reason", ["routine", "secret", "mostly"])
def test_a_machine_that_is_off_is_no_fault(reason):
    rng = np.random.default_rng(0)
    off = in_runs(60 if reason == "mostly" else 20, 50, rng)
    off = np.arange(ROWS) % 288 < 100 if reason == "routine" else off
    y = np.where(off, 0, 20 + wander(rng, ROWS, 300))
    q = wander(rng, ROWS, 20) + 5 * off * (reason == "secret")
    assert judged(y, q, off) == "believed"


@pytest.mark.parametrize("share", [1, 0.2])
def test_zeros_that_go_with_the_secret_are_no_dropouts_and_nor_are_its_own(share):
    rng = np.random.default_rng(0)
    event = in_runs(90, 2, rng)
    y = np.where(event & (rng.random(ROWS) < share), 0, rng.uniform(24, 28, ROWS))
    q = np.where(event, 0, rng.uniform(24, 28, ROWS))
    assert not dropouts(y, q[:, None]).any()


def test_a_secrets_brief_events_are_hidden():
    def log(seed):
        rng = np.random.default_rng(seed)
        kitchen = np.where(in_runs(60, 2, rng), 2000, rng.uniform(0, 350, ROWS))
        return pd.DataFrame({"y": kitchen + 300 * wander(rng, ROWS, 10), "q": kitchen})

    policy = kl.protect_table(log(0), **ROLES)
    assert not any("wild" in note for note in policy.notes)
    assert np.mean([measure(policy, log(0), log(1), seed=k)[1] for k in range(3)]) <= 0.2


@pytest.mark.parametrize("is_real", [True, False])
def test_too_few_events_to_tell_from_faults_are_said_to_stay_unhidden(is_real):
    rng = np.random.default_rng(0)
    kettle = in_runs(2, 60, rng)
    q = np.where(kettle, 2000, rng.uniform(0, 50, ROWS))
    y = 2000 * kettle * is_real + 300 * wander(rng, ROWS, 10)
    _, (sentence,) = without_wild_cells(np.column_stack([y, q]), NAMES, ROLES)
    assert ("they show in 'y', so they may be real events" in sentence) == is_real


def test_dropouts_to_0_steer_nothing_and_longer_ones_are_named(earlier, roles):
    warm = earlier[:1500].assign(temperature=earlier["temperature"] + 10).reset_index(drop=True)

    def fitted(rows, value):
        return kl.fit_table(warm.assign(temperature=warm.temperature.mask(rows, value)), **roles)

    brief = warm.index % 70 == 50
    with pytest.warns(kl.DataWarning, match="'temperature' has 21 wild cells"):
        policy = fitted(brief, 0)
    assert_array_equal(policy.tradeoff.weights, fitted(brief, np.nan).tradeoff.weights)
    with pytest.warns(kl.DataWarning, match="'temperature' is 0, far from.* rows 101 to 108, "):
        fitted((warm.index % 300 >= 100) & (warm.index % 300 < 108), 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_coarse_sensors_top_or_bottom_level_is_no_dropout(seed):
    rng, rows = np.random.default_rng(seed), 20_000
    smooth = gaussian_filter1d(rng.normal(size=rows), 300)
    y = np.round(20 + 1.5 * smooth / smooth.std() + 0.01 * rng.normal(size=rows))
    assert not interruptions(y).any()
    y[failed := rng.random(rows) < 0.01] = 0
    assert_array_equal(interruptions(y), failed)


@pytest.mark.parametrize("state", [[], ["running"]])
def test_a_machines_brief_stops_are_published_once_the_warning_is_heeded(state):
    rng = np.random.default_rng(0)
    product, running = np.cumsum(rng.random(ROWS) < 0.02) % 2.0, rng.random(ROWS) > 0.02
    speed = (100 + 8 * product + 3 * wander(rng, ROWS, 100)) * running
    table = pd.DataFrame({"speed": speed, "running": 1.0 * running, "product": product})
    with kl.doubts.collected_doubts() as said:
        policy = kl.protect_table(
            table, sensors="speed", public="speed", private="product", inputs=state
        )
        stopped = policy.apply(table, seed=0)["speed"][~running].mean()
    assert (stopped < 10) == bool(state)
    assert any("give the on/off state as an input" in each for each in said) != bool(state)
