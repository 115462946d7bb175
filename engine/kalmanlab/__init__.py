"""Learn a linear dynamical system, track its state, and release its measurements privately."""

from kalmanlab import examples, ising
from kalmanlab.exchange import from_control, from_scipy, save_mat, to_control, to_scipy
from kalmanlab.identification import *  # noqa: F403
from kalmanlab.kalman import StateEstimate, kalman_filter, kalman_smoother
from kalmanlab.mixtures import *  # noqa: F403
from kalmanlab.privacy import *  # noqa: F403
from kalmanlab.simulation import Trajectory, simulate
from kalmanlab.storage import load, save
from kalmanlab.system import System
from kalmanlab.tables import *  # noqa: F403

__all__ = [
    "StateEstimate",
    "System",
    "Trajectory",
    "examples",
    "from_control",
    "from_scipy",
    "ising",
    "kalman_filter",
    "kalman_smoother",
    "load",
    "save",
    "save_mat",
    "simulate",
    "to_control",
    "to_scipy",
]
