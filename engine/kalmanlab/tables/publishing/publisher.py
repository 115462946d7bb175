"""Publish a table piece by piece, and never a row twice."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Name, Seed, as_array, as_choice, as_count, require_table
from kalmanlab.errors import InputError
from kalmanlab.noise import KEY_BYTES, KeyedNoise
from kalmanlab.progress import Progress, report
from kalmanlab.tables.publishing import counter
from kalmanlab.tables.publishing.clock import Clock
from kalmanlab.tables.publishing.passage import Passage, Position
from kalmanlab.tables.publishing.pipeline import Pipeline
from kalmanlab.tables.publishing.recognition import Recognition
from kalmanlab.tables.stamps import KINDS

if TYPE_CHECKING:
    import pandas as pd

_SECRET = (
    "Keep this file secret. It holds recent readings and the key to the noise, with which the "
    "noise can be taken off everything that was published."
)


class Publisher:
    """Publishes a log as it grows, in constant memory. `Policy.stream` makes one.

    However the log is cut, the rows are those of one `Policy.apply` with the same seed. `save` and
    `load` resume it. What is saved is a secret: with it, the noise can be taken off the release.

    Examples
    --------
    >>> import kalmanlab as kl
    >>> log = kl.example_table(days=7)
    >>> publisher = kl.protect_table(
    ...     log, sensors=["temperature", "light"], public="temperature", private="occupancy"
    ... ).stream()
    >>> len(publisher.send(log[:12])), len(publisher.send(log[:30])), publisher.rows_sent
    (12, 18, 30)
    """

    def __init__(self, policy: Any, pipeline: Pipeline, seed: Seed) -> None:
        noise = KeyedNoise.from_seed(seed)
        arrays = pipeline.start(noise.standard_normal)
        arrays |= {"clock": Clock.start(), "counter": counter.start(len(pipeline.guard.names))}
        arrays["table"] = Recognition.start()
        self._policy, self._pipeline, self._key = policy, pipeline, noise.key
        self._position = Position(arrays, noise.position)

    @property
    def policy(self) -> Any:
        """The `Policy` that it publishes by."""
        return self._policy

    @property
    def rows_sent(self) -> int:
        return self._position.rows_sent

    def send(self, table: pd.DataFrame, *, progress: Progress | None = None) -> pd.DataFrame:
        """The time column and the estimates, for those rows of `table` that were not sent before.

        Rows are recognised by their times, or else by an integer index. Faults of the sensors or
        the clock are named in warnings, and in ``attrs["warnings"]`` and ``attrs["faults"]``.
        After an error, or if `progress` cancels, the publisher is as it was.

        Returns
        -------
        DataFrame
            It has no rows if none was new.
        """
        return self._publish(table, progress, whole=False)

    def to_fields(self) -> dict[str, Any]:
        """What `save` writes.

        Returns
        -------
        dict
            The keywords of `from_fields`. They are a secret.
        """
        state = self._progress | {
            "state": [
                [part, name, np.asarray(array, float).ravel().tolist()]
                for part, arrays in sorted(self._position.arrays.items())
                for name, array in sorted(arrays.items())
            ]
        }
        checksum = _checksum(state, self._pipeline)
        return {"secret": _SECRET, **state, "checksum": checksum, "policy": self._policy}

    @classmethod
    def from_fields(
        cls,
        *,
        secret: str,
        key: str,
        drawn: int,
        rows_sent: int,
        times: str | None,
        time_column: Name | None,
        state: list[Any],
        checksum: str,
        policy: Any,
        dayfirst: bool | None = None,
    ) -> Publisher:
        """What `load` reads. The filter's kernel checks no bounds, so every size is checked.

        Returns
        -------
        Publisher
            It goes on from the last row that was sent.
        """
        publisher = policy.stream() if hasattr(policy, "stream") else None
        if not isinstance(publisher, cls):
            raise InputError(_damaged(f"its policy is a {type(policy).__name__}"))
        try:
            publisher._key = bytes.fromhex(key)
            saved = {(part, name): values for part, name, values in state}
        except (TypeError, ValueError):
            raise InputError(_damaged("its key or its list of arrays is malformed")) from None
        if len(publisher._key) != KEY_BYTES:
            raise InputError(_damaged(f"its key has {len(publisher._key)} bytes of {KEY_BYTES}"))
        arrays = publisher._position.arrays
        for part, fresh in arrays.items():
            for name, like in fresh.items():
                label = f"the state's {part} {name}"
                array = as_array(label, saved.get((part, name), like.ravel()))
                if array.shape != (like.size,):
                    raise InputError(_damaged(f"{label} has {array.size} numbers of {like.size}"))
                fresh[name] = array.reshape(like.shape)
        if not isinstance(time_column, Name | None):
            raise InputError(_damaged("its time column is no name"))
        publisher._position = Position(
            arrays,
            as_count("drawn", drawn, least=0, most=2**63),
            as_count("rows_sent", rows_sent, least=0),
            None if times is None else as_choice("times", times, KINDS),
            time_column,
            None if dayfirst is None else bool(dayfirst),
        )
        # An array that the file lacks starts afresh, if the file was saved without it.
        if _checksum(publisher._progress | {"state": state}, publisher._pipeline) != checksum:
            raise InputError(_damaged("it does not match its checksum, or its policy was changed"))
        return publisher

    def __repr__(self) -> str:
        return f"Publisher({self._policy!r}, rows_sent={self.rows_sent})"

    @property
    def _progress(self) -> dict[str, Any]:
        """The saved fields beside the arrays."""
        position = self._position
        return {
            "key": self._key.hex(),
            "drawn": position.drawn,
            "rows_sent": position.rows_sent,
            "times": position.kind,
            "time_column": position.time,
        } | ({} if position.dayfirst is None else {"dayfirst": position.dayfirst})

    def _publish(self, table: pd.DataFrame, progress: Progress | None, whole: bool) -> pd.DataFrame:
        """`whole` is for `Policy.apply`: a row for every row, and no table comes after."""
        import pandas as pd

        if whole or not isinstance(table, pd.DataFrame):
            require_table("table", table)
        passage = begin_passage(self, whole)
        released = passage.add(table, progress)
        report(progress, 1.0)
        released.attrs = end_passage(self, passage)
        return released


def publish_whole(fresh: Publisher, table: pd.DataFrame, progress: Progress | None) -> pd.DataFrame:
    """One `send` that keeps a row for every row, and after which no table comes."""
    return fresh._publish(table, progress, whole=True)


def begin_passage(publisher: Publisher, whole: bool, for_file: bool = False) -> Passage:
    """The publisher stays as it is until `end_passage`."""
    return Passage(publisher._pipeline, publisher._key, publisher._position, whole, for_file)


def end_passage(publisher: Publisher, passage: Passage) -> dict[str, list[Any]]:
    """Warn of its findings, count its rows as sent, and return the findings."""
    findings = passage.findings()
    doubts.warn(findings.get("warnings", ()))  # which raises, if the caller made warnings errors
    publisher._position = passage.position
    return findings


def _checksum(state: dict[str, Any], pipeline: Pipeline) -> str:
    """It finds accidents, not attacks: whoever can write the file can also read the key."""
    columns = [pipeline.guard.names, pipeline.public, pipeline.center.tolist()]
    return hashlib.sha256(json.dumps([state, columns]).encode()).hexdigest()


def _damaged(cause: str) -> str:
    return f"the publisher's state is damaged: {cause}; expected it as it was saved"
