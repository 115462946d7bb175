"""An audit's figures as sentences that need no statistics."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from kalmanlab.tables.audit.figures import (
    SLACK,
    Attack,
    Errors,
    Guarantee,
    Leak,
    Rival,
    Utility,
    share_beyond_routine,
)
from kalmanlab.words import counted, listed, number, quoted

_FAR_BELOW = 0.2  # in R²: more than one draw of the noise costs a public column

HOW_TO_READ = (
    "An attack's R² is 0 if it does no better than guessing the mean, and 1 if it is exact. On a "
    "few days of data, luck alone sometimes gives 0.3. A better attacker may exist."
)


class Verdicts:
    """Prints a result as its `verdicts`."""

    @property
    def verdicts(self) -> tuple[str, ...]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n".join(self.verdicts)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(verdict)}</p>" for verdict in self.verdicts)


def reaches(name: str, attack: Attack) -> str:
    kind = "linear" if attack.linear >= attack.nonlinear else "nonlinear"
    return f"a {kind} attacker reaches an R² of {attack.best:.2f} on {name}"


def on_attacker(name: str, attack: Attack) -> Iterator[str]:
    """What the attack means in the column's own terms."""
    if attack.right is not None:
        yield (
            f"The best attacker is right about {name} {attack.right:.0%} of the time; always "
            f"guessing the commoner value is right {attack.right_by_guessing:.0%} of the time."
        )
    else:
        yield f"The best guess at {name} is off by {_beside_the_mean(attack.errors)}."


def on_draws(leaks: Sequence[float], target: float) -> Iterator[str]:
    """How much of the verdict is luck."""
    if len(set(leaks)) > 1:
        misses = sum(leak > target for leak in leaks)
        yield (
            f"Over {len(leaks)} draws of the noise, the best attack reaches from {min(leaks):.2f} "
            f"to {max(leaks):.2f}, and the target is missed on {misses or 'none'}. The figures are "
            "those of the median draw. A real release is one more draw."
        )


def on_inputs(name: str, alone: Attack | None, target: float) -> Iterator[str]:
    if alone is not None:
        beyond = " No release can hide what they tell." * (alone.best > max(target, SLACK))
        yield f"The inputs alone give an R² of {alone.best:.2f} on {name}.{beyond}"


def on_clock(name: str, leak: Leak, target: float = 0.0) -> Iterator[str]:
    if leak.clock_alone is None:
        return
    sentence = (
        f"The clock alone (time of day, weekend) gives an R² of {leak.clock_alone:.2f} on {name}"
    )
    if leak.added_to_clock is not None:
        sentence += f"; the release adds {leak.added_to_clock:.2f}, making {leak.with_clock:.2f}"
    routine = leak.clock_alone > max(target, leak.release.best, SLACK)
    yield f"{sentence}.{' No release can hide a routine.' * routine}"


def on_routine(name: str, leak: Leak, target: float) -> Iterator[str]:
    if share := share_beyond_routine(leak, target):
        yield (
            f"Someone who knows the routine learns more from the release: {share:.0%} of what the "
            f"clock leaves unknown of {name}, for an R² of {leak.with_clock:.2f} in all. The times "
            "are published, and no target counts this attack."
        )


def on_public(name: str, utility: Utility) -> str:
    promise = promised(utility.promised, utility.promised_range)
    verdict = f"{name} keeps an R² of {utility.measured:z.2f}, where {promise}."
    verdict += f" It is off by {_beside_the_mean(utility.errors)}."
    if utility.measured < min(utility.promised - _FAR_BELOW, utility.promised_range[0]):
        verdict += " The held-out rows differ from the training rows: train on a longer span."
    return verdict


def on_rivals(rivals: Sequence[Rival], accuracy: float) -> Iterator[str]:
    """Which way of publishing is best at the policy's leak, and then each rival in a line."""
    if not rivals:
        return
    at_leak = f"At a leak of {rivals[0].allowed_leak:.2f}"
    if winners := [rival for rival in rivals if rival.wins]:
        best = max(winners, key=lambda rival: rival.accuracy)
        yield (
            f"{at_leak}, a simpler method wins: {best.name}, with a public R² of "
            f"{best.accuracy:z.2f} against the policy's {accuracy:z.2f}."
        )
    else:
        yield (
            f"{at_leak}, no simpler method clearly beats the policy's public R² of {accuracy:z.2f}."
        )
    for rival in rivals:
        errors = listed([with_unit(each.rms, each.unit) for each in rival.public.values()], 3)
        figures = f"public R² {rival.accuracy:z.2f} (off by {errors}), leak {rival.leak:.2f}"
        figures += "" if rival.reaches else ", which is too much"
        guarantee = "" if rival.guarantee is None else f" {_on_guarantee(rival.guarantee)}"
        yield f"{rival.name.capitalize()} ({rival.method}): {figures}.{guarantee}"


def on_faults(faults: Sequence[dict[str, Any]]) -> Iterator[str]:
    if named := [
        f"{counted(each['count'], 'row')} marked {quoted(each['fault'])}"
        + f" in {quoted(each['column'])}" * (each["column"] is not None)
        for each in faults
    ]:
        yield f"The release was audited with the faults of the held-out rows: {listed(named)}."


def promised(figure: float, span: tuple[float, float]) -> str:
    ends = [f"{end:z.2f}" for end in span]
    return f"the promise was {figure:z.2f}" + f" ({' to '.join(ends)})" * (len(set(ends)) > 1)


def _on_guarantee(g: Guarantee) -> str:
    if math.isinf(g.epsilon):
        return "Without noise it guarantees nothing: ε is infinite."
    return (
        f"It gives ε = {number(g.epsilon, 2)} at δ = {number(g.delta)}, where neighbouring tables "
        f"differ in one row's public values; over {g.span} ({g.rows:,} rows), "
        f"ε = {number(g.epsilon_over, 2)}."
    )


def _beside_the_mean(e: Errors) -> str:
    return (
        f"{with_unit(e.rms, e.unit)} (root mean square); always guessing the mean is off by "
        f"{with_unit(e.baseline_rms, e.unit)}"
    )


def with_unit(error: float, unit: str) -> str:
    return f"{number(error, 2)} {unit}".strip()
