"""Accuracy and cost of the Ising estimators. An argument shifts every seed by that much."""

import sys
from functools import partial

import numpy as np
from measure import best_time, print_table

from kalmanlab import ising
from kalmanlab.ising.enumeration import MOST_ENUMERATED

FIRST_SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 0
ESTIMATORS = {
    "likelihood from T": lambda x: ising.fit_statistic(ising.statistic(x)),
    "pseudo-likelihood": ising.fit_samples,
    "mean field from T": lambda x: ising.fit_mean_field(ising.statistic(x)),
}


def drawn(spins, seed):
    rng = np.random.default_rng(FIRST_SEED + seed)
    truth = ising.random_model(spins, seed=rng)
    return truth.J, ising.sample(truth.J, truth.h, 10_000, seed=rng)


def applicable(spins):
    refused = {"likelihood from T"} if spins > MOST_ENUMERATED else set()
    return {name: fit for name, fit in ESTIMATORS.items() if name not in refused}


def accuracy():
    rows = []
    for spins, seeds, limit in ((16, 100, 0.06), (100, 15, 0.09)):
        draws = [drawn(spins, seed) for seed in range(seeds)]
        for name, fit in applicable(spins).items():
            errors = np.array([np.abs(fit(x).J - J).max() for J, x in draws])
            within = f"{(errors <= limit).sum()} of {seeds}"
            rows.append((spins, name, np.median(errors), errors.max(), limit, within))
    print_table(
        "Ising: largest coupling error, 3-regular, ±0.4, 10,000 samples",
        ("Spins", "Estimator", "Median", "Worst", "Limit", "Within it"),
        rows,
    )


def cost():
    rows = []
    for spins in (8, 12, 16, 20, 22, 50, 100):
        x = drawn(spins, 0)[1]
        times = {name: best_time(partial(fit, x)) for name, fit in applicable(spins).items()}
        rows.append((spins, *(times.get(name, "refused") for name in ESTIMATORS)))
    print_table("Ising: seconds to fit 10,000 samples", ("Spins", *ESTIMATORS), rows)


def averaging():
    def triple(x):
        return x.prod(axis=1).mean()

    rng = np.random.default_rng(FIRST_SEED)
    estimates = []
    for x in ising.sample(np.zeros((3, 3)), 0.3, 1000 * 100, seed=rng).reshape(1000, 100, 3):
        T = ising.statistic(x)
        redrawn = ising.redraw(T, seed=rng)
        estimates.append((triple(x), triple(redrawn), ising.rao_blackwell(triple, T)))
    print_table(
        "Ising: mean squared error of E[x₁x₂x₃] from 100 samples, with fields 0.3 and no coupling",
        ("Raw", "Redrawn given T", "Rao-Blackwell average"),
        [np.mean((np.array(estimates) - np.tanh(0.3) ** 3) ** 2, axis=0)],
    )


if __name__ == "__main__":
    accuracy()
    cost()
    averaging()
