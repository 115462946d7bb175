"""Find the cells that are no measurement: error codes, overflows and slips of the hand."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.error_codes import ABSURD, error_codes

# The gap to the other cells, in their ranges. Real peaks trail off, and leave no such gap.
GAP = 3
_FEW = 0.002  # of the cells, and at least three. More than that are a regime of their own
# One value over and over, this many ranges away, is a logger's code.
_CODE_GAP = 10
# A column that mostly rests has events of any size, so there a code must lie further still.
_EVENT_GAP = 100
RESTING_SHARE = 0.9
CODE_SHARE = 0.05  # of the cells. A commoner value is a state, such as "on", or a known code
_MOST_CODES = 3


def wild_cells(values: Array) -> Mask:
    """Which cells of a column, or of each column of (rows, columns), lie far from all the others.

    Missing cells are not wild, and nor are the rare events of a column that is otherwise constant.

    Examples
    --------
    >>> wild_cells(np.array([0, 1, 1, 0, 255, 0, 1, np.nan])).nonzero()[0].tolist()
    [4]
    """
    if values.ndim == 2:
        return np.array([*map(wild_cells, values.T)], bool).reshape(values.T.shape).T
    wild = np.abs(values) > ABSURD
    levels, counts = np.unique(values[~wild & ~np.isnan(values)], return_counts=True)
    if len(levels) < 3:
        return wild
    low, high = _tame_span(levels, counts)
    return wild | (values < levels[low]) | (values > levels[high])


def _tame_span(levels: Array, counts: np.ndarray) -> tuple[int, int]:
    """The first and last tame level. Both ends are cut at once, as either could hide the other."""
    total, last = counts.sum(), len(levels) - 1
    few = max(3, _FEW * total)
    best, most = (0, last), 0
    for low, below, low_codes in _cuts(levels, counts, few):
        for cut, above, high_codes in _cuts(-levels[::-1], counts[::-1], few):
            high = last - cut
            if high <= low or not most < below + above < total / 2:
                continue
            kept = counts[low : high + 1]
            # Two states with a stray third are not events over a resting level.
            resting = len(kept) > 2 and kept.max() > RESTING_SHARE * kept.sum()
            gaps = (
                (levels[low] - levels[low - 1] if low else np.inf, low_codes),
                (levels[high + 1] - levels[high] if cut else np.inf, high_codes),
            )
            span = levels[high] - levels[low]
            if all(
                gap > span * (GAP, _CODE_GAP, _EVENT_GAP)[int(resting) + int(codes)]
                for gap, codes in gaps
            ):
                best, most = (low, high), below + above
    return best


def _cuts(levels: Array, counts: np.ndarray, few: float) -> list[tuple[int, int, bool]]:
    """Where the low end could be cut: (levels cut, cells cut, whether they must be codes)."""
    cells = np.cumsum(counts)[:-1]
    common = np.cumsum(counts > few)[:-1]
    rare = np.cumsum(np.where(counts > few, 0, counts))[:-1]
    middle = levels[np.searchsorted(cells, counts.sum() / 2)]
    wide = np.diff(levels) > GAP * np.abs(middle - levels[1:])
    unknown = np.cumsum(np.where(error_codes(levels), 0, counts))[:-1]
    codes = (common <= _MOST_CODES) & (unknown <= max(few, CODE_SHARE * counts.sum()))
    places = np.flatnonzero(wide & (rare <= few) & codes)
    return [(0, 0, False), *((k + 1, cells[k], cells[k] > few) for k in places.tolist())]
