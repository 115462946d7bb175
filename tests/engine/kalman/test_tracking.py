import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import kalmanlab as kl
from kalmanlab.storage import from_json, to_json
from memory import traced_memory
from support import random_system, statsmodels_smoother, with_gaps


@pytest.mark.parametrize("unknown", [False, True])
@pytest.mark.parametrize("steps", [None, 80])
@pytest.mark.parametrize("seed", range(3))
def test_any_chunks_with_a_restart_after_each_give_the_filter(seed, steps, unknown, tmp_path):
    system = random_system(seed, steps=steps)
    run = kl.simulate(system, 80, seed=seed)
    y, system = with_gaps(run.y, 0.3, seed), system.replace(P0=np.inf) if unknown else system
    cuts = [0, 1, 1, 2, *np.sort(np.random.default_rng(seed).integers(2, 80, 6))]
    tracker, pieces = kl.Tracker(system), []
    for chunk in zip(np.split(y, cuts), np.split(run.u, cuts), strict=True):
        pieces.append(tracker.update(*chunk))
        kl.save(tracker, tmp_path / "tracker.json")
        tracker = kl.load(tmp_path / "tracker.json")
    whole = kl.kalman_filter(system, y, run.u)
    for name in ("mean", "cov", "innovations"):
        joined = np.concatenate([getattr(piece, name) for piece in pieces])
        assert_allclose(joined, getattr(whole, name), atol=1e-11)
    assert tracker.loglik == pytest.approx(sum(piece.loglik for piece in pieces))
    assert (tracker.steps, tracker.loglik) == (80, pytest.approx(whole.loglik))
    assert tracker.system == system


def test_samples_one_by_one_keep_their_time_axis_and_use_no_memory():
    system = random_system(0)
    run, tracker = kl.simulate(system, 1200, seed=0), kl.Tracker(system)
    expected = kl.kalman_filter(system, run.y, run.u).mean

    def follow(steps):
        for t in steps:
            mean = tracker.update(run.y[t], run.u[t]).mean
            assert mean.shape == (1, 3)
            assert np.abs(mean - expected[t]).max() < 1e-11

    follow(range(200))
    with traced_memory() as used:
        follow(range(200, 1200))
    assert used.kept < expected[200:].nbytes


def test_an_error_leaves_the_tracker_as_it_was():
    tracker = kl.Tracker(kl.System(A=np.diag([0.5, 4]), C=[1, 0]))
    tracker.update([1, 2])
    before = to_json(tracker)
    for bad, message in ((np.zeros(1000), "overflows at step 23"), ([[1, 2]], "y has shape")):
        with pytest.raises(ValueError, match=message):
            tracker.update(bad)
    assert to_json(tracker) == before


def test_a_system_that_varies_in_time_ends():
    tracker = kl.Tracker(kl.System(A=np.full((3, 1, 1), 0.5), C=1))
    assert len(tracker.update(np.ones(4)).mean) == 4
    with pytest.raises(ValueError, match="A varies in time over 3 steps"):
        tracker.update(1)


@pytest.mark.parametrize(
    "change",
    [
        {"mean": [1.0]},
        {"root": [[1.0]]},
        {"root": [[1, 0], [1, 1]]},
        {"root": [[1, 0], [0, 1], [1, 0]]},
        {"steps": -1},
        {"loglik": None},
        {"system": 3},
    ],
)
def test_a_damaged_file_is_refused(change):
    saved = json.loads(to_json(kl.Tracker(kl.System(A=np.eye(2), C=[1, 1]))))
    with pytest.raises(ValueError, match=next(iter(change))):
        from_json(json.dumps(saved | change).encode())


def test_an_unknown_start_is_saved_as_strict_json():
    system = kl.System(A=np.eye(2), C=[1, 1], P0=np.diag([np.inf, 2]))
    assert json.loads(to_json(system), parse_constant=pytest.fail)["P0"] == [["inf", 0], [0, 2]]
    assert from_json(to_json(system)) == system


@pytest.mark.parametrize("seed", range(3))
def test_a_forecast_is_that_of_statsmodels(seed):
    system = random_system(seed, inputs=0).replace(S=None)
    y = with_gaps(kl.simulate(system, 50, seed=seed).y, 0.2)
    theirs = statsmodels_smoother(system, np.vstack([y, np.full((7, 2), np.nan)])).filter()
    ours = kl.forecast(system, y, steps=7)
    assert_allclose(ours.mean, theirs.forecasts.T[50:], atol=1e-9)
    assert_allclose(ours.cov, theirs.forecasts_error_cov.T[50:], atol=1e-9)


@pytest.mark.parametrize("steps", [None, 24])
@pytest.mark.parametrize("lead", range(4))
def test_a_forecast_is_the_density_that_the_filter_gives_that_sample(steps, lead):
    system = random_system(1, steps=steps)
    run = kl.simulate(system, 24, seed=0)
    ahead = kl.forecast(system, run.y[:20], run.u[:20], steps=4, future_u=run.u[20:])
    y = np.vstack([run.y[:20], np.full((4, 2), np.nan)])
    before = kl.kalman_filter(system, y, run.u).loglik
    y[20 + lead] = run.y[20 + lead]
    density = stats.multivariate_normal(ahead.mean[lead], ahead.cov[lead]).logpdf(y[20 + lead])
    assert density == pytest.approx(kl.kalman_filter(system, y, run.u).loglik - before)


def test_a_tracker_forecasts_without_moving():
    system = random_system(0)
    run, tracker = kl.simulate(system, 30, seed=0), kl.Tracker(system)
    tracker.update(run.y, run.u)
    expected = kl.forecast(system, run.y, run.u, steps=3, future_u=np.ones(3))
    for _ in range(2):
        assert_allclose(tracker.forecast(3, future_u=np.ones(3)).mean, expected.mean)
    with pytest.raises(ValueError, match="future_u is missing"):
        tracker.forecast(3)


def test_a_forecast_is_infinitely_unsure_only_of_what_the_outputs_show():
    two_walks = kl.System(A=np.eye(2), C=[1, 1], P0=np.inf)
    assert_allclose(kl.forecast(two_walks, [5], steps=2).cov.ravel(), [4, 6])
    assert_array_equal(kl.forecast(two_walks, [np.nan], steps=1).cov, np.inf)
