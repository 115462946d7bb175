"""Take one table through a publisher's pipeline, be it in one piece or in many."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab.checks import Name
from kalmanlab.noise import KeyedNoise
from kalmanlab.progress import Progress, report
from kalmanlab.tables.bridges import USUAL_BRIDGE
from kalmanlab.tables.columns import readings
from kalmanlab.tables.publishing.clock import STALE
from kalmanlab.tables.publishing.faults import Faults
from kalmanlab.tables.publishing.pipeline import BLOCK, Pipeline, States
from kalmanlab.tables.publishing.recognition import Recognition
from kalmanlab.tables.publishing.timeline import Timeline, find_timeline
from kalmanlab.tables.stamps import NUMBERS
from kalmanlab.words import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_WARM_UPS = 3  # after this many, nine tenths of the signal has faded in
_SHORT_TABLE = 150  # rows, whatever the warm-up: the running means have hardly a past yet
_FEWEST_BACKWARDS = 3  # steps that make a chunk reversed. Fewer may be the edge of one mishap


@dataclass(frozen=True, repr=False)
class Position:
    """How far a publisher has come. It is replaced whole, once a call has succeeded."""

    arrays: States
    drawn: int
    rows_sent: int = 0
    kind: str | None = None  # of the times, once a row has been sent
    time: Name | None = None  # the column that they came from
    dayfirst: bool | None = None  # how `read_table` read them, for files that leave it in doubt


class Passage:
    """`whole` is for `Policy.apply`: a row for every row, and no table comes after.

    `for_file` keeps the times even if the policy had none, as a file has no index to tell its rows.
    """

    def __init__(
        self, pipeline: Pipeline, key: bytes, position: Position, whole: bool, for_file: bool
    ) -> None:
        self._keeps_times = for_file or pipeline.timing.had_times
        self._pipeline, self._start, self._whole = pipeline, position, whole
        self._arrays, self._noise = dict(position.arrays), KeyedNoise(key, position.drawn)
        self._timeline = Timeline(position.time, position.kind)
        self._recognition = Recognition(pipeline.guard.names)
        self._faults, self._cautions = Faults(), list[str]()
        self._dayfirst = position.dayfirst
        self.rows_seen = self.rows_released = 0

    @property
    def position(self) -> Position:
        """The publisher's, once the released rows count as sent."""
        if not self.rows_released:
            return self._start
        sent, timeline = self._start.rows_sent + self.rows_released, self._timeline
        return Position(
            self._arrays, self._noise.position, sent, timeline.kind, timeline.column, self._dayfirst
        )

    def takes_pieces(self, opening: pd.DataFrame) -> bool:
        """Whether a table that begins so may be added piece by piece.

        A column that stands in for the time is judged by all its rows, and so is an overlap with
        rows that were sent without times.
        """
        timeline = self._find_timeline(opening, [])
        is_own = timeline.column == self._pipeline.timing.column
        return is_own and (self._whole or timeline.stamps is not None)

    def add(self, piece: pd.DataFrame, progress: Progress | None) -> pd.DataFrame:
        """The release of the table's next rows."""
        import pandas as pd

        pipeline, faults = self._pipeline, self._faults
        timeline = self._timeline = self._find_timeline(piece, self._cautions)
        time, stamps, clock = timeline.column, timeline.stamps, timeline.clock
        first = 0
        if stamps is not None:
            clock.require_forwards(stamps.times, 1 if self._whole else _FEWEST_BACKWARDS)
        if len(piece) and not self._whole:
            first, self._arrays = self._recognition.sent_before(self._arrays, piece, timeline)
        faults.first += first

        published = np.empty((len(piece) - first, len(pipeline.public)))
        kept = np.ones(len(published), bool)
        for start in range(first, len(piece), BLOCK):
            report(progress, (start - first) / len(published))
            rows = np.arange(start, min(start + BLOCK, len(piece)))
            places, steps = self.rows_seen + rows, np.ones(len(rows), np.intp)
            if stamps is not None:
                steps, self._arrays["clock"] = clock.run(
                    self._arrays["clock"], stamps.times[rows], places, faults
                )
            values = readings(piece, pipeline.guard.names, rows)
            published[rows - first], self._arrays = pipeline.run(
                self._arrays, values, steps, places, self._noise.standard_normal, faults
            )
            kept[rows - first] = self._whole | (steps != STALE)

        index = _without_roles(piece.index, pipeline.roles, self._cautions)[first:]
        released = pd.DataFrame(published, index, list(pipeline.public), copy=False)
        if time is not None and self._keeps_times:
            released.insert(0, time, piece[time].array[first:].copy())
        elif time is not None:
            self._cautions.append(
                f"Column {quoted(time)} is checked but left out, as the policy was trained with no "
                "times. Train with them, or add the column to the release yourself."
            )
        if (dayfirst := piece.attrs.get("dayfirst")) is not None:
            self._dayfirst = bool(dayfirst)
        self.rows_seen += len(piece)
        self.rows_released += int(kept.sum())
        return released if kept.all() else released[kept]

    def findings(self) -> dict[str, list[Any]]:
        """The `warnings` and the `faults` of all the pieces, or nothing if there is no warning."""
        timing, faults = self._pipeline.timing, self._faults
        cautions = [*dict.fromkeys(self._cautions), *self._recognition.doubts]
        if timing.column is not None and self._timeline.column == timing.column:
            cautions += timing.doubt_column(faults, self.rows_seen - faults.first)
        cautions += self._about_faults() + self._about_cold_start()
        return {"warnings": cautions, "faults": faults.records()} if cautions else {}

    def _find_timeline(self, piece: pd.DataFrame, cautions: list[str]) -> Timeline:
        pipeline = self._pipeline
        return find_timeline(piece, pipeline.timing, pipeline.roles, self._timeline, cautions)

    def _about_faults(self) -> list[str]:
        faults = self._faults
        # A few forecasts at scattered missing cells are no news.
        distrusted = faults.count("dead", "stuck", "out of range")
        if not distrusted and faults.count("fallback") <= max(self.rows_released / 2, USUAL_BRIDGE):
            faults.forget("fallback", None)
        faults.details["outcome"] = (
            "The estimate before is repeated there." if self._whole else "Such rows are not sent."
        )
        faults.details["unit"] = " s" * (self._timeline.kind != NUMBERS)
        return faults.sentences()

    def _about_cold_start(self) -> list[str]:
        rule, rows = self._pipeline.rule, self.rows_released
        is_short = rows < max(_SHORT_TABLE, _WARM_UPS * rule.warm_up)
        if not (self._whole and is_short and rule.reads.any()):
            return []
        cost = "leaks more" if self._pipeline.by_model else "costs accuracy"
        return [
            f"The table has only {counted(rows, 'row')}, and apply starts from cold each time, "
            f"which {cost}. To publish a log piece by piece, use policy.stream()."
        ]


def _without_roles(index: pd.Index, roles: tuple[Name, ...], cautions: list[str]) -> pd.Index:
    """A release keeps its table's index, which must not carry a secret or a reading out."""
    import pandas as pd

    if not (levels := [k for k, name in enumerate(index.names) if name in roles]):
        return index
    names = listed([quoted(index.names[k]) for k in levels])
    cautions.append(f"The index holds {names}, which must not be published, and is left out.")
    return index.droplevel(levels) if len(levels) < index.nlevels else pd.RangeIndex(len(index))
