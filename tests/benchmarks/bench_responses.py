"""Coverage and cost of the confidence bands. An argument sets the number of recordings."""

import sys
from functools import partial

import numpy as np
from measure import best_time, print_table

import kalmanlab as kl
from band_coverage import EXPERIMENTS, coverage, recorded, refined_coverage
from kalmanlab.doubts import collected_doubts

RECORDINGS = int(sys.argv[1]) if len(sys.argv) > 1 else 50
OFTEN_REFINED = [
    "stepped input, white noise",
    "stepped input, coloured noise",
    "150 rows, coloured noise",
    "one lag, ten steps, coloured noise",
    "two of each, 300 rows of steps",
]


def row(name):
    shares = 100 * coverage(name, range(RECORDINGS))
    error = shares.std(axis=0, ddof=1).max() / np.sqrt(RECORDINGS)
    identify = partial(kl.identify, *recorded(name, 0))
    with collected_doubts():
        cost = best_time(partial(kl.response_curves, identify())) / best_time(identify)
    return name, *shares.mean(axis=0), error, cost


def refined_row(name):
    seeds, order = range(1000, 1000 + 2 * RECORDINGS), EXPERIMENTS[name][0].states
    told = 100 * refined_coverage(name, seeds, order=order, delays=0, focus="simulation")
    found = 100 * refined_coverage(name, seeds)
    return name, len(told), *told.mean(axis=0), len(found), found[:, 0].mean()


print_table(
    f"Coverage of 95% bands, in percent, over {RECORDINGS} recordings",
    ["Experiment", "Magnitude", "Phase", "Step", "Standard error", "Time, against identify"],
    map(row, EXPERIMENTS),
)
print_table(
    f"Coverage of fit.bands(), in percent, for the refined models of {2 * RECORDINGS} recordings",
    ["Experiment", "Refined, order given", "Markov", "Poles", "Refined, order found", "Markov"],
    map(refined_row, OFTEN_REFINED),
)
