"""Spikes and dropouts hold most of a column's variance, but hide nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.storage import from_json, to_json
from kalmanlab.tables.audit.evidence import prepared
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.nuisance.spikes import without_spikes

ROWS = 6000
ROLES = {"sensors": "y", "public": "y", "private": "q"}
SPOILERS = {
    "some zeros": lambda y, rng: y.mask(rng.random(len(y)) < 0.2, 0),
    "mostly zeros": lambda y, rng: y.mask(rng.random(len(y)) < 0.7, 0),
    "spikes": lambda y, rng: y + (rng.random(len(y)) < 0.2) * rng.normal(0, 100, len(y)),
}


def log(seed, level=60):
    rng = np.random.default_rng(seed)
    q = wander(rng, ROWS, 40)
    return pd.DataFrame({"y": level + q + wander(rng, ROWS, 40), "q": q})


@pytest.mark.parametrize("spoil", SPOILERS)
def test_an_audit_sees_through_them(spoil):
    y, q = log(0).T.to_numpy()
    spoiled = SPOILERS[spoil](pd.Series(y), np.random.default_rng(1))
    clean, found = (kl.audit_series(each, q) for each in (y, spoiled))
    assert clean.worst > 0.35
    assert found.worst == pytest.approx(clean.worst, abs=0.05)


@pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")
@pytest.mark.parametrize("spoil", SPOILERS)
def test_the_promise_holds_once_the_sensor_is_mended(spoil):
    def leak(seed):
        earlier, later = log(2 * seed), log(2 * seed + 1)
        spoiled = earlier.assign(y=SPOILERS[spoil](earlier["y"], np.random.default_rng(seed)))
        return measure(kl.protect_table(spoiled, **ROLES), earlier, later, seed=seed)[1]

    assert np.mean([*map(leak, range(6))]) <= 0.2


@pytest.fixture(scope="module")
def flaky():
    """Its zeros are nearer than any limit of the range would catch."""
    table = log(0, level=9)
    table.loc[np.random.default_rng(0).random(ROWS) < 0.1, "y"] = 0
    with pytest.warns(kl.DataWarning, match=r"'y' has \d+ wild cells"):
        return table, from_json(to_json(kl.protect_table(table, **ROLES)))


def test_a_value_that_was_a_fault_in_training_is_one_in_publishing(flaky):
    table, policy = flaky
    assert policy.limits.low < 0
    with pytest.warns(kl.DataWarning, match="'y' is far outside"):
        released = policy.apply(table, seed=0)
    assert_frame_equal(released, policy.apply(table.replace(0, np.nan), seed=0))
    assert not policy.apply(table.replace(0, -0.1), seed=0).attrs


def test_an_audit_does_not_score_a_release_against_dropouts(flaky):
    table, policy = flaky
    with_zeros, with_holes = (
        kl.audit_table(policy, each[:4000], each[4000:], seed=0, rivals=False)
        for each in (table, table.replace(0, np.nan))
    )
    assert with_zeros.accuracy == with_holes.accuracy
    assert f"left out {(table['y'] == 0).sum()} wild values of 'y'" in with_zeros.notes[0]


def with_events(seed, level, lag):
    """The secret's events knock the sensor to 0, `lag` rows later."""
    rng = np.random.default_rng(seed)
    q = rng.random(ROWS) < 0.02
    return pd.DataFrame({"y": ~np.roll(q, lag) * (level + wander(rng, ROWS, 300)), "q": q * 1.0})


@pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")
@pytest.mark.parametrize(("level", "lag"), [(6, 1), (6, 40), (200, 2)])
def test_zeros_that_follow_the_secret_are_hidden_and_not_held(level, lag):
    later = with_events(1, level, lag)
    policy = kl.protect_table(with_events(0, level, lag), **ROLES)
    assert not any("wild" in note for note in policy.notes)
    y = policy.apply(later, seed=0)["y"]
    for mark in (y, y.diff().abs().rank(pct=True) < 0.02):
        seen = np.roll(mark.to_numpy(float), -lag)[:, None]
        assert LinearRegression().fit(seen, later["q"]).score(seen, later["q"]) < 0.25


def test_an_audit_sees_which_cells_were_held():
    y, q = with_events(0, 6, lag=1).T.to_numpy()
    assert kl.audit_series(pd.Series(y).replace(0, np.nan).ffill(), q).worst > 0.9


def test_the_repeats_of_block_means_are_no_further_channel():
    y, q = log(0).T.to_numpy()
    means = np.repeat(y.reshape(-1, 60).mean(axis=1), 60)[:, None]
    assert prepared(Secret.in_one_series(q, ""), [means])[0].shape == (ROWS, 1)


def test_other_columns_lose_only_the_spikes_that_they_share():
    rng = np.random.default_rng(0)
    shared, own = np.arange(ROWS) % 20 == 5, np.arange(ROWS) % 20 == 10
    series = log(0).to_numpy() + rng.uniform(50, 99, (ROWS, 2)) * np.c_[shared, shared | own]
    series[7] = np.nan
    calm = without_spikes(series, 1)
    assert np.nanmax(np.abs(calm - log(0).to_numpy())[~own]) < 4
    assert_array_equal(calm[own, 1], series[own, 1])
    assert_array_equal(np.isnan(calm), np.isnan(series))
    assert without_spikes(log(0).to_numpy(), 2) is None
