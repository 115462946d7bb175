"""Nuisance signals in a release, against attackers who are told just what to subtract."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kalmanlab as kl
from engine.tables.attacks import attack, r_squared, wander
from kalmanlab.doubts import DataWarning
from kalmanlab.tables.nuisance.jumps import without_jumps
from kalmanlab.tables.nuisance.removal import SideInformation, without_nuisance
from kalmanlab.tables.wall_clock import clock_features, table_seconds

TRAINING, ROWS, DAY = 8064, 16_128, 288
STEP = np.arange(ROWS)
TIMES = pd.date_range("2024-03-04", periods=ROWS, freq="5min")
NO_INPUTS = np.empty((ROWS, 0))


def switched(rng, levels, lasting=30, rows=ROWS):
    return rng.choice(levels, rows)[np.cumsum(rng.random(rows) < 1 / lasting)]


def by_level(labels):
    return pd.get_dummies(labels).to_numpy(float)


# Each gives the nuisance, the terms that it is a sum of, and what else the table holds.
def fan(rng):
    """Its power goes as the cube of its speed."""
    speed = switched(rng, np.linspace(0, 1, 11))
    return 25 * speed**3, by_level(speed), {"speed": speed}


def mode(rng):
    """Off, heat or cool, in a code whose order means nothing. The room follows slowly."""
    code = switched(rng, [0, 1, 2])
    terms = lfilter([0.2], [1, -0.8], by_level(code), axis=0)
    return terms @ [0, 8, -2], terms, {"code": code}


def valve(rng):
    opening, supply = wander(rng, ROWS, 30), wander(rng, ROWS, 30)
    terms = (opening * supply)[:, None]
    return 4 * terms[:, 0], terms, {"opening": opening, "supply": supply}


def schedule(rng):
    """The same on each working day."""
    slot = np.where(TIMES.dayofweek < 5, STEP % DAY, DAY)
    return switched(rng, [0, 3, 6, 9], 20, DAY + 1)[slot], by_level(slot), {"time": TIMES}


def machine(rng):
    """Its cycle has nothing to do with the day, and the log has no times."""
    return 4 * np.cumsum(rng.normal(size=331) / 9)[STEP % 331], by_level(STEP % 331), {}


def loads(rng):
    on = np.column_stack([switched(rng, [0.0, 1], 60) for _ in range(3)])
    return on @ [7, 16, 37], on, {}


@cache
def case(kind):
    rng = np.random.default_rng(0)
    nuisance, terms, others = kind(rng)
    busy = switched(rng, [0.0, 0, 1], 25)
    table = pd.DataFrame(
        others | {"x": nuisance + busy + 0.25 * wander(rng, ROWS, 10), "busy": busy}
    )
    inputs = [name for name in others if name != "time"]
    policy = kl.protect_table(
        table[:TRAINING], sensors="x", public="x", private="busy", inputs=inputs
    )
    return table, terms, policy


def stripped_attack(x, terms, busy):
    terms = np.column_stack([np.ones(ROWS), terms])
    left = pd.DataFrame(x - terms @ np.linalg.lstsq(terms, x)[0])
    return attack(left[:TRAINING], busy[:TRAINING], left[TRAINING:], busy[TRAINING:])


NUISANCES = pytest.mark.parametrize("kind", [fan, mode, valve, schedule, machine, loads])


@NUISANCES
def test_the_promise_holds_without_the_nuisance_which_is_still_published(kind):
    table, terms, policy = case(kind)
    assert stripped_attack(table["x"], terms, table["busy"]) > 0.8
    draws = [policy.apply(table, seed=seed)["x"] for seed in range(6)]
    assert np.mean([stripped_attack(x, terms, table["busy"]) for x in draws]) <= 0.2
    assert r_squared(draws[0][TRAINING:], table["x"][TRAINING:], table["x"][:TRAINING]) > 0.8


@NUISANCES
def test_an_audit_takes_the_nuisance_off_too(kind):
    """A load's exact size is not learned, so a jump takes its own row's step with it."""
    table, terms, policy = case(kind)
    x = table["x"]
    if kind is loads:
        x, terms = x.diff().where(~np.diff(terms, axis=0, prepend=2).any(axis=1), 0), NO_INPUTS
        x = x.cumsum()
    audit = kl.audit_table(
        policy.redesign(0), table[:TRAINING], table[TRAINING:], rivals=False, seed=0
    )
    assert audit.worst >= 0.8 * stripped_attack(x, terms, table["busy"])


def drift(rng):
    """Nothing to subtract."""
    return wander(rng, ROWS, 30), NO_INPUTS, {}


def pump(rng):
    """Another cycle than the machine's."""
    return 4 * np.cumsum(rng.normal(size=173) / 6)[STEP % 173], by_level(STEP % 173), {}


def filtered(nuisance):
    """What a release's running means can make of it."""
    return np.column_stack(
        [lfilter([1 / k], [1, 1 / k - 1], nuisance - nuisance.mean()) for k in 3 ** np.arange(8)]
    )


