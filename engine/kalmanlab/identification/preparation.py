"""Read the recordings once for every order: their spikes, dead times, start and summary."""

from dataclasses import dataclass, field

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.identification.delays import possible_delays
from kalmanlab.identification.diagnosis import FEWEST_MOVES
from kalmanlab.identification.options import Options
from kalmanlab.identification.recordings import Adjusted, Delays, Recording, interpolated
from kalmanlab.identification.refinement.sample import Sample
from kalmanlab.identification.selection import Choice, best_subspace
from kalmanlab.identification.spikes import find_spikes
from kalmanlab.identification.streaming import Evidence, gather, moves
from kalmanlab.progress import Progress, stage

# Refinement reads this many values, in at most this many rows and stretches. A plant whose input
# moves fewer than `_ENOUGH_MOVES` times in those is slow, and is given more rows.
_SAMPLE_VALUES = 40_000
_SAMPLE_ROWS = 5000
_MOST_STRETCHES = 16
_ENOUGH_MOVES = 3
_SLOW_FACTOR = 4

# Large spikes blunt the predictor that finds them, and so hide smaller ones.
_SPIKE_ROUNDS = 3

# One step, with some allowance for a noisy or slewing input.
_ONE_STEP = 1.5

# Before a step from rest, the output drifts by less than this share of its whole range; before
# several, by less than that in a tenth of the recording.
_STILL = 0.05
_WATCHED = 10

