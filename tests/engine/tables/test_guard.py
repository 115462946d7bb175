"""Dead, stuck and absurd readings are named and not used, in training and afterwards."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kalmanlab as kl
from kalmanlab.doubts import collected_doubts
from kalmanlab.storage import to_json
from kalmanlab.tables.bridges import learn_bridges
from kalmanlab.tables.publishing.faults import Faults
from kalmanlab.tables.publishing.guard import Guard, learn_limits
from kalmanlab.tables.wild import wild_cells
from support import recording

pytestmark = pytest.mark.filterwarnings("error::kalmanlab.DataWarning")


def with_cells(table, name, rows, value):
    column = table[name].to_numpy(float, copy=True)
    column[rows] = value
    return table.assign(**{name: column})


def quietly(policy, table):
    with collected_doubts():
        return policy.apply(table, seed=0)


def found(released):
    return {(each["fault"], each["column"]): each["rows"] for each in released.attrs["faults"]}


@pytest.mark.parametrize("value", [-9999, 3.4e38, np.inf, -np.inf, 1e308])
@pytest.mark.parametrize("name", ["temperature", "co2", "heater"])
def test_a_spike_is_named_and_counts_as_a_missing_cell(driven, later, name, value):
    with pytest.warns(kl.DataWarning, match=f"'{name}' is far outside .* row 701,"):
        released = driven.apply(with_cells(later, name, 700, value), seed=0)
    assert found(released) == {("out of range", name): [[700, 701]]}
    assert released.equals(driven.apply(with_cells(later, name, 700, np.nan), seed=0))
    assert_allclose(released["temperature"], quietly(driven, later)["temperature"], atol=0.5)


def test_so_it_does_in_format_1(format_1, later):
    released = quietly(format_1, with_cells(later, "co2", 700, -9999))
    assert found(released)["out of range", "co2"] == [[700, 701]]
    assert released.equals(quietly(format_1, with_cells(later, "co2", 700, np.nan)))


@pytest.mark.parametrize(
    ("fault", "value"), [("dead", np.nan), ("stuck", 612.5), ("out of range", -9999)]
)
def test_while_a_sensor_is_down_the_others_do_not_show_through(driven, later, fault, value):
    broken = with_cells(later, "co2", slice(500, 1000), value)
    released = quietly(driven, broken)
    assert found(released)[fault, "co2"] == [[500, 1000]]
    assert "'co2'" in released.attrs["warnings"][0]
    assert "rows 501 to 1000" in released.attrs["warnings"][0]
    assert list(released) == ["time", "temperature"]
    ((first, stop),) = found(released)["fallback", None]
    believed = driven.limits.longest_run[driven.sensors.index("co2")] if fault == "stuck" else 0
    assert first == 500 + believed + 10
    assert stop == 1000

    warmer = with_cells(
        broken, "temperature", slice(first, 990), later["temperature"][first:990] + 2
    )
    assert quietly(driven, warmer).equals(released)
    healthy = quietly(driven, later)["temperature"]
    assert np.abs(released["temperature"] - healthy)[-300:].mean() < 0.1 * healthy.std()


def test_format_1_notices_a_stuck_sensor_too(format_1, later):
    released = quietly(format_1, with_cells(later, "co2", slice(500, 1500), 612.5))
    assert found(released)["stuck", "co2"] == [[500, 1500]]


@pytest.mark.parametrize(("seconds", "rows"), [(1, 300), (60, 1440), (3600, 300)])
def test_in_format_1_a_sensor_may_stand_still_for_a_day(format_1, later, seconds, rows):
    release = replace(format_1.release, system=replace(format_1.release.system, dt=seconds))
    policy = replace(format_1, release=release, time=None)
    for length in (rows, rows + 1):
        table = with_cells(later.drop(columns="time"), "co2", slice(100, 100 + length), 612.5)
        assert bool(quietly(policy, table).attrs) == (length > rows)


def test_a_lamp_may_be_off_for_a_week_but_not_for_ever(driven, log):
    assert not driven.apply(with_cells(log, "light", slice(100, 100 + 7 * 288), 0)).attrs
    assert ("stuck", "light") in found(quietly(driven, log.assign(light=0.0)))


def faults_after(training, later, seconds):
    assert not wild_cells(training).any()
    names = tuple(range(later.shape[1]))
    limits = learn_limits(training, seconds, learn_bridges(training))
    guard = Guard(names, limits, np.ones(len(names), bool))
    guard.run(guard.start(), later, np.arange(len(later)), faults := Faults())
    return faults.records()


@pytest.mark.parametrize("seed", range(4))
def test_healthy_simulated_months_raise_no_doubt(seed):
    values = kl.example_table(days=90, seed=seed).drop(columns="time").to_numpy()
    assert faults_after(values[:2016], values[2016:], 300) == []


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    ("name", "columns", "seconds"),
    [
        ("occupancy/datatraining.txt", "Temperature|Humidity|Light|CO2", 60),
        ("robod/combined_Room3.csv", "^(air_temp|indoor_(rel|co2)|illum|sound|lighting|plug)", 300),
        ("room/Occupancy_Estimation.csv", "^S[12]_|CO2$|PIR", 30),
        ("household/household_power_consumption.csv", "active_power|sub_metering", 60),
    ],
)
def test_nor_do_healthy_real_weeks(name, columns, seconds, timed):
    table = pd.read_csv(recording(name), na_values="?").filter(regex=columns)
    values = table.ffill().bfill().to_numpy(float)
    assert faults_after(*np.array_split(values, 2), seconds if timed else None) == []


@pytest.mark.parametrize(
    ("name", "value"), [("occupancy", 255), ("temperature", -9999), ("co2", 3.4e38), ("heater", 99)]
)
def test_a_wild_training_cell_is_named_and_steers_nothing(earlier, roles, name, value):
    def fitted(cell):
        return kl.fit_table(with_cells(earlier[:900], name, 77, cell), **roles, inputs="heater")

    with pytest.warns(kl.DataWarning, match=f"'{name}' has 1 wild cell.* in row 78") as caught:
        policy = fitted(value)
    assert str(caught[0].message) == policy.notes[0]
    assert to_json(kl.Policy(**vars(policy) | {"notes": policy.notes[1:]})) == to_json(
        fitted(np.nan)
    )


def columns():
    rng = np.random.default_rng(0)
    return {
        "normal": rng.normal(20, 2, 4000),
        "skewed": rng.exponential(1, 4000),
        "switch": 1.0 * (rng.random(4000) < 0.3),
        "rare switch": 1.0 * (rng.random(4000) < 0.001),
        "mostly empty room": rng.choice(4, 4000, p=[0.94, 0.03, 0.02, 0.01]).astype(float),
        "off, standby or on": rng.choice([0.0, 1, 2000], 4000),
    }


@pytest.mark.parametrize("kind", columns())
@pytest.mark.parametrize(
    "cells", [[], [65_535], [-99_999, 1e6, 3.4e38], [-999_999] * 600], ids=lambda c: str(len(c))
)
def test_exactly_the_planted_cells_are_wild(kind, cells):
    column = np.append(columns()[kind], cells)
    assert_array_equal(np.flatnonzero(wild_cells(column)), 4000 + np.arange(len(cells)))


def test_a_small_code_in_a_column_that_mostly_rests():
    assert wild_cells(np.append(columns()["mostly empty room"], 255)).sum() == 1
