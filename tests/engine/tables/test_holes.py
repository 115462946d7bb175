"""Logs with many holes: slow sensors, spot checks of the secret, and loggers that sleep."""

import re

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import measure, r_squared, wander
from kalmanlab.doubts import DataWarning, collected_doubts
from kalmanlab.storage import from_json, to_json
from kalmanlab.tables.bridges import USUAL_BRIDGE, learn_bridges, with_states_held
from kalmanlab.tables.training.holes import filled_in, timeline

ROLES = {"sensors": "power", "public": "power", "private": "q"}


def blocks(time_constant, rows=12_000, drive=0):
    rng = np.random.default_rng(0)
    own, cover, u = (wander(rng, 2 * rows, time_constant) for _ in range(3))
    q = own + drive * u
    table = pd.DataFrame({"time": range(2 * rows), "power": q + 0.5 * cover, "q": q, "u": u})
    return table[:rows], table[rows:]


def thinned_out(table, name, period, read=1):
    return table.assign(**{name: table[name].where(np.arange(len(table)) % period < read)})


def mean_figures(policy, earlier, later, draws=4):
    return np.mean([measure(policy, earlier, later, seed=seed) for seed in range(draws)], axis=0)


@pytest.fixture(scope="module")
def slow_log(log):
    """Two sensors report every two hours, and never at the same time."""
    return thinned_out(log, "co2", 24).assign(humidity=log["humidity"].where(log.index % 24 == 12))


@pytest.fixture(scope="module")
def slow_policy(slow_log, roles):
    return kl.protect_table(slow_log[:4000], **roles)


def test_slow_sensors_are_healthy_and_the_release_keeps_its_promise(slow_policy, slow_log):
    assert "'co2' reports seldom, so each reading stands for up to 47 rows" in str(
        slow_policy.notes
    )
    assert not slow_policy.apply(slow_log[4000:]).attrs
    kept, leaked = mean_figures(slow_policy, slow_log[:4000], slow_log[4000:], draws=12)
    assert leaked <= 0.2
    assert kept >= slow_policy.promised_public["temperature"] - 0.1


def test_a_slow_sensor_may_miss_one_report_but_not_two(slow_policy, slow_log):
    broken = slow_log.copy()
    broken.loc[240, "co2"] = np.nan
    assert not slow_policy.apply(broken).attrs
    broken.loc[264, "co2"] = np.nan
    with pytest.warns(DataWarning) as caught:
        slow_policy.apply(broken)
    assert "'co2' is dead in rows 218 to 288" in str(caught[0].message)


def test_a_saved_policy_holds_slow_readings_across_chunks(slow_policy, slow_log, tmp_path):
    kl.save(slow_policy, path := tmp_path / "policy.json")
    publisher, table = kl.load(path).stream(seed=0), slow_log[:1400]
    pieces = [publisher.send(table[k : k + 70]) for k in range(0, len(table), 70)]
    pd.testing.assert_frame_equal(pd.concat(pieces), slow_policy.apply(table, seed=0))


def test_a_saved_policy_without_bridges_gets_the_usual_ones(policy, later):
    text = to_json(policy).decode()
    bare, removed = re.subn(r',\s*"longest_silence": (\[[^]]*]|{[^}]*})', "", text)
    assert removed == 1
    pd.testing.assert_frame_equal(from_json(bare).apply(later, seed=0), policy.apply(later, seed=0))


def test_outages_and_dropouts_do_not_lengthen_a_bridge():
    rows, rng = np.arange(6000), np.random.default_rng(0)
    heard = np.column_stack([rows % 60 < 45, rows < 1000, rng.random(6000) < 0.7, rows == 0])
    values = np.where(heard, rng.normal(size=heard.shape), np.nan)
    assert (learn_bridges(values) == USUAL_BRIDGE).all()


@pytest.mark.parametrize(("period", "read"), [(5, 1), (20, 1), (120, 30)])
def test_a_quick_secret_that_is_noted_now_and_then_stays_hidden(period, read):
    earlier, later = blocks(3)
    policy = kl.protect_table(thinned_out(earlier, "q", period, read), **ROLES)
    assert f"'q' is known in {12_000 // period * read:,} of 12,000 rows" in policy.notes[0]
    kept, leaked = mean_figures(policy, earlier, later)
    # One sensor that shares 0.8 of the secret can keep at most 0.2 / 0.8.
    assert leaked <= 0.2
    assert kept >= 0.6 * 0.25


def with_a_meter(time_constant, period):
    """A policy and its figures, where a meter reads the secret just when that is noted."""
    earlier, later = (table.assign(meter=table["q"][::period]) for table in blocks(time_constant))
    training = thinned_out(earlier, "q", period)
    policy = kl.protect_table(training, **ROLES | {"sensors": ["power", "meter"]})
    return policy, *mean_figures(policy, earlier, later)


