"""Identification: accuracy on simulated and real data, then speed and memory beside the peers."""

from functools import partial

import control
import numpy as np
from measure import best_time, peak_memory, print_table
from sippy_unipi import system_identification
from threadpoolctl import threadpool_limits

import kalmanlab as kl
import support
from engine.identification.daisy import RECORDINGS, halves, held_out_fit
from kalmanlab.identification.markov import METHODS

SYSTEMS = kl.examples.identification_systems()
STABLE = SYSTEMS["stable MIMO"]


def runs(system, seeds, steps=10_000):
    return [kl.simulate(system, steps, seed=seed) for seed in seeds]


def estimators():
    rows = []
    for name, system in SYSTEMS.items():
        truth = system.markov(10)
        errors = [
            [
                np.linalg.norm(kl.estimate_markov(run.y, run.u, count=10, method=method) - truth)
                for method in METHODS
            ]
            for run in runs(system, range(10))
        ]
        rows.append([name, *np.median(errors, axis=0) / np.linalg.norm(truth)])
    title = "Relative error of ten Markov parameters, T = 10,000, median of ten seeds"
    print_table(title, ["System", *METHODS], rows)


def identify_accuracy(sets=5):
    rows = []
    for name, system in SYSTEMS.items():
        fits = [kl.identify(run.y, run.u) for run in runs(system, range(10 * sets))]
        compared = [kl.compare_systems(fit.system, system, count=10) for fit in fits]
        errors = np.reshape([(c.markov_error, c.pole_error) for c in compared], (sets, 10, 2))
        medians = np.median(errors, axis=1)
        ranges = [f"{column.min():.2g} to {column.max():.2g}" for column in medians.T]
        right = sum(fit.order == system.states for fit in fits)
        rows.append([name, *ranges, f"{right} of {len(fits)}"])
    title = f"identify, T = 10,000, order not given: medians of ten seeds, in {sets} sets"
    print_table(title, ["System", "Markov error", "Worst pole", "Order right"], rows)


def coverage():
    rows, truth = [], STABLE.markov(30)
    for steps in (1000, 10_000):
        every = [kl.identify(r.y, r.u).bands(30, seed=0) for r in runs(STABLE, range(40), steps)]
        markov = [(b.lower <= truth) & (truth <= b.upper) for b in every]
        poles = [np.abs(b.poles[:, None] - STABLE.poles()).min(1) < b.pole_radius for b in every]
        rows.append([steps, 100 * np.mean(markov), 100 * np.mean(np.concatenate(poles))])
    title = "Coverage of nominal 95% bands, stable MIMO system, 40 seeds"
    print_table(title, ["T", "Markov parameters, %", "Poles, %"], rows)


def real_recordings():
    rows = []
    for name, (inputs, outputs, order, best_peer) in RECORDINGS.items():
        path = support.RECORDINGS / "daisy" / f"{name}.dat"
        if not path.exists():
            print(f"\nThe DaISy recordings are not in {path.parent}, so their table is left out.")
            return
        data = np.loadtxt(path)
        train, test = halves(data[:, outputs], data[:, inputs])
        given, automatic = kl.identify(*train, order=order), kl.identify(*train)
        fits = [held_out_fit(fit.system, *test) for fit in (given, automatic)]
        rows.append([name, order, fits[0], automatic.order, fits[1], best_peer])
    means = np.mean([row[1:] for row in rows], axis=0)
    rows.append(["mean", "", means[1], "", *means[3:]])
    header = ["Recording", "Order given", "Fit, %", "Order found", "Fit, %", "Best peer, recorded"]
    print_table("DaISy: learn on the first half, simulate the second", header, rows)


def python_control(run, order):
    markov = control.markov(run.y.T, run.u.T, 101)
    return control.eigensys_realization(markov.reshape(run.y.shape[1], run.u.shape[1], -1), order)


def sippy(run, order):
    return system_identification(run.y.T.copy(), run.u.T.copy(), "N4SID", SS_fixed_order=order)


def speed():
    rows = []
    for name in ("undamped oscillator", "stable MIMO"):
        (run,), order = runs(SYSTEMS[name], [0], 100_000), SYSTEMS[name].states
        holes = np.where(np.random.default_rng(0).random(run.y.shape) < 0.2, np.nan, run.y)
        ours = best_time(partial(kl.identify, run.y, run.u))
        others = [
            best_time(partial(python_control, run, order)),
            best_time(partial(sippy, run, order), repeats=1),
            best_time(partial(kl.identify, holes, run.u), repeats=1),
        ]
        rows.append([name, ours, *(other / ours for other in others)])
    header = [
        "System",
        "identify, s",
        "python-control",
        "SIPPY N4SID",
        "identify, 20% of y missing",
    ]
    print_table("Time at T = 100,000, the last three as multiples of the first", header, rows)


def scaling():
    rows = []
    for steps in (100_000, 1_000_000):
        (run,) = runs(STABLE, [0], steps)
        fit = partial(kl.identify, run.y, run.u)
        rows.append([f"{steps:,}", best_time(fit), peak_memory(fit) / 1e6])
    rows.append(["ratio", rows[1][1] / rows[0][1], rows[1][2] / rows[0][2]])
    print_table("identify as T grows", ["T", "Time, s", "Memory beyond the data, MB"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        estimators()
        identify_accuracy()
        coverage()
        real_recordings()
        speed()
        scaling()
