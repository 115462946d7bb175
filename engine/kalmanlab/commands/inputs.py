"""Read the logs and the policy that a command line names."""

from __future__ import annotations

import argparse
import csv
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from kalmanlab.checks import Name
from kalmanlab.commands.console import STANDARD, STDIN, is_watched, progress_line, say
from kalmanlab.commands.date_order import DateOrder
from kalmanlab.commands.reader_flags import as_flag, reader_options, with_flags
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
from kalmanlab.reading.cells import convert
from kalmanlab.reading.containers import is_container
from kalmanlab.reading.source import MAX_BYTES
from kalmanlab.reading.time_columns import DATES, NUMBERS
from kalmanlab.storage import from_json
from kalmanlab.tables import Policy
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd


def file_name(text: str) -> str:
    """The type of an argument that names a file. A shell leaves the ~ in --output=~/a alone."""
    if not text:
        raise argparse.ArgumentTypeError("found an empty name; expected a file")
    return os.path.expanduser(text)


def add_file(parser: argparse.ArgumentParser, name: str, meaning: str) -> None:
    parser.add_argument(
        name, type=file_name, metavar=name.upper(), help=f"{meaning}, or - for standard input"
    )


def open_input(name: str) -> BinaryIO:
    if name == STANDARD and sys.stdin is None:
        raise InputError("standard input is closed; expected a file or a pipe")
    return open(STDIN if name == STANDARD else name, "rb", closefd=name != STANDARD)


def read_bytes(name: str) -> bytes:
    """The file, or one byte more of it than any reader accepts."""
    with open_input(name) as file:
        return file.read(MAX_BYTES + 1)


class Expected(NamedTuple):
    """What a log must hold for a policy, so that each file of it is read alike."""

    columns: tuple[Name, ...] = ()
    time: Name | None = None
    dated: bool | None = None  # None if that is not known
    may_be_silent: bool = False  # whether a column that leaves no trace is a dead sensor
    order: DateOrder = DateOrder()

    @classmethod
    def by(cls, policy: Policy, columns: tuple[Name, ...] | None = None) -> Expected:
        """Those `columns`, or else what publishing reads."""
        dated = policy.dated if policy.dated or policy.dt else None
        needed = columns or policy.sensors + policy.inputs
        return cls(needed, policy.time, dated, not columns, DateOrder(policy.dayfirst))

    @property
    def kinds(self) -> dict[str, str]:
        kinds = dict.fromkeys(map(str, self.columns), NUMBERS)
        if self.time is not None and self.dated is not None:
            kinds[str(self.time)] = DATES if self.dated else NUMBERS
        return kinds


def read_log(
    name: str, options: argparse.Namespace, expected: Expected | None = None
) -> pd.DataFrame:
    data = read_bytes(name)
    with about(name):
        return parse_log(data, options, expected or Expected())


def parse_log(data: bytes, options: argparse.Namespace, expected: Expected) -> pd.DataFrame:
    def read(**settled: Any) -> pd.DataFrame:
        keywords = reader_options(options) | settled
        with progress_line("Reading") as progress:
            return read_table(data, **keywords, kinds=expected.kinds, progress=progress)

    needed = [str(name) for name in expected.columns]
    table = expected.order.read(read)
    if options.reverse:
        table = reverse_table(table)
    if options.widen:
        names, values = (column_names(table, "--widen", [each]) for each in options.widen)
        table = widen_table(table, names=names[0], values=values)
        # Too many errors make a name's readings text.
        for name in table.columns.intersection(needed):
            cells = convert([table[name]], name, table.attrs["decimal"], may_be_text=False)
            table[name] = cells.values
    if options.resample is not None:
        table = resample_table(table, options.resample)
    # Said here, since a column that widening would make is otherwise only found to be absent.
    require_wide(table, roles=needed)
    absent = [name for name in needed if name not in table.columns]
    # Only a header lists a column that has no readings.
    unlisted = options.widen or (table.attrs["header"] is None and not is_container(data))
    if absent and not (expected.may_be_silent and unlisted and absent != needed):
        raise _no_column(table, absent[0], "the policy")
    return with_expected_columns(table, expected)


def with_expected_columns(table: pd.DataFrame, expected: Expected) -> pd.DataFrame:
    """Those that it lacks are empty."""
    # A policy made in Python may know a column by a number, which a file holds as text.
    names = {str(name): name for name in expected.columns}
    table[[name for name in names if name not in table.columns]] = float("nan")
    return table.rename(columns=names)


def show_notes(table: pd.DataFrame, label: str = "Note") -> None:
    """Tell someone at a terminal how the log was read."""
    if is_watched():
        for note in table.attrs.get("notes", ()):
            say(f"{label}: {with_flags(note)}")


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
        ways = (f"{as_flag(error.option, value)} for {way}" for way, value in error.choices.items())
        raise InputError(f"{place}: {error.cause}. Pass {', or '.join(ways)}") from None
    except NeedsReshaping as error:
        names, values = (error.options.get(key, []) for key in ("names", "values"))
        columns = [names, values if isinstance(values, str) else ",".join(values)] if names else []
        message = f"{place}: {with_flags(str(error))} {shlex.join(columns)}"
        raise InputError(message.rstrip()) from None
    except InputError as error:
        raise InputError(f"{place}: {with_flags(str(error))}") from None


def _cells(value: str) -> list[str]:
    # The reader makes one space of any white space in a name.
    cells = next(csv.reader([" ".join(value.split())], skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


def _no_column(table: pd.DataFrame, name: str, wanted_by: str) -> InputError:
    return InputError(
        f"there is no column {quoted(name)}, which {wanted_by} names. "
        f"The columns are {listed([quoted(each) for each in table.columns], 20)}"
        + ", as the file has no header"
        * all(str(c).startswith("column ") for c in table.columns)
    )
