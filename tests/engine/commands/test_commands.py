"""Each command against the function that it stands for, and what they refuse."""

import inspect
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.commands import apply
from kalmanlab.storage import from_json
from kalmanlab_dashboard import cli
from support import ROOT

ROLES = "--sensors temperature,co2 --public temperature --private occupancy"


def test_protect_saves_the_policy_that_python_makes(kalmanlab, office, office_policy):
    office[:4032].to_csv("train.csv", index=False)
    done = kalmanlab(f"protect train.csv {ROLES} --output made.json")
    made = kl.load("made.json")
    assert (done.status, repr(made)) == (0, repr(office_policy))
    assert made.promised_private == pytest.approx(office_policy.promised_private)
    assert f"{made.promised_private['occupancy']:.2f}" in done.out
    assert f"{made.promised_public['temperature']:.2f}" in done.out
    assert all(warning in done.err for warning in made.warnings)


def test_protect_in_a_pipe_keeps_its_words_out_of_the_policy(kalmanlab, office):
    office[:1000].rename(columns={"co2": "CO2, ppm"}).to_csv("train.csv", index=False)
    roles = "--sensors temperature --public temperature --private occupancy --inputs heater"
    done = kalmanlab(f"protect - {roles} --hide 0.5 --sensors", "CO2, ppm", stdin="train.csv")
    made = from_json(done.out.encode())
    assert (made.sensors, made.inputs, made.hide) == (("temperature", "CO2, ppm"), ("heater",), 0.5)
    assert "'occupancy'" in done.err


def test_apply_prints_the_time_and_the_public_columns_alone(
    kalmanlab, office, office_policy, monkeypatch
):
    unseeded = kl.Policy.stream
    monkeypatch.setattr(kl.Policy, "stream", lambda policy, **_: unseeded(policy, seed=1))
    office[4032:].to_csv("log.csv", index=False)
    done = kalmanlab("apply policy.json -", stdin="log.csv")
    expected = office_policy.apply(office[4032:])
    assert (done.status, done.err) == (0, "")
    assert done.out.startswith("time,temperature\n2025-03-17 00:00:00,")
    np.testing.assert_allclose(done.table.temperature, expected.temperature, rtol=1e-12)


def test_apply_takes_a_policy_of_format_1(kalmanlab):
    saved = ROOT / "tests" / "cases" / "saved-v1"
    for flags in ("", "--state state.json"):
        done = kalmanlab(f"apply {flags}", str(saved / "policy.json"), str(saved / "log.csv"))
        assert len(done.table) == len(kl.read_table(saved / "log.csv"))


def test_a_warning_goes_to_standard_error_alone(kalmanlab, office):
    later = office[4032:4632].copy()
    later.loc[4100, "co2"] = -9999
    later.to_csv("log.csv", index=False)
    done = kalmanlab("apply policy.json log.csv")
    assert (done.status, done.table.shape) == (0, (600, 2))
    assert re.search("^kalmanlab apply: warning: .*'co2'.* row 69", done.err, re.M)


def test_a_release_is_not_replaced_by_a_second_draw_unawares(kalmanlab):
    line, output = "apply policy.json log.csv --output out.csv", Path("out.csv")
    output.touch()
    assert kalmanlab(line)[:2] == (0, "")
    first = output.read_bytes()
    assert kalmanlab(line).refused("--overwrite")
    assert output.read_bytes() == first
    assert kalmanlab(f"{line} --overwrite").status == 0
    assert output.read_bytes() != first
    assert len(pd.read_csv(output)) == 600


def test_the_audits_status_says_whether_the_target_was_met(kalmanlab, office, office_policy):
    office[3432:4032].to_csv("earlier.csv", index=False)
    office[4032:4632].to_csv("later.csv", index=False)
    kl.save(office_policy.redesign(0), "lax.json")
    met = kalmanlab("audit lax.json earlier.csv -", stdin="later.csv")
    assert (met.status, met.out.splitlines()[-1][:6]) == (0, "PASSED")

    # The policy never saw this secret, which is the published column itself.
    for name, rows in (("earlier.csv", office[3432:4032]), ("later.csv", office[4032:4632])):
        rows.assign(occupancy=rows.temperature).to_csv(name, index=False)
    kl.save(unrelated_secret(office), "wrong.json")
    assert kalmanlab("audit wrong.json earlier.csv later.csv --output found.txt")[:2] == (1, "")
    assert Path("found.txt").read_text("utf-8").splitlines()[-1].startswith("MISSED")


