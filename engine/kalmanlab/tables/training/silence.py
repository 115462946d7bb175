"""Find sensors that fall silent with a secret, as one does that sleeps while nothing moves."""

from collections.abc import Iterator

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.errors import InputError
from kalmanlab.tables.bridges import bridged, with_states_held
from kalmanlab.tables.policy import Roles
from kalmanlab.tables.samples import telling_share
from kalmanlab.tables.series import count_runs, share_explained
from kalmanlab.words import quoted

_FEWEST_OUTAGES = 3  # one or two may fall on a weekend by chance


def on_telling_outages(
    values: Array, bridges: Array, names: tuple[Name, ...], roles: Roles
) -> Iterator[str]:
    """A release reads no sensor while one is past its bridge, and that can be seen."""
    silent = np.isnan(bridged(values, bridges))
    for secret in roles["private"]:
        column = with_states_held(values[:, [names.index(secret)]])[:, 0]
        known = ~np.isnan(column)
        for sensor in roles["sensors"]:
            rows = silent[:, names.index(sensor)]
            if count_runs(rows[known]) < _FEWEST_OUTAGES:
                continue
            if (share := share_explained(column, rows)) > telling_share(column[known]):
                yield (
                    f"Sensor {quoted(sensor)} falls silent with {quoted(secret)}: its outages "
                    f"explain {share:.0%} of it. Outages show in the release, and the promise does "
                    "not count them. Fill in what those cells stand for, or leave the sensor out."
                )


def require_varying_secrets(
    values: Array, used: Array, names: tuple[Name, ...], roles: Roles
) -> None:
    """Refuse a private column that varies in `values`, but not in the rows of them `used`."""
    for secret in roles["private"]:
        column, kept = (each[:, names.index(secret)] for each in (values, used))
        missing = np.isnan(values[~np.isnan(column) & (column != kept[0])]).sum(axis=0)
        if missing.any() and not np.ptp(kept):
            raise InputError(
                f"The private column {quoted(secret)} varies only in rows that the fit cannot use, "
                f"where {quoted(names[missing.argmax()])} is empty or wild; expected readings "
                "there too, or that column left out"
            )
