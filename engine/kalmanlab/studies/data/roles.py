"""The role of each column in the "Your data" study: guessed, chosen, or a saved policy's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab.errors import InputError
from kalmanlab.tables import Policy
from kalmanlab.tables.series import subsampled
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

# A link names a role by its place here, so add new ones at the end. A "public" column is a sensor
# too, and a "private" one is known in training only, as is usual.
ROLES = ("unused", "input", "output", "public", "private", "public label", "private sensor")
PRIVATE_ROLES = ("private", "private sensor")

_MOST_GUESSED = 12
_SAMPLE_ROWS = 10_000
_PRIVATE_NAME = re.compile(r"(?i)occup|presence|people|persons|private|secret")
_PUBLIC_NAME = re.compile(r"(?i)temp|public")
_INPUT_NAME = re.compile(r"(?i)^[uq][ _]?\d*$|input|heater|command|torque|throttle|valve|pwm")


def roles_in(policy: Policy) -> dict[Any, str]:
    """The role of each column that a policy names."""
    roles = dict.fromkeys(policy.sensors, "output") | dict.fromkeys(policy.inputs, "input")
    roles |= {name: "public" if name in roles else "public label" for name in policy.public}
    return roles | {n: "private sensor" if n in roles else "private" for n in policy.private}


def guess_roles(table: pd.DataFrame, time: Any) -> dict[Any, str]:
    """A role for each column of numbers. Where names give no hint, the input comes first."""
    numeric = _numeric(table, time)
    sample = table.iloc[subsampled(np.arange(len(table)), _SAMPLE_ROWS)]
    varying = [name for name in numeric if sample[name].max() > sample[name].min()]
    sensitive = [name for name in varying if _PRIVATE_NAME.search(str(name))]
    private = sensitive[:1]
    others = [name for name in varying if name not in sensitive][:_MOST_GUESSED]
    inputs = [name for name in others if _INPUT_NAME.search(str(name))]
    if len(inputs) in (0, len(others)):
        inputs = others[:1] if len(others) > 1 and not private else []
    outputs = [name for name in others if name not in inputs]
    likely = [name for name in outputs if _PUBLIC_NAME.search(str(name))] + outputs
    chosen = {"input": inputs, "output": outputs, "public": likely[: len(private)]}
    roles = {
        name: role for role, names in (chosen | {"private": private}).items() for name in names
    }
    return dict.fromkeys(numeric, "unused") | roles


def with_roles(roles: dict[Any, str], changes: Mapping[Any, str]) -> dict[Any, str]:
    """These roles after some changes, which are checked."""
    for name, role in changes.items():
        if name not in roles or role not in ROLES:
            raise InputError(
                f"roles gives {quoted(name)} the role {quoted(role)}; expected one of the columns "
                f"{listed([*map(quoted, roles)])} and one of the roles {', '.join(ROLES)}"
            )
    return roles | dict(changes)


def carried_roles(roles: Mapping[Any, str], table: pd.DataFrame, time: Any) -> dict[Any, str]:
    """What holds for this table, of the roles that were chosen for others.

    All of them do if they cover half of its columns, and use one. A hidden column always stays so,
    even if this table would take it for its time.
    """
    numeric = _numeric(table, time)
    hidden = private_roles({name: roles.get(name, "") for name in _numeric(table, None)})
    known = {name: roles[name] for name in numeric if name in roles}
    if len(known) < max(2, len(numeric) / 2) or {*known.values()} == {"unused"}:
        return hidden
    sensitive = private_roles(guess_roles(table, time))
    return dict.fromkeys(numeric, "unused") | sensitive | known | hidden


def private_roles(roles: Mapping[Any, str]) -> dict[Any, str]:
    """Those of the columns to hide."""
    return {name: role for name, role in roles.items() if role in PRIVATE_ROLES}


def _numeric(table: pd.DataFrame, time: Any) -> list[Any]:
    return [name for name, kind in table.dtypes.items() if kind.kind in "fiub" and name != time]
