"""A log that `apply` reads in pieces gives what it gives when it is read whole."""

import gzip
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab import files
from kalmanlab.commands import apply, inputs, long_logs
from kalmanlab.reading import body
from memory import traced_memory
from support import ROOT

APPLY = "apply policy.json log.csv"
JOB = f"{APPLY} --state state.json"


@pytest.fixture(autouse=True)
def _one_draw_of_the_noise(monkeypatch):
    unseeded = kl.Policy.stream
    monkeypatch.setattr(kl.Policy, "stream", lambda policy, **_: unseeded(policy, seed=1))


@contextmanager
def small_limits(block=1500, most=3000):
    """Under them, a log of 600 rows cannot be read whole."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_logs, "MAX_BYTES", most)
        patch.setattr(long_logs, "_OPENING_BYTES", 3000)
        patch.setattr(long_logs, "_PART_BYTES", block // 2 + 100)
        patch.setattr(body, "_BLOCK_CHARACTERS", block)
        patch.setattr(files, "_PART_BYTES", block)
        patch.setattr(apply, "_HELD_BYTES", block)
        patch.setattr(apply, "_COMPARED_TIMES", block // 10)
        yield


@pytest.fixture
def both_ways(kalmanlab):
    """Run a command on each version of a log in turn, whole and in pieces. It returns the last."""

    def run(line, versions, **limits):
        def outcomes():
            for name in ("state.json", "out.csv"):
                Path(name).unlink(missing_ok=True)
            for data in versions:
                Path("log.csv").write_bytes(data.encode() if isinstance(data, str) else data)
                yield kalmanlab(line)

        whole = list(outcomes())
        with small_limits(**limits):
            in_pieces = list(outcomes())
        for found, expected in zip(in_pieces, whole, strict=True):
            assert found.status == 0, found.err
            assert sorted(found.err.splitlines()) == sorted(expected.err.splitlines())
            pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-12)
        return in_pieces[-1]

    return run


def with_times(log, spelling):
    return log.assign(time=log.time.dt.strftime(spelling))


def in_two_columns(log):
    clock = log.time.dt.strftime("%H:%M")
    return with_times(log, "%d.%m.%Y").assign(clock=clock)[["time", "clock", "temperature", "co2"]]


def in_berlin(log):
    times = pd.date_range("2025-03-29", periods=len(log), freq="5min", tz="Europe/Berlin")
    return log.assign(time=times)


SAVED = {
    "plain": lambda log: log.to_csv(index=False),
    "an index": lambda log: log.to_csv(),
    "German": lambda log: in_two_columns(log).to_csv(index=False, sep=";", decimal=","),
    "Excel": lambda log: log.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "old Mac": lambda log: log.to_csv(index=False, lineterminator="\r"),
    "Windows-1252": lambda log: log.assign(unit="°C").to_csv(index=False).encode("cp1252"),
    "a banner and a footer": lambda log: f"Room 3\n\n{log.to_csv(index=False)}\n\nEnd of log\n",
    "no last line end": lambda log: log.to_csv(index=False).rstrip(),
    "remarks of several lines": lambda log: log.assign(note='a,\n"b"\nc').to_csv(index=False),
    "Unix times": lambda log: with_times(log, "%s").to_csv(index=False, sep=" "),
    "digits alone": lambda log: with_times(log, "%Y%m%d%H%M").to_csv(index=False),
    "summer time": lambda log: in_berlin(log).to_csv(index=False),
    "zeros at the end": lambda log: log.to_csv(index=False) + "\0" * 5000,
    "an order that only the opening shows": lambda log: with_times(
        log.assign(time=log.time + pd.Timedelta(days=14)), "%d/%m/%Y %H:%M"
    ).to_csv(index=False),
}


@pytest.fixture
def log(office):
    return office[4032:4632][["time", "temperature", "co2"]]


@pytest.mark.parametrize("line", [APPLY, JOB])
@pytest.mark.parametrize("saved", SAVED)
def test_however_it_was_saved(both_ways, log, saved, line):
    assert len(both_ways(line, [SAVED[saved](log)]).table) >= 599


@pytest.mark.parametrize("dayfirst", [True, False])
@pytest.mark.parametrize(("spelling", "days"), [("%d.%m.%Y", -10), ("%m/%d/%Y", 14)])
def test_the_order_of_day_and_month_is_the_openings_before_the_policys(
    both_ways, log, office_policy, dayfirst, spelling, days
):
    kl.save(replace(office_policy, dayfirst=dayfirst), "policy.json")
    log = log.assign(time=log.time + pd.Timedelta(days=days))
    done = both_ways(JOB, [log.to_csv(index=False, date_format=f"{spelling} %H:%M")])
    assert pd.to_datetime(done.table.time).tolist() == log.time.tolist()


@pytest.mark.parametrize(
    ("spelt", "column", "fault"),
    [
        (in_two_columns, "clock", ""),
        (in_two_columns, "time", ""),
        (lambda log: with_times(log, "%s"), "time", "12"),
        (lambda log: with_times(log, "%s"), "time", "1742169600000"),
        (lambda log: with_times(log, "%Y-%m-%d %H:%M"), "time", "12"),
    ],
)
def test_a_clock_that_fails_for_whole_pieces(both_ways, log, spelt, column, fault):
    log = spelt(log)
    log.loc[log.index[200:400], column] = fault
    versions = [log[:stop].to_csv(index=False) for stop in (330, 600)]
    assert len(both_ways(f"{JOB} --text-as-missing", versions).table) == 270


@pytest.mark.parametrize("block", range(300, 420, 27))
def test_a_piece_may_start_at_24_00(both_ways, log, block):
    log = log.assign(time=pd.date_range("2025-03-17", periods=len(log), freq="6h"))
    midnight = log.time.dt.hour == 0
    spelt = in_two_columns(log.assign(time=log.time - pd.to_timedelta(1 * midnight, "D")))
    spelt.loc[midnight, "clock"] = "24:00"
    done = both_ways(JOB, [spelt[:200].to_csv(index=False)], block=block)
    assert pd.to_datetime(done.table.time).tolist() == log.time[:200].tolist()


FAULTS = [
    lambda row: row[19:],
    lambda row: 2 * row,
    lambda row: "2035" + row[4:],
    lambda row: row[:19] + ",ERR,-9999\n",
    lambda row: row[:19] + ",3e38,\n",
    lambda row: row[:22] + "\n",
    lambda row: row[:-4] + "\0" * 2500,
    lambda row: "time,temperature,co2\n# restart\n\n" + row,
    lambda row: "",
]


@pytest.mark.parametrize("seed", range(8))
def test_a_faulty_log_that_grows_gives_the_same_rows_and_warnings(both_ways, lines, seed):
    rng, log = np.random.default_rng(seed), list(lines)
    for start in rng.choice(np.arange(10, 560, 40), 6, replace=False):
        spoil = FAULTS[rng.integers(len(FAULTS))]
        for k in range(start, start + rng.choice([1, 30])):
            log[k] = spoil(log[k]) if k == start or "2035" not in spoil(log[k])[:4] else log[k]
    stops = [*np.sort(rng.integers(100, 600, 3)), 601, 601]
    versions = ["".join(log[:stop]) for stop in stops]
    line = f"{JOB} --text-as-missing --missing=-9999"
    assert both_ways(line, versions, block=int(rng.integers(900, 3000))).table.empty


@pytest.mark.parametrize("length", range(20, 100, 16))
def test_the_opening_may_end_inside_a_cell(both_ways, log, length):
    remark = "\n".join(["x" * length] * 4)
    assert len(both_ways(APPLY, [log.assign(note=remark).to_csv(index=False)]).table) == 600


def test_a_hole_that_is_filled_later_is_named(both_ways, lines):
    done = both_ways(JOB, ["".join(lines[:100] + lines[150:500]), "".join(lines)])
    assert len(done.table) == 101
    assert "gained 50 rows" in done.err


def test_the_last_row_sent_may_lie_anywhere_in_a_piece(both_ways, lines):
    versions = ["".join(lines[:stop]) for stop in range(100, 125)]
    assert len(both_ways(JOB, versions, block=300).table) == 1


def test_rows_with_no_time_are_sent_once_though_they_fill_whole_pieces(both_ways, lines):
    log = [row[19:] if 150 < k <= 400 else row for k, row in enumerate(lines)]
    versions = ["".join(log[:stop]) for stop in (200, 380, 380, 450, 601)]
    assert len(both_ways(JOB, versions).table) == 151


def test_a_log_that_stops_short_or_was_rewritten_is_named_once(both_ways, lines, log):
    done = both_ways(JOB, ["".join(lines), "".join(lines[:400])])
    assert done.err.count("ends before the last row") == 1
    other = log.assign(co2=log.co2 + 50).to_csv(index=False)
    assert "other readings" in both_ways(JOB, ["".join(lines[:300]), other]).err


def test_a_policy_of_format_1(both_ways, office):
    shutil.copy(ROOT / "tests" / "cases" / "saved-v1" / "policy.json", "policy.json")
    log = with_times(office[:600], "%s")
    versions = [log[:stop].to_csv(index=False) for stop in (300, 600)]
    assert len(both_ways(JOB, versions).table) == 300


def test_a_log_with_no_header_and_no_times(both_ways, office, kalmanlab):
    roles = {"sensors": ["column 1", "column 2"], "public": "column 1", "private": "occupancy"}
    log = office.rename(columns={"temperature": "column 1", "co2": "column 2"}).drop(columns="time")
    kl.save(kl.protect_table(log[:2000], **roles), "policy.json")
    data = log[2000:2600][roles["sensors"]].to_csv(index=False, header=False).encode("utf-8-sig")
    assert len(both_ways(APPLY, [data]).table) == 600
    with small_limits():
        assert kalmanlab(JOB).refused("a date or a number")


@pytest.mark.parametrize(
    ("saved", "flags", "cause"),
    [
        (lambda log: gzip.compress(log.to_csv().encode(), 0), "", "plain text"),
        (lambda log: log.to_csv().encode("utf-16"), "", "UTF-16"),
        (lambda log: log[::-1].to_csv(), "--reverse", "reshaped"),
        (lambda log: log.rename(columns={"time": "when"}).to_csv(), "", "a date or a number"),
        (lambda log: with_times(log, "%H:%M").to_csv(), "", "a date or a number"),
        (
            lambda log: log.assign(time=log.time - pd.Timedelta(days=5)).to_csv(
                date_format="%d/%m/%Y %H:%M"
            ),
            "",
            "--dayfirst",
        ),
    ],
)
def test_what_cannot_be_read_in_pieces_is_read_whole_or_refused_with_the_cause(
    both_ways, kalmanlab, log, saved, flags, cause
):
    assert len(both_ways(f"{APPLY} {flags}", [saved(log)], most=10**6).table) == 600
    with small_limits():
        assert kalmanlab(f"{APPLY} {flags}").refused(cause)


@pytest.mark.parametrize("line", [APPLY, JOB, f"{JOB} --output out.csv"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("2025-03-18 17:35:00,ERR,400\n", "'ERR' in row 500"),
        ("time,co2,temperature\n", "another header in row 500"),
        ("x" * 5000 + "\n", "a line of over"),
    ],
)
def test_a_fault_in_a_late_piece_lets_no_row_out(kalmanlab, grow, lines, line, fault, cause):
    Path("log.csv").write_text("".join([*lines[:500], fault, *lines[501:]]))
    with small_limits():
        assert kalmanlab(line).refused(cause)
        assert not Path("out.csv").exists()
        grow(600)
        assert len(kalmanlab(JOB).table) == 600


def test_a_pipe_is_read_in_pieces_too(kalmanlab):
    with small_limits():
        assert len(kalmanlab("apply policy.json -", stdin="log.csv").table) == 600


def test_nothing_of_the_log_or_the_output_is_held_whole(kalmanlab, office, monkeypatch):
    # Reading the policy or the state reserves this limit, which would be every run's peak.
    monkeypatch.setattr(inputs, "MAX_BYTES", 200_000)

    def peak(rows):
        log = office[["temperature", "co2"]].take(np.arange(rows) % len(office))
        log.insert(0, "time", pd.date_range("2025-03-17", periods=rows, freq="5min"))
        for name in ("state.json", "out.csv"):
            Path(name).unlink(missing_ok=True)
        peaks = []
        for stop in (rows // 2, rows):
            log[:stop].to_csv("log.csv", index=False)
            with traced_memory() as used, small_limits(block=30_000):
                assert kalmanlab(f"{JOB} --output out.csv").status == 0
            peaks.append(used.peak)
        return max(peaks)

    peak(600)  # the first run in a process loads the kernels
    few, many = peak(6000), peak(60_000)
    assert many - few < Path("out.csv").stat().st_size / 4


def test_format_1_takes_its_own_milliseconds(both_ways, office):
    old = kl.load(ROOT / "tests" / "cases" / "saved-v1" / "policy.json")
    release = replace(old.release, system=replace(old.release.system, dt=300_000))
    kl.save(replace(old, release=release), "policy.json")
    log = office[:600].assign(time=(office.time - pd.Timestamp(0)) // pd.Timedelta("1ms"))
    done = both_ways(JOB, [log.to_csv(index=False)])
    assert (done.table.temperature.nunique(), done.err) == (600, "")
