"""Learn a linear dynamical system, track its state, and release its measurements privately."""

from kalmanlab import examples
from kalmanlab.identification import *  # noqa: F403
from kalmanlab.mixtures import *  # noqa: F403
from kalmanlab.privacy import *  # noqa: F403
from kalmanlab.simulation import Trajectory, simulate
from kalmanlab.system import System
from kalmanlab.tables import *  # noqa: F403

__all__ = ["System", "Trajectory", "examples", "simulate"]
