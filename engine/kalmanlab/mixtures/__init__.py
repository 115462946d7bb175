"""Learn several systems from many short trajectories, none of them labelled."""

from kalmanlab.mixtures.fitting import fit_mixture, moment_spectrum
from kalmanlab.mixtures.moments import MomentSpectrum
from kalmanlab.mixtures.result import Mixture, MixtureWarning
from kalmanlab.mixtures.synthetic import (
    LabelledTrajectories,
    SystemMatch,
    match_systems,
    simulate_mixture,
)

__all__ = [
    "LabelledTrajectories",
    "Mixture",
    "MixtureWarning",
    "MomentSpectrum",
    "SystemMatch",
    "fit_mixture",
    "match_systems",
    "moment_spectrum",
    "simulate_mixture",
]
