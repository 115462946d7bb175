"""The states that only remember past inputs, such as those of a dead time.

There may be hundreds. No noise reaches them, so they can be worked out first, and then drive the
few other states as further inputs.
"""

from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.system import System


@dataclass(frozen=True, eq=False)
class InputMemory:
    """`states` each depend only on earlier ones, and forget x[0] within `depth` steps."""

    system: System
    states: Rows
    depth: int

    @classmethod
    def of(cls, system: System) -> "InputMemory":
        links, waiting = system.A != 0, np.count_nonzero(system.Q, axis=1) == 0
        unresolved, layers = links.sum(axis=1), []
        while len(layer := np.flatnonzero(waiting & (unresolved == 0))):
            layers.append(layer)
            waiting[layer] = False
            unresolved -= links[:, layer].sum(axis=1)
        states = np.concatenate([np.empty(0, np.intp), *layers])
        # A system needs a state, so one that is all memory keeps its last.
        return cls(system, states[: system.states - 1], len(layers))

    @property
    def rest(self) -> Rows:
        """The other states."""
        return np.setdiff1d(np.arange(self.system.states), self.states)

    @property
    def felt(self) -> Rows:
        """Those of `states` that the other states or the outputs depend on."""
        readers = np.vstack([self.system.A[self.rest], self.system.C])
        return self.states[readers[:, self.states].any(axis=0)]

    def echoes(self, steps: int) -> Array:
        """What a unit of each state at the start adds to the inputs that `removed` gives.

        The shape is (states, steps, inputs).
        """
        A, m = self.system.A[np.ix_(self.states, self.states)], self.system.inputs
        seen = np.equal.outer(self.felt, self.states).astype(float)
        echoes = np.zeros((len(A), steps, m + len(seen)))
        for t in range(min(steps, self.depth)):
            echoes[:, t, m:], seen = seen.T, seen @ A
        return echoes

    def removed(self, u: Array, start: Array) -> tuple[System, Array]:
        """The system of the other states, and the inputs with which it gives the same outputs.

        Both begin from `start`.
        """
        system, rest, felt = self.system, self.rest, self.felt
        values = np.empty((system.states, len(u)))
        for i in self.states:
            sources = np.flatnonzero(system.A[i])
            following = system.A[i, sources] @ values[sources] + u @ system.B[i]
            values[i, 0], values[i, 1:] = start[i], following[:-1] + system.state_offset[i]
        smaller = system.replace(
            A=system.A[np.ix_(rest, rest)],
            B=np.hstack([system.B[rest], system.A[np.ix_(rest, felt)]]),
            C=system.C[:, rest],
            D=np.hstack([system.D, system.C[:, felt]]),
            Q=system.Q[np.ix_(rest, rest)],
            S=system.S[rest],
            x0=start[rest],
            P0=system.P0[np.ix_(rest, rest)],
            state_offset=system.state_offset[rest],
        )
        return smaller, np.hstack([u, values[felt].T])
