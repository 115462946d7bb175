"""The base of the bundles of arrays that a policy keeps, saves and loads."""

from dataclasses import dataclass, fields
from typing import Any

from kalmanlab.checks import as_array, frozen
from kalmanlab.copying import through_constructor
from kalmanlab.errors import InputError


@dataclass(frozen=True, eq=False)
class ArrayRecord:
    """Every field becomes a read-only copy, of finite numbers."""

    def __post_init__(self) -> None:
        for each in fields(self):
            vars(self)[each.name] = frozen(as_array(each.name, getattr(self, each.name)).copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return through_constructor(type(self), self)

    def _require_shapes(self, shapes: dict[str, tuple[int, ...]]) -> None:
        for name, shape in shapes.items():
            if (found := getattr(self, name).shape) != shape:
                raise InputError(f"{name} has shape {found}; expected {shape}")
