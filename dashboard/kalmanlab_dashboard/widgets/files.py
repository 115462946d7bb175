"""Files in and out, in small pieces over the visitor's own websocket.

Nothing is written to disk or given a URL, so no other visitor can reach it, and a large file does
not hold up the event loop.
"""

import asyncio
import base64
from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import param

from kalmanlab_dashboard.widgets.base import Widget, script, styles

_PIECE_BYTES = 1_500_000


class Upload(Widget):
    """Hands a file's name and bytes to `on_file`. The limit is enforced here, on the server.

    `on_file` runs on a thread, to parse the file, and returns a function that is then called on
    the event loop, to put the result to use. A ValueError from either is shown beside the button,
    and changes nothing else.
    """

    label = param.String()
    accept = param.String(doc="Endings that the file chooser suggests, such as '.csv,.txt'.")
    limit = param.Integer(doc="In bytes.")

    _esm = script("upload")
    _stylesheets = styles("files")

    def __init__(self, on_file: Callable[[str, bytes], Callable[[], None]], **params: Any) -> None:
        super().__init__(**params)
        self._on_file = on_file
        self._transfer: Any = None
        self._pieces: list[bytes] = []

    def _handle_msg(self, message: dict[str, Any]) -> None:
        if message["offset"] == 0 or message.get("cancel"):
            self._transfer, self._pieces = message["transfer"], []
        if message["transfer"] != self._transfer or message.get("cancel"):
            self._transfer = None
            return
        self._pieces.append(base64.b64decode(message["piece"]))
        received = sum(map(len, self._pieces))
        if (size := max(received, message["size"])) > self.limit:
            self._pieces = []
            self._reply(
                error=f"{message['name']} has {size:,} bytes; the limit is {self.limit / 1e6:g} MB"
            )
        elif received < message["size"]:
            self._reply(start=received, stop=received + _PIECE_BYTES)
        else:
            pieces, self._pieces = self._pieces, []
            pn.state.execute(partial(self._deliver, self._transfer, str(message["name"]), pieces))

    async def _deliver(self, transfer: Any, name: str, pieces: list[bytes]) -> None:
        try:
            use = await asyncio.to_thread(lambda: self._on_file(name, b"".join(pieces)))
        except ValueError as error:
            use = partial(_raise, ValueError(str(error)))
        pn.state.execute(partial(self._finish, transfer, name, use), schedule=True)

    def _finish(self, transfer: Any, name: str, use: Callable[[], None]) -> None:
        if transfer != self._transfer:
            return
        try:
            use()
        except ValueError as error:
            self._reply(error=f"{name} was not loaded: {error}")
        else:
            self._reply(done=True)

    def _reply(self, **reply: Any) -> None:
        self._send_msg({"transfer": self._transfer} | reply)


class Download(Widget):
    """Saves what `prepare` makes, when the button is pressed.

    `prepare` is called on the event loop, where it can take a snapshot of a study, and returns a
    function that makes the file's contents on a thread. A ValueError is shown beside the button.
    """

    label = param.String()
    filename = param.String()

    _esm = script("download")
    _stylesheets = styles("files")

    def __init__(self, prepare: Callable[[], Callable[[], bytes | str]], **params: Any) -> None:
        super().__init__(**params)
        self._prepare = prepare
        self._unsent = memoryview(b"")

    def _handle_msg(self, message: str) -> None:
        if message == "start":
            pn.state.execute(self._make)
        else:
            self._send_piece()

    async def _make(self) -> None:
        try:
            contents = await asyncio.to_thread(self._prepare())
        except ValueError as error:
            self._send_msg({"error": str(error)})
        else:
            self._unsent = memoryview(contents.encode() if isinstance(contents, str) else contents)
            self._send_piece()

    def _send_piece(self) -> None:
        piece, rest = self._unsent[:_PIECE_BYTES], self._unsent[_PIECE_BYTES:]
        self._unsent = rest or memoryview(b"")  # an empty slice would keep the whole file alive
        self._send_msg({"piece": base64.b64encode(piece).decode(), "last": not rest})


def _raise(error: Exception) -> None:
    raise error
