"""The times are published as they are, so their spacing can give a secret away."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from kalmanlab.doubts import collected_doubts
from kalmanlab.tables.spacing import spacing, spacing_tells

ROLES = {"sensors": ["temperature", "light"], "public": "temperature", "private": "occupancy"}
WARNING = "The spacing of the rows in time follows 'occupancy'"


def later_by(log, seconds):
    return log.assign(time=log.time + pd.to_timedelta(np.round(seconds), "s"))


def with_a_row_at_each_change(log, rng):
    extra = log[log.occupancy.diff().abs() > 0]
    return pd.concat([log, later_by(extra, -rng.integers(20, 280, len(extra)))]).sort_values("time")


TELLING = {
    "a row at each change": with_a_row_at_each_change,
    "faster when occupied": lambda log, _: later_by(log, -30 * log.occupancy.cumsum()),
    "hourly when vacant": lambda log, _: log[(log.occupancy > 0) | (log.index % 12 == 0)],
    "sleepy when vacant": lambda log, _: log[(log.occupancy > 0) | (log.index % 4 > 0)],
}
HARMLESS = {
    "even": lambda log, _: log,
    "jitter": lambda log, rng: later_by(log, rng.normal(0, 20, len(log))),
    "random arrivals": lambda log, rng: later_by(log, np.cumsum(rng.exponential(300, len(log)))),
    "lost rows": lambda log, rng: log[rng.random(len(log)) > 0.3],
    "outages": lambda log, rng: log[(rng.random(len(log)) > 0.3)[log.index // 20]],
    "off at night": lambda log, _: log[log.time.dt.hour.between(8, 17)],
    "hourly, and off at night": lambda log, _: log[log.time.dt.hour.between(6, 19)][::12],
    "a new rate": lambda log, _: log[(log.index < len(log) / 2) | (log.index % 2 > 0)],
    "a coarse clock": lambda log, _: log.assign(time=log.time.dt.floor("h")),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("logger", TELLING | HARMLESS)
def test_only_a_spacing_that_follows_the_secret_tells(logger, seed):
    log = (TELLING | HARMLESS)[logger](
        kl.example_table(days=7, seed=seed), np.random.default_rng(seed)
    )
    for steps in (spacing(log, "time"), spacing(log.set_index("time"), None)):
        assert spacing_tells(steps, log.occupancy.to_numpy(float)) == (logger in TELLING)


@pytest.mark.parametrize("logger", TELLING)
def test_the_fit_warns_and_the_audit_fails_until_the_log_is_resampled(logger):
    log = TELLING[logger](kl.example_table(days=12), np.random.default_rng(0))
    for table, tells in ((log, True), (kl.resample_table(log, "5min"), False)):
        earlier, later = table[: len(table) // 2], table[len(table) // 2 :]
        with collected_doubts() as doubts:
            policy = kl.protect_table(earlier, **ROLES)
        audit = kl.audit_table(policy, earlier, later, rivals=False, draws=1, seed=0)
        for words in (doubts, policy.notes, audit.verdicts):
            assert any(each.startswith(WARNING) for each in words) == tells
        assert (audit.worst > 0.7, audit.told_by_spacing) == (tells, ("occupancy",) * tells)
        assert not (tells and "Tighten" in str(audit))


def test_means_do_not_carry_the_spacing_but_noisy_rows_do():
    log = with_a_row_at_each_change(kl.example_table(days=12), np.random.default_rng(0))
    earlier, later = log[: len(log) // 2], log[len(log) // 2 :]
    audit = kl.audit_table(kl.protect_table(earlier, **ROLES), earlier, later, draws=1, seed=0)
    leaks = {rival.name: rival.leak for rival in audit.rivals}
    assert leaks["daily means"] < audit.worst / 2 < audit.worst <= leaks["white noise"]
