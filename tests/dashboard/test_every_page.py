"""What must hold for each page, checked without a browser."""

import io
import random
from itertools import product
from unittest import TestCase
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import param
import pytest

from kalmanlab.errors import EXPECTED_ERRORS
from kalmanlab_dashboard import links
from kalmanlab_dashboard.pages import PAGES, page_class
from kalmanlab_dashboard.plots.bounded import off_the_scale
from kalmanlab_dashboard.plots.plot import Plot
from kalmanlab_dashboard.widgets.controls import stops

pytestmark = [
    pytest.mark.parametrize("name", PAGES),
    pytest.mark.filterwarnings("error::kalmanlab.DataWarning"),
]


def positions(parameter):
    if isinstance(parameter, param.Number):
        return stops(parameter)
    return [False, True] if isinstance(parameter, param.Boolean) else list(parameter.objects)


def numbers_and_choices(study):
    """The settings that a slider, menu or switch moves."""
    kinds = param.Number | param.Selector | param.Boolean
    return [
        name
        for name in study.settings()
        if isinstance(study.param[name], kinds)
        and not isinstance(study.param[name], param.ListSelector)
    ]


def scramble(study, rng):
    """Put each setting at an end of its range, or anywhere in it."""
    for name in numbers_and_choices(study):
        if name in study.settings():  # an earlier choice may have taken its meaning away
            options = positions(study.param[name])
            setattr(study, name, rng.choice([options[0], options[-1], *rng.choices(options, k=2)]))


def views(page):
    """For each view, its setting, and the settings that its controls move."""
    name = page._view_name
    for view in [{name: each} for each in page.study.param[name].objects] if name else [{}]:
        shown = type(page).__new__(type(page))
        vars(shown).update(vars(page), study=page.study_type(**view))
        controls = shown._shown_controls()
        every = [each for each in numbers_and_choices(shown.study) if each != name]
        yield view, [each for each in every if controls is None or each in controls]


def plots_of(page, study):
    """The plots in the study's view."""
    view = page._views[getattr(study, page._view_name) if len(page._views) > 1 else ""]
    return [plot for plot in view.walk() if isinstance(plot, Plot)]


def words(data):
    """All that a frame, and any frame inside it, shows outside its plots."""
    if isinstance(data, dict):
        labels = [key for key in data if isinstance(key, str)]
        data = (*labels, *(each for key, each in data.items() if not isinstance(key, Plot)))
    return " ".join(map(words, data)) if isinstance(data, tuple) else str(data)


def without_breaks(line, marks):
    """A line may break off only at a limit where it is marked as off the scale."""
    drawn = ~np.isnan(line)
    beside_a_break = drawn & (np.convolve(~drawn, [1, 1, 1])[1:-1] > 0)
    assert set(line[beside_a_break]) <= set(marks)
    return line[drawn]


def check(page, study):
    """Draw the study on the page: finite plots, or a message in words. Returns the message.

    A bug raises, or is logged if a section of the page catches it. Both fail, as does a warning.
    """
    with TestCase().assertNoLogs("kalmanlab_dashboard"):
        try:
            for frame in page._frames(study.snapshot()):
                for target, data in frame.items():
                    target.show(data)
                assert " nan" not in words(frame), study.settings()
        except EXPECTED_ERRORS as error:
            return str(error)
    for plot in plots_of(page, study):
        where = f"{plot.title}, at {study.settings()}"
        drawn = plot.data()
        assert drawn or not plot.visible, where
        for name, series in drawn.items():
            for key, column in series.items():
                values = np.concatenate(column) if isinstance(column, list) else column
                if key == "y" and (marks := drawn.get(off_the_scale(name))):
                    values = without_breaks(values, marks["y"])
                assert np.isfinite(values).all(), where
                log = plot.frame["x" if key in ("x", "from", "to") else "y"]["log"]
                assert not log or key == "value" or values.min() > 0, where
    return ""


def test_the_sweep_fails_on_a_shape_bug(name, monkeypatch):
    page = page_class(name)()
    # "Your data" has a fallback or a message for a failure of each of these.
    steps = {"step_summary": "file", "validation": "model", "bands": "model", "audit": "publish"}
    cases = {result: {"step": step} for result, step in steps.items()}
    for result, settings in (cases if name == "data" else {"summary": {}}).items():
        with monkeypatch.context() as patch:
            patch.setattr(page.study_type, result, property(lambda _: np.ones(2) + np.ones(3)))
            with pytest.raises((ValueError, AssertionError), match="could not be broadcast"):
                check(page, page.study_type(**settings))


