"""Read a text log of any length in pieces, each in the way that its opening was read."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

from kalmanlab.reading.body import Body
from kalmanlab.reading.cells import convert
from kalmanlab.reading.columns import codes_by_column, distinct_names, stray_text, without_codes
from kalmanlab.reading.layout import find_layout
from kalmanlab.reading.source import as_text, without_zeros
from kalmanlab.reading.time_columns import DATES, Assembly, assembled_alike

if TYPE_CHECKING:
    import pandas as pd


def read_pieces(
    opening: bytes,
    rest: Iterable[bytes],
    like: pd.DataFrame,
    kinds: Mapping[str, str],
    options: Mapping[str, Any],
) -> Iterator[pd.DataFrame]:
    """The columns that have `kinds`, from the first row on, indexed by their rows in the log.

    `like` is what `read_table` made of the `opening` with these `options`. That and each of the
    `rest` is whole lines, in an encoding whose line end is one byte.
    """
    import pandas as pd

    text, lenient = as_text(opening, options["encoding"]), options["text_as_missing"]
    layout = find_layout(text, options["separator"], options["header"], [])
    names = distinct_names(layout.names, layout.columns.start)
    codes, decimal = codes_by_column(options["missing"], names), like.attrs["decimal"]
    dated = [name for name, kind in kinds.items() if kind == DATES and name in names]
    made = {name: like.attrs["assembly"].get(name, Assembly()) for name in dated}
    needed = {*kinds, *(each.clock for each in made.values())}
    wanted = {name: k for name, k in zip(names, layout.columns, strict=True) if name in needed}

    lines = chain([text.data.removeprefix(codecs.BOM_UTF8)], map(without_zeros, rest))
    stream = io.TextIOWrapper(io.BufferedReader(_Joined(lines)), text.encoding, errors="replace")
    body = Body(text, layout, decimal, lenient, [])
    for block in body.parsed(stream):
        columns = {}
        for name, k in wanted.items():
            numbers, words = codes[name]
            spells_dates = name in made and made[name].unit is None
            column = convert(
                [block[k]], name, decimal, options["dayfirst"], words, False, spells_dates
            )
            if column.stray is not None:
                stray_text(column, name, body.place, lenient)
            columns[name] = without_codes(numbers, column.values, name, [])
        for name, (unit, clock) in made.items():
            times = None if clock is None else columns.pop(clock)
            columns[name] = assembled_alike(columns[name], times, unit)
        yield pd.DataFrame(columns, copy=False)


class _Joined(io.RawIOBase):
    """Parts as one file."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self._parts, self._part = filter(None, parts), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._part.readinto(buffer):
            return count
        self._part = io.BytesIO(next(self._parts, b""))
        return self._part.readinto(buffer)
