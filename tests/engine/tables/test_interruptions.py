"""Outages cost what they must, and give no noise away."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import kalmanlab as kl
from engine.tables.attacks import attack, r_squared
from kalmanlab.tables.bridges import USUAL_BRIDGE

pytestmark = pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")


@pytest.fixture(scope="module")
def season():
    return kl.example_table(days=200, seed=1)


def flaky(table, period, silent):
    """The CO2 sensor is silent in the last rows of each period."""
    return table.assign(co2=table["co2"].where(np.arange(len(table)) % period < period - silent))


def kept(released, truth, earlier):
    return r_squared(released["temperature"], truth["temperature"], earlier["temperature"])


def test_an_outage_does_not_show_the_noise_on_the_rows_before_it(policy, season):
    period, down = 100, 10
    broken = flaky(season, period, USUAL_BRIDGE + down)
    draws = np.array([policy.apply(broken, seed=seed)["temperature"] for seed in range(12)])
    noise = (draws - draws.mean(axis=0)).reshape(-1, period)[:, -down - 1]
    seen = draws.reshape(-1, period)

    def error(rows):
        return np.var(noise - cross_val_predict(LinearRegression(), rows, noise))

    assert error(seen[:, -down - 20 :]) >= 0.95 * error(seen[:, -down - 20 : -down])


def test_an_outage_is_as_rough_as_the_usual_noise(policy, season):
    broken = flaky(season[:3000], 300, 150)
    one, other = (policy.apply(broken, seed=seed)["temperature"] for seed in range(2))
    steps = np.diff((one - other).to_numpy().reshape(-1, 300))
    assert steps[:, 170:].std() == pytest.approx(steps[:, 50:150].std(), rel=0.1)


@pytest.mark.parametrize("rows_are_logged", [True, False])
def test_brief_outages_cost_next_to_nothing(policy, earlier, season, rows_are_logged):
    broken = flaky(season, 100, USUAL_BRIDGE + 2)
    heard = broken["co2"].notna()
    released = policy.apply(broken if rows_are_logged else broken[heard], seed=0)
    healthy = kept(policy.apply(season, seed=0)[heard], season[heard], earlier)
    assert kept(released.loc[heard], season[heard], earlier) >= healthy - 0.03


@pytest.mark.parametrize(("period", "silent"), [(30, 12), (60, 30), (120, 70)])
def test_a_flaky_sensor_keeps_the_promise(policy, earlier, later, period, silent):
    rng = np.random.default_rng(0)
    old, new = (
        policy.apply(flaky(rows, period, silent), seed=rng)[["temperature"]]
        for rows in (earlier, later)
    )
    assert attack(old, earlier["occupancy"], new, later["occupancy"]) <= 0.2
