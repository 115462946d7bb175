import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import kalmanlab as kl
from kalmanlab.errors import InputError
from memory import traced_memory
from support import cases, random_system

pytestmark = pytest.mark.filterwarnings("ignore::kalmanlab.DataWarning")

CASES = cases("identification")
SYSTEMS = kl.examples.identification_systems()
STABLE = SYSTEMS["stable MIMO"]
RUN = kl.simulate(STABLE, 3000, seed=0)


def assert_close(fit, system, *, markov=0.02, poles=0.005):
    comparison = kl.compare_systems(fit.system, system, count=10)
    assert fit.order == fit.system.states == system.states
    assert (comparison.markov_error or 0) < markov
    assert comparison.pole_error < poles


def with_holes(series, share, seed=0):
    return np.where(np.random.default_rng(seed).random(series.shape) < share, np.nan, series)


def test_six_systems_at_ten_thousand_samples():
    right = 0
    for case in CASES:
        system = kl.System(**case["system"])
        runs = (kl.simulate(system, 10_000, seed=seed) for seed in range(10))
        fits = [kl.identify(run.y, run.u) for run in runs]
        errors = [kl.compare_systems(fit.system, system, count=10) for fit in fits]
        assert np.median([e.markov_error for e in errors]) <= 0.005, case["name"]
        assert np.median([e.pole_error for e in errors]) <= case["pole_tolerance"], case["name"]
        assert not any(fit.warnings for fit in fits)
        right += sum(fit.order == system.states for fit in fits)
    assert right >= 58


@pytest.mark.parametrize("seed", range(6))
def test_the_noise_model_and_offsets_filter_new_data_as_well_as_the_truth(seed):
    system = random_system(seed, inputs=seed % 3)
    old, new = kl.simulate(system, 20_000, seed=1), kl.simulate(system, 3000, seed=2)
    learned = kl.identify(old.y, old.u, order=3).system
    ours, truth = (kl.kalman_filter(each, new.y, new.u) for each in (learned, system))
    assert abs(ours.loglik - truth.loglik) / 3000 < 0.01
    assert_allclose(ours.innovations.std(axis=0), 1, atol=0.05)


@pytest.mark.parametrize("name", SYSTEMS)
def test_noise_free_data_gives_the_exact_system(name):
    system = SYSTEMS[name].replace(Q=0 * SYSTEMS[name].Q, R=0 * SYSTEMS[name].R)
    run = kl.simulate(system, 1000, seed=0)
    fit = kl.identify(run.y, run.u)
    assert_close(fit, system, markov=1e-8, poles=1e-4)
    assert kl.validate(fit.system, run.y, run.u).warnings == fit.warnings == ()


def test_without_inputs():
    system = STABLE.replace(B=None, D=None)
    fit = kl.identify(kl.simulate(system, 10_000, seed=0).y)
    assert_close(fit, system, poles=0.01)
    assert (fit.system.inputs, fit.held_out_fit, fit.warnings) == (0, None, ())


def test_coloured_input_and_heavy_tails():
    run = kl.simulate(STABLE, 5000, seed=0, input_correlation=0.9, noise_dof=3)
    assert_close(kl.identify(run.y, run.u), STABLE)


def test_a_short_delay_is_a_dead_time_or_else_states():
    u = np.random.default_rng(0).normal(size=4000)
    response = lfilter([0] * 7 + [1], [1, -0.8], u)
    ys = response + 0.05 * np.random.default_rng(1).normal(size=(5, 4000))
    for given, delay in [(None, 6), (0, 0)]:
        fits = [kl.identify(y, u, delays=given) for y in ys]
        # Chance lifts one more singular value over the threshold now and then.
        assert sum(fit.order == 7 - delay for fit in fits) >= 4
        for fit in fits:
            assert (fit.delays, fit.system.states) == ((delay,), fit.order + delay)
            assert_allclose(fit.system.markov(10).ravel(), [0] * 7 + [1, 0.8, 0.64], atol=0.01)


def test_slow_poles_without_process_noise_do_not_inflate_the_order():
    system = kl.System(A=np.diag([0.99, 0.9]), B=[0.1, 0.3], C=[1, 1], Q=np.zeros((2, 2)), R=0.01)
    run = kl.simulate(system, 100_000, seed=0)
    assert_close(kl.identify(run.y, run.u), system)


def test_an_unstable_plant_under_feedback():
    plant = kl.System(A=1.1, B=1, C=1, Q=0.1, R=0.1)
    r, w, z = np.random.default_rng(0).normal(size=(3, 10_000)) * [[1], [0.1**0.5], [0.1**0.5]]
    y = lfilter([0, 1], [1, -0.5], r - 0.6 * z + w) + z
    fit = kl.identify(y, r - 0.6 * y, feedthrough=False)
    assert_close(fit, plant, markov=0.1, poles=0.02)
    assert not fit.system.D.any()
    assert any("unstable" in warning for warning in fit.warnings)


