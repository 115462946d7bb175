"""Learn a system from recordings, and find out how far to trust it."""

from kalmanlab.identification._first import Identification, estimate_markov, identify
from kalmanlab.identification.realization import hankel_singular_values, ho_kalman

__all__ = ["Identification", "estimate_markov", "hankel_singular_values", "ho_kalman", "identify"]
