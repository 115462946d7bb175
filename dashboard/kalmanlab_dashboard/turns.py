"""Let quick jobs run one after another.

Threads share one interpreter, so three jobs side by side all finish when the last would have, and
lose time in switching as well.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A job waits for the one before it, until that has finished or has had its `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._ends_at = seconds, 0.0
        self._queue, self._finished = threading.Lock(), threading.Event()

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._queue:
            self._finished.wait(self._ends_at - time.monotonic())
            self._finished = finished = threading.Event()
            self._ends_at = time.monotonic() + self._seconds
        try:
            yield
        finally:
            finished.set()
