"""The sender's guard against spikes, and its noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import kalmanlab as kl
from kalmanlab import noise
from kalmanlab.doubts import collected_doubts
from kalmanlab.privacy.spikes import SpikeGuard
from support import random_system

pytestmark = pytest.mark.filterwarnings("error::kalmanlab.DataWarning")


@pytest.fixture(scope="module", params=["stable", "drifting", "feedthrough"])
def release(request):
    if request.param == "drifting":
        system = kl.System(A=[[1, 1], [0, 1]], C=np.eye(2), x0=[1e6, 0])
        return kl.protect(system, public=[0], private=[1], floor=2)
    problem = {"system": random_system(2, radius=0.8), "public": [0], "private": [2]}
    if request.param == "feedthrough":
        return kl.Release(**problem, feedthrough=[[1, -1]], noise=0.1)
    return kl.protect(**problem, floor=np.mean(kl.floor_range(**problem)), memory=0)


@pytest.mark.parametrize("value", [-9999, 3.4e38, 1e308])
def test_spikes_are_named_and_taken_as_missing_however_the_rows_are_cut(release, value):
    run = kl.simulate(release.system, 500, seed=0)
    spiked = np.zeros(run.y.shape, bool)
    spiked[0, 1] = spiked[100, 0] = spiked[200] = spiked[300:400, 1] = True
    y = np.where(spiked, value, run.y)
    with pytest.warns(kl.DataWarning) as caught:
        released = release.apply(y, run.u, seed=0)
    assert "Channel 0 of y" in str(caught[0].message)
    assert "rows 100, 200," in str(caught[0].message)
    assert_array_equal(released, release.apply(np.where(spiked, np.nan, y), run.u, seed=0))
    sender = release.stream(seed=0)
    with collected_doubts():
        pieces = [sender.send(y[t : t + 7], run.u[t : t + 7]) for t in range(0, 500, 7)]
    assert_allclose(np.vstack(pieces), released, atol=1e-6)


@pytest.mark.parametrize("offset", [[1e4, 0], [3e3, -4e5]])
def test_a_recording_that_starts_far_from_the_model_loses_only_its_error_codes(release, offset):
    run = kl.simulate(release.system, 500, seed=0)
    y = run.y + offset
    with pytest.warns(kl.DataWarning, match="in row 0, counted from 0, but was believed"):
        assert np.isfinite(release.apply(y, run.u)).all()
    y[50, 0], y[60, 1] = -9999, 3.4e38
    with collected_doubts() as doubts:
        release.apply(y, run.u)
    assert [each.split(" in row")[1][:4] for each in doubts[:-1]] == [" 50,", " 60,"]


@pytest.mark.parametrize("size", [1, 7, 900])
def test_a_lasting_shift_is_believed_after_ten_rows_and_the_guard_comes_back(release, size):
    run = kl.simulate(release.system, 900, seed=0)
    y, spiked = run.y.copy(), np.zeros(run.y.shape, bool)
    y[100:300, 0] += 5000
    y[800, 1] += 5000
    spiked[100:110, 0] = spiked[800, 1] = True
    guard = SpikeGuard(release.system, np.ones(2, bool))
    found = [guard.spikes(y[t : t + size], run.u[t : t + size]) for t in range(0, 900, size)]
    found = np.vstack(found)
    # A system that can follow the shift is surprised again when it ends.
    assert_array_equal(np.delete(found, np.s_[300:310], 0), np.delete(spiked, np.s_[300:310], 0))


def test_garbled_rows_and_a_late_channels_first_glitch_are_no_change_of_level(release):
    run = kl.simulate(release.system, 500, seed=0)
    y = run.y.copy()
    y[0, 0], y[:50, 1], y[50, 1] = 2**32 - 1, np.nan, 1e9
    y[200:230, 0] = np.random.default_rng(0).uniform(1e8, 1e9, 30)
    assert_array_equal(SpikeGuard(release.system, np.ones(2, bool)).spikes(y, run.u), y > 1e7)


def test_noise_ten_times_the_models_is_no_spike(release):
    system = release.system
    run = kl.simulate(system.replace(R=100 * system.R), 5000, seed=0)
    assert np.isfinite(release.apply(run.y, run.u)).all()


def test_unseeded_noise_is_keyed_by_the_operating_system(release, monkeypatch):
    run = kl.simulate(release.system, 20, seed=0)
    monkeypatch.setattr(noise.secrets, "token_bytes", bytes)
    assert_array_equal(release.apply(run.y, run.u), release.apply(run.y, run.u))


def test_keyed_noise_is_white_and_normal_however_it_is_cut():
    draws = noise.KeyedNoise.from_seed(0).standard_normal(200_000)
    assert stats.kstest(draws, "norm").pvalue > 1e-3
    assert max(abs(draws[lag:] @ draws[:-lag]) for lag in (1, 2, 256)) < 4 * len(draws) ** 0.5
    source = noise.KeyedNoise.from_seed(0)
    pieces = [source.standard_normal(count) for count in (0, 1, 255, 0, 700, 44)]
    assert_array_equal(np.concatenate(pieces), draws[:1000])
