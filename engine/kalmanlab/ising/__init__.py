"""The Ising model, p(x) ∝ exp(Σ_{i<j} J_ij x_i x_j + h·x), and its sufficient statistic."""

from kalmanlab.ising.conditional import rao_blackwell, redraw
from kalmanlab.ising.existence import NoFiniteMaximum
from kalmanlab.ising.likelihood import fit_mean_field, fit_statistic
from kalmanlab.ising.model import Model, Statistic, random_model, statistic
from kalmanlab.ising.pseudolikelihood import fit_samples
from kalmanlab.ising.sampling import sample

__all__ = [
    "Model",
    "NoFiniteMaximum",
    "Statistic",
    "fit_mean_field",
    "fit_samples",
    "fit_statistic",
    "random_model",
    "rao_blackwell",
    "redraw",
    "sample",
    "statistic",
]
