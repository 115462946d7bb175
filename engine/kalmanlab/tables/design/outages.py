"""What frequent outages cost a design, as a logger that sleeps has them in later rows too."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.tables.bridges import rows_since
from kalmanlab.tables.masking import Masking
from kalmanlab.tables.series import interpolated

_REPLAYED_ROWS = 10_000  # the last ones. Each outage is a step in Python, so more would be slow
_REPLAYED_EVERY = 9  # rules


class Reception(NamedTuple):
    """Which cells of the filled-in training rows would have reached a publisher."""

    heard: Mask  # (rows, sensors)
    scored: Mask  # the rows that the log has, with their public values
    bridges: Array

    def at(self, rows: Rows) -> "Reception":
        return Reception(self.heard[rows], self.scored[rows], self.bridges)

    @property
    def has_outages(self) -> bool:
        """Whether the rows that are replayed have any."""
        heard, scored = self.heard[-_REPLAYED_ROWS:], self.scored[-_REPLAYED_ROWS:]
        return bool(scored.any() and (rows_since(heard, 0) > self.bridges).any())


def outage_errors(
    rules: list[Masking],
    sensors: Array,
    public: Array,
    reception: Reception,
    tick: Callable[[], None],
) -> Array:
    """By how much they raise the mean squared errors, as (rules, public). `tick` may cancel."""
    if not reception.has_outages:
        return np.zeros((len(rules), public.shape[1]))
    last = np.arange(len(public))[-_REPLAYED_ROWS:]
    heard, scored, _ = reception.at(last)

    def error(rule: Masking, known: Mask | bool) -> Array:
        tick()
        # The design's own noise is as loud either way, and one draw of it would only add luck.
        is_sensor = np.arange(rule.weights.shape[1]) < sensors.shape[1]
        rule = replace(rule, weights=rule.weights * is_sensor[:, None])
        noise = np.random.default_rng(0).standard_normal
        published = rule.run(rule.start(noise), np.where(known, sensors[last], np.nan), noise)[0]
        return np.asarray(np.mean((published - public[last])[scored] ** 2, axis=0))

    # The first and the last rule have no fade, so neither is like its neighbour.
    added = np.full((len(rules), public.shape[1]), np.nan)
    for k in (0, *range(1, len(rules) - 1, _REPLAYED_EVERY), len(rules) - 1):
        added[k] = np.maximum(error(rules[k], heard) - error(rules[k], True), 0)
    return interpolated(added)
