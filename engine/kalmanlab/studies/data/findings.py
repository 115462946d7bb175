"""What the "Your data" study found of its table and its model, as sentences and tables."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import Array
from kalmanlab.identification import Validation, compare_systems
from kalmanlab.studies.data.advice import on_a_poor_fit
from kalmanlab.studies.data.analysis import DataAnalysis
from kalmanlab.system import System
from kalmanlab.words import counted, listed, number, quoted

Rows = list[Sequence[str]]  # the first is the header

OUTLINE_STRETCHES = 1000

_LONGEST_NAME = 40
_SIGNIFICANCE = 0.01
_CHANNELS = re.compile(r"\b(input|output)s? (\d+(?:, \d+)*)\b")
# The engine's advice names Python's arguments, where a page has controls.
_PAGE_WORDS = {
    # On the page "held-out" means the rows after the training rows, which the fit never saw.
    r"The held-out fit is poor (\(.*?\)): that is how well the end of the data": (
        r"A trial within the training rows is poor \1: that is how well their end"
    ),
    r"Pass more": "Use more",
    r"pass more": "use more",
    r"pass integrator=True": "switch on Integrator",
    r"pass at_rest=False": "switch on Not at rest at the start",
    r"give it as delays": "set it",
    r"pass missing=(\S+)\.$": r"give \1 as a code for missing.",
    r"[Pp]ass (?=header=)": "give the names' line: ",
    r"header=\d+ for (?=line)": "",
    r"Lower hide,": "Lower the share to hide,",
    r"^[Hh]ide is ": "The share to hide is ",
    r"belongs in sensors": "should have the role Output",
    r"^resample_table puts": "Resampling puts",
    r" with (widen|reverse)_table\(table.*\)": "",
}


def short(name: Any) -> str:
    """A column's or file's name, cut to fit a label."""
    text = str(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def extremes(values: ArrayLike, stretches: int = OUTLINE_STRETCHES) -> tuple[Array, Array]:
    """Rows from 1 and their values: all that are known, or each stretch's lowest and highest.

    >>> extremes([3, 9, 4, 5, 5, -7, 5, 6], stretches=2)
    (array([1., 2., 6., 8.]), array([ 3.,  9., -7.,  6.]))
    """
    series = np.asarray(values, dtype=np.float64)
    width = math.ceil(len(series) / stretches)
    grid = np.pad(series, (0, -len(series) % width), constant_values=np.nan).reshape(-1, width)
    known = np.isfinite(grid)
    picks = np.where(known, grid, np.inf).argmin(1), np.where(known, grid, -np.inf).argmax(1)
    rows = np.unique((np.array(picks) + width * np.arange(len(grid)))[:, known.any(axis=1)])
    return rows + 1.0, series[rows]


def summary(study: DataAnalysis) -> str:
    """The model's result in a sentence."""
    check, outputs = study.validation, study.outputs
    what = quoted(outputs[0]) if len(outputs) == 1 else f"the {len(outputs)} outputs, on average,"
    start = f"A model of order {study.fit.order} fits {what} to"
    rows = counted(len(check.simulated), "held-out row")
    ahead = f"{_percent(check.prediction_fit.mean())} one step ahead"
    if not study.inputs:
        return f"{start} {ahead}, on {rows}. There is no input to simulate from."
    simulated = _percent(check.simulation_fit.mean())
    if advice := on_a_poor_fit(study):
        return (
            f"Do not rely on this model yet: it cannot reproduce the {rows}. At order "
            f"{study.fit.order} it fits {what} to {simulated}. {advice.text}"
        )
    return f"{start} {simulated} on {rows}, from the input alone, and to {ahead}."


def in_page_words(text: str) -> str:
    """The engine's sentence, naming the page's controls in place of Python's arguments."""
    for pattern, words in _PAGE_WORDS.items():
        text = re.sub(pattern, words, text)
    return text


def with_unit(study: DataAnalysis, quantity: str, column: Any) -> str:
    """An axis's label, with the column's unit if it has one."""
    return f"{quantity}, {short(unit)}" if (unit := study.units.get(column)) else quantity


def size_of_the_table(study: DataAnalysis) -> str:
    table = study.recording
    name = f"The simulated {study.example}" if study.table is None else table.attrs.get("file")
    size = f"{counted(len(table), 'row')} and {counted(table.shape[1], 'column')}"
    return f"{name or 'The table'} has {size}."


