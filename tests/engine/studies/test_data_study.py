import gc
import html
import json
import re
import runpy
import weakref

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.storage import to_json
from kalmanlab.studies import DataStudy
from kalmanlab.studies.base import Study
from kalmanlab.studies.data import findings, responses, steps
from kalmanlab.studies.data.advice import on_a_poor_fit
from kalmanlab.studies.data.roles import carried_roles, guess_roles
from kalmanlab.studies.data.sources import read_saved, read_upload
from support import recording

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
NARROW = ["time", "temperature", "light", "occupancy"]  # which is quicker to search and to audit
DRAWS = 20


def lag_table(rows=1200, seed=0):
    """y follows u with a time constant of five rows, at a step of one minute."""
    run = kl.simulate(kl.System(A=np.exp(-0.2), B=1, C=1, Q=1e-4, R=1e-3), rows, seed=seed)
    time = pd.date_range("2025-01-01", periods=rows, freq="min")
    return pd.DataFrame({"time": time, "a": run.u[:, 0], "b": run.y[:, 0]})


@pytest.fixture(scope="module")
def office():
    return DataStudy(table=kl.example_table(days=6, seed=5)[[*NARROW, "heater"]])


def assert_keeps_its_public_promise(releases, true, study):
    """One draw of slow noise is too few to judge by. R² is about the training mean."""
    spread = np.mean((true - study.split[0].temperature.mean()) ** 2)
    errors = np.mean([(each.to_numpy() - true.to_numpy()) ** 2 for each in releases])
    low, high = study.policy.public_range["temperature"]
    assert low <= 1 - errors / spread <= high


@pytest.fixture(scope="module", params=range(3))
def example(request):
    return DataStudy(seed=request.param)


def test_the_office_example_hides_the_occupants(example):
    assert example.verdict.private["occupancy"].public_alone.best > 0.6
    assert example.verdict.worst <= example.target == 0.2


def test_the_office_example_keeps_the_accuracy_that_it_promises(example):
    study = example
    later = study.split[1]
    releases = [study.policy.apply(study.recording, seed=draw) for draw in range(DRAWS)]
    held_out = [each.temperature[-len(later) :] for each in releases]
    assert_keeps_its_public_promise(held_out, later.temperature, study)


@pytest.mark.parametrize("seed", range(3))
def test_the_drive_example_has_three_states_and_a_smaller_model_loses(seed):
    study = DataStudy(example="drive", other_order=1, seed=seed)
    assert (study.fit.order, study.protecting) == (3, False)
    assert study.validation.simulation_fit.min() > 90 > study.other_validation.simulation_fit.max()


def test_the_dryer_is_identified_with_no_choice_made():
    study = DataStudy(table=kl.read_table(recording("daisy/dryer.dat")))
    assert study.validation.simulation_fit[0] >= 84


def test_time_constants_are_in_the_files_units():
    table = lag_table()
    assert responses.pole_rows(DataStudy(table=table))[1][1].endswith(" min")
    for time, expected in ((table.time, 5), (np.arange(1200) * 0.5, 2.5)):
        text = responses.pole_rows(DataStudy(table=table.assign(time=time)))[1][1]
        assert float(text.split()[0]) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        ("a b", "input output"),
        ("a", "output"),
        ("T1 T2 Q1", "output output input"),
        ("u1 u2", "input output"),
        ("CO2 Temperature Occupancy", "output public private"),
    ],
)
def test_roles_are_guessed(names, roles):
    names = names.split()
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9, len(names))), columns=names)
    guessed = guess_roles(table.assign(stuck=1.0, words="x"), None)
    assert guessed == dict(zip(names, roles.split(), strict=True)) | {"stuck": "unused"}


def test_an_examples_roles_are_in_its_settings_and_a_tables_are_not():
    study = DataStudy()
    study.assign({"light": "unused", "co2": "private sensor"})
    assert DataStudy(**study.settings()).column_roles == study.column_roles
    assert study.outputs == ["temperature", "humidity", "co2"]
    own = DataStudy(table=lag_table())
    own.assign({"a": "unused"})
    assert (own.inputs, own.settings()) == ([], DataStudy().settings())
    with pytest.raises(ValueError, match="'c' the role 'input'; expected one of the columns 'a'"):
        own.assign({"c": "input"})


