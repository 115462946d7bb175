"""Times that cannot be read are published as they were written."""

from pathlib import Path

import pytest

ROLES = "--sensors temperature,co2 --public temperature --private occupancy"


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S CEST", "%Y-%m-%d_%H-%M-%S"])
def test_an_hourly_job_keeps_them_and_sends_each_row_once(kalmanlab, office, spelling):
    log = office.assign(time=office.time.dt.strftime(spelling))
    log[:1500].to_csv("training.csv", index=False)
    Path("policy.json").unlink()
    done = kalmanlab(f"protect training.csv {ROLES} --output policy.json")
    assert (done.status, "The times in 'time' cannot be read" in done.err) == (0, True)
    for stop in (1512, 1524, 1536):
        log[1500:stop].to_csv("log.csv", index=False)
        done = kalmanlab("apply policy.json log.csv --state state.json --text-as-missing")
        assert (done.table.time.tolist(), done.err) == (log.time[stop - 12 : stop].tolist(), "")
