"""Where a command's result goes, and where it must not."""

import argparse
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from kalmanlab.commands.console import STANDARD, STDIN, STDOUT
from kalmanlab.commands.inputs import file_name
from kalmanlab.errors import InputError
from kalmanlab.files import write_file

# A name in these, such as /dev/stdout, is a stream even when it leads to a regular file.
_STREAM_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")


def add_output_flag(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--output",
        type=file_name,
        default=STANDARD,
        metavar="FILE",
        help=f"the file for {what} (default: standard output)",
    )


def write_output(output: str, data: bytes | Iterable[bytes]) -> None:
    """Replace a file in one step, or write to a stream."""
    if not is_stream(output):
        write_file(output, data)
        return
    try:
        # After a broken pipe, the reader, such as `head`, has all that it wants.
        with suppress(BrokenPipeError), open_stream(output) as stream:
            stream.writelines([data] if isinstance(data, bytes) else data)
    except OSError as error:
        place = "standard output" if output == STANDARD else output
        raise OSError(error.errno, error.strerror, place) from None


def is_stream(name: str) -> bool:
    """Whether it can only be written to, and not replaced."""
    if name == STANDARD or os.path.dirname(name) in _STREAM_FOLDERS:
        return True
    return os.path.exists(name) and not os.path.isfile(name)


def open_stream(name: str) -> BinaryIO:
    """Not `sys.stdout`: what that still held would fail at exit, with a traceback."""
    if name != STANDARD:
        return open(name, "ab")
    if sys.stdout is None:
        raise InputError("standard output is closed; expected a file, a pipe or a terminal")
    return open(STDOUT, "wb", closefd=False)


def require_separate(output: str, sources: dict[str, str]) -> None:
    """Refuse an output that is one of the `sources`, by any link or redirection.

    `sources` maps what each file is, such as "the log", to its name.
    """
    piped = [role for role, name in sources.items() if name == STANDARD]
    if len(piped) > 1:
        raise InputError(f"{piped[0]} and {piped[1]} are both -; only one can be standard input")
    if (written := _identity(output, STDOUT)) is None:
        return
    for role, name in sources.items():
        if _identity(name, STDIN) == written:
            place = "standard output" if output == STANDARD else f"--output {output}"
            raise InputError(f"{place} is {role}, which would be spoilt; expected another file")


def _identity(name: str, descriptor: int) -> object:
    """What all names of one file share. None for a terminal or a pipe, which has no contents."""
    try:
        found = os.stat(descriptor if name == STANDARD else name)
    except OSError:
        return None if name == STANDARD else os.path.realpath(name)
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
