"""Put an estimate from the other columns in place of a sensor that has rested unusually long.

A lamp at 0 may be off for a holiday, or its sensor may have failed, and for days nothing tells
which. Believing a failed one undoes the cancelling that it was read for. An estimate serves in both
cases, so nobody need be alarmed. All values are standardised.
"""

from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.errors import InputError
from kalmanlab.tables.masking import State, mixed, running_means
from kalmanlab.tables.records import ArrayRecord
from kalmanlab.tables.series import forward_filled

_RIDGE = 0.03  # of a column's variance. Neighbouring running means are nearly collinear
_SHORTEST_REST = 30  # rows. In a log with only shorter ones, a longer one is still no news
_MOST_ROWS = 50_000  # the latest, of a longer log
_BLOCK = 4096  # rows at once, which bounds the memory


@dataclass(frozen=True, eq=False)
class Substitutes(ArrayRecord):
    """Each column's regression on the running means of the others.

    Attributes
    ----------
    time_constants, weights : (scales,) and (columns, columns, scales)
    usual_rest : (columns,)
        The rows for which a resting reading is believed, or 0 if it always is.
    low, high : (columns,)
        The training range, to which an estimate is clipped.
    """

    time_constants: Array
    weights: Array
    usual_rest: Array
    low: Array
    high: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        n, scales = self.low.size, self.time_constants.size
        self._require_shapes({"time_constants": (scales,), "weights": (n, n, scales)})
        self._require_shapes(dict.fromkeys(("usual_rest", "low", "high"), (n,)))
        if self.time_constants.min(initial=1) < 1:
            raise InputError("time_constants is too small; expected at least 1")

    def start(self) -> State:
        return {"means": np.zeros(self.weights.shape[1:]), "last": np.zeros(len(self.low))}

    def run(self, state: State, z: Array, rested: Array) -> tuple[Array, State]:
        """The readings with estimates put in, and the state after them. NaN stays NaN.

        `rested` is for how many rows each reading has been at rest.
        """
        filled = forward_filled(np.vstack([state["last"], z]))[1:]
        means = running_means(filled, self.time_constants, state["means"])
        overdue = (rested > self.usual_rest) & (self.usual_rest > 0)
        if overdue.any():
            estimates = mixed(means, self.weights)
            z = np.where(overdue, estimates.clip(self.low, self.high), z)
        return z, {"means": means[-1].copy(), "last": filled[-1].copy()}


def learn_substitutes(z: Array, longest_rests: Array, time_constants: Array) -> Substitutes | None:
    """From training columns with no wild cells, for those with a longest rest. None if none has."""
    if not longest_rests.any():
        return None
    n, scales = z.shape[1], len(time_constants)
    moments = _moments(forward_filled(z[-_MOST_ROWS:]), time_constants)
    weights = np.zeros((n, n * scales))
    for k in np.flatnonzero(longest_rests):
        others = np.repeat(np.arange(n) != k, scales)
        among = moments[np.ix_(others, others)] + _RIDGE * np.eye(others.sum())
        weights[k, others] = np.linalg.solve(among, moments[others, k * scales])
    usual_rest = np.where(longest_rests, np.maximum(longest_rests, _SHORTEST_REST), 0)
    low, high = np.nanmin(z, axis=0), np.nanmax(z, axis=0)
    return Substitutes(time_constants, weights.reshape(n, n, scales), usual_rest, low, high)


def _moments(z: Array, time_constants: Array) -> Array:
    """The second moments of the running means. The first of each column's is the column itself."""
    before, total = np.zeros(1), np.zeros(1)
    for start in range(0, len(z), _BLOCK):
        means = running_means(z[start : start + _BLOCK], time_constants, before)
        before, features = means[-1], means.reshape(len(means), -1)
        total = total + features.T @ features
    return total / len(z)