@pytest.mark.parametrize(
    ("kind", "beside"), [(loads, drift), (loads, pump), (machine, schedule), (machine, pump)]
)
def test_a_nuisance_is_found_whatever_another_public_column_holds(kind, beside):
    rng = np.random.default_rng(0)
    (nuisance, _, _), (other, _, times) = kind(rng), beside(rng)
    busy = switched(rng, [0.0, 0, 1], 25)
    x, y = nuisance + busy + 0.25 * wander(rng, ROWS, 10), other + 0.2 * wander(rng, ROWS, 5)
    table, both = pd.DataFrame(times | {"x": x, "y": y, "busy": busy}), ["x", "y"]
    earlier, later, terms = table[:TRAINING], table[TRAINING:], filtered(nuisance)
    policy = kl.protect_table(earlier, sensors=both, public=both, private="busy")
    draws = [policy.apply(table, seed=seed)["x"] for seed in range(4)]
    assert np.mean([stripped_attack(each, terms, table["busy"]) for each in draws]) <= 0.2
    audit = kl.audit_table(policy.redesign(0), earlier, later, rivals=False, draws=1, seed=0)
    assert audit.worst > 0.5


@pytest.mark.parametrize("loads_in_b", [0, 1])
def test_jumps_do_not_cover_a_secret_in_a_difference_of_two_meters(loads_in_b):
    rng = np.random.default_rng(0)
    shared, busy = 3 * wander(rng, ROWS, 30), switched(rng, [0.0, 0, 1], 25)
    a = 10 * loads(rng)[0] + shared + busy + 0.1 * wander(rng, ROWS, 10)
    table = pd.DataFrame({"a": a, "b": 10 * loads_in_b * loads(rng)[0] + shared, "busy": busy})

    def leaked(meters):
        steps = meters.diff().fillna(0)
        left = (steps["a"] - steps["b"]).where(steps.abs().max(axis=1) < 20, 0).cumsum()
        left -= left.rolling(301, center=True, min_periods=1).mean()
        return stripped_attack(left, NO_INPUTS, table["busy"])

    both = ["a", "b"]
    policy = kl.protect_table(table[:TRAINING], sensors=both, public=both, private="busy")
    assert leaked(table[both]) > 0.5
    assert leaked(policy.apply(table, seed=0)) <= 0.2
    assert kl.audit_series(table[both], busy).worst > 0.5


@pytest.mark.parametrize("seed", range(2))
def test_jumps_that_cancel_between_columns_do_not_lower_the_promise(seed):
    rng = np.random.default_rng(seed)
    shared = 15 * switched(rng, [0.0, 1], 60) + 0.8 * wander(rng, ROWS, 30)
    swing, busy = 15 * wander(rng, ROWS, 2), switched(rng, [0.0, 0, 1], 25)
    table = pd.DataFrame({"a": shared + busy, "b": shared + swing, "c": swing, "busy": busy})
    three = ["a", "b", "c"]
    policy = kl.protect_table(table[:TRAINING], sensors=three, public=three, private="busy", hide=0)
    assert policy.promised_private["busy"] > 0.8  # a - b + c is the secret itself


def test_two_cycles_in_one_column_are_both_taken_out():
    rng = np.random.default_rng(0)
    own = 0.3 * rng.normal(size=ROWS)
    x = own + machine(rng)[0] + pump(rng)[0]
    found = without_nuisance(x[:, None], 1, SideInformation(NO_INPUTS))[-1]
    # The error of as many means as the two have phases.
    assert np.std(found.columns[:, 0] - own) < 1.5 * 0.3 * np.sqrt((331 + 173) / ROWS)


def test_jumps_are_dropped_only_from_the_columns_that_share_them():
    rng = np.random.default_rng(0)
    load, calm = loads(rng)[0], wander(rng, ROWS, 30)
    series = np.column_stack([calm, load + 0.1 * calm, 0.01 * calm - load])
    left = without_jumps(series, 2, lambda column: 1 / (1 + column.var(axis=0)))
    np.testing.assert_allclose(left[:, 0], calm - calm.mean(), atol=1e-9)
    assert np.abs(np.diff(left[:, 1:], axis=0)).max() < 0.2


def test_an_audit_of_a_series_says_that_it_took_the_nuisance_off():
    table, terms, _ = case(schedule)
    x = table["x"] + 0.4 * wander(np.random.default_rng(1), ROWS, 10)
    found = kl.audit_series(x, table["busy"], time=table["time"]).private["busy"].release
    assert found.best >= 0.8 * stripped_attack(x, terms, table["busy"])
    assert "after taking out" in found.attacker


def test_a_nuisance_that_gives_a_routine_away_is_hidden_as_well():
    table, terms, _ = case(schedule)
    rng = np.random.default_rng(1)
    heated = (table["x"].groupby(terms.argmax(axis=1)).transform("mean") > 5) * 1.0
    busy = pd.Series(np.where(switched(rng, [0, 1]), heated, table["busy"]))
    table = table.assign(x=table["x"] - table["busy"] + busy, busy=busy)
    policy = kl.protect_table(table[:TRAINING], sensors="x", public="x", private="busy")
    draws = [policy.apply(table, seed=seed)["x"] for seed in range(6)]
    for known in (terms, NO_INPUTS):
        assert stripped_attack(table["x"], known, busy) > 0.3
        assert np.mean([stripped_attack(x, known, busy) for x in draws]) <= 0.2


