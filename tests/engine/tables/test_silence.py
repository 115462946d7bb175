"""A sensor that falls silent with the secret gives it away by its outages."""

import numpy as np
import pandas as pd
import pytest

import kalmanlab as kl
from engine.tables.attacks import wander
from kalmanlab.tables.bridges import learn_bridges
from kalmanlab.tables.training.silence import on_telling_outages

NAMES = ("light", "occupancy")
ROLES = {"sensors": ("light",), "public": ("light",), "private": ("occupancy",), "inputs": ()}
OUTAGES = {
    "asleep when vacant": (lambda log, rng: log.occupancy == 0, True),
    "jammed when occupied": (lambda log, rng: log.occupancy > 0, True),
    "at random": (lambda log, rng: wander(rng, len(log), 40) > 0.5, False),
    "at weekends": (lambda log, rng: log.time.dt.day_of_week > 4, False),
    "hourly reports": (lambda log, rng: log.index % 12 > 0, False),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("outages", OUTAGES)
def test_only_outages_that_follow_the_secret_are_named(outages, seed):
    log, (silent, tells) = kl.example_table(days=21, seed=seed), OUTAGES[outages]
    log["light"] = log.light.mask(silent(log, np.random.default_rng(seed)))
    values = log[[*NAMES]].to_numpy(float)
    assert len([*on_telling_outages(values, learn_bridges(values), NAMES, ROLES)]) == tells


def test_the_fit_warns_of_them():
    log = kl.example_table(days=14)
    log["light"] = log.light.mask((log.occupancy == 0) & (log.index > 300))
    with pytest.warns(kl.DataWarning, match="Sensor 'light' falls silent with 'occupancy'"):
        kl.fit_table(log, **ROLES)


@pytest.mark.parametrize("cell", [np.nan, -9999])
def test_a_secret_that_varies_only_in_unusable_rows_is_not_called_constant(cell):
    log = kl.example_table(days=7)
    log["co2"] = log.co2.mask(log.occupancy > 0, cell)
    with pytest.raises(ValueError, match=r"varies only in rows .* where 'co2' is empty or wild"):
        kl.fit_table(log, **ROLES | {"sensors": ("light", "co2")})


def test_a_secret_whose_changes_have_rows_of_their_own_varies():
    log = kl.example_table(days=7)[["time", *NAMES]]
    changes = log[log.occupancy.diff() != 0].assign(light=np.nan)
    merged = pd.concat([changes, log.assign(occupancy=np.nan)]).sort_index(kind="stable")
    policy = kl.fit_table(merged.drop(columns="time").reset_index(drop=True), **ROLES)
    assert policy.tradeoff.raw_leak[0] > 0.8
