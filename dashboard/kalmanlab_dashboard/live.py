"""The one mechanism by which every page follows its settings."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

import panel as pn

from kalmanlab.studies.base import Study
from kalmanlab_dashboard.turns import Turns
from kalmanlab_dashboard.widgets import Status

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PROGRESS = 0.2
_TURNS = Turns(seconds=0.4)  # among all the visitors of this process


class Target(Protocol):
    """Part of a page that can be redrawn: a plot, a sentence, a table."""

    def show(self, data: Any, /) -> None: ...


Frame = Mapping[Any, Any]  # from a Target to the data for its `show`


class _Abandoned(BaseException):
    """Unwinds work that nobody wants any more. No `except Exception` on the way may stop it."""


def _is_served(document: Any) -> bool:
    return document is not None and document.session_context is not None


class Live:
    """Draws `frames(snapshot)` whenever the study changes. The last change wins.

    Frames are computed on a thread, one job at a time, and drawn on the event loop as each is
    ready. A job that is overtaken stops after its current frame, or at its next progress report.
    An error goes to `status` in words, and what was drawn before stays. Where no event loop is
    running, as in a script, the work is done at once.
    """

    def __init__(
        self,
        study: Study,
        frames: Callable[[Any], Iterator[Frame]],
        status: Status,
        view: pn.viewable.Viewable,
    ) -> None:
        self._study, self._frames, self._status, self._view = study, frames, status, view
        # Outside a server there is no document of our own: a notebook makes one for each output.
        self._document = pn.state.curdoc if _is_served(pn.state.curdoc) else None
        self._lock = threading.Lock()
        self._waiting: Study | None = None
        self._working = self._cancelled = False
        self._ready: deque[Frame] = deque()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._next_report = 0.0

    def start(self) -> None:
        """Draw the study as it is, and follow it from now on."""
        # A late precedence lets the study's own watchers adjust dependent settings first.
        self._study.param.watch(self.refresh, list(self._study.param), precedence=100)
        self._status.on_cancel = self.cancel
        self._status.busy = True
        if self._document is not None:
            self._document.on_session_destroyed(lambda _context: self.cancel())
            pn.state.onload(self.refresh)
        else:
            # A notebook's output is rendered as soon as its cell ends, so it must be full by then.
            self._waiting = self._study.snapshot()
            self._work()

    def refresh(self, *_events: Any) -> None:
        """Draw the study's present settings, as soon as the job in hand allows."""
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()
        with self._lock:
            self._waiting, self._cancelled = self._study.snapshot(self._report), False
            was_working, self._working = self._working, True
        self._status.busy = True
        if was_working:
            return
        if self._loop is None:
            self._work()
        else:
            threading.Thread(target=self._work, name="kalmanlab-live", daemon=True).start()

    def cancel(self) -> None:
        """Stop the job in hand at its next frame or progress report."""
        with self._lock:
            self._waiting, self._cancelled = None, True

    @property
    def _unwanted(self) -> bool:
        return self._waiting is not None or self._cancelled

    def _work(self) -> None:
        while True:
            with self._lock:
                snapshot, self._waiting = self._waiting, None
                if snapshot is None:
                    self._working = False
                    break
            with _TURNS.take():
                problem = self._run(snapshot)
            if self._waiting is None:
                self._post({self._status: {"error": problem}}, wake=False)
        self._post({})

    def _run(self, snapshot: Study) -> str:
        """Post one job's frames, and return what went wrong, if anything."""
        self._next_report = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
        try:
            for frame in self._frames(snapshot):
                self._post(frame)
                if self._unwanted:
                    raise _Abandoned
        except _Abandoned:
            return "Cancelled. The plots may still show earlier settings."
        except ValueError as error:
            return f"{str(error).rstrip('.')}. The plots show the last good result."
        except Exception:
            log.exception("A page could not be computed")
            return (
                "Kalman Lab could not compute this, and its log says why. "
                "The plots show the last good result."
            )
        return ""

    def _report(self, fraction: float) -> None:
        if self._unwanted:
            raise _Abandoned
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
            self._post({self._status: {"progress": min(max(float(fraction), 0.0), 1.0)}})

    def _post(self, frame: Frame, *, wake: bool = True) -> None:
        self._ready.append(frame)
        if not wake:
            return
        if self._loop is None:
            self._draw()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._draw_soon)

    def _draw_soon(self) -> None:
        if self._document is None:
            self._draw()
            pn.io.push_notebook(self._view)
        elif _is_served(self._document):
            # This takes the document's lock, which a change to a Bokeh model needs.
            self._document.add_next_tick_callback(self._draw)

    def _draw(self) -> None:
        with pn.io.hold(self._document):
            while self._ready:
                for target, data in self._ready.popleft().items():
                    target.show(data)
            if self._status.busy and not self._working and not self._ready:
                updates = self._status.updates + 1
                self._status.show({"busy": False, "progress": None, "updates": updates})
