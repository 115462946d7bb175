"""Publish a log by a policy, as CSV.

Each run draws fresh noise, and whoever has two draws of a row can average some of it away. For a
log that grows, pass --state: each row is then sent once.
"""

import argparse
import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from kalmanlab import doubts
from kalmanlab.commands import inputs
from kalmanlab.commands.console import STANDARD, is_watched, progress_line
from kalmanlab.commands.date_order import DateOrder
from kalmanlab.commands.delivery import Delivery
from kalmanlab.commands.long_logs import LongLog
from kalmanlab.commands.outputs import add_output_flag, is_stream, require_separate, write_output
from kalmanlab.commands.reader_flags import add_reader_flags
from kalmanlab.commands.state import locked, resume
from kalmanlab.errors import InputError
from kalmanlab.files import parts_of
from kalmanlab.progress import stage
from kalmanlab.storage import to_json
from kalmanlab.tables import Policy, Publisher
from kalmanlab.tables.export import csv_header, csv_rows, date_unit
from kalmanlab.tables.publishing.publisher import begin_passage, end_passage
from kalmanlab.tables.stamps import NO_TIMES, NUMBERS

_HELD_BYTES = 2**22  # of the release. A longer one waits in a temporary file
_COMPARED_TIMES = 500_000  # at once, which take about 50 MB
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
    with SpooledTemporaryFile(_HELD_BYTES) as rows:
        header, _ = _release(policy.stream(), options, inputs.Expected.by(policy), rows)
        write_output(options.output, chain([header], parts_of(rows)))


def _publish_new(options: argparse.Namespace, state: Path) -> None:
    policy = inputs.read_policy(options.policy)
    publisher, saved = resume(state, policy)
    fields, sent = publisher.to_fields(), publisher.rows_sent
    order = DateOrder(policy.dayfirst, fields.get("dayfirst"), needs_proof=True)
    expected, times = inputs.Expected.by(policy)._replace(order=order), fields["times"]
    if by_time := times not in (None, NO_TIMES):
        # A policy of format 1 does not say, but the rows that were sent do.
        expected = expected._replace(dated=times != NUMBERS)
    with SpooledTemporaryFile(_HELD_BYTES) as rows:
        delivery = Delivery(state, saved, rows)
        header, unfinished = _release(publisher, options, expected, rows)
        # Half a line is no news in a file that is seen to grow. Elsewhere, the rest may never come.
        grows = options.log != STANDARD and 0 < sent < publisher.rows_sent
        if unfinished and (not grows or is_watched()):
            doubts.warn(["The log's last line is not sent until it has a line end."])
        if not is_stream(options.output) and Path(options.output).exists():
            _require_continues(options.output, header, rows if by_time else io.BytesIO(), sent)
        delivery.send(options.output, header, to_json(publisher))


def _release(
    publisher: Publisher, options: argparse.Namespace, expected: inputs.Expected, rows: IO[bytes]
) -> tuple[bytes, bool]:
    """Add the log's release to `rows`, from where none leaves if a later piece is refused.

    It returns the header, and whether the log's last line was left for the next run.
    """
    growing, unit = options.state is not None, "s"
    passage = begin_passage(publisher, whole=not growing, for_file=True)
    with inputs.open_input(options.log) as file, inputs.about(options.log):
        log = LongLog(file, options, expected, growing)
        for piece in log.pieces(passage.takes_pieces):
            place = f" from row {passage.rows_seen + 1:,}" if passage.rows_seen else ""
            with progress_line(f"Publishing{place}") as progress:
                released = passage.add(piece, stage(progress, 0, 0.5))
                # Old rows count too, so that a run at a whole second spells its dates no shorter.
                if released[time := released.columns[0]].dtype.kind == "M":
                    unit = date_unit(piece[time], unit)
                rows.write(csv_rows(released, unit=unit, progress=stage(progress, 0.5, 1)))
    end_passage(publisher, passage)
    return csv_header(released.columns), log.unfinished


def _holds_release(output: str, policy: Policy) -> bool:
    """Whether the file's first line names a column that the policy publishes."""
    if is_stream(output) or not Path(output).exists():
        return False
    with open(output, encoding="utf-8-sig", errors="replace") as file:
        lines = [file.readline(_LONGEST_HEADER), csv_header(policy.public).decode()]
    found, published = (set(next(csv.reader([line]))) for line in lines)
    return bool(found & published)


def _require_continues(output: str, header: bytes, rows: IO[bytes], sent: int) -> None:
    """Refuse to add to a file that is not this release, or that has rows beyond those `sent`.

    `rows` are the new ones, if each starts with a time of its own.
    """
    with open(output, "rb") as file:
        first = file.readline(_LONGEST_HEADER)
        count = sum(not line.isspace() for line in file)
    if first and first.rstrip(b"\r\n") != header.rstrip(b"\n"):
        raise InputError(
            f"{output} does not start with the header {header.decode().strip()!r}; expected a "
            "new file, or one that this job wrote"
        )
    if not sent and count:
        raise InputError(
            f"{output} holds an earlier release, but the state knows of no rows sent, so they "
            "would be drawn a second time. Pass the --state that wrote it, or, if the log has "
            "none of its rows, another --output"
        )
    # The output may have been moved away since the copy was made, so its length is not enough.
    if count > sent or _share_a_time(output, rows):
        raise InputError(
            f"{output} has rows that the state does not know of, so the state is an older copy; "
            "expected the state as the last run left it"
        )


def _share_a_time(output: str, rows: IO[bytes]) -> bool:
    rows.seek(0)
    times = _times(rows)
    while batch := set(islice(times, _COMPARED_TIMES)):
        with open(output, "rb") as file:
            if not batch.isdisjoint(_times(file)):
                return True
    return False


def _times(lines: Iterable[bytes]) -> Iterator[bytes]:
    return filter(None, (line.partition(b",")[0] for line in lines))
