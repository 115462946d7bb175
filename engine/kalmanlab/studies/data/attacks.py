"""What the "Your data" study's audit measured, as sentences and tables."""

import math
from dataclasses import replace

from kalmanlab.studies.data.findings import Rows, short
from kalmanlab.studies.data.privacy import measured_worst, r_squared, with_range
from kalmanlab.studies.data.protection import DataProtection
from kalmanlab.tables import TableAudit
from kalmanlab.tables.audit import wording
from kalmanlab.tables.audit.figures import Attack, Errors, Exposure, Rival, share_beyond_routine
from kalmanlab.words import number, quoted

_TIGHTEN = "Tighten the design."
_TELLING = 0.5  # an R² from the inputs alone that deserves a caution, however lax the target
_LONGER_SPAN = "train on a longer span"


def passed(audit: TableAudit) -> bool:
    """Whether the audit gives no reason for doubt."""
    sound = max(audit.draws) <= audit.target and audit.conclusive
    beside_clock = any(share_beyond_routine(e, audit.target) for e in audit.private.values())
    return sound and not (
        audit.entangled or audit.beats_promise or beside_clock or audit.told_by_spacing
    )


def verdicts(study: DataProtection) -> list[str]:
    """The audit's findings on the policy itself, with advice that the page can follow."""
    if not study.adjustable:
        advice = "Design a new policy."
    else:
        advice = _TIGHTEN if study.tightening is None else "Tightening did not mend that."
    own = replace(study.verdict, notes=()).verdicts
    if study.tightening and not study.tightening.met:
        own = (study.tightening.message, *own)
    return [each.replace(_TIGHTEN, advice) for each in own if each != wording.HOW_TO_READ]


def cautions(study: DataProtection) -> list[str]:
    """The `verdicts`, less those that only put the figures of `attack_rows` into words."""
    audit = study.verdict
    figures = [f"The target of {audit.target:.2f} is met"]
    if max(audit.draws) <= audit.target or min(audit.draws) > audit.target:
        figures += wording.on_draws(audit.draws, audit.target)
    for name, exposure in audit.private.items():
        figures += wording.on_attacker(quoted(name), exposure.release)
        if exposure.inputs_alone and exposure.inputs_alone.best <= min(audit.target, _TELLING):
            figures += wording.on_inputs(quoted(name), exposure.inputs_alone, audit.target)
        figures += wording.on_clock(quoted(name), exposure, audit.target)
    for name, utility in audit.public.items():
        sentence = wording.on_public(quoted(name), utility)
        figures += [sentence] * (_LONGER_SPAN not in sentence)
    return [each for each in verdicts(study) if not each.startswith(tuple(figures))]


def about_the_rivals(audit: TableAudit) -> tuple[str, list[str]]:
    """Whether a simpler method wins; and how each was set, and how the audit measured."""
    outcome, *methods = wording.on_rivals(audit.rivals, audit.accuracy)
    return outcome, [*methods, *audit.notes, wording.HOW_TO_READ]


def attack_rows(audit: TableAudit) -> Rows:
    rows: Rows = [("The attacker sees", "R²", "In plain units")]
    for name, exposure in audit.private.items():
        lead = f"{short(name)}: " if len(audit.private) > 1 else ""
        rows += [(lead + view, *cells) for view, *cells in _views(exposure)]
    return rows


def _views(exposure: Exposure) -> Rows:
    release = exposure.release
    guess = f"RMS error {_size(release.errors.baseline_rms, release.errors)}"
    if release.right_by_guessing is not None:
        guess = f"{release.right_by_guessing:.0%} right"
    attacks = {
        "The public columns, unprotected": exposure.public_alone,
        "All the sensors": exposure.all_sensors,
        "The inputs alone": exposure.inputs_alone,
    }
    clocks = {"The clock": exposure.clock_alone, "The clock and the release": exposure.with_clock}
    return [
        ("Nothing, and guesses", r_squared(0), guess),
        ("The release", with_range(release.best, exposure.draws), _plainly(release, release)),
        *(
            (view, r_squared(each.best), _plainly(each, release))
            for view, each in attacks.items()
            if each
        ),
        *((view, r_squared(each), "") for view, each in clocks.items() if each is not None),
    ]


def rival_rows(audit: TableAudit) -> Rows:
    """The error is that of the policy's least accurate column."""
    name = measured_worst(audit)[0]

    def row(method: str, leak: float, accuracy: float, errors: Errors, epsilon: str) -> list[str]:
        return [method, r_squared(leak), r_squared(accuracy), _size(errors.rms, errors), epsilon]

    public = "Public R²" if len(audit.public) == 1 else "Mean public R²"
    error = f"RMS error in {short(name)}"
    return [
        ("Method", "Attacker's R²", public, error, "ε for one row's values"),
        row("This policy", audit.worst, audit.accuracy, audit.public[name].errors, "none"),
        *(row(_label(r), r.leak, r.accuracy, r.public[name], _epsilon(r)) for r in audit.rivals),
    ]


def _label(rival: Rival) -> str:
    return rival.name.capitalize() + (
        " (wins)" if rival.wins else " (leaks more)" * (not rival.reaches)
    )


def _epsilon(rival: Rival) -> str:
    if (g := rival.guarantee) is None or math.isinf(g.epsilon):
        return "none"
    return f"{number(g.epsilon, 2)} ({number(g.epsilon_over, 2)} for {g.span})"


def _plainly(attack: Attack, release: Attack) -> str:
    """The table's guess is in the unit of the `release`, so an error in another gets its own."""
    if attack.right is not None:
        return f"{attack.right:.0%} right"
    errors = attack.errors
    guess = f", against {_size(errors.baseline_rms, errors)} by guessing"
    return f"RMS error {_size(errors.rms, errors)}" + guess * (errors.unit != release.errors.unit)


def _size(value: float, errors: Errors) -> str:
    return f"{number(value, 2)} {errors.unit}".strip()
