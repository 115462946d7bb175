"""`apply --state` sends each row of a growing log once."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.commands.long_logs import finished_lines
from support import ROOT

JOB = "apply policy.json log.csv --state state.json"


def written(name="out.csv"):
    return pd.read_csv(name)


@pytest.mark.parametrize(
    ("encoding", "newline", "first_column"),
    [("utf-8", "\n", 0), ("utf-8-sig", "\r\n", 0), ("utf-16", "\r\n", 0), ("utf-8", "\n", 1)],
)
def test_a_log_cut_at_any_bytes_gives_what_one_call_gives(
    kalmanlab, lines, office_policy, encoding, newline, first_column
):
    text = "".join(line.split(",", first_column)[-1] for line in lines)
    data = text.replace("\n", newline).encode(encoding)
    kl.save(office_policy.stream(seed=3), "state.json")
    cuts = np.sort(np.random.default_rng(0).integers(200, len(data), 8))
    for cut in [*cuts, cuts[-1] + 1, len(data), len(data)]:
        Path("log.csv").write_bytes(data[:cut])
        assert kalmanlab(f"{JOB} --output out.csv")[:2] == (0, "")
    whole = office_policy.apply(kl.read_table(data), seed=3)
    assert list(written()) == list(whole)
    np.testing.assert_allclose(written().temperature, whole.temperature, rtol=1e-12)
    assert kl.load("state.json").rows_sent == 600


@pytest.mark.parametrize(
    "spoil",
    [lambda row: row[19:], lambda row: 2 * row, lambda row: "2035" + row[4:]],
    ids=["no time", "doubled", "far ahead"],
)
def test_a_faulty_clock_gives_the_same_rows_in_many_runs_as_in_one(
    kalmanlab, lines, office_policy, spoil
):
    log = [spoil(line) if k in (10, 21) else line for k, line in enumerate(lines[:31])]
    for output, stops in [("one.csv", [31]), ("many.csv", [10, 11, 11, 12, 23, 31])]:
        kl.save(office_policy.stream(seed=3), "state.json")
        for stop in stops:
            Path("log.csv").write_text("".join(log[:stop]))
            assert kalmanlab(f"{JOB} --output {output}").status == 0
    pd.testing.assert_frame_equal(written("many.csv"), written("one.csv"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_only_whole_lines_are_finished(encoding):
    text = "t,°C\n0,21.5\n1,21.75\n"
    data = text.encode(encoding)
    found = {finished_lines(data[:cut]).decode(encoding) for cut in range(len(data) + 1)}
    assert found == {"", text[:5], text[:12], text}


def test_each_run_prints_a_whole_csv_of_its_new_rows_and_no_other_word(kalmanlab, grow, lines):
    sent = 0
    for rows in (0, 1, 13, 13, 25):
        grow(rows)
        done = kalmanlab(JOB)
        assert (done.status, done.err) == (0, "")
        assert done.table.time.tolist() == [line[:19] for line in lines[sent + 1 : rows + 1]]
        sent = rows
    assert set(os.listdir()) - {"state.json.lock"} == {"log.csv", "policy.json", "state.json"}
    assert stat.S_IMODE(os.stat("state.json").st_mode) == 0o600


def test_a_last_line_that_is_unfinished_is_named_unless_the_log_grows(kalmanlab, lines):
    for rows, sent, named in [(12, 11, True), (24, 12, False), (24, 0, True)]:
        Path("log.csv").write_text("".join(lines[: rows + 1]).rstrip())
        done = kalmanlab(JOB)
        assert (len(done.table), "line end" in done.err) == (sent, named)


def test_a_rotated_or_trimmed_log_carries_on(kalmanlab, lines):
    for start, stop in [(1, 50), (30, 80), (80, 80), (80, 81), (80, 100)]:
        Path("log.csv").write_text("".join([lines[0], *lines[start:stop]]))
        assert kalmanlab(f"{JOB} --output out.csv") == (0, "", "")
    assert written().time.tolist() == [line[:19] for line in lines[1:100]]


def test_a_workbook_has_no_unfinished_line(kalmanlab, office):
    office[4032:4060].to_excel("log.xlsx", index=False)
    assert len(kalmanlab("apply policy.json log.xlsx --state state.json").table) == 28


def test_the_state_of_another_policy_is_refused(kalmanlab, grow, office_policy):
    grow(12)
    kalmanlab(JOB)
    grow(24)
    kl.save(office_policy.redesign(0.5), "policy.json")
    assert kalmanlab(JOB).refused("another policy")
    kl.save(office_policy, "policy.json")
    assert len(kalmanlab(JOB).table) == 12


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda: os.remove("state.json"), "drawn a second time"),
        (lambda: shutil.copy("backup.json", "state.json"), "older copy"),
        (lambda: os.truncate("state.json", 0), "not JSON"),
        (lambda: Path("state.json.journal").write_text("[]"), "journal is damaged"),
    ],
)
def test_a_lost_or_older_state_does_not_send_rows_again(kalmanlab, grow, mishap, cause):
    grow(12)
    kalmanlab(f"{JOB} --output out.csv")
    shutil.copy("state.json", "backup.json")
    grow(24)
    kalmanlab(f"{JOB} --output out.csv")
    mishap()
    assert kalmanlab(f"{JOB} --output out.csv").refused(cause)
    assert len(written()) == 24


@pytest.mark.parametrize(
    ("first_column", "moved", "restart"), [(0, False, 40), (0, True, 20), (1, False, 20)]
)
def test_an_older_state_is_refused_after_the_log_was_rotated(
    kalmanlab, lines, first_column, moved, restart
):
    def run(start, stop):
        rows = [line.split(",", first_column)[-1] for line in [lines[0], *lines[start:stop]]]
        Path("log.csv").write_text("".join(rows))
        return kalmanlab(f"{JOB} --output out.csv")

    run(1, 15)
    shutil.copy("state.json", "backup.json")
    if moved:
        os.remove("out.csv")
    assert run(15, 25).status == 0
    shutil.copy("backup.json", "state.json")
    assert run(restart, 60).refused("older copy")


def test_an_older_state_is_refused_though_neither_end_of_its_rows_is_in_the_output(kalmanlab, grow):
    grow(100)
    kalmanlab(JOB)
    shutil.copy("state.json", "backup.json")
    grow(110)
    kalmanlab(JOB)
    grow(130)
    kalmanlab(f"{JOB} --output out.csv")
    shutil.copy("backup.json", "state.json")
    grow(120)
    assert kalmanlab(f"{JOB} --output out.csv").refused("older copy")


def seconds(line):
    return line if line[0] == "t" else f"{pd.Timestamp(line[:19]).value // 10**9}{line[19:]}"


@pytest.mark.parametrize("spelt", [str, seconds])
@pytest.mark.parametrize(
    ("spoil", "warning"),
    [
        (lambda k, row: row[: row.rindex(",")] + ",ERR\n" if k > 4 else row, "'co2' is dead"),
        (lambda k, row: row.split(",")[0] + ",ERR,ERR\n" if 29 <= k < 42 else row, "is dead"),
        (lambda k, row: row[:-4] if k == 20 else row, "no time"),
        (lambda k, row: row[:-4] + "time,temperature,co2\n" if k == 20 else row, ""),
        (lambda k, row: "\0" * 301 + row if k in (20, 30) else row, ""),
        (lambda k, row: "12" + row[row.index(",") :] if k == 20 else row, "no time"),
    ],
    ids=["errors for good", "errors from all", "power cut", "restart", "zeros", "clock not set"],
)
def test_a_fault_in_the_log_neither_stops_the_job_nor_changes_with_rotation(
    kalmanlab, lines, office_policy, spelt, spoil, warning
):
    header, *rows = (spoil(k - 1, spelt(line)) for k, line in enumerate(lines[:81]))
    files = {"one.csv": [(0, 80)], "many.csv": [(0, 1), (0, 9), (0, 30), (30, 31), (30, 80)]}
    for output, spans in files.items():
        kl.save(office_policy.stream(seed=3), "state.json")
        said = ""
        for start, stop in spans:
            Path("log.csv").write_text("".join([header, *rows[start:stop]]))
            done = kalmanlab(f"{JOB} --text-as-missing --output {output}")
            assert done.status == 0, done.err
            said += done.err
        assert warning in said if warning else not said
    assert len(written("one.csv")) >= 79
    pd.testing.assert_frame_equal(written("many.csv"), written("one.csv"))


def test_a_policy_of_format_1_reads_its_times_as_the_rows_sent_had_them(kalmanlab, office):
    shutil.copy(ROOT / "tests" / "cases" / "saved-v1" / "policy.json", "policy.json")
    header, *rows = map(seconds, office[:30].to_csv(index=False).splitlines(keepends=True))
    rows[15] = "0" + rows[15][10:]
    for stop in (12, 30):
        Path("log.csv").write_text("".join([header, *rows[:stop]]))
        assert kalmanlab(f"{JOB} --output out.csv").status == 0
    assert np.flatnonzero(written().time.isna()).tolist() == [15]


def test_a_log_that_was_just_emptied_has_no_new_rows(kalmanlab, lines):
    Path("log.csv").write_text("")
    assert kalmanlab(JOB) == (0, "time,temperature\n", "")
    Path("log.csv").write_text("".join(lines[1:9]))
    assert kalmanlab(JOB).refused("the file has no header")


@pytest.mark.parametrize(
    "dead",
    [lambda t: t[t.tag != "co2"], lambda t: t.assign(value=t.value.mask(t.tag == "co2", "?"))],
)
def test_a_dead_sensor_in_a_long_log_is_named_and_stops_nothing(kalmanlab, office, dead):
    readings = office[4032:4080].melt("time", ["temperature", "co2"], "tag").astype(object)
    job, readings = f"{JOB} --widen tag value --text-as-missing", readings.sort_values("time")
    readings[:0].to_csv("log.csv", index=False)
    assert kalmanlab(job)[::2] == (0, "")
    dead(readings).to_csv("log.csv", index=False)
    done = kalmanlab(job)
    assert (done.status, len(done.table)) == (0, 48)
    assert "'co2' is dead in rows 1 to 48" in done.err


@pytest.mark.parametrize("year", ["1999", "2026"])
def test_one_mistaken_time_invents_no_resampled_rows(kalmanlab, lines, year):
    log = [year + line[4:] if k == 30 else line for k, line in enumerate(lines)]
    for stop in (25, 31, 37, 61):
        Path("log.csv").write_text("".join(log[:stop]))
        done = kalmanlab(f"{JOB} --resample 5min --output out.csv")
        assert ("far from all the others" in done.err) == (stop > 30)
    assert written().time.tolist() == [line[:19] for line in lines[1:61]]


def test_a_line_that_repeats_the_last_is_no_sign_of_an_older_state(kalmanlab, office):
    log = office.assign(time=office.time.dt.floor("h"), temperature=office.temperature.round())
    roles = {"sensors": "temperature", "public": "temperature", "private": "occupancy"}
    kl.save(kl.protect_table(log[:1000], **roles, hide=0), "policy.json")
    for stop in range(1000, 1012):
        log[900:stop].to_csv("log.csv", index=False)
        assert kalmanlab(f"{JOB} --output out.csv").status == 0
    assert len(written()) == 111
    assert written()[100:].duplicated().any()


def test_an_uptime_that_reaches_the_size_of_a_unix_time_stays_a_number(kalmanlab, office):
    log = office.assign(time=300_000 * office.index)
    roles = {"sensors": "temperature", "public": "temperature", "private": "occupancy"}
    kl.save(kl.protect_table(log[:2000], **roles), "policy.json")
    for rows in (log[3100:3200], log[3200:3300]):
        rows.to_csv("log.csv", index=False)
        assert kalmanlab(f"{JOB} --output out.csv") == (0, "", "")
    assert written().time.tolist() == log.time[3100:3300].tolist()


@pytest.mark.parametrize("output", ["absent/out.csv", "."])
def test_an_output_that_cannot_be_written_loses_no_row(kalmanlab, output):
    assert kalmanlab(f"{JOB} --output {output}").refused(output)
    assert len(kalmanlab(JOB).table) == 600


def test_the_output_keeps_its_permissions_and_its_link(kalmanlab, grow):
    Path("real.csv").touch()
    os.chmod("real.csv", 0o640)
    os.symlink("real.csv", "out.csv")
    for rows in (12, 24):
        grow(rows)
        kalmanlab(f"{JOB} --output out.csv")
    assert (len(written("real.csv")), stat.S_IMODE(os.stat("real.csv").st_mode)) == (24, 0o640)


def test_a_copy_of_the_state_that_a_killed_run_left_is_removed(kalmanlab, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(os, "replace", lambda *_: None)
        killed.setattr(Path, "unlink", lambda *_, **__: None)
        for name in ("state.json", "another job's.json"):
            kl.save(kl.load("policy.json").stream(), name)
    before = set(Path().glob(".kalmanlab-*.tmp"))
    assert kalmanlab(f"{JOB} --output out.csv").status == 0
    assert (len(before), len(before & set(Path().glob(".kalmanlab-*.tmp")))) == (2, 1)


def test_a_logger_that_drops_a_column_is_named(kalmanlab, lines):
    shorter = [",".join(line.split(",")[::2]) for line in lines[301:306]]
    Path("log.csv").write_text("".join(lines[:301] + shorter))
    assert "The last rows have 2 cells, but the table has 3 columns" in kalmanlab(JOB).err


def test_a_file_keeps_its_times_though_the_policy_had_none(kalmanlab, office_policy):
    kl.save(replace(office_policy, time=None, dt=None, dated=False), "policy.json")
    outcome = kalmanlab(JOB)
    assert (list(outcome.table), outcome.err) == (["time", "temperature"], "")
