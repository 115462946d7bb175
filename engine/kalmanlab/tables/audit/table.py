"""Attack a policy's output on rows that it was not trained on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kalmanlab.checks import Array, Name, Seed, as_count, generator, require_table
from kalmanlab.doubts import collected_doubts
from kalmanlab.errors import InputError
from kalmanlab.progress import Progress, report, stage
from kalmanlab.tables.audit.attackers import attack, clock_alone, with_clock
from kalmanlab.tables.audit.evidence import Evidence
from kalmanlab.tables.audit.figures import Attack, Errors, Exposure, Rival, Utility
from kalmanlab.tables.audit.results import TableAudit
from kalmanlab.tables.audit.rivals import Blocks, RivalComparison
from kalmanlab.tables.audit.secret import Secret
from kalmanlab.tables.audit.truth import MOST_ROWS, as_units, on_far_values, true_values
from kalmanlab.tables.audit.wording import on_faults
from kalmanlab.tables.columns import numbers
from kalmanlab.tables.outliers import Outliers, find_outliers
from kalmanlab.tables.policy import Policy
from kalmanlab.tables.publishing.faults import UNREAD
from kalmanlab.tables.spacing import spacing, spacing_channels, spacing_tells
from kalmanlab.tables.wall_clock import clock_features, table_seconds
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

# On a few days of rows, one draw of the noise moves an attack's R² by 0.05 to 0.15.
DRAWS = 5
_MOST_DRAWS = 1000
_FEWEST_ROWS = 30
_OVERLAP = 0.1  # the share of the held-out rows that may also be training rows
_ON_SPACING = ", on the spacing of the times alone"
_ON_INPUTS = ", from the inputs alone"
_NO_CLOCK = "The tables hold no dates, so what the clock alone gives away was not measured."


def audit_table(
    policy: Policy,
    training: pd.DataFrame,
    held_out: pd.DataFrame,
    *,
    rivals: bool = True,
    units: Mapping[Name, str] | None = None,
    draws: int = DRAWS,
    seed: Seed = None,
    progress: Progress | None = None,
) -> TableAudit:
    """Measure what a policy gives away, and what it keeps, on a block it has not seen.

    Ridge regressions and trees learn each private column from the release and the inputs, looking
    both back and ahead. They are given the true values of `training` and of half of `held_out`,
    and are scored on the other half, each half in turn::

        R² = 1 - Σ (guess - truth)² / Σ (mean of the given values - truth)²

    The same attackers are run on all the sensors, on the true public columns, and on the clock.

    Parameters
    ----------
    training, held_out : DataFrame
        Separate stretches of time, both with every column of the policy. The last 50,000 rows
        of `training` and the first 50,000 of `held_out` are used.
    rivals : bool
        Whether to compare with hourly and daily means, white noise and differential privacy, at
        the same leak. That takes about half of the time.
    units : dict of column name to str, optional
        For the report, such as {"temperature": "°C"}. A name like "temperature (°C)" needs none.
    draws : int
        How many releases to attack, each with its own noise. The figures are those of the one
        with the median leak, and the result's `draws` has the leak of each.

    Returns
    -------
    TableAudit
        The `worst` R², whether that `meets_target`, and `verdicts` in words.

    References
    ----------
    B. Balle and Y.-X. Wang, "Improving the Gaussian Mechanism for Differential Privacy: Analytical
    Calibration and Optimal Denoising", 2018, for the ε of the rivals.

    Examples
    --------
    >>> from kalmanlab import example_table, protect_table
    >>> log = example_table()
    >>> earlier, later = log[:2600], log[2600:]
    >>> policy = protect_table(
    ...     earlier, sensors=["temperature", "light"], public="temperature", private="occupancy"
    ... )
    >>> exposure = audit_table(policy, earlier, later, rivals=False, seed=0).private["occupancy"]
    >>> exposure.release.best < exposure.all_sensors.best
    True
    """
    auditor = Auditor(policy, training, held_out, units, seed, draws)
    return auditor.audit(policy, policy.hide, rivals, progress)


class _Trial(NamedTuple):
    """The draw of a design's noise that has the median leak."""

    released: Blocks
    attacks: list[Attack]
    leaks: Array  # of every draw, as (draws, private columns)
    faults: list[dict[str, Any]]  # of the held-out rows, as `Policy.apply` records them
    fallback: float
    unread: float


