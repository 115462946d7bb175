"""Attacks on a policy by scikit-learn's regressors, independent of the product's own."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import kalmanlab as kl

OFFICE = {
    "sensors": ["Temperature", "Humidity", "Light", "CO2"],
    "public": ["Temperature"],
    "private": ["Occupancy"],
}


def wander(rng, rows, time_constant):
    keep = 1 - 1 / time_constant
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows + 2000))[2000:]


def gaussian_table(seed, steps=30_000):
    """Three noisy sensors of four states. The column p shares a state with each of q and r."""
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(4, 4))
    A *= 0.85 / np.abs(np.linalg.eigvals(A)).max()
    system = kl.System(
        A=A, B=0.4 * rng.normal(size=(4, 1)), C=rng.normal(size=(3, 4)), R=0.1 * np.eye(3)
    )
    run = kl.simulate(system, steps, seed=seed)
    table = pd.DataFrame(run.y, columns=["a", "b", "c"])
    return table.assign(u=run.u[:, 0], p=run.x[:, :3].sum(axis=1), q=run.x[:, 1], r=run.x[:, 2])


def r_squared(guess, truth, training):
    return 1 - np.mean((guess - truth) ** 2) / np.mean((truth - training.mean()) ** 2)


def around(seen, reach):
    """Each of the rows within `reach`, and levels and spreads over wider windows on both sides."""
    parts = [seen.shift(lag) for lag in range(-reach, reach + 1)]
    for width in (5, 15, 45, 135, 400):
        for rows in (seen, seen[::-1]):
            parts.append(rows.ewm(span=width).mean().loc[seen.index])
        parts.append(seen.diff().abs().rolling(width, center=True, min_periods=1).mean())
    return pd.concat(parts, axis=1).ffill().bfill().to_numpy(float)


def attack(known, secret, unknown, truth, reach=10):
    """The better R² of a ridge regression and boosted trees, from tables of what is seen."""
    known, unknown = (
        around(((seen - known.mean()) / (known.std() + 1e-12)).reset_index(drop=True), reach)
        for seen in (known, unknown)
    )
    trees = HistGradientBoostingRegressor(max_iter=40, max_depth=4, max_bins=32, random_state=0)
    stride = 1 + len(known) // 4000
    with threadpool_limits(1):
        guesses = (
            Ridge(1e-3 * len(known)).fit(known, secret).predict(unknown),
            trees.fit(known[::stride], secret[::stride]).predict(unknown),
        )
    return max(r_squared(guess, truth, secret) for guess in guesses)


def in_pieces(policy, block, size, rng):
    """The public columns, from cold calls on `size` rows at a time."""
    pieces = [policy.apply(block[k : k + size], seed=rng) for k in range(0, len(block), size)]
    return pd.concat(pieces)[list(policy.public)]


def measure(policy, training, later, *, reach=10, seed=0, piece=None):
    """The least R² of a public column, and the greatest that an attacker gets on a private one.

    With `piece`, the policy is applied from cold to that many rows at a time.
    """
    rng = np.random.default_rng(seed)

    def seen(block):
        return in_pieces(policy, block, piece or len(block), rng).join(block[list(policy.inputs)])

    old, new = seen(training), seen(later)
    kept = [r_squared(new[name], later[name], training[name]) for name in policy.public]
    leaked = [attack(old, training[name], new, later[name], reach) for name in policy.private]
    return min(kept), max(leaked)
