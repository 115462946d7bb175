"""Turn what users pass into float64 arrays and plain numbers, or say what is wrong with it."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kalmanlab.errors import InputError

Array = NDArray[np.float64]
Rows = NDArray[np.intp]  # positions in a table or a recording
Mask = NDArray[np.bool_]
Name = str | int  # of a column
Seed = int | np.random.SeedSequence | np.random.Generator | None

# How far rounding may take a correlation from symmetric, or its eigenvalues below zero.
_ROUNDING = 1e-8


def as_array(name: str, value: ArrayLike, *, missing: bool = False, finite: bool = True) -> Array:
    """Real numbers as float64, not copied if they already are. `missing` admits NaN."""
    if value is None:
        raise InputError(f"{name} is None; expected an array of numbers")
    try:
        if np.iscomplexobj(value):
            raise TypeError("it holds complex numbers")
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(np.float64), np.nan)
        elif hasattr(value, "isna") and hasattr(value, "to_numpy"):
            value = value.to_numpy(dtype=np.float64, na_value=np.nan)
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None
    # The two reductions find inf and NaN without a temporary as long as the recording.
    if finite and array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        bad = np.isinf(array) if missing else ~np.isfinite(array)
        if bad.any():
            index = tuple(int(i) for i in np.argwhere(bad)[0])
            place = f" at index {list(index)}" if index else ""
            allowed = "finite numbers, or NaN for a missing value" if missing else "finite numbers"
            raise InputError(f"{name} has {array[index]}{place}; expected {allowed}")
    return array


def as_series(
    name: str,
    value: ArrayLike,
    *,
    channels: int | None = None,
    steps: int | None = None,
    missing: bool = False,
) -> Array:
    """A recording as (steps, channels). A 1-D series is one channel."""
    array = as_array(name, value, missing=missing)
    found = array.shape
    if array.ndim == 1:
        array = array[:, None]
    if (
        array.ndim != 2
        or (channels is not None and array.shape[1] != channels)
        or (steps is not None and len(array) != steps)
    ):
        rows = "steps" if steps is None else steps
        columns = "channels" if channels is None else channels
        raise InputError(
            f"{name} has shape {found}; expected ({rows}, {columns}): time comes first"
        )
    if not len(array):
        raise InputError(f"{name} has shape {found}; expected at least one time step")
    return array


def as_inputs(u: ArrayLike | None, *, inputs: int, steps: int, name: str = "u") -> Array:
    """The input that drove a system with `inputs` channels. It may be None only if it has none."""
    if u is not None:
        return as_series(name, u, channels=inputs, steps=steps)
    if inputs:
        raise InputError(
            f"{name} is missing, but the system has {inputs} input(s); expected shape "
            f"({steps}, {inputs}). Pass zeros if nothing drove it"
        )
    return np.zeros((steps, 0))


def as_covariance(name: str, cov: Array) -> Array:
    """Check symmetry and definiteness up to rounding, whatever the units of each channel."""
    variances = np.diagonal(cov, axis1=-2, axis2=-1)
    # A variance that rounding left at or just below zero is judged against the largest one.
    slack = 1e-6 * np.abs(variances).max(axis=-1, keepdims=True) + np.finfo(np.float64).tiny
    deviation = np.sqrt(np.maximum(variances, 0) + slack)
    scaled = cov / deviation[..., :, None] / deviation[..., None, :]
    if np.abs(scaled - scaled.mT).max() > _ROUNDING:
        raise InputError(
            f"{name} differs from its transpose by {np.abs(cov - cov.mT).max():.3g}; "
            "expected a symmetric covariance matrix"
        )
    if np.linalg.eigvalsh((scaled + scaled.mT) / 2).min() < -_ROUNDING:
        raise InputError(
            f"{name} has the eigenvalue {np.linalg.eigvalsh(cov).min():.3g}; "
            "expected a covariance matrix, with no negative eigenvalue"
        )
    return (cov + cov.mT) / 2


def as_count(name: str, value: Any, *, least: int = 1, most: int | None = None) -> int:
    """A whole number from `least` to `most`."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise InputError(f"{name} is {value}; expected a whole number {allowed}")
    return int(value)


def as_number(
    name: str,
    value: Any,
    *,
    least: float = -math.inf,
    most: float = math.inf,
    strict: bool = False,
) -> float:
    """A finite number from `least` to `most`; `strict` leaves both ends out."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        inside = least < number < most if strict else least <= number <= most
        if inside and math.isfinite(number):
            return number
    limits = [
        f" {words} {limit:g}"
        for words, limit in zip(
            ("above", "below") if strict else ("of at least", "at most"), (least, most), strict=True
        )
        if math.isfinite(limit)
    ]
    raise InputError(f"{name} is {value}; expected a finite number{' and'.join(limits)}")


def as_choice(name: str, value: Any, allowed: Collection[str]) -> str:
    """One of the `allowed` words."""
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} is {value!r}; expected one of {', '.join(map(repr, allowed))}")
    return value


def require_table(argument: str, table: object) -> None:
    """Refuse anything but a DataFrame with rows."""
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"{argument} is a {type(table).__name__}; expected a DataFrame, such as "
            "read_table returns"
        )
    if not len(table):
        raise InputError(f"{argument} has no rows; expected one row for each time step")


def generator(seed: Seed) -> np.random.Generator:
    """The source of randomness for a `seed` argument."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"seed is {seed!r}; expected a whole number of at least 0, a Generator or None"
        ) from None


def frozen(array: ArrayLike) -> NDArray[Any]:
    """Mark an array that we own as read-only, for a field of an immutable result."""
    result = np.asarray(array)
    result.flags.writeable = False
    return result
