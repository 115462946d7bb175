"""Settle dates like 01/02/2024 by the training log's order, where the log bears that out."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.reading import AmbiguousFile
from kalmanlab.tables.stamps import DAY, read_stamps
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_LEAP = 20 * DAY  # In the wrong order, a midnight skips about a month.


def read_in_order(
    read: Callable[..., pd.DataFrame], time: str, dayfirst: bool | None, last_sent: float | None
) -> pd.DataFrame:
    """`read` takes options of `read_table`. The other arguments are as in `Expected`."""
    try:
        return read()
    except AmbiguousFile as error:
        if dayfirst is None or error.option != "dayfirst" or quoted(time) not in error.cause:
            raise
        as_trained = read(dayfirst=dayfirst)
        swapped = read(dayfirst=not dayfirst, text_as_missing=True)
        lead = _leaps(swapped[time], last_sent) - _leaps(as_trained[time], last_sent)
        # A job needs proof: rows sent under a wrong date would be sent again under the right one.
        if lead < (0 if last_sent is None else 1):
            raise
        return as_trained


def _leaps(dates: pd.Series, last_sent: float | None) -> int:
    stamps = read_stamps(dates)
    times = np.append(np.nan if last_sent is None else last_sent, stamps.times if stamps else [])
    return int(np.count_nonzero(np.abs(np.diff(times[~np.isnan(times)])) > _LEAP))
