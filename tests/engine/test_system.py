import copy
import dataclasses

import control
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kalmanlab as kl
from support import cases, random_system


def test_defaults_are_identity_noise_and_no_inputs():
    system = kl.System(A=np.eye(2), C=[1, 0])
    assert (system.states, system.inputs, system.outputs) == (2, 0, 1)
    for name in ("Q", "P0"):
        assert_array_equal(getattr(system, name), np.eye(2))
    assert_array_equal(system.R, [[1]])
    assert_array_equal(system.S, np.zeros((2, 1)))
    assert system.markov(3).shape == (3, 1, 0)


@pytest.mark.parametrize(
    "convert", [lambda a: a, np.array, np.float32, pd.DataFrame], ids=["list", "int", "f32", "df"]
)
def test_any_array_like_gives_the_float64_system(convert):
    system = kl.System(A=convert([[1, 1], [0, 1]]), B=[0, 1], C=convert([[1, 0]]), R=2)
    assert system.A.dtype == np.float64
    assert system == kl.System(A=[[1.0, 1], [0, 1]], B=[[0.0], [1]], C=[[1.0, 0]], R=[[2.0]])


def test_system_and_its_copies_are_immutable():
    A = np.eye(2)
    system = kl.System(A=A, C=A)
    A[0, 0] = 5
    assert system.A[0, 0] == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        system.A = A
    for each in (system, copy.deepcopy(system)):
        assert hash(each) == hash(system)
        with pytest.raises(ValueError, match="read-only"):
            each.A[0, 0] = 2


@pytest.mark.parametrize(
    "Q", [[[1, 1e-16], [0, 1]], np.diag([1, -1e-17]), np.zeros((2, 2)), np.diag([1e18, 1e-6])]
)
def test_rounding_in_a_covariance_is_accepted(Q):
    system = kl.System(A=np.eye(2), C=np.eye(2), Q=Q)
    assert_array_equal(system.Q, system.Q.T)
    assert np.isfinite(kl.simulate(system, 5, seed=0).y).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Q": np.diag([1, -0.5])}, "Q has the eigenvalue -0.5"),
        ({"R": [[1, 2], [2, 1]]}, "R has the eigenvalue -1"),
        ({"P0": [[1, 0.5], [0, 1]]}, "P0 differs from its transpose"),
        ({"A": [[1, np.nan], [0, 1]]}, r"A has nan at index \[0, 1\]"),
        ({"B": [np.inf, 0]}, "B has inf"),
        ({"A": np.ones((2, 3))}, r"A has shape \(2, 3\)"),
        ({"C": np.ones((2, 3))}, r"C has shape \(2, 3\); expected \(2, 2\)"),
        ({"Q": [1, 0, 0, 1]}, r"Q has shape \(4,\)"),
        ({"x0": np.ones((5, 2))}, "x0 has shape"),
        ({"A": [[1, 2], [3]]}, "A must be a rectangular array"),
        ({"A": 1j * np.eye(2)}, "A must be .* complex"),
        ({"A": None}, "A is None"),
        ({"S": 2 * np.eye(2)}, "joint noise covariance"),
        ({"dt": 0}, "dt is 0; expected a finite number above 0"),
    ],
)
def test_bad_fields_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        kl.System(**({"A": np.eye(2), "C": np.eye(2)} | change))


@pytest.mark.parametrize("seed", range(3))
def test_markov_parameters_and_poles_match_python_control(seed):
    system = random_system(seed, inputs=2)
    peer = control.ss(system.A, system.B, system.C, system.D, dt=1)
    response = control.impulse_response(peer, np.arange(8)).outputs
    assert_allclose(system.markov(8), response.transpose(2, 0, 1), atol=1e-12)
    assert_allclose(np.sort_complex(system.poles()), np.sort_complex(peer.poles()))


def test_dt_never_changes_the_matrices():
    system = random_system(0)
    assert_array_equal(system.replace(dt=0.01).markov(5), system.markov(5))


def test_a_time_varying_system_has_no_poles():
    with pytest.raises(ValueError, match="these vary: A"):
        random_system(0, steps=4).poles()


def test_examples_are_the_reference_cases():
    built = kl.examples.identification_systems() | {
        "two machines": kl.examples.two_machines().system,
        "figure 1": kl.examples.paper().system,
    }
    for case in cases("identification") + cases("two_machines") + cases("compression")[:1]:
        for name, value in case["system"].items():
            assert_allclose(getattr(built[case["name"]], name), value, atol=1e-12)


@pytest.mark.parametrize("example", [kl.examples.building, kl.examples.convoy])
def test_physical_examples_are_stable(example):
    assert abs(example().system.poles()[0]) < 1
