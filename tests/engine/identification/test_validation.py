import control
import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import acorr_ljungbox

import kalmanlab as kl
from support import random_system

STABLE = kl.examples.identification_systems()["stable MIMO"]


def in_another_basis(system):
    T = np.random.default_rng(0).normal(size=system.A.shape)
    inverse = np.linalg.inv(T)
    return kl.System(A=T @ system.A @ inverse, B=T @ system.B, C=system.C @ inverse, D=system.D)


def test_the_initial_state_is_found_however_far_away():
    system = random_system(0).replace(Q=np.zeros((3, 3)), R=1e-12 * np.eye(2), S=None)
    run = kl.simulate(system.replace(x0=[1e5, -1e5, 0]), 1500, seed=0)
    result = kl.validate(system, run.y, run.u)
    assert_allclose(result.simulated, run.y, atol=1e-5)
    assert_allclose(result.predicted, run.y, atol=1e-5)


def test_fits_and_predictions_match_the_closed_form():
    system = kl.System(A=0.9, B=1, C=1, Q=1, R=1e-10)
    run = kl.simulate(system, 500, seed=0)
    result = kl.validate(system, run.y, run.u)
    assert_allclose(result.predicted[1:], 0.9 * run.y[:-1] + run.u[:-1], atol=1e-6)
    for fit, estimate in [
        (result.simulation_fit, result.simulated),
        (result.prediction_fit, result.predicted),
    ]:
        ratio = np.linalg.norm(run.y - estimate) / np.linalg.norm(run.y - run.y.mean())
        assert_allclose(fit, 100 * (1 - ratio))


def test_whiteness_is_the_ljung_box_test():
    system = random_system(1)
    run = kl.simulate(system, 800, seed=0)
    result = kl.validate(system, run.y, run.u, lags=12)
    expected = [acorr_ljungbox(e, lags=[12]).lb_pvalue.item() for e in result.residuals.T]
    assert_allclose(result.whiteness, expected)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_p_values_of_the_true_system_are_uniform_under_coloured_input(missing):
    system, rng, values = kl.System(A=0.8, B=1, C=1), np.random.default_rng(0), []
    for seed in range(50):
        run = kl.simulate(system, 300, seed=seed, input_correlation=0.9)
        y = np.where(rng.random(run.y.shape) < missing, np.nan, run.y)
        result = kl.validate(system, y, run.u)
        values.append([*result.whiteness, *result.independence])
    assert_allclose(np.mean(values, axis=0), 0.5, atol=0.13)


def test_wrong_dynamics_and_wrong_noise_are_told_apart():
    run = kl.simulate(STABLE, 3000, seed=0)
    assert kl.validate(STABLE, run.y, run.u).warnings == ()
    (wrong_noise,) = kl.validate(STABLE.replace(R=100 * STABLE.R), run.y, run.u).warnings
    assert "not white" in wrong_noise
    wrong_gain = kl.validate(STABLE.replace(B=2 * STABLE.B), run.y, run.u)
    assert "fit is poor" in wrong_gain.warnings[0]
    assert "correlated with the input" in wrong_gain.warnings[1]
    assert np.abs(wrong_gain.input_correlation).max(axis=(1, 2)).argmax() == 1


@pytest.mark.parametrize(
    ("system", "y", "u", "message"),
    [
        (STABLE, np.ones((2, 50)), np.ones((50, 2)), "time comes first"),
        (STABLE, np.ones((50, 2)), None, "u is missing"),
        (STABLE, np.ones((2, 2)), np.ones((2, 2)), "at least 4"),
        (kl.System(A=3, B=1, C=1), np.ones(2000), np.ones(2000), "overflows"),
        (random_system(0, steps=50), np.ones((50, 2)), np.ones(50), "constant in time"),
    ],
)
def test_validate_names_bad_arguments(system, y, u, message):
    with pytest.raises(ValueError, match=message):
        kl.validate(system, y, u)


def test_bands_cover_the_truth_at_their_nominal_rate():
    truth, markov, poles = STABLE.markov(20), [], []
    for seed in range(40):
        run = kl.simulate(STABLE, 3000, seed=seed)
        bands = kl.identify(run.y, run.u).bands(20, draws=30, seed=seed)
        markov.append((bands.lower <= truth) & (truth <= bands.upper))
        poles.extend(np.abs(bands.poles[:, None] - STABLE.poles()).min(axis=1) < bands.pole_radius)
    assert 0.90 <= np.mean(markov) <= 0.98
    assert 0.85 <= np.mean(poles) < 1


def test_a_change_of_basis_is_no_difference():
    other = in_another_basis(STABLE)
    comparison = kl.compare_systems(other, STABLE)
    assert max(comparison.markov_error, comparison.pole_error) < 1e-10
    values = [kl.hankel_singular_values(each.markov(20)) for each in (other, STABLE)]
    assert_allclose(*values, atol=1e-9)
    assert np.sum(values[0] > 1e-9) == 6


def test_systems_of_different_orders_are_compared():
    small = kl.System(A=0.52, B=1, C=1)
    large = kl.System(A=np.diag([0.9, 0.5]), B=[0, 1], C=[1, 1])
    comparison = kl.compare_systems(small, large, count=3)
    assert_allclose(comparison.markov_error, 0.02 / np.hypot(1, 0.5))
    assert_allclose(comparison.pole_pairs, [[0.52, 0.5]])
    assert (list(comparison.missing_poles), list(comparison.extra_poles)) == ([0.9], [])
    for other in (STABLE, small.replace(dt=2)):
        with pytest.raises(ValueError, match="same inputs, outputs and dt"):
            kl.compare_systems(small, other)


def test_conditioning_agrees_with_python_control():
    system = random_system(0, states=4)
    result = kl.conditioning(system, horizon=4)
    assert_allclose(result.observability, np.linalg.cond(control.obsv(system.A, system.C)))
    assert_allclose(result.controllability, np.linalg.cond(control.ctrb(system.A, system.B)))
    assert kl.conditioning(system.replace(B=None, D=None)).controllability == np.inf
