"""What an audit found, in figures and in words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kalmanlab.checks import Name
from kalmanlab.tables.audit import wording
from kalmanlab.tables.audit.figures import SLACK, Exposure, Leak, Rival, Utility
from kalmanlab.tables.spacing import on_spacing
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_USEFUL = 0.5  # the R² below which a public column counts as lost
_MOST_FALLBACK = 0.5  # of the rows. Beyond it, the audit is of the fallback and not the design
_COSTLY_FALLBACK = 0.05  # of the rows. If a sensor failed for a cause, they can hold most variance
_MOST_UNREAD = 0.1  # of the rows. They tell nothing, and lower every score by about their share
_SUMMARY = ["private", "attacker sees", "linear", "nonlinear"]


@dataclass(frozen=True, eq=False, repr=False)
class TableAudit(wording.Verdicts):
    """The result of `audit_table`. It prints as its `verdicts`.

    Attributes
    ----------
    target : float
        The highest R² that an attack should reach: 1 - hide.
    private : dict of column name to Exposure
    public : dict of column name to Utility
    rows : int
        How many held-out rows were used.
    overlaps : bool
        Whether the held-out rows were found to repeat training rows, which voids the audit.
    fallback : float
        The share of the held-out rows that were mere forecasts, for want of trusted readings.
    rivals : tuple of Rival
        Common ways to publish, set to leak as much as the policy. Empty unless asked for.
    notes : tuple of str
        What the audit had to work around.
    unread : float
        The share of rows whose times were out of order or missing, in the worse of the two blocks.
    told_by_spacing : tuple of column names
        The private columns that the spacing of the rows in time follows. It is attacked too.
    """

    target: float
    private: dict[Name, Exposure]
    public: dict[Name, Utility]
    rows: int
    overlaps: bool
    fallback: float = 0.0
    rivals: tuple[Rival, ...] = ()
    notes: tuple[str, ...] = ()
    unread: float = 0.0
    told_by_spacing: tuple[Name, ...] = ()

    @property
    def worst(self) -> float:
        """The highest R² of any attack on the release, by those who are not given the clock."""
        return max(exposure.release.best for exposure in self.private.values())

    @property
    def draws(self) -> tuple[float, ...]:
        """That R² on each draw of the noise. `worst` is their median."""
        return tuple(map(max, zip(*(each.draws for each in self.private.values()), strict=True)))

    @property
    def accuracy(self) -> float:
        """The mean R² of the public columns."""
        return sum(utility.measured for utility in self.public.values()) / len(self.public)

    @property
    def meets_target(self) -> bool:
        return self.worst <= self.target

    @property
    def inputs_miss_target(self) -> bool:
        """Whether the inputs alone tell more than the target allows, which no design can mend."""
        attacks = (each.inputs_alone for each in self.private.values())
        return any(each.best > self.target for each in attacks if each)

    @property
    def conclusive(self) -> bool:
        """False if the held-out rows could not have shown a leak, so that a pass means nothing."""
        return (
            not self.overlaps
            and self.fallback <= _MOST_FALLBACK
            and self.unread <= _MOST_UNREAD
            and not self.untested
        )

    @property
    def untested(self) -> tuple[Name, ...]:
        """The private columns that never change, or that even the raw sensors do not give away."""
        return tuple(n for n, e in self.private.items() if not e.varies or self._nothing_to_find(e))

    @property
    def beats_promise(self) -> bool:
        """Whether some attack is above the promise's range, and over 0.05 above the promise."""
        return any(exposure.beats_promise for exposure in self.private.values())

    @property
    def entangled(self) -> bool:
        """Whether the public columns give a private one away, and hiding it ruins one of them."""
        lost = any(each.measured < _USEFUL for each in self.public.values())
        return lost and any(e.public_alone.best > self.target for e in self.private.values())

    @property
    def verdicts(self) -> tuple[str, ...]:
        """The findings in plain words."""
        found = [*map(on_spacing, self.told_by_spacing)]
        if self.overlaps:
            found.append(
                "The held-out rows overlap the training rows, so these figures mean little. "
                "Audit on a later block."
            )
        if self.fallback > _MOST_FALLBACK:
            found.append(
                f"For want of trusted readings, {self.fallback:.0%} of the held-out rows are mere "
                "forecasts, so these figures mean little. Audit on rows with healthy sensors."
            )
        if self.unread > _MOST_UNREAD:
            found.append(
                f"{self.unread:.0%} of one table's rows only repeat an earlier estimate, as their "
                "times are out of order or missing, so these figures mean little. Sort the rows."
            )
        for name, exposure in self.private.items():
            found += self._on_private(quoted(name), exposure)
        found += wording.on_draws(self.draws, self.target)
        found += [wording.on_public(quoted(name), each) for name, each in self.public.items()]
        if _COSTLY_FALLBACK < self.fallback <= _MOST_FALLBACK:
            found.append(
                f"For want of trusted readings, {self.fallback:.0%} of the held-out rows are mere "
                "forecasts, which costs accuracy whatever is hidden."
            )
        if self.entangled and not self._lost_to_forecasts():
            # A lower hide would meet a missed target only by moving it.
            advice = "Lower hide, add" if self.meets_target else "Add"
            found.append(
                "Public and private are too entangled to separate: the public columns themselves "
                "give a private one away, and hiding it can cost most of their accuracy. "
                f"{advice} a sensor that follows the private column, or publish something else."
            )
        rivals = wording.on_rivals(self.rivals, self.accuracy)
        return (*found, *rivals, *self.notes, wording.HOW_TO_READ)

    def summary(self) -> pd.DataFrame:
        """The attacks as a table: a row for each source of evidence and each private column.

        Returns
        -------
        DataFrame
            With the R² of the best "linear" and "nonlinear" attacks.
        """
        import pandas as pd

        rows: list[tuple[Name, str, float, float | None]] = []
        for name, e in self.private.items():
            views = {"release": e.release, "all sensors": e.all_sensors, "public": e.public_alone}
            rows.append((name, "release, as promised", e.promised, None))
            rows += [(name, view, each.linear, each.nonlinear) for view, each in views.items()]
        return pd.DataFrame(rows, columns=_SUMMARY)

    def _lost_to_forecasts(self) -> bool:
        """Whether they, and not the hiding, may be why a public column is lost."""
        was_kept = all(each.promised >= _USEFUL for each in self.public.values())
        return self.fallback > (_COSTLY_FALLBACK if was_kept else _MOST_FALLBACK)

    def _nothing_to_find(self, e: Exposure) -> bool:
        return max(e.all_sensors.best, e.release.best) <= self.target < 1

    def _on_private(self, name: str, e: Exposure) -> Iterator[str]:
        figures = (
            f"{wording.reaches(name, e.release)}, where "
            f"{wording.promised(e.promised, e.promised_range)}. Unprotected, the public columns "
            f"give {e.public_alone.best:.2f}, and all the sensors {e.all_sensors.best:.2f}"
        )
        if e.release.best <= self.target:
            yield f"The target of {self.target:.2f} is met: {figures}."
            if e.beats_promise:
                yield (
                    f"Though within the target, the measured attack on {name} beats the promise: "
                    f"{e.release.best:.2f} against {e.promised:z.2f}."
                )
        elif e.beats_promise:
            advice = " Tighten the design." * tightening_can_help(self)
            yield (
                f"The target of {self.target:.2f} is missed, and the measured attack beats the "
                f"promise: {figures}.{advice}"
            )
        else:
            narrowly = " narrowly" * (e.release.best <= self.target + SLACK)
            yield f"The target of {self.target:.2f} is missed{narrowly}: {figures}."
        if not e.varies:
            yield f"{name} never changes in the held-out rows, so they are no test of hiding it."
            return
        if self._nothing_to_find(e):
            yield (
                f"Even with all the sensors, these attackers stay within the target on {name}, so "
                "this shows little."
            )
        yield from wording.on_attacker(name, e.release)
        yield from wording.on_inputs(name, e.inputs_alone, self.target)
        yield from wording.on_clock(name, e, self.target)
        yield from wording.on_routine(name, e, self.target)