class _Baseline(NamedTuple):
    """The attacks on each private column that see no release, and so serve every design."""

    all_sensors: list[Attack]
    public_alone: list[Attack]
    clock_alone: list[float | None]


class Auditor:
    """Two blocks of a table, and the attacks on them of any design from one search.

    Every design gets the same draws of noise, so that luck does not choose between them.
    """

    def __init__(
        self,
        policy: Policy,
        training: pd.DataFrame,
        held_out: pd.DataFrame,
        units: Mapping[Name, str] | None,
        seed: Seed,
        draws: int = DRAWS,
    ) -> None:
        if not isinstance(policy, Policy):
            raise InputError(f"policy is a {type(policy).__name__}; expected a kalmanlab.Policy")
        require_table("training", training)
        require_table("held_out", held_out)
        self._policy, self._seed = policy, int(generator(seed).integers(2**63))
        self._draws = as_count("draws", draws, most=_MOST_DRAWS)
        self._units = as_units(units, policy.columns + policy.inputs, training)
        self._blocks = {
            "training": training.iloc[-MOST_ROWS:],
            "held_out": held_out.iloc[:MOST_ROWS],
        }
        self._inputs, self._sensors = self._read(policy.inputs), self._read(policy.sensors)
        self._notes: list[str] = []
        self._public, private = self._true_values()
        self._secrets = {
            name: Secret.in_later_block(private[0][:, k], private[1][:, k], self._units[name])
            for k, name in enumerate(policy.private)
        }
        self._notes += on_far_values(self._secrets)
        self._seconds = table_seconds(self._blocks.values(), policy.time)
        if self._seconds is None:
            self._notes.append(_NO_CLOCK)
        if max(len(training), len(held_out)) > MOST_ROWS:
            self._notes.append(
                f"Of each table, only the {MOST_ROWS:,} rows nearest the other count."
            )
        if policy.inputs:
            inputs = listed([*map(quoted, policy.inputs)])
            self._notes.append(f"Every attacker but the clock's also sees the inputs: {inputs}.")
        self._clock = clock_features(self._seconds)
        self._spacing = [spacing(block, policy.time) for block in self._blocks.values()]
        self._told_by_spacing = tuple(
            name
            for k, name in enumerate(policy.private)
            if any(map(spacing_tells, self._spacing, (block[:, k] for block in private)))
        )
        self._trials: dict[Policy, _Trial] = {}
        self._side_attacks: dict[tuple[Name, str], Attack] = {}
        self._known_baseline: _Baseline | None = None

    def measure(
        self, policy: Policy, progress: Progress | None
    ) -> tuple[float, dict[Name, Errors]]:
        """The highest R² of an attack on a design, and the errors of its public columns."""
        released, attacks, *_ = self._trial(policy, progress)
        return max(each.best for each in attacks), self._errors(released[1])

    def audit(
        self, policy: Policy, hide: float, rivals: bool, progress: Progress | None
    ) -> TableAudit:
        """Without `rivals` it takes about half the time, and `self.rivals` gives them later."""
        own = stage(progress, 0, 0.5 if rivals else 1)
        released, attacks, leaks, faults, fallback, unread = self._trial(policy, stage(own, 0, 0.5))
        all_sensors, public_alone, alone = self._baseline(stage(own, 0.5, 0.9))
        evidence, private = Evidence(released, self._inputs, self._seconds), {}
        for k, (name, secret) in enumerate(self._secrets.items()):
            part = self._share(stage(own, 0.9, 1), k)
            private[name] = Exposure(
                release=attacks[k],
                clock_alone=alone[k],
                with_clock=with_clock(secret, evidence, self._clock, attacks[k], alone[k], part),
                promised=policy.promised_private[name],
                promised_range=policy.private_range[name],
                all_sensors=all_sensors[k],
                public_alone=public_alone[k],
                varies=secret.varies,
                draws=tuple(leaks[:, k].tolist()),
                inputs_alone=self._side_attacks.get((name, _ON_INPUTS)),
            )
        report(own, 1.0)
        public = {
            name: Utility(policy.promised_public[name], e.r_squared, e, policy.public_range[name])
            for name, e in self._errors(released[1]).items()
        }
        target, rows = round(1 - float(hide), 12), len(released[1])
        audit = TableAudit(
            target,
            private,
            public,
            rows,
            overlaps=self._overlap(),
            fallback=fallback,
            notes=(*self._notes, *on_faults(faults)),
            unread=unread,
            told_by_spacing=self._told_by_spacing,
        )
        if not rivals:
            return audit
        found = self.rivals(audit.worst, audit.accuracy, stage(progress, 0.5, 1))
        return replace(audit, rivals=found)

    def rivals(self, leak: float, accuracy: float, progress: Progress | None) -> tuple[Rival, ...]:
        """Simpler ways to publish, against a design with this `worst` leak and `accuracy`."""
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            report(progress, done := share)

        def leak_of(seen: Blocks, trees: bool, timed: bool) -> float:
            # The comparison moves the bar, and an attack only gives the chance to cancel.
            attacks = self._attacks(seen, lambda _: advance(done), trees, timed)
            return max(each.best for each in attacks)

        comparison = RivalComparison(self._public, self._seconds, leak_of, self._errors)
        return comparison.rivals(leak, accuracy, generator(self._seed + 1), advance)

    def _true_values(self) -> tuple[Blocks, Blocks]:
        """Of the public and the private columns."""
        policy = self._policy
        names = policy.public + policy.private
        blocks = dict(zip(self._blocks, self._read(names), strict=True))
        values = np.hstack([np.vstack([*blocks.values()]), np.vstack(self._inputs)])
        found = find_outliers(
            values, names + policy.inputs, policy.public, policy.private, policy.inputs
        )
        outliers = Outliers._make(cells[:, : len(names)] for cells in found)
        truth = true_values(blocks, names, outliers, _FEWEST_ROWS, self._notes)
        public = np.arange(len(names)) < len(policy.public)
        return [block[:, public] for block in truth], [block[:, ~public] for block in truth]

    def _baseline(self, progress: Progress) -> _Baseline:
        if self._known_baseline is None:
            sensors = self._attacks(self._sensors, stage(progress, 0, 0.6))
            public = self._attacks(self._public, stage(progress, 0.6, 0.9))
            if set(self._policy.public) <= set(self._policy.sensors):
                # Whoever has all the sensors may ignore the others.
                pairs = zip(sensors, public, strict=True)
                sensors = [max(pair, key=_r2) for pair in pairs]
            alone = [
                clock_alone(secret, self._clock, self._share(stage(progress, 0.9, 1), k))
                for k, secret in enumerate(self._secrets.values())
            ]
            self._known_baseline = _Baseline(sensors, public, alone)
        return self._known_baseline

    def _trial(self, policy: Policy, progress: Progress | None) -> _Trial:
        if policy not in self._trials:
            rng, releases = generator(self._seed), []
            attacks: list[list[Attack]] = []
            for k in range(self._draws):
                part = stage(progress, k / self._draws, (k + 1) / self._draws)
                report(part, 0.0)
                # The audit measures what faults and cold starts do, so it need not warn of them.
                with collected_doubts():
                    tables = [policy.apply(block, seed=rng) for block in self._blocks.values()]
                releases.append([numbers(table, policy.public) for table in tables])
                noiseless = k > 0 and all(map(np.array_equal, releases[0], releases[k]))
                attacks.append(attacks[0] if noiseless else self._attacks(releases[k], part))
            leaks = np.array([[each.best for each in draw] for draw in attacks])
            median, *own = np.argsort([leaks.max(axis=1), *leaks.T])[:, self._draws // 2]
            # That draw may have been lucky for a lesser secret.
            reported = [max(attacks[median][k], attacks[d][k], key=_r2) for k, d in enumerate(own)]
            # Faults are those of the readings, so every draw has the same.
            faults = tables[1].attrs.get("faults", [])
            fallback = _share_with(("fallback",), tables[1])
            unread = max(_share_with(UNREAD, table) for table in tables)
            self._trials[policy] = _Trial(
                releases[median], reported, leaks, faults, fallback, unread
            )
        return self._trials[policy]

    def _read(self, names: tuple[Name, ...]) -> Blocks:
        return [numbers(rows, names, argument) for argument, rows in self._blocks.items()]

    def _attacks(
        self, seen: Blocks, progress: Progress | None, trees: bool = True, timed: bool = True
    ) -> list[Attack]:
        """One attack on each private column, by someone who sees these and the inputs.

        If `timed`, they also see when each row came.
        """
        evidence, attacks = Evidence(seen, self._inputs, self._seconds), []
        for k, (name, secret) in enumerate(self._secrets.items()):
            part = self._share(progress, k)
            # Whoever has the inputs or the times may ignore the rest.
            sides = [_ON_INPUTS] * bool(self._policy.inputs)
            sides += [_ON_SPACING] * (timed and name in self._told_by_spacing)
            alone = [self._side_attack(name, side, stage(part, 0, 0)) for side in sides]
            both = attack(secret, evidence, trees=trees, progress=part)
            attacks.append(max([both, *alone], key=_r2))
        return attacks

    def _side_attack(self, name: Name, side: str, progress: Progress) -> Attack:
        """On the inputs or the spacing alone, which no design changes."""
        if (name, side) not in self._side_attacks:
            seen = self._inputs if side == _ON_INPUTS else [*map(spacing_channels, self._spacing)]
            found = attack(self._secrets[name], seen, progress=progress)
            self._side_attacks[name, side] = replace(found, attacker=found.attacker + side)
        return self._side_attacks[name, side]

    def _share(self, progress: Progress | None, k: int) -> Progress:
        """The part of a job that goes to private column k."""
        return stage(progress, k / len(self._secrets), (k + 1) / len(self._secrets))

    def _errors(self, estimate: Array) -> dict[Name, Errors]:
        means, truth = np.nanmean(self._public[0], axis=0), self._public[1]
        return {
            name: Errors.of(estimate[:, k], means[k], truth[:, k], self._units[name])
            for k, name in enumerate(self._policy.public)
        }

    def _overlap(self) -> bool:
        import pandas as pd

        # Durations and row numbers start afresh in each file, so the readings must repeat too.
        times = self._seconds or [np.zeros(len(block)) for block in self._sensors]
        rows = [np.column_stack(parts) for parts in zip(times, self._sensors, strict=True)]
        marks = [pd.util.hash_pandas_object(pd.DataFrame(each), index=False) for each in rows]
        if self._seconds is None:
            # Without times, only long runs of rows that keep changing identify a stretch.
            marks = [_runs(each.to_numpy()) for each in marks]
        return bool(np.isin(marks[1], marks[0]).sum() > _OVERLAP * len(marks[1]))


def _r2(found: Attack) -> float:
    return found.best


def _share_with(kinds: tuple[str, ...], release: pd.DataFrame) -> float:
    """The share of its rows that have such a fault."""
    faults = release.attrs.get("faults", [])
    return float(sum(each["count"] for each in faults if each["fault"] in kinds) / len(release))


def _runs(marks: Array) -> Array:
    """A hash of each `_FEWEST_ROWS` changes in a row."""
    changes = marks[np.append(True, marks[1:] != marks[:-1])]
    weights = np.random.default_rng(0).integers(2**63, size=_FEWEST_ROWS, dtype=np.uint64)
    return np.convolve(changes, weights, "valid")
