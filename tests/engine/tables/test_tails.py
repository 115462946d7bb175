"""Bursts that trail off, and so are no wild cells, but hold most of a column's variance."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.doubts import DataWarning
from kalmanlab.tables.design.linear_attack import LinearScores
from kalmanlab.tables.design.trials import Trials
from kalmanlab.tables.tails import unlike_its_ranks, with_clipped, with_ranks, worst_of_each

ROLES = {"sensors": "power", "public": "power", "private": "q"}
FAR_VALUES = "A few far values hold much of the variance of 'q'"


@pytest.fixture
def blocks():
    rng = np.random.default_rng(0)
    q = wander(rng, 12_000, 5)
    table = pd.DataFrame({"power": q + 0.5 * wander(rng, len(q), 5), "q": q})
    return table[:6000], table[6000:]


def with_bursts(table, column, count):
    """Evenly spread, in 2% of the rows."""
    rng, values, rows = np.random.default_rng(1), table[column].to_numpy(copy=True), 120 // count
    for stretch in np.array_split(values, count):
        stretch[100 : 100 + rows] += 20 * np.abs(wander(rng, rows, 3))
    return table.assign(**{column: values})


@pytest.mark.filterwarnings("ignore:The log is too short")
@pytest.mark.parametrize("count", [1, 3, 12])
def test_bursts_in_the_secret_leave_its_ordinary_values_hidden(blocks, count):
    policy = kl.protect_table(with_bursts(blocks[0], "q", count), **ROLES)
    kept, leaked = np.mean([measure(policy, *blocks, seed=seed) for seed in range(4)], axis=0)
    assert leaked <= 0.2
    assert kept > 0.1
    assert policy.promised_public["power"] == pytest.approx(kept, abs=0.05)


def test_each_secret_keeps_its_own_promise_beside_one_with_bursts(blocks):
    other = wander(np.random.default_rng(2), 6000, 5)
    training = with_bursts(blocks[0], "q", 12).assign(other=other)
    policy = kl.protect_table(training, **ROLES | {"private": ["q", "other"]}).redesign(0)
    # The power shares 1 / (1 + 0.5²) of the ordinary q, and nothing of the other.
    assert policy.promised_private["q"] == pytest.approx(0.8, abs=0.1)
    assert policy.promised_private["other"] < 0.1


def test_bursts_in_a_release_do_not_blind_the_linear_trial(blocks):
    trials = Trials(blocks[0][["q"]].to_numpy(), np.array([1.0, 3]))
    bursts = with_bursts(blocks[0], "power", 12)[["power"]].to_numpy()
    assert np.corrcoef(bursts[:, 0], blocks[0]["q"])[0, 1] ** 2 < 0.2
    (scores,) = trials.linear(bursts, np.zeros((1, 1, 2)), np.ones((1, 1), bool))
    assert LinearScores(*scores).same_rows > 0.65


def test_an_accuracy_that_comes_from_two_spells_is_named(blocks):
    with pytest.warns(DataWarning, match="for 'power' comes from a few spells"):
        policy = kl.protect_table(with_bursts(blocks[0], "power", 2), **ROLES)
    assert measure(policy, *blocks)[0] < policy.promised_public["power"] - 0.5
    assert not kl.protect_table(blocks[0], **ROLES).warnings


def test_bursts_in_the_secret_do_not_blind_an_audit_of_a_series(blocks):
    power, q = blocks[1]["power"], with_bursts(blocks[1], "q", 12)["q"]
    assert power.corr(q) ** 2 < 0.2
    audit, plain = (kl.audit_series(power, secret) for secret in (q, blocks[1]["q"]))
    assert audit.worst == pytest.approx(power.corr(q, method="spearman") ** 2, abs=0.05)
    # Evenly spread percentiles have a deviation of 100 / √12.
    assert "guessing the mean is off by 29 percentile points" in str(audit)
    assert FAR_VALUES in str(audit)
    assert "ranks" not in str(plain)


def test_bursts_in_the_secret_do_not_let_a_raw_column_pass_an_audit(blocks):
    raw, shares = kl.protect_table(blocks[0], **ROLES, hide=0), []
    later = with_bursts(blocks[1], "q", 12)
    audit = kl.audit_table(raw, blocks[0], later, rivals=False, progress=shares.append)
    exposure = audit.private["q"]
    assert min(audit.worst, exposure.public_alone.best, exposure.all_sensors.best) > 0.65
    assert FAR_VALUES in str(audit)
    assert shares == sorted(shares)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_only_heavy_tails_are_unlike_their_ranks(unit):
    x = np.random.default_rng(0).normal(size=5000)
    columns = [x, x > 0, x > 2.5, 0 * x, np.exp(2 * x)]
    assert [unlike_its_ranks(unit * each * 1.0) for each in columns] == [False] * 4 + [True]


def test_plain_columns_add_no_work():
    plain = np.random.default_rng(0).normal(size=(5000, 2))
    columns, owners = with_ranks(plain)
    assert columns.shape == plain.shape
    assert np.array_equal(worst_of_each(leak := np.arange(6).reshape(2, 3), owners), leak)
    assert len(with_clipped(plain, np.arange(5000))) == 1
