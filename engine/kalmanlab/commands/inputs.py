"""Read the logs and the policy that a command line names."""

from __future__ import annotations

import argparse
import csv
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from kalmanlab.checks import Name
from kalmanlab.commands.console import STANDARD, STDIN, is_watched, progress_line, say
from kalmanlab.errors import InputError
from kalmanlab.reading import (
    AmbiguousFile,
    NeedsReshaping,
    read_table,
    resample_table,
    reverse_table,
    widen_table,
)
from kalmanlab.reading.arrangement import require_wide
from kalmanlab.reading.source import MAX_BYTES
from kalmanlab.reading.time_columns import DATES, NUMBERS
from kalmanlab.storage import from_json
from kalmanlab.tables import Policy
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_DECIMALS = {"point": ".", "comma": ","}
_READER_OPTIONS = (
    "separator",
    "decimal",
    "dayfirst",
    "sheet",
    "header",
    "encoding",
    "text_as_missing",
)


def file_name(text: str) -> str:
    """The type of an argument that names a file. A shell leaves the ~ in --output=~/a alone."""
    if not text:
        raise argparse.ArgumentTypeError("found an empty name; expected a file")
    return os.path.expanduser(text)


def add_file(parser: argparse.ArgumentParser, name: str, meaning: str) -> None:
    parser.add_argument(
        name, type=file_name, metavar=name.upper(), help=f"{meaning}, or - for standard input"
    )


def add_reader_flags(parser: argparse.ArgumentParser) -> None:
    """A flag for each option of `read_table`, and for each way to reshape its table."""
    group = parser.add_argument_group("reading a log", "Needed only where the file leaves a doubt.")
    _add_mark(group, "--separator", _SEPARATORS, "what stands between the columns")
    _add_mark(group, "--decimal", _DECIMALS, "the decimal mark")
    order = group.add_mutually_exclusive_group()
    readings = [("--dayfirst", True, "1 February"), ("--monthfirst", False, "2 January")]
    for flag, value, day in readings:
        order.add_argument(
            flag, dest="dayfirst", action="store_const", const=value, help=f"01/02/2024 is {day}"
        )
    group.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, or a file in a .zip")
    group.add_argument(
        "--header",
        type=_header_line,
        metavar="LINE",
        help="the line of the names, counted from 0, or none",
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="CODE",
        help="a code for a missing reading, as in --missing=-9999. Repeat it for several",
    )
    group.add_argument(
        "--text-as-missing",
        action="store_true",
        help="read stray text among numbers or dates, and a garbled row, as missing",
    )
    group = parser.add_argument_group("reshaping a log", "Done in this order.")
    group.add_argument("--reverse", action="store_true", help="the newest row is first")
    group.add_argument(
        "--widen",
        nargs=2,
        metavar=("NAMES", "VALUES"),
        help="each row is one reading: the column that names it, and the columns of values",
    )
    group.add_argument(
        "--resample",
        type=_step,
        metavar="STEP",
        help="put the rows on an even grid, with a step such as 300 or 5min",
    )


def read_bytes(name: str) -> bytes:
    """The file, or one byte more of it than any reader accepts."""
    if name == STANDARD and sys.stdin is None:
        raise InputError("standard input is closed; expected a file or a pipe")
    with open(STDIN if name == STANDARD else name, "rb", closefd=name != STANDARD) as file:
        return file.read(MAX_BYTES + 1)


def read_log(
    name: str,
    options: argparse.Namespace,
    policy: Policy | None = None,
    needed: Sequence[Name] = (),
) -> pd.DataFrame:
    data = read_bytes(name)
    with about(name):
        return parse_log(data, options, policy, needed)


def parse_log(
    data: bytes, options: argparse.Namespace, policy: Policy | None, needed: Sequence[Name]
) -> pd.DataFrame:
    """The table, read as the policy's training rows were. It must have the `needed` columns."""
    reader = {name: getattr(options, name) for name in _READER_OPTIONS}
    reader["kinds"] = dict.fromkeys(needed, NUMBERS)
    if policy is not None and policy.time is not None and (policy.dated or policy.dt):
        reader["kinds"][policy.time] = DATES if policy.dated else NUMBERS
    with progress_line("Reading") as progress:
        table = read_table(data, **reader, missing=options.missing, progress=progress)
    if options.reverse:
        table = reverse_table(table)
    if options.widen:
        names, values = (column_names(table, "--widen", [each]) for each in options.widen)
        table = widen_table(table, names=names[0], values=values)
    if options.resample is not None:
        table = resample_table(table, options.resample)
    # Said here, since a column that widening would make is otherwise only found to be absent.
    require_wide(table, roles=[str(name) for name in needed])
    for name in needed:
        if str(name) not in table.columns:
            raise _no_column(table, str(name), "the policy")
    # A policy made in Python may know a column by a number, which a file holds as text.
    return table.rename(columns={str(name): name for name in needed})


