"""Learn a policy from named columns of a table."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Mask, Name, Rows, as_number, require_table
from kalmanlab.errors import InputError
from kalmanlab.privacy import empty_release
from kalmanlab.progress import Progress, report
from kalmanlab.reading.arrangement import require_wide
from kalmanlab.system import System
from kalmanlab.tables.bridges import bridged, read_together
from kalmanlab.tables.columns import Names, coding_notes, numbers
from kalmanlab.tables.design.adversaries import Columns
from kalmanlab.tables.design.outages import Reception
from kalmanlab.tables.design.search import Training, search
from kalmanlab.tables.gaussian.design import sampling_allowance
from kalmanlab.tables.gaussian.model import fit_dynamics, rows_of
from kalmanlab.tables.nuisance.removal import SideInformation
from kalmanlab.tables.policy import Policy, Roles, as_roles
from kalmanlab.tables.publishing.guard import learn_limits, longest_rests, with_dropouts
from kalmanlab.tables.publishing.substitutes import learn_substitutes
from kalmanlab.tables.response import driven_part, fit_response
from kalmanlab.tables.series import forward_filled, subsampled
from kalmanlab.tables.training.cells import (
    Cells,
    unmeasurable_sensors,
    usable_cells,
    without_wild_cells,
)
from kalmanlab.tables.training.far_levels import on_far_levels
from kalmanlab.tables.training.holes import filled_in, is_logged, timeline
from kalmanlab.tables.training.idle import idle_rows, without_stuck_cells
from kalmanlab.tables.training.selection import forward_selection
from kalmanlab.tables.training.silence import on_telling_outages, require_varying_secrets
from kalmanlab.tables.training.times import name_telling_spacing, training_times
from kalmanlab.tables.wall_clock import clock_features, table_seconds
from kalmanlab.tables.wild import wild_cells
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_SENSOR_NOISE = 1e-6  # as a share of a sensor's variance; it keeps duplicate sensors apart
_MOST_REMEMBERED = 10
_COPY = 1 - 1e-9  # the correlation of columns that differ only in their units

# The time that a design takes grows as about the fourth power of the number of columns.
_MOST_SENSORS = 24
_MOST_OF_A_ROLE = 16
_SELECTION_ROWS = 20_000


def protect_table(
    table: pd.DataFrame,
    *,
    sensors: Names,
    public: Names,
    private: Names,
    inputs: Names = (),
    hide: float = 0.8,
    progress: Progress | None = None,
) -> Policy:
    """Learn from a table what may be published from tables like it.

    The release mixes running means of the sensors with noise on the same time scales. It is the
    most accurate one found on which linear and nonlinear attacks, measured inside these rows and
    allowing for change, explain at most 1 - hide of each private column. That is a measured
    promise and no proof: confirm it on later rows with `audit_table`.

    Parameters
    ----------
    sensors : column names
        What `Policy.apply` may read.
    public, private : column names
        What to publish, and what to hide. Each may be a sensor too, or be known in training only.
    inputs : column names
        What drives the system and is no secret, such as a heating schedule.
    hide : float from 0 to 1
    progress : callable, optional
        Called with the share done. It may raise to cancel.

    Returns
    -------
    Policy
        The rule, with its `promised_private` and `promised_public` R².

    Examples
    --------
    >>> from kalmanlab import example_table
    >>> log = example_table(days=7)
    >>> policy = protect_table(
    ...     log, sensors=["temperature", "light"], public="temperature", private="occupancy"
    ... )
    >>> list(policy.apply(log)), policy.promised_private["occupancy"] <= 0.2
    (['time', 'temperature'], True)
    """
    as_number("hide", hide, least=0, most=1)
    report(progress, 0.0)
    fitted = fit_table(
        table, sensors=sensors, public=public, private=private, inputs=inputs, progress=progress
    )
    return fitted.redesign(hide)


def fit_table(
    table: pd.DataFrame,
    *,
    sensors: Names,
    public: Names,
    private: Names,
    inputs: Names = (),
    progress: Progress | None = None,
) -> Policy:
    """The first half of `protect_table`: the model, in a policy that releases nothing yet.

    `Policy.redesign` and `Policy.frontier` then design releases without fitting again.

    Returns
    -------
    Policy
        At its highest `hide`.
    """
    notes: list[str] = []
    given = as_roles(sensors, public, private, inputs)
    require_table("table", table)
    require_wide(table, roles=[name for names in given.values() for name in names])
    roles = _within_limits(table, given, notes)
    columns = tuple(dict.fromkeys(roles["sensors"] + roles["public"] + roles["private"]))
    names, width = columns + roles["inputs"], len(columns)
    logged = numbers(table, names)
    tame, wild = without_wild_cells(logged, names, roles)
    read = [names.index(name) for name in roles["sensors"] + roles["inputs"]]
    faults = np.where(np.isnan(tame[:, read]), logged[:, read], np.nan)
    tame, stuck = without_stuck_cells(tame, names, roles)
    idle, dropouts = idle_rows(tame, names, roles)
    doubts.warn(wild + stuck + dropouts)
    notes += coding_notes(table, names) + wild + stuck + dropouts
    secrets = tame[:, [names.index(name) for name in roles["private"]]]
    timing, axis, steps = training_times(table, names + given["sensors"], secrets, notes)
    name_telling_spacing(table, timing.column, roles["private"], secrets, notes)
    cells = usable_cells(tame, names, roles, axis, notes)
    far = [*on_far_levels(np.where(idle[:, None], np.nan, cells.values), names, roles)]
    silences = [*on_telling_outages(tame, cells.bridges, names, roles)]
    doubts.warn(far + silences)
    notes += far + silences
    used = rows_of(cells.pairs)
    require_varying_secrets(tame, cells.values[used], names, roles)
    center, scale = _levels(cells.values[used], names, roles, notes)
    z, u = np.hsplit((cells.values - center) / scale, [width])
    _require_separable(z[used], columns, roles)

    u = forward_filled(u)
    published = [columns.index(name) for name in roles["public"]]
    response = fit_response(z, u, used, cells.fresh[:, :width], published)
    driven = driven_part(response, u)
    residual = z - driven
    member = {role: np.array([name in roles[role] for name in columns]) for role in roles}
    dynamics = fit_dynamics(
        residual,
        cells.pairs,
        remembered=member["public"] | member["private"] | (width <= _MOST_REMEMBERED),
        # An offset on a private column would pass for variance that stays hidden.
        drifting=member["sensors"] & ~member["private"],
    )
    C, shown, hidden = (
        dynamics.loadings[[columns.index(name) for name in roles[role]]]
        for role in ("sensors", "public", "private")
    )
    R = _SENSOR_NOISE * np.eye(len(C))
    system = System(A=dynamics.A, C=C, Q=dynamics.Q, R=R, dt=axis.dt or 1.0)
    unread = unmeasurable_sensors(cells, names, roles, notes)
    clock = clock_features(table_seconds([table], timing.column))
    seen = [columns.index(name) for name in roles["public"] + roles["sensors"]]
    known = SideInformation(u, clock, driven[:, seen], np.cumsum(steps) - steps)
    training = _training(residual, driven, cells, idle, steps, known, unread, columns, roles)
    if training.reception.has_outages:
        notes.append(
            "The sensors often fall silent, and the release fades in after each outage. The "
            "promised accuracy counts that, so an unbroken log would keep more."
        )
    tradeoff = search(training, progress)
    readings = tame[:, read]
    limits = learn_limits(readings, timing.dt if timing.dated else None, cells.bridges[read])
    # An estimate of a published sensor or of an input could tell what its readings did not.
    replaceable = [names[k] not in roles["public"] + roles["inputs"] for k in read]
    substitutes = learn_substitutes(
        (readings - center[read]) / scale[read],
        longest_rests(readings, limits) * replaceable,
        tradeoff.time_constants,
    )
    report(progress, 1.0)
    policy = Policy(
        tradeoff=tradeoff,
        design=len(tradeoff.weights) - 1,
        release=empty_release(system, public=shown, private=hidden),
        **roles,
        hide=0,
        center=center,
        scale=scale,
        response=response,
        allowance=sampling_allowance(system, hidden, int(cells.pairs.sum())),
        time=timing.column,
        dt=timing.dt,
        dated=bool(timing.dated),
        dayfirst=table.attrs.get("dayfirst"),
        telltales=timing.telltales,
        limits=with_dropouts(limits, faults),
        substitutes=substitutes,
        notes=tuple(notes),
    )
    return replace(policy, hide=policy.highest_hide)


def _training(
    residual: Array,
    driven: Array,
    cells: Cells,
    idle: Mask,
    steps: Rows,
    known: SideInformation,
    unread: Mask,
    columns: tuple[Name, ...],
    roles: Roles,
) -> Training:
    """`residual` has every row, standardised and less `driven`, the response to the inputs."""
    fresh, bridges = cells.fresh[:, : len(columns)], cells.bridges[: len(columns)]
    held = bridged(np.where(fresh, residual, np.nan), bridges)
    by_inputs = (1 - np.nanvar(held[rows_of(cells.pairs)], axis=0)).clip(0, 1).round(9)
    rows, real = timeline(np.isnan(held).sum(axis=1) == 0, steps)
    filled = filled_in(held, rows)
    sensors, public, private = (
        [columns.index(name) for name in roles[role]] for role in ("sensors", "public", "private")
    )
    own = [sensors.index(place) if place in sensors else None for place in public]
    read = _without_copies(np.where(unread, 0, filled[:, sensors]), np.isin(sensors, public))
    noted = fresh[:, private][rows] & real[:, None]
    drives = driven[:, public][rows]
    blocks = Columns(filled[:, public], read, filled[:, private], drives, noted, idle[rows])
    logged = is_logged(rows)
    heard = (fresh[:, sensors][rows] & logged[:, None]) | ~read.any(axis=0)
    reported = fresh[:, public][rows] & logged[:, None]
    reception = Reception(heard, reported.min(axis=1), bridges[sensors])
    shares = by_inputs[public], by_inputs[private]
    known = known.at(rows)._replace(reported=read_together(reported))
    return Training(blocks, real, reported, known, reception, own, *shares)


def _without_copies(sensors: Array, published: Mask) -> Array:
    """Blank each unpublished copy of a sensor, or the design would count on it to err apart."""
    products = np.abs(sensors.T @ sensors)
    same = products > _COPY * np.maximum.outer(products.diagonal(), products.diagonal())
    has_original = np.tril(same, -1).any(axis=1) | same[:, published].any(axis=1)
    return np.where(has_original & ~published, 0, sensors)


def _within_limits(table: pd.DataFrame, roles: Roles, notes: list[str]) -> Roles:
    """Refuse too many targets or inputs, and keep the most informative of too many sensors."""
    sensors, targets = roles["sensors"], roles["public"] + roles["private"]
    for what, count in (("public and private", len(targets)), ("inputs", len(roles["inputs"]))):
        if count > _MOST_OF_A_ROLE:
            raise InputError(f"{what} name {count} columns; the limit is {_MOST_OF_A_ROLE}")
    if len(sensors) <= _MOST_SENSORS:
        return roles
    values = numbers(table, sensors + targets)
    values = values[subsampled(np.arange(len(values)), _SELECTION_ROWS)]
    values[wild_cells(values)] = np.nan
    kept = tuple(sensors[k] for k in forward_selection(values, len(sensors), _MOST_SENSORS))
    notes.append(
        f"Of {len(sensors)} sensors, the {len(kept)} that tell most of the public and private "
        "columns are used."
    )
    return roles | {"sensors": kept}


def _levels(
    values: Array, names: tuple[Name, ...], roles: Roles, notes: list[str]
) -> tuple[Array, Array]:
    """Each column's mean and deviation. A constant column has the deviation 1."""
    center, scale = values.mean(axis=0), values.std(axis=0)
    flat = np.ptp(values, axis=0) <= 1e-14 * np.abs(center)
    constant = [name for name, is_flat in zip(names, flat, strict=True) if is_flat]
    for role in ("public", "private"):
        if both := [name for name in constant if name in roles[role]]:
            raise InputError(
                f"The {role} column {quoted(both[0])} is constant in the training rows, so "
                "nothing can be learned of it; expected rows in which it varies"
            )
    if constant:
        notes.append(f"Constant in training, and so unused: {listed([*map(quoted, constant)])}.")
    return np.where(flat, values[0], center), np.where(flat, 1.0, scale)


def _require_separable(z: Array, columns: tuple[Name, ...], roles: Roles) -> None:
    for shown in roles["public"]:
        for hidden in roles["private"]:
            if abs(z[:, columns.index(shown)] @ z[:, columns.index(hidden)]) > len(z) * _COPY:
                raise InputError(
                    f"The public column {quoted(shown)} is a copy of the private column "
                    f"{quoted(hidden)}: they are too entangled to publish one and hide the other"
                )
