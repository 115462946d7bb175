"""Name a file's columns, and deal with their cells that are no readings."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.errors import InputError
from kalmanlab.reading.ambiguity import AmbiguousFile
from kalmanlab.reading.cells import Converted
from kalmanlab.reading.codes import Codes, as_codes
from kalmanlab.reading.timing import is_time_name
from kalmanlab.words import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")


def distinct_names(names: list[str], first: int) -> list[str]:
    """Number the columns without a name, and tell apart those that share one."""
    result: list[str] = []
    for position, given in enumerate(names, first + 1):
        name = base = f"column {position}" if UNNAMED.fullmatch(given) else given
        copy = 1
        while name in result or (name != given and name in names):
            copy += 1
            name = f"{base} ({copy})"
        result.append(name)
    return result


def codes_by_column(
    missing: Codes | Mapping[str, Codes], names: list[str]
) -> dict[str, tuple[list[float], list[str]]]:
    if not isinstance(missing, Mapping):
        return dict.fromkeys(names, as_codes(missing))
    for name in (name for name in missing if name not in names):
        choices = listed([*map(quoted, names)], 20)
        raise InputError(f"missing names {quoted(name)}; expected any of {choices}")
    return {name: as_codes(missing.get(name, ())) for name in names}


def without_codes(codes: list[float], column: pd.Series, name: str, notes: list[str]) -> pd.Series:
    """A clock passes through 0 or 999 and means it."""
    if column.dtype.kind != "f" or (
        codes and is_time_name(name) and column.is_monotonic_increasing
    ):
        return column
    for code in codes:
        # Single precision turns -999.9 into -999.900024.
        single = float(np.float32(code)) if abs(code) < 1e38 else code
        coded = column.isin([code, single])
        if count := coded.sum():
            column = column.mask(coded)
            notes.append(
                f"Read {code:.7g} as missing in {counted(count, 'cell')} of {quoted(name)}."
            )
    return column


def stray_text(column: Converted, name: str, place: Callable[[int], str], allowed: bool) -> str:
    """A note on it if it is `allowed`, and else a refusal."""
    cause = _on_stray(column, name, place)
    if not allowed:
        raise AmbiguousFile(cause, "text_as_missing", {"reading such cells as missing": True})
    return f"{cause}. Such cells were read as missing."


def other_word(column: Converted, name: str, place: Callable[[int], str]) -> str:
    """Why a column of on and off was kept as text."""
    assert column.stray is not None
    word = quoted(column.stray.iloc[0])
    return f"{_on_stray(column, name, place)}. If that is a fault, pass missing={word}."


def _on_stray(column: Converted, name: str, place: Callable[[int], str]) -> str:
    text = column.stray
    assert text is not None
    kind = "states" if column.coding else "numbers" if column.values.dtype.kind == "f" else "dates"
    return (
        f"Column {quoted(name)} holds {kind}, but has {quoted(text.iloc[0])} in "
        f"{place(text.index[0])}"
        + (f", and text in {counted(len(text) - 1, 'more row')}" if len(text) > 1 else "")
    )
