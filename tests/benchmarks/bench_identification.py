"""Identification: accuracy on simulated and real data, then speed and memory beside the peers."""

import warnings
from functools import partial

import control
import numpy as np
from measure import best_time, peak_memory, print_table
from sippy_unipi import system_identification
from threadpoolctl import threadpool_limits

import kalmanlab as kl
import support
from engine.identification import plants
from engine.identification.daisy import held_out_fit, recordings
from kalmanlab.identification.gaps import GapModel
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


def plant_tests(seeds=range(1000, 1020)):
    rows = []
    wanted = {"dead_time": 95, "stepped_dead_time": 95, "spiked": 95, "slow": 97, "sweep": 40}
    for name, least in wanted.items():
        trials = [getattr(plants, name)(seed) for seed in seeds]
        fits = [kl.identify(trial.y, trial.u) for trial in trials]
        refined = np.array([t.fit(fit.system) for t, fit in zip(trials, fits, strict=True)])
        plain = [fit.with_order(None, refine=False).system for fit in fits]
        before = np.median([t.fit(system) for t, system in zip(trials, plain, strict=True)])
        rows.append([name, before, np.median(refined), refined.min(), least, sum(refined >= least)])
    header = ["Plant", "Unrefined", "Median", "Worst", "Wanted", f"Reached, of {len(seeds)}"]
    print_table("Fit on a fresh input, order not given, %", header, rows)
    trials = [plants.step_test(seed) for seed in seeds]
    errors = [abs(kl.identify(t.y, t.u).system.gain().item() / t.truth["gain"] - 1) for t in trials]
    row = [100 * np.median(errors), 100 * max(errors)]
    print_table("Error of the gain from one step, %", ["Median", "Worst"], [row])


def real_recordings():
    if not support.RECORDINGS.exists():
        print(f"\nThe recordings are not in {support.RECORDINGS}, so their table is left out.")
        return
    rows = []
    for name, (train, test, order, best_peer) in recordings(support.RECORDINGS).items():
        given, automatic = kl.identify(*train, order=order), kl.identify(*train)
        fits = [held_out_fit(fit.system, *test) for fit in (given, automatic)]
        rows.append([name, order, fits[0], automatic.order, fits[1], best_peer])
    means = np.mean([row[1:] for row in rows[:6]], axis=0)
    rows.insert(6, ["mean of those", "", means[1], "", *means[3:]])
    header = ["Recording", "Order given", "Fit, %", "Order found", "Fit, %", "Best peer, recorded"]
    print_table("Learn on the first half, simulate the second", header, rows)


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


def gap_filling(steps=1024):
    """A draw of the gaps by the Kalman kernel would take a smoother's pass, and a simulation."""
    rows, rng = [], np.random.default_rng(0)
    for name, lags in (("undamped oscillator", 30), ("stable MIMO", 20)):
        (run,) = runs(SYSTEMS[name], [0], steps)
        series = np.hstack([run.u, np.where(rng.random(run.y.shape) < 0.2, np.nan, run.y)])
        model = GapModel.learn([series], lags, rng, lambda: None)
        (now, *past), c = model.weights, series.shape[1]
        n, root = len(past) * c, np.linalg.inv(now)
        A = np.vstack([-root @ np.hstack(past), np.eye(n - c, n)])
        Q = np.pad(root @ root.T, (0, n - c))
        system = kl.System(A=A, C=np.eye(c, n), Q=Q, R=1e-12 * np.eye(c))
        banded = best_time(partial(model.fill, series, lags, rng))
        kernel = best_time(partial(kl.kalman_smoother, system, series / model.scale))
        rows.append([name, n, kernel / banded])
    header = ["System", "States", "Smoother's time over the banded solve's"]
    print_table("Filling gaps under an autoregression", header, rows)


def scaling():
    rows = []
    for steps in (100_000, 1_000_000):
        (run,) = runs(STABLE, [0], steps)
        fit = partial(kl.identify, run.y, run.u)
        rows.append([f"{steps:,}", best_time(fit), peak_memory(fit) / 1e6])
    rows.append(["ratio", rows[1][1] / rows[0][1], rows[1][2] / rows[0][2]])
    print_table("identify as T grows", ["T", "Time, s", "Memory beyond the data, MB"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", kl.DataWarning)
    with threadpool_limits(1):
        estimators()
        identify_accuracy()
        coverage()
        plant_tests()
        real_recordings()
        speed()
        gap_filling()
        scaling()
