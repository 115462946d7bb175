"""Reasons to doubt what a design promises."""

from kalmanlab.checks import Name
from kalmanlab.tables.tradeoff import EXPECTED, HIGH, Tradeoff
from kalmanlab.words import counted, quoted

_FEWEST_SAMPLES = 15  # with fewer, an R² has a standard error as large as the usual target, 0.2
_USELESS = 0.1  # an R² at which the error is 95% of that of publishing the mean
_UNEVEN = 0.3  # twice the most by which a real log's promise passed its usual R²


def cautions(
    tradeoff: Tradeoff, design: int, public_names: tuple[Name, ...], private_names: tuple[Name, ...]
) -> tuple[str, ...]:
    accuracy = tradeoff.accuracy[:, :, EXPECTED]
    short = [
        f"The log is too short to promise anything of {quoted(name)}: it changes so slowly or "
        "so seldom that the rows are worth about "
        f"{counted(max(1, round(samples)), 'independent sample')}, and a promise needs "
        f"{_FEWEST_SAMPLES}. Train on a longer log, and audit on later rows."
        for name, samples in zip(private_names, tradeoff.samples.tolist(), strict=True)
        if round(samples) < _FEWEST_SAMPLES
    ]
    useless = [
        f"No useful release of {quoted(name)} exists: expect an R² of {kept:.2f}. "
        + (
            "The sensors tell too little of it."
            if most < _USELESS
            else "Lower hide, or add sensors that follow the private columns."
        )
        for name, kept, most in zip(public_names, accuracy[design], accuracy[0], strict=True)
        if kept < _USELESS
    ]
    uneven = [
        f"The R² of {kept:.2f} for {quoted(name)} comes from a few spells: in half of the "
        f"training rows it is {usual:.2f} or less. Without such spells, expect far less. If "
        "they were faults, train without them."
        for name, kept, usual in zip(
            public_names, accuracy[design], tradeoff.usual_accuracy[design], strict=True
        )
        if kept - max(usual, 0) >= (_USELESS if usual < _USELESS else _UNEVEN)
    ]
    # The last design publishes only what the inputs predict.
    floors = tradeoff.leak[-1]
    by_inputs = [
        f"The inputs alone give an attack on {quoted(name)} an R² of {floor[HIGH]:.2f}, more than "
        "the promise counts. An input that reacts to a private column belongs in sensors."
        for name, floor, samples in zip(private_names, floors, tradeoff.samples, strict=True)
        if floor[HIGH]
        > max(tradeoff.leak[design, :, EXPECTED].max(), floor[EXPECTED] + samples**-0.5)
    ]
    return (*short, *useless, *uneven, *by_inputs)
