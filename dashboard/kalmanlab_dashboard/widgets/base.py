"""The base of our widgets: a Python class here, and a module of the same name in `browser`."""

from pathlib import Path
from typing import Any, ClassVar

from panel.custom import JSComponent

BROWSER = Path(__file__).parent / "browser"

# Each module stands alone in the browser, so the helper that they share is put in front of each.
_PRELUDE = (BROWSER / "element.js").read_text(encoding="utf-8")


def script(name: str) -> str:
    return _PRELUDE + (BROWSER / f"{name}.js").read_text(encoding="utf-8")


def styles(name: str) -> list[str]:
    return [(BROWSER / f"{each}.css").read_text(encoding="utf-8") for each in ("common", name)]


class Widget(JSComponent):
    """Fills the width that it is given."""

    _layout: ClassVar[dict[str, Any]] = {"sizing_mode": "stretch_width", "margin": 0}

    def __init__(self, **params: Any) -> None:
        super().__init__(**self._layout | params)
