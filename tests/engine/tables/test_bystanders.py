"""Public columns that tell nothing are kept, and nothing that tells passes for one."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import attack, r_squared, wander
from engine.tables.test_nuisance import ROWS, TRAINING, switched
from kalmanlab.tables.design.adversaries import Adversary, Columns
from kalmanlab.tables.series import z_scores

NAMES = list("abcdef")


def unrelated(seed, lasting=20):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: wander(rng, ROWS, 30) for name in NAMES})
    return table.assign(busy=switched(rng, [0.0, 0, 1], lasting)), rng


def released(table, public=NAMES):
    policy = kl.protect_table(table[:TRAINING], sensors=public, public=public, private="busy")
    return policy.apply(table, seed=0)


def kept(release, table, name):
    return r_squared(release[name][TRAINING:], table[name][TRAINING:], table[name][:TRAINING])


def leaked(seen, table):
    busy = table["busy"]
    return attack(seen[:TRAINING], busy[:TRAINING], seen[TRAINING:], busy[TRAINING:], reach=3)


@pytest.mark.parametrize("seed", range(2))
def test_many_columns_that_leak_nothing_are_published_nearly_untouched(seed):
    table, _ = unrelated(seed)
    release = released(table)
    assert min(kept(release, table, name) for name in NAMES) >= 0.98


def test_they_cost_little_beside_a_column_that_leaks():
    table, _ = unrelated(2)
    table["a"] += 1.5 * table["busy"]
    release, alone = released(table), released(table, ["a"])
    assert leaked(table[["a"]], table) > 0.3
    assert max(leaked(release[["a"]], table), leaked(release, table)) <= 0.2
    assert kept(release, table, "a") >= 0.7 * kept(alone, table, "a")
    assert min(kept(release, table, name) for name in NAMES[1:]) >= 0.8


# Each changes the table, and gives what an attacker who knows how would look at.
def shared_noise(table, rng):
    """Column b tells nothing, but takes the noise off a, which tells a little."""
    table["a"] = table["b"] + 0.8 * table["busy"] + 0.1 * table["a"]
    return lambda seen: seen[["a", "b"]]


def only_a_difference(table, rng):
    table["a"] = table["b"] + 0.2 * table["busy"] + 0.03 * table["a"]
    return lambda seen: seen[["a", "b"]]


def a_little_in_each(table, rng):
    table[NAMES] = table[NAMES].add(0.55 * table["busy"], axis=0)
    return lambda seen: seen[NAMES].mean(axis=1).to_frame()


def a_hum(table, rng):
    table["a"] += 0.5 * table["busy"] * rng.normal(size=ROWS)
    return lambda seen: seen[["a"]]


@pytest.mark.parametrize("kind", [shared_noise, only_a_difference, a_little_in_each, a_hum])
def test_a_leak_that_no_one_column_shows_to_a_line_is_hidden(kind):
    table, rng = unrelated(3)
    view = kind(table, rng)
    assert leaked(view(table), table) > 0.25
    assert leaked(view(released(table)), table) <= 0.2


def adversary(table, names):
    public, private = (z_scores(table[each][:TRAINING].to_numpy()) for each in (names, ["busy"]))
    fresh, idle = np.ones(private.shape, bool), np.zeros(len(private), bool)
    columns = Columns(public, public, private, 0 * public, fresh, idle)
    found = Adversary(columns, np.array([1.0, 10, 100]))
    found.allow_for_bystanders(lambda: None)
    return found


@pytest.mark.parametrize("seed", range(8))
def test_a_slow_secret_in_a_difference_scores_about_as_high_as_that_difference(seed):
    """Cross-validation on all six often finds nothing here."""
    table, _ = unrelated(seed, lasting=60)
    table["a"] = table["b"] + 0.4 * table["busy"] + 0.2 * table["a"]
    difference = adversary(table.assign(d=table["a"] - table["b"]), ["d"]).linear(None)
    assert adversary(table, NAMES).linear(None).same_rows >= 0.8 * difference.same_rows


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_hum_is_not_lost_among_columns_that_tell_nothing(seed):
    table, rng = unrelated(seed)
    table["a"] += 0.15 * table["busy"] * rng.normal(size=ROWS)
    among, alone = (adversary(table, each).nonlinear(None, lambda: None) for each in (NAMES, ["a"]))
    assert alone.best > 0.2
    assert among.best >= 0.95 * alone.best
