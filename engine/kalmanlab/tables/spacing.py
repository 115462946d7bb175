"""Find a secret in when the rows come. Their times are published as they are.

A logger may write faster while someone is there, or add a row whenever a state changes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.checks import Array, Mask, Name
from kalmanlab.tables.bridges import rows_since
from kalmanlab.tables.columns import one_column
from kalmanlab.tables.regression import explained
from kalmanlab.tables.samples import TELLING, telling_share
from kalmanlab.tables.series import centred_means, forward_filled, subsampled, z_scores
from kalmanlab.tables.stamps import index_dates, read_stamps
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_NEAR = (0, 1, 4, 16)  # rows each way
_GAP = 4  # usual steps
_FEWEST_CHANGES = 5
_MOST_ROWS = 20_000
_EARLY, _JITTERS = 0.02, 5  # a row is early by this share of a step, and so many usual deviations


def spacing(table: pd.DataFrame, time: Name | None) -> Array:
    """The log of each row's step over the usual one, within ±1. It is 0 at a lone gap."""
    times = one_column(table, time) if time is not None and time in table else index_dates(table)
    if times is None or (stamps := read_stamps(times)) is None:
        return np.zeros(len(table))
    steps = np.diff(stamps.times, prepend=np.nan)
    if not (steps > 0).any():
        return np.zeros(len(table))
    ratios = steps / np.median(steps[steps > 0])
    # A night or an outage is a gap, not a rate. Its place would only tell the routine.
    long = np.pad(ratios > _GAP, 1)
    ratios[long[1:-1] & ~long[:-2] & ~long[2:]] = 1
    # Rounded, as the seconds of an even clock differ in their last digits.
    return np.nan_to_num(np.log(ratios.clip(1 / np.e, np.e))).round(3)


def spacing_channels(steps: Array) -> Array:
    """What an attacker reads off a `spacing`, as (rows, 3). The last toggles at each extra row."""
    return np.column_stack([steps, np.abs(steps), np.cumsum(_extra_rows(steps)) % 2])


def spacing_tells(steps: Array, secret: Array) -> bool:
    """Whether a `spacing` follows the secret's values, or marks its changes."""
    rows = subsampled(np.flatnonzero(~np.isnan(secret)), _MOST_ROWS)
    if not (len(rows) and steps.any() and np.ptp(secret[rows])):
        return False
    rectified = np.column_stack([steps, np.abs(steps)])
    near = centred_means(rectified, rows, _NEAR).reshape(len(rows), -1)
    known = z_scores(secret[rows])
    if explained(near, known) > telling_share(known):
        return True
    held, extra = forward_filled(secret[:, None])[:, 0], _extra_rows(steps)
    changes = np.diff(held, prepend=held[0]) != 0
    marked = np.count_nonzero(changes & extra)
    # Where a column changes in most rows, any row marks a change.
    if marked < _FEWEST_CHANGES or changes.mean() > 0.5:
        return False
    return bool(np.corrcoef(changes, extra)[0, 1] ** 2 > TELLING)


def on_spacing(name: Name) -> str:
    return (
        f"The spacing of the rows in time follows {quoted(name)}. The times are published as they "
        "are, so no design can hide that. Resample the log to an even step, before training and "
        "before publishing."
    )


def _extra_rows(steps: Array) -> Mask:
    """Each cuts a step in two, so it is the first of two rows that come early."""
    early = steps < -max(_EARLY, _JITTERS * np.median(np.abs(steps)))
    return np.asarray(rows_since(~early[:, None], np.zeros(1))[:, 0] % 2 == 1)
