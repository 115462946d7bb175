"""Experiments with named, bounded settings. The dashboard draws them, but they need no UI."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if not name.endswith("Study"):
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{name.removesuffix('Study').lower()}"), name)
