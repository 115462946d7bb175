"""Take out of a series what an attacker can predict of it, without knowing the secret.

A schedule, or a curved response to an input, can hold most of a column's variance. It seems to
mask the secret, but whoever knows the time and the inputs subtracts it.
"""

from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.bridges import MOSTLY_FRESH
from kalmanlab.tables.nuisance.cycles import without_cycles
from kalmanlab.tables.nuisance.scatter import without_scatter
from kalmanlab.tables.nuisance.spikes import without_spikes
from kalmanlab.tables.nuisance.splines import fit_spline_response, spline_basis
from kalmanlab.tables.series import interpolated_from, z_scores

_FEWEST_ROWS = 36  # three for each block of time


class SideInformation(NamedTuple):
    """What the attacker knows of each row."""

    inputs: Array  # with no NaN
    clock: Array | None = None  # as from `clock_features`
    # The response that was already taken out of the first columns. Its errors mask nothing.
    driven: Array | None = None
    places: Rows | None = None  # each row's step in time, if there may be gaps
    reported: Mask | None = None  # as from `read_together`, of the published columns

    def at(self, rows: Rows) -> "SideInformation":
        return SideInformation._make(None if each is None else each[rows] for each in self)

    def timing(self) -> tuple[Rows, Mask]:
        """`places` and `reported`, which by default are those of an unbroken log."""
        rows = len(self.inputs)
        return (
            np.arange(rows) if self.places is None else self.places,
            np.ones(rows, bool) if self.reported is None else self.reported,
        )


class Adjusted(NamedTuple):
    """The columns less nuisance signals, and the shares of their variance that those predict."""

    columns: Array
    by_inputs: Array
    by_cycle: Array  # of what the inputs left
    changed: bool = True  # whether there was anything to take out


def without_nuisance(
    columns: Array, published: int, known: SideInformation, secrets: int = 0
) -> list[Adjusted]:
    """The columns less the inputs' effect; then less each cycle of the first `published` as well.

    If those have spikes or scatter, the same follows without them. All count, since a secret's
    routine goes with a cycle, and its events with spikes. The last columns are the `secrets`, which
    keep theirs. Rows with a NaN are filled in by straight lines.
    """
    if not (layers := _layers(columns, published, known)):
        return []
    series, private = np.hsplit(columns, [columns.shape[1] - secrets])
    spikeless = without_spikes(series, published)
    smoothed = without_scatter(series if spikeless is None else spikeless, published)
    for calm in smoothed if spikeless is None else (spikeless, *smoothed):
        more = _layers(np.hstack([calm, private]), published, known)
        layers += [each._replace(changed=True) for each in more]
    return layers


def _layers(columns: Array, published: int, known: SideInformation) -> list[Adjusted]:
    real = np.isnan(columns).sum(axis=1) == 0
    if not published or real.sum() < _FEWEST_ROWS:
        return []

    response, by_inputs = _response(interpolated_from(columns, real), known, real)
    columns = interpolated_from(columns - response, real)
    layers = [Adjusted(columns, by_inputs, 0 * by_inputs, bool(response.any()))]
    places, reported = known.timing()
    # A held reading is out of step with the cycle, and would pass for cover.
    read = real & reported if reported[real].mean() >= MOSTLY_FRESH else real
    for left, by_cycle in without_cycles(columns, published, known.clock, places, read):
        layers.append(Adjusted(interpolated_from(left, read), by_inputs, by_cycle))
    return layers


def _response(columns: Array, known: SideInformation, real: Mask) -> tuple[Array, Array]:
    """What the inputs' curves add to each column, and its R² in other blocks of time."""
    if not (curves := spline_basis(known.inputs)).size:
        return np.zeros(columns.shape), np.zeros(columns.shape[1])
    if (driven := known.driven) is None:
        return fit_spline_response(columns, curves, real)
    # That was fitted to all the rows, so it would pass chance off as a prediction of a secret.
    first, secrets = np.hsplit(columns, [driven.shape[1]])
    more = np.hstack([curves, z_scores(driven[:, driven.any(axis=0)])])
    responses, shares = zip(
        fit_spline_response(first, more, real),
        fit_spline_response(secrets, curves, real),
        strict=True,
    )
    return np.hstack(responses), np.hstack(shares)
