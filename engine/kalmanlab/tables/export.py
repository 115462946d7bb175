"""Write a table as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab.checks import require_table
from kalmanlab.progress import Progress, report
from kalmanlab.reading.timing import time_index

if TYPE_CHECKING:
    import pandas as pd

DATE_UNITS = ("D", "s", "ms", "us", "ns")

# Writing a chunk holds Python's lock, so a large one would stall a server's other visitors.
_CHUNK_CELLS, _FEWEST_ROWS = 6000, 200

# Where a formula could begin: at the start, or after what another locale takes for a separator.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""")


def table_to_csv(table: pd.DataFrame, *, progress: Progress | None = None) -> bytes:
    """The table, without its index, as UTF-8 CSV with the byte-order mark that Excel needs.

    A name or text cell that a spreadsheet would run as a formula gets an apostrophe in front.

    Returns
    -------
    bytes
        The file's content.

    Examples
    --------
    >>> import pandas as pd
    >>> print(table_to_csv(pd.DataFrame({"=1+1": [-2.5]})).decode("utf-8-sig"), end="")
    '=1+1
    -2.5
    """
    import pandas as pd

    if not isinstance(table, pd.DataFrame):  # A publisher with nothing new gives one with no rows.
        require_table("table", table)
    return "\ufeff".encode() + csv_header(table.columns) + csv_rows(table, progress=progress)


def csv_header(names: Iterable[object]) -> bytes:
    """The line of names that `table_to_csv` writes, with no byte-order mark."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(_as_text(str(name)) for name in names)
    return line.getvalue().encode()


def csv_rows(table: pd.DataFrame, *, unit: str = "D", progress: Progress | None = None) -> bytes:
    """The lines below it. Dates are spelt down to `unit`, or as finely as their column needs."""
    import pandas as pd

    parts = []
    columns = [column for _, column in table.reset_index(drop=True).items()]
    writers = [_writer(column, unit) for column in columns]
    rows = max(_CHUNK_CELLS // max(len(columns), 1), _FEWEST_ROWS)
    for start in range(0, len(table), rows):
        pieces = zip(
            writers, (column.iloc[start : start + rows] for column in columns), strict=True
        )
        chunk = pd.DataFrame({k: write(cells) for k, (write, cells) in enumerate(pieces)})
        parts.append(chunk.to_csv(header=False, index=False, lineterminator="\n").encode())
        report(progress, min(1.0, (start + rows) / len(table)))
    return b"".join(parts)


def date_unit(dates: pd.Series, coarsest: str = "D") -> str:
    """The first of `DATE_UNITS`, from `coarsest` on, that spells each of the dates exactly."""
    times = time_index(dates).dropna().tz_localize(None).to_numpy()
    units = DATE_UNITS[DATE_UNITS.index(coarsest) :]
    return next(unit for unit in units if (times.astype(f"M8[{unit}]") == times).all())


def _writer(column: pd.Series, unit: str) -> Callable[[pd.Series], Any]:
    """Dates are spelt alike in every chunk, as finely as the whole column needs."""
    if column.dtype.kind != "M":
        return _safe_cells
    # An offset from UTC can only follow a time of day.
    coarsest = "s" if unit == "D" and time_index(column[:0]).tz is not None else unit
    return partial(_as_dates, unit=date_unit(column, coarsest))


def _as_dates(column: pd.Series, unit: Any) -> Any:
    column = time_index(column).to_series()
    local = column.dt.tz_localize(None)
    text = np.strings.replace(np.datetime_as_string(local.to_numpy(), unit), "T", " ")
    if column.dt.tz is not None:
        offsets = column.dt.strftime("%z").fillna("")
        text = text + (offsets.str[:3] + ":" + offsets.str[3:5]).to_numpy(str)
    return np.where(column.isna(), "", text)


def _as_text(cell: object) -> object:
    if isinstance(cell, int | float):
        return cell
    # Python's CSV writer quotes only the line end that it writes itself.
    return _FORMULA_START.sub(r"\1'", str(cell).replace("\r\n", "\n").replace("\r", "\n"))


def _safe_cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iufb":
        return column
    if column.dtype.kind == "m":
        return column.dt.total_seconds().map(_as_clock, na_action="ignore")
    return column.astype(object).map(_as_text, na_action="ignore")


def _as_clock(seconds: float) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}".rstrip("0").rstrip(".")
    return "-" + clock if seconds < 0 else clock
