"""Read a log that may be of any length, and that its logger may be writing at this moment."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO

from kalmanlab.checks import Name
from kalmanlab.commands import inputs
from kalmanlab.commands.reader_flags import reader_options
from kalmanlab.errors import InputError
from kalmanlab.reading.containers import is_container
from kalmanlab.reading.pieces import read_pieces
from kalmanlab.reading.source import EXAMINED_BYTES, MAX_BYTES, shortened_zeros
from kalmanlab.reading.time_columns import DATES, NUMBERS

if TYPE_CHECKING:
    import pandas as pd

_OPENING_BYTES = EXAMINED_BYTES  # so the encoding is judged as in a whole read
_PART_BYTES = 2**20
_LONGEST_CELL = 20_000  # bytes


class LongLog:
    """If it is `growing`, a last line with no line end is left for the next run."""

    def __init__(
        self, file: BinaryIO, options: argparse.Namespace, expected: inputs.Expected, growing: bool
    ) -> None:
        self._file, self._options, self._expected, self._growing = file, options, expected, growing
        self.unfinished = False  # whether a line was left. It is known once the pieces are read

    def pieces(self, takes_pieces: Callable[[pd.DataFrame], bool]) -> Iterator[pd.DataFrame]:
        """One piece, unless the log is long, and both it and the taker allow several."""
        data = self._file.read(_OPENING_BYTES)
        if len(data) == _OPENING_BYTES:
            lines = _whole_rows(finished_lines(data))
            try:
                like = self._opening(lines, takes_pieces)
            except InputError:
                # Later rows may also settle what the opening leaves in doubt.
                data += self._file.read(MAX_BYTES + 1 - len(data))
                if len(data) > MAX_BYTES:
                    raise
            else:
                inputs.show_notes(like, f"Note on rows 1 to {len(like):,}")
                yield from self._in_pieces(lines, data[len(lines) :], like)
                return
        table = self._whole(data)
        inputs.show_notes(table)
        yield table

    def _opening(self, lines: bytes, takes_pieces: Callable[[pd.DataFrame], bool]) -> pd.DataFrame:
        """Its table, or the error for a log that is too long to be read whole."""
        options, time = self._options, self._expected.time
        if not lines or is_container(lines) or _line_end_width(lines) > 1:
            raise _too_long("it does not open with lines of plain text, or is in UTF-16")
        if options.reverse or options.widen or options.resample is not None:
            raise _too_long("it is to be reshaped")
        like = inputs.parse_log(lines, options, self._expected)
        # A time of day is counted on from the first row.
        if not takes_pieces(like) or (time in like.columns and like[time].dtype.kind not in "fM"):
            raise _too_long("the policy's time column does not give each row a date or a number")
        return like

    def _in_pieces(self, lines: bytes, begun: bytes, like: pd.DataFrame) -> Iterator[pd.DataFrame]:
        expected, options = self._expected, reader_options(self._options)
        kinds = expected.kinds
        if expected.time in like.columns:
            kinds[str(expected.time)] = DATES if like[expected.time].dtype.kind == "M" else NUMBERS
        orders = (options["dayfirst"], like.attrs["dayfirst"], expected.order.sent)
        options["dayfirst"] = next((each for each in orders if each is not None), None)
        for piece in read_pieces(lines, self._later_lines(begun), like, kinds, options):
            piece.attrs = {key: like.attrs[key] for key in ("dayfirst", "assembly")}
            yield inputs.with_expected_columns(piece, expected)

    def _later_lines(self, begun: bytes) -> Iterator[bytes]:
        while part := self._file.read(_PART_BYTES):
            data = begun + part
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            yield data[:end]
            if len(begun := shortened_zeros(data[end:])) > _OPENING_BYTES:
                raise InputError(
                    f"The file has a line of over {_OPENING_BYTES:,} bytes; expected one row for "
                    "each time step"
                )
        if self._growing:
            self.unfinished = _has_cells(begun)
        else:
            yield begun

    def _whole(self, data: bytes) -> pd.DataFrame:
        import pandas as pd

        options, expected = self._options, self._expected
        if self._growing and not is_container(data):
            lines = finished_lines(data)
            data, self.unfinished = lines, _has_cells(data[len(lines) :])
            if _has_no_rows(lines, options.widen or expected.columns):
                time = [] if expected.time is None else [expected.time]
                return pd.DataFrame(columns=[*time, *expected.columns], dtype=float)
        return inputs.parse_log(data, options, expected)


def finished_lines(data: bytes) -> bytes:
    r"""Up to the last line end: 21.75 must not be read as 2.

    >>> finished_lines(b"t,y\n0,21.5\n1,2")
    b't,y\n0,21.5\n'
    """
    width = _line_end_width(data)
    stop = len(data) - len(data) % width
    end = max(data.rfind(b"\n", 0, stop), data.rfind(b"\r", 0, stop)) + 1
    return data[: end + end % width]


def _whole_rows(lines: bytes) -> bytes:
    """Less the last row, if they end inside a quoted cell of several lines."""
    end = len(lines)
    if lines.count(b'"') % 2:
        for line in reversed(lines[-_LONGEST_CELL:].splitlines(keepends=True)[1:]):
            end -= len(line)
            if line.count(b'"') % 2:
                return lines[:end]
    return lines


def _too_long(cause: str) -> InputError:
    return InputError(
        f"The file is larger than the limit of {MAX_BYTES // 2**20} MB, and cannot be read in "
        f"pieces, since {cause}. Split it, and pass each part in turn with one --state"
    )


def _line_end_width(data: bytes) -> int:
    """Two bytes in UTF-16."""
    return 2 if data.startswith((b"\xff\xfe", b"\xfe\xff")) or 0 < data[:4].count(0) < 4 else 1


def _has_cells(line: bytes) -> bool:
    return bool(line.strip(b" \t\0\x1a"))


def _has_no_rows(lines: bytes, names: Sequence[Name]) -> bool:
    """A log that was just rotated is empty, or has only its header."""
    header = lines.rstrip()
    named = all(isinstance(each, str) and each.encode() in header for each in names)
    return not header or (named and b"\n" not in header and b"\r" not in header)