def test_too_low_an_order_keeps_what_the_input_drives():
    rng = np.random.default_rng(0)
    u, e = rng.normal(size=(2, 4000))
    y = lfilter([0, 1], [1, -0.5], u) + lfilter([0.3], [1, -0.99], e)
    assert_allclose(kl.identify(y, u, order=1).system.poles(), 0.5, atol=0.05)


def test_lists_integers_float32_and_data_frames_give_the_same_model():
    y, u = np.round(100 * RUN.y[:500, :1]), np.round(100 * RUN.u[:500])
    expected = kl.identify(y, u).system
    for convert in (np.ndarray.tolist, np.int64, np.float32, pd.DataFrame, np.asfortranarray):
        assert_allclose(kl.identify(convert(y), convert(u)).system.markov(9), expected.markov(9))
    assert kl.identify(y[:, 0], u).system == expected


@pytest.mark.parametrize("name", ["stable MIMO", "marginal MIMO"])
def test_offsets_and_units_change_neither_poles_nor_order(name):
    run = kl.simulate(SYSTEMS[name], 3000, seed=0)
    poles = kl.identify(run.y, run.u).system.poles()
    for y, u in [(run.y + 1000, run.u - 50), (run.y * [1e9, 1], run.u * [1, 1e-9])]:
        assert_allclose(kl.identify(y, u).system.poles(), poles, atol=1e-8)


def test_a_start_far_from_rest():
    run = kl.simulate(STABLE.replace(x0=np.full(6, 1e4)), 3000, seed=0)
    assert_close(kl.identify(run.y, run.u), STABLE)


def test_dt_changes_no_matrix():
    fit = kl.identify(RUN.y, RUN.u, dt=0.25)
    assert fit.system == kl.identify(RUN.y, RUN.u).system.replace(dt=0.25)
    assert fit.with_order(2).system.dt == 0.25


@pytest.mark.parametrize("name", ["stable MIMO", "double integrator"])
def test_copied_and_constant_channels_are_named_and_can_be_filtered(name):
    run = kl.simulate(SYSTEMS[name], 5000, seed=0)
    y, p = np.column_stack([run.y, run.y[:, 0], np.full(5000, 0.1)]), run.y.shape[1]
    fit = kl.identify(y, run.u)
    assert_allclose(fit.system.markov(10)[:, :p], SYSTEMS[name].markov(10), atol=0.1)
    assert fit.order == SYSTEMS[name].states
    assert f"output {p + 1}" in fit.warnings[0]
    assert f"output {p}" in fit.warnings[1]
    assert_allclose(kl.kalman_filter(fit.system, y, run.u).innovations[:, 0].std(), 1, atol=0.1)


def test_two_hundred_channels():
    system = random_system(0, outputs=190, inputs=10).replace(S=None, R=np.eye(190))
    run = kl.simulate(system, 2000, seed=0)
    assert_close(kl.identify(run.y, run.u), system, markov=0.1, poles=0.02)


def test_memory_is_flat_in_the_length():
    def peak(steps):
        run = kl.simulate(SYSTEMS["triple integrator"], steps, seed=0)
        with traced_memory() as used:
            fit = kl.identify(run.y, run.u)
        assert_close(fit, SYSTEMS["triple integrator"])
        return used.peak

    assert peak(400_000) < 1.2 * peak(20_000)


@pytest.mark.parametrize(("count", "steps"), [(3, 1000), (100, 40), (300, 14)])
def test_separate_runs_are_not_joined(count, steps):
    scattered = STABLE.replace(P0=100 * np.eye(6))
    runs = [kl.simulate(scattered, steps + seed % 3, seed=seed) for seed in range(count)]
    assert_close(kl.identify_runs((run.y, run.u) for run in runs), STABLE)


def test_a_long_gap_is_the_same_as_two_runs():
    y = RUN.y.copy()
    y[1000:1200, 0] = np.nan
    parts = kl.identify_runs([(RUN.y[rows], RUN.u[rows]) for rows in np.s_[:1000, 1200:]])
    assert_allclose(kl.identify(y, RUN.u).system.markov(20), parts.system.markov(20), atol=1e-9)


@pytest.mark.parametrize("name", ["stable MIMO", "marginal MIMO", "triple integrator"])
@pytest.mark.parametrize("input_share", [0, 0.1])
def test_scattered_gaps_are_filled_without_bias(name, input_share):
    run = kl.simulate(SYSTEMS[name], 5000, seed=0)
    y = with_holes(run.y, 0.2)
    fit = kl.identify(y, with_holes(run.u, input_share, seed=1))
    assert_close(fit, SYSTEMS[name], markov=0.03, poles=0.01)
    assert any("filled in" in warning for warning in fit.warnings)
    innovations = kl.kalman_filter(fit.system, y[:1000], run.u[:1000]).innovations
    assert_allclose(np.nanstd(innovations, axis=0), 1, atol=0.12)


