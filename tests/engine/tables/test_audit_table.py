import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.tables.audit import table
from support import ROOT, recording


def quick(policy, earlier, later, **options):
    return kl.audit_table(policy, earlier, later, rivals=False, seed=0, **options)


def test_an_audit_sets_the_attack_beside_the_promise_the_clock_and_the_rivals(
    policy, earlier, later
):
    earlier, later = earlier[-1500:], later[:1200]
    units, seen = {"temperature": "°C"}, []
    audit = kl.audit_table(policy, earlier, later, units=units, seed=0, progress=seen.append)
    exposure, utility = audit.private["occupancy"], audit.public["temperature"]
    assert exposure.promised == policy.promised_private["occupancy"]
    assert exposure.release.best < exposure.public_alone.best < exposure.all_sensors.best
    assert exposure.with_clock >= max(exposure.clock_alone, exposure.release.best)
    share = later["occupancy"].mean()
    assert exposure.release.right_by_guessing == pytest.approx(max(share, 1 - share))
    blind = np.sqrt(np.mean((later["temperature"] - earlier["temperature"].mean()) ** 2))
    assert utility.errors.baseline_rms == pytest.approx(blind)
    assert utility.errors.rms == pytest.approx(blind * np.sqrt(1 - utility.measured))
    assert (audit.target, audit.rows, audit.conclusive) == (0.2, len(later), True)
    rivals = {rival.name: rival for rival in audit.rivals}
    assert rivals.keys() >= {"hourly means", "daily means", "white noise", "differential privacy"}
    assert rivals["white noise"].reaches
    assert not rivals["hourly means"].reaches
    for words in ("°C", "commoner value", "The clock alone", "ε = ", "neighbouring"):
        assert words in str(audit)
    assert audit.summary().shape == (4, 4)
    assert pickle.loads(pickle.dumps(audit)).verdicts == audit.verdicts
    assert (seen, seen[-1]) == (sorted(seen), 1)


def test_the_office_gives_itself_away_by_its_sensors_and_by_the_clock():
    names = ("datatraining", "datatest")
    training, test = (kl.read_table(recording(f"occupancy/{name}.txt")) for name in names)
    sensors = ["Temperature", "Light"]
    policy = kl.protect_table(training, sensors=sensors, public="Temperature", private="Occupancy")
    audit = quick(policy, training, test)
    exposure = audit.private["Occupancy"]
    assert exposure.all_sensors.best > 0.9
    assert exposure.public_alone.best > 0.6
    assert "No release can hide a routine" in str(audit)


def test_tightening_walks_to_a_more_private_design(policy, earlier, later):
    loose, blocks, seen = policy.redesign(0), (earlier[-1500:], later[:1200]), []
    result = kl.tighten_policy(loose, *blocks, hide=0.7, seed=0, progress=seen.append)
    assert result.met
    assert result.policy.design > loose.design
    assert result.audit.worst <= result.audit.target == 0.3
    assert result.audit.accuracy > 0.3
    assert str(result).startswith("At hide = ")
    assert (seen, seen[-1]) == (sorted(seen), 1)


