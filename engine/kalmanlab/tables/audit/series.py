"""Attack a series that anything produced."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Name
from kalmanlab.errors import InputError
from kalmanlab.progress import Progress, report, stage
from kalmanlab.tables.audit.attackers import attack, clock_alone, with_clock
from kalmanlab.tables.audit.evidence import Evidence
from kalmanlab.tables.audit.figures import Leak
from kalmanlab.tables.audit.pairing import paired
from kalmanlab.tables.audit.results import SeriesAudit
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.audit.truth import MOST_ROWS, as_units, on_far_values, true_values
from kalmanlab.tables.columns import coding_notes, numbers
from kalmanlab.tables.outliers import outliers_of_secrets
from kalmanlab.tables.stamps import DAY, holds_dates
from kalmanlab.tables.wall_clock import clock_features, local_seconds, with_time_of_day
from kalmanlab.words import number, quoted

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_ROWS = 90  # ten for each stretch that is held out
_MOST_PRIVATE = 16  # as in a policy


def audit_series(
    released: Any,
    private: Any,
    *,
    time: Any = None,
    units: Mapping[Name, str] | None = None,
    progress: Progress | None = None,
) -> SeriesAudit:
    """Measure what a series gives away of a private one, by `audit_table`'s attackers.

    They are given the true values of part of the period, and are scored on the rest.

    Parameters
    ----------
    released, private : arrays, Series or DataFrames
        Time is the first axis, and NaN marks a missing value. Rows are paired in order, unless both
        have dates of their own: then each released row stands until the next. The last 100,000
        rows are used.
    time : dates, durations or seconds for each row of `private`, or a column's name; optional
        By default, the dates in either one's index or columns. It lets the audit tell what the
        clock alone gives.
    units : dict of private column name to str, optional
        An array's only column is called "private", and several are numbered from 0.

    Returns
    -------
    SeriesAudit
        The `worst` R², each column's attacks in `private`, and `verdicts` in words.

    Examples
    --------
    >>> from kalmanlab import example_table
    >>> log = example_table(days=7)
    >>> audit_series(log["light"], log["occupancy"], time=log["time"]).worst > 0.9
    True
    """
    seen, secrets, times = paired(released, private, time)
    if (count := secrets.shape[1]) > _MOST_PRIVATE:
        raise InputError(f"private has {count} columns; the limit is {_MOST_PRIVATE}")
    names, notes = tuple(secrets.columns), list[str]()
    known_units = as_units(units, names, private)
    values = numbers(seen, tuple(seen.columns), "released")
    truth, seconds = numbers(secrets, names, "private"), _seconds(times)
    notes += coding_notes(seen, tuple(seen.columns)) + coding_notes(secrets, names)
    rows = np.arange(len(truth)) if seconds is None else np.argsort(seconds, kind="stable")
    if len(rows) > 2 * MOST_ROWS:
        rows = rows[-2 * MOST_ROWS :]
        notes.append(f"Only the last {len(rows):,} rows were used.")
    if np.isnan(values[rows]).all():
        raise InputError("released has no value in the rows of private; expected some numbers")
    if seconds is None:
        notes.append("No times were given, so what the clock alone gives away was not measured.")
    outliers = outliers_of_secrets(truth[rows], values[rows])
    (truth,) = true_values({"private": truth[rows]}, names, outliers, _FEWEST_ROWS, notes)
    hidden = {
        name: Secret.in_one_series(column, known_units[name])
        for name, column in zip(names, truth.T, strict=True)
    }
    notes += on_far_values(hidden)

    in_order = None if seconds is None else [seconds[rows]]
    clock, leaks = clock_features(in_order), {}
    report(progress, 0.0)
    evidence = Evidence([values[rows]], [np.empty((len(rows), 0))], in_order)
    for k, (name, secret) in enumerate(hidden.items()):
        if not secret.varies:
            raise InputError(f"The private column {quoted(name)} never changes; expected a secret")
        part = stage(progress, k / count, (k + 1) / count)
        release = attack(secret, evidence, progress=stage(part, 0, 0.4))
        alone = clock_alone(secret, clock, stage(part, 0.4, 0.6))
        both = with_clock(secret, evidence, clock, release, alone, stage(part, 0.6, 1))
        leaks[name] = Leak(release, alone, both)
        report(progress, (k + 1) / count)
    rare = tuple(name for name, secret in hidden.items() if not secret.is_learnable)
    return SeriesAudit(leaks, len(rows), tuple(notes), rare)


def _seconds(times: pd.Index | None) -> Array | None:
    if times is None:
        return None
    if (seconds := local_seconds(times)) is None:
        raise InputError(
            f"time starts with {quoted(times[0])}; expected dates (as text, year first), "
            "durations or seconds in most rows"
        )
    if not holds_dates(times) and np.ptp(seconds) < DAY:
        doubts.warn(
            [
                f"time is read as seconds, and so spans only {number(np.ptp(seconds) / 3600)} "
                "hours: too little to learn a routine. Give dates if it has another unit."
            ]
        )
    return with_time_of_day(seconds)