def test_gaps_give_the_same_model_every_time_and_leave_the_data_alone():
    y = with_holes(RUN.y[:600], 0.1)
    before = y.copy()
    assert kl.identify(y, RUN.u[:600]).system == kl.identify(y, RUN.u[:600]).system
    assert_allclose(y, before)


def test_with_order_equals_a_fresh_fit():
    fit = kl.identify(RUN.y, RUN.u)
    assert np.sum(fit.singular_values > fit.threshold) == fit.order
    assert fit.with_order(4).system == kl.identify(RUN.y, RUN.u, order=4).system
    assert fit.with_order(4).with_order(None).system == fit.system
    assert fit.with_order(fit.max_order).order == fit.max_order
    with pytest.raises(ValueError, match=f"from 1 to {fit.max_order}"):
        fit.with_order(fit.max_order + 1)


def test_progress_rises_to_one_and_can_cancel():
    seen = []
    kl.identify(RUN.y, RUN.u, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert len(set(seen)) > 3

    def cancel(fraction):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        kl.identify(RUN.y, RUN.u, progress=cancel)


def test_the_rows_asked_for_are_enough():
    y, u = RUN.y[:, 0], RUN.u[:, 0]
    with pytest.raises(ValueError, match="y has 15 rows; expected at least 46 for order 8"):
        kl.identify(y[:15], u[:15], order=8)
    assert kl.identify(y[:46], u[:46], order=8).order == 8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": RUN.y[:500].T}, r"y has shape \(2, 500\).*time comes first"),
        ({"u": RUN.u[:500].T}, r"u has shape \(2, 500\).*time comes first"),
        ({"u": RUN.u[:-1]}, r"\(3000, 2\) and u has shape \(2999, 2\)"),
        ({"y": RUN.y * [1, np.nan]}, "y is NaN throughout channel 1"),
        ({"y": RUN.y + np.inf}, "y has inf"),
        ({"y": RUN.y * 1e200}, "change its units"),
        ({"order": 0}, "order is 0"),
        ({"order": 10**6}, "order is 1000000; expected at most"),
        ({"lags": 10**6}, "lags is 1000000"),
        ({"lags": 2, "order": 6}, "lags is 2; expected a whole number from 3"),
        ({"dt": 0}, "dt is 0"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        kl.identify(**({"y": RUN.y, "u": RUN.u} | changes))


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([], "runs is empty"),
        ([RUN.y, RUN.u], r"runs\[0\] is not a pair"),
        ([(RUN.y, RUN.u), (RUN.y, None)], r"runs\[1\] has 2 output\(s\) and 0 input"),
        ([(RUN.y[:3], RUN.u[:3])] * 2, "unbroken stretches"),
    ],
)
def test_bad_runs_are_named(runs, message):
    with pytest.raises(ValueError, match=message):
        kl.identify_runs(runs)


@pytest.mark.parametrize("seed", range(60))
def test_odd_small_data_gives_a_usable_model_or_a_message(seed):
    rng = np.random.default_rng(seed)
    steps, p, m = int(rng.choice([8, 20, 60, 300])), rng.integers(1, 4), rng.integers(0, 3)
    noise, time = rng.normal(size=steps), np.arange(steps)
    shapes = [noise, noise.cumsum(), 0 * time, time, time > 5, time == 7, 1.1**time, np.sin(time)]
    data = np.column_stack(
        [shapes[k] * 10.0 ** rng.integers(-6, 7) for k in rng.integers(8, size=p + m)]
    )
    data = with_holes(data, rng.choice([0, 0, 0.05, 0.4]), seed)
    try:
        fit = kl.identify(
            data[:, :p], data[:, p:], order=rng.choice([None, 1, 3]), refine=seed < 20
        )
    except ValueError as error:
        assert type(error) is InputError  # noqa: PT017
        assert str(error).startswith(("y ", "u "))  # noqa: PT017
    else:
        assert np.isfinite(fit.singular_values).all()
        assert np.isfinite(fit.bands(3, draws=10, seed=0).upper).all()


def test_feedthrough_is_dropped_only_where_white_input_shows_none():
    def fitted(D, correlation=0.0, **options):
        system = kl.System(A=0.8, B=1, C=1, D=D, Q=0.01, R=0.01)
        run = kl.simulate(system, 4000, seed=0, input_correlation=correlation)
        return kl.identify(run.y, run.u, **options)

    assert fitted(0).system.D == 0 < fitted(0).bands(1, draws=10).upper
    assert_allclose(fitted(0.02).system.D, 0.02, atol=0.008)
    assert fitted(0, 0.8).system.D != 0
    assert fitted(0, feedthrough=True).system.D != 0


def test_a_learned_system_can_be_protected():
    learned = kl.identify(RUN.y, RUN.u).system
    public, private = learned.C[:1], learned.C[1:]
    release = kl.protect(learned, public=public, private=private, floor=0.2, attacker="filter")
    assert release.private_variance >= 0.2 * (1 - 1e-6)
    assert release.public_variance <= 1.01 * release.bound
