import numpy as np
import pytest
from numpy.testing import assert_allclose

import kalmanlab as kl
from kalmanlab.identification.markov import METHODS

SYSTEMS = kl.examples.identification_systems()
STABLE = SYSTEMS["stable MIMO"]
QUICK = kl.System(A=[[0.5, 0.2], [-0.3, 0.4]], B=np.eye(2), C=[[1, 0], [1, 2]], D=[[0, 1], [0, 0]])


def error(system, y, u, method):
    truth = system.markov(10)
    estimate = kl.estimate_markov(y, u, count=10, method=method)
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def median_errors(system, steps, methods):
    runs = [kl.simulate(system, steps, seed=seed) for seed in range(10)]
    return [np.median([error(system, r.y, r.u, method) for r in runs]) for method in methods]


@pytest.mark.parametrize("name", SYSTEMS)
def test_accuracy_at_ten_thousand_samples(name):
    arx, stabilized, convex = median_errors(SYSTEMS[name], 10_000, ["arx", "stabilized", "convex"])
    assert arx <= 0.006
    assert stabilized <= 0.06
    assert convex <= 0.15


@pytest.mark.parametrize("name", SYSTEMS)
def test_plain_moments_converge_only_on_the_stable_system(name):
    (short,), (long,) = (median_errors(SYSTEMS[name], T, ["moments"]) for T in (500, 20_000))
    if name == "stable MIMO":
        assert long < short / 3
    else:
        assert long > 0.2


def test_least_squares_equals_one_big_regression():
    run = kl.simulate(QUICK, 2500, seed=0)
    table = np.hstack([run.u[4 - k : 2500 - k] for k in range(5)] + [np.ones((2496, 1))])
    expected = np.linalg.lstsq(table, run.y[4:])[0][:-1].reshape(5, 2, 2).mT
    assert_allclose(kl.estimate_markov(run.y, run.u, count=5, method="least_squares"), expected)


def test_arx_equals_one_big_regression():
    run = kl.simulate(QUICK, 2500, seed=0)
    table = np.hstack([run.u[1:], run.u[:-1], run.y[:-1], np.ones((2499, 1))])
    D, B, A = np.linalg.lstsq(table, run.y[1:])[0][:-1].reshape(3, 2, 2).mT
    expected = [D, B + A @ D, A @ (B + A @ D)]
    assert_allclose(kl.estimate_markov(run.y, run.u, count=3, lags=1), expected)


@pytest.mark.parametrize("method", METHODS)
def test_units_and_offsets_do_not_matter(method):
    run = kl.simulate(QUICK, 2000, seed=1)
    plain = kl.estimate_markov(run.y, run.u, count=4, method=method)
    y_unit, u_unit = np.array([1e6, 1e-3]), np.array([1e-4, 10])
    moved = kl.estimate_markov(
        (run.y + 1000) * y_unit, (run.u - 5) * u_unit, count=4, method=method
    )
    assert_allclose(moved / y_unit[:, None] * u_unit, plain, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_gaps_copies_and_constant_outputs_are_harmless(method):
    run = kl.simulate(QUICK, 6000, seed=2)
    y, u = np.column_stack([run.y, run.y[:, 0], np.full(6000, 0.1)]), run.u.copy()
    y[1000:1100, 1] = u[3000:3005] = np.nan
    truth = QUICK.markov(3)
    expected = np.concatenate([truth, truth[:, :1], 0 * truth[:, :1]], axis=1)
    assert_allclose(kl.estimate_markov(y, u, count=3, method=method), expected, atol=0.25)


@pytest.mark.parametrize("method", ["moments", "stabilized", "convex"])
def test_coloured_input_defeats_the_moment_methods_with_a_warning(method):
    run = kl.simulate(STABLE, 5000, seed=0, input_correlation=0.8)
    with pytest.warns(kl.DataWarning, match="coloured"):
        assert error(STABLE, run.y, run.u, method) > 0.5


@pytest.mark.filterwarnings("error")
def test_arx_takes_coloured_input_and_white_input_draws_no_warning():
    run = kl.simulate(STABLE, 5000, seed=0, input_correlation=0.8)
    assert error(STABLE, run.y, run.u, "arx") < 0.02
    for seed in range(20):
        run = kl.simulate(QUICK, 100, seed=seed)
        kl.estimate_markov(run.y, run.u, count=3, method="moments")


@pytest.mark.filterwarnings("ignore:The input is coloured")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("u", [np.ones(600), np.sin(0.3 * np.arange(600))], ids=["flat", "sine"])
def test_a_poor_input_draws_a_warning(method, u):
    y = kl.simulate(kl.System(A=0.5, B=1, C=1), 600, u, seed=0).y
    with pytest.warns(kl.DataWarning, match="does not excite"):
        assert np.isfinite(kl.estimate_markov(y, u, count=5, method=method)).all()


@pytest.mark.parametrize("method", METHODS)
def test_too_few_rows_are_refused(method):
    with pytest.raises(ValueError, match=r"y has 6 rows; expected at least \d+"):
        kl.estimate_markov(np.arange(6), np.arange(6) % 2, count=10, method=method)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "arxx"}, "'arx', 'moments', 'least_squares', 'stabilized', 'convex'"),
        ({"count": 0}, "count is 0"),
        ({"u": None}, "u is missing"),
        ({"method": "moments", "lags": 3}, "lags is 3"),
        ({"method": "least_squares", "count": 10**6}, "count is 1000000"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    run = kl.simulate(QUICK, 200, seed=0)
    with pytest.raises(ValueError, match=message):
        kl.estimate_markov(**({"y": run.y, "u": run.u, "count": 3} | changes))


@pytest.mark.parametrize("name", SYSTEMS)
def test_cayley_hamilton_removes_the_state_exactly(name):
    system = SYSTEMS[name]
    free = system.replace(B=None, D=None, Q=0 * system.Q, R=0 * system.R, x0=np.ones(system.states))
    result = kl.cayley_hamilton(system, kl.simulate(free, 60).y, horizon=5)
    assert np.isnan(result.series[: 5 + system.states]).all()
    assert_allclose(result.series[5 + system.states :], 0, atol=1e-8)


@pytest.mark.parametrize("method", ["stabilized", "convex"])
def test_the_stabilised_series_stays_bounded_and_follows_from_alpha(method):
    system = SYSTEMS["marginal MIMO"]
    y = kl.simulate(system, 20_000, seed=0).y
    result = kl.stabilize(y, horizon=3, method=method, lags=4)
    assert_allclose(result.series[99], y[99] - np.einsum("jab,jb->a", result.alpha, y[95:91:-1]))
    assert result.series[-5000:].std() < 1.3 * result.series[7:1000].std() < y.std() / 5


def test_learned_alpha_beats_cayley_hamilton_in_variance():
    system = SYSTEMS["triple integrator"].replace(R=100)
    y = kl.simulate(system, 5000, seed=0).y
    learned, exact = kl.stabilize(y, horizon=4), kl.cayley_hamilton(system, y, horizon=4)
    assert np.nanstd(learned.series) < np.nanstd(exact.series) / 2
