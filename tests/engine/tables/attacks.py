"""Attacks on a policy by scikit-learn's regressors, independent of the product's own audit."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

OFFICE = {
    "sensors": ["Temperature", "Humidity", "Light", "CO2"],
    "public": ["Temperature"],
    "private": ["Occupancy"],
}


def r_squared(guess, truth, training):
    return 1 - np.mean((guess - truth) ** 2) / np.mean((truth - training.mean()) ** 2)


def around(seen, reach):
    padded = np.pad(seen.to_numpy(float), ((reach, reach), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, 0).reshape(len(seen), -1)


def measure(policy, training, later, *, attacker=None, reach=30, seed=0):
    """The least R² of a public column, and the greatest that an attacker gets on a private one."""
    rng = np.random.default_rng(seed)
    released = [policy.apply(block, seed=rng) for block in (training, later)]
    known, unknown = (
        around(pd.concat([out[list(policy.public)], block[list(policy.inputs)]], axis=1), reach)
        for out, block in zip(released, (training, later), strict=True)
    )
    kept = [r_squared(released[1][n], later[n], training[n]) for n in policy.public]
    guesses = {
        n: (attacker or Ridge()).fit(known, training[n]).predict(unknown) for n in policy.private
    }
    return min(kept), max(r_squared(guesses[n], later[n], training[n]) for n in guesses)
