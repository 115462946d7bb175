"""The filter and the smoother against statsmodels: 100,000 steps, 8 states, 4 outputs."""

from functools import partial

import numpy as np
from measure import best_time, print_table

import kalmanlab as kl
from support import random_system, statsmodels_smoother


def compare(missing):
    system = random_system(0, states=8, outputs=4, inputs=0).replace(S=None)
    y = kl.simulate(system, 100_000, seed=0).y.copy()
    y[np.random.default_rng(1).random(y.shape) < missing] = np.nan
    peer = statsmodels_smoother(system, y)
    repeats = 1 if missing else 5
    for ours, theirs in ((kl.kalman_filter, peer.filter), (kl.kalman_smoother, peer.smooth)):
        our_time = best_time(partial(ours, system, y), repeats=repeats)
        their_time = best_time(theirs, repeats=repeats)
        yield f"`{ours.__name__}`", f"{missing:.1%}", our_time, their_time, their_time / our_time


if __name__ == "__main__":
    print_table(
        "Filter and smoother, T = 100,000",
        ["Function", "Missing values", "Ours, s", "statsmodels, s", "Speed-up"],
        [row for missing in (0, 0.001, 0.2) for row in compare(missing)],
    )
