"""The step of "Your data" that reads a model: its step response, Bode plot and time constants."""

from typing import Any

import numpy as np

from kalmanlab.studies.data import findings, responses
from kalmanlab.studies.data.advice import on_a_poor_fit
from kalmanlab.studies.data.analysis import MARKOV_COUNT
from kalmanlab.studies.data.findings import short
from kalmanlab.studies.data.study import DataStudy
from kalmanlab.studies.data.timeline import UNKNOWN_UNIT
from kalmanlab_dashboard.live import Call, Frame
from kalmanlab_dashboard.pages.base import doubts
from kalmanlab_dashboard.pages.data.drawing import lag_axis, path, redrawn
from kalmanlab_dashboard.pages.data.sections import Section, Step, note
from kalmanlab_dashboard.plots.colors import GOLD, GREEN, GREY, PURPLE
from kalmanlab_dashboard.plots.plot import DASHED, DOTTED, Plot
from kalmanlab_dashboard.plots.series import Drawn
from kalmanlab_dashboard.widgets import Table, Text

_BAND, _MEASURED = "95% band", "straight from the data"
_TITLES = {"step": "Step response", "magnitude": "Bode magnitude", "phase": "Bode phase"}
_EQUATIONS = {
    "step": r"s_t = h_0 + h_1 + \dots + h_t",
    "magnitude": r"G(z) = C(zI - A)^{-1}B + D \qquad 20 \log_{10} \lvert G \rvert",
    "phase": r"z = e^{i \omega \Delta t} \qquad \angle G(z)",
}
_COHERENT = 0.6  # below this share of explained power, the data's own estimate is mostly scatter
_DEEPEST = 1e-6  # of the peak magnitude: 120 dB, below which a plot would show only rounding
_BAND_REACH = 1  # in heights of the curve. A band cut off there still says "unknown"
_ABOUT = (
    "The bands allow for noise, but not for a wrong order or dead time. One that reaches further "
    "from its curve than the curve is tall is cut off flat; the CSV has all of it. The dots need "
    f"no model, and are drawn where the inputs explain over {_COHERENT:.0%} of the output's power."
)


class ResponsesStep(Step):
    def __init__(self, study: DataStudy, reading: Text, menus: Section) -> None:
        super().__init__(study, reading)
        self.plots = {
            kind: Plot(title, "", "", equation=_EQUATIONS[kind], x_log=kind != "step")
            for kind, title in _TITLES.items()
        }
        markov = r"h_0 = D \qquad h_k = C A^{k-1} B"
        self._markov = Plot("Markov parameters", "Lag", "Impulse response", equation=markov)
        step, *bode = self.plots.values()
        for plot in (step, self._markov, *bode):
            plot.band(_BAND, PURPLE)
            if plot in bode:
                plot.points(_MEASURED, GREY, size=4)
            plot.line("saved model", GOLD, dash=DOTTED)
            plot.line("other order", GREEN, dash=DASHED)
            plot.line("model", PURPLE)
        self._figures = Table(label="After a step in one input", css_classes=["wide"])
        self._poles = Table(label="Poles, the slowest first", css_classes=["wide"])
        self._about, self._poor = note(), doubts()
        fit = Section([self._poles], lambda study: {self._poles: responses.pole_rows(study)})
        parts = [step, self._markov, *bode, self._about, self._figures]
        curves = Section(parts, self._curves, after=fit)
        test = Section([self._poor], self._test, after=fit, error=doubts())
        bands = Section([], self._bands, after=curves, error=note())
        markov_band = Section([], self._markov_band, after=curves, error=note())
        self.sections = [fit, menus, curves, self.sentence, test, bands, markov_band]
        self.parts = [
            *(fit.error, curves.error, test.error, self._poor, *parts, self._poles),
            *(bands.error, markov_band.error, self._onward({"Next: the downloads": "downloads"})),
        ]

    def _test(self, study: DataStudy) -> Frame:
        return {self._poor: findings.summary(study) if on_a_poor_fit(study) else ()}

    def _curves(self, study: DataStudy) -> Frame | None:
        if not study.inputs:
            return None
        curves, about, subject = study.curves, [_ABOUT], path(study)
        dots: dict[str, Any] = {}
        if isinstance(measured := study.measured_response, str):
            about.append(f"The training rows give no dots: {measured}.")
        else:
            dots = _dots(study, measured)
            about += ["Here they explain that much at no frequency."] * (not len(dots["phase"][0]))
        frame: dict[Any, Any] = {
            self._figures: responses.step_rows(study),
            self._about: " ".join(about),
        }
        for kind, plot in self.plots.items():
            data = {name: _drawn(study, each, kind, "value") for name, each in curves.items()}
            data |= {_MEASURED: dots[kind]} if kind in dots else {}
            title = f"{_TITLES[kind]}, {subject}"
            frame |= redrawn(plot, data, subject, title=title, **_axes(study, kind))
        label, lags = lag_axis(study, np.arange(MARKOV_COUNT))
        data = {
            name: (lags, model.markov(MARKOV_COUNT)[:, *study.shown_path])
            for name, model in study.models.items()
        }
        title = f"Markov parameters, {subject}"
        frame |= redrawn(self._markov, data, subject, title=title, x_label=label)
        labels = {"model": f"order {study.fit.order}", "other order": f"order {study.other_order}"}
        for plot in (*self.plots.values(), self._markov):
            frame[Call(plot.relabel)] = labels if len(curves) > 1 else {"model": "model"}
        return frame

    def _bands(self, study: DataStudy) -> Frame:
        curves = study.curves_with_bands
        return {
            plot: {_BAND: _drawn(study, curves, kind, "lower", "upper")}
            for kind, plot in self.plots.items()
        }

    def _markov_band(self, study: DataStudy) -> Frame:
        bands, (i, j) = study.bands, study.shown_path
        lags = lag_axis(study, np.arange(MARKOV_COUNT))[1]
        return {self._markov: {_BAND: (lags, bands.lower[:, i, j], bands.upper[:, i, j])}}


