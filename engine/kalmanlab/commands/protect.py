"""Learn from a log what may be published, save it as a policy, and print its promise."""

import argparse
import math
from collections.abc import Iterator

from kalmanlab import doubts
from kalmanlab.commands import inputs
from kalmanlab.commands.console import STANDARD, progress_line, say
from kalmanlab.commands.outputs import add_output_flag, is_stream, require_separate, write_output
from kalmanlab.commands.reader_flags import add_reader_flags, with_flags
from kalmanlab.storage import to_json
from kalmanlab.tables import Policy, protect_table
from kalmanlab.words import quoted

_ROLES = {
    "sensors": "what apply may read",
    "public": "what to publish",
    "private": "what to hide",
    "inputs": "what drives the system and is no secret, such as a heating schedule",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser, "log", "the training log")
    columns = parser.add_argument_group(
        "columns",
        "Separate names by commas, or repeat the flag. Give a name that holds a comma a flag of "
        "its own. In a file with no header, the columns are 1, 2, 3 and so on.",
    )
    for role, meaning in _ROLES.items():
        columns.add_argument(
            f"--{role}", action="append", required=role != "inputs", metavar="NAMES", help=meaning
        )
    parser.add_argument(
        "--hide",
        type=_share,
        default=0.8,
        metavar="SHARE",
        help="how much of each private column's variance stays unexplained (default: %(default)s)",
    )
    add_output_flag(parser, "the policy")
    add_reader_flags(parser)


def run(options: argparse.Namespace) -> int:
    require_separate(options.output, {"the log": options.log})
    table = inputs.read_log(options.log, options)
    with inputs.about(options.log), progress_line("Designing") as progress:
        roles = {
            role: inputs.column_names(table, f"--{role}", getattr(options, role) or [])
            for role in _ROLES
        }
        policy = protect_table(table, **roles, hide=options.hide, progress=progress)
    doubts.warn(policy.warnings)
    write_output(options.output, to_json(policy))
    notes = dict.fromkeys([*table.attrs["notes"], *policy.notes])
    report = "\n".join([*_promise(policy), *(f"Note: {with_flags(note)}" for note in notes)])
    if is_stream(options.output):
        say(report)
    else:
        write_output(STANDARD, f"{report}\n".encode())
    return 0


def _promise(policy: Policy) -> Iterator[str]:
    for name, expected in policy.promised_private.items():
        low, high = policy.private_range[name]
        yield (
            f"Hidden: on later rows, expect an attack on {quoted(name)} to reach an R² of "
            f"{expected:.2f} (from {low:.2f} to {high:.2f}). The target is {1 - policy.hide:.2f}."
        )
    for name, expected in policy.promised_public.items():
        low, high = policy.public_range[name]
        yield (
            f"Published: expect {quoted(name)} to keep an R² of {expected:.2f} "
            f"(from {low:.2f} to {high:.2f})."
        )


def _share(text: str) -> float:
    try:
        share = float(text)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError(f"found {text!r}; expected a number from 0 to 1")
    return share
