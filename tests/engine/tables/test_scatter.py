"""Quick noise that seems to drown a secret, against attackers who know how to take it off."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfiltfilt

import kalmanlab as kl
from engine.tables.attacks import attack, r_squared, wander
from kalmanlab.tables.nuisance.scatter import without_scatter

TRAINING, ROWS = 10_000, 16_000


def lowpassed(x):
    return sosfiltfilt(butter(6, 0.04, output="sos"), x, padtype="even", padlen=500)


def hum(rng, x):
    tones = rng.uniform(0.5, 3, 12)
    y = x + 100 * np.sin(np.outer(np.arange(ROWS), tones) + tones).sum(axis=1)
    return y, lowpassed


def dither(rng, x):
    return x + 100 * np.diff(rng.normal(size=ROWS + 2), 2), lowpassed


def randomised(rng, x):
    """Most values are replaced by others from a wide range, which is not centred on the signal."""

    def plausible(y):
        return pd.Series(y).where(np.abs(y - 0.5) < 1.5).interpolate().bfill().to_numpy()

    return np.where(rng.random(ROWS) < 0.7, rng.uniform(-20, 60, ROWS), x), plausible


def log(kind, seed=0):
    rng = np.random.default_rng(seed)
    busy = np.cumsum(rng.random(ROWS) < 1 / 150) % 2.0
    y, clean = kind(rng, busy + 0.15 * wander(rng, ROWS, 50))
    return pd.DataFrame({"y": y, "busy": busy}), clean


def cleaned_attack(y, clean, busy):
    left = pd.DataFrame(clean(np.asarray(y)))
    return attack(left[:TRAINING], busy[:TRAINING], left[TRAINING:], busy[TRAINING:])


@pytest.mark.parametrize("kind", [hum, dither, randomised])
@pytest.mark.parametrize("seed", range(2))
def test_an_audit_sees_through_it(kind, seed):
    table, clean = log(kind, seed)
    told = cleaned_attack(table["y"], clean, table["busy"])
    assert told > 0.8
    assert kl.audit_series(table["y"], table["busy"]).worst > 0.85 * told


@pytest.mark.parametrize("kind", [hum, dither])
def test_a_design_hides_what_lies_under_it_and_keeps_the_rest(kind):
    table, clean = log(kind)
    policy = kl.protect_table(table[:TRAINING], sensors="y", public="y", private="busy")
    draws = [policy.apply(table, seed=seed)["y"] for seed in range(4)]
    assert np.mean([cleaned_attack(y, clean, table["busy"]) for y in draws]) <= 0.2
    assert r_squared(draws[0][TRAINING:], table["y"][TRAINING:], table["y"][:TRAINING]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_quick_swings_are_kept_although_slow_noise_can_be_only_a_sliver_of_them(seed):
    """A high-pass filter would keep nearly all, and tell nothing."""
    rng = np.random.default_rng(seed)
    busy = np.cumsum(rng.random(ROWS) < 1 / 150) % 2.0
    swings = sosfiltfilt(butter(4, 0.2, "high", output="sos"), rng.normal(size=ROWS))
    table = pd.DataFrame({"y": busy + 0.3 * wander(rng, ROWS, 100) + 3 * swings, "busy": busy})
    policy = kl.protect_table(table[:TRAINING], sensors="y", public="y", private="busy")
    draws = [policy.apply(table, seed=seed)["y"] for seed in range(4)]
    assert np.mean([cleaned_attack(y, lowpassed, table["busy"]) for y in draws]) <= 0.2
    assert r_squared(draws[0][TRAINING:], table["y"][TRAINING:], table["y"][:TRAINING]) > 0.85


@pytest.mark.parametrize("noise", [0, 1, 3])
def test_normal_noise_is_left_to_plain_means(noise):
    rng = np.random.default_rng(0)
    column = wander(rng, ROWS, 300) + noise * rng.normal(size=ROWS)
    assert not list(without_scatter(column[:, None], 1))


def test_a_missing_cell_stays_missing_and_a_calm_column_as_it_was():
    table, _ = log(hum)
    series = table.to_numpy(copy=True)
    series[100:110] = np.nan
    calm, *_ = without_scatter(series, 1)
    np.testing.assert_array_equal(np.isnan(calm), np.isnan(series))
    np.testing.assert_array_equal(calm[:, 1], series[:, 1])
