"""From readings to published values, a bounded block at a time."""

from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array, Mask, Name, Rows
from kalmanlab.tables.masking import Noise, Rule, State
from kalmanlab.tables.publishing.faults import Faults
from kalmanlab.tables.publishing.guard import Guard
from kalmanlab.tables.publishing.substitutes import Substitutes
from kalmanlab.tables.publishing.timeline import Timing
from kalmanlab.tables.response import driven_part
from kalmanlab.tables.series import forward_filled

BLOCK = 2**12  # steps at once: enough to hide Python's overhead, and a few megabytes at most

States = dict[str, State]


@dataclass(frozen=True, eq=False)
class Pipeline:
    """All that a publisher needs of its policy.

    Attributes
    ----------
    roles : every column that has a role
    center, scale : of the guard's columns, which are the sensors and inputs, then of the public
    response : (lags, sensors + public, inputs)
    by_model : whether the rule is a Gaussian model, as in format 1
    """

    rule: Rule
    guard: Guard
    substitutes: Substitutes | None
    public: tuple[Name, ...]
    roles: tuple[Name, ...]
    timing: Timing
    center: Array
    scale: Array
    response: Array
    by_model: bool

    def start(self, noise: Noise) -> States:
        lags, _, inputs = self.response.shape
        state = {
            "guard": self.guard.start(),
            "rule": self.rule.start(noise),
            "edges": {
                "inputs": np.zeros((lags, inputs)),
                "started": np.zeros(1),
                "published": self.center[-len(self.public) :],
            },
        }
        return state | ({"substitutes": self.substitutes.start()} if self.substitutes else {})

    def run(
        self, state: States, values: Array, steps: Rows, rows: Rows, noise: Noise, faults: Faults
    ) -> tuple[Array, States]:
        """Publish rows that each come `steps` after the one before. Under 1, a row is not read."""
        state, read, width = dict(state), steps > 0, values.shape[1]
        if self.by_model:
            # It would only forecast for hundreds of rows after each gap, and be no more private.
            steps = steps.clip(max=1)
        published = np.empty((1 + read.sum(), len(self.public)))
        published[0] = state["edges"]["published"]
        if read.any():
            rows, places = rows[read], np.cumsum(steps[read]) - 1
            values, rested, state["guard"] = self.guard.run(
                state["guard"], values[read], rows, faults
            )
            z = np.where(self.guard.watched, (values - self.center[:width]) / self.scale[:width], 0)
            # A gap is played out as rows of missing cells.
            for start in range(0, places[-1] + 1, BLOCK):
                first, stop = np.searchsorted(places, [start, start + BLOCK])
                block = np.full((min(BLOCK, places[-1] + 1 - start), width), np.nan)
                block[real := places[first:stop] - start] = z[first:stop]
                if self.substitutes:
                    rests = np.zeros(block.shape)
                    rests[real] = rested[first:stop]
                    block, state["substitutes"] = self.substitutes.run(
                        state["substitutes"], block, rests
                    )
                estimate, fell_back = self._advance(state, block, noise)
                published[1:][first:stop] = (
                    self.center[width:] + self.scale[width:] * estimate[real]
                )
                faults.add("fallback", None, rows[first:stop][fell_back[real]])
            state["edges"] = state["edges"] | {"published": published[-1].copy()}
        return published[np.cumsum(read)], state

    def _advance(self, state: States, z: Array, noise: Noise) -> tuple[Array, Mask]:
        """The standardised estimates at consecutive steps. The entries of `state` are replaced."""
        y, u = np.hsplit(z, [len(self.rule.reads)])
        edges, lags = state["edges"], len(self.response)
        past = edges["inputs"] if edges["started"][0] else np.tile(np.nan_to_num(u[0]), (lags, 1))
        u = forward_filled(np.vstack([past, u]))
        driven = driven_part(self.response, u[lags:], before=u[1:lags])
        on_sensors, on_public = np.hsplit(driven, [y.shape[1]])
        estimate, fell_back, state["rule"] = self.rule.run(state["rule"], y - on_sensors, noise)
        state["edges"] = edges | {"inputs": u[-lags:].copy(), "started": np.ones(1)}
        return estimate + on_public, fell_back
