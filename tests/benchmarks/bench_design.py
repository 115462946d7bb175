"""The time that `protect_table` takes, beside the first release's on the same tables."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
from bench_tables import recordings
from measure import RELEASE, first_release, print_table

from engine.tables import test_nuisance as nuisances
from engine.tables.attacks import wander
from support import RECORDINGS, ROOT

ROWS, SENSORS = 10_000, 8
# Each version runs in a process of its own, since both are called kalmanlab.
TIMER = """
import pickle, sys, timeit, kalmanlab as kl
table, roles = pickle.load(sys.stdin.buffer)
print(min(timeit.repeat(lambda: kl.protect_table(table, **roles), number=1, repeat=3)))
"""


def seconds(checkout, table, roles):
    env = os.environ | {"PYTHONPATH": str(checkout / "engine"), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-W", "ignore", "-c", TIMER]
    return float(subprocess.check_output(command, input=pickle.dumps((table, roles)), env=env))


def simulated(kind):
    """A secret that switches, in every sensor, and a nuisance signal in the public one."""
    rng, rows = np.random.default_rng(1), nuisances.ROWS
    nuisance, _, others = kind(rng) if kind else (0, None, {})
    busy = nuisances.switched(rng, [0.0, 0, 1], 25)
    sensors = {"x": nuisance + busy + 0.25 * wander(rng, rows, 10)}
    for k in range(SENSORS - 1):
        sensors[f"s{k}"] = rng.normal() * busy + wander(rng, rows, 5 + 10 * k)
    roles = {"sensors": list(sensors), "public": ["x"], "private": ["busy"]}
    inputs = [name for name in others if name != "time"]
    return pd.DataFrame(others | sensors | {"busy": busy}), roles | {"inputs": inputs}


def cases():
    table, roles = simulated(None)
    yield "Simulated", table, roles
    for count in (3, SENSORS):
        yield f"Simulated, {count} public", table, roles | {"public": roles["sensors"][:count]}
    for kind in (nuisances.fan, nuisances.schedule, nuisances.machine, nuisances.loads):
        yield f"Simulated, with nuisance: {kind.__name__}", *simulated(kind)
    if not RECORDINGS.exists():
        print("\nThe real recordings are not present.")
        return
    for name, (earlier, later, sensors, public, private) in recordings().items():
        roles = {"sensors": sensors[:SENSORS], "public": [public], "private": [private]}
        table = pd.concat([earlier, later], ignore_index=True)
        yield name, table[[*roles["sensors"], *{private} - {*sensors}]], roles


if __name__ == "__main__":
    rows = []
    with first_release() as folder:
        for name, whole, roles in cases():
            table = whole[:ROWS]
            table.attrs = {}  # the first release cannot unpickle what read_table keeps there
            now, before = (seconds(checkout, table, roles) for checkout in (ROOT, folder))
            rows.append((name, f"{len(table):,}", len(roles["sensors"]), now, before, now / before))
    header = ("table", "rows", "sensors", "seconds", f"on {RELEASE}", "times as long")
    print_table("Time to design", header, rows)
