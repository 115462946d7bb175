"""A policy's promise, against attackers that share no code with its search."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import kalmanlab as kl
from engine.tables.attacks import (
    OFFICE,
    attack,
    gaussian_table,
    in_pieces,
    measure,
    r_squared,
    wander,
)
from kalmanlab.doubts import DataWarning
from support import recording

cold_calls = pytest.mark.filterwarnings("ignore:.*stream")


def mean_of_draws(policy, training, later, draws=4, **options):
    """A few days' figures vary with the noise that is drawn; the promise is of their mean."""
    runs = [measure(policy, training, later, seed=seed, **options) for seed in range(draws)]
    return np.mean(runs, axis=0)


@pytest.fixture(scope="module")
def office():
    names = ("datatraining", "datatest")
    training, test = (kl.read_table(recording(f"occupancy/{name}.txt")) for name in names)
    return kl.protect_table(training, **OFFICE, hide=0.8), training, test


@pytest.mark.parametrize("shift", [{}, {"Humidity": 8}, {"CO2": 200}, {"CO2": -100}], ids=str)
def test_the_office_keeps_the_promise(office, shift):
    policy, training, test = office
    shifted = test.assign(**{name: test[name] + amount for name, amount in shift.items()})
    kept, leaked = mean_of_draws(policy, training, shifted, draws=40)
    assert leaked <= 0.2
    assert kept >= policy.public_range["Temperature"][0]


@cold_calls
@pytest.mark.parametrize("piece", [60, 120])
def test_the_office_keeps_it_in_cold_calls(office, piece):
    assert mean_of_draws(*office, draws=40, piece=piece)[1] <= 0.2


@cold_calls
@pytest.mark.parametrize("piece", [60, 120])
def test_cold_calls_hold_against_one_who_skips_each_start(office, piece):
    policy, training, test = office

    def settled(rows, rng):
        """The last quarter of each call, joined by straight lines."""
        seen = in_pieces(policy, rows, piece, rng)
        return seen.iloc[np.arange(len(seen)) % piece >= 0.75 * piece].reindex(seen.index)

    leaks = []
    for rng in map(np.random.default_rng, range(6)):
        old, new = (settled(rows, rng).interpolate().bfill() for rows in (training, test))
        leaks.append(attack(old, training["Occupancy"], new, test["Occupancy"]))
    assert np.mean(leaks) <= 0.3


def test_the_simulated_room_keeps_the_promise(policy, earlier, later):
    kept, leaked = mean_of_draws(policy, earlier, later, draws=2)
    assert leaked <= policy.promised_private["occupancy"] <= 0.2
    assert policy.public_range["temperature"][0] <= kept <= policy.public_range["temperature"][1]


@cold_calls
@pytest.mark.parametrize("piece", [12, 100])
def test_cold_calls_leak_no_more_than_the_promise(policy, earlier, later, piece):
    assert measure(policy, earlier, later, piece=piece)[1] <= 0.2


