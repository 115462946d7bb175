"""A sensor that fails to the level where it rests is estimated from the others, with no alarm."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

import kalmanlab as kl
from engine.tables.attacks import measure
from kalmanlab.storage import from_json, to_json
from kalmanlab.tables.publishing.substitutes import learn_substitutes

pytestmark = pytest.mark.filterwarnings("error::kalmanlab.DataWarning")

ROLES = {"sensors": ["power", "lamp", "sound"], "public": "power", "private": "home"}


def flat(seed, rows=6000):
    """Someone at home draws power, lights a lamp, and makes some sound."""
    rng = np.random.default_rng(seed)
    home = np.repeat(np.arange(rows) % 2, rng.integers(10, 60, rows))[:rows].astype(float)
    rest = lfilter([0.3], [1, -0.95], rng.normal(size=rows))
    return pd.DataFrame(
        {
            "power": 3 * home + rest,
            "lamp": home * rng.normal(400, 10, rows),
            "sound": home + rng.normal(0, 0.2, rows),
            "home": home,
        }
    )


@pytest.fixture(scope="module", params=range(3))
def case(request):
    training = flat(request.param)
    return kl.protect_table(training, **ROLES), training, flat(10 + request.param, 3000)


def believing(policy):
    return replace(policy, substitutes=None)


def test_a_lamp_that_fails_to_zero_adds_little_to_the_leak(case):
    """Some is added, since the sound tells of the lamp only roughly."""
    policy, training, later = case
    dark = later.assign(lamp=0.0)
    healthy = measure(policy, training, later)[1]
    believed = measure(believing(policy), training, dark)[1]
    kept, estimated = measure(policy, training, dark)
    assert believed > healthy + 0.15
    assert estimated - healthy < (believed - healthy) / 3
    assert kept >= policy.public_range["power"][0]


def test_a_rest_like_those_in_training_is_believed(case):
    policy, training, _ = case
    assert policy.apply(training, seed=0).equals(believing(policy).apply(training, seed=0))


def test_a_holiday_gives_no_warning_and_costs_little(case):
    policy, _, later = case
    away = later["home"] * (later.index >= 1000)
    holiday = later.assign(
        power=later["power"] - 3 * away,
        lamp=later["lamp"] * (1 - away),
        sound=later["sound"] - away,
    )
    released, believed = (each.apply(holiday, seed=0) for each in (policy, believing(policy)))
    assert not released.attrs
    assert not released.equals(believed)
    errors = [np.mean((each["power"] - holiday["power"]) ** 2) for each in (released, believed)]
    assert errors[0] < errors[1] + 0.05 * later["power"].var()


def test_a_resumed_publisher_goes_on_counting_the_rest(case):
    policy, _, later = case
    dark = later[:600].assign(lamp=0.0).set_index(pd.date_range("2026", periods=600, freq="min"))
    publisher, pieces = policy.stream(seed=0), []
    for start in range(0, 600, 25):
        pieces.append(publisher.send(dark[start : start + 25]))
        publisher = from_json(to_json(publisher))
    assert_allclose(pd.concat(pieces)["power"], policy.apply(dark, seed=0)["power"], rtol=1e-9)


@pytest.mark.parametrize(
    "changes",
    [{"public": ["power", "lamp"]}, {"sensors": ["power", "sound"], "inputs": "lamp"}],
    ids=["published", "input"],
)
@pytest.mark.filterwarnings("ignore:No useful release")
def test_a_column_that_others_see_is_never_estimated(changes):
    assert kl.fit_table(flat(0, 3000), **ROLES | changes).substitutes is None


def test_the_estimate_is_a_clipped_ridge_regression_on_running_means():
    rng, time_constants = np.random.default_rng(0), np.array([1.0, 8.0])
    z = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 3))
    substitutes = learn_substitutes(z, np.array([0, 40, 0]), time_constants)

    def features(rows):
        return np.hstack(
            [lfilter([1 / t], [1, 1 / t - 1], rows[:, ::2], axis=0) for t in time_constants]
        )

    later = 3 * z[:200]
    later[100] = later[99]
    ridge = Ridge(0.03 * len(z), fit_intercept=False).fit(features(z), z[:, 1])
    expected = ridge.predict(features(later)).clip(z[:, 1].min(), z[:, 1].max())
    later[100, 0] = np.nan  # the reading before stands in
    found, _ = substitutes.run(substitutes.start(), later, np.tile(np.arange(1, 201), (3, 1)).T)
    assert_allclose(found[40:, 1], expected[40:], atol=1e-9)
    assert_array_equal(found[:40], later[:40])
    assert_array_equal(found[:, ::2], later[:, ::2])


@pytest.mark.parametrize(
    "changes",
    [{"weights": np.zeros((3, 3, 1))}, {"usual_rest": [1]}, {"low": [np.nan] * 3}],
    ids=lambda changes: next(iter(changes)),
)
def test_malformed_substitutes_are_refused(case, changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        replace(case[0].substitutes, **changes)
