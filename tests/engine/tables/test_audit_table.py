import pickle
import re
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.tables.audit import table
from support import ROOT, recording


def quick(policy, earlier, later, **options):
    return kl.audit_table(policy, earlier, later, rivals=False, seed=0, **{"draws": 1} | options)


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


def test_the_verdict_is_that_of_the_median_draw_and_the_others_are_told(policy, earlier, later):
    blocks = earlier[-900:], later[:900]
    audit = quick(policy, *blocks, draws=3)
    low, median, high = sorted(audit.draws)
    assert low < median == audit.worst < high
    assert audit.private["occupancy"].draws == audit.draws
    for target, misses in ((high, "none"), (median, 1), (low, 2)):
        judged = replace(audit, target=target)
        assert f"from {low:.2f} to {high:.2f}, and the target is missed on {misses}." in str(judged)
        assert judged.meets_target == (misses != 2)
    single = quick(policy, *blocks)
    assert (single.draws, "draws" in str(single)) == (audit.draws[:1], False)
    with pytest.raises(ValueError, match="draws is 0"):
        quick(policy, *blocks, draws=0)


def test_no_secret_is_reported_below_its_own_median(earlier, roles):
    blocks = earlier[:800], earlier[800:1400]
    with kl.doubts.collected_doubts():
        policy = kl.protect_table(blocks[0], **roles | {"private": ["occupancy", "co2"]}, hide=0.7)
    audit = quick(policy, *blocks, draws=5)
    assert audit.worst == np.median(audit.draws)
    for exposure in audit.private.values():
        assert np.median(exposure.draws) <= exposure.release.best <= max(exposure.draws)


def test_a_release_without_noise_is_attacked_once(policy, earlier, later, monkeypatch):
    with kl.doubts.collected_doubts():
        nothing = policy.redesign(1)
    auditor = table.Auditor(nothing, earlier[:400], later[:300], None, 0)
    monkeypatch.setattr(table, "attack", spy := Mock(wraps=table.attack))
    auditor.measure(nothing, None)
    assert spy.call_count == 1


def test_no_attack_does_worse_than_one_on_the_inputs_alone():
    u, e, *noise = np.random.default_rng(0).normal(size=(6, 1500))
    sensors = dict(zip("abcd", noise, strict=True))
    log = pd.DataFrame({"u": u, "q": u + e, **sensors})
    roles = {"sensors": [*sensors], "public": [*sensors], "private": "q", "inputs": "u"}
    policy = kl.protect_table(log[:700], **roles, hide=0)
    audit = quick(policy, log[:700], log[700:])
    exposure = audit.private["q"]
    assert exposure.inputs_alone.best == pytest.approx(0.5, abs=0.08)  # var u / var q
    for attack in (exposure.release, exposure.public_alone, exposure.all_sensors):
        assert attack.best >= exposure.inputs_alone.best
    assert not audit.inputs_miss_target

    broken = replace(exposure, promised=0, promised_range=(0, 0))
    strict = replace(audit, target=0.2, private={"q": broken})
    assert "No release can hide what they tell" in str(strict)
    assert ("beats the promise" in str(strict), "Tighten" in str(strict)) == (True, False)
    with pytest.raises(ValueError, match=r"explain \S+ of 'q', and an attacker .* know 'u'"):
        policy.redesign(0.8)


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


def test_tightening_does_not_claim_more_than_its_median_draw(policy, earlier, later):
    blocks = earlier[-900:], later[:900]
    _, median, high = sorted(quick(policy, *blocks, draws=3).draws)
    for target, is_told in (((median + high) / 2, True), (high + 0.01, False)):
        result = kl.tighten_policy(policy, *blocks, hide=1 - target, draws=3, seed=0)
        told = f"it is missed on 1 of 3, and the worst reaches {high:.2f}."
        assert (result.met, told in result.message) == (True, is_told)


@pytest.mark.parametrize(
    ("alone", "both", "share"),
    [(0.4, 0.7, "50%"), (0.4, 0.52, None), (0.9, 0.94, None), (0, 0.2, None), (None, None, None)],
)
def test_a_release_that_tells_more_beside_the_clock_gets_a_caution(
    alone, both, share, policy, earlier, later
):
    audit = quick(policy, earlier[-900:], later[:900])
    exposure = audit.private["occupancy"]
    release = replace(exposure.release, linear=0.1, nonlinear=0.1)
    exposure = replace(exposure, release=release, clock_alone=alone, with_clock=both)
    found = re.search(r"from the release: (\d+%)", str(replace(audit, private={"q": exposure})))
    assert (found and found[1]) == share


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
    assert float(re.search(r"still reach (\S+)", result.message)[1]) <= round(result.audit.worst, 2)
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
    audit = quick(policy, earlier[:1500], later[:600])
    assert "too entangled" in str(audit)
    assert "too entangled" not in str(replace(audit, fallback=0.6))
    assert "too entangled" in str(outage := replace(audit, fallback=0.2))
    hopeful = {"light": replace(audit.public["light"], promised=0.9)}
    assert "too entangled" not in (report := str(replace(outage, public=hopeful)))
    assert "costs accuracy whatever is hidden" in report
    assert "Lower hide" in str(replace(audit, target=audit.worst))
    assert "Lower hide" not in str(replace(audit, target=audit.worst - 0.01))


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
