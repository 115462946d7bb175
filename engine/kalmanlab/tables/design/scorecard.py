"""Score the designs along a search from one adversary, with as few slow attacks as will do."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.tables.design.adversaries import Adversary
from kalmanlab.tables.design.expectations import outweighs
from kalmanlab.tables.design.linear_attack import LinearScores
from kalmanlab.tables.design.trials import FAINT, NonlinearScores
from kalmanlab.tables.features.textures import ENVELOPE_PERIOD
from kalmanlab.tables.features.windows import REACH
from kalmanlab.tables.series import interpolated

_NONLINEAR_EVERY = 7  # designs; these attacks are slow, so their scores are interpolated
_STEEP = 0.1  # but not across a greater fall than this


class Scorecard:
    """Designs are added from the most accurate on. Each `tick` may raise to cancel."""

    def __init__(self, adversary: Adversary) -> None:
        self._adversary = adversary
        self._designs: list[Array] = []
        self._linear: list[LinearScores] = []
        self._nonlinear: dict[int, Array] = {}
        self._latest = NonlinearScores(*np.zeros((3, 1)))

    def add(self, design: Array, tick: Callable[[], None]) -> None:
        k = len(self._designs)
        self._designs.append(design)
        self._linear.append(self._adversary.linear(design))
        if k % _NONLINEAR_EVERY == 0 and not _can_wait(self._nonlinear, k, self._linear[k]):
            self._latest = self._adversary.nonlinear(design, tick)
            self._nonlinear[k] = self._latest.best
        elif (self.leaking_period == ENVELOPE_PERIOD).any():
            # This attack is quick, so its charges can stop as soon as they have done their work.
            goes_on = outweighs(self._adversary.envelope(design, tick), self._linear[k])
            self._latest = self._latest._replace(envelope=self._latest.envelope * goes_on)

    @property
    def leaking_period(self) -> Array:
        """For each private column, up to what period swings told more than a line, or else 0."""
        k = (len(self._designs) - 1) // _NONLINEAR_EVERY * _NONLINEAR_EVERY
        values, texture, envelope = self._latest
        # The envelope often echoes a leak in the values, which no quick noise would close.
        envelope = envelope * (envelope > values)
        # The first design has no noise, so it says nothing of how well noise is being spent.
        scores = np.array([texture, envelope]) * (k > 0) * (self._adversary.rest[:, 0] > 0)
        return np.select([*outweighs(scores, self._linear[k])], [REACH, ENVELOPE_PERIOD])

    def refine(self, tick: Callable[[], None]) -> None:
        """Attack the `_steepest` design, if there is one."""
        if (middle := _steepest(self._nonlinear, self._linear)) is not None:
            self._nonlinear[middle] = self._adversary.nonlinear(self._designs[middle], tick).best

    def leak(self, samples: Array) -> Array:
        """That of each design, as in `expected_leak`."""
        linear = np.array(self._linear)
        measured = np.full(linear[:, 0].shape, np.nan)
        measured[[*self._nonlinear]] = [*self._nonlinear.values()]
        return self._adversary.leak(self._designs, linear, interpolated(measured), samples)


def _can_wait(nonlinear: dict[int, Array], design: int, linear: LinearScores) -> bool:
    """Whether the last nonlinear scores were faint, or this design's linear ones outweigh them.

    Cancelling can stamp new edges on a release, so that is never trusted twice in a row, nor of
    the first design, which cancels nothing.
    """
    last = design - _NONLINEAR_EVERY
    if last <= 0 or last not in nonlinear:
        return False
    return not (outweighs(nonlinear[last], linear) & (nonlinear[last] > FAINT)).any()


def _steepest(nonlinear: dict[int, Array], linear: list[LinearScores]) -> int | None:
    """The design amid the greatest fall of a nonlinear score that could decide a promise.

    Such a leak can hold and then vanish within two designs, so a straight line understates it.
    """
    falls = {
        (k + later) // 2: np.max(
            (nonlinear[k] - nonlinear[later]) * outweighs(nonlinear[k], linear[later])
        )
        for k, later in pairwise(sorted(nonlinear))
        if later > k + 1
    }
    middle = max(falls, key=falls.__getitem__)
    return middle if falls[middle] > _STEEP else None
