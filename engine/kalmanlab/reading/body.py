"""Parse the rows below a header, block by block, and account for every line that is no row."""

from __future__ import annotations

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab import doubts
from kalmanlab.errors import InputError
from kalmanlab.progress import Progress, report
from kalmanlab.reading.ambiguity import AmbiguousFile
from kalmanlab.reading.dates import ISO
from kalmanlab.reading.layout import LASTING_ROWS, Layout
from kalmanlab.reading.lines import COMMENT, EMPTY, is_text, is_value, split_rows
from kalmanlab.reading.numbers import MISSING, SPREADSHEET_ERROR
from kalmanlab.reading.source import MAX_COLUMNS, Text, require_width
from kalmanlab.words import counted, quoted

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CHARACTERS = 2**22
_LONGEST_BLOCK = 2 * _BLOCK_CHARACTERS
_SHORT_BLOCK = 0.05  # of the usual length
_FOOTER_LINES = 20
_LINES_IN_A_CELL = 100
_NAMES_IN_A_HEADER = 2  # at least, and half of all: a cell of text may happen to spell one
_FIRST_ROW = re.compile(r'\A\n((?:"[^"]*"|.)*)')
_NUMBER_STARTS = np.isin(np.arange(256), list(b"-0123456789"))
_SKIPPED = {"empty": "empty row", "comment": "comment line", "header": "repeated header line"}