@pytest.mark.parametrize("rows", [1, 999, 1000, 2001, 123_457])
def test_thinning_keeps_every_spike(rows):
    values = np.random.default_rng(rows).normal(size=rows)
    values[1::5] = np.nan
    spikes = np.arange(0, rows, 5000)
    values[spikes] = 50 * (-1) ** np.arange(len(spikes))
    x, y = findings.extremes(values)
    assert set(spikes + 1) <= set(x)
    assert len(x) <= 2000
    np.testing.assert_array_equal(y, values[x.astype(int) - 1])
    assert np.isfinite(y).all()


def test_each_download_has_fresh_noise(office):
    first, second = (kl.read_table(office.released_csv()) for _ in range(2))
    seeded = office.policy.apply(office.recording, seed=office.seed)
    assert list(first) == ["time", "temperature"]
    assert len(first) == len(office.recording)
    assert not np.allclose(first.temperature, second.temperature)
    assert not np.allclose(first.temperature, seeded.temperature)
    trials = [DataStudy(table=office.table, saved=office.policy).trial_release[0] for _ in range(2)]
    assert not np.allclose(*(trial.temperature for trial in trials))


def test_the_script_repeats_every_choice_and_odd_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public, private, file = FORMULA, MARKUP, 'it\'s "=1+1"\n<b>.csv'
    log = kl.example_table(days=3)[[*NARROW, "humidity"]]
    log = log.rename(columns={"temperature": public, "occupancy": private})
    (tmp_path / file).write_text(log.to_csv(index=False, date_format="%d/%m/%Y %H:%M"))
    study = DataStudy(
        table=read_upload(file, (tmp_path / file).read_bytes(), {"dayfirst": True}),
        roles={public: "public", private: "private", "humidity": "output", "light": "unused"},
        **{"train_from": 5, "train_to": 60, "order": 3, "other_order": 2, "lags": 8},
        **{
            "feedback": True,
            "dead_time": 1,
            "settling": True,
            "hide": 0.3,
            "tighten": True,
            "seed": 4,
        },
    )
    assert study.policy.hide == 0.3
    assert study.audit.meets_target
    (tmp_path / "repeat.py").write_text(study.script())
    runpy.run_path("repeat.py")
    assert kl.load("model.json") == study.fit.system
    assert (tmp_path / "policy.json").read_bytes() == to_json(study.policy)
    for released in ((tmp_path / "released.csv").read_bytes(), study.released_csv()):
        assert released.decode("utf-8-sig").startswith("time,'=1+1\n")

    report = study.report()
    assert html.escape(MARKUP) in report
    assert html.escape(study.summary) in report
    plain = {"html", "meta", "title", "style", "h1", "h2", "p", "table", "caption"}
    assert set(re.findall(r"<(\w+)", report)) == plain | {"tr", "th", "td"}