# Made-up rows of rest, which let windows of the default length see a step in the first rows.
_REST_ROWS = 30


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a fit at any order needs. Its size does not depend on the recordings' length.

    Attributes
    ----------
    evidence : dict
        By dead times: those given, or 0, and then any others that the data suggests.
    sample, completed : Sample
        For refinement. In the second, scattered gaps in the outputs are filled.
    unsettled : tuple of int
        The inputs whose dead time was not given, and may not be 0.
    spikes : (spikes, 2)
        Rows, counted through the recordings, and outputs.
    notes : tuple of str
        Doubts about the index.
    """

    options: Options
    evidence: dict[Delays, Evidence]
    sample: Sample
    completed: Sample
    unsettled: tuple[int, ...]
    spikes: Rows
    notes: tuple[str, ...] = ()
    _chosen: dict[int | None, tuple[Delays, Choice]] = field(default_factory=dict)

    @property
    def plain(self) -> Evidence:
        return self.evidence[self.options.given_delays]

    def subspace_model(self, order: int | None) -> tuple[Delays, Choice]:
        """Kept, since a fit without refinement is often followed by one with it."""
        if order not in self._chosen:
            self._chosen[order] = best_subspace(self.evidence, order)
        return self._chosen[order]


def prepare(
    recordings: list[Recording], options: Options, order: int, progress: Progress | None
) -> Prepared:
    step: int | None = None
    spikes = [np.empty((0, 2), np.intp) for _ in recordings]
    given = options.given_delays

    def adjusted(delays: Delays, start: int) -> list[Recording]:
        pairs = zip(recordings, spikes, strict=True)
        return [Adjusted.of(r, delays, rows, start) for r, rows in pairs if len(r) > start]

    def gathered(delays: Delays, report: Progress) -> Evidence:
        start = max(delays, default=0) if step is None else min(step - _REST_ROWS, 0)
        # The step that a hold adds is not dead time, so a delayed input has no D.
        delayed = options.feedthrough is None and min(delays, default=0) > 0
        return gather(
            adjusted(delays, start),
            lags=options.lags,
            order=order,
            feedthrough=False if delayed else options.feedthrough,
            progress=report,
        )

    evidence, waiting = gathered(given, stage(progress, 0, 0.9)), stage(progress, 0.9, 0.9)
    for _ in range(_SPIKE_ROUNDS):
        found = find_spikes(adjusted(given, 0), evidence, unknown=max(given, default=0))
        if not any(map(len, found)):
            break
        spikes = [np.vstack(pair) for pair in zip(spikes, found, strict=True)]
        evidence = gathered(given, waiting)
    undelayed = adjusted((0,) * len(given), 0)
    step = _step_from_rest(
        undelayed, options.at_rest, moves(recordings) if any(given) else evidence.moves
    )
    if step is not None and step < _REST_ROWS + max(given):
        evidence = gathered(given, waiting)

    stretches = _stretches(undelayed, evidence, step)
    filled = [evidence.filled(stretch) for stretch in stretches]
    measured = [Recording(r.y, whole.u) for r, whole in zip(stretches, filled, strict=True)]
    sample = Sample.of(measured, at_rest=step is not None)
    completed = sample.with_outputs(np.vstack([whole.y for whole in filled]))
    sought = [j for j, delay in enumerate(options.delays) if delay is None and evidence.moves[j]]
    found_delays = possible_delays(evidence.summary, completed, sought)
    seen = tuple(found_delays.get(j, delay) for j, delay in enumerate(given))
    every = {given: evidence}
    if seen != given and (evidence.summary.rows - max(seen) * len(recordings)) > (
        2 * evidence.summary.samples[0].size + 2
    ):
        every[seen] = gathered(seen, waiting)
    firsts = np.cumsum([0, *map(len, recordings)])
    rows = [each + np.array([first, 0]) for each, first in zip(spikes, firsts, strict=False)]
    return Prepared(
        options, every, sample, completed, tuple(found_delays), np.unique(np.vstack(rows), axis=0)
    )


def _step_from_rest(
    recordings: list[Recording], at_rest: bool | None, movement: Array
) -> int | None:
    """The row at which the input first moves, if the plant is taken to be at rest until then."""
    recording = recordings[0]
    if (at_rest is not None and not at_rest) or len(recordings) > 1 or not len(movement):
        return None
    steps = movement.max()
    if at_rest is None and not 0 < steps < FEWEST_MOVES:
        return None
    # Only here is the whole recording read at once, and a step test is short.
    recording = Recording(recording.y, recording.u)
    ranges = np.nanmax(recording.u, axis=0) - np.nanmin(recording.u, axis=0)
    level = interpolated(recording.u)[0]
    step = int(np.argmax((np.abs(recording.u - level) > ranges / 4).any(axis=1)))
    if at_rest:
        return step
    before = interpolated(recording.y[max(step - _SAMPLE_ROWS, 0) : step + 1])[:-1]
    if len(before) < 4:
        return step if step and steps < _ONE_STEP else None
    early, late = np.array_split(before, 2)
    chance = 8 * np.median(np.abs(np.diff(before, axis=0)), axis=0) / np.sqrt(len(early))
    span_of_y = np.nanmax(recording.y, axis=0) - np.nanmin(recording.y, axis=0)
    drift = 2 * np.abs(late.mean(axis=0) - early.mean(axis=0))
    # Several steps can do without the assumption, so they need better evidence for it.
    watched = 1 if steps < _ONE_STEP else min(_WATCHED * len(before) / len(recording), 1)
    allowed = _STILL * span_of_y * watched
    return step if (drift <= allowed + chance).all() else None


def _stretches(
    recordings: list[Recording], evidence: Evidence, step: int | None
) -> list[Recording]:
    """Copies of all the data if it is short, or else of stretches spread over it."""
    total = sum(map(len, recordings))
    rows = max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // recordings[0].channels), 200)
    if len(evidence.moves) and evidence.moves.max() * rows < _ENOUGH_MOVES * total:
        rows *= _SLOW_FACTOR
    if step is not None:
        first = max(step - rows // 10, 0)
        return [recordings[0][first : first + rows].copy()]
    longest = total if total <= rows else rows // 2
    pieces = [
        recording[k * len(recording) // parts : (k + 1) * len(recording) // parts]
        for recording in recordings
        for parts in [-(-len(recording) // longest)]
        for k in range(parts)
    ]
    pieces = [piece for piece in pieces if len(piece) > min(max(map(len, pieces)) // 4, 100)]
    count = len(pieces) if total <= rows else rows // max(map(len, pieces))
    groups = np.array_split(np.arange(len(pieces)), min(count, len(pieces), _MOST_STRETCHES))

    def worth(piece: Recording) -> float:
        known = np.mean(~np.isnan(piece.joined()), axis=0).min()
        return float(known * (1e-6 + moves([piece]).sum()))

    # Of a few pieces in each part of the data, the one in which most happens.
    tried = ([pieces[k] for k in group[:: -(-len(group) // 4)]] for group in groups)
    return [max(some, key=worth).copy() for some in tried]
