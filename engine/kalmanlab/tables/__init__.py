"""From a file to an audited private release."""

from kalmanlab.tables._messages import AmbiguousFile
from kalmanlab.tables.reading import read_table
from kalmanlab.tables.timing import TimeAxis, time_axis

__all__ = ["AmbiguousFile", "TimeAxis", "read_table", "time_axis"]