def test_a_sensor_that_is_only_fresh_when_the_secret_is_noted_is_not_relied_on():
    policy, kept, leaked = with_a_meter(time_constant=3, period=20)
    assert leaked <= 0.2
    assert kept > 0.15
    assert "Sensor 'meter' is not read" in policy.notes[-1]


def test_such_a_sensor_still_cancels_a_slow_secret():
    _, kept, leaked = with_a_meter(time_constant=30, period=3)
    assert leaked <= 0.2
    assert kept > 0.25


def test_each_secret_is_measured_at_its_own_rows():
    table = blocks(3)[0].eval("other = power - q")
    table = table.assign(q=table["q"][::20], other=table["other"][10::20])
    promised = kl.protect_table(
        table, **ROLES | {"private": ["q", "other"]}, hide=0
    ).promised_private
    assert promised["q"] >= 0.8
    assert 0.2 <= promised["other"] < 0.35


@pytest.mark.parametrize("missing", ["q", "power", "rows"])
def test_frequent_holes_do_not_speed_up_time(missing):
    earlier, later = blocks(60, rows=24_000)
    awake = earlier[earlier.index % 240 < 40]
    training = awake if missing == "rows" else earlier.assign(**{missing: awake[missing]})
    kept, leaked = mean_figures(kl.protect_table(training, **ROLES), earlier, later)
    assert leaked <= 0.2
    assert kept > 0.1


def test_what_an_input_tells_of_a_seldom_noted_secret_is_counted():
    earlier, _ = blocks(3, drive=0.5)
    policy = kl.fit_table(thinned_out(earlier, "q", 10), **ROLES, inputs="u")
    assert policy.highest_hide == pytest.approx(1 / (1 + 0.5**2), abs=0.05)


def on_changes(table):
    """A restart logs the state once more."""
    logged = (table["occupancy"].diff() != 0) | (table.index == 600)
    return table.assign(occupancy=table["occupancy"].where(logged))


def test_a_secret_logged_only_when_it_changes_gives_the_same_policy(policy, earlier, later, roles):
    sparse = kl.protect_table(on_changes(earlier), **roles)
    pd.testing.assert_frame_equal(sparse.apply(later, seed=0), policy.apply(later, seed=0))


def test_a_secret_logged_only_when_it_changes_gives_the_same_audit(log):
    whole, sparse = (kl.audit_series(log["co2"], t["occupancy"]) for t in (log, on_changes(log)))
    assert sparse.worst == whole.worst


def test_spot_checks_are_not_taken_for_changes():
    rng, checks = np.random.default_rng(0), np.full((1000, 3), np.nan)
    checks[::10, 0], checks[::10, 1] = rng.integers(2, size=100), rng.normal(size=100)
    checks[::250, 2] = [0, 1, 0, 1]
    np.testing.assert_array_equal(with_states_held(checks), checks)


def test_rare_or_long_holes_are_cut_out():
    rows = np.arange(24_000)
    for complete in (rows % 100 < 90, rows % 2000 < 1400, rows < 5000):
        kept, real = timeline(complete, np.ones(len(rows), int))
        np.testing.assert_array_equal(kept, rows[complete])
        assert real.all()


def test_frequent_gaps_are_filled_in_at_their_true_length():
    times = np.flatnonzero(np.arange(1001) % 10 < 3)
    rows, real = timeline(np.ones(len(times), bool), np.diff(times, append=1001))
    np.testing.assert_array_equal(np.flatnonzero(real), times)
    np.testing.assert_allclose(filled_in(times[:, None] * 2.0, rows)[:, 0], 2 * np.arange(1001))


def test_vast_gaps_take_bounded_memory():
    steps = np.tile([1, 1, 3000], 10_000)
    assert len(timeline(np.ones(len(steps), bool), steps)[0]) <= len(steps) + 1_000_000


@pytest.mark.parametrize("hide", [0, 0.5])
@pytest.mark.parametrize("asleep", ["no rows", "empty cells"])
def test_the_promised_accuracy_counts_outages_that_go_on(asleep, hide):
    earlier, later = (thinned_out(block, "power", 150, 30) for block in blocks(100, rows=30_000))
    if asleep == "no rows":
        earlier, later = earlier.dropna(), later.dropna()
    policy = kl.protect_table(earlier, **ROLES, hide=hide)
    assert "often fall silent" in str(policy.notes)
    with collected_doubts():
        released = policy.apply(later, seed=0)["power"]
    kept = r_squared(released, later["power"], earlier["power"])
    assert policy.promised_public["power"] == pytest.approx(kept, abs=0.1)


def test_sparse_labels_are_no_outage():
    policy = kl.protect_table(thinned_out(blocks(10, rows=3000)[0], "q", 60, 20), **ROLES)
    assert "silent" not in str(policy.notes)
