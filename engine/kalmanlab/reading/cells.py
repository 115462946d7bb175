"""Decide what each column holds, and convert its cells to numbers, dates or text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.reading.codes import STATES, coding_of, state_values
from kalmanlab.reading.dates import has_no_fixed_order, is_date, to_dates
from kalmanlab.reading.lines import is_value
from kalmanlab.reading.numbers import MISSING, SPREADSHEET_ERROR, readings, to_numbers

if TYPE_CHECKING:
    import pandas as pd

_SAMPLED_CELLS = 200


@dataclass(frozen=True)
class Converted:
    values: pd.Series
    stray: pd.Series | None = None  # the cells that are not of the column's kind
    coding: dict[str, float] | None = None
    dayfirst: bool | None = None  # how dates with the year last were read
    order_judged: bool = False  # whether another file may leave that in doubt


def convert(
    blocks: list[pd.Series],
    name: str,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    missing: Sequence[str] = (),
    may_be_text: bool = True,
    spells_dates: bool = False,
) -> Converted:
    """One column as floats, timestamps or text: whichever most cells are, or are known to be."""
    import pandas as pd

    if blocks[0].dtype.kind in "mM" and all(block.dtype == blocks[0].dtype for block in blocks):
        times = pd.concat(blocks)
        return Converted(times if times.dt.unit == "us" else times.dt.as_unit("us"))
    numeric, others = [], []
    for block in blocks:
        if _is_numeric(block):
            numeric.append(block if block.dtype == float else block.astype(float))
        else:
            others.append(block)
    if not others:
        return Converted(pd.concat(numeric))
    cells = pd.concat([as_text(block, missing) for block in others])
    sample = list(cells.dropna().iloc[:: max(1, cells.count() // _SAMPLED_CELLS)])
    sample = [cell for cell in sample if not re.fullmatch(SPREADSHEET_ERROR, cell)]
    if not may_be_text:
        sample = [cell for cell in sample if is_value(cell) or cell.lower() in STATES]
    known, coding = any(block.count() for block in numeric), None
    order, judged = None, False
    if not known and (2 * sum(map(is_date, sample)) > len(sample) or (spells_dates and sample)):
        cells = cells.reindex(pd.concat(blocks).index) if numeric else cells
        (values, order), numeric = to_dates(cells, name, dayfirst), []
        judged = dayfirst is None and any(map(has_no_fixed_order, filter(is_date, sample)))
    elif not known and 2 * sum(cell.lower() in STATES for cell in sample) > len(sample):
        values, coding = pd.Series(state_values(cells), cells.index), coding_of(cells)
        values = values.fillna(pd.to_numeric(cells.where(cells.isin(["0", "1"]))))
    elif known or 2 * sum(bool(readings(cell)) for cell in sample) >= len(sample):
        codes, distinct = cells.factorize()
        numbers = np.append(to_numbers(list(distinct), name, decimal), np.nan)
        values = pd.Series(numbers[codes], cells.index)
    else:
        return Converted(cells.reindex(pd.concat(blocks).index) if numeric else cells)
    stray = cells[values.isna() & cells.notna()]
    values = pd.concat([*numeric, values]).sort_index() if numeric else values
    return Converted(values, stray if len(stray) else None, coding, order, judged)


def _is_numeric(block: pd.Series) -> bool:
    kind = block.dtype.kind
    return kind in "iub" or (kind == "f" and not np.isinf(np.asarray(block, float)).any())


def as_text(block: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    import pandas as pd

    codes, distinct = block.factorize()
    texts = (str(cell).strip() for cell in distinct.tolist())
    kept = [np.nan if text in MISSING or text in missing else text for text in texts]
    return pd.Series(np.array([*kept, np.nan], object)[codes], block.index)