def test_it_opens_on_an_answer_and_each_preset_gives_another(name):
    page = page_class(name)()
    readings = set()
    for settings in ({}, *page.presets.values()):
        assert check(page, page.study_type(**settings)) == ""
        readings.add(tuple(page._reading.paragraphs))
    assert len(readings) == len(page.presets) + 1 >= 3


def test_every_setting_has_a_control_and_a_description(name):
    page = page_class(name)()
    assert set(page._widgets) >= set(page.study.settings())
    for setting in page.study.settings():
        assert page.study.param[setting].doc, setting


def test_both_ends_of_every_range_give_finite_plots_or_a_message(name):
    """In two opposite corners of each view, which between them hold every end."""
    page = page_class(name)()
    for (view, settings), corner in product(views(page), (0, 1)):
        study, rng = page.study_type(**view), random.Random(0)
        for setting in filter(lambda each, study=study: each in study.settings(), settings):
            options = positions(study.param[setting])
            setattr(study, setting, options[-(corner ^ rng.getrandbits(1))])
        message = check(page, study)
        assert not message or len(message.split()) > 5


def test_each_end_and_each_choice_alone_gives_finite_plots_or_a_message(name):
    page = page_class(name)()
    for view, settings in views(page):
        for setting in settings:
            default, options = getattr(page.study, setting), positions(page.study.param[setting])
            ends = options if isinstance(default, str) else (options[0], options[-1])
            for value in filter(lambda end, default=default: end != default, ends):
                message = check(page, page.study_type(**view, **{setting: value}))
                assert not message or len(message.split()) > 5


def test_the_copied_code_of_each_view_and_preset_prints_its_sentence(name, capsys):
    page = page_class(name)()
    for settings in (*(view for view, _ in views(page)), *page.presets.values()):
        page._press(settings)
        exec(page._share.code, {})
        printed = capsys.readouterr().out
        assert page._reading.paragraphs[0] in printed, settings
        assert 0 < printed.count("\n") < 150, settings


def test_each_plot_has_a_title_of_its_own_and_its_numbers_as_a_table(name):
    page = page_class(name)()
    for view, _ in views(page):
        page.study.reset(**view)
        plots = page.plots_on_show()
        assert len({plot.title for plot in plots}) == len(plots)
        for plot in plots:
            table = pd.read_csv(io.StringIO(plot.csv()))
            assert len(table), plot.title
            assert not {"x", "y", "left", "right", "top", "bottom"} & set(table), plot.title


def test_a_pin_shows_its_own_setting_in_every_view_and_travels_in_the_link(name):
    page, queries = page_class(name)(), []
    page.report_link(queries.append)
    page._pin.button.click()
    for view, _ in views(page):
        page.study.reset(**view)
        for plot in page.plots_on_show():
            for series in plot.series:
                np.testing.assert_equal(series.pinned or series.data, series.data)
        assert page._pin._sentence.paragraphs == page._reading.paragraphs
    page._press(next(iter(page.presets.values())))
    received, complaints = page_class(name).from_link(links.from_query(queries[-1]))
    assert complaints == []
    assert received._pin.twin.study.settings() == page._pin.twin.study.settings()
    assert received.study.settings() == page.study.settings() != page._pin.twin.study.settings()


@pytest.mark.parametrize("seed", range(6))
def test_random_settings_give_finite_plots_or_a_message(name, seed):
    page = page_class(name)()
    study = page.study_type()
    scramble(study, random.Random(seed))
    message = check(page, study)
    assert not message or len(message.split()) > 5


@pytest.mark.parametrize("seed", range(5))
def test_a_link_carries_every_setting(name, seed):
    sent, received = page_class(name).study_type(), page_class(name).study_type()
    scramble(sent, random.Random(seed))
    assert links.apply_query(received, dict(parse_qsl(links.to_query(sent.settings())))) == []
    assert received.settings() == sent.settings()


@pytest.mark.parametrize(
    "text", ["", "nan", "inf", "-1e400", "1e99", "True", "9" * 300, "9" * 5000, "<b>"]
)
def test_a_bad_value_in_a_link_is_named_and_ignored(name, text):
    study = page_class(name).study_type()
    defaults = study.settings()
    complaints = links.apply_query(study, dict.fromkeys(defaults, text))
    assert [complaint.split()[2].split("=")[0] for complaint in complaints] == list(defaults)
    assert study.settings() == defaults
