"""Write a table as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from kalmanlab.tables._columns import require_table
from kalmanlab.tables._messages import Progress, report

if TYPE_CHECKING:
    import pandas as pd

_CHUNK = 50_000

# Where a formula could begin: at the start, or after what another locale takes for a separator.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""")


def table_to_csv(table: pd.DataFrame, *, progress: Progress = None) -> bytes:
    """The table, without its index, as UTF-8 CSV with the byte-order mark that Excel needs.

    A name or text cell that a spreadsheet would run as a formula gets an apostrophe in front.

    Examples
    --------
    >>> import pandas as pd
    >>> print(table_to_csv(pd.DataFrame({"=1+1": [-2.5]})).decode("utf-8-sig"), end="")
    '=1+1
    -2.5
    """
    require_table("table", table)
    names = [_as_text(str(name)) for name in table.columns]
    parts = ["\ufeff".encode()]
    for start in range(0, len(table), _CHUNK):
        chunk = table.iloc[start : start + _CHUNK].set_axis(range(len(names)), axis=1)
        chunk = chunk.apply(_safe_cells)
        text = chunk.to_csv(header=False if start else names, index=False, lineterminator="\n")
        parts.append(text.encode())
        report(progress, min(1.0, (start + _CHUNK) / len(table)))
    return b"".join(parts)


def _as_text(cell: object) -> object:
    if isinstance(cell, int | float):
        return cell
    # Python's CSV writer quotes only the line end that it writes itself.
    return _FORMULA_START.sub(r"\1'", str(cell).replace("\r\n", "\n").replace("\r", "\n"))


def _safe_cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iufbM":
        return column
    if column.dtype.kind == "m":
        return column.dt.total_seconds().map(_as_clock, na_action="ignore")
    return column.astype(object).map(_as_text, na_action="ignore")


def _as_clock(seconds: float) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}".rstrip("0").rstrip(".")
    return "-" + clock if seconds < 0 else clock
