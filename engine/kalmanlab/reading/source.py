"""Take bytes from a path or an open file, and lines of text from bytes, within the size limits."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO

from kalmanlab.errors import InputError

MAX_BYTES = 100 * 2**20
MAX_COLUMNS = 200

File = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

# Left to choose among all code pages, a detector takes one "°" in a page of digits for Chinese.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
EXAMINED_BYTES = 8 * 2**20  # examining 100 MB would take half as long as parsing it
_LONGEST_LINE = 20_000
_ZEROS = bytes(8)  # more than any encoding has in a row


@dataclass(frozen=True)
class Text:
    """Delimited text that is still encoded. A workbook's sheet is written out with tabs."""

    data: bytes
    encoding: str
    is_sheet: bool = False

    def open(self) -> io.TextIOWrapper:
        text = io.TextIOWrapper(io.BytesIO(self.data), self.encoding, errors="replace")
        if text.read(1) != "\ufeff":
            text.seek(0)
        return text

    def head(self, count: int) -> list[str]:
        """The first lines."""
        with unreadable(f"{self.encoding} text"):
            text = self.open()
            lines = list(islice(iter(lambda: text.readline(_LONGEST_LINE), ""), count))
        if any(len(line) == _LONGEST_LINE for line in lines):
            raise InputError(
                f"The file has a line of over {_LONGEST_LINE:,} characters; expected one row for "
                f"each time step, of at most {MAX_COLUMNS} columns"
            )
        return lines


def as_text(data: bytes, encoding: str | None) -> Text:
    from chardet import detect

    written = without_zeros(data)
    if encoding is None:
        found = detect(written, max_bytes=EXAMINED_BYTES, include_encodings=_ENCODINGS)
        encoding = found["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not text: it may be an image, a PDF or an old .xls workbook. Expected "
            "delimited text, .xlsx, .mat, .npy, .npz or Parquet. If it is text, pass encoding="
        )
    # In UTF-16 zeros are part of the text, which must keep its alignment.
    return Text(data if b"\0" in written else written, encoding)


def without_zeros(data: bytes) -> bytes:
    """A card that lost power, or a log that was truncated in place, has zeros for what is lost."""
    written = data.rstrip(b"\0")
    if b"\0" in written and _ZEROS in written:  # The first search is far quicker.
        return re.sub(_ZEROS + b"+", _line_end, written)
    return written


def shortened_zeros(data: bytes) -> bytes:
    """With each run of them just long enough to be taken for one."""
    return re.sub(_ZEROS + b"+", _ZEROS, data)


def _line_end(zeros: re.Match[bytes]) -> bytes:
    """A cell that the zeros cut short is marked, or 22.0 could be read as 2."""
    return b"\n" if zeros.string[zeros.start() - 1 : zeros.start()] in b"\n\r" else b"?\n"


def require_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"encoding is {encoding!r}; expected a name such as 'utf-8', 'cp1251' or 'shift_jis'"
        ) from None


def require_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns; the limit is {MAX_COLUMNS}. "
            "Expected one row for each time step and one column for each channel"
        )


def require_size(size: int, what: str = "Once unpacked, the file") -> None:
    if size > MAX_BYTES:
        raise InputError(f"{what} is larger than the limit of {MAX_BYTES // 2**20} MB")


def read_within_limit(stream: IO[bytes] | io.BufferedIOBase) -> bytes:
    """Unpack no more than the limit, whatever size the container states."""
    require_size(len(data := stream.read(MAX_BYTES + 1)))
    return data


def read_bytes(file: File) -> bytes:
    if isinstance(file, str | os.PathLike):
        path = os.path.expanduser(file)
        require_size(os.path.getsize(path), "The file")
        with open(path, "rb") as opened:
            return read_bytes(opened)
    data = file.read(MAX_BYTES + 1) if hasattr(file, "read") else file
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(
            f"file is a {type(file).__name__}; expected a path, bytes or a file in binary mode"
        )
    require_size(len(data), "The file")
    return bytes(data)


@contextmanager
def unreadable(kind: str) -> Iterator[None]:
    """A damaged container fails in any of its parsers, each with errors of its own."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The file is not a readable {kind}: it may be cut short or damaged. Save it again"
        ) from error
