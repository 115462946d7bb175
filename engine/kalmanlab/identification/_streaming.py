"""One pass over the recordings, which leaves a `Summary` of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kalmanlab._checks import Array, as_count
from kalmanlab.identification._gaps import GapModel, long_gaps
from kalmanlab.identification._recordings import Recording, excerpts
from kalmanlab.identification._regression import Summary
from kalmanlab.identification._windows import (
    MOST_COLUMNS,
    complete_windows,
    fold,
    spans,
    triangular,
    windows,
)

Progress = Callable[[float], None]

# Windows for each column of the table: the fewest accepted, and the fewest that lags are cut to.
_FEWEST_ROWS = 2
_ENOUGH_ROWS = 3

_MOST_HELD_OUT = 2000


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a fit keeps of its recordings. Its size does not depend on their length.

    `early` summarises the data without its end, `held_out`; it is None if that leaves
    too little. `excerpts` are stretches of the data on which to try models out. `moves` is each
    input's total movement, as a number of steps the size of its largest.
    """

    summary: Summary
    early: Summary | None
    held_out: list[Recording]
    excerpts: list[Recording]
    moves: Array


def gather(
    recordings: list[Recording], *, lags: int | None, order: int = 1, progress: Progress | None
) -> Evidence:
    """Summarise windows of `lags` + 1 samples; by default, as long as the data supports."""
    c, m = recordings[0].channels, recordings[0].u.shape[1]
    lags, filling = _plan(recordings, lags, order)
    sample = excerpts(recordings)
    rng = np.random.default_rng(0)
    gaps = GapModel.learn([r.joined() for r in sample], lags, rng) if filling and sample else None
    total, done, filled = sum(max(len(r) - lags, 0) for r in recordings), 0, 0

    def tables(stretches: list[Recording]) -> Iterator[Array]:
        nonlocal done, filled
        for stretch in stretches:
            for span in spans(len(stretch), lags + 1):
                if progress:
                    progress(done / total)
                series = stretch[span].joined()
                if gaps:
                    missing, series = np.isnan(series), gaps.fill(series, lags, rng)
                    filled += int(np.sum((missing & ~np.isnan(series))[lags:]))
                done += len(series) - lags
                yield windows(series, lags + 1)

    *others, longest = sorted(recordings, key=len)
    cut = len(longest) - min(len(longest), total // 4, _MOST_HELD_OUT)
    columns = _columns(lags, c)
    early, early_rows = fold(tables([*others, longest[:cut]]), columns)
    late, late_rows = fold(tables([longest[max(cut - lags, 0) :]]), columns)
    rows = early_rows + late_rows
    if rows <= columns + 1:
        raise _too_few_rows(recordings, lags, order, rows)

    def summary(factor: Array, count: int) -> Summary:
        observed = max(1 - filled / (c * (rows + lags)), 0.1)
        return Summary.of(factor, count, channels=c, inputs=m, observed=observed)

    return Evidence(
        summary=summary(triangular(early, late), rows),
        early=summary(early, early_rows) if early_rows > 1.25 * columns + 2 else None,
        held_out=excerpts([longest[cut:]]),
        excerpts=sample,
        moves=_moves(recordings),
    )


def _moves(recordings: list[Recording]) -> Array:
    total, largest = np.zeros((2, recordings[0].u.shape[1]))
    for recording in recordings:
        for span in spans(len(recording), 2):
            squares = np.square(np.diff(np.ascontiguousarray(recording.u[span].T)))
            total += np.nansum(squares, axis=1)
            largest = np.fmax(largest, np.fmax.reduce(squares, axis=1))
    return total / np.where(largest > 0, largest, 1)


def _columns(lags: int, channels: int) -> int:
    return 1 + (lags + 1) * channels


def _plan(recordings: list[Recording], lags: int | None, order: int) -> tuple[int, bool]:
    """The number of lags, and whether short gaps have to be filled."""
    c, p = recordings[0].channels, recordings[0].y.shape[1]
    fewest, most = -(-order // p), (MOST_COLUMNS - 1) // c - 1
    if fewest > most:
        raise ValueError(f"order is {order}; expected at most {most * p} with these channels")
    if lags is None:
        # About 80 columns are quick to fold; with many channels, a few lags see as many states.
        usual = min(30, max(80 // c, min(10, 300 // c), 3))
        choices = range(min(max(usual, 2 * fewest), most), fewest - 1, -1)
    else:
        lags = as_count("lags", lags, least=fewest, most=most)
        choices = range(lags, lags + 1)
    gappy = any(np.isnan(a.min(initial=0)) for r in recordings for a in (r.y, r.u))
    for choice in choices:
        complete = usable = sum(max(len(r) - choice, 0) for r in recordings)
        if gappy:
            complete, usable = _count_windows(recordings, choice)
        filling = 2 * complete < usable
        rows = usable if filling else complete
        if rows >= _ENOUGH_ROWS * _columns(choice, c):
            break
    if rows < _FEWEST_ROWS * _columns(choice, c):
        raise _too_few_rows(recordings, choice, order, rows)
    return choice, filling


def _count_windows(recordings: list[Recording], lags: int) -> tuple[int, int]:
    """How many windows are complete, and how many would be with the short gaps filled."""
    complete = usable = 0
    for recording in recordings:
        for span in spans(len(recording), lags + 1):
            missing = np.isnan(recording[span].joined())
            complete += int(complete_windows(missing, lags + 1).sum())
            usable += int(complete_windows(long_gaps(missing, lags), lags + 1).sum())
    return complete, usable


def _too_few_rows(recordings: list[Recording], lags: int, order: int, usable: int) -> ValueError:
    c, steps = recordings[0].channels, sum(map(len, recordings))
    needed = _FEWEST_ROWS * _columns(lags, c)
    model = f"order {order}" if lags == -(-order // recordings[0].y.shape[1]) else f"{lags} lags"
    if len(recordings) == 1 and steps < needed + lags:
        shortfall = f"; expected at least {needed + lags}"
    else:
        shortfall = (
            f", with {usable} unbroken stretches of {lags + 1}; expected at least {needed} of those"
        )
    return ValueError(f"y has {steps} rows{shortfall} for {model} and {c} channel(s) in all")
