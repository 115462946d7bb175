"""The one way in which a doubt about a result reaches the user: as a sentence in a warning.

A result with a `warnings` attribute keeps the same sentences there.
"""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class DataWarning(UserWarning):
    """A reason to doubt a result, most often that the data does not suit the method."""


# Unlike `warnings.catch_warnings`, this leaves other threads alone.
_COLLECTED: ContextVar[list[str] | None] = ContextVar("doubts", default=None)


def warn(doubts: Iterable[str], category: type[DataWarning] = DataWarning) -> None:
    """Issue each sentence as a warning at the user's own call, unless they are being collected."""
    if (collected := _COLLECTED.get()) is not None:
        collected.extend(doubts)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("kalmanlab."):
        frame, level = frame.f_back, level + 1
    for doubt in doubts:
        warnings.warn(doubt, category, stacklevel=level)


@contextmanager
def collected_doubts() -> Iterator[list[str]]:
    """Gather the doubts raised inside, for a caller that shows them itself."""
    doubts: list[str] = []
    token = _COLLECTED.set(doubts)
    try:
        yield doubts
    finally:
        _COLLECTED.reset(token)
