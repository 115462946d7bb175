"""A repair to the queue in which Panel keeps updates while a websocket is being written to.

A task that empties the queue ends by clearing a flag, even if another update was queued meanwhile.
That update's own task then sees no flag and sends nothing, so the page stays stale.
"""

from typing import Any

from panel.io import document

_dispatch = document._dispatch_msgs


def repair() -> None:
    document._dispatch_msgs = _dispatch_all


async def _dispatch_all(doc: Any) -> None:
    if doc in document._WRITE_MSGS:
        document._WRITE_BLOCK[doc] = True
    await _dispatch(doc)
