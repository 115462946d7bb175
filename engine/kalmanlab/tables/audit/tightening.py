"""Move a policy to a more private design until the measured attacks meet a target."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Name, Seed, as_number
from kalmanlab.progress import Progress, stage
from kalmanlab.tables.audit.results import TableAudit
from kalmanlab.tables.audit.table import DRAWS, Auditor
from kalmanlab.tables.audit.wording import Verdicts
from kalmanlab.tables.policy import Policy
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_RUNGS = 31  # for a policy of format 1, whose designs are made on demand: five bisections
_FLATTERED = "These rows chose the design, so they flatter it: confirm it on later ones."


@dataclass(frozen=True, eq=False, repr=False)
class Tightening(Verdicts):
    """The outcome of `tighten_policy`: whether it `met` the target, and a `message` in words."""

    policy: Policy
    audit: TableAudit
    met: bool
    message: str

    @property
    def verdicts(self) -> tuple[str, ...]:
        """The message, and then the audit's findings."""
        return (self.message, *self.audit.verdicts)


def tighten_policy(
    policy: Policy,
    training: pd.DataFrame,
    held_out: pd.DataFrame,
    *,
    hide: float | None = None,
    rivals: bool = False,
    units: Mapping[Name, str] | None = None,
    draws: int = DRAWS,
    seed: Seed = None,
    progress: Progress | None = None,
) -> Tightening:
    """Raise a policy's `hide` until the measured attacks reach an R² of at most 1 - `hide`.

    It bisects the policy's more private designs. The target is the policy's own `hide` unless
    another is given; the other arguments are `audit_table`'s. If only releasing nothing meets it,
    or not even that, `met` is false and the policy is returned unchanged. `held_out` guides the
    search, so confirm on a third block.

    Returns
    -------
    Tightening
        The `policy`, its `audit`, whether it `met` the target, and a `message`.
    """
    auditor = Auditor(policy, training, held_out, units, seed, draws)
    hide = policy.hide if hide is None else as_number("hide", hide, least=0, most=1)
    return tightened(auditor, policy, hide, rivals, progress)


def tightened(
    auditor: Auditor, policy: Policy, hide: float, rivals: bool, progress: Progress | None
) -> Tightening:
    """`tighten_policy`, with the attacks that an auditor has already made."""
    target = round(1 - hide, 12)
    goal = f"an R² of at most {target:.2f}"

    def outcome(chosen: Policy, met: bool, message: str, cost: str = "") -> Tightening:
        audit = auditor.audit(chosen, hide, rivals, stage(progress, 0.6, 1))
        if met and (misses := sum(leak > target for leak in audit.draws)):
            message += (
                f" That is on the median draw of the noise: it is missed on {misses} of "
                f"{len(audit.draws)}, and the worst reaches {max(audit.draws):.2f}."
            )
        if met and not audit.conclusive:
            message += " But these rows could not have shown a leak."
        return Tightening(chosen, audit, met, message + cost)

    worst, before = auditor.measure(policy, stage(progress, 0, 0.1))
    if worst <= target:
        return outcome(policy, True, f"The measured attacks already reach {goal}.")

    hides = _tighter(policy)
    trials: dict[float, Policy] = {}

    def passes(rung: float) -> bool:
        share = 0.5 / len(hides).bit_length()
        step = stage(progress, 0.1 + share * len(trials), 0.1 + share * (len(trials) + 1))
        with doubts.collected_doubts():
            trials[rung] = policy.redesign(rung, progress=stage(step, 0, 0.5))
        return auditor.measure(trials[rung], stage(step, 0.5, 1))[0] <= target

    if (first := bisect_left(hides, True, key=passes)) == len(hides):
        least = min(auditor.measure(each, None)[0] for each in (policy, *trials.values()))
        message = (
            f"No useful release holds the attacks to {goal}: on every design tried they still "
            f"reach {least:.2f} or more. The policy is unchanged."
        )
        return outcome(policy, False, message)
    chosen = trials[hides[first]]
    doubts.warn(chosen.warnings)
    kept = "; ".join(
        f"{quoted(name)} keeps {errors.r_squared:z.2f}, against {before[name].r_squared:z.2f}"
        for name, errors in auditor.measure(chosen, None)[1].items()
    )
    message = f"At hide = {chosen.hide:.3f} the measured attacks reach {goal}."
    return outcome(chosen, True, message, f" {kept} before. {_FLATTERED}")


def _tighter(policy: Policy) -> list[float]:
    """A rising `hide` for each more private design, short of the one that releases nothing."""
    if (tradeoff := policy.tradeoff) is None:
        hides = np.linspace(policy.hide, policy.highest_hide, _RUNGS + 2)[1:-1]
        return hides[hides > policy.hide].tolist()
    designs = {tradeoff.best_for(hide): hide for hide in np.sort(tradeoff.hides).tolist()}
    return [hide for k, hide in designs.items() if policy.design < k < len(tradeoff.hides) - 1]
