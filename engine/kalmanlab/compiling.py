"""How loops are compiled. Importing this loads numba, which is slow, so it waits for first use.

Compiled code checks no bound and allocates nothing: its caller passes the room that it needs.
Numba's cache watches only the file of an `entry_point`: touch those after changing this one.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without its runtime, Numba counts no references, which would double the time of a small step.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Like `compiled`, for a function so short that a call would cost as much."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """Compile on the first call from Python, and keep the result on disk where that is possible."""
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(nogil=True, **_OPTIONS)(function)
