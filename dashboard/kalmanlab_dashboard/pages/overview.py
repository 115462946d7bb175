"""The Overview page."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kalmanlab.studies.overview import OverviewStudy
from kalmanlab_dashboard.live import Frame
from kalmanlab_dashboard.pages.base import Page
from kalmanlab_dashboard.plots.colors import GREEN, GREY, PRIVATE, PUBLIC
from kalmanlab_dashboard.plots.plot import DASHED, DOTTED, Plot
from kalmanlab_dashboard.plots.poles import in_plane, pole_plot

_COLORS = {"public": PUBLIC, "private": PRIVATE}


class OverviewPage(Page):
    """The paper's compression, and what an eavesdropper can still learn from it."""

    study_type = OverviewStudy
    question = "What does a release hide?"
    equation = """
        <p class="math">minimise (public − β private)<sub>now</sub>
        + ε (public − γ private)<sub>next step</sub></p>
        <p>Two coupled machines share 12 sensors, and the second is private. The sensor releases
        the M mixtures of them that minimise this sum of error variances. The variances are
        those of a Kalman filter that knows the model and never looks back; the Protect page has
        an attacker who does. The eavesdropper knows only the input, and identifies Â and B̂ by
        looking back 10 samples, or fewer with many channels (6 with all 12). Their error is the
        share of a machine's first 30 Markov parameters that no read-out of that model reproduces.
        That is one attack, not a guarantee: the coupling leaves a trace of the private machine in
        the public one, which more patience or more samples can find.</p>"""
    controls = {
        "Release": ["M", "beta", "gamma", "epsilon"],
        "Noise": ["process_noise", "measurement_noise"],
        "Simulation": ["patient", "seed"],
    }
    presets = {
        "Hide the private poles: β = 100": {"beta": 100},
        "Release too much: M = 10": {"beta": 100, "M": 10},
        "Eavesdrop more patiently": {"beta": 100, "patient": True},
    }

    def _build(self) -> list[Any]:
        self._poles = pole_plot("Poles that an eavesdropper finds")
        for machine, color in _COLORS.items():
            self._poles.points(f"true, {machine}", color, size=18, fill=0.15)
        self._poles.points("from raw sensors", GREY, marker="cross", size=9)
        self._poles.points("from the release", GREEN, marker="x", size=13)

        self._errors = Plot(
            "The eavesdropper's Markov-parameter error",
            "Samples overheard, T",
            "Share not reproduced",
            x_log=True,
            y_log=True,
            y_range=(0.0005, 1.5),
        )
        self._variances = {}
        for machine, color in _COLORS.items():
            self._errors.line(f"{machine}, release", color)
            self._errors.line(f"{machine}, raw", color, dash=DOTTED, width=2)
            aim = "lower" if machine == "public" else "higher"
            plot = self._variances[machine] = Plot(
                f"{machine.capitalize()} variance: {aim} is better",
                "Channels released, M",
                "Filter's error variance",
                y_log=True,
                x_whole=True,
            )
            plot.line("now", color)
            plot.line("one step ahead", color, dash=DASHED, width=2)
            plot.points("chosen M", color, size=11)
        return [self._poles, self._errors, *self._variances.values()]

    def _frames(self, study: OverviewStudy) -> Iterator[Frame]:
        raw, release = study.from_raw, study.from_release
        poles = {
            "from raw sensors": in_plane(raw.poles),
            "from the release": in_plane(release.poles),
        }
        errors: dict[str, Any] = {}
        frame = {self._reading: study.summary, self._poles: poles, self._errors: errors}
        for machine, plot in self._variances.items():
            poles[f"true, {machine}"] = in_plane(study.true_poles(machine))
            errors[f"{machine}, release"] = release.lengths, getattr(release, f"{machine}_error")
            errors[f"{machine}, raw"] = raw.lengths, getattr(raw, f"{machine}_error")
            now = getattr(study.variances, f"{machine}_variance")
            M = np.arange(1, len(now) + 1)
            frame[plot] = {
                "now": (M, now),
                "one step ahead": (M, getattr(study.variances, f"next_{machine}_variance")),
                "chosen M": ([study.M], [now[study.M - 1]]),
            }
        yield frame
