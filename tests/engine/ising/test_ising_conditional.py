import itertools
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.stats import chisquare

from kalmanlab import ising
from kalmanlab.ising.conditional import histograms


def triple(x):
    return x[:, :3].prod(axis=1).mean()


@pytest.mark.parametrize(("n", "count"), [(1, 3), (2, 4), (3, 5), (4, 4)])
def test_the_law_given_the_statistic_is_the_same_under_every_model(n, count):
    states = np.array(list(itertools.product([1, -1], repeat=n)))[:, ::-1]
    sequences = np.array(list(itertools.product(range(2**n), repeat=count)))
    x = states[sequences]
    keys = np.hstack([x.sum(axis=1), (x.mT @ x).reshape(len(x), -1)])
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key.tobytes()].append(index)
    rng = np.random.default_rng(0)
    models = [(np.triu(rng.normal(size=(n, n)), 1), rng.normal(size=n)) for _ in range(3)]

    for members in sorted(groups.values(), key=len)[-40:]:
        counts, probabilities = histograms(ising.statistic(x[members[0]]))
        ours = dict(zip(map(tuple, counts), probabilities, strict=True))
        for J, h in models:
            weights = np.exp((((states @ J) + h) * states).sum(axis=1))[sequences[members]].prod(1)
            law = Counter()
            for sequence, weight in zip(sequences[members], weights / weights.sum(), strict=True):
                law[tuple(np.bincount(sequence, minlength=2**n))] += weight
            assert ours == pytest.approx(dict(law), abs=1e-12)


def test_redrawn_samples_are_uniform_over_those_with_the_statistic():
    T = ising.statistic([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    rng = np.random.default_rng(0)
    seen = Counter(ising.redraw(T, seed=rng).tobytes() for _ in range(700))
    assert len(seen) == 2 * 24
    assert chisquare(list(seen.values())).pvalue > 1e-3


@pytest.mark.parametrize(("n", "count"), [(3, 100_000), (4, 40), (5, 14), (8, 5)])
def test_a_redrawn_sample_keeps_the_statistic(n, count):
    x = ising.sample(0.1 * (1 - np.eye(n)), 0.1, count, seed=0)
    redrawn = ising.redraw(ising.statistic(x), seed=1)
    assert ising.statistic(redrawn) == ising.statistic(x)
    assert not np.array_equal(redrawn, x)


@pytest.mark.parametrize(("n", "message"), [(5, "too many histograms"), (16, "at most 8")])
def test_what_cannot_be_listed_is_refused(n, message):
    with pytest.raises(ValueError, match=message):
        ising.redraw(ising.statistic(ising.sample(np.zeros((n, n)), 0, 1000, seed=0)))


def test_averaging_keeps_the_mean_and_cuts_the_error():
    samples = ising.sample(np.zeros((3, 3)), 0.3, 200 * 40, seed=0).reshape(200, 40, 3)
    truth = np.tanh(0.3) ** 3
    raw = np.array([triple(x) for x in samples]) - truth
    averaged = np.array([ising.rao_blackwell(triple, ising.statistic(x)) for x in samples]) - truth
    assert abs(averaged.mean()) < 4 * averaged.std() / np.sqrt(200)
    assert np.mean(averaged**2) < 0.5 * np.mean(raw**2)


def test_an_estimator_that_reads_the_order_needs_draws():
    x = ising.sample(np.zeros((3, 3)), 0.3, 30, seed=0)
    T = ising.statistic(x)
    with pytest.raises(ValueError, match="depends on the order"):
        ising.rao_blackwell(lambda x: x[0], T, seed=0)
    average = ising.rao_blackwell(lambda x: x[0], T, draws=4000, seed=0)
    np.testing.assert_allclose(average, x.mean(axis=0), atol=0.06)
