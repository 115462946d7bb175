import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kalmanlab.tables.audit.attackers import attack
from kalmanlab.tables.audit.secret import Secret
from support import recording


def attack_on(seen, truth, trees=True):
    secret = Secret.in_later_block(*np.split(truth, [5000]))
    return attack(secret, np.split(seen.reshape(len(seen), -1), [5000]), trees=trees)


def peer(model, seen, truth, split=5000, reach=60):
    """The R² of a regression on every lag, which also learns from half of the later rows."""
    lags = np.vstack(
        [
            np.lib.stride_tricks.sliding_window_view(np.pad(block, reach, "edge"), 2 * reach + 1)
            for block in np.split((seen - seen.mean()) / seen.std(), [split])
        ]
    )
    later, missed, blind = np.arange(split, len(seen)), 0, 0
    quarters = np.array_split(later, 4)
    for hidden in (np.concatenate(quarters[::2]), np.concatenate(quarters[1::2])):
        known = np.setdiff1d(np.arange(len(seen)), hidden)
        guess = model.fit(lags[known], truth[known]).predict(lags[hidden])
        missed += np.sum((guess - truth[hidden]) ** 2)
        blind += np.sum((truth[known].mean() - truth[hidden]) ** 2)
    return 1 - missed / blind


def test_the_linear_attacker_looks_both_ways_and_beats_ridge_on_every_lag():
    seen, noise = np.random.default_rng(0).normal(size=(2, 8000))
    truth = np.roll(seen, 57) + np.roll(seen, -60) + noise
    linear = attack_on(seen, truth, trees=False).linear
    # Two thirds, less what lies past the ends of 3,000 rows and the cost of fitting 59 weights.
    assert linear == pytest.approx(2 / 3 - 117 / 3000 / 3 - 59 / 6500 / 3, abs=0.03)
    true_lags = FunctionTransformer(lambda lags: lags[:, [60 - 57, 60 + 60]])
    knowing = peer(make_pipeline(true_lags, Ridge()), seen, truth)
    assert peer(Ridge(), seen, truth) <= linear <= knowing


def test_the_trees_find_what_no_line_can_and_match_boosting_on_every_lag():
    seen, noise = np.random.default_rng(1).normal(size=(2, 8000))
    truth = np.abs(np.roll(seen, -1)) + 0.3 * noise
    found = attack_on(seen, truth)
    assert found.linear < 0.02
    boosting = HistGradientBoostingRegressor(max_iter=40)
    assert found.nonlinear > peer(boosting, seen, truth, reach=5) - 0.02 > 0.7


def test_the_trees_notice_a_change_in_roughness():
    rng = np.random.default_rng(2)
    occupied = np.repeat(rng.integers(2, size=80), 100)
    assert attack_on(rng.normal(size=8000) * (1 + occupied), occupied).nonlinear > 0.8


def test_a_slow_secret_is_averaged_out_of_white_noise_nearly_as_a_wiener_filter_would():
    rng = np.random.default_rng(3)
    keep, noise = 0.995, 5.0
    truth = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=40_000))
    spectrum = (1 - keep**2) / np.abs(1 - keep * np.exp(2j * np.pi * np.fft.fftfreq(40_000))) ** 2
    seen = truth + noise * rng.normal(size=40_000)
    best = np.fft.ifft(np.fft.fft(seen) * spectrum / (spectrum + noise**2)).real
    error = np.sqrt(np.mean((best - truth)[5000:] ** 2))
    assert attack_on(seen, truth, trees=False).errors.rms == pytest.approx(error, rel=0.08)


def test_a_leak_that_begins_in_the_later_block_is_found():
    seen, other = np.random.default_rng(4).normal(size=(2, 8000))
    found = attack_on(seen, np.r_[other[:5000], seen[5000:]], trees=False)
    assert found.best > 0.9
    assert "half of the later" in found.attacker


def test_attackers_learn_nothing_from_noise_and_are_repeatable():
    seen, truth = np.random.default_rng(5).normal(size=(2, 8000))
    one, other = attack_on(seen, truth), attack_on(seen, truth)
    assert vars(one.errors) == vars(other.errors)
    assert one.best < 0.01


def test_a_shift_in_the_secrets_mean_is_not_blamed_on_the_release():
    seen, truth = np.random.default_rng(6).normal(size=(2, 8000))
    assert attack_on(seen, truth + 3 * (np.arange(8000) >= 5000), trees=False).best < 0.02


@pytest.mark.parametrize("wild", [-9999, 3.4e38])
def test_a_wild_cell_does_not_blind_the_attackers(wild):
    seen, noise = np.random.default_rng(7).normal(size=(2, 8000))
    truth = seen + noise
    seen[[100, 6000]] = wild
    assert attack_on(seen, truth, trees=False).best == pytest.approx(0.5, abs=0.04)


def test_which_cells_are_missing_is_evidence():
    rng = np.random.default_rng(8)
    away = rng.random(8000) < 0.3
    seen = np.where(away, np.nan, rng.normal(size=8000))
    assert attack_on(seen, away.astype(float), trees=False).best > 0.99


def test_the_one_telling_channel_of_many_is_kept():
    seen = np.random.default_rng(9).normal(size=(8000, 30))
    assert attack_on(seen, 5 + seen[:, 23], trees=False).best > 0.99


def test_on_the_office_the_attackers_beat_ridge_on_every_lag():
    parts = [pd.read_csv(recording(f"occupancy/data{name}.txt")) for name in ("training", "test")]
    secret = Secret.in_later_block(*(part["Occupancy"].to_numpy(float) for part in parts))
    found = attack(secret, [part[["Temperature"]].to_numpy() for part in parts])
    seen, truth = pd.concat(parts)[["Temperature", "Occupancy"]].to_numpy().T
    assert found.best > peer(Ridge(), seen, truth, split=len(parts[0])) > 0.5
