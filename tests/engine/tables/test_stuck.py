"""A sensor that froze in the training rows must not make the leak look small."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import measure, wander
from kalmanlab.doubts import DataWarning
from kalmanlab.tables.training.stuck import stuck_cells

ROLES = {"sensors": "heat", "public": "heat", "private": "q"}
ROWS = 8000
FILLS = {
    "stuck": pd.Series.ffill,
    "line": pd.Series.interpolate,
    "zero": lambda column: column.fillna(0),
}


def log(seed):
    rng = np.random.default_rng(seed)
    q = wander(rng, ROWS, 5)
    return pd.DataFrame({"heat": 20 + q + 0.5 * wander(rng, ROWS, 5), "q": q})


def during(*spans):
    rows = np.arange(ROWS)
    return np.any([(start <= rows) & (rows < stop) for start, stop in spans], axis=0)


@pytest.mark.parametrize("fill", FILLS)
def test_a_filled_outage_is_named_and_the_promise_is_kept(fill):
    earlier, later = log(0), log(1)
    faulty = earlier.assign(heat=FILLS[fill](earlier["heat"].mask(during((2000, 5000)))))
    with pytest.warns(DataWarning, match=r"'heat' is stuck.* rows 200[01] to 500[01]\. The fit"):
        policy = kl.protect_table(faulty, **ROLES)
    kept, leaked = np.mean([measure(policy, earlier, later, seed=k) for k in range(4)], axis=0)
    assert leaked <= 0.2
    assert kept == pytest.approx(policy.promised_public["heat"], abs=0.05)
    with pytest.warns(DataWarning) as caught:
        policy.apply(later.assign(heat=later["heat"].mask(during((100, 200))).ffill()))
    assert "'heat' is stuck" in str(caught[0].message)


def test_many_outages_may_be_a_routine_but_do_not_hide_the_leak():
    earlier, later = log(0), log(1)
    faulty = earlier.assign(heat=earlier["heat"].mask(earlier.index % 800 > 400).ffill())
    policy = kl.protect_table(faulty, **ROLES)
    assert not policy.notes
    assert np.mean([measure(policy, earlier, later, seed=k)[1] for k in range(4)]) <= 0.2


@pytest.mark.parametrize("days", [3, 7, 14, 21, 56])
def test_columns_that_idle_at_night_and_on_weekends_are_not_stuck(days):
    day, hour = np.divmod(np.arange(288 * days) / 12, 24)
    flow = 1 + np.random.default_rng(0).random(len(hour))
    sun, work = (hour > 6) & (hour < 18), (hour > 9) & (hour < 17) & (day % 7 < 5)
    for column in (np.cumsum(sun * flow), np.cumsum(work * flow), work * (flow - 1.5)):
        assert not stuck_cells(column).any()


@pytest.mark.filterwarnings("ignore:The log is too short", "ignore:No useful release")
def test_a_shutdown_that_is_the_secret_stays_in_the_fit():
    away = during((2000, 5000))
    table = log(0).assign(q=away, heat=log(0)["heat"].mask(away, 0))
    with pytest.warns(DataWarning, match="That goes with 'q', so the fit believes it"):
        policy = kl.protect_table(table, **ROLES, hide=0)
    assert policy.promised_private["q"] > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_stretches_are_found_in_any_units_and_between_empty_cells(seed):
    rng = np.random.default_rng(seed)
    starts = 100 + 1000 * rng.choice(7, rng.integers(1, 3), replace=False)
    stuck = during(*[(start, start + rng.integers(300, 800)) for start in starts])
    column = log(seed)["heat"].round(1).mask(stuck).ffill() * 10.0 ** rng.integers(-12, 13)
    read = rng.random(ROWS) < 0.9
    found = stuck_cells(column.where(read).to_numpy())
    assert found[stuck & read].all()
    assert found.sum() <= np.sum(stuck & read) + 5 * len(starts)


@pytest.mark.parametrize("seed", range(4))
def test_healthy_columns_are_not_stuck(seed):
    room = kl.example_table(days=28, seed=seed).drop(columns="time")
    coarse = (10 * wander(np.random.default_rng(seed), ROWS, 300)).round()
    others = [coarse, np.arange(ROWS), np.zeros(ROWS), np.full(ROWS, np.nan), during((0, 4000))]
    for column in [*room.to_numpy().T, *others]:
        assert not stuck_cells(column * 1.0).any()
