"""Learn a linear dynamical system, track its state, and release its measurements privately."""

from kalmanlab import examples, ising
from kalmanlab.identification import *  # noqa: F403
from kalmanlab.kalman import StateEstimate, kalman_filter, kalman_smoother
from kalmanlab.mixtures import *  # noqa: F403
from kalmanlab.privacy import *  # noqa: F403
from kalmanlab.simulation import Trajectory, simulate
from kalmanlab.system import System
from kalmanlab.tables import *  # noqa: F403

__all__ = [
    "StateEstimate",
    "System",
    "Trajectory",
    "examples",
    "ising",
    "kalman_filter",
    "kalman_smoother",
    "simulate",
]
