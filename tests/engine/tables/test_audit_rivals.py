import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from kalmanlab.tables.audit.figures import Errors
from kalmanlab.tables.audit.gaussian_mechanism import gaussian_epsilon
from kalmanlab.tables.audit.rivals import RivalComparison
from kalmanlab.tables.audit.wording import on_rivals


def delta_at(epsilon, ratio):
    """By definition: the mass by which one output's density exceeds exp(ε) times the other's."""

    def excess(x):
        return norm.pdf(x, ratio) - np.exp(epsilon + norm.logpdf(x))

    return quad(excess, start := epsilon / ratio + ratio / 2, start + 40, epsabs=0)[0]


@pytest.mark.parametrize("ratio", [0.01, 0.2, 1, 7, 60])
def test_epsilon_meets_the_definition_of_differential_privacy(ratio):
    assert delta_at(gaussian_epsilon(ratio, 1e-6), ratio) == pytest.approx(1e-6, rel=1e-5)


def test_epsilon_is_below_the_classical_bound_and_has_its_limits():
    assert 0.3 < gaussian_epsilon(0.1, 1e-6) < 0.1 * np.sqrt(2 * np.log(1.25e6))
    assert [gaussian_epsilon(ratio, 1e-6) for ratio in (0, 1e-9, np.inf)] == [0, 0, np.inf]


def rivals_of(public, secret, *, leak, accuracy, dated=True):
    """Against an attacker who can only scale the first column, so that leaks have a closed form."""
    truth = np.split(public, 2)
    comparison = RivalComparison(
        truth,
        np.split(300.0 * np.arange(len(public)), 2) if dated else None,
        lambda seen, *_: np.corrcoef(np.vstack(seen)[:, 0], secret)[0, 1] ** 2,
        lambda guess: {
            k: Errors.of(guess[:, k], np.nanmean(truth[0][:, k]), truth[1][:, k])
            for k in range(public.shape[1])
        },
    )
    found = comparison.rivals(leak, accuracy, np.random.default_rng(0), (seen := []).append)
    assert (seen, seen[-1]) == (sorted(seen), 1)
    return {rival.name: rival for rival in found}


def test_noise_is_set_to_the_leak_and_its_epsilon_follows_from_the_clipping():
    public = 20 + np.random.default_rng(1).normal(size=(11_520, 2)) * [2, 50]
    rivals = rivals_of(public, public[:, 0], leak=0.2, accuracy=0.5)
    for rival in (rivals["white noise"], private := rivals["differential privacy"]):
        # A leak of 1 / (1 + s²) needs s = 2, and the steps of noise are 15% apart.
        assert rival.noise[0] == pytest.approx(2 * 2.15, rel=0.1)
        assert 0.15 < rival.leak <= 0.2
        assert rival.accuracy == pytest.approx(rival.leak, abs=0.03)
        assert not rival.wins
    assert private.clipped[0] == pytest.approx(norm.interval(0.99, 20, 2), abs=0.4)
    ratio = np.hypot(*(np.ptp(private.clipped[k]) / private.noise[k] for k in (0, 1)))
    guarantee = private.guarantee
    assert (guarantee.rows, guarantee.span) == (288, "a day")
    assert delta_at(guarantee.epsilon, ratio) == pytest.approx(guarantee.delta, rel=1e-5)
    assert delta_at(guarantee.epsilon_over, ratio * 288**0.5) == pytest.approx(1e-6, rel=1e-5)
    words = " ".join(on_rivals(list(rivals.values()), 0.5))
    assert "no simpler method" in words
    assert "neighbouring tables differ in one row's public values" in words


def test_hourly_means_win_when_the_secret_is_quick_and_the_rest_slow():
    rng = np.random.default_rng(2)
    secret = rng.normal(size=5760)
    public = (np.repeat(rng.normal(size=480), 12) + 0.6 * secret)[:, None]
    rivals = rivals_of(public, secret, leak=0.05, accuracy=0.6)
    series = pd.Series(public[:, 0], pd.date_range("2025", periods=5760, freq="5min"))
    for name, period in [("hourly means", "h"), ("daily means", "D")]:
        error = (series - series.resample(period).transform("mean"))[2880:]
        assert rivals[name].public[0].rms == pytest.approx(np.sqrt(np.mean(error**2)))
    assert [name for name in rivals if rivals[name].wins] == ["hourly means"]
    assert "a simpler method wins: hourly means" in next(on_rivals(list(rivals.values()), 0.6))


def test_accurate_means_that_leak_too_much_do_not_win_and_are_given_noise():
    slow = np.repeat(np.random.default_rng(3).normal(size=400), 60)
    rivals = rivals_of(slow[:, None], slow, leak=0.2, accuracy=0.6, dated=False)
    plain, noisy = rivals["means of 60 rows"], rivals["means of 60 rows with noise"]
    assert (plain.accuracy, plain.reaches, plain.wins) == (pytest.approx(1), False, False)
    assert noisy.reaches
    assert noisy.accuracy < 0.35


def test_where_nothing_leaks_no_noise_is_added_and_none_guarantees_nothing():
    public, secret = np.random.default_rng(4).normal(size=(2, 4000))
    public[::50] = np.nan
    rivals = rivals_of(public[:, None], secret, leak=0, accuracy=1)
    assert rivals["white noise"].accuracy == pytest.approx(1, abs=1e-4)
    assert rivals["differential privacy"].guarantee.epsilon == np.inf
    assert not any(rival.wins for rival in rivals.values())


@pytest.mark.parametrize(
    ("rows", "expected"), [(400, (288, "a day")), (200, (200, "the held-out block"))]
)
def test_a_days_epsilon_covers_a_whole_day_wherever_the_rows_begin(rows, expected):
    public = np.random.default_rng(0).normal(size=(2, rows, 1))
    from_evening = 60_000 + 300.0 * np.arange(rows)
    comparison = RivalComparison([*public], [from_evening] * 2, None, None)
    assert comparison._span() == expected
