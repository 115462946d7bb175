"""One spell that holds most of a public column's variance must not steer the design."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.doubts import DataWarning
from kalmanlab.tables.training.spells import lasting_step, lone_spells

ROLES = {"sensors": "power", "public": "power", "private": "q"}
ROWS = 4000


def log(seed, rows=ROWS, link=1):
    rng = np.random.default_rng(seed)
    q = wander(rng, rows, 5)
    return pd.DataFrame({"power": link * q + 0.5 * wander(rng, rows, 5), "q": q})


def raised(column, start, stop):
    """By a burst that trails off, so that no cell is wild."""
    column = np.array(column, float)
    column[start:stop] += 20 * np.abs(wander(np.random.default_rng(9), stop - start, 3))
    return column


def found(public, guarded):
    return lone_spells(np.column_stack(public), np.column_stack(guarded))


@pytest.mark.parametrize("stop", [1100, 1400])
def test_a_lone_spell_is_named_and_the_policy_is_as_good_as_from_a_clean_log(stop):
    clean, later = log(0), log(1)
    faulty = clean.assign(power=raised(clean["power"], 1000, stop))
    faulty.loc[:9, "q"] = np.nan  # which must not shift the rows that are named
    with pytest.warns(DataWarning, match="One spell holds most of the variance of 'power'"):
        policy = kl.protect_table(faulty, **ROLES)
    (note,) = (each for each in policy.notes if "spell" in each)
    named = note.split("rows ")[1].split(".")[0].split(" to ")
    assert [*map(int, named)] == pytest.approx([1001, stop], abs=10)
    (kept, leaked), (usual, _) = (
        np.mean([measure(each, clean, later, seed=seed) for seed in range(4)], axis=0)
        for each in (policy, kl.protect_table(clean, **ROLES))
    )
    assert leaked <= 0.2
    assert kept == pytest.approx(usual, abs=0.05)
    assert policy.promised_public["power"] == pytest.approx(kept, abs=0.05)


@pytest.mark.filterwarnings("ignore:One spell")
def test_a_column_that_leaks_nothing_is_published_with_its_spells():
    earlier, later = (
        each.assign(power=raised(each["power"], 1000, 1100))
        for each in (log(0, link=0), log(1, link=0))
    )
    released = kl.protect_table(earlier, **ROLES).apply(later)
    np.testing.assert_allclose(released["power"], later["power"], atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_a_spell_is_found_at_any_place_and_in_any_units(seed):
    rng, table = np.random.default_rng(seed), log(seed)
    start, length, unit = rng.integers(3000), rng.integers(80, 300), 10.0 ** rng.integers(-12, 13)
    power = unit * (1000 - raised(table["power"], start, start + length))
    rows = np.flatnonzero(found([power], [unit * table["q"]]))
    assert [rows[0], rows[-1]] == pytest.approx([start, start + length], abs=15)


@pytest.mark.parametrize("time_constant", [1, 30, 1000, 100_000])
def test_gaussian_weather_has_no_spell(time_constant):
    rng = np.random.default_rng(0)
    columns = [wander(rng, ROWS, time_constant) for _ in range(30)]
    assert not found(columns, [np.ones(ROWS)]).any()


@pytest.mark.parametrize("unit", [1e-12, 1])
def test_a_spell_stays_if_it_is_a_guarded_columns_event(unit):
    table = log(0)
    power, event = raised(table["power"], 1000, 1100), unit * raised(np.zeros(ROWS), 1000, 1100)
    assert found([power], [table["q"]]).any()
    assert not found([power], [table["q"], event]).any()


def test_a_step_test_stays_in_the_fit():
    table = log(0).assign(heater=raised(np.zeros(ROWS), 1000, 1100))
    policy = kl.protect_table(table.eval("power = power + heater"), **ROLES, inputs="heater")
    assert "spell" not in " ".join(policy.notes)
    assert policy.promised_public["power"] > 0.8


def test_spells_stay_if_they_recur_or_last_to_the_end_or_are_all_there_is():
    power, q = log(0).to_numpy().T
    twice = raised(raised(power, 500, 600), 3000, 3100)
    for column in (twice, raised(power, ROWS - 100, ROWS), raised(np.zeros(ROWS), 500, 600)):
        assert not found([column], [q]).any()


def test_the_spells_of_several_columns_share_one_allowance():
    power, q = log(0).to_numpy().T
    columns = [raised(power, start, start + 400) for start in (500, 2000, 500)]
    assert found(columns, [q]).sum(axis=0) == pytest.approx([400, 0, 400], abs=10)


def test_a_change_of_units_is_named_by_its_row():
    table = log(0)
    table["power"] += 20
    table.loc[:9, "q"] = np.nan
    table.loc[1500:, "power"] = 1.8 * table["power"] + 32
    with pytest.warns(DataWarning, match="'power' jumps to a new level in row 1501"):
        policy = kl.protect_table(table, **ROLES)
    assert "new level" in str(policy.notes)


def test_a_step_test_is_no_change_of_sensor():
    table = log(0).assign(heater=np.arange(ROWS) // 2000)
    table["power"] += 20 * table["heater"]
    assert "new level" not in str(kl.protect_table(table, **ROLES, inputs="heater").notes)


@pytest.mark.parametrize("seed", range(20))
def test_drift_is_no_lasting_step(seed):
    rng = np.random.default_rng(seed)
    seasons = rng.uniform(0, 20) * np.tanh(np.linspace(-5, 5, ROWS))
    assert lasting_step(wander(rng, ROWS, rng.choice([3, 3000])) + seasons) is None
