"""The true values that an audit scores against, and their units."""

import re
from collections.abc import Mapping

import numpy as np

from kalmanlab.checks import Array, Name
from kalmanlab.errors import InputError
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.bridges import with_states_held
from kalmanlab.tables.outliers import Outliers
from kalmanlab.words import counted, listed, quoted

MOST_ROWS = 50_000  # of each table
_UNIT_IN_NAME = re.compile(r"[(\[]([^()\[\]]{1,12})[)\]]\s*$")


def true_values(
    blocks: dict[str, Array],
    names: tuple[Name, ...],
    outliers: Outliers,
    fewest: int,
    notes: list[str],
) -> list[Array]:
    """Each argument's values without the faults: a single one would drown every other error.

    The `outliers` are those of all the blocks, one below the other.
    """
    values, (wild, real) = np.vstack(list(blocks.values())), outliers
    for name, column, faults, kept in zip(names, values.T, wild.T, real.T, strict=True):
        if faults.any():
            notes.append(f"The audit left out {_in_words(name, column[faults], 'wild value')}.")
        if kept.any():
            found = _in_words(name, column[kept], "far value")
            notes.append(f"The audit counted as real events {found}. They go with another column.")
    ends = np.cumsum([len(block) for block in blocks.values()])
    tame = [*map(with_states_held, np.split(np.where(wild, np.nan, values), ends[:-1]))]
    for argument, block in zip(blocks, tame, strict=True):
        known = (~np.isnan(block)).sum(axis=0)
        if known.min() < fewest:
            raise InputError(
                f"{argument} has {counted(int(known.min()), 'value')} of "
                f"{quoted(names[known.argmin()])}; an audit needs at least {fewest}"
                + " that are not wild"
                * bool(wild[:, known.argmin()].any())
            )
    return tame


def _in_words(name: Name, values: Array, noun: str) -> str:
    examples = listed([f"{value:g}" for value in np.unique(values)], 3)
    return f"{counted(len(values), noun)} of {quoted(name)}: {examples}"


def on_far_values(secrets: Mapping[Name, Secret]) -> list[str]:
    return [
        f"A few far values hold much of the variance of {quoted(name)}, so its ranks were attacked "
        "too, and the better of the two attacks counts."
        for name, secret in secrets.items()
        if secret.by_rank is not None
    ]


def as_units(
    units: Mapping[Name, str] | None, names: tuple[Name, ...], table: object
) -> dict[Name, str]:
    """Each column's unit: as given, as its file stated, from brackets in its name, or else ""."""
    units = {} if units is None else units
    if not isinstance(units, Mapping) or not all(isinstance(u, str) for u in units.values()):
        raise InputError(f"units is {quoted(units)}; expected a dict of column name to text")
    if unknown := [name for name in units if name not in names]:
        raise InputError(
            f"units names {quoted(unknown[0])}; expected any of {listed([*map(quoted, names)], 20)}"
        )
    found = {name: _UNIT_IN_NAME.search(str(name)) for name in names}
    stated = getattr(table, "attrs", {}).get("units")
    stated = stated if isinstance(stated, Mapping) else {}
    known = {name: stated.get(name, match[1] if match else "") for name, match in found.items()}
    return known | dict(units)
