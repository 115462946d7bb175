"""The step of "Your data" that designs a release: what it costs, how it looks, and its audit."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kalmanlab import Policy, TableAudit
from kalmanlab.studies.data import attacks, privacy
from kalmanlab.studies.data.findings import in_page_words, short
from kalmanlab.studies.data.protection import worst_columns
from kalmanlab.studies.data.study import DataStudy
from kalmanlab.tables.audit.results import tightening_can_help
from kalmanlab.tables.audit.table import DRAWS
from kalmanlab.tables.tradeoff import EXPECTED, HIGH, LOW
from kalmanlab.words import counted
from kalmanlab_dashboard.live import Call, Frame
from kalmanlab_dashboard.pages.base import doubts, prose
from kalmanlab_dashboard.pages.data.drawing import held_out_curve, only_some, redrawn, time_axes
from kalmanlab_dashboard.pages.data.sections import Section, Step, note
from kalmanlab_dashboard.plots.colors import GOLD, GREEN, GREY, PRIVATE, PUBLIC, PURPLE
from kalmanlab_dashboard.plots.plot import Plot
from kalmanlab_dashboard.plots.series import Drawn
from kalmanlab_dashboard.widgets import Table, Text
from kalmanlab_dashboard.widgets.choices import Buttons, Menu
from kalmanlab_dashboard.widgets.layout import Box, Fold

_LOWEST_R2 = -0.2  # a worse rival or design is left off the plot, which it would squash
_AXES = ("Attacker's R² on the hidden column", "R² on the published one")
_NOT_SEARCHED = "No release has been designed yet for these columns and training rows."
ATTACKER = (
    "<p>An R² of 1 is exact, and 0 is no better than guessing the mean. The attackers are "
    "regressions and boosted trees that see the whole release and the inputs, and learn from true "
    f"hidden values. They attack {DRAWS} draws of the noise, of which the median and the range are "
    "shown. Another attacker may do better: this is no proof, nor differential privacy.</p>"
)
_METHOD = (
    "<p>The release mixes running means of the sensors with noise on the same time scales. Of the "
    "designs found on the training rows, it is the most accurate whose promise meets the target."
    f"</p><p>{privacy.LIMITS}</p>"
)


class ReleaseStep(Step):
    def __init__(self, study: DataStudy, reading: Text, design_anew: Callable[[], None]) -> None:
        super().__init__(study, reading)
        self._design_anew = design_anew
        self._make_plots()
        self._target, self._doubts, self._faults = note(), doubts(), doubts()
        self._cautions, self._in_words = doubts(), note(label="The audit in words")
        self._columns = Text(kind="note")
        self.shown = Menu.from_param(study.param.shown_public, "Trial release of")
        self.shown.css_classes = ["wide"]
        self._promise = Table(label="The promise for later rows")
        self.attacks = Table(label="Audit: attacks on the held-out rows")
        # With several secrets it is too tall to stand beside the plot.
        self._many_attacks = Table(label=self.attacks.label, css_classes=["wide"])
        self._rivals = Table(label="Simpler ways to publish", css_classes=["wide"])
        self._unbeaten, self._beaten = note("plain"), doubts()
        self._methods = note(label="How the simpler ways were measured")
        self.tighten, self.hide_less = Buttons(css_classes=["wide"]), Buttons(css_classes=["wide"])
        attacker, method = prose(ATTACKER), Fold("How the release is made", prose(_METHOD))
        back = self._onward({"Back to the columns": "columns"})
        onward = self._onward({"Next: the downloads": "downloads"})

        wanted = Section([], partial(awaiting_search, reading))
        promised = [self._target, self._doubts, self.tradeoff, self._columns, self._promise]
        design = Section([*promised, attacker, method, onward], self._design, after=wanted)
        self.trial = Section([self._faults, self.shown, self.preview], self._trial, after=design)
        verdicts = [self._cautions, self.tighten]
        audited = [self.attacks, self._many_attacks, *verdicts, self._in_words]
        audit = Section(audited, self._audit, after=self.trial)
        rivals = [self._rivals, self._unbeaten, self._beaten]
        contest = Section([*rivals, self._methods], self._contest, after=audit)
        stuck = Section([back], lambda study: None if _has_roles(study) else {})
        too_much = Section([self.hide_less], self._offer_less, after=wanted)
        self.sections = [stuck, wanted, design, too_much, self.trial, audit, self.sentence, contest]
        self.parts = [
            *(wanted.error, design.error, self.hide_less, back, self._doubts),
            Box("stack", self.tradeoff, self._columns),
            Box("stack", self._promise, self.attacks),
            *(self._faults, audit.error, *verdicts, self._many_attacks),
            *(self._target, attacker, self.trial.error, self.shown, self.preview),
            *(contest.error, *rivals, Box("wide", self._in_words, self._methods, method), onward),
        ]

    def _make_plots(self) -> None:
        target = r"R^2(\text{hidden} \mid \text{release}, \text{inputs}) \le 1 - \text{share}"
        self.tradeoff = plot = Plot("What privacy costs", *_AXES, equation=target)
        plot.x_range = (-0.03, None)  # from no leak, so that a large one looks large
        plot.rule("target", "x", PRIVATE)
        plot.line("all designs", PURPLE, width=1.5)
        plot.line("its range", PURPLE, width=3, label="")
        plot.points("promised", PURPLE, size=10, label="promised, with its range")
        plot.line("its draws", GOLD, width=3, label="")
        plot.points("measured", GOLD, marker="diamond", size=14, label="measured, with its range")
        plot.points("unprotected", GREY, marker="square")
        plot.points("simpler methods", GREEN, marker="triangle", fill=0)

        score = r"R^2 = 1 - \|y - \hat y\|^2 \,/\, \|y - \bar y_{\text{training}}\|^2"
        self.preview = Plot("A trial release", "", "", equation=score, wide=True, zoom=True)
        self.preview.line("true", GREY, width=1.5)
        self.preview.line("released", PUBLIC, width=1.5)

    def _design(self, study: DataStudy) -> Frame:
        study.require_sensors()
        policy, chosen = study.policy, _promised(study.policy)
        designs = np.array([_promised(each)[:, EXPECTED] for each in study.frontier])
        data = {
            "target": ([study.target],),
            "all designs": _points(designs, _floor(policy)) if study.adjustable else (),
            "its range": _cross(chosen),
            "promised": chosen[:, [EXPECTED]],
        }
        several = len(policy.public + policy.private) > 2
        title = "What privacy costs" + ", for the worst columns" * several
        return {
            self._reading: privacy.unaudited(study),
            self._target: privacy.about_the_target(study),
            self._doubts: [*map(in_page_words, privacy.policy_doubts(study))],
            self._columns: privacy.about_the_points(study),
            self._promise: privacy.promise_rows(study),
            **redrawn(self.tradeoff, data, (policy.public, policy.private), title=title),
        }

    def _offer_less(self, study: DataStudy) -> Frame | None:
        """The inputs may tell so much that no design reaches the share to hide."""
        if not (study.adjustable and study.searched):
            return None
        highest = study.search[0].highest_hide
        if study.hide <= highest:
            return None
        most = math.floor(100 * highest) / 100
        lower = partial(self._study.update, hide=most)
        return {self.hide_less: {f"Settle for hiding {most:g}": lower}}

    def _trial(self, study: DataStudy) -> Frame:
        (released, cautions), name = study.trial_release, study.trial_column
        true, wild = study.trial_truth or (None, 0)
        legend = f"true, without {counted(wild, 'wild cell')}" if wild else "true"
        data = {
            "true": () if true is None else held_out_curve(study, name, true),
            "released": held_out_curve(study, name, released[name]),
        }
        several = len(public := study.policy.public) > 1
        which = ", promised least" * (several and name == study.least_accurate)
        title = f"A trial release of {short(name)}{which}. The download gets fresh noise"
        return {
            Call(self.preview.relabel): {"true": legend},
            self._faults: cautions,
            self.shown: ["The column promised least", *map(short, public)] * several,
            **redrawn(self.preview, data, name, title=title, **time_axes(study, name)),
        }

    def _audit(self, study: DataStudy) -> Frame:
        audit = study.verdict
        kept, rows, several = _least_kept(audit), attacks.attack_rows(audit), len(audit.private) > 1
        unprotected = max(each.public_alone.best for each in audit.private.values())
        said = privacy.policy_doubts(study)
        cautions = [each for each in attacks.cautions(study) if each not in said]
        return {
            self._reading: privacy.audited(study),
            self._columns: privacy.about_the_points(study, audit),
            self.attacks: () if several else rows,
            self._many_attacks: rows if several else (),
            self._cautions: [*map(in_page_words, cautions)],
            self._in_words: [*map(in_page_words, attacks.verdicts(study))],
            self.tighten: remedies(study, self._study, self._design_anew),
            self.tradeoff: {
                "its draws": (sorted(audit.draws), [kept] * len(audit.draws)),
                "measured": ([audit.worst], [kept]),
                "unprotected": ([unprotected], [1]),
            },
        }

    def _contest(self, study: DataStudy) -> Frame:
        audit = study.audit
        rivals = [(r.leak, min(e.r_squared for e in r.public.values())) for r in audit.rivals]
        floor = min(_floor(study.policy), _least_kept(audit))
        points = _points(np.reshape(rivals, (-1, 2)), floor)
        lower = len(rivals) - len(points.columns[0])
        legend = "simpler methods" + f" ({lower} more, too inaccurate to show)" * bool(lower)
        names = {"Method": [rival.name for rival in audit.rivals]}
        outcome, methods = attacks.about_the_rivals(audit)
        beaten = any(rival.wins for rival in audit.rivals)
        return {
            self._rivals: attacks.rival_rows(audit),
            self._unbeaten: () if beaten else outcome,
            self._beaten: outcome if beaten else (),
            self._methods: methods,
            Call(self.tradeoff.relabel): {"simpler methods": legend},
            self.tradeoff: {"simpler methods": Drawn(points.columns, {**points.table, **names})},
        }


def awaiting_search(reading: Text, study: DataStudy) -> Frame | None:
    """None with nothing to hide. The sentence must hold if the slow search is cancelled."""
    if not study.protecting:
        return None
    return {} if study.searched else {reading: _NOT_SEARCHED}


def remedies(audited: DataStudy, live: DataStudy, design_anew: Callable[[], None]) -> Frame:
    """The buttons that follow the advice of a snapshot's audit."""
    if audited.tightening:
        undo = {"Undo the tightening": partial(live.update, tighten=False)}
        return undo if audited.tightened else {}
    if not audited.adjustable:
        return {"Design a new policy with these roles": design_anew}
    if not audited.verdict.meets_target and tightening_can_help(audited.verdict):
        return {"Tighten until the audit passes": partial(live.update, tighten=True)}
    return {}


