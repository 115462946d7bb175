"""Time and memory of `kalmanlab apply` on a log that has grown long, beside pandas."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import print_table

import kalmanlab as kl

SENSORS = ["temperature", "humidity", "light", "co2"]
JOB = "-m kalmanlab_dashboard apply policy.json log.csv --state state.json --output out.csv"
PEER = (
    "import pandas as pd; log = pd.read_csv('log.csv', parse_dates=['time']); "
    "log[['time', 'temperature']].to_csv('copy.csv', index=False)"
)
# A process starts with its parent's peak memory, so a small one stands in between.
METER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def cost(*arguments):
    """Seconds and peak MB of a Python process."""
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", METER, sys.executable, *arguments])
    return time.perf_counter() - start, round(int(peak) / 1024)


def grow(room, start, stop):
    rows = np.arange(start, stop)
    log = room[SENSORS].take(rows % len(room))
    log.insert(0, "time", room.time[0] + pd.to_timedelta(5 * rows, "min"))
    log.to_csv("log.csv", index=False, header=not start, mode="a" if start else "w")


def long_logs():
    room, table = kl.example_table(days=70), []
    policy = kl.protect_table(room[:4032], sensors=SENSORS, public=SENSORS[0], private="occupancy")
    kl.save(policy, "policy.json")
    for rows in (100_000, 1_000_000, 10_000_000):
        for name in ("state.json", "out.csv"):
            Path(name).unlink(missing_ok=True)
        grow(room, 0, rows)
        size, peer, first = os.path.getsize("log.csv"), cost("-c", PEER), cost(*JOB.split())
        grow(room, rows, rows + 12)
        table.append((f"{rows:,}", size / 2**20, *first, *cost(*JOB.split()), *peer))
    runs = ("First run, s", "MB", "12 new rows, s", "MB", "pandas, s", "MB")
    print_table("A long log", ("Rows", "Log, MB", *runs), table)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        long_logs()
