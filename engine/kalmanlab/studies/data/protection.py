"""The release of the "Your data" study: one search, the design that `hide` picks, and its tests."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.doubts import collected_doubts
from kalmanlab.errors import InputError
from kalmanlab.progress import Progress, stage
from kalmanlab.studies.base import intermediate, kept, result
from kalmanlab.studies.data.responses import DataResponses
from kalmanlab.studies.data.roles import PRIVATE_ROLES, ROLES
from kalmanlab.studies.data.searches import Found, Search
from kalmanlab.tables import Policy, TableAudit, Tightening, fit_table, table_to_csv
from kalmanlab.tables.audit.figures import Rival
from kalmanlab.tables.audit.table import Auditor
from kalmanlab.tables.audit.tightening import tightened
from kalmanlab.tables.outliers import find_outliers
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

_TRIAL_ROWS = 5000  # more than a plot can show, and few enough to follow a slider
_LEAD_IN_ROWS = 3000  # three times the slowest running mean


class DataProtection(DataResponses):
    """The numbers of `DataStudy`, from which its sentences are written.

    Many values of `hide` pick one design, so slow results are kept by the design's number.
    """

    @property
    def adjustable(self) -> bool:
        """Whether `hide` and `tighten` act. A policy saved in format 1 holds one design only."""
        return self.saved_policy is None or self.saved_policy.tradeoff is not None

    @property
    def public_columns(self) -> list[Any]:
        """Those to publish, in the policy's order."""
        saved = self.saved_policy
        return self._named("public", "public label") if saved is None else [*saved.public]

    @property
    def _policy_roles(self) -> dict[str, list[Any]]:
        return {
            "sensors": self.outputs,
            "public": self.public_columns,
            "private": self._named(*PRIVATE_ROLES),
            "inputs": self._named("input"),
        }

    @property
    def _audit_units(self) -> dict[Any, str]:
        """A file's units come with its table. An example's do not."""
        known = self.units if self.table is None else {}
        return {name: known[name] for name in self._named(*ROLES[3:]) if name in known}

    def copy(self) -> Self:
        """A study with these values and results, which also shares any search that is to come."""
        with suppress(InputError):
            _ = self._searches
        return super().copy()

    @intermediate
    def _searches(self) -> WeakValueDictionary[Any, Search]:
        """Those of this table that some study still holds, by their roles and training rows."""
        _ = self.recording
        return WeakValueDictionary()

    @intermediate
    def _own_search(self) -> Search:
        roles = map(tuple, self._policy_roles.values())
        return self._searches.setdefault((*roles, self.training_rows), Search())

    @property
    def searched(self) -> bool:
        """Whether `search` can be had without waiting."""
        return self.saved_policy is not None or self._own_search.found is not None

    @intermediate
    def search(self) -> Found:
        """The policy that holds every design, and the doubts raised in fitting or loading it."""
        if self.saved_policy is not None:
            return self.saved_policy, tuple(self.saved_doubts)
        roles = self._policy_roles
        for role, choice in (("private", "Hide"), ("public", "Publish"), ("sensors", "Output")):
            if not roles[role]:
                raise InputError(f"A release needs a column with the role {choice}. Choose one")
        training = self.split[0]

        def run(progress: Progress) -> Found:
            with collected_doubts() as doubts:
                fitted = fit_table(training, **roles, progress=progress)
            return fitted, tuple(doubts)

        return self._own_search.result(run, self.progress)

    @result
    def _designed(self) -> Policy:
        saved = self.saved_policy
        if saved is not None and (not self.adjustable or self.hide == saved.hide):
            return saved
        return self.search[0].redesign(self.hide)

    @property
    def target(self) -> float:
        """The highest R² that an attack should reach. Tightening leaves it as it is."""
        return round(1.0 - float(self.hide if self.adjustable else self.saved.hide), 12)

    @result
    def tightening(self) -> Tightening | None:
        """What came of tightening the design, if `tighten` asks for it."""
        if not self.tighten or not self.adjustable:
            return None
        self._require(self._designed.columns + self._designed.inputs, "Tightening")
        return tightened(self._auditor, self._designed, self.hide, False, self.progress)

    @property
    def tightened(self) -> bool:
        """Whether tightening changed the design."""
        return self.policy.design != self._designed.design

    @result
    def policy(self) -> Policy:
        """The rule for publishing: the design for `hide`, or a tighter one with the same target."""
        if self.tightening is None:
            return self._designed
        # With its raised hide, a later audit would hold it to a target that nobody chose.
        return replace(self.tightening.policy, hide=self.hide)

    @property
    def least_accurate(self) -> Any:
        """The public column that is promised least."""
        return worst_columns(self.policy)[0]

    @property
    def trial_column(self) -> Any:
        """The public column that `shown_public` chooses, or else the last."""
        choices = (self.least_accurate, *self.policy.public)
        return choices[min(self.shown_public, len(choices) - 1)]

    @result
    def frontier(self) -> list[Policy]:
        """Every design that some `hide` picks, from the most accurate to the most private."""
        searched = self.search[0]
        if searched.tradeoff is None:
            return [searched]
        plain = self._numbered(0)  # a tightened one would skip some designs
        policies = plain.frontier(sorted(searched.tradeoff.hides.clip(0, searched.highest_hide)))
        return list({each.design: each for each in policies}.values())

    def _numbered(self, design: int) -> Policy:
        searched = self.search[0]
        return searched if searched.design == design else replace(searched, design=design, hide=0)

    @intermediate
    def _auditor(self) -> Auditor:
        """It keeps the attacks that do not depend on the design."""
        searched = self.search[0]
        self._require(searched.columns + searched.inputs, "An audit")
        return Auditor(searched, *self.split, self._audit_units, self.seed)

    @intermediate
    def verdict(self) -> TableAudit:
        """The audit without its rivals, which take longer than all the rest."""
        if self.tightening:
            return self.tightening.audit
        return replace(self._verdict_on(self.policy.design), target=self.target)

    @kept
    def _verdict_on(self, design: int) -> TableAudit:
        policy = self._numbered(design)
        return self._auditor.audit(policy, policy.hide, False, self.progress)

    @result
    def audit(self) -> TableAudit:
        """The attacks on the policy's release of the held-out rows, and on simpler ones."""
        verdict = self.verdict
        return replace(verdict, rivals=self._rivals_at(verdict.worst, verdict.accuracy))

    @kept
    def _rivals_at(self, leak: float, accuracy: float) -> tuple[Rival, ...]:
        return self._auditor.rivals(leak, accuracy, self.progress)

    @intermediate
    def trial_release(self) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """A release of the first held-out rows to look at, and `release_doubts`."""
        return self._trial_of(self.policy.design), self.release_doubts

    @kept
    def _trial_of(self, design: int) -> pd.DataFrame:
        self.require_sensors()
        earlier, later = self.split
        # As in the download, these rows have a past.
        lead, start = min(len(earlier), _LEAD_IN_ROWS), self.training_rows.stop
        rows = self.recording.iloc[start - lead : start + min(len(later), _TRIAL_ROWS)]
        # A plot's numbers can be saved, so only an example's may come from a known seed.
        seed = self.seed if self.table is None else None
        return self._numbered(design).apply(rows, seed=seed).iloc[lead:]

    @intermediate
    def trial_truth(self) -> tuple[Array, int] | None:
        """`trial_column` in those rows, if known, less its wild cells; and their count."""
        if (name := self.trial_column) not in self.column_roles:
            return None
        roles = self.policy.public, self.policy.private, self.policy.inputs
        names = tuple(each for each in chain(*roles) if each in self.column_roles)
        values = self.split[1][[*names]].iloc[:_TRIAL_ROWS].to_numpy(float, na_value=np.nan)
        faults = find_outliers(np.where(np.isfinite(values), values, np.nan), names, *roles).faults
        wild = faults[:, names.index(name)]
        return np.where(wild, np.nan, values[:, names.index(name)]), int(wild.sum())

    @intermediate
    def release_doubts(self) -> tuple[str, ...]:
        """The warnings that go with `released_csv`. They do not depend on its noise."""
        return self._doubts_of(self.policy.design)

    @kept
    def _doubts_of(self, design: int) -> tuple[str, ...]:
        self.require_sensors()
        with collected_doubts() as doubts:
            self._numbered(design).apply(self.recording, progress=self.progress)
        return tuple(doubts)

    def released_csv(self) -> bytes:
        """The release of every row, with fresh noise each time. Publish only one of them."""
        self.require_sensors()
        with collected_doubts():  # They are `release_doubts`.
            released = self.policy.apply(self.recording, progress=stage(self.progress, 0, 0.4))
        return table_to_csv(released, progress=stage(self.progress, 0.4, 1))

    def require_sensors(self) -> None:
        """Refuse a saved policy that cannot be applied to this table."""
        if (policy := self.saved_policy) is not None:
            self._require(policy.sensors + policy.inputs, "The policy")

    def _require(self, names: tuple[Any, ...], who: str) -> None:
        if absent := [quoted(name) for name in names if name not in self.recording.columns]:
            raise InputError(f"{who} needs columns that this table lacks: {listed(absent)}")


def worst_columns(policy: Policy) -> tuple[Any, Any]:
    """The public column that is promised least, and the private one that may leak most."""
    return (
        min(policy.public, key=policy.promised_public.__getitem__),
        max(policy.private, key=lambda name: policy.private_range[name][1]),
    )
