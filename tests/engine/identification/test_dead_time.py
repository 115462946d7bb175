"""The shortcuts that make a long dead time cheap, against the plain computations."""

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest

import kalmanlab as kl
from engine.identification.daisy import held_out_fit
from kalmanlab.identification.delays import _scan_products, with_delays
from kalmanlab.identification.memory import InputMemory
from kalmanlab.identification.recordings import Recording, interpolated
from kalmanlab.identification.refinement.sample import Sample
from support import random_system

pytestmark = pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")


def late(seed, delays):
    system = random_system(seed)
    ones = np.ones(system.inputs)
    return with_delays(system, tuple(np.resize(delays, system.inputs)), 0 * ones, ones)


@pytest.mark.parametrize("seed", range(4))
def test_the_scans_products_are_those_of_its_table(seed):
    rng = np.random.default_rng(seed)
    y, u = rng.normal(size=(2, 1500, 2))
    sample, reach, context = Sample.of([Recording(y, u)], at_rest=False), 30, 4
    rows = reach + np.flatnonzero(rng.random(1500 - reach) >= 0.2 * seed)
    others = np.column_stack([sample.u[:, 0], interpolated(sample.y)])
    table = np.array(
        [
            [1, *others[t - context : t].ravel(), others[t, 0], *sample.u[t - reach : t, 1], *y_t]
            for t, y_t in zip(rows, sample.y[rows], strict=True)
        ]
    )
    assert_allclose(_scan_products(sample, 1, rows, reach, context), table.T @ table, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_any_noiseless_states_without_loops_are_taken_for_memory(seed):
    rng = np.random.default_rng(seed)
    A = np.tril(rng.normal(size=(8, 8)) * (rng.random((8, 8)) < 0.6), -1)
    A[6:, 6:] = [[0.5, 0.3], [-0.3, 0.5]]
    mixed = rng.permutation(8)
    system = kl.System(
        A=A[mixed][:, mixed],
        B=rng.normal(size=(8, 2)),
        C=rng.normal(size=(3, 8)),
        Q=np.zeros((8, 8)),
        state_offset=rng.normal(size=8),
        dt=0.5,
    )
    memory, u, start = InputMemory.of(system), rng.normal(size=(40, 2)), rng.normal(size=8)
    assert sorted(mixed[memory.states]) == [0, 1, 2, 3, 4, 5]

    def outputs(model, inputs):
        return kl.simulate(model.replace(P0=0 * model.P0, R=0 * model.R), 40, inputs, seed=0).y

    assert_allclose(outputs(*memory.removed(u, start)), outputs(system.replace(x0=start), u))
    peer = control.frequency_response(kl.to_control(system), [0.1, 1, 5]).complex
    assert_allclose(kl.frequency_response(system, [0.1, 1, 5]), peer.transpose(2, 0, 1))


def test_after_the_start_a_delayed_system_is_predicted_as_by_the_full_filter():
    system = late(0, (60, 7))
    run = kl.simulate(system, 500, seed=0)
    check = kl.validate(system, run.y, run.u)
    whitened = kl.kalman_filter(system, run.y, run.u).innovations[200:]
    root = np.linalg.lstsq(whitened, check.residuals[200:])[0]
    assert_allclose(whitened @ root, check.residuals[200:], atol=1e-6)
    assert check.simulation_fit.mean() == pytest.approx(held_out_fit(system, run.y, run.u), abs=0.1)


@pytest.mark.parametrize("rows", [210, 400])
def test_the_residuals_of_a_right_model_with_a_long_dead_time_pass_as_often_as_they_should(rows):
    system = with_delays(kl.System(A=0.8, B=1, C=1, Q=0.1, R=0.1), (150,), [0], np.ones(1))
    runs = [kl.simulate(system, rows, seed=seed) for seed in range(40)]
    checks = [kl.validate(system, run.y, run.u) for run in runs]
    for name in ("whiteness", "independence"):
        assert kstest([getattr(check, name).item() for check in checks], "uniform").pvalue > 0.01


def test_one_outputs_drift_does_not_spoil_the_start_of_another():
    plant = kl.System(
        A=np.diag([0.99, 0.8]),
        B=[0.05, 0.2],
        C=np.eye(2),
        Q=np.diag([1e-2, 1e-6]),
        R=1e-4 * np.eye(2),
    )
    system = with_delays(plant, (30,), [0], np.ones(1))
    runs = [kl.simulate(system, 300, seed=seed) for seed in range(20)]
    residuals = np.array([kl.validate(system, run.y, run.u).residuals[:, 1] for run in runs])
    assert residuals[:, 30:60].std() == pytest.approx(0.01, rel=0.15)


@pytest.mark.parametrize("delay", [0, 40])
@pytest.mark.parametrize("gap", [30, 120, 600])
def test_curves_stay_near_the_truth_in_a_gap_at_the_start(gap, delay):
    system = with_delays(kl.System(A=0.5, B=1, C=1, Q=1e-4, R=1e-2), (delay,), [0], np.ones(1))
    run = kl.simulate(system, 1000, seed=0)
    check = kl.validate(system, np.where(np.arange(1000)[:, None] < gap, np.nan, run.y), run.u)
    for curve in (check.simulated, check.predicted):
        assert np.abs(curve).max() < 3 * np.abs(run.y).max()
        assert (curve - run.y)[gap + delay :].std() == pytest.approx(0.1, rel=0.15)


def test_a_system_that_is_all_memory_is_validated():
    system = kl.System(A=np.eye(3, k=-1), B=[1, 0, 0], C=[1, 2, 3], Q=np.zeros((3, 3)), R=1e-8)
    run = kl.simulate(system, 200, seed=0)
    check = kl.validate(system, run.y, run.u)
    assert_allclose([check.simulated, check.predicted], [run.y, run.y], atol=1e-3)


def test_validation_reports_its_progress_and_can_be_cancelled():
    system, done = late(0, 30), []
    run = kl.simulate(system, 300, seed=0)
    kl.validate(system, run.y, run.u, progress=done.append)
    assert (done == sorted(done), done[0], done[-1]) == (True, 0, 1)
    with pytest.raises(ZeroDivisionError):
        kl.validate(system, run.y, run.u, progress=lambda _: 1 / 0)
