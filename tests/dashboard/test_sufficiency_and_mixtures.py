"""Old links, downloads, pins, interruptions and copied code on Sufficiency and Mixtures."""

import asyncio
import io

import numpy as np
import pandas as pd
import pytest

from kalmanlab.errors import NumericalError
from kalmanlab.studies import MixturesStudy, SufficiencyStudy
from kalmanlab.studies.base import result
from kalmanlab_dashboard import MixturesPage, SufficiencyPage, links
from kalmanlab_dashboard.plots.plot import Plot

SMALL = {"components": 2, "trajectories": 100}
VIEWS = [
    *((SufficiencyPage, {"view": view}) for view in SufficiencyStudy.param.view.objects),
    *((MixturesPage, {"view": view, **SMALL}) for view in MixturesStudy.param.view.objects),
]
every_view = pytest.mark.parametrize(
    ("kind", "settings"), VIEWS, ids=[settings["view"] for _, settings in VIEWS]
)
# For each view, what takes the time in the others.
ELSEWHERE = {
    "factorisation": ("tilting", "original", "graph", "times"),
    "families": ("likelihoods", "original", "graph", "times"),
    "ising": ("observed", "graph", "times"),
    "cost": ("observed", "original", "estimates"),
    "clusters": ("scores", "sweep"),
    "count": ("chosen_fit", "scores", "sweep"),
    "methods": ("own_markov",),
}


@pytest.fixture(autouse=True)
def short_sweeps(monkeypatch):
    swept = {"trajectories": (60,), "noise": (0.02,)}
    monkeypatch.setattr("kalmanlab.studies.mixtures._SWEPT", swept)


def plot(page, title):
    return next(each for each in page.plots if each.title.startswith(title))


def downloaded(page, title):
    return dict(list(pd.read_csv(io.StringIO(plot(page, title).csv())).groupby("series")))


def pinned(figure):
    return {each.key: each.pinned for each in figure.series if each.pinned}


@pytest.mark.parametrize(
    ("changed", "title"),
    [
        ({}, "Two samples with one T"),
        ({"samples": "5"}, "Two samples with one T"),
        ({"graph_coupling": "0.7"}, "Error: which estimators reach the truth?"),
    ],
)
def test_a_link_from_before_the_views_opens_on_what_it_changed(changed, title):
    old = links.from_query("samples=70&coupling=0.1&field=0.2&spins=10&graph_coupling=0.4&seed=0")
    page, complaints = SufficiencyPage.from_link(old | changed)
    assert complaints == []
    assert page.plots_on_show()[0].title == title


def test_a_links_own_view_wins_and_no_control_on_show_leaves_it():
    for view in SufficiencyStudy.param.view.objects:
        sent = SufficiencyStudy(view=view, samples=5, spins=4, theta=1)
        page, _ = SufficiencyPage.from_link(links.from_query(links.to_query(sent.settings())))
        for name in page._shown_controls():
            page.study.update(**{name: SufficiencyStudy.param[name].default})
            assert page.study.view == view


def test_the_ising_downloads_hold_states_and_estimates_and_no_jitter():
    page = SufficiencyPage(SufficiencyStudy(view="ising"))
    study = page.study
    bars = downloaded(page, "Two samples")["original"]
    for *state, count in bars[["x₁", "x₂", "x₃", "Times seen"]].to_numpy():
        assert (study.original.x == state).all(axis=1).sum() == count
    spread = downloaded(page, "Over 200")["averaged"]
    assert list(spread) == ["series", "Experiment", "Mean of x₁x₂x₃"]
    assert spread.iloc[:, 2].to_numpy() == pytest.approx(study.estimates["averaged"])
    law = downloaded(page, "Over all")
    assert law["whatever J and h are"]["Probability"].sum() == pytest.approx(1, abs=1e-9)
    assert law["averaged"]["Probability"].isna().all()


def test_the_mixtures_downloads_hold_outputs_and_errors_that_are_not_clipped():
    page = MixturesPage(MixturesStudy(noise=10, **SMALL))
    for rows in downloaded(page, "A few trajectories").values():
        y = page.study.data.y[rows["Trajectory"] - 1, rows["Step, t"], 0]
        assert rows["Output, y"].to_numpy() == pytest.approx(y)
    page.study.view = "methods"
    errors, table = page.study.sweep.error, downloaded(page, "Error")
    assert np.max(list(errors.values())) > 10
    for method, each in errors.items():
        assert table[method]["Error, %"].to_numpy() == pytest.approx(100 * each)
        assert plot(page, "Error").data()[method]["y"].max() <= 1000


