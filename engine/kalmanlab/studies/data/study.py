"""From a table to a checked model, and to an audited private release."""

from typing import Any

from kalmanlab.checks import Array
from kalmanlab.studies.base import View, intermediate, result
from kalmanlab.studies.data import findings, privacy, report, script, steps
from kalmanlab.studies.data.protection import DataProtection
from kalmanlab.studies.data.roles import ROLES

_MOST_OUTLINES = 12  # as many lanes as one plot can label


class DataStudy(DataProtection):
    """Fit, validate, protect and audit one table: your own, or a simulated example.

    A column's role is "unused", "input", "output", "public" (an output to publish), "private" (to
    hide, and known in training only), "public label" (to publish, and known in training only) or
    "private sensor" (an output to hide). Roles that `roles` leaves out are guessed. A saved
    policy has roles of its own, which take their place.

    Examples
    --------
    >>> table = DataStudy(example="drive").recording
    >>> study = DataStudy(table=table, roles={"motor speed": "unused"})
    >>> study.inputs, study.outputs, study.fit.order
    (['torque'], ['load speed'], 3)
    """

    step = View(objects=steps.STEPS, doc="Which step a page shows. No result depends on it.")

    @intermediate
    def outlines(self) -> dict[Any, tuple[Array, Array]]:
        """A dozen columns thinned for plotting, with those that matter most among them."""
        ranked = [*self._named(*ROLES[3:]), *self._named("input", "output"), *self._named("unused")]
        shown = [name for name in self.column_roles if name in ranked[:_MOST_OUTLINES]]
        return {name: findings.extremes(self.recording[name]) for name in shown}

    @result
    def summary(self) -> str:
        """The result in a sentence."""
        return privacy.summary(self)

    @property
    def step_summary(self) -> str:
        """The result of `step` in a sentence. It computes nothing of the other steps."""
        return steps.sentence(self, self.step)

    def report(self) -> str:
        """A page of HTML that stands alone, and holds no row of the table."""
        return report.report(self)

    def script(self) -> str:
        """Python that repeats the study with the engine's own functions."""
        return script.script(self)
