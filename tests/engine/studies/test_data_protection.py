"""The release of the "Your data" study: its target, saved policies, words and script."""

import html
import runpy
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

import kalmanlab as kl
from kalmanlab.storage import to_json
from kalmanlab.studies import DataStudy
from kalmanlab.studies.data import attacks, privacy, protection
from kalmanlab.studies.data.sources import read_saved, read_upload
from kalmanlab.tables.audit import table as auditing
from kalmanlab.tables.audit.figures import Attack, Errors
from kalmanlab.tables.audit.table import Auditor
from support import ROOT, overconfident

OLD = ROOT / "tests" / "cases" / "saved-v1"


@pytest.fixture(scope="module")
def office():
    """A short and narrow log, which is quick to audit."""
    log = kl.example_table(days=4)[["time", "temperature", "light", "occupancy"]]
    return DataStudy(table=read_upload("log.csv", kl.table_to_csv(log), {}))


@pytest.fixture
def folder(office, tmp_path, monkeypatch):
    """Where a script is run, beside its data."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_bytes(kl.table_to_csv(office.table))
    return tmp_path


@pytest.fixture
def calls(monkeypatch):
    """Gives the names of the slow functions that a study has called."""
    spy = Mock()
    spy.attach_mock(Mock(wraps=protection.fit_table), "fit_table")
    monkeypatch.setattr(protection, "fit_table", spy.fit_table)
    for name in ("audit", "rivals"):
        spy.attach_mock(method := Mock(wraps=getattr(Auditor, name)), name)
        monkeypatch.setattr(Auditor, name, lambda *args, method=method: method(*args))
    return lambda: [name for name, *_ in spy.mock_calls]


def test_one_search_serves_every_hide_and_one_audit_every_hide_of_a_design(office, calls):
    study = DataStudy(table=office.table)
    for study.hide in (0, 0.3, 0.62, 1, 0.8):
        assert study.policy.hide == study.hide
        assert study.policy.promised_private["occupancy"] <= 1 - study.hide + 1e-6
        assert study.policy.design in [each.design for each in study.frontier]
    for study.hide in (0.01, 0):
        assert study.verdict.target == 1 - study.hide
        assert "target of" in study.summary
    assert calls() == ["fit_table", "audit"]


def test_another_design_is_attacked_without_the_baselines_again(office, monkeypatch):
    study = DataStudy(table=office.table, saved=office.policy)
    first = study.verdict.private["occupancy"]
    monkeypatch.setattr(auditing, "attack", spy := Mock(wraps=auditing.attack))
    study.hide = 0.6
    second = study.verdict.private["occupancy"]
    assert second.release.best > first.release.best
    assert (second.all_sensors, second.public_alone) == (first.all_sensors, first.public_alone)
    assert spy.call_count == auditing.DRAWS


def test_an_audit_can_be_cancelled_before_each_of_its_fits(office, monkeypatch):
    events = []
    for learner in (Ridge, ExtraTreesRegressor):
        monkeypatch.setattr(learner, "fit", noting(events, learner.fit))
    study = DataStudy(table=office.table, saved=office.policy)
    _ = study.snapshot(events.append).verdict
    assert events.count("fit") > 50
    assert ("fit", "fit") not in pairwise(events)
    shares = [each for each in events if each != "fit"]
    assert shares == sorted(shares)


def noting(events, fit):
    def noted(*args):
        events.append("fit")
        return fit(*args)

    return noted


def test_the_search_reports_its_progress_and_can_be_cancelled():
    class Cancelled(Exception):
        pass

    def cancel(share):
        if 0 < share < 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        _ = DataStudy(table=kl.example_table(days=2)).snapshot(cancel).policy


def test_the_report_gives_the_promise_with_its_range_and_every_finding(office):
    report, policy = html.unescape(office.report()), office.policy
    low, high = policy.private_range["occupancy"]
    assert f"{policy.promised_private['occupancy']:.2f} ({low:.2f} to {high:.2f})" in report
    assert office.audit.rivals
    for sentence in (office.summary, *policy.warnings, *policy.notes, *office.audit.verdicts):
        assert sentence in report


def test_the_report_names_every_column_that_is_published(office):
    assert "an estimate of 'temperature', and 'time' unchanged." in html.unescape(office.report())
    untimed = DataStudy(table=office.recording.drop(columns="time"))
    assert "an estimate of 'temperature'. It has no other" in privacy.about_the_file(untimed)


def test_a_verdict_that_depends_on_the_draw_says_so_and_is_a_caution(office):
    audit = office.verdict
    leaks = sorted(audit.draws)
    for target, outcome, doubted in [
        (leaks[4], "is met.", False),
        (leaks[2], "is met on 3 of 5 draws", True),
        (leaks[0], "is missed on 4 of 5 draws", True),
    ]:
        study = Mock(verdict=replace(audit, target=target), saved_policy=None, tightening=None)
        assert outcome in privacy.audited(study)
        assert any("Over 5 draws" in each for each in attacks.cautions(study)) == doubted
        assert not (doubted and attacks.passed(study.verdict))


def test_a_share_from_numpy_is_a_share(office):
    study = office.copy()
    study.hide = np.float64(0.99)
    assert type(study.verdict.target) is float


def test_of_two_secrets_the_one_that_was_not_tested_is_named(office):
    exposure = office.verdict.private["occupancy"]
    private = {"occupancy": exposure, "door": replace(exposure, varies=False)}
    audit = replace(office.verdict, private=private, target=exposure.release.best)
    assert "shown a leak of 'door' above" in privacy.audited(Mock(verdict=audit, saved_policy=None))


def test_the_trial_is_of_the_chosen_public_column_or_the_one_that_keeps_least(office):
    study = DataStudy(table=office.table, roles={"light": "public"})
    assert (study.policy.public, study.least_accurate) == (("temperature", "light"), "light")
    for shown, name in enumerate(["light", "temperature", "light", "light"]):
        study.shown_public = shown
        assert list(study.trial_truth[0]) == list(study.split[1][name])


def test_a_fault_anywhere_in_the_file_is_named_by_its_row_in_the_file(office):
    table = office.recording.drop(columns="occupancy")
    table.loc[[9, len(table) - 2], "temperature"] = -9999
    study = DataStudy(table=table, saved=office.policy)
    (fault,) = [each for each in study.release_doubts if "'temperature'" in each]
    assert f"rows 10, {len(table) - 1}" in fault.replace(f"{len(table) - 1:,}", str(len(table) - 1))
    assert fault in html.unescape(study.report())


def test_a_wild_training_cell_is_named_once_with_where_its_rows_count_from(office):
    table = office.recording.copy()
    table.loc[299, "occupancy"] = 255
    study = DataStudy(table=table, train_from=10)
    (doubt,) = [each for each in privacy.policy_doubts(study) if "255" in each]
    assert "row 1 is the file's row 116" in doubt
    assert "255 in row 185" in doubt


def test_a_saved_policys_warnings_are_about_its_own_training(office):
    doubts = privacy.policy_doubts(DataStudy(table=office.table, saved=office.policy.redesign(1)))
    (doubt,) = [each for each in doubts if "No useful release" in each]
    assert doubt.startswith("From the saved policy's training: ")


def test_the_page_says_what_the_release_adds_to_the_clock_where_that_is_much(office, monkeypatch):
    monkeypatch.setattr(auditing, "clock_alone", lambda *_: 0.4)
    monkeypatch.setattr(auditing, "with_clock", lambda *_: 0.9)
    study = DataStudy(table=office.table, saved=office.policy)
    assert privacy.audited(study).endswith("The clock and the release together give 0.90.")
    assert any("83% of what the clock leaves" in each for each in attacks.cautions(study))
    assert not attacks.passed(study.verdict)


def test_the_verdict_gives_the_clocks_worst_leak_whichever_secret_the_release_shows_most(office):
    exposure = office.verdict.private["occupancy"]
    shown, routine = (
        replace(exposure, release=replace(exposure.release, linear=leak, nonlinear=0), **clock)
        for leak, clock in (
            (0.19, {"clock_alone": 0, "with_clock": 0.4}),
            (0.1, {"clock_alone": 0.66, "with_clock": 0.67}),
        )
    )
    audit = replace(office.verdict, private={"wifi": shown, "presence": routine})
    sentence = privacy.audited(Mock(verdict=audit, saved_policy=None))
    assert "reaches 0.19 on 'wifi'" in sentence
    assert "alone gives 0.66 on 'presence'" in sentence
    assert "together give 0.40 on 'wifi'" in sentence


def test_the_plots_points_name_their_columns_if_there_are_several(office):
    study = DataStudy(table=office.table, roles={"light": "public"})
    assert privacy.about_the_points(office, office.verdict) == []
    assert privacy.about_the_points(study) == ["The promised point is of 'light'."]
    kept = office.verdict.public["temperature"]
    audit = replace(
        office.verdict, public={"temperature": kept, "light": replace(kept, measured=1)}
    )
    assert "measured one is of 'temperature'." in privacy.about_the_points(study, audit)[0]


def test_raising_the_share_never_loosens_a_tightened_policy(office):
    saved = replace(office.policy.redesign(0.95), hide=0.8)
    study = DataStudy(table=office.table, saved=saved)
    assert office.policy.redesign(0.85).design < saved.design
    study.hide = 0.85
    assert study.policy.design == saved.redesign(0.8).design == saved.design
    assert "design was tightened to hide 0.9" in privacy.about_the_target(study)[0]
    assert len(study.frontier) == len(office.frontier)
    study.hide = 0.7
    assert study.policy.design == office.policy.redesign(0.7).design


def test_an_error_in_another_unit_stands_beside_its_own_guess(office):
    exposure = office.verdict.private["occupancy"]
    ranked = Attack(0.1, 0, "", Errors(11, 12, "percentile points"))
    plain = Attack(0.5, 0, "", Errors(3.1, 4.4))
    exposure = replace(exposure, release=ranked, public_alone=plain, all_sensors=ranked)
    rows = attacks.attack_rows(replace(office.verdict, private={"q": exposure}))
    assert [row[2] for row in rows[1:5]] == [
        "RMS error 12 percentile points",
        "RMS error 11 percentile points",
        "RMS error 3.1, against 4.4 by guessing",
        "RMS error 11 percentile points",
    ]


def test_a_secret_in_words_is_named_where_it_is_missed(office):
    words = office.table.occupancy.map({0: "nobody", 1: "in use"})
    study = DataStudy(table=office.table.assign(occupancy=words), step="columns")
    assert "to use 'occupancy', write numbers" in study.step_summary


def test_a_saved_policy_fixes_the_roles(office):
    later = office.recording.drop(columns="occupancy")
    study = DataStudy(table=later, roles={"light": "private"}, saved=office.policy)
    assert study.column_roles == {"temperature": "public", "light": "output"}
    assert study.policy is office.policy
    report = html.unescape(study.report())
    assert "Private: 'occupancy'." in report
    assert "You marked 'light' to hide" in report
    shown = DataStudy(table=later, roles={"temperature": "private"}, saved=office.policy)
    assert "'temperature' to hide, which the saved policy publishes" in html.unescape(
        shown.report()
    )
    with pytest.raises(ValueError, match="saved policy fixes every column's role"):
        study.assign({"temperature": "private"})
    study.saved = None
    assert study.column_roles["light"] == "private"


def test_a_saved_policy_brings_its_hide_and_the_slider_still_acts(office, calls):
    saved = office.policy.redesign(0.9)
    study = DataStudy(hide=0.5)
    study.saved = saved
    assert (study.hide, study.policy) == (0.9, saved)
    study.hide = 0
    assert study.policy.design < saved.design
    assert "hides less than the saved policy" in " ".join(privacy.policy_doubts(study))
    study.reset()
    assert (study.policy, calls()) == (saved, [])


def test_the_cautions_keep_every_verdict_that_is_more_than_a_figure(office):
    study = DataStudy(table=office.table, saved=overconfident(office.policy), hide=0.7)
    verdicts, cautions = attacks.verdicts(study), attacks.cautions(study)
    assert "is missed" in cautions[0]
    dropped = [each for each in verdicts if each not in cautions]
    starts = ("The best attacker is right", "The clock alone", "'temperature' keeps")
    assert len(dropped) >= 2
    assert all(each.startswith(starts) and "train on" not in each for each in dropped)

    poor = {"temperature": replace(study.verdict.public["temperature"], measured=-5.0)}
    unlike = Mock(verdict=replace(study.verdict, public=poor), tightening=None)
    assert any("train on a longer span" in each for each in attacks.cautions(unlike))


def test_the_target_stays_the_users_through_tightening_saving_and_the_script(office, folder):
    kl.save(overconfident(office.policy), "saved.json")
    study = DataStudy(table=office.table, saved=kl.load("saved.json"), hide=0.7)
    assert "target of 0.30 is missed" in study.summary
    study.tighten = True
    assert "target of 0.30 is met" in study.summary
    assert study.summary.startswith("On the held-out rows that chose its design,")
    assert "confirm it on later ones" in privacy.about_the_target(study)[-1]

    loaded = DataStudy(saved=read_saved(to_json(study.policy)))
    assert (loaded.policy.design, loaded.hide) == (study.policy.design, 0.7)
    assert "at most 0.30" in privacy.about_the_target(loaded)[0]
    exec(study.script(), {})
    assert (folder / "changed-policy.json").read_bytes() == to_json(study.policy)


def test_a_policy_in_format_1_keeps_its_own_target_and_is_doubted():
    saved = kl.load(OLD / "policy.json")
    study = DataStudy(table=kl.read_table(OLD / "log.csv"), saved=saved, hide=0.3, tighten=True)
    assert (study.policy, study.tightening) == (saved, None)
    assert study.verdict.target == pytest.approx(1 - saved.hide)
    assert "saved in format 1" in study.report()
    assert "tighten" not in study.script()


def test_the_script_prints_its_figures_and_never_draws_twice(office, folder, capsys, monkeypatch):
    (folder / "repeat.py").write_text(office.script(), encoding="utf-8")

    runpy.run_path("repeat.py")
    printed, first = capsys.readouterr().out, (folder / "released.csv").read_bytes()
    low, high = office.policy.private_range["occupancy"]
    assert f"from {low:.2f} to {high:.2f}" in printed
    assert str(office.audit) in printed
    assert len(kl.read_table(first)) == len(office.recording)

    # The second run is about the file, so it is spared the search and the audit.
    monkeypatch.setattr(kl, "protect_table", Mock(return_value=office.policy))
    monkeypatch.setattr(kl, "audit_table", Mock())
    for name in ("policy.json", "model.json"):
        (folder / name).write_text("in use")
    runpy.run_path("repeat.py")
    assert (folder / "released.csv").read_bytes() == first
    assert {(folder / name).read_text() for name in ("policy.json", "model.json")} == {"in use"}
    assert (folder / "policy-2.json").read_bytes() == to_json(office.policy)
    printed = capsys.readouterr().out
    assert all(f"{name} exists" in printed for name in ("released.csv", "policy.json"))


def test_a_model_that_is_refused_does_not_cost_the_script_its_release(office, folder, monkeypatch):
    kl.save(office.policy, "it's mine.json")
    study = DataStudy(table=office.table)
    study.update(saved=office.policy, saved_name="it's mine.json")
    monkeypatch.setattr(kl, "audit_table", Mock())
    monkeypatch.setattr(kl, "identify", Mock(side_effect=ValueError("no model")))
    with pytest.raises(ValueError, match="no model"):
        exec(study.script(), {})
    assert len(kl.read_table(folder / "released.csv")) == len(office.recording)


@pytest.mark.parametrize("lack", ["held-out rows", "labels", "the column"])
def test_the_script_publishes_as_the_page_does_where_no_audit_is_possible(
    lack, office, folder, capsys
):
    kl.save(office.policy, "mine.json")
    table = {
        "held-out rows": office.table[:12],
        "labels": office.table.assign(occupancy=office.table.occupancy[:100]),
        "the column": office.table.drop(columns="occupancy"),
    }[lack]
    (folder / "log.csv").write_bytes(contents := kl.table_to_csv(table))
    study = DataStudy(table=read_upload("log.csv", contents, {}))
    study.update(saved=office.policy, saved_name="mine.json")
    assert privacy.summary(study).startswith("Not audited")
    before_the_model = study.script().partition("\noutputs = ")[0]
    exec(before_the_model, {})
    assert "Not audited: " in capsys.readouterr().out
    assert len(kl.read_table(folder / "released.csv")) == len(table)


def test_a_publishers_state_is_refused_as_a_secret(office):
    with pytest.raises(ValueError, match="a publisher's state, which is a secret"):
        read_saved(to_json(office.policy.stream()))