def about_the_split(study: DataAnalysis) -> str:
    rows = study.training_rows
    span = f"Rows {rows.start + 1:,} to {rows.stop:,}"
    return f"{span} train, and the later ones are held out to test on." if rows else ""


def about_the_table(study: DataAnalysis) -> list[str]:
    sizes = f"{size_of_the_table(study)} {about_the_split(study)}".strip()
    units = [f"{quoted(name)} in {short(unit)}" for name, unit in study.units.items()]
    lead = "It has" if study.table is None else "The file gives"
    stated = [f"{lead} {listed(units, 20)}."] if units else []
    return [sizes, *stated, *map(in_page_words, study.sampling["notes"])]


def first_rows(study: DataAnalysis, count: int = 5) -> Rows:
    def cell(value: Any) -> str:
        if value != value:
            return "missing"
        return f"{value:.7g}" if isinstance(value, float) else short(value).removeprefix("0 days ")

    head = study.recording.head(count)
    body = head.itertuples(index=False, name=None)
    names = [
        short(name) + (f" ({short(unit)})" if unit not in str(name).partition("(")[2] else "")
        for name in head.columns
        for unit in [study.units.get(name, "")]
    ]
    return [names, *([*map(cell, row)] for row in body)]


def about_the_model(study: DataAnalysis) -> list[str]:
    fit = study.fit
    how = "as you chose" if study.order else "found from the data"
    notes = [f"The order is {fit.order}, {how}. The fit looked back {counted(fit.lags, 'row')}."]
    if any(fit.delays):
        waits = [
            f"{study.timeline.duration(steps * fit.system.dt)} for {quoted(name)}"
            for name, steps in zip(study.inputs, fit.delays, strict=True)
        ]
        notes.append(f"The order leaves out the dead time: {listed(waits)}.")
    if fit.refined:
        notes.append(f"The model was refined to minimise its {fit.refined} error.")
    if labels := study._named("private"):
        notes.append(
            f"This model takes {listed([*map(quoted, labels)])} as an input too, to show how it "
            "reaches the sensors. The release does not depend on this model."
        )
    return notes


def with_names(study: DataAnalysis, warnings: Sequence[str]) -> list[str]:
    """The engine's warnings, with columns' names in place of their numbers."""

    def names(match: re.Match[str]) -> str:
        columns = study.inputs if match[1] == "input" else study.outputs
        return listed([quoted(columns[int(k)]) for k in match[2].split(", ")])

    return [_CHANNELS.sub(names, in_page_words(each)) for each in warnings]


def fit_rows(study: DataAnalysis, check: Validation) -> Rows:
    def verdict(p: float) -> str:
        size = f"= {number(p, 2)}" if p >= 1e-3 else "< 0.001"
        return f"{'yes' if p >= _SIGNIFICANCE else 'no'} (p {size})"

    columns = {
        "Output": map(short, study.outputs),
        "Simulation fit": map(_percent, check.simulation_fit),
        "One-step fit": map(_percent, check.prediction_fit),
        "Errors are white": map(verdict, check.whiteness),
        "Errors are free of the input": map(verdict, check.independence),
    }
    if not study.inputs:
        del columns["Simulation fit"], columns["Errors are free of the input"]
    return [list(columns), *zip(*columns.values(), strict=True)]


def about_the_comparison(study: DataAnalysis, other: System, check: Validation) -> list[str]:
    fit, name = study.fit, f"The other fit, of order {study.other_order},"
    if other is study.saved:
        name = f"The saved model, with {counted(other.states, 'state')},"
    measure = "simulation" if study.inputs else "prediction"
    theirs, ours = (getattr(each, f"{measure}_fit").mean() for each in (check, study.validation))
    text = (
        f"{name} has a mean held-out {measure} fit of "
        f"{_percent(theirs)}, against {_percent(ours)} at order {fit.order}."
    )
    if study.inputs and (gap := compare_systems(other, fit.system).markov_error) is not None:
        text += f" Their Markov parameters differ by {_percent(100 * gap)}."
    if not 0.9 < other.dt / fit.system.dt < 1.1:
        text += f" It was fitted at a step of {other.dt:g}, and this table's is {fit.system.dt:g}."
    return [text]


def _percent(value: float) -> str:
    if not math.isfinite(value):
        return "an undefined share"
    if abs(value) >= 1e4:  # a diverging simulation's figure tells only how long it ran
        return "below −10,000%" if value < 0 else "over 10,000%"
    return f"{value:.1f}%".replace("-", "−")
