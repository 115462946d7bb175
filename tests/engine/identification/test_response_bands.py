import numpy as np
import pytest
from scipy.signal import lfilter

import kalmanlab as kl
from band_coverage import EXPERIMENTS, RESONANT, coverage, recorded, refined_coverage
from kalmanlab.doubts import collected_doubts
from kalmanlab.identification.responses import spread
from support import with_gaps


def learned(y, u, **options):
    with collected_doubts():
        return kl.identify(y, u, **options)


def test_the_bands_hold_the_truth_about_as_often_as_they_say():
    shares = np.vstack(
        [
            coverage(name, range(5), order=plant.states, delays=delay, refine=False)
            for name, (plant, _, _, delay, _) in EXPERIMENTS.items()
        ]
    )
    # 60 recordings leave a standard error of about 0.02.
    np.testing.assert_allclose(shares.mean(axis=0), 0.95, atol=0.045)


def test_the_bands_of_refined_models_hold_the_truth_about_as_often_as_they_say():
    orders = {"150 rows, coloured noise": 2, "one lag, ten steps, coloured noise": 1}
    shares = np.vstack(
        [
            refined_coverage(name, range(40), order=order, delays=0, focus="simulation")
            for name, order in orders.items()
        ]
    )
    assert len(shares) >= 30  # which leave a standard error of about 0.03
    np.testing.assert_allclose(shares.mean(axis=0), 0.95, atol=0.06)


def test_the_noise_that_a_fit_takes_up_is_counted():
    """Against the variance of the gain by generalised least squares, with the true noise."""
    name, variances = "one lag, ten steps, coloured noise", []
    plant, _, pole, _, rows = EXPERIMENTS[name]
    a, time = plant.A.item(), np.arange(rows)
    correlation = pole ** np.abs(time[:, None] - time)
    for seed in range(60):
        y, u = recorded(name, seed)
        x = lfilter([0, 1 - a], [1, -a], u[:, 0])
        y = x + (y[:, 0] - x) / 10  # so that the slopes at the estimate are the true ones
        slopes = np.array([x, lfilter([0, 1], [1, -a], x - u[:, 0]), a**time, np.ones(rows)])
        information = slopes @ np.linalg.solve(correlation, slopes.T) / (0.02 * x.std()) ** 2
        fit = learned(y, u, order=1, delays=0, feedthrough=False, at_rest=False, refine=False)
        step = kl.response_curves(fit, duration=300).step
        found = ((step.upper - step.lower)[-1].item() / 2 / 1.96) ** 2
        variances.append([found, np.linalg.inv(information)[0, 0]])
    # The ratio's standard error is about 0.05.
    assert np.mean(np.divide(*np.transpose(variances))) == pytest.approx(1, abs=0.08)


def test_the_width_is_that_of_least_squares_in_the_datas_units():
    """For y[t] = a y[t-1] + b u[t-1] + e[t], the first step is b, known to σ / (σᵤ √T)."""
    rng = np.random.default_rng(0)
    plant = kl.System(A=0.8, B=0.02, C=1, Q=9, R=0, dt=5)
    u = rng.normal(300, 1000, 4000)
    fit = learned(kl.simulate(plant, 4000, u, seed=1).y, u, order=1, dt=5, feedthrough=False)
    step = kl.response_curves(fit, duration=5, level=0.9).step
    expected = 2 * 1.645 * 3 / 1000 / np.sqrt(4000)
    assert (step.upper - step.lower).ravel() == pytest.approx([0, expected], rel=0.06)


def test_a_band_is_empty_until_the_dead_time_is_over():
    fit = learned(*recorded("dead time of 40 steps", 0), order=2, dt=0.5)
    step = kl.response_curves(fit, duration=30).step
    assert np.flatnonzero(step.upper - step.lower)[0] == 41
    assert kl.characteristics(fit).dead_time == 20
    assert kl.response_curves(fit, level=None).step.lower is None


def feedback(rng):
    """An unstable plant under proportional control."""
    x, rows = 0.0, []
    for reference, noise in rng.normal(size=(1500, 2)):
        y = x + 0.2 * noise
        rows.append((y, reference - 0.6 * y))
        x = 1.05 * x + rows[-1][1]
    return kl.System(A=1.05, B=1, C=1), *np.transpose(rows), {"order": 1, "feedthrough": False}


def integrator(rng):
    plant = kl.System(A=[[1, 0.1], [0, 0.7]], B=[0, 1], C=[1, 0], Q=1e-3 * np.eye(2), R=0.01)
    run = kl.simulate(plant, 1500, seed=rng)
    return plant, run.y, run.u, {"order": 2, "integrator": True}


def gaps_and_a_spike(rng):
    y, u = recorded("white input, coloured noise", rng)
    y = with_gaps(y, 0.1, rng)
    y[700] = 500
    return RESONANT, y, u, {"order": 2}


def one_step(rng):
    plant, u = kl.System(A=0.98, B=0.02, C=3, Q=0, R=0.01, P0=0), np.arange(500) >= 40
    return plant, kl.simulate(plant, 500, u, seed=rng).y, u, {"order": 1, "delays": 0}


@pytest.mark.parametrize("experiment", [feedback, integrator, gaps_and_a_spike, one_step])
def test_awkward_recordings_get_narrow_bands_that_hold(experiment):
    plant, y, u, options = experiment(np.random.default_rng(0))
    step = kl.response_curves(learned(y, u, **options), duration=30, level=0.999).step
    true = kl.step_response(plant, 31)
    assert ((step.lower <= true) & (true <= step.upper)).all()
    assert (step.upper - step.lower).max() < 0.6 * true.max()


def test_exact_data_gives_bands_of_no_width():
    run = kl.simulate(RESONANT.replace(Q=np.zeros((2, 2)), R=0), 500, seed=0)
    step = kl.response_curves(learned(run.y, run.u)).step
    assert (step.upper - step.lower).max() < 1e-5


def test_one_sinusoid_leaves_other_frequencies_unknown():
    u = np.sin(0.3 * np.arange(2000))
    y = kl.simulate(
        RESONANT.replace(Q=np.zeros((2, 2)), R=0.01, P0=np.zeros((2, 2))), 2000, u, seed=0
    ).y
    curves = kl.response_curves(learned(y[200:], u[200:], order=2, delays=0), frequencies=[0.3, 1])
    known, unknown = (curves.magnitude.upper - curves.magnitude.lower).ravel()
    assert (known < 0.1, unknown > 10) == (True, True)


def test_a_search_that_is_cut_short_gives_bands_of_the_usual_width(monkeypatch):
    fit = learned(*recorded("stepped input, white noise", 0), order=2, delays=0, refine=False)
    whole = kl.response_curves(fit).step
    monkeypatch.setattr(spread, "_MOST_STEPS", 2)
    short = kl.response_curves(fit).step
    assert np.mean(short.upper - short.lower) < 2 * np.mean(whole.upper - whole.lower)


@pytest.mark.parametrize("seed", range(3))
def test_an_output_in_two_units_does_not_narrow_the_band(seed):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=40), 20)
    y = lfilter([0, 0.1], [1, -0.9], u) + lfilter([0.03], [1, -0.8], rng.normal(size=800))
    steps = [kl.response_curves(learned(each, u)).step for each in (y, np.c_[y, 1.8 * y + 32])]
    alone, twice = ((step.upper - step.lower)[-1, 0, 0] for step in steps)
    assert 0.8 * alone < twice < 3 * alone
