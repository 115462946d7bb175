"""Words that stand for 1 and 0, and numbers that stand for a missing reading."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.errors import InputError
from kalmanlab.reading.numbers import readings
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

Code = float | str
Codes = Code | Iterable[Code]

# The coding belongs to the word, so that a piece of a log is coded as the whole is.
_PAIRS = (
    "on/off yes/no open/closed opened/close true/false occupied/unoccupied present/absent "
    "occupied/vacant active/inactive enabled/disabled running/stopped detected/clear home/away "
    "home/not_home ein/aus ja/nein wahr/falsch oui/non vrai/faux"
)
STATES = {
    word: value
    for pair in _PAIRS.split()
    for word, value in zip(pair.split("/"), (1.0, 0.0), strict=True)
}

# Rows of nines, the ends of integer types, and what common sensors send when they fail.
_USUAL_CODE = re.compile(r"-?([679]?99+(\.9+)?|3276[78]|327\.6[78]|3276\.[78]|65535)|-(1|127|200)")
_HUGE = 1e30  # instruments send 9.9e37 for an overload
_FEWEST_READINGS = 5
_GLANCE = 10_000  # rows that are enough to tell that a column holds other text


def state_values(cells: pd.Series) -> Array:
    """1 or 0 for each cell that is a word of `STATES`, and NaN for the others."""
    codes, distinct = cells.factorize()
    values = [STATES.get(str(cell).strip().lower(), np.nan) for cell in distinct]
    return np.array([*values, np.nan])[codes]


def coding_of(cells: pd.Series) -> dict[str, float]:
    """The words for states that the cells use, with their values."""
    if cells.dtype.kind in "iufbmM":
        return {}
    words = {str(cell).strip().lower() for cell in cells.dropna().unique()}
    return {word: value for word, value in STATES.items() if word in words}


def holds_states(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" and 2 * np.isfinite(state_values(cells)).sum() > cells.count()


def with_states_coded(table: pd.DataFrame) -> pd.DataFrame:
    """With 1 and 0 in each column that holds only states. ``attrs["codings"]`` says which."""
    coded = table
    for place, (name, cells) in enumerate(table.items()):
        if cells.dtype.kind != "O" or not holds_states(cells.iloc[:_GLANCE]):
            continue
        if np.isfinite(values := state_values(cells)).sum() == cells.count():
            coded = coded.copy(deep=False)
            coded.isetitem(place, values)
            coded.attrs["codings"] = coded.attrs.get("codings", {}) | {name: coding_of(cells)}
    return coded


def coding_note(name: object, coding: Mapping[str, float]) -> str:
    pairs = [f"{word} as {value:g}" for word, value in coding.items()]
    return f"In {quoted(name)}, read {listed(pairs)}."


def as_codes(codes: Codes) -> tuple[list[float], list[str]]:
    """The numbers among the codes, and the texts."""
    given = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    numbers, texts = [], []
    for code in given:
        if isinstance(code, str):
            texts.append(code.strip())
            numbers += list(readings(code).values())[:1]
        elif isinstance(code, int | float | np.integer | np.floating):
            numbers.append(float(code))
        else:
            raise InputError(f"missing holds a {type(code).__name__}; expected numbers or texts")
    return numbers, texts


def suspected_code(values: Array) -> float | None:
    """An extreme value that is apart from all the readings, and is a usual code or is repeated."""
    for code in (np.fmin.reduce(values), np.fmax.reduce(values)):
        usual = _USUAL_CODE.fullmatch(f"{code:.7g}") or abs(code) >= _HUGE
        if not usual and not (code.is_integer() and abs(code) >= 99):
            continue
        rest = values[(values != code) & np.isfinite(values)]
        if len(np.unique(rest[:: max(1, len(rest) // 1000)])) < _FEWEST_READINGS:
            continue
        low, high = rest.min(), rest.max()
        gap, spread = max(low - code, code - high), high - low
        if usual and (gap > spread or (code < -1 and low >= 0)):
            return float(code)
        if gap > 3 * spread and np.count_nonzero(values == code) > 1:
            return float(code)
    return None
