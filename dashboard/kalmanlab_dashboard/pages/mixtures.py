"""The Mixtures page."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kalmanlab.studies.mixtures import LARGEST_ERROR, MARKOV_COUNT, MixturesStudy, error_in_words
from kalmanlab_dashboard.live import Call, Frame
from kalmanlab_dashboard.pages.base import Page, Parts, doubts, prose
from kalmanlab_dashboard.plots.bounded import bounded, bounded_line, off_the_scale
from kalmanlab_dashboard.plots.colors import CATEGORIES, GOLD, GREY, INDIGO, RED
from kalmanlab_dashboard.plots.plot import DASHED, DOTTED, Plot, PlotData
from kalmanlab_dashboard.plots.poles import in_plane, pole_plot
from kalmanlab_dashboard.plots.series import Drawn
from kalmanlab_dashboard.widgets import Table
from kalmanlab_dashboard.widgets.layout import Fold

_CLUSTERS = {
    "cluster 1": (CATEGORIES[0], "circle"),
    "cluster 2": (CATEGORIES[1], "square"),
    "cluster 3": (CATEGORIES[2], "triangle"),
    "cluster 4": (CATEGORIES[3], "diamond"),
}
# Starts that reach the same maximum coincide, so each is thinner than the one beneath it.
_METHOD_STYLES: dict[str, dict[str, Any]] = {
    "tensor alone": {"color": INDIGO, "dash": DASHED},
    "tensor + EM": {"color": INDIGO, "width": 8},
    "k-means alone": {"color": RED, "dash": DOTTED},
    "k-means + EM": {"color": RED, "width": 4.5},
    "random start + EM": {"color": GOLD, "width": 2},
}
_AXES = {"trajectories": "Trajectories, N", "separation": "Separation, radians", "noise": "Noise"}
_KNOWING = "knowing the systems"
_LAGS = np.arange(MARKOV_COUNT)
_MARKOV_LIMITS = (-1.1, 1.3)
_MOST_POINTS = 300
_CURVES_IN_A_CLUSTER = 4
_RESULTS = {
    "clusters": ("chosen_fit", "best_accuracy", "doubts"),
    "count": ("spectrum",),
    "methods": ("scores", "best_accuracy", "sweep"),
}
_METHODS_IN_WORDS = r"""
    <p><b>Tensor.</b> With a white input, the products $s = y_{t+j} u_t$ average to the Markov
    parameters $G$ of the trajectory's own system. Three separate stretches of time give
    $$\mathbb{E}[s_1 \otimes s_2 \otimes s_3] = \textstyle\sum_k
    w_k \, G_k \otimes G_k \otimes G_k.$$
    Decomposing this tensor gives each $G_k$ and its weight $w_k$, and Ho-Kalman turns $G_k$ into a
    system.</p>
    <p><b>k-means</b> instead clusters each trajectory's own estimate of $G$.</p>
    <p><b>EM</b> climbs the likelihood from either start, and may stop at a local maximum.</p>"""


class MixturesPage(Page):
    """Several systems learned from short, unlabelled trajectories, by five methods."""

    study_type = MixturesStudy
    question = "Which system made which trajectory?"
    controls = {
        "The systems": ["separation", "noise", "components", "imbalance"],
        "Method": ["method", "against"],
        "The data": ["trajectories", "steps", "seed"],
    }
    pin_follows = ("against",)
    presets = {
        "Bring the systems close": {"separation": 0.25, "against": "separation"},
        "Drown them in noise": {"noise": 3, "against": "noise"},
        "A rare one fools k-means": {"imbalance": 30, "method": "k-means + EM"},
        "Four systems": {"view": "count", "components": 4, "trajectories": 3000},
        "Too little to go on": {"view": "count", "trajectories": 100, "noise": 5},
        "When one is rare": {"view": "methods", "imbalance": 30},
        "As the noise grows": {"view": "methods", "noise": 3, "against": "noise"},
    }

    def _build(self) -> dict[str, Parts]:
        return {
            "clusters": self._build_clusters(),
            "count": self._build_count(),
            "methods": self._build_comparison(),
        }

    def _build_clusters(self) -> Parts:
        self._own = Plot(
            "What each trajectory says alone",
            "Its estimate of CAB",
            "Its estimate of CA²B",
            equation=r"y_t \approx D u_t + CB u_{t-1} + CAB u_{t-2} + \dots",
        )
        self._markov = Plot(
            "What each cluster says",
            "Lag",
            "Markov parameter",
            equation=r"G = (D, CB, CAB, CA^2B, \dots)",
            x_whole=True,
            y_range=(_MARKOV_LIMITS[0] - 0.1, _MARKOV_LIMITS[1] + 0.1),
        )
        self._outputs = Plot(
            "A few trajectories from each cluster",
            "Step, t",
            "Cluster",
            equation=r"p(y \mid u) = \textstyle\sum_k w_k \, p(y \mid u, \text{system} \; k)",
            y_whole=True,
        )
        self._poles = pole_plot("Poles")
        self._poles.points("true", GREY, size=18, fill=0.15)
        for name, (color, marker) in _CLUSTERS.items():
            self._outputs.lines(name, color, alpha=0.9)
            self._own.points(name, color, marker=marker, size=5.5, fill=0.3)
            bounded_line(self._markov, name, color)
            self._poles.points(name, color, marker=marker, size=7)
        self._own.points("in the wrong cluster", RED, marker="x", size=10)
        self._markov.points("true", GREY, fill=0.15)
        self._doubts = doubts()
        plots = self._own, self._markov, self._outputs, self._poles
        return [self._doubts, *plots, Fold("How the methods work", prose(_METHODS_IN_WORDS))]

    def _build_count(self) -> Parts:
        self._spectrum = Plot(
            "Moment spectrum",
            "Eigenvalue, largest first",
            "Variance across systems",
            equation=r"\text{Cov} \, G = \textstyle\sum_k w_k (G_k - \bar G)(G_k - \bar G)^\top",
            x_whole=True,
            wide=True,
        )
        self._spectrum.bars("eigenvalue", INDIGO, width=0.6)
        self._spectrum.rule("what noise alone could reach", "y", dash=DASHED)
        why = r"""<p>The Markov parameters $G_k$ of $K$ systems are $K$ points, which span $K - 1$
            directions. So their covariance counts the systems before any is fitted.</p>"""
        return [self._spectrum, prose(why)]

    def _build_comparison(self) -> Parts:
        self._error = Plot(
            "Error: lower is better",
            "",
            "",
            equation=r"\text{the largest} \; \Vert \hat G_k - G_k \Vert / \Vert G_k \Vert",
            x_log=True,
            y_log=True,
        )
        self._accuracy = Plot("Accuracy: higher is better", "", "", x_log=True)
        for plot in (self._error, self._accuracy):
            plot.rule("present setting", "x")
            for method, style in _METHOD_STYLES.items():
                plot.line(method, **style)
        self._accuracy.points(_KNOWING, GREY, size=13, fill=0)
        self._table = Table(label="At the present setting", css_classes=["wide"])
        methods = Fold("How the methods work", prose(_METHODS_IN_WORDS))
        return [self._error, self._accuracy, self._table, methods]

    def _frames(self, study: MixturesStudy) -> Iterator[Frame]:
        # Each plot is filled by one frame, so that Cancel cannot leave two settings in it.
        reading = {self._reading: study.summary}
        if study.view == "clusters":
            yield {**reading, **self._clusters(study), self._doubts: study.doubts}
        elif study.view == "count":
            values, level = study.spectrum.values, study.spectrum.noise_level
            bars = np.arange(len(values)) + 1, values
            spectrum = {"eigenvalue": bars, "what noise alone could reach": ([level],)}
            yield {**reading, self._spectrum: spectrum}
        else:
            yield {**reading, self._table: _scores(study)}
            yield self._comparison(study)

    def _shown_controls(self) -> set[str]:
        unused = {"clusters": {"against"}, "count": {"against", "method"}, "methods": {"method"}}
        return self._widgets.keys() - unused[self.study.view]

    def _shown_results(self) -> Sequence[str]:
        return _RESULTS[self.study.view]

    def _clusters(self, study: MixturesStudy) -> Frame:
        fit, y = study.chosen_fit, study.data.y[..., 0]
        labels, own = fit.labels[:_MOST_POINTS], study.own_markov[:_MOST_POINTS, 2:4]
        plots = (self._outputs, self._own, self._markov, self._poles)
        frame: dict[Plot, Any] = {plot: dict.fromkeys(_CLUSTERS, ()) for plot in plots}
        frame[self._markov] |= dict.fromkeys(map(off_the_scale, _CLUSTERS), ())
        for k, (name, system) in enumerate(zip(_CLUSTERS, fit.systems, strict=False)):
            frame[self._outputs][name] = _lane(y, np.flatnonzero(fit.labels == k), k + 1)
            frame[self._own][name] = own[labels == k].T
            frame[self._markov] |= self._cluster_curve(name, system.markov(MARKOV_COUNT).ravel())
            frame[self._poles][name] = in_plane(system.poles())
        frame[self._own]["in the wrong cluster"] = own[labels != study.data.labels[: len(own)]].T
        markov = np.concatenate([system.markov(MARKOV_COUNT) for system in study.systems], None)
        frame[self._markov]["true"] = np.tile(_LAGS, study.components), markov
        frame[self._poles]["true"] = in_plane(np.ravel([each.poles() for each in study.systems]))
        return frame

    def _cluster_curve(self, name: str, markov: np.ndarray) -> PlotData:
        table = {self._markov.x_label: _LAGS, self._markov.y_label: markov}
        return bounded(name, Drawn((_LAGS, markov), table), *_MARKOV_LIMITS)

    def _comparison(self, study: MixturesStudy) -> Frame:
        sweep, axis = study.sweep, _AXES[study.against]
        present = {"present setting": ([getattr(study, study.against)],)}
        # An unstable estimate's error would flatten every other curve.
        errors = {
            name: Drawn(
                (sweep.values, 100 * np.minimum(each, LARGEST_ERROR)),
                {axis: sweep.values, "Error, %": 100 * each},
            )
            for name, each in sweep.error.items()
        }
        shares = sweep.accuracy | {_KNOWING: sweep.best_accuracy}
        accuracies = {name: (sweep.values, 100 * each) for name, each in shares.items()}
        return {
            Call(self._error.name_axes): (axis, f"Error, %, capped at {100 * LARGEST_ERROR:,}"),
            self._error: {**present, **errors},
            Call(self._accuracy.name_axes): (axis, "In the right cluster, %"),
            self._accuracy: {**present, **accuracies},
        }


def _lane(y: np.ndarray, members: np.ndarray, lane: int) -> Drawn:
    """The first few of a cluster's trajectories, shrunk to lie around its number."""
    shown, steps = members[:_CURVES_IN_A_CLUSTER], np.arange(y.shape[1])
    table = {
        "Trajectory": np.repeat(shown + 1, len(steps)),
        "Step, t": np.tile(steps, len(shown)),
        "Output, y": y[shown].ravel(),
    }
    return Drawn(([steps] * len(shown), lane + y[shown] / (6 * y.std())), table)


def _scores(study: MixturesStudy) -> list[tuple[Any, ...]]:
    rows = [
        (name, error_in_words(each.error), f"{each.accuracy:.1%}", each.iterations or "")
        for name, each in study.scores.items()
    ]
    header = ("Method", "Error", "Accuracy", "EM steps")
    return [header, *rows, (_KNOWING, "", f"{study.best_accuracy:.1%}", "")]