def tightening_can_help(audit: TableAudit) -> bool:
    """No design hides what the inputs tell, or the spacing of the rows."""
    return not (audit.inputs_miss_target or audit.told_by_spacing)


@dataclass(frozen=True, eq=False, repr=False)
class SeriesAudit(wording.Verdicts):
    """The result of `audit_series`. It prints as its `verdicts`.

    Attributes
    ----------
    private : dict of column name to Leak
    rows : int
        How many rows were used.
    notes : tuple of str
        What the audit had to work around.
    too_rare : tuple of column names
        Private columns that vary in so few parts of the period that no attacker could learn them.
    """

    private: dict[Name, Leak]
    rows: int
    notes: tuple[str, ...] = ()
    too_rare: tuple[Name, ...] = ()

    @property
    def conclusive(self) -> bool:
        """False if these rows could not have shown a leak, so that a low score means nothing."""
        return not self.too_rare

    @property
    def worst(self) -> float:
        """The highest R² of any attack on the series, by those who are not given the clock."""
        return max(leak.release.best for leak in self.private.values())

    @property
    def verdicts(self) -> tuple[str, ...]:
        """The findings in plain words."""
        found = [
            f"Nearly all the changes of {quoted(name)} fall in one part of the period, so the "
            "attackers had none to learn from, and a low score shows nothing. Audit a longer log."
            for name in self.too_rare
        ]
        for name, leak in self.private.items():
            found.append(
                f"From the released series, {wording.reaches(quoted(name), leak.release)}."
            )
            found += wording.on_attacker(quoted(name), leak.release)
            found += wording.on_clock(quoted(name), leak)
        return (*found, *self.notes, wording.HOW_TO_READ)

    def summary(self) -> pd.DataFrame:
        """The attacks as a table, with a row for each private column.

        Returns
        -------
        DataFrame
            With the R² of the best "linear" and "nonlinear" attacks.
        """
        import pandas as pd

        attacks = {name: leak.release for name, leak in self.private.items()}
        rows = [(name, "release", each.linear, each.nonlinear) for name, each in attacks.items()]
        return pd.DataFrame(rows, columns=_SUMMARY)
