"""Find where a table stands in the opening lines of a file: its columns, header and first row."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from kalmanlab.errors import InputError
from kalmanlab.reading.dates import is_date
from kalmanlab.reading.header import choose_names, choose_units, unit_in_cell
from kalmanlab.reading.lines import (
    Row,
    find_separator,
    is_text,
    is_value,
    require_whole_cells,
    split_rows,
    typical_stretch,
)
from kalmanlab.reading.numbers import decimal_mark, readings
from kalmanlab.reading.source import Text, require_width
from kalmanlab.words import counted, listed, quoted

LASTING_ROWS = 3  # of one length, which show how a logger writes. Fewer may be a mishap
_HEAD_LINES = 1000
_PLAIN = re.compile(r"-?\d+[.,]?\d*")  # a number that is quick to recognise
_BLOCK_ROWS = 12  # no logger's header is taller, and the lines above are a preamble


@dataclass(frozen=True)
class Layout:
    """Lines and cells are counted from 0."""

    separator: str
    start: int  # the first line below the header
    columns: range  # the cells of a row that belong to the table
    names: list[str]  # one for each column, "" where the file gives none
    units: list[str]
    header: int | None  # the line of the names
    block: list[Row]  # the rows of the header
    full_length: int  # a last row with fewer cells was cut short
    starts_full: bool  # whether the opening rows have every cell, unless they lose some for good
    decimal: str | None  # None if the opening rows do not show it


def find_layout(text: Text, separator: str | None, header: int | None, notes: list[str]) -> Layout:
    """`header` is the line of the names, False for none, or None to look for it."""
    given = None if header is False else header
    lines = text.head(_HEAD_LINES + (given or 0))
    if given is not None and given < len(lines):
        lines[given] = _uncommented(lines[given])
    # What stands above a given header cannot mislead.
    below = [line if given is None or k >= given else "\n" for k, line in enumerate(lines)]
    asked, separator = separator, "\t" if text.is_sheet else separator or find_separator(below)
    rows = split_rows(below, separator)
    numeric = [row for row in rows if row.line != given and _has_value(row)]
    if not (typical := numeric[typical_stretch([row.text for row in numeric])]):
        raise InputError(
            f"Found no rows of numbers {'in the file' if given is None else 'below the header'}; "
            "expected a table with one row for each time step. If its rows have different "
            "numbers of cells, pass separator="
        )
    core = _filled_columns(typical)
    require_width(len(core) - 1)  # The first may be an index, which does not count.
    full_length = 0 if text.is_sheet else min(core.stop, *(row.length for row in typical))
    first = _first_row(rows, typical, core, full_length, given)
    if asked is None and not text.is_sheet:
        require_whole_cells(typical, rows[:first], separator)
    if separator == " ":
        rows[:first] = [_with_spaced_names(row, typical[0], core.stop) for row in rows[:first]]
    block = [] if header is False else _header_block(rows[:first], core, typical)
    block = block or ([] if header is False else _commented(lines, rows[first], core, separator))

    names, rivals = (None, []) if not block else choose_names(block, core)
    if given is not None:
        if rows[0].line != given:
            raise InputError(f"header is {given}, but line {given + 1} of the file is empty")
        names, rivals = rows[0], []
        block = [names, *(row for row in block if row is not names)]
    units = names and choose_units(block, names, core)
    skipped = [row for row in rows[:first] if row is not names and row is not units]
    skipped = split_rows(lines[: given or 0], " ") + skipped
    notes += _notes(names, units, rivals, skipped, len(block))

    body = rows[first:]
    shift = 0 if names is None or text.is_sheet else _row_names(names, body, core, separator)
    cells = [[""] * shift + (row.cells if row else []) for row in (names, units)]
    columns = _own_columns(core, cells[0], body)
    require_width(len(columns) - 1)
    labels, measures = (
        [*each, *[""] * columns.stop][columns.start : columns.stop] for each in cells
    )
    labels[0] = re.sub(r"^#(?=[A-Z])", "", labels[0])  # #TIME passes for a spreadsheet's error.
    # Lines of one spreadsheet error look like comments, but are rows if there is one column.
    start = body[0].line
    while start > (names.line + 1 if names else 0) and lines[start - 1].startswith("#"):
        start -= 1
    return Layout(
        separator,
        start if names or len(columns) == 1 else body[0].line,
        columns,
        labels,
        [unit_in_cell(cell) for cell in measures],
        names.line if names else None,
        block,
        full_length,
        not text.is_sheet and _starts_full(body, columns.stop),
        decimal_mark(readings(cell) for row in [*body[:50], *typical] for cell in row.cells),
    )


def _starts_full(body: list[Row], width: int) -> bool:
    """A last column of remarks may well stop."""
    full = [row.length >= width for row in body]
    filled = sum(any(map(is_value, row.cells[width - 1 : width])) for row in body[:LASTING_ROWS])
    return filled == LASTING_ROWS and full == sorted(full, reverse=True)


def _has_value(row: Row) -> bool:
    return any(_PLAIN.fullmatch(cell) for cell in row.cells) or any(map(is_value, row.cells))


def _filled_columns(rows: list[Row]) -> range:
    """From the first to the last column that most rows fill."""
    filled = Counter(k for row in rows for k, cell in enumerate(row.cells) if cell)
    dense = [k for k, count in filled.items() if 2 * count > len(rows)] or list(filled)
    return range(min(dense), max(dense) + 1)


def _own_columns(core: range, names: list[str], body: list[Row]) -> range:
    """The core, and the sparse columns next to it that are no notes or settings."""

    def cells(k: int) -> list[str]:
        return [row.cells[k] for row in body if k < len(row.cells) and row.cells[k]]

    def reach(outwards: range) -> int:
        """How many columns on one side belong to the table."""
        worded = any(is_text(cell) for k in outwards for cell in cells(k))
        count = 0
        for step, k in enumerate(outwards, 1):
            named = k < len(names) and is_text(names[k])
            adjoins = count == step - 1 or not any(map(is_text, cells(k)))
            if (named and adjoins) or (cells(k) and not worded and k < usual):
                count = step
        return count

    usual = Counter(row.length for row in body).most_common(1)[0][0]
    right = range(core.stop, max(len(names), usual))
    require_width(sum(map(bool, names)) - 1)
    return range(core.start - reach(range(core.start - 1, -1, -1)), core.stop + reach(right))


def _first_row(
    rows: list[Row], typical: list[Row], core: range, full_length: int, header: int | None
) -> int:
    """The first row that is as long as the table's, and has text only where they do."""
    texts = {k for row in typical for k, cell in enumerate(row.cells) if is_text(cell)}
    top = int(rows[0].line == header)

    def is_clean(row: Row) -> bool:
        cells = list(enumerate(row.cells))[core.start : core.stop]
        fits = row.length >= full_length and all(k in texts or not is_text(c) for k, c in cells)
        return fits and any(is_value(cell) for _, cell in cells)

    def is_spoiled(row: Row) -> bool:
        """A number here and text there is data with a fault, which is reported later."""
        cells = row.cells[core.start : core.stop]
        words = sum(is_text(cell) for k, cell in enumerate(cells, core.start) if k not in texts)
        filled = sum(cell != "" and not is_text(cell) for cell in cells)
        return row.length >= core.stop and filled >= max(words, 1)

    def all_failed(row: Row) -> bool:
        """Below the names, a time like the others' and then one word, such as ERR, throughout."""
        stamp, *others = row.cells[core.start : core.stop] or [""]
        like = any(len(stamp) == len(cell) for cell in typical[0].cells[core.start :][:1])
        return row is not rows[0] and like and is_value(stamp) and len(set(others)) == 1

    if header is None:
        top = _below_details(rows[: rows.index(typical[0])], core, is_clean)
    clean = (k for k in range(top, len(rows)) if is_clean(rows[k]))
    first = start = next(clean, rows.index(typical[0]))
    if header is None and _is_numbered_header(rows[first]) and first + 1 < len(rows):
        return first + 1
    while start > top and (is_spoiled(rows[start - 1]) or all_failed(rows[start - 1])):
        start -= 1
    if start < first and not _header_block(rows[:start], core, typical) and header is None:
        # Names such as "time, 400, 500", or a first line that starts in the middle of a date.
        return start + is_text(rows[start].cells[core.start])
    return start