def show_notes(table: pd.DataFrame) -> None:
    """Tell someone at a terminal how the log was read."""
    if is_watched():
        for note in table.attrs.get("notes", ()):
            say(f"Note: {with_flags(note)}")


def read_policy(name: str) -> Policy:
    data = read_bytes(name)
    with about(name):
        policy = from_json(data)
        if not isinstance(policy, Policy):
            raise InputError(
                f"the file holds a {type(policy).__name__.lower()}; expected a policy, which "
                "kalmanlab protect writes"
            )
    return policy


def column_names(table: pd.DataFrame, flag: str, values: list[str]) -> list[str]:
    """The columns that a flag names. Each value is one name, or a line of CSV that lists some."""
    names = []
    for value in values:
        cells = [value] if value in table.columns else _cells(value)
        for cell in cells:
            found = [name for name in (cell, f"column {cell}") if name in table.columns]
            if not found:
                raise _no_column(table, cell, flag)
            names.append(found[0])
    return names


@contextmanager
def about(name: str) -> Iterator[None]:
    """Put the file's name before a refusal, and speak of flags in place of keywords."""
    place = "standard input" if name == STANDARD else name
    try:
        yield
    except AmbiguousFile as error:
        ways = (f"{_flag(error.option, value)} for {way}" for way, value in error.choices.items())
        raise InputError(f"{place}: {error.cause}. Pass {', or '.join(ways)}") from None
    except NeedsReshaping as error:
        names, values = (error.options.get(key, []) for key in ("names", "values"))
        columns = [names, values if isinstance(values, str) else ",".join(values)] if names else []
        message = f"{place}: {with_flags(str(error))} {shlex.join(columns)}"
        raise InputError(message.rstrip()) from None
    except InputError as error:
        raise InputError(f"{place}: {with_flags(str(error))}") from None


def with_flags(message: str) -> str:
    """A message of the reader's, with flags in place of keywords and functions."""
    message = re.sub(r"widen_table\(table, .*\)", "--widen", message)
    message = re.sub(r"\b(reverse|resample)_table\b(\(table\))?", r"--\1", message)
    message = re.sub(r"\b(header|missing)=(?=[-\d])", r"--\1=", message)
    return re.sub(r"\b(separator|encoding)=", r"--\1", message)


def _header_line(text: str) -> int:
    if text != "none" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"found {text!r}; expected a line's number, or none")
    return False if text == "none" else int(text)


def _step(text: str) -> float | str:
    return float(text) if re.fullmatch(r"\d*\.?\d+(e-?\d+)?", text) else text


def _add_mark(group: Any, flag: str, marks: dict[str, str], meaning: str) -> None:
    def convert(text: str) -> str:
        if (mark := marks.get(text, text.replace(r"\t", "\t"))) not in marks.values():
            raise argparse.ArgumentTypeError(f"found {text!r}; expected {', '.join(marks)}")
        return mark

    group.add_argument(
        flag,
        type=convert,
        metavar="MARK",
        help=f"{meaning}: {', '.join(marks)}, or the mark itself",
    )


def _flag(option: str, value: object) -> str:
    if option == "dayfirst" and not value:
        return "--monthfirst"
    flag = f"--{option.replace('_', '-')}"
    words = {mark: word for word, mark in (_SEPARATORS | _DECIMALS).items()}
    return flag if value is True else f"{flag} {shlex.quote(words.get(str(value), str(value)))}"


def _cells(value: str) -> list[str]:
    # The reader makes one space of any white space in a name.
    cells = next(csv.reader([" ".join(value.split())], skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


def _no_column(table: pd.DataFrame, name: str, wanted_by: str) -> InputError:
    return InputError(
        f"there is no column {quoted(name)}, which {wanted_by} names. "
        f"The columns are {listed([quoted(each) for each in table.columns], 20)}"
    )
