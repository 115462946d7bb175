"""Real recordings: learn on the first half, and simulate the second from its input."""

import numpy as np
import pytest

import kalmanlab as kl
from engine.identification.daisy import RECORDINGS, halves, held_out_fit
from support import recording


@pytest.mark.parametrize("order_given", [True, False])
def test_daisy_fits_match_the_best_peers(order_given):
    fits = []
    for name, (inputs, outputs, order, best_peer) in RECORDINGS.items():
        data = np.loadtxt(recording(f"daisy/{name}.dat"))
        train, test = halves(data[:, outputs], data[:, inputs])
        system = kl.identify(*train, order=order if order_given else None).system
        fits.append(held_out_fit(system, *test))
        assert fits[-1] >= best_peer - 4, name
        assert kl.validate(system, *test).simulation_fit.mean() == pytest.approx(fits[-1], abs=0.5)
    assert np.mean(fits) >= 76.8


def test_a_few_steps_on_a_nonlinear_heater_fit_or_warn():
    data = np.loadtxt(recording("tclab/apmonitor_mimo_steps.txt"), delimiter=",", skiprows=1)
    train, test = halves(data[:, 3:5], data[:, 1:3])
    fit = kl.identify(*train)
    assert held_out_fit(fit.system, *test) > 50 or "excite" in " ".join(fit.warnings)
