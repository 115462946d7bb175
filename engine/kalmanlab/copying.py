"""Copy and pickle the dataclasses whose arrays are read-only."""

from dataclasses import fields
from functools import partial
from typing import Any


def field_values(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def through_constructor(kind: type, record: Any) -> tuple[Any, ...]:
    """For `__reduce__`: a copy is constructed anew, so that its arrays are read-only too."""
    return partial(kind, **field_values(record)), ()
