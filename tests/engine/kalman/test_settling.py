"""A settled covariance is worked out and held once, and nothing else changes."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

import kalmanlab as kl
from kalmanlab.kalman import covariances, passes
from memory import traced_memory
from support import random_system

ESTIMATORS = [kl.kalman_filter, kl.kalman_smoother]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("noises", [80, 1])
def test_eighty_states_take_little_more_than_their_means(estimator, noises):
    system = random_system(0, states=80, outputs=4, inputs=0).replace(S=None)
    G = np.random.default_rng(0).normal(size=(80, noises))
    system = system.replace(Q=G @ G.T)
    y = kl.simulate(system, 100_000, seed=0).y
    estimator(system, y[:2])
    with traced_memory() as used:
        estimate = estimator(system, y)
        last, variances = estimate.cov[-1], np.diagonal(estimate.cov, axis1=1, axis2=2)
    assert used.peak < 4 * estimate.mean.nbytes
    P = linalg.solve_discrete_are(system.A.T, system.C.T, system.Q, system.R)
    gain = np.linalg.solve(system.C @ P @ system.C.T + system.R, system.C @ P).T
    assert_allclose(last, P - gain @ system.C @ P, atol=1e-8)
    assert estimate.cov.shape == (*variances.shape, 80) == (100_000, 80, 80)
    assert "(100000, 80, 80)" in repr(estimate) + estimate._repr_html_()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("seed", range(12))
def test_settling_changes_no_result(estimator, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 20), rng.integers(1, 10)
    system = random_system(seed, states=n, outputs=p)
    G = rng.normal(size=(n, rng.integers(1, n + 1)))
    system = system.replace(Q=G @ G.T, S=None) if seed % 2 else system
    run = kl.simulate(system, 2500, seed=seed)
    y = run.y.copy()
    y[700:1300, 0] = y[1900] = np.nan
    system = system.replace(P0=np.inf) if seed % 3 == 0 else system
    monkeypatch.setattr(passes, "_COST_OF_SETTLING", np.inf)
    stepwise = estimator(system, y, run.u)
    monkeypatch.setattr(passes, "_COST_OF_SETTLING", 0)
    monkeypatch.setattr(covariances, "_MOST_PLAIN_BYTES", 0)
    settled = estimator(system, y, run.u)
    for name in ("mean", "cov", "innovations", "loglik"):
        assert_allclose(getattr(settled, name), getattr(stepwise, name), rtol=1e-9, atol=1e-9)
    assert_array_equal(
        settled.cov[1250 if estimator is kl.kalman_filter else 1000], settled.cov[1000]
    )


@pytest.mark.parametrize(
    "read",
    [
        lambda cov: cov[-1],
        lambda cov: cov[5, 1, 2],
        lambda cov: cov[:, 0, 1],
        lambda cov: cov[10:4000:7, :2],
        lambda cov: cov[..., [0, 2], [0, 2]],
        lambda cov: cov[np.arange(len(cov)) % 9 == 0, None],
        lambda cov: cov.diagonal(0, 1, 2),
        lambda cov: np.diagonal(cov, axis1=-2, axis2=-1),
        lambda cov: np.trace(cov, axis1=1, axis2=2),
        lambda cov: np.einsum("tii->t", cov),
        lambda cov: np.concatenate([cov, cov]),
        lambda cov: np.linalg.eigvalsh(cov),
        lambda cov: np.eye(3) @ (2 * cov - cov.mT),
        lambda cov: cov.mean(axis=0),
        lambda cov: [len(cov), cov.size, cov.ndim, *np.shape(cov)],
        lambda cov: list(cov),
        lambda cov: pickle.loads(pickle.dumps(cov))[3],
    ],
)
def test_covariances_held_once_read_like_the_array(read, monkeypatch):
    system, y = random_system(0, inputs=0), np.zeros((9000, 2))
    plain = kl.kalman_smoother(system, y).cov
    monkeypatch.setattr(covariances, "_MOST_PLAIN_BYTES", 0)
    compact = kl.kalman_smoother(system, y).cov
    assert isinstance(plain, np.ndarray)
    assert not isinstance(compact, np.ndarray)
    assert_allclose(read(compact), read(plain), rtol=1e-13)


def test_a_variance_that_never_settles_follows_its_closed_form():
    system = kl.System(A=np.diag([0.9, 1]), C=np.eye(2), Q=np.diag([1, 0]))
    variance = kl.kalman_filter(system, np.zeros((100_000, 2))).cov[:, 1, 1]
    assert_allclose(variance, 1 / np.arange(2, 100_002), rtol=1e-9)


def test_a_tiny_variance_that_grows_is_not_taken_for_settled():
    system = kl.System(
        A=np.diag([0.5, 1.002]), C=np.eye(2), Q=np.diag([1, 0]), P0=1e-30 * np.eye(2)
    )
    cov = kl.kalman_filter(system, np.zeros((40_000, 2))).cov
    assert cov[-1, 1, 1] == pytest.approx(1 - 1.002**-2)
