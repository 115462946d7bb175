"""Where the "Your data" study gets its table and its saved work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab.checks import Array, generator
from kalmanlab.doubts import collected_doubts
from kalmanlab.errors import InputError
from kalmanlab.progress import Progress
from kalmanlab.reading import resample_table, reverse_table, widen_table
from kalmanlab.simulation import simulate
from kalmanlab.storage import from_json
from kalmanlab.system import System, require_constant
from kalmanlab.tables import Policy, read_table

if TYPE_CHECKING:
    import pandas as pd

# By the names of `attrs["remedies"]`.
RESHAPERS: dict[str, Callable[..., pd.DataFrame]] = {
    "widen": widen_table,
    "reverse": reverse_table,
    "resample": resample_table,
}

SAVED_BYTES = 8 * 2**20

EXAMPLE_UNITS = {
    "office": {"temperature": "°C", "humidity": "%", "light": "lux", "co2": "ppm"},
    "drive": {"torque": "N m", "motor speed": "rad/s", "load speed": "rad/s"},
}

_UNUSABLE = {
    "Release": "a release, which names no columns",
    "Tracker": "a tracker, which is a filter in mid-run",
    "Publisher": "a publisher's state, which is a secret and belongs with the job that publishes",
}


def read_upload(
    name: str,
    contents: bytes,
    options: dict[str, Any],
    progress: Progress | None = None,
    reshaping: Mapping[str, dict[str, Any]] | None = None,
) -> pd.DataFrame:
    """`read_table`, and then each remedy in `reshaping` with its keywords.

    The file's name and these choices are noted in `attrs`, for a script to repeat.
    """
    reshaping = dict(reshaping or {})
    with collected_doubts():  # They are among the notes too.
        table = read_table(contents, **options, progress=progress)
        for remedy, keywords in reshaping.items():
            table = RESHAPERS[remedy](table, **keywords)
    table.attrs |= {"file": name, "options": options, "reshaping": reshaping}
    return table


def read_saved(contents: bytes) -> System | Policy:
    """A saved model or policy, if it is no larger than one that the study could have made."""
    saved = from_json(contents)
    if isinstance(saved, System):
        require_constant(saved, "This page")
        sizes = {"states": (saved.states, 200), "channels": (saved.inputs + saved.outputs, 200)}
    elif isinstance(saved, Policy):
        sizes = {
            "states": (saved.release.readout.shape[1], 120),
            "sensors": (len(saved.sensors), 24),
            "public and private columns": (len(saved.public + saved.private), 16),
            "inputs": (len(saved.inputs), 16),
            "released channels": (saved.release.channels, 120),
            "lags of response": (len(saved.response), 1000),
        }
        if (tradeoff := saved.tradeoff) is not None:
            # The other axes of its arrays follow from the columns.
            sizes["designs"] = len(tradeoff.weights), 200
            sizes["time constants"] = len(tradeoff.time_constants), 32
    else:
        kind = type(saved).__name__
        what = _UNUSABLE.get(kind, f"a {kind.lower()} alone")
        raise InputError(f"It holds {what}; expected a model or a policy")
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"It has {size:,} {what}; the limit on this page is {limit:,}")
    return saved


def drive_table(seed: int) -> pd.DataFrame:
    """A simulated motor that turns a load through a springy shaft, under a test torque."""
    import pandas as pd
    from scipy.linalg import expm

    dt, steps = 0.01, 2000
    # The motor's speed, the shaft's twist, the load's speed, and the torque, which is held.
    rates = np.array([[-8, -900, 4, 60], [1, 0, -1, 0], [2, 450, -4, 0], [0, 0, 0, 0]])
    step = expm(rates * dt)
    drive = System(
        A=step[:3, :3],
        B=step[:3, 3:],
        C=[[1, 0, 0], [0, 0, 1]],
        Q=np.diag([1e-4, 0, 1e-3]),
        R=0.01 * np.eye(2),
        P0=np.zeros((3, 3)),
    )
    rng = generator(seed)
    torque: Array = np.repeat(rng.choice([-1.0, 1.0], steps // 4), 4)
    speeds = simulate(drive, steps, u=torque, seed=rng).y.round(3)
    time = pd.to_timedelta(np.arange(steps) * round(1000 * dt), unit="ms")
    return pd.DataFrame(
        {"time": time, "torque": torque, "motor speed": speeds[:, 0], "load speed": speeds[:, 1]}
    )
