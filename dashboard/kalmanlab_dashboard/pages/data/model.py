"""The step of "Your data" that fits a model: its order, its poles, and its test."""

import weakref
from functools import partial
from typing import Any

import numpy as np

from kalmanlab import Identification, Validation
from kalmanlab.errors import EXPECTED_ERRORS
from kalmanlab.studies.data import findings
from kalmanlab.studies.data.advice import on_a_poor_fit
from kalmanlab.studies.data.findings import short
from kalmanlab.studies.data.study import DataStudy
from kalmanlab_dashboard.live import Call, Frame
from kalmanlab_dashboard.pages.base import doubts
from kalmanlab_dashboard.pages.data.drawing import (
    held_out_curve,
    lag_axis,
    only_some,
    redrawn,
    time_axes,
)
from kalmanlab_dashboard.pages.data.sections import Section, Step, note
from kalmanlab_dashboard.plots.bounded import bounded, bounded_line
from kalmanlab_dashboard.plots.colors import GOLD, GREEN, GREY, PURPLE
from kalmanlab_dashboard.plots.plot import DASHED, Plot, PlotData
from kalmanlab_dashboard.plots.poles import in_plane, pole_plot
from kalmanlab_dashboard.plots.series import Drawn
from kalmanlab_dashboard.widgets import Table, Text
from kalmanlab_dashboard.widgets.choices import Buttons

_MOST_VALUES = 30
_FAINTEST = 1e-4  # of the threshold
_FARTHEST_DRAW = 1.2  # a few stray poles far outside the circle would shrink it to a dot
_CHANCE = "95% if the model is right"
_UNREFINED = ", before refinement"
_DRAWS = "other draws of the noise"


