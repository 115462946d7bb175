"""Dead times, spikes and the index."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import kalmanlab as kl
from engine.identification import plants
from kalmanlab.identification.windows import fold, windows
from memory import traced_memory

pytestmark = pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")

LAG = kl.System(A=0.8, B=1, C=1, Q=0.01, R=0.01)
RUN = kl.simulate(LAG, 1500, seed=0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [plants.dead_time, plants.stepped_dead_time])
def test_a_long_dead_time_is_found_and_stated_apart_from_the_order(kind, seed):
    trial = kind(seed)
    fit = kl.identify(trial.y, trial.u)
    assert fit.order == fit.dynamics.states == 2
    assert abs(fit.delays[0] - trial.truth["delay"]) <= 3
    assert fit.system.states == 2 + fit.delays[0]
    assert trial.fit(fit.system) > 95


@pytest.mark.parametrize("given", [None, (0, 40, 5), (None, 40, None)])
def test_each_input_has_its_own_dead_time(given):
    rng = np.random.default_rng(0)
    u, delays = 3 + rng.normal(size=(3000, 3)), (0, 40, 5)
    pulse = np.eye(60)[0]
    paths = [([0] * (delay + 1) + [1], [1, -0.8]) for delay in delays]
    y = sum(lfilter(*path, each) for path, each in zip(paths, u.T, strict=True))
    y += 0.1 * rng.normal(size=3000)
    fit = kl.identify(y, u, delays=given)
    assert (fit.order, fit.delays) == (1, delays)
    truth = np.column_stack([lfilter(*path, pulse) for path in paths])
    assert_allclose(fit.system.markov(60)[:, 0], truth, atol=0.02)
    bands = fit.bands(60, draws=20, seed=0)
    assert_allclose(bands.markov, fit.system.markov(60), atol=1e-12)
    assert_allclose(kl.kalman_filter(fit.system, y, u).innovations[50:].std(), 1, atol=0.05)


def test_a_chain_of_lags_is_no_dead_time():
    u, noise = np.random.default_rng(0).normal(size=(2, 3000))
    fit = kl.identify(lfilter([0, 0, 0, 1], np.poly([0.9, 0.6, -0.7]), u) + 0.01 * noise, u)
    assert (fit.order, fit.delays) == (3, (0,))


@pytest.mark.parametrize("seed", range(4))
def test_spikes_are_named_and_do_not_steer_the_fit(seed):
    trial = plants.spiked(seed)
    before = trial.y.copy()
    fit = kl.identify(trial.y, trial.u)
    assert_array_equal(fit.spikes, trial.truth["rows"])
    assert ", ".join(map(str, trial.truth["rows"])) in " ".join(fit.warnings)
    assert trial.fit(fit.system) > 95
    assert_array_equal(trial.y, before)


def test_spikes_in_bursts_at_the_ends_and_in_several_runs():
    rows, y = [0, 300, 301, 302, 310, 1000, 1499], RUN.y.copy()
    y[rows] = -9999
    fit = kl.identify_runs([(y[:800], RUN.u[:800]), (y[800:], RUN.u[800:])])
    assert_array_equal(fit.spikes, rows)
    assert_allclose(fit.system.markov(5), LAG.markov(5), atol=0.02)


def test_the_decay_of_a_jolt_and_a_flickering_digit_are_not_spikes():
    jolt = lfilter([10], [1, -0.8], np.arange(1500) == 700)
    u = np.repeat(RUN.u[:30, 0], 50)
    for y in (
        plants.lags(5)(u) + 0.01 * RUN.u[:, 0] + jolt,
        (plants.lags(5)(u) + 0.01 * RUN.u[:, 0]).round(1),
    ):
        assert set(kl.identify(y, u, refine=False).spikes) <= {700}


def test_memory_is_flat_with_a_dead_time_and_a_spike():
    def peak(steps):
        u, noise = np.random.default_rng(0).normal(size=(2, steps))
        y = lfilter([0] * 41 + [1], [1, -0.5], u) + 0.1 * noise
        y[9000] = 100
        with traced_memory() as used:
            fit = kl.identify(y, u, lags=8, refine=False)
        assert (fit.delays, fit.spikes.tolist()) == ((40,), [9000])
        return used.peak

    assert peak(500_000) < 1.2 * peak(20_000)


@pytest.mark.parametrize(
    ("index", "dt"),
    [
        (pd.date_range("2024-03-31", periods=1500, freq="5min", tz="Europe/Paris"), 300),
        (pd.timedelta_range(0, periods=1500, freq="20ms"), 0.02),
        (pd.period_range("2024-01-01", periods=1500, freq="h"), 3600),
        (pd.Index(0.25 * np.arange(1500)), 0.25),
        (pd.Index(4 * np.arange(1500), name="Time"), 4),
        (pd.RangeIndex(0, 3000, 2), 1),
        (pd.Index(np.arange(0, 3000, 2), name="batch"), 1),
    ],
)
def test_an_index_of_times_gives_dt(index, dt):
    y = pd.Series(RUN.y[:, 0], index)
    fit = kl.identify(y, RUN.u, refine=False)
    assert (fit.system.dt, fit.warnings) == (dt, ())
    assert kl.identify(y, RUN.u, dt=7, refine=False).system.dt == 7


def test_an_uneven_backward_or_conflicting_index_is_named():
    time = np.arange(1500.0)
    y = pd.DataFrame(RUN.y, time + 50 * (time > 700))
    assert "uneven at 1 row" in kl.identify(y, RUN.u).warnings[0]
    with pytest.raises(ValueError, match="Time runs backwards"):
        kl.identify(y[::-1], RUN.u)
    with pytest.warns(kl.DataWarning, match="steps from 1 to 2"):
        assert kl.identify(y, pd.DataFrame(RUN.u, 2 * time)).system.dt == 1


def test_results_print_briefly_and_a_failed_test_comes_first():
    y = RUN.y[:, 0] * np.where(np.arange(1500) < 1100, 1, -1)
    fit = kl.identify(y, RUN.u, order=5, refine=False)
    check = kl.validate(fit.system, y[1100:], RUN.u[1100:])
    for result in (fit, check):
        assert len(result.warnings) > 1
        assert "cannot reproduce" in result.warnings[0]
        assert "Train on more rows" in result.warnings[0]
        assert len(str(result).splitlines()) < 30


@pytest.mark.parametrize("name", ["undamped oscillator", "stable MIMO", "triple integrator"])
def test_a_long_table_folds_to_the_factor_of_one_large_qr(name):
    run = kl.simulate(kl.examples.identification_systems()[name], 20_000, seed=0)
    table = windows(np.hstack([run.u, run.y]), 6)
    folded = fold((part.copy() for part in np.array_split(table, 20)), table.shape[1])[0]
    assert_allclose(np.abs(np.diag(folded)), np.abs(np.diag(np.linalg.qr(table, "r"))), rtol=1e-5)
