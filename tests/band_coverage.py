"""Simulated experiments, and how often the bands of their identified models hold the truth."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

import kalmanlab as kl
from kalmanlab.doubts import collected_doubts

RESONANT = kl.System(A=[[1.5, -0.7], [1, 0]], B=[1, 0], C=[1, 0.5])
SLOW = kl.System(A=[[0.98, 0.1], [0, 0.9]], B=[0, 0.02], C=[1, 0])
LAG = kl.System(A=0.95, B=0.05, C=1)
COUPLED = kl.System(
    A=[[0.9, 0, 0], [0, 0.6, 0.5], [0, -0.5, 0.6]],
    B=[[0.4, 0.2], [1, 0], [0.3, 1]],
    C=[[1, 0.5, 0], [0.4, 0, 1]],
)
# The plant, the steps that an input is held for, the noise's pole, the dead time and the rows.
EXPERIMENTS = {
    "white input, white noise": (RESONANT, 1, 0, 0, 2000),
    "white input, coloured noise": (RESONANT, 1, 0.9, 0, 2000),
    "300 rows": (RESONANT, 1, 0, 0, 300),
    "stepped input, white noise": (SLOW, 100, 0, 0, 2000),
    "stepped input, coloured noise": (SLOW, 100, 0.9, 0, 2000),
    "dead time of 40 steps": (RESONANT, 1, 0, 40, 2000),
    "dead time, stepped input, coloured noise": (RESONANT, 25, 0.9, 40, 2000),
    "two inputs and outputs": (COUPLED, 1, 0, 0, 2000),
    "two of each, stepped, coloured noise": (COUPLED, 25, 0.9, 0, 2000),
    "150 rows, coloured noise": (RESONANT, 1, 0.9, 0, 150),
    "one lag, ten steps, coloured noise": (LAG, 40, 0.8, 0, 400),
    "two of each, 300 rows of steps": (COUPLED, 10, 0.5, 0, 300),
}


def recorded(name, seed):
    """y and u, with noise of a fifth of each output's deviation."""
    plant, hold, pole, delay, rows = EXPERIMENTS[name]
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=(rows + delay, plant.inputs)), hold, axis=0)[: rows + delay]
    pulse = plant.markov(rows)
    y = np.zeros((rows, plant.outputs))
    for i, j in np.ndindex(pulse.shape[1:]):
        y[:, i] += np.convolve(u[:rows, j], pulse[:, i, j])[:rows]
    noise = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=y.shape), axis=0)
    return y + 0.2 * y.std(axis=0) * noise, u[delay:]


def coverage(name, seeds, **options):
    """For each seed, the share of points at which the magnitude, phase and step bands hold."""
    plant, _, _, delay, _ = EXPERIMENTS[name]
    axes = kl.shared_axes([plant])
    frequencies, steps = axes["frequencies"][::5], round(axes["duration"])
    true = kl.frequency_response(plant, frequencies)
    true *= np.exp(-1j * delay * frequencies)[:, None, None]
    shares = []
    for seed in seeds:
        y, u = recorded(name, seed)
        with collected_doubts():
            fit = kl.identify(y, u, **options)
        curves = kl.response_curves(fit, frequencies=frequencies, duration=delay + steps)
        phase = (
            curves.phase.value + (np.angle(true, deg=True) - curves.phase.value + 180) % 360 - 180
        )
        step = np.pad(kl.step_response(plant, steps + 1), ((delay, 0), (0, 0), (0, 0)))
        held = [
            (curve.lower <= truth) & (truth <= curve.upper)
            for curve, truth in [
                (curves.magnitude, abs(true)),
                (curves.phase, phase),
                (curves.step, step),
            ]
        ]
        # The zeros within the dead time would flatter the step's figure.
        shares.append([held[0].mean(), held[1].mean(), held[2][delay + 1 :].mean()])
    return np.array(shares)


def refined_coverage(name, seeds, **options):
    """For each seed whose model is refined, the shares of Markov parameters and poles held.

    The plant must have no dead time. Poles are scored only if the order is right.
    """
    plant = EXPERIMENTS[name][0]
    true = plant.markov(round(kl.shared_axes([plant])["duration"] / 2))
    shares = []
    for seed in seeds:
        with collected_doubts():
            fit = kl.identify(*recorded(name, seed), **options)
        if fit.refined:
            bands = fit.bands(len(true), draws=50, seed=seed)
            distance = np.abs(bands.poles[:, None] - plant.poles())
            ours, theirs = linear_sum_assignment(distance)
            poles = distance[ours, theirs] <= bands.pole_radius[ours]
            markov = ((bands.lower <= true) & (true <= bands.upper))[1:]
            shares.append([markov.mean(), poles.mean() if fit.order == plant.states else np.nan])
    return np.reshape(shares, (-1, 2))