class Body:
    """The rows of one file. What is left out is added to `notes`.

    A row with the wrong number of cells is refused, or if `lenient` emptied.
    """

    def __init__(
        self, text: Text, layout: Layout, decimal: str | None, lenient: bool, notes: list[str]
    ) -> None:
        self._text, self._layout, self._notes = text, layout, notes
        self._decimal = decimal or ("," if layout.separator == ";" else ".")
        self._skipped = Counter[str]()
        self._beside: list[str] = []
        self._lenient, self._emptied, self._first_emptied = lenient, 0, 0
        header = "|".join(re.escape(row.text.strip("\n")) for row in layout.block) or "(?!)"
        lone_error = f"(?!(?:{SPREADSHEET_ERROR})$)" if len(layout.columns) == 1 else ""
        # From the line end before: a search for one character is quick, and one for ^ is not.
        self._no_row = re.compile(
            rf"\n(?![-\d])(?:(?P<empty>{EMPTY})|(?P<header>\ufeff?(?:{header}))"
            rf"|(?P<comment>{lone_error}{COMMENT}))$",
            re.MULTILINE,
        )

    def split(self, progress: Progress | None) -> list[list[pd.Series]]:
        """Each column as a list of blocks: numbers or dates where all cells were, or else text."""
        own = self._layout.columns
        columns: list[list[pd.Series]] = [[] for _ in own]
        for block in self.parsed(self._text.open(), progress):
            for k, column in zip(own, columns, strict=True):
                column.append(block[k])
        if not columns[0]:
            raise InputError("Found no rows of numbers in the file; expected one for each step")
        for kind, count in self._skipped.items():
            risk = " With no time column, lost samples would leave no other trace."
            self._notes.append(
                f"Left out {counted(count, _SKIPPED[kind])} inside the data."
                + (risk if kind == "empty" else "")
            )
        if self._emptied:
            self._notes.append(
                f"Read {counted(self._emptied, 'row')} with the wrong number of cells as "
                f"missing, starting with {self.place(self._first_emptied)}."
            )
        if self._beside:
            self._notes.append(f"Left out cells beside the table, such as {self._beside[0]}.")
        return columns

    def parsed(
        self, lines: io.TextIOWrapper, progress: Progress | None = None
    ) -> Iterator[pd.DataFrame]:
        """Blocks of rows, with numbered columns. `lines` are the text's, and may go on past it."""
        rows = 0
        for text in self._blocks(lines, progress):
            with warnings.catch_warnings():
                # Where offsets change, pandas 2 warns. Such a column is converted later.
                warnings.filterwarnings("ignore", ".*mixed time zones", FutureWarning)
                block = self._parse(text, rows)
            block.index += rows
            self._require_one_header(block)
            block = self._without_shifted_rows(block, text)
            self._note_cells_beside(block)
            rows += len(block)
            yield block

    def place(self, row: int) -> str:
        """A row's number, and its line's."""
        left = row
        for number, line in enumerate(self._text.open(), 1):
            if number > self._layout.start and not self._no_row.match("\n" + line):
                if not left:
                    return f"row {row + 1} (line {number} of the file)"
                left -= 1
        return f"row {row + 1}"

    def _blocks(self, text: io.TextIOWrapper, progress: Progress | None) -> Iterator[str]:
        """Lines of cells, each after a line end."""
        done = 0
        for _ in range(self._layout.start):
            text.readline()
        block = _whole_lines(text)
        while block:
            following = _whole_lines(text)
            # The last block must reach back past a footer, and hold enough rows to judge cells by.
            while following and len(block) < _LONGEST_BLOCK and self._is_remnant(following):
                block, following = block + following, _whole_lines(text)
            done += len(block)
            block = "\n" + (block[:-1] if following else self._without_footer(block))
            if kept := block if _only_rows(block) else self._no_row.sub(self._count, block):
                yield kept
            report(progress, min(done / len(self._text.data), 1.0))
            block = following

    def _is_remnant(self, block: str) -> bool:
        is_short = len(block) < _SHORT_BLOCK * _BLOCK_CHARACTERS
        return is_short or self._no_row.sub("", "\n" + block[:200]) == ""

    def _count(self, line: re.Match[str]) -> str:
        self._skipped[str(line.lastgroup)] += 1
        return ""

    def _without_footer(self, block: str) -> str:
        """Leave out what follows the last full row: empty lines, remarks, and a line cut short."""
        layout, finished = self._layout, block.endswith("\n")
        trimmed = block.rstrip(" \t\n,;|\xa0\x1a\0")
        end = block.find("\n", len(trimmed))
        lines = (block[:end] if end >= 0 else block.rstrip("\x1a\0")).rsplit("\n", _FOOTER_LINES)
        footer: list[str] = []
        if doubt := self._on_new_width(lines[1:]):
            doubts.warn([doubt])
            self._notes.append(doubt)
            if finished:
                return "\n".join(lines)
        while len(lines) > 1:
            if not self._no_row.match("\n" + lines[-1]):
                if self._ends_in_cell(lines) or not self._is_footer(lines[-1], last=not footer):
                    break
                footer.insert(0, lines[-1])
            lines.pop()
        if footer:
            self._notes.append(
                f"Left out {counted(len(footer), 'line')} at the end, cut short or with no data: "
                f"{quoted(footer[0].strip())}."
            )
        elif not finished and end < 0 and layout.full_length:
            self._notes.append("The last line has no line end, so its last cell may be cut short.")
        return "\n".join(lines)

    def _on_new_width(self, lines: list[str]) -> str | None:
        """A sentence, if these last lines show a logger that changed its columns with no header."""
        layout, last = self._layout, lines[-LASTING_ROWS:]
        if not layout.starts_full or any(map(_has_lone_quote, lines)):
            return None
        rows, own = split_rows(last, layout.separator), layout.columns
        lengths = {row.length for row in rows}
        if len(rows) < LASTING_ROWS or len(lengths) > 1:
            return None
        (length,) = lengths
        # Totals or remarks below a table start with a word, and words beside it are no readings.
        place = own.start if length < own.stop else own.stop
        if not all(any(map(is_value, row.cells[place : place + 1])) for row in rows):
            return None
        return (
            f"The last rows have {counted(length - own.start, 'cell')}, but the table has "
            f"{counted(len(own), 'column')}. If the logger has changed its columns, readings may "
            "stand under the wrong names: start a new file with the right header."
        )

    def _ends_in_cell(self, lines: list[str]) -> bool:
        """Whether the last belongs to a quoted cell that opens above it."""
        is_near = any(map(_has_lone_quote, lines[-2:]))
        return is_near and self._leaves_cell_open("\n".join(lines[:-1]))

    def _leaves_cell_open(self, text: str) -> bool:
        """Only a quote at the start of a cell opens one, and an inch mark does not."""
        start = rf"(?<![^{self._layout.separator}\n]) *"
        return "" in re.findall(start + r'"[^"]*(?:""[^"]*)*("?)', text)

    def _is_footer(self, line: str, last: bool) -> bool:
        layout = self._layout
        rows = split_rows([line], layout.separator)
        if not rows:
            return False
        cells = rows[0].cells[layout.columns.start : layout.columns.stop]
        remark = len(layout.columns) > 1 and len(cells) == 1 and not is_value(cells[0])
        remark = remark and cells[0] not in MISSING and not cells[0].startswith("#")
        short = rows[0].length < layout.full_length or self._leaves_cell_open(line)
        return remark or not any(cells) or (short and (last or not is_value(cells[0])))

    def _parse(self, text: str, rows_before: int) -> pd.DataFrame:
        import pandas as pd

        separator, width = self._layout.separator, self._layout.columns.stop
        # pandas would cut short a first row that is too long, and refuses a later one.
        first = split_rows(_FIRST_ROW.findall(text[:20_000])[:1], separator)
        longest = max([width, *(row.length for row in first)])
        # Dates that pandas can parse as it reads are never held as text.
        dated = [k for row in first for k, cell in enumerate(row.cells) if ISO.fullmatch(cell)]
        while True:
            require_width(longest - MAX_COLUMNS)
            try:
                return pd.read_csv(
                    io.BytesIO(text.encode(errors="replace").replace(b"\0", b"?")),
                    sep=r"\s+" if separator == " " else separator,
                    names=range(longest),
                    index_col=False,
                    parse_dates=dated,
                    date_format="ISO8601",
                    decimal=self._decimal,
                    skipinitialspace=True,
                    na_values=MISSING,
                    keep_default_na=False,
                    low_memory=False,
                    **_every_digit(pd.__version__),
                )
            except pd.errors.ParserError as error:
                if found := re.search(r"fields in line \d+, saw (\d+)", str(error)):
                    longest = max(int(found[1]), min(2 * longest, 2 * MAX_COLUMNS), longest + 1)
                    continue
                found = re.search(r"starting at row (\d+)", str(error))
                place = self.place(rows_before + (int(found[1]) - 1 if found else 0))
                raise InputError(f"A quote that opens in {place} is never closed") from None

    def _require_one_header(self, block: pd.DataFrame) -> None:
        """A logger that restarts with other columns would have them read under the old names."""
        names = [name for name in self._layout.names if name]
        words, least = set(filter(is_text, names)), max(_NAMES_IN_A_HEADER, len(names) / 2)
        cells = block.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
        if cells.shape[1] < least:
            return
        if (named := cells.isin(words)).sum(axis=1).max() < least:
            return
        # A column of words, such as modes, may well spell the names.
        named = named.loc[:, [any(map(is_value, map(str, cells[k].dropna()))) for k in cells]]
        for row, line in block[named.sum(axis=1) >= least].iterrows():
            found = [str(cell).strip() for cell in line.dropna()]
            # The usual names may follow half a line, or have a word such as Summary for the first.
            is_usual = found[1:] == names[1:] or "|".join(found).endswith("|".join(names))
            if len(words.intersection(found)) >= least and not is_usual:
                raise InputError(
                    f"There is another header in {self.place(row)}, with other columns or another "
                    "order; expected the same columns throughout. Split the file there"
                )

    def _without_shifted_rows(self, block: pd.DataFrame, text: str) -> pd.DataFrame:
        """As when a logger goes on after half a line. Words right after a row are only a remark."""
        own = self._layout.columns
        more, fewer = np.zeros((2, len(block)), bool)
        if own.stop in block.columns and not self._text.is_sheet:
            extra = block[own.stop].dropna().astype(str).str.strip()
            more = block.index.isin(extra.index[[*map(is_value, extra)]])
        if self._layout.separator == " ":
            # Between spaces an empty cell leaves no trace.
            lines = enumerate(text[1:].split("\n"))
            short = [k for k, line in lines if len(line.split()) < own.stop]
            fewer = np.isin(np.arange(len(block)), short)
        if not len(rows := block.index[more | fewer]):
            return block
        if not self._lenient:
            cause = (
                f"There are {'more' if more[rows[0] - block.index[0]] else 'fewer'} cells in "
                f"{self.place(rows[0])} than the table's {counted(len(own), 'column')}"
            )
            raise AmbiguousFile(cause, "text_as_missing", {"reading such rows as missing": True})
        self._first_emptied = self._first_emptied if self._emptied else rows[0]
        self._emptied += len(rows)
        return block.drop(rows).reindex(block.index)

    def _note_cells_beside(self, block: pd.DataFrame) -> None:
        for k in (k for k in block.columns if k not in self._layout.columns):
            cells = block[k].dropna().astype(str).str.strip()
            if len(cells := cells[~cells.isin(MISSING)]):
                self._beside.append(f"{quoted(cells.iloc[0])} in row {cells.index[0] + 1}")


def _whole_lines(text: io.TextIOWrapper) -> str:
    """A quoted cell may run over several lines, and must not be cut in two."""
    block = text.read(_BLOCK_CHARACTERS) + text.readline()
    if _has_lone_quote(block):
        for _ in range(_LINES_IN_A_CELL):
            block += (line := text.readline())
            if _has_lone_quote(line):
                break
    return block


def _has_lone_quote(text: str) -> bool:
    return '"' in text and text.count('"') % 2 == 1  # The first search is far quicker.


def _only_rows(block: str) -> bool:
    """Whether every line starts like a number. NumPy sees that several times sooner than `re`."""
    codes = np.frombuffer(block.encode(errors="replace"), np.uint8)
    starts = codes.take(np.flatnonzero(codes == ord("\n")) + 1, mode="clip")
    return bool(_NUMBER_STARTS[starts].all())


def _every_digit(pandas_version: str) -> dict[str, Any]:
    """Before 3.1, pandas by default reads 17 digits, leading zeros included."""
    major, minor = map(int, pandas_version.split(".")[:2])
    return {"float_precision": "round_trip"} if (major, minor) < (3, 1) else {}
