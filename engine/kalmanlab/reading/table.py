"""Read a table from a file as people and loggers really save it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kalmanlab.checks import as_choice, as_count
from kalmanlab.errors import InputError
from kalmanlab.progress import Progress, report, stage
from kalmanlab.reading.arrangement import find_readings
from kalmanlab.reading.body import Body
from kalmanlab.reading.cells import Converted, as_text, convert
from kalmanlab.reading.codes import Codes, coding_note
from kalmanlab.reading.columns import (
    UNNAMED,
    codes_by_column,
    distinct_names,
    other_word,
    stray_text,
    without_codes,
)
from kalmanlab.reading.containers import open_table
from kalmanlab.reading.header import unit_in_name
from kalmanlab.reading.layout import find_layout
from kalmanlab.reading.lines import SEPARATORS
from kalmanlab.reading.source import File, Text, require_encoding, require_width
from kalmanlab.reading.summary import summarised
from kalmanlab.reading.time_columns import KINDS, assemble_times
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_LAST_HEADER = 100_000


def read_table(
    file: File,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    missing: Codes | Mapping[str, Codes] = (),
    text_as_missing: bool = False,
    kinds: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    r"""Read a log of at most 100 MB and 200 columns.

    It may be delimited text, .xlsx, .mat, .npy, .npz or Parquet, or one of those in a .gz or .zip.
    The format, encoding, separator, header, decimal mark and spelling of dates are found from the
    content. Where that leaves a doubt, an error or a note names the option that settles it.

    Parameters
    ----------
    file : path, bytes or binary file object
    separator : {",", ";", "\t", "|", " "}, optional
        A space stands for any run of white space.
    decimal : {".", ","}, optional
    dayfirst : bool, optional
        Whether 01/02/2024 is the first of February.
    sheet : str, optional
        A workbook's sheet, by default the first with a table of numbers, or a file in an archive.
    header : int or False, optional
        The line that holds the names, counting every line from 0. False if there is none.
    encoding : str, optional
        For text that is not in UTF-8, UTF-16 or Windows-1252.
    missing : numbers or texts, or a dict of them by column
        Codes for a missing reading, such as -9999.
    text_as_missing : bool
        Read stray text among numbers or dates as missing, with a note, instead of refusing it.
        The same goes for a row with the wrong number of cells.
    kinds : dict of "numbers" or "dates" by column, optional
        What these columns hold, if the file has them. Each file of a series is then read alike,
        though it has only one row, or a sensor logs nothing but errors.
    progress : callable, optional
        Called with the share done. It may raise to cancel.

    Returns
    -------
    pandas.DataFrame
        Columns of float64, timestamps or text; a missing cell is NaN. ``attrs["time"]`` names
        the time column and ``attrs["dt"]`` is its step (None if there is none), ``attrs["units"]``
        has the columns' units, and ``attrs["notes"]`` says in words what was left out and what is
        irregular.

    Examples
    --------
    >>> table = read_table(b"Boiler log\n\ntime;flow\ns;l/min\n0;1,5\n10;NA\n20;2,25\n")
    >>> table["flow"].tolist(), table.attrs["dt"], table.attrs["units"]
    ([1.5, nan, 2.25], 10.0, {'time': 's', 'flow': 'l/min'})
    """
    import pandas as pd

    if separator is not None:
        as_choice("separator", separator, SEPARATORS)
    if decimal is not None:
        as_choice("decimal", decimal, (".", ","))
    if header is not None and header is not False:
        header = as_count("header", header, least=0, most=_LAST_HEADER)
    if encoding is not None:
        require_encoding(encoding)
    kinds = _as_kinds({} if kinds is None else kinds)
    notes: list[str] = []
    progress = _rising(progress)
    opened = open_table(file, sheet, encoding, notes, stage(progress, 0, 0.8))
    attrs: dict[str, Any] = {"sheet": opened.sheet, "sheets": opened.sheets}
    if isinstance(contents := opened.contents, Text):
        layout = find_layout(contents, separator, header, notes)
        decimal = decimal or layout.decimal
        body = Body(contents, layout, decimal, text_as_missing, notes)
        blocks = body.split(stage(progress, 0.8 * contents.is_sheet, 0.9))
        given, units, first, place = layout.names, layout.units, layout.columns.start, body.place
        attrs["header"] = layout.header
        attrs["header_lines"] = {row.line: row.text.strip()[:200] for row in layout.block}
    else:
        options = {"separator": separator, "header": header, "encoding": encoding}
        if unused := [name for name, value in options.items() if value is not None]:
            notes.append(f"The file is not text, so it has no use for {listed(unused)}.")
        blocks = [[column] for column in contents.columns]
        given, units, first, place = contents.names, [""] * len(blocks), 0, _row
        attrs |= {"header": None, "header_lines": {}, "dt": contents.dt}

    names = distinct_names(given, first)
    codes = codes_by_column(missing, names)
    converted: dict[str, Converted] = {}
    spoiled: dict[str, list[pd.Series]] = {}
    for name, label in zip(names, given, strict=True):
        cells = blocks.pop(0)
        column = convert(cells, name, decimal, dayfirst, codes[name][1], name not in kinds)
        if UNNAMED.fullmatch(label) and column.stray is None and column.values.isna().all():
            continue
        if any(given) and not converted and UNNAMED.fullmatch(label) and _is_index(column.values):
            notes.append(f"Left out {name}, which has no name and only labels the rows.")
            continue
        converted[name] = column
        if column.order_judged:
            notes.append(
                f"The order of day and month in {quoted(name)} was told from this file. One with "
                "no day above 12, as early in a month, needs dayfirst=."
            )
        if column.stray is not None:
            spoiled[name] = cells
        report(progress, 1 - 0.1 * len(blocks) / len(names))
    require_width(len(converted))
    columns = {
        name: without_codes(codes[name][0], c.values, name, notes) for name, c in converted.items()
    }
    attrs["units"] = {
        name: unit
        for name, stated in zip(names, units, strict=True)
        if name in columns and (unit := unit_in_name(name) or stated)
    }
    attrs["assembly"] = assemble_times(columns, attrs["units"], kinds, notes)
    for name in [name for name in attrs["units"] if name in columns]:
        if columns[name].dtype.kind in "mM":  # Above dates stands their format.
            del attrs["units"][name]

    table = pd.DataFrame(columns, copy=False)
    # Readings of several kinds share a column, which is converted name by name on widening.
    mixed = find_readings(table) if spoiled or not _has_numbers(table) else None
    for name, cells in spoiled.items():
        is_mixed = bool(mixed and name == mixed["values"])
        # A third word, such as "auto", may well be a mode and no fault.
        is_mode = converted[name].coding and not text_as_missing and name not in kinds
        if is_mixed or is_mode:
            table[name] = pd.concat([as_text(block, codes[name][1]) for block in cells])
            if not is_mixed:
                notes.append(other_word(converted[name], name, place))
            del converted[name]
        else:
            notes.append(stray_text(converted[name], name, place, text_as_missing))
    if not mixed and not _has_numbers(table):
        raise InputError(
            "The file has no column of numbers; expected a table with one row for each time "
            "step, and the same separator and number of cells in every row"
        )
    attrs["codings"] = {name: each.coding for name, each in converted.items() if each.coding}
    notes += [coding_note(name, coding) for name, coding in attrs["codings"].items()]
    table.index = pd.RangeIndex(len(table))
    table = summarised(table, notes, attrs | {"decimal": decimal})
    time = converted.get(table.attrs["time"])
    table.attrs["dayfirst"] = time and time.dayfirst
    report(progress, 1.0)
    return table


def _rising(progress: Progress | None) -> Progress:
    """A sheet that is passed over must not send the bar back."""
    most = 0.0

    def rise(done: float) -> None:
        nonlocal most
        report(progress, most := max(most, done))

    return rise


def _row(row: int) -> str:
    return f"row {row + 1}"


def _as_kinds(kinds: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(kinds, Mapping):
        raise InputError(f"kinds is a {type(kinds).__name__}; expected a dict by column")
    return {str(name): as_choice(f"kinds[{name!r}]", kind, KINDS) for name, kind in kinds.items()}


def _has_numbers(table: pd.DataFrame) -> bool:
    return any(dtype.kind == "f" for dtype in table.dtypes)


def _is_index(column: pd.Series) -> bool:
    if column.dtype.kind == "f":
        return bool((column % 1 == 0).all()) and column.is_unique
    return column.dtype.kind not in "mM" and column.is_unique