def test_a_pin_is_computed_against_the_setting_that_is_on_the_axis():
    page = MixturesPage(MixturesStudy(view="methods", **SMALL))
    page._pin.add(page.study)
    page.study.update(against="noise", seed=1)
    expected = MixturesStudy(against="noise", **SMALL).sweep
    for title, curves in (("Error", expected.error), ("Accuracy", expected.accuracy)):
        assert plot(page, title).x_label == "Noise"
        faint = pinned(plot(page, title))["tensor + EM"]
        assert faint["x"] == pytest.approx(expected.values)
        assert faint["y"] == pytest.approx(np.minimum(100 * curves["tensor + EM"], 1000))


@pytest.mark.parametrize("view", ["factorisation", "families"])
def test_a_pin_of_one_family_is_not_drawn_under_anothers_axes(view):
    page = SufficiencyPage(SufficiencyStudy(view=view))
    page._pin.add(page.study)
    page.study.theta = 1
    assert all(map(pinned, page.plots_on_show()))
    for page.study.family in ("Gaussians", "counts"):
        assert page.plots_on_show()
        assert not any(map(pinned, page.plots_on_show()))


@every_view
def test_each_plot_is_filled_whole_by_one_frame(kind, settings):
    """Work is only ever cut short between frames, so no plot can hold two settings."""
    page = kind(kind.study_type(**settings))
    frames = page._frames(page.study.snapshot())
    fills = [each for frame in frames for each in frame.items() if isinstance(each[0], Plot)]
    assert sorted(each.title for each, _ in fills) == sorted(p.title for p in page.plots_on_show())
    for figure, series in fills:
        assert set(series) == {each.key for each in figure._results()}


@pytest.mark.parametrize("message", ["Cancelled", "the fit broke down"])
def test_an_unfinished_fit_leaves_the_old_truth_with_the_old_fit_and_marks_all(
    message, monkeypatch
):
    def unfinished(*_args, progress, **_options):
        while message == "Cancelled":
            progress(0.5)
        raise NumericalError(message)

    async def move():
        page.study.separation = 0.35
        async with asyncio.timeout(60):
            while page._status.busy:
                if page._status.progress:
                    page._status.on_cancel()
                await asyncio.sleep(0.005)

    page = MixturesPage(MixturesStudy(**SMALL))
    plots, sentence = page.plots_on_show(), page._reading.paragraphs
    before = [each.csv() for each in plots]
    with monkeypatch.context() as patch:
        patch.setattr("kalmanlab.studies.mixtures.fit_mixture", unfinished)
        asyncio.run(move())
    assert message in page._status.error
    assert ([each.csv() for each in plots], page._reading.paragraphs) == (before, sentence)
    assert all(each.stale for each in (*plots, page._reading))


@every_view
def test_the_page_and_its_code_give_the_open_view_and_compute_no_other(
    kind, settings, monkeypatch, capsys
):
    for name in ELSEWHERE[settings["view"]]:
        refusal = result(lambda _, name=name: pytest.fail(f"{name} was computed"))
        monkeypatch.setattr(kind.study_type, name, refusal)
    page = kind(kind.study_type(seed=77, **settings))
    exec(page._code(), {})
    printed = capsys.readouterr().out
    assert page._reading.paragraphs[0] in printed
    assert all(f"{name}:" in printed for name in page._shown_results())


@pytest.mark.parametrize("family", SufficiencyStudy.param.family.objects)
@pytest.mark.parametrize("view", ["factorisation", "families"])
def test_each_family_draws_and_its_code_runs_in_every_corner(family, view, capsys):
    page = SufficiencyPage(SufficiencyStudy(view=view, family=family))
    for page.study.theta in SufficiencyStudy.param.theta.bounds:
        for page.study.observations in SufficiencyStudy.param.observations.bounds:
            assert page._status.error == ""
            series = [each for figure in page.plots_on_show() for each in figure.data().values()]
            assert all(np.isfinite(column).all() for each in series for column in each.values())
            exec(page._code(), {})
            assert page._reading.paragraphs[0] in capsys.readouterr().out


def test_a_failed_clusters_curve_is_marked_where_it_leaves_the_plot():
    page = MixturesPage()
    page.study.update(noise=10, method="tensor alone")
    drawn, (low, high) = page._markov.data(), page._markov.y_range
    for k, system in enumerate(page.study.chosen_fit.systems, 1):
        true, line = system.markov(10).ravel(), drawn[f"cluster {k}"]["y"]
        marked = drawn.get(f"cluster {k}, off the scale", {"x": []})["x"]
        assert low < np.nanmin(line) <= np.nanmax(line) < high
        np.testing.assert_array_equal(marked, np.flatnonzero(line != true))
    assert any("off the scale" in name for name in drawn)
    page.study.reset()
    assert not any("off the scale" in name for name in page._markov.data())
