"""Whether the paper's recursion, left to run, would lose track of the state."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.linalg import gram, psd_factor, spectral_radius
from kalmanlab.privacy.paper.recursion import Recursion
from kalmanlab.privacy.paper.sensors import at


def diverging(recursion: Recursion) -> Mask:
    """For each setting, whether further steps would drive some variance to infinity.

    The recursion runs for a stretch; then the receiver's error dynamics over that stretch are
    repeated to see where they lead, and it resumes from there. Stable dynamics soon lead back to
    where they started, and unstable ones lead further every time, however slow the growth is.
    """
    prior = recursion.start
    verdict = np.zeros(len(prior), dtype=bool)
    if len(recursion.A) == 1 and spectral_radius(recursion.A[0]) < 1 - 1e-9:
        return verdict
    undecided, rises = ~verdict, np.zeros(len(prior), dtype=int)
    size = (prior**2).sum(axis=(1, 2))
    limit = 1e12 * max(recursion.scale**2, 1e-8 * size.max())
    for _ in range(16):
        prior, transition, noise, saturated = _stretch(recursion, prior)
        cov = gram(prior)
        for run in np.flatnonzero(undecided & ~saturated):
            cov[run] = _repeated(cov[run], transition[run], noise[run])
            prior[run] = psd_factor(cov[run])
        before, size = size, np.trace(cov, axis1=1, axis2=2)
        rises = (rises + 1) * (size > 1.01 * before)
        verdict |= undecided & (saturated | ((size > limit) & (rises > 2)))
        undecided &= ~verdict & (np.abs(size - before) > 1e-6 * size)
        if not undecided.any():
            break
    return verdict | (undecided & (rises >= 8))


def _stretch(recursion: Recursion, prior: Array) -> tuple[Array, Array, Array, Mask]:
    """Run about 20 steps, and sum them up as P → transition P transitionᵀ + noise."""
    identity = np.eye(prior.shape[-1])
    transition, noise = np.broadcast_to(identity, prior.shape), np.zeros(prior.shape)
    saturated = np.zeros(len(prior), dtype=bool)
    for t in range(recursion.period * -(-20 // recursion.period)):
        step = recursion.step(t, prior)
        prior, saturated = recursion.next_prior(step), saturated | step.saturated
        A = at(recursion.A, t)
        gain = at(recursion.onward, t) @ step.gain
        closed = (A - gain @ at(recursion.K, t)) * ~saturated[:, None, None]
        transition = closed @ transition
        misled = gain - at(recursion.coupling, t) if recursion.coupling.size else gain
        noise = closed @ noise @ closed.mT + gram(misled) + gram(at(recursion.noise, t))
    return prior, transition, noise, saturated


def _repeated(cov: Array, transition: Array, noise: Array) -> Array:
    """Where repeating a stretch takes the covariance, stopping short of a leap in size."""
    size = np.trace(cov)
    for _ in range(48):
        later = transition @ cov @ transition.T + noise
        if np.trace(later) > 30 * size or not 1e-9 < np.abs(transition).max() < 1e30:
            break
        cov = later
        noise = transition @ noise @ transition.T + noise
        transition = transition @ transition
    return cov
