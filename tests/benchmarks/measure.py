"""Timing, memory and printing for the benchmark scripts."""

import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from memory import traced_memory
from support import ROOT

RELEASE = "e3e938b"


@contextmanager
def first_release():
    """A folder with its files, for it to be the peer."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def best_time(function, *, repeats=3):
    """The shortest of several runs, in seconds, with one BLAS thread for us and peers alike."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.perf_counter()
            function()
            times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(function):
    """The most bytes that `function` held at once, beyond what existed before it."""
    with traced_memory() as used:
        function()
    return used.peak


def print_table(title, header, rows):
    """Print a Markdown table, with floats to three significant digits."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
