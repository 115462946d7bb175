"""The flags that stand for the reader's options, on the command line and in its messages."""

import argparse
import re
import shlex
from typing import Any

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_DECIMALS = {"point": ".", "comma": ","}
_READER_OPTIONS = (
    "separator",
    "decimal",
    "dayfirst",
    "sheet",
    "header",
    "encoding",
    "missing",
    "text_as_missing",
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


def reader_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `read_table`."""
    return {name: getattr(options, name) for name in _READER_OPTIONS}


def with_flags(message: str) -> str:
    """A message of the reader's, with flags in place of keywords and functions."""
    message = re.sub(r"widen_table\(table, .*\)", "--widen", message)
    message = re.sub(r"\b(reverse|resample)_table\b(\(table\))?", r"--\1", message)
    message = re.sub(r"\b(header|missing)=(?=[-\d])", r"--\1=", message)
    message = message.replace("needs dayfirst=.", "needs --dayfirst or --monthfirst.")
    return re.sub(r"\b(separator|encoding)=", r"--\1", message)


def _header_line(text: str) -> int:
    if text != "none" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"found {text!r}; expected a line's number, or none")
    return False if text == "none" else int(text)


def _step(text: str) -> float | str:
    return float(text) if re.fullmatch(r"\d*\.?\d+(e-?\d+)?", text) else text


def _add_mark(group: Any, flag: str, marks: dict[str, str], meaning: str) -> None:
    def as_mark(text: str) -> str:
        if (mark := marks.get(text, text.replace(r"\t", "\t"))) not in marks.values():
            raise argparse.ArgumentTypeError(f"found {text!r}; expected {', '.join(marks)}")
        return mark

    group.add_argument(
        flag,
        type=as_mark,
        metavar="MARK",
        help=f"{meaning}: {', '.join(marks)}, or the mark itself",
    )


def as_flag(option: str, value: object) -> str:
    if option == "dayfirst" and not value:
        return "--monthfirst"
    flag = f"--{option.replace('_', '-')}"
    words = {mark: word for word, mark in (_SEPARATORS | _DECIMALS).items()}
    return flag if value is True else f"{flag} {shlex.quote(words.get(str(value), str(value)))}"