def office_hours(rng):
    """For three quarters of the time, or else at random."""
    usual = (TIMES.hour >= 9) & (TIMES.hour < 17)
    return pd.Series(np.where(switched(rng, [0, 0, 0, 1]), switched(rng, [0.0, 1]), usual))


@pytest.mark.parametrize("kind", [valve, loads])
def test_a_routine_under_another_nuisance_is_hidden_and_audited(kind):
    rng = np.random.default_rng(2)
    (nuisance, terms, inputs), busy = kind(rng), office_hours(rng)
    x = nuisance + busy + 0.25 * wander(rng, ROWS, 10)
    table = pd.DataFrame(inputs | {"time": TIMES, "x": x, "busy": busy})
    earlier, later = table[:TRAINING], table[TRAINING:]
    policy = kl.protect_table(earlier, sensors="x", public="x", private="busy", inputs=[*inputs])
    draws = [policy.apply(table, seed=seed)["x"] for seed in range(6)]
    assert np.mean([stripped_attack(x, terms, busy) for x in draws]) <= 0.2
    assert kl.audit_table(policy.redesign(0), earlier, later, rivals=False, seed=0).worst > 0.5


def test_a_schedule_that_stops_does_not_tell_an_audit_the_time():
    rng = np.random.default_rng(0)
    x = switched(rng, [0, 3, 6], 20, DAY)[STEP % DAY] * (STEP < 8 * DAY)
    found = kl.audit_series(x, office_hours(rng).to_numpy(), time=TIMES).private["private"]
    assert found.release.best < found.clock_alone * 8 * DAY / ROWS + 0.05


def test_an_input_that_hums_with_the_secret_is_named():
    rng = np.random.default_rng(0)
    busy = switched(rng, [0.0, 1])
    calm = pd.DataFrame({"x": busy + wander(rng, ROWS, 30), "busy": busy})[:TRAINING]
    roles = {"sensors": "x", "public": "x", "private": "busy", "inputs": "u"}
    drift, hum = wander(rng, TRAINING, 300), 0.3 * rng.normal(size=TRAINING)
    assert not kl.protect_table(calm.assign(u=drift + hum), **roles).warnings
    with pytest.warns(DataWarning, match="The inputs alone give an attack on 'busy'"):
        policy = kl.protect_table(calm.assign(u=drift + hum * calm["busy"]), **roles)
    assert policy.private_range["busy"][1] > 0.7


def test_what_an_input_tells_along_a_curve_cannot_be_hidden():
    rng = np.random.default_rng(0)
    u = wander(rng, ROWS, 5)
    secret = u**2 / np.sqrt(2) + wander(rng, ROWS, 5)  # half of it, and uncorrelated with u
    table = pd.DataFrame({"u": u, "secret": secret, "x": secret + wander(rng, ROWS, 5)})
    policy = kl.fit_table(table, sensors="x", public="x", private="secret", inputs="u")
    assert policy.highest_hide == pytest.approx(0.5, abs=0.06)
    with pytest.raises(ValueError, match="inputs alone explain"):
        policy.redesign(0.8)


def test_a_schedule_follows_the_wall_clock_through_summer_time_gaps_and_a_trend():
    rng = np.random.default_rng(0)
    times = TIMES.tz_localize("UTC").tz_convert("Europe/Berlin")
    own = 0.3 * rng.normal(size=ROWS) + STEP / 2000
    x = own + rng.normal(size=24)[times.hour]
    kept = switched(rng, [True] * 9 + [False], 100)
    clock = clock_features(table_seconds([pd.DataFrame({"time": times[kept]})], "time"))
    found = without_nuisance(x[kept, None], 1, SideInformation(NO_INPUTS[kept], clock))[-1]
    # The error of a mean over some fifty days.
    assert np.std(found.columns[:, 0] - own[kept]) < 1.5 * 0.3 / np.sqrt(50)


@pytest.mark.parametrize("seed", range(8))
def test_no_nuisance_is_found_where_there_is_none(seed):
    rng = np.random.default_rng(seed)
    x, u = (wander(rng, ROWS, rng.choice([2, 30, 300]))[:, None] for _ in range(2))
    clock = clock_features(table_seconds([pd.DataFrame({"time": TIMES})], "time"))
    assert [layer.changed for layer in without_nuisance(x, 1, SideInformation(u, clock))] == [False]
    assert without_jumps(x, 1, lambda _: pytest.fail("a Gaussian series has no jumps")) is None


@pytest.mark.parametrize("index", [[STEP // DAY, STEP % DAY], STEP.astype(str), STEP / 2])
def test_any_index_or_unused_column_will_do(index):
    table = case(loads)[0].set_index(index)[:600].assign(packet=b"\xff")
    policy = kl.protect_table(table[:400], sensors="x", public="x", private="busy")
    audit = kl.audit_table(policy, table[:400], table[400:], rivals=False, seed=0)
    assert audit.private["busy"].clock_alone is None
