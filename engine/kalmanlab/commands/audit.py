"""Attack a policy's release of a later log, and print the findings.

The exit status is 1 if an attack does better than the target allows.
"""

import argparse

from kalmanlab import doubts
from kalmanlab.commands import inputs
from kalmanlab.commands.console import progress_line
from kalmanlab.commands.outputs import add_output_flag, require_separate, write_output
from kalmanlab.commands.reader_flags import add_reader_flags
from kalmanlab.tables import TableAudit, audit_table

MISSED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser, "policy", "what kalmanlab protect saved")
    inputs.add_file(
        parser, "earlier", "the log that attackers learn from, usually the training log"
    )
    inputs.add_file(parser, "later", "a later log, on which they are scored")
    add_output_flag(parser, "the findings")
    add_reader_flags(parser)


def run(options: argparse.Namespace) -> int:
    logs = {"the earlier log": options.earlier, "the later log": options.later}
    require_separate(options.output, {"the policy": options.policy} | logs)
    policy = inputs.read_policy(options.policy)
    expected = inputs.Expected.by(policy, policy.columns + policy.inputs)
    earlier, later = (inputs.read_log(name, options, expected) for name in logs.values())
    inputs.show_notes(earlier)
    inputs.show_notes(later)
    with progress_line("Attacking") as progress:
        audit = audit_table(policy, earlier, later, progress=progress)
    findings = "".join(f"{line}\n" for line in [*audit.verdicts, _outcome(audit)])
    write_output(options.output, findings.encode())
    if not audit.meets_target:
        return MISSED
    if not audit.conclusive:
        doubts.warn(["The audit is inconclusive: these logs could not have shown a leak."])
    return 0


def _outcome(audit: TableAudit) -> str:
    figures = f"the strongest attack reached an R² of {audit.worst:.3f}"
    figures += f", against a target of {audit.target:.3f}"
    if not audit.meets_target:
        return f"MISSED: {figures}."
    if not audit.conclusive:
        return f"INCONCLUSIVE: {figures}, but these logs could not have shown a leak."
    return f"PASSED: {figures}."
