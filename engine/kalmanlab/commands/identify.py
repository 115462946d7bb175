"""Learn a model from a log, save it as a system, and print its gains and times."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab import doubts
from kalmanlab.commands import inputs
from kalmanlab.commands.console import STANDARD, progress_line, say
from kalmanlab.commands.outputs import add_output_flag, is_stream, require_separate, write_output
from kalmanlab.commands.reader_flags import add_reader_flags, with_flags
from kalmanlab.identification import Identification, identify
from kalmanlab.identification.responses import characteristics
from kalmanlab.reading.timing import find_time_column, require_forwards, time_axis
from kalmanlab.storage import to_json
from kalmanlab.tables.columns import as_names, coding_notes, numbers
from kalmanlab.words import counted, listed, number, quoted

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = (
    "order",
    "lags",
    "delays",
    "feedthrough",
    "stable",
    "integrator",
    "at_rest",
    "refine",
    "focus",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser, "log", "the recording")
    names = parser.add_argument_group("columns", "Separate names by commas, or repeat the flag.")
    names.add_argument(
        "--outputs", action="append", required=True, metavar="NAMES", help="what responds"
    )
    names.add_argument(
        "--inputs", action="append", default=[], metavar="NAMES", help="what drives it"
    )
    group = parser.add_argument_group("the model", "What is left out is judged from the log.")
    add, either = group.add_argument, argparse.BooleanOptionalAction
    add("--order", type=int, metavar="N", help="the number of states, apart from dead time")
    add("--lags", type=int, metavar="N", help="how many past rows to look at")
    add("--dt", type=float, metavar="STEP", help="the time between rows")
    add(
        "--delays",
        type=_delays,
        metavar="N[,N...]",
        help="the dead time in rows, of all inputs or of each; auto finds one",
    )
    add("--stable", action="store_true", help="the plant is stable, apart from any integrator")
    add("--integrator", action="store_true", help="the plant has one pole at exactly 1")
    add("--feedthrough", action=either, help="whether an input acts within its own row")
    add("--at-rest", action=either, help="whether the plant rested until an input first moved")
    add("--focus", choices=("simulation", "prediction"), help="which errors to minimise")
    add("--no-refine", dest="refine", action="store_false", help="keep the subspace model")
    add_output_flag(parser, "the system")
    add_reader_flags(parser)


def run(options: argparse.Namespace) -> int:
    require_separate(options.output, {"the log": options.log})
    table = inputs.read_log(options.log, options)
    with inputs.about(options.log), progress_line("Identifying") as progress:
        measured = inputs.column_names(table, "--outputs", options.outputs)
        driving = inputs.column_names(table, "--inputs", options.inputs)
        as_names("--outputs", measured)
        columns = as_names("--outputs with --inputs", measured + driving)
        y, u = np.hsplit(numbers(table, columns), [len(measured)])
        step, unit = _sampling(table, measured + driving)
        if options.dt is not None:
            step, unit = options.dt, ""
        given = {name: getattr(options, name) for name in _OPTIONS}
        with doubts.collected_doubts() as doubted:
            fit = identify(y, u if driving else None, dt=step, **given, progress=progress)
    doubts.warn(map(_with_flags, doubted))
    notes = dict.fromkeys([*table.attrs["notes"], *coding_notes(table, columns)])
    lines = [*_findings(fit, measured, driving, unit)]
    lines += [f"Note: {with_flags(note)}" for note in notes]
    write_output(options.output, to_json(fit.system))
    if is_stream(options.output):
        say("\n".join(lines))
    else:
        write_output(STANDARD, "".join(f"{line}\n" for line in lines).encode())
    return 0


def _sampling(table: pd.DataFrame, roles: list[str]) -> tuple[float, str]:
    """The time between rows, and what follows a time in a sentence."""
    column = find_time_column(table, exclude=roles)
    if column is None or (axis := time_axis(table, column)).dt is None:
        return 1.0, " rows"
    require_forwards(axis, len(table))
    if uneven := len(axis.gaps) + len(axis.repeats) + len(axis.disorder):
        doubts.warn(
            [
                f"{quoted(column)} is uneven at {counted(uneven, 'row')}, but the rows were taken "
                f"to be evenly spaced. Pass --resample {axis.dt:g} to put them on a grid."
            ]
        )
    return axis.dt, " s" if table[column].dtype.kind in "mM" else ""


def _findings(
    fit: Identification, measured: list[str], driving: list[str], unit: str
) -> Iterator[str]:
    def time(value: float) -> str:
        return f"{number(value)}{unit}" if np.isfinite(value) else "∞"

    found = characteristics(fit)
    yield f"Order {fit.order}, with dt = {fit.system.dt:g}."
    if fit.held_out_fit is not None:
        yield f"Fit on rows left out: {number(fit.held_out_fit)}%."
    if len(found.time_constants):
        modes = [
            time(constant) + (f" (damping {number(damping, 2)})" if abs(damping) < 1 else "")
            for constant, damping in zip(found.time_constants, found.damping, strict=True)
        ]
        yield f"Time constants: {listed(modes)}."
    for i, j in product(range(len(measured)), range(len(driving))):
        yield (
            f"{quoted(driving[j])} to {quoted(measured[i])}: gain {number(found.gain[i, j])}, "
            f"dead time {time(found.dead_time[i, j])}, "
            f"settling time {time(found.settling_time[i, j])}."
        )


def _with_flags(doubt: str) -> str:
    """Advice in the words of the command line.

    >>> _with_flags("Pass at_rest=False or stable=True.")
    'Pass --no-at-rest or --stable.'
    """
    return re.sub(
        rf"\b({'|'.join(_OPTIONS)})=(True|False)\b",
        lambda found: f"--{'no-' * (found[2] == 'False')}{found[1].replace('_', '-')}",
        doubt,
    )


def _delays(text: str) -> int | list[int | None] | None:
    cells = [cell.strip() for cell in text.split(",")]
    if not all(cell == "auto" or cell.isdecimal() for cell in cells):
        raise argparse.ArgumentTypeError(f"found {text!r}; expected whole numbers, or auto")
    delays = [None if cell == "auto" else int(cell) for cell in cells]
    return delays if len(delays) > 1 else delays[0]
