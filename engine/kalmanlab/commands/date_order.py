"""Settle dates like 01/02/2024 by the order that earlier logs had."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kalmanlab.reading import AmbiguousFile
from kalmanlab.tables.stamps import DAY, read_stamps

if TYPE_CHECKING:
    import pandas as pd

_LEAP = 20 * DAY  # In the wrong order, a midnight skips about a month.


class DateOrder(NamedTuple):
    """Whether the day came first, where that is known."""

    trained: bool | None = None  # in the training log, which another program may have written
    sent: bool | None = None  # in the rows that this job has sent
    # A job does: rows sent under a wrong date would be sent again under the right one.
    needs_proof: bool = False

    def read(self, read: Callable[..., pd.DataFrame]) -> pd.DataFrame:
        """`read` takes options of `read_table`. A file that shows its order keeps it."""
        try:
            return read()
        except AmbiguousFile as error:
            if error.option != "dayfirst" or (self.sent, self.trained) == (None, None):
                raise
            if self.sent is not None:
                return read(dayfirst=self.sent)
            as_trained = read(dayfirst=self.trained)
            swapped = read(dayfirst=not self.trained, text_as_missing=True)
            lead = _breaks(swapped) - _breaks(as_trained)
            if lead < 0 or (lead == 0 and self.needs_proof):
                raise
            return as_trained


def _breaks(table: pd.DataFrame) -> int:
    """The steps of its time that are leaps, or unknown."""
    time = table.attrs["time"]
    stamps = None if time is None else read_stamps(table[time])
    if stamps is None:
        return len(table)
    return int(np.count_nonzero(~(np.abs(np.diff(stamps.times)) < _LEAP)))