def _has_roles(study: DataStudy) -> bool:
    roles = {role.split()[0] for role in study.column_roles.values()}
    return study.saved_policy is not None or {"public", "private"} <= roles


def _least_kept(audit: TableAudit) -> float:
    return min(each.measured for each in audit.public.values())


def _floor(policy: Policy) -> float:
    return float(min(_LOWEST_R2, _promised(policy)[1, LOW]))


def _points(pairs: Any, lowest: float) -> Drawn:
    return only_some(dict(zip(_AXES, pairs.T, strict=True)), pairs[:, 1] >= lowest)


def _promised(policy: Policy) -> Any:
    """Low, expected and high: of the worst private column, and then of the worst public one."""
    shown, hidden = worst_columns(policy)
    leak = np.insert(policy.private_range[hidden], 1, policy.promised_private[hidden])
    accuracy = np.insert(policy.public_range[shown], 1, policy.promised_public[shown])
    return np.array([leak, accuracy])


def _cross(promised: Any) -> Drawn:
    """One stroke that covers both ranges, through the expected point."""
    leak, accuracy = promised
    stroke = leak[[LOW, HIGH, *[EXPECTED] * 3]], accuracy[[*[EXPECTED] * 3, LOW, HIGH]]
    return Drawn(stroke, dict(zip(_AXES, promised[:, [LOW, HIGH]], strict=True)))
