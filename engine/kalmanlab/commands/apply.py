"""Publish a log by a policy, as CSV.

Each run draws fresh noise, and whoever has two draws of a row can average some of it away. For a
log that grows, pass --state: each row is then sent once.
"""

from __future__ import annotations

import argparse
import csv
from pathlib import Path
from typing import TYPE_CHECKING

from kalmanlab import doubts
from kalmanlab.commands import inputs
from kalmanlab.commands.console import STANDARD, is_watched, progress_line
from kalmanlab.commands.delivery import Delivery
from kalmanlab.commands.growing import read_growing_log
from kalmanlab.commands.outputs import add_output_flag, is_stream, require_separate, write_output
from kalmanlab.commands.reader_flags import add_reader_flags
from kalmanlab.commands.state import locked, resume
from kalmanlab.errors import InputError
from kalmanlab.storage import to_json
from kalmanlab.tables import Policy
from kalmanlab.tables.export import csv_header, csv_rows, date_unit
from kalmanlab.tables.stamps import NO_TIMES, NUMBERS

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_HEADER = 2**16  # bytes: more than any line that the reader accepts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser, "policy", "what kalmanlab protect saved")
    inputs.add_file(parser, "log", "a log with the policy's sensors and inputs")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--state",
        type=inputs.file_name,
        metavar="FILE",
        help="remember here which rows were sent, and send only the others. Keep the file secret",
    )
    add_output_flag(parser, "the release, which is added to if there is a --state")
    mode.add_argument(
        "--overwrite",
        action="store_true",
        help="replace an earlier release at --output with another draw",
    )
    add_reader_flags(parser)


def run(options: argparse.Namespace) -> int:
    sources = {"the policy": options.policy, "the log": options.log}
    if options.state is None:
        require_separate(options.output, sources)
        _publish_whole(options)
        return 0
    with locked(options.state) as state:
        require_separate(options.output, sources | {"the state": str(state)})
        _publish_new(options, state)
    return 0


def _publish_whole(options: argparse.Namespace) -> None:
    policy = inputs.read_policy(options.policy)
    if not options.overwrite and _holds_release(options.output, policy):
        raise InputError(
            f"{options.output} holds an earlier release, and two draws of the same rows leak "
            "more than one. Pass --state to send each row once, or --overwrite if nobody has it"
        )
    table = inputs.read_log(options.log, options, inputs.Expected.by(policy))
    inputs.show_notes(table)
    with inputs.about(options.log), progress_line("Publishing") as progress:
        released = policy.apply(table, progress=progress)
    write_output(options.output, csv_header(released.columns) + _as_csv(released, table))


def _publish_new(options: argparse.Namespace, state: Path) -> None:
    policy = inputs.read_policy(options.policy)
    publisher, saved = resume(state, policy)
    delivery, sent = Delivery(state, saved), publisher.rows_sent
    expected, times = inputs.Expected.by(policy), publisher.to_fields()["times"]
    if by_time := times not in (None, NO_TIMES):
        # A policy of format 1 does not say, but the rows that were sent do.
        expected = expected._replace(dated=times != NUMBERS)
    table, unfinished = read_growing_log(options.log, options, expected)
    inputs.show_notes(table)
    with inputs.about(options.log), progress_line("Publishing") as progress:
        released = publisher.send(table, progress=progress)
    # Half a line is no news in a file that is seen to grow. Elsewhere, the rest may never come.
    grows = options.log != STANDARD and sent and not released.empty
    if unfinished and (not grows or is_watched()):
        doubts.warn(["The log's last line is not sent until it has a line end."])
    header, rows = csv_header(released.columns), _as_csv(released, table)
    if not is_stream(options.output) and Path(options.output).exists():
        _require_continues(options.output, header, rows if by_time else b"", sent)
    delivery.send(options.output, header, rows, to_json(publisher))


def _as_csv(released: pd.DataFrame, log: pd.DataFrame) -> bytes:
    """Dates are spelt as the whole log needs, so that a run at midnight spells them no shorter."""
    time = released.columns[0]
    dated = released[time].dtype.kind == "M"
    with progress_line("Writing") as progress:
        unit = date_unit(log[time], "s") if dated else "s"
        return csv_rows(released, unit=unit, progress=progress)


def _holds_release(output: str, policy: Policy) -> bool:
    """Whether the file's first line names a column that the policy publishes."""
    if is_stream(output) or not Path(output).exists():
        return False
    with open(output, encoding="utf-8-sig", errors="replace") as file:
        lines = [file.readline(_LONGEST_HEADER), csv_header(policy.public).decode()]
    found, published = (set(next(csv.reader([line]))) for line in lines)
    return bool(found & published)


def _require_continues(output: str, header: bytes, rows: bytes, sent: int) -> None:
    """Refuse to add to a file that is not this release, or that has rows beyond those `sent`.

    `rows` are the new ones, if each starts with a time of its own.
    """
    first, _, earlier = Path(output).read_bytes().partition(b"\n")
    if (first or earlier) and first.rstrip(b"\r") != header.rstrip(b"\n"):
        raise InputError(
            f"{output} does not start with the header {header.decode().strip()!r}; expected a "
            "new file, or one that this job wrote"
        )
    if not sent and earlier.strip():
        raise InputError(
            f"{output} holds an earlier release, but the state knows of no rows sent, so they "
            "would be drawn a second time. Pass the --state that wrote it, or, if the log has "
            "none of its rows, another --output"
        )
    old = [line for line in earlier.splitlines() if line.strip()]
    # The output may have been moved away since the copy was made, so its length is not enough.
    if len(old) > sent or _times(old) & _times(rows.splitlines()):
        raise InputError(
            f"{output} has rows that the state does not know of, so the state is an older copy; "
            "expected the state as the last run left it"
        )


def _times(lines: list[bytes]) -> set[bytes]:
    return {line.partition(b",")[0] for line in lines} - {b""}