@pytest.mark.parametrize(
    ("seed", "changes"),
    [
        (0, {}),
        (1, {"private": ["q", "r"]}),
        (2, {"inputs": ["u"]}),
        (3, {"sensors": ["a", "b", "c", "q"]}),
        (4, {"sensors": ["a", "p"], "public": ["p", "b"]}),
    ],
)
def test_on_long_gaussian_logs_the_promise_is_kept_and_close(seed, changes):
    training, later = gaussian_table(seed)[:20_000], gaussian_table(seed, 130_000)[30_000:]
    roles = {"sensors": ["a", "b", "c"], "public": ["p"], "private": ["q"]} | changes
    policy = kl.protect_table(training, **roles, hide=0.7)
    kept, leaked = measure(policy, training, later)
    # The promise's margin is 12%, or more where there is next to no noise.
    assert 0.8 * max(policy.promised_private.values()) <= leaked <= 0.3
    assert kept == pytest.approx(min(policy.promised_public.values()), abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_a_leak_through_roughness_alone_is_closed(seed):
    rng = np.random.default_rng(seed)
    busy = (wander(rng, 15_000, 60) > 0) * 1.0
    level = wander(rng, 15_000, 100) + 0.3 * busy * rng.normal(size=15_000)
    table = pd.DataFrame({"level": level, "busy": busy})
    training, later = table[:10_000], table[10_000:]
    assert attack(training[["level"]], training["busy"], later[["level"]], later["busy"]) > 0.6
    policy = kl.protect_table(training, sensors="level", public="level", private="busy")
    kept, leaked = mean_of_draws(policy, training, later, draws=2)
    assert leaked <= 0.2
    assert kept >= 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_leaks_nothing_is_published_nearly_untouched(seed):
    rng = np.random.default_rng(seed)
    scales = {"a": 200, "b": 20, "q": 20}
    table = pd.DataFrame({name: wander(rng, 9000, each) for name, each in scales.items()})
    policy = kl.protect_table(table[:6000], sensors=["a", "b"], public="a", private="q")
    assert measure(policy, table[:6000], table[6000:])[0] >= 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_cancellation_stays_in_range_when_the_secrets_effect_grows(seed):
    rng = np.random.default_rng(seed)
    q, effect = wander(rng, 18_000, 10), np.repeat([0.8, 0.9], [12_000, 6000])
    table = pd.DataFrame({"total": wander(rng, 18_000, 10) + effect * q, "q": q})
    training, later = table[:12_000], table[12_000:]
    assert attack(training[["total"]], training["q"], later[["total"]], later["q"]) > 0.35
    policy = kl.protect_table(training, sensors=["total", "q"], public="total", private="q")
    kept, leaked = mean_of_draws(policy, training, later, draws=2)
    assert leaked <= policy.private_range["q"][1]
    # Scaling the column and adding noise, with no cancelling, keeps about half at this leak.
    assert kept >= 0.7


def test_an_estimate_leaks_no_more_than_the_true_column():
    rng = np.random.default_rng(0)
    p, q = wander(rng, 15_000, 5), wander(rng, 15_000, 5)
    table = pd.DataFrame({"mixed": p + 0.6 * q, "p": p, "q": q})
    with pytest.warns(DataWarning, match="No useful release"):
        policy = kl.protect_table(
            table[:10_000], sensors="mixed", public="p", private="q", hide=0.5
        )
    assert measure(policy.redesign(0), table[:10_000], table[10_000:])[1] > 0.2
    assert measure(policy, table[:10_000], table[10_000:])[1] < 0.04


def test_a_log_of_a_few_events_promises_nothing():
    rng = np.random.default_rng(0)
    away = np.repeat([0.0, 1, 0, 1, 0], 300)
    table = pd.DataFrame({"power": wander(rng, 1500, 5) - 0.3 * away, "away": away})
    with pytest.warns(DataWarning, match="too short to promise anything of 'away'"):
        policy = kl.protect_table(table, sensors="power", public="power", private="away")
    assert "too short" in policy.warnings[0]


def test_every_range_holds_its_promise_and_meets_its_hide(policy):
    for each in policy.frontier(np.linspace(0, 0.9, 10)):
        low, high = each.private_range["occupancy"]
        assert low <= each.promised_private["occupancy"] <= min(high, 1 - each.hide + 1e-6)
        low, high = each.public_range["temperature"]
        assert low <= each.promised_public["temperature"] <= high


def share_followed(policy, earlier, sensor):
    """How far a lasting shift in a sensor moves the release, both in deviations."""
    season = kl.example_table(days=40, seed=1)
    shift = earlier[sensor].std() / 2
    usual, shifted = (
        policy.apply(rows, seed=0)["temperature"]
        for rows in (season, season.assign(**{sensor: season[sensor] + shift}))
    )
    return (shifted - usual)[-1000:].mean() / (earlier["temperature"].std() / 2)


@pytest.mark.parametrize(("sensor", "expected"), [("temperature", 1), ("humidity", 0)])
def test_a_release_follows_the_season_of_its_own_column_alone(policy, earlier, sensor, expected):
    assert share_followed(policy, earlier, sensor) == pytest.approx(expected, abs=0.05)


def test_the_strictest_release_lets_go_of_the_season(policy, earlier):
    with pytest.warns(DataWarning, match="No useful release"):
        strictest = policy.redesign(policy.tradeoff.hides[-2])
    assert 0 < abs(share_followed(strictest, earlier, "temperature")) < 0.5


def test_the_season_is_remembered_through_an_outage(policy, earlier):
    warm = kl.example_table(days=40, seed=1)
    warm["temperature"] += earlier["temperature"].std()
    broken = warm.copy()
    broken.loc[len(warm) - 700 : len(warm) - 650, "temperature"] = np.nan
    with pytest.warns(DataWarning, match="temperature"):
        after = policy.apply(broken, seed=0)["temperature"]
    error = (after - policy.apply(warm, seed=0)["temperature"])[-100:].mean()
    # Were it forgotten, the level would still lack exp(-600 / 1500) of the shift: two thirds.
    assert abs(error) < 0.1 * earlier["temperature"].std()


def test_one_event_in_a_long_log_promises_nothing():
    table = pd.DataFrame({"power": wander(np.random.default_rng(0), 2000, 5), "alarm": 0.0})
    table.loc[1000, "alarm"] = 1
    with pytest.warns(DataWarning, match="too short to promise anything of 'alarm'"):
        kl.protect_table(table, sensors="power", public="power", private="alarm")


@pytest.mark.parametrize("public", [["temperature", "copy"], ["temperature", "humidity", "heater"]])
def test_several_slow_public_columns_are_each_kept(earlier, later, roles, public):
    training, later = (rows.assign(copy=2 * rows["temperature"]) for rows in (earlier, later))
    sensors = sorted({*roles["sensors"], *public})
    policy = kl.protect_table(training, sensors=sensors, public=public, private="occupancy")
    kept, leaked = measure(policy, training, later)
    assert leaked <= 0.2
    assert kept >= 0.25


def when_loud(series):
    """The log of the mean step, every half hour for a day each way."""
    loud = np.log(series.diff().abs().rolling(13, center=True, min_periods=1).mean() + 1e-4)
    shifted = pd.concat([loud.shift(lag) for lag in range(-288, 289, 6)], axis=1)
    return shifted.fillna(loud.mean()).to_numpy()


@pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")
def test_a_rooms_sound_level_does_not_give_its_routine_away():
    public, private = "sound_pressure_level", "occupant_presence"
    sensors = [public, "air_temperature", "illuminance", "indoor_co2", "lighting_energy"]
    table = pd.read_csv(recording("robod/combined_Room3.csv"))[[*sensors, private]].ffill()
    blocks = table[:5568], table[5568:]
    policy = kl.protect_table(blocks[0], sensors=sensors, public=public, private=private)

    def leak(old, new):
        model = Ridge(0.1 * len(old)).fit(when_loud(old[public]), blocks[0][private])
        guess = model.predict(when_loud(new[public])).clip(0, 1)
        return r_squared(guess, blocks[1][private], blocks[0][private])

    rng = np.random.default_rng(0)
    assert leak(*blocks) > 0.3
    draws = [[policy.apply(rows, seed=rng) for rows in blocks] for _ in range(10)]
    assert np.mean([leak(*each) for each in draws]) <= 0.2
