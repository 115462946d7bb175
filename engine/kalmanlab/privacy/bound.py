"""The least public variance that any causal release could have."""

import math

import numpy as np

from kalmanlab._checks import Array
from kalmanlab.privacy.problem import pose
from kalmanlab.privacy.search import noisier, public_estimate
from kalmanlab.privacy.semidefinite import best_against_filter
from kalmanlab.privacy.targets import Floor
from kalmanlab.system import System


def lower_bound(
    system: System, public: Array, private: Array, floor: Floor, attacker: str
) -> float:
    """A smoother knows more than a filter, so the filter's bound holds for both."""
    problem = pose(system, public, private, floor, attacker)
    if np.isinf(problem.floors).any():
        return math.inf
    free = public_estimate(problem)
    if free.margin >= 1:
        return problem.raw_public_variance
    return best_against_filter(noisier(free)).bound