@pytest.mark.parametrize("example", ["office", "drive"])
def test_an_examples_script_gives_its_model(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = DataStudy(example=example, example_roles=2331_11, seed=2)
    exec(study.script(), {})
    assert kl.load("model.json") == study.fit.system


def test_a_policy_keeps_the_accuracy_that_it_promises_on_another_log(office):
    later = kl.example_table(days=6, seed=9)
    releases = [office.policy.apply(later, seed=draw).temperature for draw in range(DRAWS)]
    assert_keeps_its_public_promise(releases, later.temperature, office)


def test_a_saved_policy_needs_only_its_sensors_and_inputs(office):
    later = kl.example_table(days=6, seed=9).drop(columns="occupancy")
    study = DataStudy(table=later, saved=read_saved(to_json(office.policy)))
    assert kl.read_table(study.released_csv()).time.equals(
        kl.read_table(kl.table_to_csv(later)).time
    )
    expected = office.policy.apply(later.assign(occupancy=1.0), seed=0)
    pd.testing.assert_frame_equal(study.policy.apply(later, seed=0), expected)
    with pytest.raises(ValueError, match="An audit needs columns that this table lacks: 'occ"):
        _ = study.audit
    assert "An audit needs" in study.report()
    study.table = later.drop(columns="light")
    with pytest.raises(ValueError, match="The policy needs columns that this table lacks: 'light'"):
        study.released_csv()


def test_a_saved_model_is_tested_on_a_new_table():
    saved = read_saved(to_json(DataStudy(table=lag_table()).fit.system))
    study = DataStudy(table=lag_table(seed=1), saved=saved)
    assert study.other_validation.simulation_fit[0] > 95
    study.assign({"a": "output"})
    with pytest.raises(ValueError, match=r"are \(1, 1\), but the columns' roles give \(0, 2\)"):
        _ = study.other_validation


def test_saved_files_that_would_be_slow_or_useless_are_refused(office):
    long_response = json.loads(to_json(office.policy))
    long_response["response"] = long_response["response"][:1] * 1001
    for contents, why in [
        (b"{", "not JSON"),
        (to_json(kl.System(A=np.eye(201) / 2, C=np.ones((1, 201)))), "201 states; the limit"),
        (to_json(kl.System(A=np.full((5, 1, 1), 0.5), C=1)), "constant in time"),
        (to_json(office.policy.release), "expected a model or a policy"),
        (json.dumps(long_response).encode(), "1,001 lags"),
    ]:
        with pytest.raises(ValueError, match=why):
            read_saved(contents)


def test_the_gain_the_dead_time_and_the_axes_are_in_the_files_units():
    table = lag_table()
    table["b"] = table.b.shift(12)
    table.attrs["units"] = {"a": "kW", "b": "K"}
    study = DataStudy(table=table[12:])
    _, gain, dead_time, rise, *_ = responses.step_rows(study)[1]
    assert float(gain.removesuffix(" K per kW")) == pytest.approx(1 / (1 - np.exp(-0.2)), rel=0.02)
    assert dead_time == "12 min"
    assert float(rise.removesuffix(" min")) == pytest.approx(5 * np.log(9), abs=1)
    assert len(responses.pole_rows(study)) - 1 <= study.fit.order < 12
    assert gain in study.report()
    assert study.timeline.label == "Time, h from 2025-01-01 00:12"
    assert study.timeline.at([1, 61]).tolist() == [0, 1]


def test_times_that_double_back_leave_rows_on_the_axis():
    table = lag_table(100)
    table.loc[50, "time"] = table.time[10]
    assert DataStudy(table=table).timeline.label == "Row"


def test_what_is_known_of_the_plant_reaches_the_fit():
    fit = DataStudy(table=lag_table(400), dead_time=3, integrator=True).fit
    assert fit.delays == (3,)
    assert np.abs(fit.dynamics.poles() - 1).min() < 1e-9


def test_the_fit_another_order_and_a_saved_model_share_their_axes():
    saved = kl.System(A=0.5, B=1, C=1, dt=60)
    curves = DataStudy(table=lag_table(400), other_order=2, saved=saved).curves
    assert list(curves) == ["model", "other order", "saved model"]
    steps = np.arange(len(curves["model"].times))
    np.testing.assert_allclose(curves["saved model"].step.value[:, 0, 0], 2 - 2 * 0.5**steps)


def test_a_large_model_gets_its_curves_and_no_bands():
    study = DataStudy(example="drive", order=30)
    assert np.isfinite(study.curves["model"].step.value).all()
    with pytest.raises(ValueError, match="too large for bands"):
        _ = study.curves_with_bands


def test_a_poor_fit_comes_first_with_a_later_split_that_mends_it():
    run = kl.simulate(
        kl.System(A=0.9 * np.eye(2), B=np.eye(2), C=[[1, 9]], Q=0 * np.eye(2), R=0.01),
        600,
        u=(u := late_second_input()),
        seed=0,
    )
    study = DataStudy(table=pd.DataFrame({"u1": u[:, 0], "u2": u[:, 1], "y": run.y[:, 0]}))
    assert study.summary.startswith("Do not rely on this model yet")
    study.train_to = on_a_poor_fit(study).train_to
    assert on_a_poor_fit(study) is None
    assert study.validation.simulation_fit[0] > 90


def late_second_input():
    u = np.random.default_rng(0).normal(size=(600, 2))
    u[:320, 1] = 0
    return u


@pytest.mark.parametrize(
    ("name", "advice"),
    [("apmonitor_mimo_steps.txt", "rows up to 80%"), ("kantor_step_test.csv", "No input moves")],
)
def test_a_laboratorys_step_tests_are_told_what_to_try(name, advice):
    summary = DataStudy(table=kl.read_table(recording(f"tclab/{name}"))).summary
    assert summary.startswith("Do not rely on this model yet")
    assert advice in summary


@pytest.mark.parametrize(
    "contents",
    [
        b"time,y\n3,1.5\n2,2.5\n1,3.5\n",
        b"time,sensor,value\n0,a,1.5\n0,b,2.5\n1,a,1.6\n1,b,2.6\n",
        b"time,y\n0,1.5\n1,1.6\n2,-9999\n3,1.4\n4,1.7\n5,1.3\n9,1.2\n",
        b"left,right\nflow,level\n1.5,2.5\n1.6,2.6\n",
    ],
)
def test_the_readers_advice_names_no_python(contents):
    study = DataStudy(table=read_upload("log.csv", contents, {}))
    python = re.compile(r"\w=|_table")
    assert python.search(" ".join(study.sampling["notes"]))
    assert not python.search(" ".join(findings.about_the_table(study)))


def test_warnings_name_the_columns():
    table = lag_table().assign(c=np.random.default_rng(1).normal(size=1200))
    study = DataStudy(table=table)
    assert "under 40% of 'c'" in " ".join(findings.with_names(study, study.validation.warnings))


def test_a_table_is_never_shared_and_is_let_go():
    shared = set(Study._at_defaults)
    study = DataStudy(table=kl.example_table(days=2, seed=7)[NARROW])
    for name in study.results():
        getattr(study, name)
    # All that may be shared is that there is nothing to compare with, and no tightening.
    assert all(each.value is None for key, each in Study._at_defaults.items() if key not in shared)
    table = weakref.ref(study.table)
    study.table = None
    gc.collect()
    assert table() is None


def test_a_diverging_simulation_is_given_no_astronomical_percentage():
    study = DataStudy(step="model", train_to=5)
    assert study.validation.simulation_fit.mean() < -1e4
    assert "to below −10,000%" in steps.sentence(study, "model")


@pytest.mark.parametrize(
    ("column", "rows", "value", "message"),
    [
        ("load speed", slice(0, 1000), np.nan, "training rows, 'load speed' is NaN throughout;"),
        ("motor speed", slice(0, 1000), 1e200, "training rows, 'motor speed' peaks at"),
        ("load speed", slice(1000, None), np.nan, "held-out rows, 'load speed' has 0 value"),
        ("torque", slice(1000, None), np.nan, "held-out rows, 'torque' is NaN throughout;"),
    ],
)
def test_a_column_that_the_model_refuses_is_named(column, rows, value, message):
    table = DataStudy(example="drive").recording.copy()
    table.loc[rows, column] = value
    with pytest.raises(ValueError, match=message):
        _ = DataStudy(table=table).draft_validation


def test_roles_carry_to_a_table_with_mostly_the_same_columns_and_hidden_ones_always_do():
    roles = {"a": "public", "b": "private sensor", "c": "unused", "e": "unused"}
    for columns, carried in [
        ("tabd", {"a": "public", "b": "private sensor", "d": "unused"}),
        ("tbd", {"b": "private sensor"}),
        ("tad", {}),
        ("tcde", {}),
        ([*"tac", "occupancy"], {"a": "public", "c": "unused", "occupancy": "private"}),
        ("tac", {"a": "public", "c": "unused"}),
    ]:
        table = pd.DataFrame(dict.fromkeys(columns, (1.0, 2.0)))
        assert carried_roles(roles, table, "t") == carried
