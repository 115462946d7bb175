"""A known system's response to a sinusoid and to a step."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kalmanlab.checks import Array, as_array, as_count
from kalmanlab.doubts import warn
from kalmanlab.errors import InputError, NumericalError
from kalmanlab.identification.memory import InputMemory
from kalmanlab.linalg import EPS
from kalmanlab.system import RESPONSE_FIELDS, System, require_constant

Complex = NDArray[np.complex128]

MOST_STEPS = 10_000_000  # 80 MB for each pair of an input and an output
_ENTRIES_AT_ONCE = 2**20  # of the matrices zI - A, which keeps them to 16 MB
_POWERS_AT_ONCE = 1024


def frequency_response(system: System, frequencies: ArrayLike) -> Complex:
    """The transfer function from u to y on the unit circle::

        G(ω) = C (z I - A)⁻¹ B + D,    z = exp(i ω dt)

    Parameters
    ----------
    frequencies : (count,)
        In radians per unit of time, the unit being that of `system.dt`. The response repeats
        past the Nyquist frequency π / dt, and asking for it there gives a warning.

    Returns
    -------
    complex (count, outputs, inputs)
        At 0 it is `system.gain()`. Exactly on an undamped pole it is inf.

    Examples
    --------
    >>> frequency_response(System(A=0.5, B=1, C=1), [0, np.pi / 2]).ravel().round(3)
    array([ 2. +0.j , -0.4-0.8j])
    """
    require_constant(system, "frequency_response", RESPONSE_FIELDS)
    angles = as_frequencies(frequencies) * system.dt
    if (np.abs(angles) > np.pi * (1 + 1e-9)).any():
        warn(
            [
                f"Frequencies go past the Nyquist frequency π / dt = {np.pi / system.dt:.4g}, "
                "where a sampled system's response only repeats."
            ]
        )
    response = system.C @ _states_at(system, angles) + system.D
    response[~np.isfinite(response)] = np.inf
    if not angles.all():
        response[angles == 0] = system.gain()
    return response


def step_response(system: System, steps: int) -> Array:
    """The outputs after each input in turn steps from 0 to 1 at time 0, starting from rest.

    Row k is at time ``k * system.dt``, so row 0 is D. Offsets, `x0` and noise play no part.

    Returns
    -------
    (steps, outputs, inputs)

    Examples
    --------
    >>> step_response(System(A=0.5, B=1, C=1), 4).ravel()
    array([0.  , 1.  , 1.5 , 1.75])
    """
    require_constant(system, "step_response", RESPONSE_FIELDS)
    steps = as_count("steps", steps, most=MOST_STEPS)
    with np.errstate(over="ignore", invalid="ignore"):
        pulse = seen_powers(system.A, system.B, system.C, steps - 1)
        response = np.cumsum(np.concatenate([system.D[None], pulse]), axis=0)
    if not np.isfinite(response).all():
        raise NumericalError(
            f"steps is {steps}, over which the unstable system overflows; expected fewer"
        )
    return response


def as_frequencies(frequencies: ArrayLike) -> Array:
    array = np.atleast_1d(as_array("frequencies", frequencies))
    if array.ndim != 1:
        raise InputError(f"frequencies has shape {array.shape}; expected (count,)")
    return array


def _states_at(system: System, angles: Array) -> Complex:
    """`state_response`, with the many states of a dead time found by substitution."""
    A, memory = system.A, InputMemory.of(system)
    states = np.zeros((len(angles), *system.B.shape), np.complex128)
    delay, rest = np.exp(-1j * angles)[:, None], memory.rest
    for i in memory.states:
        sources = np.flatnonzero(A[i])
        states[:, i] = delay * (A[i, sources] @ states[:, sources] + system.B[i])
    states[:, rest] = state_response(A[rest][:, rest], A[rest] @ states + system.B[rest], angles)
    return states


def state_response(A: Array, B: Array | Complex, angles: Array) -> Complex:
    """(zI - A)⁻¹ B at each z = exp(i angle), or NaN where z is a pole. Each z may have its B."""
    each = np.broadcast_to(B, (len(angles), *B.shape[-2:]))
    response = np.full(each.shape, np.nan, np.complex128)
    count = max(_ENTRIES_AT_ONCE // A.size, 1)
    for first in range(0, len(angles), count):
        pencil = np.exp(1j * angles[first : first + count, None, None]) * np.eye(len(A)) - A
        regular = np.linalg.slogdet(pencil).sign != 0
        solved = first + np.flatnonzero(regular)
        response[solved] = np.linalg.solve(pencil[regular], each[solved])
    return response


def seen_powers(A: Array, B: Array, C: Array, count: int) -> Array:
    """C Aᵏ B for k below `count`, in about 2√count products."""
    length = min(int(np.sqrt(count)) + 1, _POWERS_AT_ONCE)
    seen, leap = np.empty((length, *C.shape)), np.eye(len(A))
    for k in range(length):
        seen[k], leap = C @ leap, leap @ A
    powers = np.empty((count, len(C), B.shape[1]))
    for first in range(0, count, length):
        powers[first : first + length], B = seen[: count - first] @ B, leap @ B
    return powers


def first_reaction(system: System) -> Array:
    """The first step at which each output feels each input, or inf if it never does."""
    first = np.where(system.D != 0, 0, np.inf)
    reached = system.B
    # By Cayley and Hamilton, what has not arrived after n steps never will.
    for step in range(1, system.states + 1):
        rounding = 16 * step * system.states * EPS * (np.abs(system.C) @ np.abs(reached))
        first = np.where(np.abs(system.C @ reached) > rounding, np.minimum(first, step), first)
        if np.isfinite(first).all():
            break
        reached = system.A @ reached
    return first
