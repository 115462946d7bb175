import itertools

import numpy as np
import pytest

from kalmanlab import ising
from kalmanlab.studies import SufficiencyStudy

SEEDS = range(4)


def energy(x, coupling, field):
    return coupling * (x * np.roll(x, 1, axis=1)).sum(axis=1) + field * x.sum(axis=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_samples_with_one_statistic_have_one_likelihood(seed):
    study = SufficiencyStudy(seed=seed)
    original, redrawn = study.original, study.redrawn
    assert ising.statistic(original.x) == ising.statistic(redrawn.x) != study.fresh.statistic
    assert not np.array_equal(original.x, redrawn.x)
    assert redrawn.loglik == pytest.approx(original.loglik)
    assert study.fresh.loglik != pytest.approx(original.loglik)

    every = np.array(list(itertools.product([1, -1], repeat=3)))
    for J, loglik in zip(original.couplings, original.loglik, strict=True):
        Z = np.exp(energy(every, J, study.field)).sum()
        assert loglik == pytest.approx((energy(original.x, J, study.field) - np.log(Z)).sum())


def test_the_average_is_rao_blackwells_and_the_truth_has_a_closed_form():
    study = SufficiencyStudy(coupling=0, field=0.3)
    average = ising.rao_blackwell(lambda x: x.prod(axis=1).mean(), study.original.statistic)
    assert study.law.mean == study.estimates["averaged"][0] == pytest.approx(average)
    assert study.truth == pytest.approx(np.tanh(0.3) ** 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_redrawing_keeps_the_error_and_averaging_cuts_it(seed):
    study = SufficiencyStudy(seed=seed)
    errors, deviation = study.estimate_errors, np.sqrt((1 - study.truth**2) / study.samples)
    assert [errors["raw"], errors["redrawn"]] == pytest.approx([deviation] * 2, rel=0.2)
    assert errors["averaged"] < 0.6 * deviation
    for values in study.estimates.values():
        assert values.mean() == pytest.approx(study.truth, abs=4 * deviation / 200**0.5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spins", [9, 10])
def test_two_estimators_converge_and_mean_field_stalls(spins, seed):
    study = SufficiencyStudy(spins=spins, seed=seed)
    assert study.graph.J.shape == (spins, spins)
    assert study.errors("likelihood").errors[-1] < 0.04
    assert study.errors("pseudo-likelihood").errors[-1] < 0.04

    J, every = study.graph.J, np.array(list(itertools.product([1, -1], repeat=spins)))
    odds = np.exp((every @ J * every).sum(axis=1) / 2)
    limit = -np.linalg.inv(every.T * odds @ every / odds.sum())
    bias = np.abs(np.triu(limit - J, 1)).max()
    assert bias > 0.04
    assert study.errors("mean field").errors[-1] == pytest.approx(bias, abs=0.04)


def test_no_finite_maximum_becomes_words_and_the_other_points_stay():
    study = SufficiencyStudy(graph_coupling=0.9)
    curve = study.errors("likelihood")
    assert 100 in curve.unbounded
    assert sorted([*curve.unbounded, *curve.counts]) == [100, 300, 1000, 3000, 10_000, 30_000]
    assert "no finite estimate, and so no point, for likelihood at N = 100" in study.doubts[0]


def test_times_are_measured_once_and_the_projection_doubles_with_each_spin():
    study = SufficiencyStudy()
    assert study.times is SufficiencyStudy(spins=5, seed=3).times
    measured, projected = study.times["likelihood"], study.projected_time
    assert projected.spins.tolist() == [measured.spins[-1], 40] == [20, 40]
    assert projected.seconds == pytest.approx(measured.seconds[-1] * np.array([1, 2**20]))
