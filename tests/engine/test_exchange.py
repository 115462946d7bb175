import control
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import io, signal

import kalmanlab as kl
from support import random_system

PAIRS = [(kl.to_control, kl.from_control), (kl.to_scipy, kl.from_scipy)]


@pytest.mark.parametrize(("there", "back"), PAIRS)
@pytest.mark.parametrize("inputs", [0, 2])
def test_a_round_trip_keeps_the_matrices_and_names_what_it_leaves(there, back, inputs):
    system = random_system(0, inputs=inputs).replace(dt=0.25, x0=None)
    lost = ["Q", "R", "S", "P0", "state_offset", "output_offset"]
    with pytest.warns(UserWarning, match=f"leaves {', '.join(lost)} behind"):
        model = there(system)
    assert back(model, **{name: getattr(system, name) for name in lost}) == system


@pytest.mark.parametrize(
    ("convert", "model"),
    [
        (kl.from_control, control.tf([2], [1, -0.5], True)),
        (kl.from_scipy, signal.dlti([2], [1, -0.5])),
        (kl.from_scipy, signal.dlti([], [0.5], 2)),
    ],
)
def test_a_transfer_function_gives_its_impulse_response(convert, model):
    system = convert(model)
    assert_allclose(system.markov(4).ravel(), [0, 2, 1, 0.5])
    assert system.dt == 1


@pytest.mark.parametrize(
    ("convert", "model", "message"),
    [
        (kl.from_control, control.tf([1], [1, 1]), "not in discrete time"),
        (kl.from_scipy, signal.lti([1], [1, 1]), "not in discrete time"),
        (kl.from_control, "plant", "model is a str"),
        (kl.from_scipy, (1, 2), "model is a tuple"),
        (kl.to_scipy, random_system(0, steps=3), "these vary: A"),
    ],
)
def test_what_cannot_be_converted_is_named(convert, model, message):
    with pytest.raises(ValueError, match=message):
        convert(model)


def test_a_mat_file_has_every_field_with_time_last(tmp_path):
    system = random_system(0).replace(A=random_system(0, steps=5).A, dt=2)
    kl.save_mat(system, tmp_path / "model.mat")
    saved = io.loadmat(tmp_path / "model.mat")
    assert_array_equal(saved["A"][:, :, 4], system.A[4])
    assert_array_equal(saved["S"], system.S)
    assert_array_equal(saved["x0"], system.x0[:, np.newaxis])
    assert saved["dt"] == 2
