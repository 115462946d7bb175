"""Read a log that its logger may be writing at this moment."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from kalmanlab.commands import inputs
from kalmanlab.reading.containers import is_container
from kalmanlab.reading.source import MAX_BYTES
from kalmanlab.tables import Policy

if TYPE_CHECKING:
    import pandas as pd


def read_growing_log(
    name: str, options: argparse.Namespace, policy: Policy
) -> tuple[pd.DataFrame, bool]:
    """The finished rows, and whether an unfinished line follows them."""
    import pandas as pd

    data, needed = inputs.read_bytes(name), policy.sensors + policy.inputs
    lines = finished_lines(data)
    unfinished = bool(data[len(lines) :].strip(b" \t\0\x1a"))
    only_line = (
        not is_container(data) and b"\n" not in lines.rstrip() and b"\r" not in lines.rstrip()
    )
    if only_line and all(isinstance(each, str) and each.encode() in lines for each in needed):
        # A log that was just rotated has a header and no rows.
        time = [] if policy.time is None else [policy.time]
        return pd.DataFrame(columns=[*time, *needed], dtype=float), unfinished
    with inputs.about(name):
        return inputs.parse_log(lines, options, policy, needed), unfinished


def finished_lines(data: bytes) -> bytes:
    r"""Up to the last line end: 21.75 must not be read as 2. A container has no lines.

    >>> finished_lines(b"t,y\n0,21.5\n1,2")
    b't,y\n0,21.5\n'
    """
    if is_container(data) or len(data) > MAX_BYTES:
        return data
    width = 2 if b"\0" in data[:4] else 1  # UTF-16
    stop = len(data) - len(data) % width
    end = max(data.rfind(b"\n", 0, stop), data.rfind(b"\r", 0, stop)) + 1
    return data[: end + end % width]
