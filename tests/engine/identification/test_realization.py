import control
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kalmanlab as kl
from support import cases, random_system

CASES = cases("identification")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("count", [10, 21, 100])
def test_exact_parameters_give_the_order_and_the_system(case, count):
    system = kl.System(**case["system"])
    found = kl.ho_kalman(system.markov(count))
    assert found.states == system.states
    assert kl.compare_systems(found, system, count=2 * count).markov_error < 1e-8
    # The roots of a repeated factor are ill conditioned, but its coefficients are not.
    assert_allclose(np.poly(found.A), np.poly(system.A), atol=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_two_n_plus_two_parameters_are_enough(seed):
    n, p, m = 1 + seed % 5, 1 + seed % 3, 1 + seed % 2
    system = random_system(seed, states=n, outputs=p, inputs=m)
    found = kl.ho_kalman(system.markov(2 * n + 2))
    assert found.states == n
    assert_allclose(found.markov(30), system.markov(30), atol=1e-7)


def test_a_reduced_model_agrees_with_python_control():
    markov = random_system(0, states=6, outputs=1).markov(41)
    theirs, _ = control.eigensys_realization(markov.transpose(1, 2, 0), r=3, m=20, n=20)
    ours = kl.ho_kalman(markov, order=3)
    assert_allclose(
        ours.markov(20), kl.System(theirs.A, theirs.C, B=theirs.B, D=theirs.D).markov(20)
    )


def test_the_order_is_found_under_mild_noise_and_in_any_units():
    system = kl.examples.identification_systems()["stable MIMO"]
    markov = system.markov(40) + 0.01 * np.random.default_rng(0).normal(size=(40, 2, 2))
    plain, scaled = kl.ho_kalman(markov), kl.ho_kalman(markov * [[1e9], [1]])
    assert plain.states == scaled.states == 6
    assert_allclose(scaled.poles(), system.poles(), atol=0.01)


def test_surplus_states_and_a_silent_system_are_harmless():
    markov = random_system(1).markov(20)
    assert_allclose(kl.ho_kalman(markov, order=7).markov(20), markov, atol=1e-10)
    assert not kl.ho_kalman(np.zeros(8)).markov(8).any()


@pytest.mark.parametrize(
    ("markov", "order", "message"),
    [
        (np.ones((10, 2)), None, r"markov has shape \(10, 2\)"),
        ([0, 1], None, "three parameters"),
        ([0, 1, np.nan], None, "markov has nan"),
        (np.ones(6), 4, "at least 9 parameters"),
        (np.ones(6), 0, "order is 0"),
    ],
)
def test_bad_arguments_are_named(markov, order, message):
    with pytest.raises(ValueError, match=message):
        kl.ho_kalman(markov, order=order)
