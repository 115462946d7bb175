"""Among the rows of a header, tell the names from the units and from a logger's codes."""

import re
from collections.abc import Callable

from kalmanlab.reading.lines import Row, is_text, is_value
from kalmanlab.reading.timing import is_time_name

_SYMBOL = (
    r"[pnuµμmcdhkMG]?(?:s|m|g|l|L|V|A|W|Wh|Ah|VA|[vV]ar|VAr|J|Pa|Hz|N|Nm|bar|Ω|[oO]hms?|S|mol)"
    r"|[°º]\s?[CFK]?|%\s?\w{0,3}|‰|[hdKCF]|mmHg|dB\w?"
    r"|(?i:deg(?:rees?)?[ _]?[CFK]?|celsius|fahrenheit|kelvin|percent|rh|pp[mb]|lux|lx|rpm|rad|psi"
    r"|(?:milli|kilo)?(?:volt|amp|ampere|watt|second|sec|meter|metre|liter|litre|gram)s?"
    r"|min(?:ute)?s?|hours?|hr|mph|kph|gpm|cfm|ft|in|counts|unitless)"
)
_UNIT = re.compile(rf"(?:{_SYMBOL}|1(?=/))[23²³]?(?:[ /·*.]+(?:{_SYMBOL})\^?-?[123²³]?)*")
_BRACKETS = re.compile(r"[\[(]([^\[\]()]*)[\])]")
_NO_UNIT = ("", "-", "--", "1")
# How a column was sampled or is stored.
_CODE = re.compile(
    r"(?i)avg|average|mean|min|max|tot|total|sum|smp|sample|std|inst\w*|counter|analog|digital"
    r"|status|float\d*|double|u?int\d*|real|string|bool\w*"
)


def choose_names(block: list[Row], columns: range) -> tuple[Row, list[Row]]:
    """The row that looks most like names, and the others that are as likely."""
    scores = [_likeness(row.cells, columns) for row in block]
    best = [row for row, score in zip(block, scores, strict=True) if score[:3] == max(scores)[:3]]
    tied = [row for row, score in zip(block, scores, strict=True) if score == max(scores)]
    # Names come before what describes them. But "Site,Roof" above two columns is a detail.
    details = len(columns) <= 2 and all(_cell(row.cells, columns[0]) for row in tied)
    chosen = tied[-1 if details else 0]
    return chosen, [row for row in best if row is not chosen]


def choose_units(block: list[Row], names: Row, columns: range) -> Row | None:
    """A row of units, which is below the names or just above them."""
    nearby = [row for row in block if row is not names and row.line >= names.line - 1]
    best = max(nearby, key=lambda row: _share(row.cells, columns, _is_unit), default=None)
    least = 0.5 if best is None or best.line < names.line else 0.0
    return best if best and _share(best.cells, columns, _is_unit) > least else None


def unit_in_cell(cell: str) -> str:
    unit = match[1].strip() if (match := _BRACKETS.fullmatch(cell)) else cell
    return "" if unit in _NO_UNIT or is_value(unit) else unit


def unit_in_name(name: str) -> str:
    """As in "Flow (l/min)", "Flow [l/min]" and "Temp, °F (S/N: 7)"."""
    parts = [*_BRACKETS.findall(name), *_BRACKETS.sub("", name).split(",")[1:]]
    parts += re.findall(r" (\S*[°%/]\S*)$", name)
    return next((part.strip() for part in parts if _UNIT.fullmatch(part.strip())), "")


def _likeness(cells: list[str], columns: range) -> tuple[float, ...]:
    """What speaks for a row being the names, the weightiest first."""
    own = [cell for cell in cells[columns.start : columns.stop] if cell]
    timed = any(is_time_name(cell) and not _is_unit(cell) for cell in own)
    describes = _share(cells, columns, lambda cell: _is_unit(cell) or _CODE.fullmatch(cell)) > 0.5
    # "t,V,A" may well be names, but "Date,°C,kW" is not.
    timed = timed and not (describes and any(len(cell) > 1 and _is_unit(cell) for cell in own))
    # The first column often has no name, or is named in another row.
    texts = [cell for cell in cells[columns.start + (len(columns) > 1) : columns.stop] if cell]
    texts = [cell for cell in texts if is_text(cell)]
    padded = not timed and not _cell(cells, columns[-1])  # as "Serial,1234," is
    detail = not texts and (len(columns) == 2 or padded)
    return not detail, timed or not describes, len(texts), timed, len(set(texts)), not describes


def _is_unit(cell: str) -> bool:
    return bool(_BRACKETS.fullmatch(cell) or _UNIT.fullmatch(cell) or cell in ("-", "--"))


def _share(cells: list[str], columns: range, test: Callable[[str], object]) -> float:
    """Among the filled cells. The first counts only in favour: it may be a date's format."""
    first, *rest = (_cell(cells, k) for k in columns)
    results = [bool(test(cell)) for cell in rest if cell] + [True] * bool(first and test(first))
    return sum(results) / max(len(results), 1)


def _cell(cells: list[str], k: int) -> str:
    return cells[k] if k < len(cells) else ""
