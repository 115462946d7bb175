import dataclasses
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import gaussian_table, measure, r_squared


def test_the_release_is_the_time_and_the_public_columns_and_needs_only_sensors(policy, later):
    released = policy.apply(later, seed=1)
    assert list(released) == ["time", "temperature"]
    assert released["time"].equals(later["time"])
    assert not released.attrs
    assert released.equals(policy.apply(later[["time", *policy.sensors][::-1]], seed=1))
    assert list(policy.apply(later[list(policy.sensors)])) == ["temperature"]


def test_noise_is_fresh_unless_seeded(policy, later):
    assert not policy.apply(later).equals(policy.apply(later))


def test_later_rows_do_not_change_earlier_estimates(earlier, later, roles):
    policy = kl.protect_table(earlier, **roles, inputs=["heater"])
    later = later[:400].assign(light=later["light"].mask(later.index % 50 == 0))
    whole, start = (policy.apply(rows, seed=2)["temperature"] for rows in (later, later[:230]))
    np.testing.assert_allclose(whole[:230], start, rtol=1e-9)


def test_units_do_not_matter(policy, earlier, later, roles):
    def converted(table):
        return table.assign(temperature=1.8 * table["temperature"] + 32, co2=table["co2"] * 1e-9)

    other = kl.protect_table(converted(earlier), **roles).apply(converted(later), seed=0)
    expected = 1.8 * policy.apply(later, seed=0)["temperature"] + 32
    np.testing.assert_allclose(other["temperature"][300:], expected[300:], atol=0.05)


def test_more_privacy_costs_more_accuracy(earlier, later, roles):
    fitted = kl.fit_table(earlier, **roles)
    policies = fitted.frontier([0, 0.7, 0.9, 1])
    kept = [policy.promised_public["temperature"] for policy in policies]
    assert kept == sorted(kept, reverse=True)
    assert all(p.promised_private["occupancy"] <= 1 - p.hide + 1e-6 for p in policies)
    np.testing.assert_allclose(
        policies[0].apply(later)["temperature"], later["temperature"], atol=0.02
    )
    for silent in (fitted, policies[-1]):
        np.testing.assert_allclose(
            silent.apply(later)["temperature"], earlier["temperature"].mean()
        )


def test_scattered_missing_cells_cost_little(earlier, later, roles):
    rng = np.random.default_rng(0)

    def holed(table, names):
        return table.assign(**{n: table[n].mask(rng.random(len(table)) < 0.03) for n in names})

    policy = kl.protect_table(holed(earlier, list(earlier)[1:]), **roles, inputs="heater")
    assert "skipped" in policy.notes[0]
    estimate = policy.apply(holed(later, [*roles["sensors"], "heater"]), seed=0)["temperature"]
    assert estimate.notna().all()
    kept = r_squared(estimate, later["temperature"], earlier["temperature"])
    whole = kl.protect_table(earlier, **roles, inputs="heater").apply(later, seed=0)["temperature"]
    assert kept > r_squared(whole, later["temperature"], earlier["temperature"]) - 0.05


def test_a_private_column_that_is_logged_less_often(earlier, later, roles):
    sparse = earlier.assign(occupancy=earlier["occupancy"].where(earlier.index % 3 == 0))
    policy = kl.protect_table(sparse, **roles)
    assert "held" in policy.notes[1]
    assert measure(policy, earlier, later)[1] <= 0.2


def test_without_the_sensors_that_cancel_it_the_private_column_does_not_leak(
    policy, earlier, later
):
    blind = [t.assign(light=np.nan, co2=np.nan, humidity=np.nan)[:1500] for t in (earlier, later)]
    with pytest.warns(UserWarning, match="mere forecasts"):
        kept, leaked = measure(policy, *blind)
    assert np.isfinite(kept)
    assert leaked < 0.2


def test_a_forecast_is_as_rough_as_the_rest():
    table = gaussian_table(0, 6000)
    policy = kl.protect_table(table, sensors="p", public="p", private="q", hide=0.9)
    outage = (table.index >= 1000) & (table.index < 2000)
    estimate = policy.apply(table.assign(p=table["p"].mask(outage)), seed=0)["p"]
    assert estimate[outage].diff().std() > 0.5 * estimate[~outage].diff().std()


def test_constant_and_duplicate_columns_change_nothing(policy, earlier, later, roles):
    def padded(table, level):
        return table.assign(copy=2 * table["light"], stuck=level, off=0.0)

    sensors = [*roles["sensors"], "copy", "stuck"]
    other = kl.protect_table(padded(earlier, 0.1), **roles | {"sensors": sensors}, inputs="off")
    assert "'stuck', 'off'" in other.notes[0]
    found = measure(other, padded(earlier, 0.1), padded(later, 7.0))
    assert found == pytest.approx(measure(policy, earlier, later), abs=0.03)


@pytest.mark.parametrize("original", ["light", "temperature"])
def test_of_a_sensor_in_two_units_only_one_is_read(earlier, original):
    table, sensors = (
        earlier.assign(copy=32 - 1.8 * earlier[original]),
        ["copy", "light", "temperature"],
    )
    policy = kl.protect_table(table, sensors=sensors, public="temperature", private="occupancy")
    reads = dict(zip(sensors, policy._pipeline.rule.reads, strict=True))
    assert reads["temperature"]
    assert reads["copy"] != reads[original]


