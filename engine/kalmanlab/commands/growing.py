"""Read a log that its logger may be writing at this moment."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kalmanlab.checks import Name
from kalmanlab.commands import inputs
from kalmanlab.reading.containers import is_container
from kalmanlab.reading.source import MAX_BYTES

if TYPE_CHECKING:
    import pandas as pd


def read_growing_log(
    name: str, options: argparse.Namespace, expected: inputs.Expected
) -> tuple[pd.DataFrame, bool]:
    """The finished rows, and whether an unfinished line follows them."""
    import pandas as pd

    data = inputs.read_bytes(name)
    lines = finished_lines(data)
    unfinished = bool(data[len(lines) :].strip(b" \t\0\x1a"))
    if not is_container(data) and _has_no_rows(lines, options.widen or expected.columns):
        time = [] if expected.time is None else [expected.time]
        return pd.DataFrame(columns=[*time, *expected.columns], dtype=float), unfinished
    with inputs.about(name):
        return inputs.parse_log(lines, options, expected), unfinished


def _has_no_rows(lines: bytes, names: Sequence[Name]) -> bool:
    """A log that was just rotated is empty, or has only its header."""
    header = lines.rstrip()
    named = all(isinstance(each, str) and each.encode() in header for each in names)
    return not header or (named and b"\n" not in header and b"\r" not in header)


def finished_lines(data: bytes) -> bytes:
    r"""Up to the last line end: 21.75 must not be read as 2. A container has no lines.

    >>> finished_lines(b"t,y\n0,21.5\n1,2")
    b't,y\n0,21.5\n'
    """
    if is_container(data) or len(data) > MAX_BYTES:
        return data
    width = 2 if 0 < data[:4].count(0) < 4 else 1  # UTF-16
    stop = len(data) - len(data) % width
    end = max(data.rfind(b"\n", 0, stop), data.rfind(b"\r", 0, stop)) + 1
    return data[: end + end % width]
