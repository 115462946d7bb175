"""The last step of "Your data": the files to take away, each under the verdict on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kalmanlab.errors import EXPECTED_ERRORS, InputError
from kalmanlab.storage import to_json
from kalmanlab.studies.data import attacks, findings, privacy
from kalmanlab.studies.data.advice import on_a_poor_fit
from kalmanlab.studies.data.findings import in_page_words
from kalmanlab.studies.data.study import DataStudy
from kalmanlab_dashboard.failures import explain
from kalmanlab_dashboard.live import Frame
from kalmanlab_dashboard.pages.base import doubts, heading, prose
from kalmanlab_dashboard.pages.data.release import ATTACKER, awaiting_search, remedies
from kalmanlab_dashboard.pages.data.sections import Section, Step, note
from kalmanlab_dashboard.widgets import Download, Text
from kalmanlab_dashboard.widgets.choices import Buttons
from kalmanlab_dashboard.widgets.layout import Box

_PUBLISH_ONCE = (
    "<p><b>Publish one download only.</b> Each has fresh noise, and averaging several removes it. "
    "The CSV holds the time and the estimates, for every row. For rows that keep coming, run the "
    "policy with <code>kalmanlab apply --state</code>.</p>"
)
_RECORDS = (
    "<p>The report has the figures and warnings, and no row of the table. The script repeats the "
    "whole job in Python.</p>"
)


class _Gate(Box):
    """Downloads that vanish at any change, until the verdict on the new settings is on show."""

    is_result = True

    def await_update(self, update: int) -> None:
        self.visible = False


class DownloadsStep(Step):
    def __init__(self, study: DataStudy, reading: Text, design_anew: Callable[[], None]) -> None:
        super().__init__(study, reading)
        self._design_anew = design_anew
        self._cautions, self.tighten = doubts(), Buttons(css_classes=["wide"])
        self._target, self._fair, self._poor = note(), note("plain"), doubts()
        self.release = self._guarded("the released CSV", "released.csv", lambda s: s.released_csv())
        self.policy = self._guarded("the policy", "policy.json", lambda s: to_json(s.policy))
        self.gate = _Gate("plots wide", self.release, self.policy, prose(_PUBLISH_ONCE))
        model = self._download("the model", "model.json", lambda s: to_json(s.fit.system))
        report = self._download("a report", "report.html", lambda s: s.report())
        script = self._download("a script", "repeat.py", lambda s: s.script())

        title, attacker = heading("The release"), prose(ATTACKER)
        wanted = Section([title], partial(awaiting_search, reading))
        design = Section([self._target], self._design, after=wanted)
        judged = [self._cautions, self.tighten, attacker, self.gate]
        verdict = Section(judged, self._verdict, after=design)
        fit = Section([model], _require_fit)
        test = Section([self._fair, self._poor], self._test, after=fit, error=doubts())
        self.sections = [wanted, design, verdict, self.sentence, fit, test]
        self.parts = [
            *(title, wanted.error, design.error, self._target, verdict.error, *judged),
            *(heading("The model"), fit.error, test.error, self._fair, self._poor, model),
            *(heading("For the record"), report, script, prose(_RECORDS)),
        ]

    def _design(self, study: DataStudy) -> Frame:
        return {
            self._reading: privacy.unaudited(study),
            self._target: privacy.about_the_target(study),
        }

    def _verdict(self, study: DataStudy) -> Frame:
        """In one frame with the buttons. A release that cannot be audited says that instead."""
        others = [*map(in_page_words, privacy.policy_doubts(study)), *study.release_doubts]
        frame: dict[Any, Any] = {self.tighten: {}}
        try:
            cautions = [*map(in_page_words, attacks.cautions(study))]
        except EXPECTED_ERRORS as refusal:
            why = in_page_words(explain(refusal, "audit it"))
            cautions = [f"This release was not audited. {why}"]
        else:
            frame[self._reading] = privacy.audited(study)
            frame[self.tighten] = remedies(study, self._study, self._design_anew)
        gravest_first = dict.fromkeys([*privacy.unheeded_marks(study), *cautions, *others])
        return frame | {self._cautions: [*gravest_first]}

    def _test(self, study: DataStudy) -> Frame:
        # With no release, the step's own sentence is this one.
        text, poor = findings.summary(study) * study.protecting, on_a_poor_fit(study)
        return {self._fair: "" if poor else text, self._poor: text if poor else ""}

    def _download(self, what: str, name: str, make: Callable[[DataStudy], Any]) -> Download:
        return Download(partial(self._prepare, make), label=f"Download {what}", filename=name)

    def _guarded(self, what: str, name: str, make: Callable[[DataStudy], Any]) -> Download:
        def prepare() -> Callable[[], Any]:
            if not self.gate.visible:  # The settings changed while the click was on its way.
                raise InputError("Nothing was downloaded: read the audit of these settings first")
            return self._prepare(make)

        return Download(prepare, label=f"Download {what}", filename=name)

    def _prepare(self, make: Callable[[DataStudy], Any]) -> Callable[[], Any]:
        return partial(make, self._study.snapshot(Download.progress))


def _require_fit(study: DataStudy) -> Frame:
    _ = study.fit
    return {}
