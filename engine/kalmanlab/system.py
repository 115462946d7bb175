"""The linear dynamical system that every algorithm takes or returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kalmanlab.checks import Array, as_array, as_count, as_covariance, as_number, frozen
from kalmanlab.copying import field_values, through_constructor
from kalmanlab.display import Displayed
from kalmanlab.errors import InputError
from kalmanlab.transfer import invariant_zeros, steady_gain

# The axes of each field at one instant. All but x0 and P0 may have a time axis in front.
_AXES = {
    "A": ("states", "states"),
    "C": ("outputs", "states"),
    "B": ("states", "inputs"),
    "D": ("outputs", "inputs"),
    "Q": ("states", "states"),
    "R": ("outputs", "outputs"),
    "S": ("states", "outputs"),
    "x0": ("states",),
    "P0": ("states", "states"),
    "state_offset": ("states",),
    "output_offset": ("outputs",),
}
RESPONSE_FIELDS = ("A", "B", "C", "D")  # all that the response to an input depends on
_INITIAL = ("x0", "P0")
_TRANSITION = ("A", "B", "Q", "S", "state_offset")
_COVARIANCES = ("Q", "R", "P0")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class System(Displayed):
    """An immutable linear system with Gaussian noise::

        x[t+1] = A x[t] + B u[t] + state_offset  + w[t]     cov w = Q
        y[t]   = C x[t] + D u[t] + output_offset + z[t]     cov z = R,  cov(w, z) = S

    Q, R and P0 default to the identity and the rest to zero. Without B and D there are no
    inputs. `x0` and `P0` describe x[0] before y[0] is seen. A field that varies in time has a
    leading time axis, and `A[t]` and `Q[t]` lead from t to t+1. `dt` is the time between samples:
    it scales time axes, frequencies and time constants, and never changes a matrix.

    ``P0=np.inf`` says that nothing is known of the start, and inf on P0's diagonal says so of one
    state. The filter and the smoother treat that exactly.

    Examples
    --------
    >>> System(A=0.5, B=1, C=2).markov(4).ravel()
    array([0. , 2. , 1. , 0.5])
    """

    A: Array
    C: Array
    B: Array
    D: Array
    Q: Array
    R: Array
    S: Array
    x0: Array
    P0: Array
    state_offset: Array
    output_offset: Array
    dt: float

    def __init__(
        self,
        A: ArrayLike,
        C: ArrayLike,
        *,
        B: ArrayLike | None = None,
        D: ArrayLike | None = None,
        Q: ArrayLike | None = None,
        R: ArrayLike | None = None,
        S: ArrayLike | None = None,
        x0: ArrayLike | None = None,
        P0: ArrayLike | None = None,
        state_offset: ArrayLike | None = None,
        output_offset: ArrayLike | None = None,
        dt: float = 1.0,
    ) -> None:
        given = {"A": as_array("A", A), "C": as_array("C", C)}
        optional = (B, D, Q, R, S, x0, P0, state_offset, output_offset)
        for name, value in zip(list(_AXES)[2:], optional, strict=True):
            if value is not None:
                given[name] = as_array(name, value, finite=name != "P0")
        sizes = _sizes(given)
        for name, axes in _AXES.items():
            shape = tuple(sizes[axis] for axis in axes)
            if name not in given:
                array = np.eye(shape[0]) if name in _COVARIANCES else np.zeros(shape)
            elif name == "P0":
                array = _as_start(given[name], shape)
            else:
                array = _shaped(name, given[name], shape)
                if name in _COVARIANCES:
                    array = as_covariance(name, array)
            object.__setattr__(self, name, frozen(array.copy()))
        object.__setattr__(self, "dt", as_number("dt", dt, least=0, strict=True))
        if self.S.any():
            lengths = [len(matrix) for matrix in (self.Q, self.R, self.S) if matrix.ndim == 3]
            joint = noise_covariance(self, min(lengths, default=0))
            as_covariance("the joint noise covariance [[Q, S], [Sᵀ, R]]", joint)

    @property
    def states(self) -> int:
        return self.A.shape[-1]

    @property
    def inputs(self) -> int:
        return self.B.shape[-1]

    @property
    def outputs(self) -> int:
        return self.C.shape[-2]

    @property
    def time_varying(self) -> tuple[str, ...]:
        """The names of the fields that vary in time; empty for a constant system."""
        return tuple(name for name, axes in _AXES.items() if getattr(self, name).ndim > len(axes))

    def replace(self, **changes: Any) -> "System":
        """A copy with some fields changed, checked like a new system.

        Returns
        -------
        System
            This one is unchanged.
        """
        return System(**(field_values(self) | changes))

    def markov(self, count: int) -> Array:
        """The impulse response D, CB, CAB, ..., which are the Markov parameters.

        Returns
        -------
        (count, outputs, inputs)
            Row 0 is D, and row k is C Aᵏ⁻¹ B.
        """
        require_constant(self, "markov", RESPONSE_FIELDS)
        parameters = np.empty((as_count("count", count), self.outputs, self.inputs))
        parameters[0] = self.D
        reached = self.B
        for k in range(1, len(parameters)):
            parameters[k] = self.C @ reached
            reached = self.A @ reached
        return parameters

    def poles(self) -> NDArray[np.complex128]:
        """The eigenvalues of A, the largest in magnitude first.

        Returns
        -------
        complex (states,)
            The system is stable if all lie inside the unit circle.
        """
        require_constant(self, "poles", ("A",))
        return _largest_first(np.linalg.eigvals(self.A))

    def zeros(self) -> NDArray[np.complex128]:
        """The finite transmission zeros from u to y, the largest in magnitude first.

        They are where [[A - zI, B], [C, D]] loses rank, so a mode that no input reaches or no
        output sees may be among them.

        Returns
        -------
        complex array
            Empty if there are none.

        References
        ----------
        A. Emami-Naeini and P. Van Dooren, "Computation of Zeros of Linear Multivariable Systems",
        1982.
        """
        require_constant(self, "zeros", RESPONSE_FIELDS)
        return _largest_first(invariant_zeros(self.A, self.B, self.C, self.D))

    def gain(self) -> Array:
        """The steady-state gain C (I - A)⁻¹ B + D.

        It is ±inf where an input drives an output through an integrator. An unstable system has
        a gain too, though it never settles there.

        Returns
        -------
        (outputs, inputs)
            Entry [i, j] is from input j to output i.
        """
        require_constant(self, "gain", RESPONSE_FIELDS)
        return steady_gain(self.A, self.B, self.C, self.D)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, System):
            return NotImplemented
        theirs = field_values(other)
        return all(
            np.array_equal(value, theirs[name]) for name, value in field_values(self).items()
        )

    def __hash__(self) -> int:
        # Adding zero makes -0.0 hash like the 0.0 that it equals.
        return hash(((self.A + 0).tobytes(), (self.C + 0).tobytes(), self.dt))

    def __reduce__(self) -> tuple[Any, ...]:
        return through_constructor(System, self)

    def __repr__(self) -> str:
        varying = f", time-varying {', '.join(self.time_varying)}" if self.time_varying else ""
        return (
            f"System(states={self.states}, inputs={self.inputs}, outputs={self.outputs}, "
            f"dt={self.dt:g}{varying})"
        )


def require_system(system: object) -> None:
    """Refuse anything but a System, before it fails obscurely."""
    if not isinstance(system, System):
        raise InputError(f"system is a {type(system).__name__}; expected a kalmanlab.System")


def require_constant(system: System, caller: str, names: tuple[str, ...] = tuple(_AXES)) -> None:
    """Refuse a system in which one of the fields `names` varies in time."""
    require_system(system)
    if varying := [name for name in system.time_varying if name in names]:
        raise InputError(
            f"{caller} needs a system that is constant in time, "
            f"but these vary: {', '.join(varying)}"
        )


def require_known_start(system: System, caller: str) -> None:
    """Refuse a system whose P0 holds inf."""
    require_system(system)
    if np.isinf(system.P0).any():
        raise InputError(
            f"{caller} needs a start with a finite variance, but P0 has inf; "
            "give it one with system.replace(P0=...)"
        )


def during(system: System, name: str, steps: int, *, start: int = 0) -> Array:
    """A field over `steps` steps from `start`: as it is if constant, else that stretch of it."""
    array: Array = getattr(system, name)
    if array.ndim == len(_AXES[name]):
        return array
    if len(array) < start + steps:
        raise InputError(
            f"{name} varies in time over {len(array)} steps, but {start + steps} are needed"
        )
    return array[start : start + steps]


def padded(system: System, steps: int) -> System:
    """Let the fields that lead from t to t+1 stop one short of `steps`.

    A recording of T samples has T - 1 transitions, so the zeros put in the last place reach
    nothing that is returned.
    """
    short = {
        name: np.concatenate([array, np.zeros_like(array[:1])])
        for name in system.time_varying
        if name in _TRANSITION and len(array := getattr(system, name)) == steps - 1
    }
    if "Q" in short and system.S.any():
        S = np.broadcast_to(during(system, "S", steps - 1), (steps - 1, *system.S.shape[-2:]))
        short["S"] = np.concatenate([S, np.zeros_like(S[:1])])
    return system.replace(**short) if short else system


def noise_covariance(system: System, steps: int, *, start: int = 0) -> Array:
    """The covariance [[Q, S], [Sᵀ, R]] of (w, z), with a time axis only if it varies."""
    parts = [during(system, name, steps, start=start) for name in "QSR"]
    time = np.broadcast_shapes(*(part.shape[:-2] for part in parts))
    Q, S, R = (np.broadcast_to(part, time + part.shape[-2:]) for part in parts)
    return np.block([[Q, S], [S.mT, R]])


def _largest_first(roots: NDArray[Any]) -> NDArray[np.complex128]:
    return roots.astype(np.complex128)[np.lexsort((-roots.imag, -np.abs(roots)))]


def _sizes(given: dict[str, Array]) -> dict[str, int]:
    """Read the numbers of states, outputs and inputs off A, C, and B or D."""
    A, C = given["A"], given["C"]
    states = A.shape[-1] if A.ndim >= 2 else 1
    outputs = C.shape[-2] if C.ndim >= 2 else (C.size if states == 1 else 1)
    if not states or not outputs:
        raise InputError(
            f"A has shape {A.shape} and C has shape {C.shape}; "
            "expected at least one state and one output"
        )
    inputs = 0
    for name, rows in (("D", outputs), ("B", states)):
        if (matrix := given.get(name)) is not None:
            inputs = matrix.shape[-1] if matrix.ndim >= 2 else (matrix.size if rows == 1 else 1)
    return {"states": states, "outputs": outputs, "inputs": inputs}


def _as_start(P0: Array, shape: tuple[int, ...]) -> Array:
    """A covariance that may have inf on its diagonal. A lone inf stands for all of them."""
    if P0.ndim == 0 and np.isposinf(P0):
        P0 = np.diag(np.full(shape[0], np.inf))
    P0 = _shaped("P0", P0, shape)
    unknown = np.isposinf(P0.diagonal())
    known = np.where(np.diag(unknown), 0, P0)
    if known[unknown].any() or known[:, unknown].any():
        raise InputError(
            "P0 has inf on its diagonal, and other entries in that row or column; expected zeros "
            "there. Write P0=np.inf, or np.diag([np.inf, ...]): np.inf * np.eye(n) holds NaN"
        )
    return np.where(np.diag(unknown), np.inf, as_covariance("P0", as_array("P0", known)))


def _shaped(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    """Accept `shape`, `shape` after a time axis, or a scalar or flat list for one row or column."""
    may_vary = name not in _INITIAL
    if array.shape == shape or (may_vary and array.shape[1:] == shape and len(array)):
        return array
    if array.ndim < len(shape) and array.size == np.prod(shape) == max(shape):
        return array.reshape(shape)
    in_time = ", with time first if it varies" if may_vary else ""
    raise InputError(
        f"{name} has shape {array.shape}; expected {shape}, "
        f"that is ({', '.join(_AXES[name])}){in_time}"
    )
