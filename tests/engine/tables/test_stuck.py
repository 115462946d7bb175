"""A sensor that froze in the training rows must not make the leak look small."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.doubts import DataWarning
from kalmanlab.tables.series import is_routine
from kalmanlab.tables.training.idle import idle_rows
from kalmanlab.tables.training.stuck import dropout_rows, idle_cells, stuck_cells
from support import RECORDINGS

ROLES = {"sensors": "heat", "public": "heat", "private": "q"}
ROWS = 8000
FILLS = {
    "stuck": pd.Series.ffill,
    "line": pd.Series.interpolate,
    "zero": lambda column: column.fillna(0),
}


def log(seed):
    rng = np.random.default_rng(seed)
    q = wander(rng, ROWS, 5)
    return pd.DataFrame({"heat": 20 + q + 0.5 * wander(rng, ROWS, 5), "q": q})


def during(*spans):
    rows = np.arange(ROWS)
    return np.any([(start <= rows) & (rows < stop) for start, stop in spans], axis=0)


@pytest.mark.parametrize("fill", FILLS)
def test_a_filled_outage_is_named_and_the_promise_is_kept(fill):
    earlier, later = log(0), log(1)
    faulty = earlier.assign(heat=FILLS[fill](earlier["heat"].mask(during((2000, 5000)))))
    with pytest.warns(DataWarning, match=r"'heat' is stuck.* rows 200[01] to 500[01]\. The fit"):
        policy = kl.protect_table(faulty, **ROLES)
    kept, leaked = np.mean([measure(policy, earlier, later, seed=k) for k in range(4)], axis=0)
    assert leaked <= 0.2
    assert kept == pytest.approx(policy.promised_public["heat"], abs=0.05)
    with pytest.warns(DataWarning) as caught:
        policy.apply(later.assign(heat=later["heat"].mask(during((100, 200))).ffill()))
    assert "'heat' is stuck" in str(caught[0].message)


@pytest.mark.parametrize("level", [np.max, np.min])
def test_a_spell_at_an_extreme_is_named_but_believed_unless_that_is_0(level):
    heat, spell = log(0)["heat"], during((2000, 5000))
    assert idle_cells(column := heat.mask(spell, level(heat)).to_numpy())[spell].all()
    assert not stuck_cells(column).any()
    assert not idle_cells((heat - heat.min()).mask(spell, 0).to_numpy()).any()


def test_a_sensor_that_froze_for_nearly_all_the_log_is_named_and_the_promise_is_kept():
    earlier, later = log(0), log(1)
    faulty = earlier.assign(heat=earlier["heat"][:1000].reindex(earlier.index).ffill())
    with pytest.warns(DataWarning, match="'heat' is stuck.* rows 1000 to 8000. The fit believes"):
        policy = kl.protect_table(faulty, **ROLES)
    assert mean_attack(policy, earlier, later) <= 0.2


def test_many_outages_may_be_a_routine_but_do_not_hide_the_leak():
    earlier, later = log(0), log(1)
    faulty = earlier.assign(heat=earlier["heat"].mask(earlier.index % 800 > 400).ffill())
    policy = kl.protect_table(faulty, **ROLES)
    assert not policy.notes
    assert mean_attack(policy, earlier, later) <= 0.2


SPANS = [(500, 900), (1500, 2300), (4400, 4700), (5000, 5600), (7000, 7400)]


@pytest.mark.parametrize("fill", ["stuck", "line"])
@pytest.mark.parametrize("name", ["heat", "light"])
def test_outages_at_uneven_times_are_named_however_many(name, fill):
    earlier = log(0).assign(light=log(0)["q"] + log(2)["q"])
    earlier[name] = FILLS[fill](earlier[name].mask(during(*SPANS)))
    with pytest.warns(DataWarning, match=rf"'{name}' is stuck.* rows 500 to 90[01], .* believes"):
        policy = kl.protect_table(earlier, **ROLES | {"sensors": ["heat", "light"]})
    assert sum("is stuck" in note for note in policy.notes) == 1


def dropouts(seed, usual_length):
    """Two fifths of the rows, in outages of every length."""
    turns = ROWS // 2
    lengths = np.random.default_rng(seed).geometric(
        [0.67 / usual_length, 1 / usual_length], (turns, 2)
    )
    return np.repeat(np.tile([False, True], turns), lengths.ravel())[:ROWS]


def mean_attack(policy, earlier, later):
    return np.mean([measure(policy, earlier, later, seed=k)[1] for k in range(4)])


@pytest.mark.parametrize("fill", ["stuck", "line"])
@pytest.mark.parametrize(("name", "usual_length"), [("heat", 20), ("heat", 200), ("q", 50)])
def test_dropouts_that_were_filled_in_do_not_hide_the_leak(name, usual_length, fill):
    earlier, later = log(0), log(1)
    faulty = earlier.assign(**{name: FILLS[fill](earlier[name].mask(dropouts(0, usual_length)))})
    with pytest.warns(DataWarning, match=f"'{name}' is stuck.* The fit believes it"):
        policy = kl.protect_table(faulty, **ROLES)
    assert mean_attack(policy, earlier, later) <= 0.2


@pytest.mark.parametrize("usual_length", [3, 8])
def test_readings_held_over_brief_holes_do_not_hide_the_leak(usual_length):
    earlier, later = log(0), log(1)
    faulty = earlier.assign(heat=earlier["heat"].mask(dropouts(0, usual_length)))
    assert mean_attack(kl.protect_table(faulty, **ROLES), earlier, later) <= 0.2


def test_a_loggers_dropouts_are_named_once_and_found_in_coarse_sensors():
    earlier, later = (
        log(k).assign(**{f"s{j}": log(j + k)["q"] for j in (2, 4)}).round() for k in (0, 1)
    )
    faulty = earlier.copy()
    faulty.loc[dropouts(0, 50), ["heat", "s2", "s4"]] = np.nan
    with pytest.warns(DataWarning, match="'heat', 's2', 's4' are all stuck"):
        policy = kl.protect_table(faulty.ffill(), **ROLES | {"sensors": ["heat", "s2", "s4"]})
    assert sum("stuck" in note for note in policy.notes) == 1
    assert mean_attack(policy, earlier, later) <= 0.2


@pytest.mark.parametrize("seed", range(10))
def test_dropouts_are_found_in_any_units_and_between_empty_cells(seed):
    rng, dropped = np.random.default_rng(seed), dropouts(seed, 100)
    column = log(seed)[["heat"]].mask(dropped[:, None]).ffill() * 10.0 ** rng.integers(-12, 13)
    read = rng.random(ROWS) < 0.9
    found = dropout_rows(column.where(read[:, None]).to_numpy())
    assert found[dropped & read].mean() > 0.95
    assert found[~dropped].mean() < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_columns_that_are_straight_by_nature_have_no_dropouts(seed):
    rng, rows = np.random.default_rng(seed), np.arange(ROWS)
    knots = np.sort(rng.choice(ROWS, 100, replace=False))
    steps = pd.Series(rng.normal(size=101)[np.searchsorted(knots, rows)])
    healthy = {
        "interpolated forecast": np.interp(rows, knots, rng.normal(size=100)),
        "setpoint": steps,
        "settles exactly": steps.ewm(alpha=0.5).mean(),
        "valve at its limits": wander(rng, ROWS, 50).clip(-0.3, 0.8),
        "counts down": -np.cumsum(rng.random(ROWS) * dropouts(seed, 50)),
        "slow tide": np.sin(rows / 600),
        "reports every tenth row": np.repeat(wander(rng, ROWS // 10, 5), 10),
    }
    assert not [name for name, x in healthy.items() if dropout_rows(np.c_[x]).any()]


@pytest.mark.skipif(not RECORDINGS.exists(), reason="the real recordings are not present")
@pytest.mark.parametrize(
    ("path", "public", "private"),
    [
        ("occupancy/datatraining.txt", ["Temperature", "Humidity", "Light"], "Occupancy"),
        ("room/Occupancy_Estimation.csv", ["S1_Temp", "S1_Light"], "Room_Occupancy_Count"),
        ("robod/combined_Room3.csv", ["air_temperature", "illuminance"], "occupant_presence"),
    ],
)
def test_the_pauses_of_real_sensors_are_no_dropouts(path, public, private):
    table = pd.read_csv(RECORDINGS / path).select_dtypes("number").ffill()
    names = tuple(table)
    roles = {"sensors": names, "public": tuple(public), "private": (private,), "inputs": ()}
    idle, sentences = idle_rows(table.to_numpy(float), names, roles)
    assert not idle.any()
    assert not sentences


@pytest.mark.filterwarnings("ignore:The log is too short")
@pytest.mark.parametrize("shared", [0, 20, 30])
def test_labels_in_rows_of_their_own_still_show_the_leak(shared):
    earlier, later = log(0), log(1)
    noted = np.random.default_rng(0).choice(ROWS, 300, replace=False)
    merged = earlier.assign(q=earlier["q"].where(earlier.index.isin(noted)))
    merged.loc[noted[shared:], "heat"] = np.nan
    policy = kl.protect_table(merged, **ROLES)
    assert policy.promised_public["heat"] > 0.1
    assert mean_attack(policy, earlier, later) <= policy.private_range["q"][1]


def test_holes_and_pauses_of_unrelated_columns_do_not_change_the_rows_that_are_attacked():
    rng, names = np.random.default_rng(0), ("heat", "q", "other", "rain")
    rain = np.cumsum(rng.random(ROWS) * ~dropouts(0, 100)) % 500
    table = log(0).assign(other=log(1)["q"].mask(rng.random(ROWS) < 0.3), rain=rain)
    roles = {"sensors": names, "public": ("heat", "other"), "private": ("q",), "inputs": ()}
    idle, sentences = idle_rows(table.to_numpy(), names, roles)
    assert not idle.any()
    assert not sentences


def test_a_column_that_holds_while_an_input_is_off_is_not_named():
    off = during(*SPANS)
    earlier = log(0).assign(heat=log(0)["heat"].mask(off).ffill(), pump=~off)
    assert not kl.protect_table(earlier, **ROLES, inputs="pump").notes


@pytest.mark.parametrize("days", [4, 7, 14, 35])
@pytest.mark.parametrize("seed", range(5))
def test_a_logger_that_sleeps_outside_working_hours_is_a_routine(seed, days):
    rng = np.random.default_rng(seed)
    day, hour = np.divmod(np.arange(288 * days) / 12, 24)
    opens, closes = (usual + rng.uniform(-0.5, 0.5, days)[day.astype(int)] for usual in (7, 19))
    asleep = (hour < opens) | (hour > closes) | (day % 7 >= 5)
    column = pd.Series(wander(rng, len(day), 20)).mask(asleep).ffill().bfill().to_numpy()
    idle = dropout_rows(column[:, None])
    assert idle[asleep].mean() > 0.9
    assert is_routine(idle, column[:, None])


@pytest.mark.parametrize("days", [3, 7, 14, 21, 56])
def test_columns_that_idle_at_night_and_on_weekends_are_not_stuck(days):
    day, hour = np.divmod(np.arange(288 * days) / 12, 24)
    flow = 1 + np.random.default_rng(0).random(len(hour))
    sun, work = (hour > 6) & (hour < 18), (hour > 9) & (hour < 17) & (day % 7 < 5)
    for column in (np.cumsum(sun * flow), np.cumsum(work * flow), work * (flow - 1.5)):
        assert not stuck_cells(column).any()
        idle = dropout_rows(column[:, None])
        assert not idle.any() or is_routine(idle, column[:, None])


@pytest.mark.filterwarnings("ignore:The log is too short", "ignore:No useful release")
def test_a_shutdown_that_is_the_secret_stays_in_the_fit():
    away = during((2000, 5000))
    table = log(0).assign(q=away, heat=log(0)["heat"].mask(away, 0))
    with pytest.warns(DataWarning, match="That goes with 'q', so the fit believes it"):
        policy = kl.protect_table(table, **ROLES, hide=0)
    assert policy.promised_private["q"] > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_stretches_are_found_in_any_units_and_between_empty_cells(seed):
    rng = np.random.default_rng(seed)
    starts = 100 + 1000 * rng.choice(7, rng.integers(1, 3), replace=False)
    stuck = during(*[(start, start + rng.integers(300, 800)) for start in starts])
    column = log(seed)["heat"].round(1).mask(stuck).ffill() * 10.0 ** rng.integers(-12, 13)
    read = rng.random(ROWS) < 0.9
    found = stuck_cells(column.where(read).to_numpy())
    assert found[stuck & read].all()
    assert found.sum() <= np.sum(stuck & read) + 5 * len(starts)


@pytest.mark.parametrize("seed", range(4))
def test_healthy_columns_are_not_stuck(seed):
    room = kl.example_table(days=28, seed=seed).drop(columns="time")
    coarse = (10 * wander(np.random.default_rng(seed), ROWS, 300)).round()
    others = [coarse, np.arange(ROWS), np.zeros(ROWS), np.full(ROWS, np.nan), during((0, 4000))]
    for column in [*room.to_numpy().T, *others]:
        assert not (stuck_cells(column * 1.0) | dropout_rows(1.0 * column[:, None])).any()
