import argparse
import gzip
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.commands import inputs
from kalmanlab.commands.reader_flags import add_reader_flags

APPLY = "apply policy.json log.csv"


@pytest.fixture
def log():
    return kl.read_table("log.csv")


def read_with(flags):
    add_reader_flags(parser := argparse.ArgumentParser())
    return inputs.read_log("log.csv", parser.parse_args(shlex.split(flags)))


def test_a_log_of_readings_is_refused_with_the_flag_that_widens_it(kalmanlab, log):
    log.melt("time", var_name="the name").to_csv("log.csv", index=False)
    assert kalmanlab(APPLY).refused("--widen 'the name' value")
    pd.testing.assert_frame_equal(read_with("--widen 'the name' value --resample 5min"), log)
    assert len(kalmanlab(f"{APPLY} --resample 300 --widen", "the name", "value").table) == 600


def test_newest_first_is_refused_with_the_flag_that_reverses_it(kalmanlab, log):
    log[::-1].to_csv("log.csv", index=False)
    assert kalmanlab(APPLY).refused("with --reverse")
    pd.testing.assert_frame_equal(read_with("--reverse"), log)


def test_header_encoding_and_missing():
    Path("log.csv").write_bytes("a,b,c\nx,温度,y\n1,-9,3\n2,5,?\n".encode("shift_jis"))
    table = read_with("--header 1 --encoding shift_jis --missing=-9 --missing ?")
    assert table.count().to_dict() == {"x": 2, "温度": 1, "y": 1}


def test_a_packed_log_has_no_unfinished_line(kalmanlab):
    Path("log.gz").write_bytes(gzip.compress(Path("log.csv").read_bytes()))
    assert len(kalmanlab("apply policy.json log.gz --state state.json").table) == 600


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"])
def test_a_policy_keeps_the_order_of_day_and_month_for_a_log_that_hides_it(
    kalmanlab, office, spelling
):
    log = office.assign(time=pd.date_range("2025-01-25", periods=len(office), freq="5min"))
    for name, rows in (("train.csv", log[:2500]), ("log.csv", log[2500:3500])):
        rows.to_csv(name, index=False, date_format=spelling)
    with pytest.raises(kl.AmbiguousFile):
        kl.read_table("log.csv")
    roles = "--sensors temperature --public temperature --private occupancy"
    done = kalmanlab(f"protect train.csv {roles} --output policy.json")
    assert "told from this file. One with no day above 12" in done.out
    assert pd.to_datetime(kalmanlab(APPLY).table.time).tolist() == log.time[2500:3500].tolist()
    assert kalmanlab("audit policy.json train.csv log.csv").status != 2

    log[:100].to_csv("log.csv", index=False, date_format="%m/%d/%Y %H:%M")
    assert pd.to_datetime(kalmanlab(APPLY).table.time).tolist() == log.time[:100].tolist()

    other = "%d/%m/%Y %H:%M" if spelling.startswith("%m") else "%m/%d/%Y %H:%M"
    log[2500:3500].to_csv("log.csv", index=False, date_format=other)
    assert kalmanlab(APPLY).refused("--dayfirst for day/month, or --monthfirst")


@pytest.mark.parametrize("trained", [True, False, None])
def test_a_job_keeps_the_order_that_its_own_log_showed(kalmanlab, log, office_policy, trained):
    def run(day):
        rows = log[:288].assign(time=pd.date_range(day, periods=288, freq="5min"))
        rows.to_csv("log.csv", index=False, date_format="%d/%m/%Y %H:%M")
        return kalmanlab(f"{APPLY} --state state.json")

    kl.save(replace(office_policy, dayfirst=trained), "policy.json")
    assert run("2025-03-04").refused("--dayfirst")
    for day in ("2025-03-31", "2025-04-01", "2025-04-02"):
        assert run(day).table.time[0].startswith(day)
    assert run("2025-03-04").table.empty
    assert run("2025-05-06").table.time[0].startswith("2025-05-06")


@pytest.mark.parametrize("time", ["time", "Time"])
def test_a_new_job_takes_the_trained_order_if_a_midnight_bears_it_out(
    kalmanlab, log, office_policy, time
):
    kl.save(replace(office_policy, dayfirst=True), "policy.json")
    log = log.assign(time=log.time - pd.Timedelta(days=10)).rename(columns={"time": time})
    log.insert(0, "serviced", pd.Timestamp("2025-02-03"))
    log.to_csv("log.csv", index=False, date_format="%d/%m/%Y %H:%M")
    done = kalmanlab(f"{APPLY} --state state.json")
    assert pd.to_datetime(done.table[time]).tolist() == log[time].tolist()


@pytest.mark.parametrize(
    ("day", "given", "kept"),
    [
        ("13/02/2025", None, True),
        ("02/13/2025", None, False),
        ("01/02/2025", False, False),
        ("01/02/2025", 1, True),
        ("01/01/2025", None, None),
        ("01.02.2025", None, True),
        ("2025-02-01", True, None),
    ],
)
def test_the_order_is_kept_unless_it_made_no_difference(day, given, kept):
    data = f"time,y\n{day} 10:00,1.5\n{day} 10:05,2.5\n".encode()
    assert kl.read_table(data, dayfirst=given).attrs["dayfirst"] is kept