def test_many_sensors_are_thinned_to_the_telling_ones(earlier, roles):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(earlier), 150)))
    table = pd.concat([noise, earlier], axis=1)
    policy = kl.fit_table(table, **roles | {"sensors": [*range(150), *roles["sensors"]]})
    assert len(policy.sensors) == 24
    assert {"temperature", "light"} <= set(policy.sensors)


def test_the_model_is_stable_and_keeps_the_variance_of_a_trend():
    ramp = np.arange(500.0)
    table = pd.DataFrame({"a": ramp + np.cos(ramp), "q": ramp**2})
    release = kl.fit_table(table, sensors="a", public="a", private="q").release
    assert np.abs(release.system.poles()).max() < 1
    assert release.private_variance == pytest.approx(1, abs=1e-5)


def test_a_gap_in_time_is_not_learned_as_a_step(earlier, roles):
    policy = kl.fit_table(earlier.drop(range(1000, 1100)), **roles)
    assert "skipped 1 step " in policy.notes[0]
    assert policy.release.system.dt == 300


def test_a_private_time_column_is_not_passed_through(earlier, roles):
    table = earlier.drop(columns="time").assign(hours=earlier["occupancy"].cumsum())
    policy = kl.protect_table(table, **roles | {"private": ["hours"]})
    assert list(policy.apply(table)) == ["temperature"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hide": 1.1}, "hide is 1.1"),
        ({"sensors": []}, "sensors is empty"),
        ({"sensors": ["co2", "co2"]}, "'co2' twice"),
        ({"sensors": ["CO2"]}, "no columns named 'CO2'.*'co2'"),
        ({"sensors": ["time"]}, "'time' holds datetime"),
        ({"sensors": ["spoiled"]}, "'spoiled' has 'ERR' in row 6"),
        ({"sensors": ["empty"]}, "'empty' has 4,000 empty cells"),
        ({"private": ["temperature"]}, "both public and private"),
        ({"inputs": ["light"]}, "both inputs and sensors"),
        ({"private": ["stuck"]}, "'stuck' is constant"),
        ({"public": ["vacancy"]}, "too entangled"),
        ({"inputs": ["vacancy"]}, "inputs alone explain"),
        ({"public": list(range(20))}, "21 columns; the limit is 16"),
    ],
)
def test_bad_roles_are_named(earlier, roles, changes, message):
    table = earlier.assign(
        spoiled=earlier["co2"].astype(object).mask(earlier.index == 5, "ERR"),
        empty=np.nan,
        stuck=1,
        vacancy=1 - earlier["occupancy"],
    )
    with pytest.raises(ValueError, match=message):
        kl.protect_table(table, **roles | changes)


def test_bad_tables_are_named(earlier, roles):
    for table, message in [
        (earlier[:20], "need at least 50"),
        (earlier[:1], "need at least 50"),
        (earlier[:0], "no rows"),
        (earlier[::-1], "backwards"),
        (earlier.to_numpy(), "expected a DataFrame"),
    ]:
        with pytest.raises(ValueError, match=message):
            kl.protect_table(table, **roles)


def test_a_policy_is_defined_by_its_fields_and_holds_no_rows(policy, log, later, roles):
    fields = {field.name: getattr(policy, field.name) for field in dataclasses.fields(policy)}
    plain = {
        name: np.asarray(value).tolist() if isinstance(value, tuple | np.ndarray) else value
        for name, value in fields.items()
    }
    for copy in (kl.Policy(**plain), pickle.loads(pickle.dumps(policy))):
        assert copy.apply(later, seed=3).equals(policy.apply(later, seed=3))
        assert not copy.center.flags.writeable
    sizes = [len(pickle.dumps(kl.fit_table(rows, **roles))) for rows in (log[:4000], log)]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    "changes",
    [
        {"release": None},
        {"sensors": ("light",)},
        {"center": [0.0]},
        {"scale": np.zeros(5)},
        {"response": np.zeros((1, 5, 1))},
        {"hide": "most"},
        {"time": "occupancy"},
        {"notes": [1]},
        {"dt": 0},
        {"dated": "yes"},
        {"limits": [0, 1]},
        {"substitutes": [0, 1]},
        {"design": 10_000},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_malformed_policy_is_refused(policy, changes):
    with pytest.raises(ValueError, match=r"expected|names give"):
        dataclasses.replace(policy, **changes)


@pytest.mark.parametrize("name", ["time_constants", "warm_up"])
def test_malformed_designs_are_refused(policy, name):
    values = getattr(policy.tradeoff, name)
    for wrong in (values[1:], -values, np.nan * values):
        with pytest.raises(ValueError, match=name):
            dataclasses.replace(policy.tradeoff, **{name: wrong})


def test_progress_rises_to_one(policy, earlier, later, roles):
    for job in (
        lambda report: kl.protect_table(earlier, **roles, progress=report),
        lambda report: policy.apply(later, progress=report),
        lambda report: policy.frontier([0.7, 1], progress=report),
    ):
        job((seen := []).append)
        assert seen == sorted(seen)
        assert seen[-1] == 1


def test_a_release_that_is_put_in_place_is_the_one_published(policy, later):
    model = policy.release
    raw = kl.raw_release(model.system, public=model.public, private=model.private)
    swapped = kl.storage.from_json(kl.storage.to_json(replace(policy, release=raw, hide=0)))
    assert swapped.promised_public["temperature"] == pytest.approx(1, abs=1e-3)
    assert np.abs(swapped.apply(later, seed=0).temperature - later.temperature).max() < 0.05
