"""What the "Your data" study promises of its release, as sentences and tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

from kalmanlab.errors import EXPECTED_ERRORS
from kalmanlab.studies.data import findings
from kalmanlab.studies.data.findings import Rows, short
from kalmanlab.studies.data.protection import DataProtection, worst_columns
from kalmanlab.tables import Policy, TableAudit
from kalmanlab.tables.audit.figures import share_beyond_routine
from kalmanlab.words import listed, number, quoted

LIMITS = (
    "The promise is an estimate from attacks on the training rows, not a proof, and it is not "
    "differential privacy. The audit's attackers are regressions and boosted trees that look both "
    "back and ahead, and learn from true private values. Another attacker, or a season unlike the "
    "training rows, may do better. No release hides what the clock or the inputs tell. Publish "
    "each row once: averaging two releases of it removes noise."
)
_OLD_FORMAT = (
    "This policy was saved in format 1. Its promise comes from a Gaussian model, has no range, "
    "and is often broken on real recordings. It cannot be tightened here: design a new policy."
)


def summary(study: DataProtection) -> str:
    """The audit's result, or failing that the promise, or failing that the model's result."""
    for sentence in (audited, unaudited) if study.protecting else ():
        with suppress(*EXPECTED_ERRORS):
            return sentence(study)
    return findings.summary(study)


def unaudited(study: DataProtection) -> str:
    """The promise alone, for the least accurate public column and the most exposed private one."""
    study.require_sensors()
    policy = study.policy
    shown, hidden = worst_columns(policy)
    return (
        f"Not audited: the policy promises an R² of {_promise(policy, shown)} on {quoted(shown)}, "
        f"and {_promise(policy, hidden)} to an attack on {quoted(hidden)}."
    )


def audited(study: DataProtection) -> str:
    """The verdict, for the least accurate public column and the most exposed private one."""
    audit = study.verdict
    shown, hidden = measured_worst(audit)
    utility, exposure = audit.public[shown], audit.private[hidden]
    whose = "the saved policy's" if _uses_saved_target(study) else "the"
    verdict = f"so {whose} target of {r_squared(audit.target)} is {_outcome(audit)}"
    if audit.meets_target and not audit.conclusive:
        some = 0 < len(audit.untested) < len(audit.private)
        of = f" of {listed([*map(quoted, audit.untested)])}" * some
        verdict = (
            f"but these rows could not have shown a leak{of} above {whose} target of "
            f"{r_squared(audit.target)}, so they are no test"
        )
    rows = "the held-out rows that chose its design," if study.tightened else "held-out rows"
    return (
        f"On {rows} the release keeps an R² of {r_squared(utility.measured)} on "
        f"{quoted(shown)}. The best attack tried reaches {r_squared(audit.worst)} on "
        f"{quoted(hidden)}, against {r_squared(exposure.public_alone.best)} with no protection, "
        f"{verdict}.{''.join(_on_the_clock(audit))}"
    )


def _on_the_clock(audit: TableAudit) -> Iterator[str]:
    """Each figure is the highest of any private column, which need not be the most exposed one."""

    def highest(figures: dict[Any, float]) -> str:
        name = max(figures, key=figures.__getitem__)
        return r_squared(figures[name]) + f" on {quoted(name)}" * (len(audit.private) > 1)

    alone = {name: each.clock_alone or 0 for name, each in audit.private.items()}
    if max(alone.values()) > max(audit.target, audit.worst):
        yield f" The clock alone gives {highest(alone)}, which no release can hide."
    if together := {
        name: each.with_clock or 0
        for name, each in audit.private.items()
        if share_beyond_routine(each, audit.target)
    }:
        yield f" The clock and the release together give {highest(together)}."


def _outcome(audit: TableAudit) -> str:
    word = "met" if audit.meets_target else "missed"
    alike = sum((leak <= audit.target) == audit.meets_target for leak in audit.draws)
    if alike == len(audit.draws):
        return word
    return f"{word} on {alike} of {len(audit.draws)} draws of the noise"


def _uses_saved_target(study: DataProtection) -> bool:
    saved = study.saved_policy
    return saved is not None and (not study.adjustable or study.hide == saved.hide)


def about_the_target(study: DataProtection) -> list[str]:
    """Whose the target is, and how tightening met it."""
    saved = study.saved_policy
    if saved is None:
        choice = f"The share to hide is {study.hide:.3g}"
    elif _uses_saved_target(study):
        choice = f"The saved policy was made to hide {saved.hide:.3g}"
    else:
        choice = f"The share to hide is {study.hide:.3g}, not the saved policy's {saved.hide:.3g}"
    text = f"{choice}, so the target is an attack's R² of at most {r_squared(study.target)}."
    if saved is not None:
        designs = saved.tradeoff
        if designs and study.policy.design == saved.design > designs.best_for(study.hide):
            text += f" Its design was tightened to hide {designs.hides[saved.design]:.2f}."
        text += " An audit is a fair test only if the policy was not trained on the held-out rows."
    tightening = study.tightening
    return [text, tightening.message] if tightening and tightening.met else [text]


def about_the_points(study: DataProtection, audit: TableAudit | None = None) -> list[str]:
    """Which columns a plot of the worst ones shows, where there are several."""
    policy = study.policy
    several = [len(policy.public) > 1, len(policy.private) > 1]

    def named(columns: tuple[Any, Any]) -> str:
        return " and ".join(map(quoted, compress(columns, several)))

    if not any(several):
        return []
    promised = named(worst_columns(policy))
    if audit is None:
        return [f"The promised point is of {promised}."]
    if (measured := named(measured_worst(audit))) == promised:
        return [f"The promised and the measured point are of {promised}."]
    return [f"The promised point is of {promised}, but the measured one is of {measured}."]


def measured_worst(audit: TableAudit) -> tuple[Any, Any]:
    """The least accurate public column, and the most exposed private one."""
    return (
        min(audit.public, key=lambda name: audit.public[name].measured),
        max(audit.private, key=lambda name: audit.private[name].release.best),
    )


def about_the_file(study: DataProtection) -> str:
    """Every column that the released CSV holds."""
    public = study.policy.public
    times = [quoted(name) for name in study.trial_release[0].columns if name not in public]
    beside = f", and {listed(times)} unchanged" if times else ""
    return (
        f"For every row, the released CSV holds an estimate of {listed([*map(quoted, public)], 20)}"
        f"{beside}. It has no other column."
    )


def promise_rows(study: DataProtection) -> Rows:
    policy = study.policy
    return [
        ("Column", "Promised R²"),
        *((f"Attack on {short(name)}", _promise(policy, name)) for name in policy.private),
        *((f"Release of {short(name)}", _promise(policy, name)) for name in policy.public),
    ]


def policy_doubts(study: DataProtection) -> list[str]:
    """Every reason to doubt the policy, each once."""
    policy = study.policy
    raised = [each for each in study.search[1] if each not in policy.notes]
    own = policy.warnings
    # The fit counts rows from the first that it was given.
    lead = ""
    if study.saved_policy is not None:
        lead = "From the saved policy's training: "
        raised, own = [each for each in raised if each not in own], tuple(lead + x for x in own)
    elif start := study.training_rows.start:
        lead = f"In training, where row 1 is the file's row {start + 1:,}: "
    notes = [lead + note for note in policy.notes]
    doubts = [*unheeded_marks(study), *_about_the_saved(study), *raised, *own, *notes]
    return list(dict.fromkeys(doubts))


def unheeded_marks(study: DataProtection) -> Iterator[str]:
    """The columns that the user would hide, and a saved policy does not."""
    if (saved := study.saved_policy) is None:
        return
    marked = [name for name in study.marked_private if name not in saved.private]
    if published := [quoted(name) for name in marked if name in saved.public]:
        yield f"You marked {listed(published)} to hide, which the saved policy publishes."
    if exposed := [quoted(name) for name in marked if name not in saved.public]:
        yield f"You marked {listed(exposed)} to hide, which the saved policy does not do."


def _about_the_saved(study: DataProtection) -> Iterator[str]:
    if (saved := study.saved_policy) is None:
        return
    if not study.adjustable:
        yield _OLD_FORMAT
    elif study.policy.design < saved.design:
        yield "This release hides less than the saved policy does. Reset returns to that."


def _promise(policy: Policy, name: Any) -> str:
    expected = (policy.promised_public | policy.promised_private)[name]
    return with_range(expected, (policy.public_range | policy.private_range)[name])


def with_range(value: float, span: Sequence[float]) -> str:
    """An R², and the least and the greatest of `span` if they differ."""
    low, high = r_squared(min(span)), r_squared(max(span))
    return r_squared(value) + f" ({low} to {high})" * (low != high)


def r_squared(value: float) -> str:
    """Two decimals, unless it is absurdly negative."""
    return f"{round(value, 2) + 0:.2f}".replace("-", "−") if abs(value) < 100 else number(value, 2)