def _below_details(rows: list[Row], core: range, is_clean: Callable[[Row], bool]) -> int:
    """Details such as a date or "1,2,3" look like data, until the first full row of names comes."""
    passed = 0
    for k, row in enumerate(rows):
        passed += is_clean(row)
        if passed > _BLOCK_ROWS:
            break
        cells = row.cells[core.start : core.stop]
        if len(set(cells)) == len(core) and all(map(is_text, cells)):
            # In a single column a word may be a fault, unless it follows no more than a date.
            dated = all(is_date(cell) or is_text(cell) for r in rows[:k] for cell in r.cells)
            return k + 1 if passed and (len(core) > 1 or dated) else 0
    return 0


def _is_numbered_header(row: Row) -> bool:
    """Whether the row is the 0, 1, 2, ... that pandas writes above unnamed columns."""
    names = row.cells if row.cells[0] else row.cells[1:]
    return (len(names) > 2 or not row.cells[0]) and names == [str(k) for k in range(len(names))]


def _header_block(above: list[Row], core: range, typical: list[Row]) -> list[Row]:
    """The adjoining rows that span the table, from the data upwards. A title spans nothing."""
    block: list[Row] = []
    for row in reversed(above[-_BLOCK_ROWS:]):
        cells = row.cells[core.start : core.stop]
        worded = any(re.search(r"[^\W\d]|[°%#]", cell) and is_text(cell) for cell in cells)
        row_names = len(cells) == 1 and row.text.startswith('"') and _has_row_names(typical)
        wide = len(cells) > 1 and 2 * len(cells) >= len(core)
        spans = wide or len(cells) == len(core) or (row_names and len(core) == 2)
        if spans and (worded or _is_numbered_header(row)):
            # A gap above a row of units does not part it from its names.
            parted = block and row.line + 1 < block[0].line
            if parted and not choose_units([row, *block], row, core):
                break
            block.insert(0, row)
    # R's header is a name short, but it is one line, and no title with a comma in it.
    prose = len(block) > 1 or any(", " in row.text and ", " not in typical[0].text for row in block)
    return [] if prose and all(row.length < core.stop for row in block) else block