class ModelStep(Step):
    def __init__(self, study: DataStudy, reading: Text, menus: Section) -> None:
        super().__init__(study, reading)
        self._make_plots()
        self.retrain = Buttons(css_classes=["wide"])
        self._about, self._warnings, self._compared = note(), doubts(), note("plain")
        self.fits, self._other_fits = (
            Table(label=label, css_classes=["wide"])
            for label in ("On the held-out rows", "The other model")
        )
        self._refined: Any = lambda: None  # gives the draft whose refinement is on show
        self._rows_on_show: Any = None
        self.rows = Section([], self._rows)
        self.order = Section([self.spectrum, self.poles], self._draft)
        self.draft_test = Section([], self._draft_test, after=self.order)
        fit = Section([self._about], self._fit, after=self.order)
        tests = [self.retrain, self.held_out, self.fits, self._warnings, self._whiteness]
        test = Section(tests, self._test, after=fit)
        leftover = Section([self._leftover], self._follows_input, after=test)
        other = Section([self._compared, self._other_fits], self._other, after=test)
        draws = Section([], self._draws, after=fit)
        self.sections = [self.rows, self.order, menus, self.draft_test, fit, test, self.sentence]
        self.sections += [leftover, other, draws]
        self.parts = [
            *(self.order.error, fit.error, test.error, self.retrain),
            *(self.spectrum, self.poles, self.held_out, self.fits),
            *(other.error, self._compared, self._other_fits, self._warnings),
            *(self._whiteness, self._leftover, leftover.error, draws.error, self._about),
            self._onward({"Next: its responses": "responses", "Or the downloads": "downloads"}),
        ]

    def _make_plots(self) -> None:
        self.spectrum = Plot(
            "Singular values: click to set the order",
            "State",
            "Signal ÷ noise",
            equation=r"\sigma_k > \text{chance} \Rightarrow \text{more than noise}",
            y_log=True,
            x_whole=True,
            on_tap=self._choose_order,
        )
        self.spectrum.rule("chance", "y")
        self.spectrum.points("kept", PURPLE)
        self.spectrum.points("left out", GREY, fill=0)

        self.poles = pole_plot("Poles", equation=r"x_{t+1} = A x_t + B u_t \qquad \det(zI - A) = 0")
        self.poles.points(_DRAWS, GREY, size=2.5)
        self.poles.points("other model", GREEN, marker="square", fill=0, size=10)
        self.poles.points("model", PURPLE, marker="x", size=10)

        fit = r"\text{fit} = 100\% \times (1 - \|y - \hat y\| \,/\, \|y - \bar y\|)"
        self.held_out = Plot("Held-out rows", "Time", "Value", equation=fit, wide=True, zoom=True)
        self.held_out.line("measured", GREY, width=3)
        bounded_line(self.held_out, "one step ahead", GOLD, width=1)
        bounded_line(self.held_out, "other model", GREEN, width=1.5, dash=DASHED)
        bounded_line(self.held_out, "simulated", PURPLE, width=1.5)

        errors = r"e_t = y_t - \hat y_{t|t-1} \qquad \text{corr}(e_t, e_{t-k})"
        self._whiteness = Plot("Are the errors white?", "Lag", "Correlation", equation=errors)
        self._leftover = Plot(
            "Do the errors follow the input?",
            "Lag",
            "Correlation",
            equation=r"\text{corr}(e_t, u_{t-k})",
        )
        for plot in (self._whiteness, self._leftover):
            plot.band(_CHANCE, GREY)
            plot.stems("correlation", PURPLE)

    def _rows(self, study: DataStudy) -> Frame | None:
        """Other held-out rows show before any fit. If they are unusable, the fit says why."""
        try:
            frame = self._held_out(study) if study.outputs else {}
        except EXPECTED_ERRORS:
            return None
        return {Call(self._show_rows): (study.training_rows.stop, frame)}

    def _show_rows(self, news: tuple[int, Frame]) -> None:
        """On the same rows the last model's curves stay, stale, so that the plot does not blink."""
        first, frame = news
        if first != self._rows_on_show:
            self._rows_on_show = first
            for target, data in frame.items():
                target.show(data)

    def _held_out(self, study: DataStudy, check: Validation | None = None, note: str = "") -> Frame:
        name = study.outputs[study.shown_path[0]]
        drawn: dict[str, Any] = {"measured": held_out_curve(study, name, study.tested_rows[name])}
        if check:
            drawn |= _beside_the_measured(study, "one step ahead", check.predicted)
        if check and study.inputs:
            drawn |= _beside_the_measured(study, "simulated", check.simulated)
        labels = {"title": f"Held-out rows of {short(name)}", **time_axes(study, name)}
        return {
            **redrawn(self.held_out, drawn, name, **labels),
            Call(self.held_out.relabel): {n: n + note for n in ("one step ahead", "simulated")},
        }

    def _draft(self, study: DataStudy) -> Frame:
        outline = self._outline(study.draft, "model" + _UNREFINED)
        return {Call(self._show_draft): (study.draft, outline)}

    def _draft_test(self, study: DataStudy) -> Frame | None:
        """Refinement may mend a draft that cannot be tested. If not, the test says why."""
        try:
            frame = self._held_out(study, study.draft_validation, _UNREFINED)
        except EXPECTED_ERRORS:
            return None
        return {Call(self._show_draft): (study.draft, frame)}

    def _show_draft(self, news: tuple[Identification, Frame]) -> None:
        """A new model shows at once. Its refinement follows."""
        draft, frame = news
        if self._refined() is not draft:
            self._refined = lambda: None
            for target, data in frame.items():
                target.show(data)

    def _outline(self, fit: Identification, label: str) -> Frame:
        values = fit.singular_values[:_MOST_VALUES]
        states, drawn = np.arange(len(values)) + 1, np.maximum(values, _FAINTEST * fit.threshold)
        spectrum: dict[str, Any] = {"chance": ([fit.threshold],)}
        for name, these in {"kept": states <= fit.order, "left out": states > fit.order}.items():
            table = {self.spectrum.x_label: states[these], self.spectrum.y_label: values[these]}
            spectrum[name] = Drawn((states[these], drawn[these]), table)
        return {
            self.spectrum: spectrum,
            # Poles of one plant differ from one step of time to another.
            **redrawn(self.poles, {"model": in_plane(fit.dynamics.poles())}, fit.system.dt),
            Call(self.poles.relabel): {"model": label},
        }

    def _fit(self, study: DataStudy) -> Frame:
        return {
            **self._outline(study.fit, "model"),
            Call(partial(setattr, self, "_refined")): weakref.ref(study.draft),
            self._about: " ".join(findings.about_the_model(study)),
        }

    def _test(self, study: DataStudy) -> Frame:
        check, (i, _) = study.validation, study.shown_path
        name = study.outputs[i]
        advice, retrain = on_a_poor_fit(study), {}
        if advice and (end := advice.train_to):
            retrain[f"Train on the rows up to {end}%"] = partial(self._study.update, train_to=end)
        white = f"Are the errors of {short(name)} white?"
        return {
            self.retrain: retrain,
            **self._held_out(study, check),
            self.fits: findings.fit_rows(study, check),
            **_correlations(self._whiteness, study, check.autocorrelation[:, i], 1, white),
            self._warnings: findings.with_names(study, study.fit.warnings + check.warnings),
        }

    def _follows_input(self, study: DataStudy) -> Frame | None:
        if not study.inputs:
            return None
        i, j = study.shown_path
        title = f"Do the errors of {short(study.outputs[i])} follow {short(study.inputs[j])}?"
        values = study.validation.input_correlation[:, i, j]
        return _correlations(self._leftover, study, values, 0, title)

    def _other(self, study: DataStudy) -> Frame | None:
        other, check = study.other_model, study.other_validation
        if other is None or check is None:
            return None
        curves = check.simulated if study.inputs else check.predicted
        dynamics = other if other is study.saved else study.other_fit.dynamics
        return {
            self._compared: findings.about_the_comparison(study, other, check),
            self._other_fits: findings.fit_rows(study, check),
            self.poles: {"other model": in_plane(dynamics.poles())},
            self.held_out: _beside_the_measured(study, "other model", curves),
        }

    def _draws(self, study: DataStudy) -> Frame:
        draws = study.bands.pole_draws.ravel()
        columns = {self.poles.x_label: draws.real, self.poles.y_label: draws.imag}
        return {self.poles: {_DRAWS: only_some(columns, np.abs(draws) < _FARTHEST_DRAW)}}

    def _choose_order(self, x: float) -> None:
        self._study.order = int(np.clip(round(x), 1, self._study.param.order.bounds[1]))


def _beside_the_measured(study: DataStudy, series: str, outputs: Any) -> PlotData:
    """However far a model strays, the measured curve keeps a third of the plot's height."""
    name = study.outputs[i := study.shown_path[0]]
    low, high = study.tested_rows[name].min(), study.tested_rows[name].max()
    room = high - low or np.inf
    return bounded(series, held_out_curve(study, name, outputs[:, i]), low - room, high + room)


def _correlations(plot: Plot, study: DataStudy, values: Any, first: int, title: str) -> Frame:
    label, lags = lag_axis(study, np.arange(first, len(values)))
    bound = np.full(len(lags), study.validation.correlation_bound)
    data = {"correlation": (lags, values[first:]), _CHANCE: (lags, -bound, bound)}
    return redrawn(plot, data, title, title=title, x_label=label)
