"""Tell a secret's rare events, such as a kettle's, from the wild cells that they resemble.

Left out of a fit or an audit, they would be published unhidden, and the audit would pass. A fault
stays in its own column, while an event moves another.
"""

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.error_codes import error_codes
from kalmanlab.tables.samples import may_cause_nearby
from kalmanlab.tables.series import count_runs, forward_filled
from kalmanlab.tables.tails import percentiles
from kalmanlab.tables.wild import GAP

_FEWEST_EVENTS = 3  # one or two garbled rows can spoil several columns at once
# The mean normal score of the bends at which the events begin, and the same in standard errors.
_CLEAR_BEND, _BEYOND_CHANCE = 1, 4


def real_events(values: Array, wild: Mask, private: Mask, public: Mask) -> Mask:
    """Of the `wild` cells, a secret's that show in a public column, and those that mark a secret's.

    `private` and `public` say which columns of (rows, columns) have that role.
    """
    tame, real = np.where(wild, np.nan, values), np.zeros(wild.shape, bool)
    real[:, private] = shown_events(values[:, private], wild[:, private], tame[:, public])
    secrets = np.where(real, values, tame)[:, private]
    for k in np.flatnonzero(wild.any(axis=0) & ~private):
        cells = _possible_events(values[:, k], wild[:, k])
        if any(may_cause_nearby(secret, cells) for secret in secrets.T):
            real[:, k] = cells
    return real


def shown_events(secrets: Array, wild: Mask, seen: Array) -> Mask:
    """Each secret's `wild` cells, if a column of `seen` bends the same way each time they begin."""
    shown = [_shown(*each, seen) for each in zip(secrets.T, wild.T, strict=True)]
    return np.array(shown, bool).reshape(wild.T.shape).T


def _shown(secret: Array, wild: Mask, seen: Array) -> Mask:
    cells = _possible_events(secret, wild)
    if not cells.any():
        return cells
    lasting = forward_filled(np.where(np.isnan(secret), np.nan, cells)[:, None])[:, 0]
    starts = np.flatnonzero(np.diff(lasting, prepend=0) > 0)
    # A meter answers at once, and a temperature by the end of the event.
    spans = {1, round(lasting.sum() / len(starts))}
    columns = [each for each in forward_filled(seen).T if not _mostly_alike(each[cells])]
    return cells & any(_bends_at(starts, column, span) for column in columns for span in spans)


def _mostly_alike(values: Array) -> bool:
    """An event adds to a reading, but a garbled row replaces it, as by 0 or 255."""
    return bool(2 * np.unique(values, return_counts=True)[1].max() > len(values))


def _possible_events(column: Array, wild: Mask) -> Mask:
    """The wild cells that recur, less the codes, and any that are wild even among the others."""
    cells = wild & ~error_codes(column)
    if not cells.any():
        return cells
    usual = np.median(column[cells])
    cells &= np.abs(column - usual) <= GAP * abs(usual - np.nanmedian(column))
    return cells & (count_runs(cells) >= _FEWEST_EVENTS)


def _bends_at(starts: Rows, column: Array, span: int) -> bool:
    """By second differences over `span` rows, so that a steady rise does not count."""
    from scipy.special import ndtri

    bends = column[2 * span :] - 2 * column[span:-span] + column[: -2 * span]
    places = starts - 1 - span
    places = places[(places >= 0) & (places < len(bends))]
    if len(places) < _FEWEST_EVENTS:
        return False
    scores = ndtri(percentiles(bends)[places] / 100)
    error = max(scores.std(), 1) / np.sqrt(len(scores))
    return bool(abs(scores.mean()) > max(_CLEAR_BEND, _BEYOND_CHANCE * error))