def _time_unit(study: DataStudy) -> tuple[str, float]:
    return study.timeline.unit_for(study.curves["model"].times[-1])


def _axes(study: DataStudy, kind: str) -> dict[str, str]:
    unit = _time_unit(study)[0]
    if kind == "step":
        change = ", ".join(filter(None, ["Change", responses.gain_unit(study, *study.shown_path)]))
        return {"x_label": f"Time since the step, {short(unit)}", "y_label": change}
    one = {"rows": "row", "days": "day", UNKNOWN_UNIT: "time unit"}.get(unit, short(unit))
    y_label = "Magnitude, dB" if kind == "magnitude" else "Phase, degrees"
    return {"x_label": f"Frequency, rad per {one}", "y_label": y_label}


def _drawn(study: DataStudy, curves: Any, kind: str, *edges: str) -> Any:
    """The x, and the named edges, of one of the curves, wherever that is finite."""
    (i, j), size, curve = study.shown_path, _time_unit(study)[1], getattr(curves, kind)
    x = curves.times / size if kind == "step" else curves.frequencies * size
    true = np.array([getattr(curve, edge)[:, i, j] for edge in ("value", *edges)])
    known = np.isfinite(true[0]) & ~np.isnan(true).any(axis=0)
    x, true = x[known], true[:, known]
    if not len(x):
        return ()
    drawn = true
    if kind == "magnitude":
        floor = max(_DEEPEST * true[0].max(), np.finfo(float).tiny)
        drawn, true = _decibels(np.maximum(true, floor)), _decibels(true)
    reach = _BAND_REACH * np.ptp(drawn[0])
    drawn = drawn[1:].clip(drawn[0].min() - reach, drawn[0].max() + reach)
    x_label, y_label = _axes(study, kind).values()
    headings = (x_label, "low", "high") if len(edges) > 1 else (x_label, y_label)
    return Drawn((x, *drawn), dict(zip(headings, (x, *true[1:]), strict=True)))


def _dots(study: DataStudy, measured: Any) -> dict[str, Any]:
    """The data's own magnitudes and phases, where they can be trusted."""
    (i, j), model = study.shown_path, study.curves["model"]
    magnitude, phase = measured.magnitude[:, i, j], model.aligned_phase(measured)[:, i, j]
    trusted = (measured.coherence[:, i] > _COHERENT) & (magnitude > 0) & np.isfinite(phase)
    x = measured.frequencies[trusted] * _time_unit(study)[1]
    return {"magnitude": (x, _decibels(magnitude[trusted])), "phase": (x, phase[trusted])}


def _decibels(magnitude: Any) -> Any:
    with np.errstate(divide="ignore"):
        return 20 * np.log10(np.maximum(magnitude, 0))
