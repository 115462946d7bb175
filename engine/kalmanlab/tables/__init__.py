"""From a file to an audited private release."""

from kalmanlab.tables._messages import AmbiguousFile
from kalmanlab.tables.auditing import Tightening, audit_table, tighten_policy
from kalmanlab.tables.example import example_table
from kalmanlab.tables.export import table_to_csv
from kalmanlab.tables.fitting import fit_table, protect_table
from kalmanlab.tables.policy import Policy
from kalmanlab.tables.reading import read_table
from kalmanlab.tables.timing import TimeAxis, time_axis
from kalmanlab.tables.verdicts import TableAudit

__all__ = [
    "AmbiguousFile",
    "Policy",
    "TableAudit",
    "Tightening",
    "TimeAxis",
    "audit_table",
    "example_table",
    "fit_table",
    "protect_table",
    "read_table",
    "table_to_csv",
    "tighten_policy",
    "time_axis",
]
