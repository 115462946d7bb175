"""The curve that calibrates a release, against closed forms and simulation."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.storage import from_json, to_json
from kalmanlab.tables.calibration import calibrated, calibrated_moments, fit_calibration


def straight(policy):
    return dataclasses.replace(policy, tradeoff=dataclasses.replace(policy.tradeoff, curves=[]))


@pytest.fixture(scope="module", params=range(2))
def meter(request):
    """A pump that mostly rests, on one meter with a secret lamp: the policy and both blocks."""
    rng = np.random.default_rng(request.param)
    pump, lamp = 3.0 * (wander(rng, 16_000, 20) > 1.2), 1.0 * (wander(rng, 16_000, 20) > 0)
    table = pd.DataFrame({"power": pump + lamp, "lamp": lamp})
    blocks = table[:10_000], table[10_000:]
    return kl.protect_table(blocks[0], sensors="power", public="power", private="lamp"), *blocks


def test_a_gaussian_signal_is_shrunk_as_by_a_wiener_filter():
    signal = np.random.default_rng(0).normal(size=(4000, 2))
    noise, seen = np.array([0.25, 1.0]), np.linspace(-1.5, 1.5, 7)[:, None] * np.ones(2)
    found = calibrated(fit_calibration(signal, noise, signal), seen)
    assert found == pytest.approx(seen / (1 + noise), abs=0.06)


def test_a_switch_is_bent_along_a_hyperbolic_tangent():
    signal = np.resize([-1.0, 1.0], (4000, 1))
    seen = np.linspace(-1.5, 1.5, 13)[:, None]
    found = calibrated(fit_calibration(signal, np.array([0.5]), signal), seen)
    assert found == pytest.approx(np.tanh(seen / 0.5), abs=0.04)


def test_a_drifting_level_is_bent_less_than_the_same_values_shuffled():
    rng = np.random.default_rng(0)
    drifting = np.repeat([-1.0, 1.0], 2000)[:, None]
    slow, quick = (
        np.abs(fit_calibration(each, np.array([0.1]), each)[0, 1]).mean()
        for each in (drifting, rng.permutation(drifting))
    )
    assert slow < quick / 2


@pytest.mark.parametrize("seed", range(5))
def test_an_exact_or_empty_release_is_not_bent(seed):
    public = np.random.default_rng(seed).lognormal(size=(500, 2))
    assert not fit_calibration(public, np.zeros(2), public)[:, 1].any()
    assert fit_calibration(0 * public, np.zeros(2), public)[:, 1] == pytest.approx(0, abs=1e-12)


def test_the_moments_are_those_of_a_simulation():
    rng = np.random.default_rng(0)
    signal, noise = rng.exponential(size=(200, 2)), np.array([0.1, 0.4])
    curves = fit_calibration(signal, noise, signal)
    draws = calibrated(curves, signal + np.sqrt(noise) * rng.normal(size=(20_000, 200, 2)))
    mean, variance = calibrated_moments(curves, signal, noise)
    assert mean == pytest.approx(draws.mean(axis=0), abs=0.02)
    assert variance == pytest.approx(draws.var(axis=0), rel=0.1)


def test_a_meter_is_more_accurate_and_the_promise_counts_that(meter):
    policy, training, later = meter
    with_curve, without = (
        np.mean([measure(each, training, later, seed=seed) for seed in range(4)], axis=0)
        for each in (policy, straight(policy))
    )
    assert with_curve[0] > without[0] + 0.03
    assert policy.promised_public["power"] == pytest.approx(with_curve[0], abs=0.05)
    assert max(with_curve[1], without[1]) <= 0.2


def test_a_meter_seldom_goes_below_zero(meter):
    policy, _, later = meter
    with_curve, without = (
        each.apply(later, seed=0)["power"] for each in (policy, straight(policy))
    )
    assert (with_curve < 0).mean() < (without < 0).mean() / 3


def test_a_curve_is_a_function_of_the_release_alone(meter):
    policy, _, later = meter
    unfaded = dataclasses.replace(policy.tradeoff, warm_up=0 * policy.tradeoff.warm_up)
    policy = dataclasses.replace(policy, tradeoff=unfaded)
    with_curve, without = (
        each.apply(later, seed=0)["power"] for each in (policy, straight(policy))
    )
    order = np.argsort(without.to_numpy())
    assert (np.abs(np.diff(with_curve.iloc[order])) <= 3 * np.diff(without.iloc[order])).all()


def test_a_file_without_curves_publishes_unbent(meter):
    policy, _, later = meter
    document = json.loads(to_json(policy))
    del document["tradeoff"]["curves"]
    loaded = from_json(json.dumps(document).encode())
    assert loaded.apply(later, seed=0).equals(straight(policy).apply(later, seed=0))
    assert from_json(to_json(policy)).apply(later, seed=0).equals(policy.apply(later, seed=0))


@pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")
def test_an_outage_settles_at_the_training_mean(meter):
    policy, training, later = meter
    silent = later.assign(power=later["power"].where(np.arange(len(later)) < 10))
    level = np.mean([policy.apply(silent, seed=seed)["power"][1000:] for seed in range(20)])
    assert level == pytest.approx(training["power"].mean(), abs=0.02)


def test_curves_that_are_out_of_order_or_shape_are_refused(meter):
    tradeoff = meter[0].tradeoff
    for wrong in (tradeoff.curves[..., ::-1], tradeoff.curves[1:], 1.0):
        with pytest.raises(ValueError, match="curves has"):
            dataclasses.replace(tradeoff, curves=wrong)
