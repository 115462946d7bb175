"""The values that loggers write for "no value"."""

import numpy as np

from kalmanlab.checks import Array, Mask

ABSURD = 1e30  # near the largest single-precision float, which is one of them
_KNOWN_CODES = (
    *(99, 99.9, 999, 999.9, 9999, 99_999, 999_999),
    *(127, 32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1),  # the ends of integer types
)


def error_codes(values: Array) -> Mask:
    """Only one that is also far from its column's other values is surely meant so."""
    return np.isin(np.abs(values), _KNOWN_CODES) | (np.abs(values) > ABSURD)