def unrelated_secret(office):
    coin = np.random.default_rng(0).integers(2, size=2000)
    table = office[:2000].assign(occupancy=coin)
    return kl.protect_table(table, sensors="temperature", public="temperature", private="occupancy")


def test_an_audit_that_could_show_no_leak_says_so(kalmanlab, office):
    office[3432:4032].to_csv("earlier.csv", index=False)
    office[4032:4600].assign(occupancy=0).to_csv("later.csv", index=False)
    done = kalmanlab("audit policy.json earlier.csv later.csv")
    assert "PASSED" not in done.out
    assert "inconclusive" in done.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("apply policy.json", "required: LOG"),
        ("apply policy.json absent.csv", "absent.csv: No such file"),
        ("apply policy.json .", "Is a directory"),
        ("apply policy.json -", "standard input: The file is empty"),
        ("apply - -", "only one can be standard input"),
        ("apply log.csv policy.json", "log.csv: the file is not JSON"),
        ("apply system.json log.csv", "holds a system; expected a policy"),
        ("apply policy.json other.csv", "no column 'temperature'"),
        ("apply policy.json log.csv --output log.csv --overwrite", "is the log"),
        ("apply policy.json log.csv --output ./policy.json", "is the policy"),
        ("apply policy.json log.csv --output absent/out.csv", "does not exist"),
        ("apply policy.json log.csv --output .", "Is a directory"),
        ("apply policy.json log.csv --separator x", "expected comma, semicolon"),
        ("apply policy.json log.csv --out out.csv", "unrecognized"),
        ("apply policy.json log.csv --state -", "expected a file"),
        ("apply policy.json log.csv --state .", "expected a file"),
        ("apply policy.json log.csv --state absent/state.json", "does not exist"),
        ("apply policy.json log.csv --state policy.json", "holds a policy; expected a state"),
        ("apply policy.json log.csv --state log.csv", "not JSON"),
        ("apply policy.json log.csv --state new --output new", "is the state"),
        ("apply policy.json log.csv --state new --overwrite", "not allowed"),
        ("apply policy.json log.csv --state new --output other.csv", "does not start with"),
        ("audit policy.json log.csv log.csv", "no column 'occupancy'"),
        (f"protect log.csv {ROLES}", "no column 'occupancy', which --private names"),
        (f"protect log.csv {ROLES} --hide 80", "from 0 to 1"),
        (f"protect log.csv {ROLES} --hide nan", "from 0 to 1"),
        ("protect log.csv --sensors co2 --public co2 --private co2", "in both"),
        ("protect log.csv --sensors , --public co2 --private temperature", "sensors"),
    ],
)
def test_bad_input_gives_one_line_and_changes_no_file(kalmanlab, line, cause):
    kl.save(kl.System(A=0.5, C=1), "system.json")
    Path("other.csv").write_text("a,b\n1,2\n3,5\n")

    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}

    before = files()
    assert (done := kalmanlab(line)).refused(cause), done
    assert files() == before


def test_an_ambiguous_log_is_refused_with_the_flag_that_settles_it(kalmanlab):
    rows = "01/02/2025 00:00,20.5,450\n01/02/2025 00:05,20.6,ERR\n01/02/2025 00:10,20.7,455\n"
    Path("log.csv").write_text(f"time,temperature,co2\n{rows}")
    line = "apply policy.json log.csv"
    assert kalmanlab(line).refused("--dayfirst for day/month, or --monthfirst for month/day")
    assert kalmanlab(f"{line} --dayfirst").refused("Pass --text-as-missing")
    line += " --text-as-missing --separator , --decimal point"
    assert kalmanlab(f"{line} --dayfirst").table.time[0] == "2025-02-01 00:00:00"
    assert kalmanlab(f"{line} --monthfirst").table.time[0] == "2025-01-02 00:00:00"


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_option_of_the_reader_is_a_flag(kalmanlab, command):
    given_by_the_command = {"file", "kinds", "progress"}
    options = inspect.signature(kl.read_table).parameters.keys() - given_by_the_command
    done = kalmanlab(f"{command} --help")
    assert done.status == 0
    assert [name for name in options if f"--{name.replace('_', '-')}" not in done.out] == []


def test_a_bug_is_taken_neither_for_bad_input_nor_for_a_failed_audit(kalmanlab, monkeypatch):
    monkeypatch.setattr(apply, "run", lambda options: int("x"))
    done = kalmanlab("apply policy.json log.csv")
    assert (done.status, "Traceback" in done.err) == (70, True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_reported(kalmanlab):
    assert kalmanlab("apply policy.json log.csv --output /dev/full").refused("No space left")
