"""Save and load models, releases, policies and running states as JSON, which can never run code."""

import inspect
import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from kalmanlab.errors import InputError
from kalmanlab.files import write_file
from kalmanlab.kalman import Tracker
from kalmanlab.privacy import Compression, Release
from kalmanlab.system import System
from kalmanlab.tables import Policy, Publisher
from kalmanlab.tables.publishing.guard import Limits
from kalmanlab.tables.publishing.substitutes import Substitutes
from kalmanlab.tables.tradeoff import Tradeoff

# Version 2 only added to version 1, whose files are therefore read as they are.
FORMAT_VERSION = 2
MAX_BYTES = 100 * 2**20

# A short file could otherwise imply a huge matrix, such as the default R of a million outputs.
_LONGEST_SIDE = 2000
_MOST_ENTRIES_OVER_TIME = 50_000_000

_KINDS: dict[str, type] = {
    "system": System,
    "release": Release,
    "policy": Policy,
    "tracker": Tracker,
    "publisher": Publisher,
    "tradeoff": Tradeoff,
    "limits": Limits,
    "substitutes": Substitutes,
}
_DEEPEST = 4  # a publisher holds a policy, which holds a release, which holds a system


def save(thing: Any, path: str | os.PathLike[str]) -> None:
    """Write a `System`, `Tracker`, `Release`, `Policy` or `Publisher` as JSON, for `load`.

    A `Compression` is saved as its release. If writing fails, an earlier file stays as it was.
    A publisher's state is a secret, so its file is readable by its owner alone.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(System(A=0.5, C=1), f"{folder}/model.json")
    ...     load(f"{folder}/model.json")
    System(states=1, inputs=0, outputs=1, dt=1)
    """
    write_file(path, to_json(thing), private=isinstance(thing, Publisher))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. It is checked as if it had been passed to the constructor.

    Returns
    -------
    System, Tracker, Release, Policy or Publisher
        Whichever was saved.
    """
    with Path(path).expanduser().open("rb") as file:
        return from_json(file.read(MAX_BYTES + 1))


def to_json(thing: Any) -> bytes:
    """The contents of a saved file."""
    if isinstance(thing, Compression):
        thing = thing.release()
    if type(thing) not in _KINDS.values():
        hint = ". Save its .system" if hasattr(thing, "system") else ""
        raise InputError(
            f"thing is a {type(thing).__name__}; expected a System, a Tracker, a Release, a "
            f"Policy or a Publisher{hint}"
        )
    document = {"format": "kalmanlab", "version": FORMAT_VERSION} | _encode(thing)
    contents = (json.dumps(document, allow_nan=False) + "\n").encode()
    _require_length(contents)
    return contents


def from_json(contents: bytes) -> Any:
    """What is in the contents of a saved file."""
    _require_length(contents)
    try:
        document = json.loads(contents)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"the file is not JSON ({error}); expected one that Kalman Lab saved"
        ) from None
    if not isinstance(document, dict) or document.get("format") != "kalmanlab":
        raise InputError(
            'the file has no "format": "kalmanlab"; expected one that Kalman Lab saved'
        )
    version = document.pop("version", None)
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"the file's format version is {str(version)[:20]}; expected 1 to {FORMAT_VERSION}. "
            "A later one needs a later Kalman Lab"
        )
    del document["format"]
    return _decode(document)


def _encode(thing: Any) -> dict[str, Any]:
    if isinstance(thing, Tracker | Publisher):
        values = thing.to_fields()
    else:
        values = {field.name: getattr(thing, field.name) for field in fields(thing)}
    # What could not be loaded again must not be saved.
    _require_sizes(values)
    kind = next(name for name, each in _KINDS.items() if type(thing) is each)
    return {"kind": kind} | {name: _encode_value(value) for name, value in values.items()}


def _encode_value(value: Any) -> Any:
    if type(value) in _KINDS.values():
        return _encode(value)
    if isinstance(value, np.ndarray):
        if np.isinf(value).any():  # which JSON has no number for
            return np.where(np.isinf(value), "inf", value.astype(object)).tolist()
        # Nested lists cannot give the shape of an array with no rows.
        return value.tolist() if value.size else {"empty": value.shape}
    return value


def _decode(document: dict[str, Any], depth: int = 0) -> Any:
    kind = document.pop("kind", None)
    if not isinstance(kind, str) or kind not in _KINDS or depth >= _DEEPEST:
        raise InputError(f"the file's kind is {str(kind)[:20]}; expected {', '.join(_KINDS)}")
    build: Any = getattr(_KINDS[kind], "from_fields", _KINDS[kind])
    allowed = list(inspect.signature(build).parameters)
    if unknown := [name for name in document if name not in allowed]:
        raise InputError(
            f"the {kind} has the field {unknown[0][:20]!r}; expected only {', '.join(allowed)}"
        )
    try:
        values = {name: _decode_value(value, depth) for name, value in document.items()}
        _require_sizes(values)
        return build(**values)
    except (TypeError, OverflowError) as error:
        raise InputError(f"the {kind} in the file is malformed: {error}") from None


def _decode_value(value: Any, depth: int) -> Any:
    if not isinstance(value, dict):
        return value
    if "empty" not in value:
        return _decode(value, depth + 1)
    try:
        return np.zeros(0).reshape(value["empty"])
    except ValueError as error:
        raise InputError(f"an empty array in the file is malformed: {error}") from None


def _require_length(contents: bytes) -> None:
    if len(contents) > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MB")


def _require_sizes(values: dict[str, Any]) -> None:
    steps, side = 1, 0
    for name, value in values.items():
        shape = _shape(value)
        axes = 1 if name.endswith("_offset") else 2
        side = max(side, *shape[-axes:], 0)
        steps = max(steps, *shape[:-axes], 0) if axes == 2 else steps
        if side > _LONGEST_SIDE or steps * side**2 > _MOST_ENTRIES_OVER_TIME:
            raise InputError(
                f"{name} has shape {shape}; a saved matrix is limited to {_LONGEST_SIDE:,} rows "
                f"and columns, and to {_MOST_ENTRIES_OVER_TIME:,} entries over time"
            )


def _shape(value: Any) -> tuple[int, ...]:
    """Read along the first entries alone. The constructor finds ragged lists later."""
    shape: tuple[int, ...] = ()
    while isinstance(value, list) and value:
        shape, value = (*shape, len(value)), value[0]
    return shape + getattr(value, "shape", ())