def _with_spaced_names(row: Row, data: Row, width: int) -> Row:
    """Between columns that are parted by spaces, which a name or a date may hold too."""
    aligned = re.split(r"\s{2,}", row.text.replace("\t", "  ").strip())
    bracketed = re.findall(r"\S+(?: [\[(][^\])]*[\])])?", row.text)
    dated = sum(map(is_date, data.cells[:2])) == 2
    for names in [row.cells] if '"' in row.text else [aligned, row.cells, bracketed]:
        if len(names) == width:
            return replace(row, cells=names, length=width)
        if dated and len(names) == width - 1:
            return replace(row, cells=[names[0], "", *names[1:]], length=width)
    return row if row.length == width - 1 else replace(row, cells=[])


def _has_row_names(rows: list[Row]) -> bool:
    """Whether the first cells could be R's row names: all different, and no measurements."""
    names = [row.cells[0] for row in rows if row.cells]
    whole = all(value.is_integer() for name in names for value in readings(name).values())
    return whole and len(set(names)) == len(names)


def _uncommented(line: str) -> str:
    return re.sub(r"^ *(#+|%+|//)(?![\t;|,]) *", "", line)


def _commented(lines: list[str], first: Row, core: range, separator: str) -> list[Row]:
    """A header in the comments just above the data, where `numpy.savetxt` puts it."""
    block: list[Row] = []
    for line in reversed(range(max(first.line - 3, 0), first.line)):
        rows = split_rows([bare := _uncommented(lines[line])], separator)
        if bare == lines[line] or not rows or len(cells := rows[0].cells) != core.stop:
            break
        if not any(map(is_text, cells)) or any(len(cell.split()) > 4 for cell in cells):
            break
        block.insert(0, replace(rows[0], line=line))
    return block if len(block) > 1 and choose_units(block, block[0], core) else block[-1:]


def _row_names(header: Row, body: list[Row], core: range, separator: str) -> int:
    """1 if the header leaves out a first column of row names, as R's does, and else 0."""
    if header.length >= min(core.stop, body[0].length):
        return 0
    if len(header.cells) == core.stop - 1 and _has_row_names(body):
        return 1
    raise InputError(
        f"The header on line {header.line + 1} has {counted(len(header.cells), 'name')}, but the "
        f"rows have {core.stop} cells; expected a name for each column"
        + (". Are there decimal commas between the commas?" if separator == "," else "")
    )


def _notes(
    names: Row | None, units: Row | None, rivals: list[Row], skipped: list[Row], height: int
) -> list[str]:
    notes = []
    if names is None:
        notes.append("The file has no header, so its columns are numbered.")
    elif height > 1:
        ways = [f"header={row.line} for line {row.line + 1}" for row in rivals]
        notes.append(
            f"Took the names from line {names.line + 1}, {quoted(names.text.strip())}"
            + (f", and the units from line {units.line + 1}." if units else ".")
            + (f" If other names are meant, pass {listed(ways)}." if rivals else "")
        )
    if skipped:
        notes.append(
            f"Skipped {counted(len(skipped), 'line')} above the data, "
            f"starting with {quoted(skipped[0].text.strip())}."
        )
    return notes