def test_a_policy_of_format_1_is_audited_and_tightened():
    folder = ROOT / "tests" / "cases" / "saved-v1"
    policy, log = kl.load(folder / "policy.json"), kl.read_table(folder / "log.csv")
    assert policy.tradeoff is None
    blocks = log[: len(log) // 2], log[len(log) // 2 :]
    result = kl.tighten_policy(policy.redesign(0.1), *blocks, hide=0.7, seed=0)
    assert result.met
    assert result.policy.hide > 0.1
    assert result.audit.worst <= 0.3


def test_tightening_leaves_a_sufficient_policy_alone(policy, earlier, later):
    result = kl.tighten_policy(policy, earlier[:900], later[:600], hide=0.3, seed=0)
    assert (result.met, result.policy) == (True, policy)


def test_tightening_says_when_it_cannot():
    u, a = np.random.default_rng(0).normal(size=(2, 900))
    log = pd.DataFrame({"u": u, "a": a, "q": np.abs(u)})
    with kl.doubts.collected_doubts():
        policy = kl.protect_table(
            log[:600], sensors="a", public="a", private="q", inputs="u", hide=0
        )
    result = kl.tighten_policy(policy, log[:600], log[600:], hide=0.8, seed=0)
    assert (result.met, result.policy) == (False, policy)
    assert "No useful release" in result.message
    for words in ("a nonlinear attacker", "also sees the inputs: 'u'", "hold no dates"):
        assert words in str(result.audit)


def test_a_column_that_kept_its_accuracy_is_not_entangled(policy, earlier, later):
    audit = quick(policy, earlier[:1500], later[:600])
    for measured in (0.4, 0.6):
        utility = replace(audit.public["temperature"], promised=0.3, measured=measured)
        assert replace(audit, public={"temperature": utility}).entangled == (measured < 0.5)


def test_all_the_sensors_tell_at_least_what_the_public_one_does(log):
    rng = np.random.default_rng(0)
    others = {f"noise {k}": rng.normal(size=1500).cumsum() for k in range(6)}
    table = log[:1500].assign(**others)
    roles = {"sensors": ["temperature", *others], "public": "temperature", "private": "occupancy"}
    audit = quick(kl.fit_table(table[:1000], **roles), table[:1000], table[1000:])
    exposure = audit.private["occupancy"]
    assert exposure.all_sensors.best >= exposure.public_alone.best > 0.2


def test_entangled_columns_are_called_so(earlier, later):
    with kl.doubts.collected_doubts():
        policy = kl.protect_table(
            earlier, sensors="light", public="light", private="occupancy", hide=0.95
        )
    assert "too entangled" in str(quick(policy, earlier[:1500], later[:600]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda log: (log[:400], log[300:600]), "overlap"),
        (lambda log: (log[:400].drop(columns="time"), log[300:600]), "overlap"),
        (lambda log: (log[:400], log[400:700].assign(occupancy=0)), "never changes"),
        (lambda log: (log[:400], log[400:700].assign(light=np.nan, co2=np.nan)), "mere forecasts"),
    ],
)
def test_an_audit_that_shows_nothing_says_so(policy, earlier, change, words):
    audit = quick(policy, *change(earlier))
    assert words in str(audit)
    assert not audit.conclusive


def test_missing_and_wild_cells_and_long_tables(policy, earlier, later, monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS", 800)
    holed = later.mask(np.random.default_rng(0).random(later.shape) < 0.02)
    holed.loc[holed.index[100], ["occupancy", "temperature"]] = 255, -9999
    audit = quick(policy, earlier, holed)
    assert audit.rows == 800
    assert audit.private["occupancy"].all_sensors.best > 0.8
    assert audit.public["temperature"].errors.rms < 2
    assert "1 wild value of 'occupancy'" in str(audit)


def test_the_clock_is_found_in_an_index_and_in_unix_times(earlier):
    blocks = earlier[:400], earlier[400:700]
    unix = [b.assign(time=b["time"].dt.as_unit("s").astype("int64")) for b in blocks]
    expected = np.concatenate([block["time"] for block in unix])
    for tables in (blocks, [block.set_index("time") for block in blocks], unix):
        assert (np.concatenate(table.table_seconds(tables, "time")) == expected).all()
    assert table.table_seconds([b.assign(time=b.index) for b in blocks], "time") is None


def test_progress_cancels(policy, earlier, later):
    def cancel(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kl.audit_table(policy, earlier, later, progress=cancel)


def test_bad_arguments_are_named(policy, earlier, later):
    for arguments, message in [
        ((None, earlier, later), "policy is a NoneType"),
        ((policy, earlier, later[:10]), "held_out has 10 values"),
        ((policy, earlier, later.drop(columns="occupancy")), "held_out has no columns named"),
    ]:
        with pytest.raises(ValueError, match=message):
            kl.audit_table(*arguments)
