import asyncio
import base64
import io
import logging
import os
import re
import socket
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from panel.io.server import get_server

import kalmanlab as kl
from driver import SOURCES
from kalmanlab.errors import InputError
from kalmanlab.storage import to_json
from kalmanlab.studies import DataStudy
from kalmanlab.studies.data import analysis, attacks, privacy, protection
from kalmanlab.studies.data.steps import STEPS
from kalmanlab_dashboard import DataPage, links, visits
from kalmanlab_dashboard.pages.data import files
from kalmanlab_dashboard.pages.data.reading import Reading
from kalmanlab_dashboard.pages.data.release import ReleaseStep
from kalmanlab_dashboard.widgets import Download, Table, Text
from socket_visitor import SocketVisitor
from support import ROOT, overconfident

ROOM = kl.example_table(days=3, seed=1)
NARROW = ROOM[["time", "temperature", "light", "occupancy"]]  # which is quicker to audit


def on_show(page, kind):
    return [each for each in page.view.walk(visible_only=True) if isinstance(each, kind)]


def errors(page):
    return [
        text for each in on_show(page, Text) if each.kind == "error" for text in each.paragraphs
    ]


def shown(page):
    return {plot.title for plot in page.plots_on_show()}


def words(page):
    """Every paragraph and table cell that is on show."""
    rows = [" | ".join(row) for table in on_show(page, Table) for row in table.rows]
    return "\n".join([*(text for each in on_show(page, Text) for text in each.paragraphs), *rows])


def each_step(page):
    for page.study.step in STEPS.values():
        yield page.study.step


def draw_until(page, section, **settings):
    """Change settings, and stop the work after this section, as Cancel does."""
    frames = page._live._frames

    def cut_short(study):
        for frame in frames(study):
            yield frame
            if section in frame:
                raise InputError("Stopped")

    page._live._frames = cut_short
    page.study.param.update(**settings)
    page._live._frames = frames


def numbers(plot, series):
    table = pd.read_csv(io.StringIO(plot.csv()))
    return table[table.series == series].drop(columns="series").dropna(axis=1, how="all")


def upload(page, name, table):
    contents = table if isinstance(table, bytes) else kl.table_to_csv(table)
    page._files._answer(Reading(name, contents))


def enter(entry, text):
    entry._handle_msg({"text": text})


@pytest.fixture
def no_rivals(monkeypatch):
    """They take about half of an audit."""
    monkeypatch.setattr(ReleaseStep, "_contest", lambda *_: None)


def press(buttons, answer):
    buttons._handle_msg({"answer": answer})


@pytest.fixture
def searches(monkeypatch):
    monkeypatch.setattr(protection, "fit_table", spy := Mock(wraps=protection.fit_table))
    return spy


@pytest.fixture(scope="module")
def searched():
    """Its copies need no search of their own."""
    study = DataStudy(table=NARROW)
    _ = study.verdict
    return study


def opened(study, **settings):
    study = study.copy()
    study.update(**settings)
    return DataPage(study)


def test_an_error_in_one_step_leaves_the_others(searched, no_rivals):
    page = opened(searched, roles={"temperature": "output"}, step="publish")
    assert errors(page) == ["A release needs a column with the role Publish. Choose one."]
    assert (shown(page), page._reading.paragraphs) == (set(), ["There is no release yet."])
    page.study.step = "model"
    assert "Poles" in shown(page)

    page.study.param.update(roles=None, lags=1, order=30)
    assert ["order is 30" in text for text in errors(page)] == [True]
    assert (shown(page), page._reading.paragraphs) == (set(), ["There is no tested model yet."])
    page.study.step = "publish"
    assert "What privacy costs" in shown(page)


def test_reset_and_presets_keep_the_upload_and_no_link_holds_it():
    page, queries = DataPage(DataStudy(example="drive", step="columns")), []
    page.report_link(queries.append)
    assert not page._share.leaves_out
    upload(page, "mine.csv", ROOM[["heater", "temperature", "co2"]])
    assert page._share.leaves_out
    assert page.study.step == "file"
    page.study.assign({"co2": "unused"})
    page.study.update(order=2, step="model")
    assert queries[-1] == ""
    mine = page._reading.paragraphs

    page._press(page.presets["Model a motor drive"])
    assert (page.study.table, page.holds_upload()) == (None, True)
    assert "example=drive" in queries[-1]
    assert page._files.sources.visible
    press(page._files.sources, "Yours: mine.csv")
    assert page._reading.paragraphs == mine

    page._reset()
    assert (page.study.order, page.study.outputs, page.study.step) == (0, ["temperature"], "model")
    upload(page, "next week.csv", ROOM[["heater", "temperature", "co2"]][::-1])
    assert (page.study.outputs, page.study.step) == (["temperature"], "file")


def test_a_failed_reading_is_shown_on_the_step_that_has_its_button(page):
    upload(page, "mine.csv", lag())
    mine, page.study.step = page.study.table, "columns"
    upload(page, "empty.csv", b"")
    assert "The file is empty" in page._files.upload.complaint
    assert page._files.upload in on_show(page, object)
    page.study.step = "columns"
    upload(page, "dates.csv", b"time,y\n01/02/2025 00:00,1\n01/02/2025 00:05,2\n")
    assert page._files.question.answers
    assert page._files.question in on_show(page, object)
    assert page.study.table is mine


def lag(rows=300):
    run = kl.simulate(kl.System(A=0.8, B=1, C=1, Q=1e-4, R=1e-3), rows, seed=0)
    return pd.DataFrame({"time": 10.0 * np.arange(rows), "u": run.u[:, 0], "y": run.y[:, 0]})


@pytest.fixture
def page():
    return DataPage(DataStudy(example="drive"))


def assert_the_script_reads_the_same_table(page, contents, folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / page.study.table.attrs["file"]).write_bytes(contents)
    exec(page.study.script(), names := {})
    pd.testing.assert_frame_equal(names["table"], page.study.table)
    assert names["fit"].system == page.study.fit.system


def test_the_table_is_shown_before_anything_is_fitted(page, monkeypatch):
    monkeypatch.delattr(analysis, "identify")
    page.study.table = lag()
    assert [row[0] for row in page._steps["file"].head.rows[:3]] == ["time", "0", "10"]


@pytest.mark.parametrize(
    ("step", "fits"), [("file", 0), ("columns", 0), ("model", 1), ("responses", 1)]
)
def test_a_step_and_its_copied_code_compute_nothing_of_later_ones(
    step, fits, searches, monkeypatch, capsys
):
    monkeypatch.setattr(analysis, "identify", identify := Mock(wraps=analysis.identify))
    monkeypatch.setattr(kl, "read_table", lambda _name: NARROW.copy())
    page = DataPage(DataStudy(table=NARROW, step=step))
    exec(page._share.code, {})
    assert (identify.call_count, searches.call_count, errors(page)) == (2 * fits, 0, [])
    assert page._reading.paragraphs[0] in capsys.readouterr().out


def test_the_buttons_at_the_foot_of_the_steps_lead_to_the_downloads(searched, no_rivals):
    for way in (["columns", "model", "responses"], ["columns", "publish"]):
        page, sentences = opened(searched), set()
        for step in [*way, "downloads"]:
            sentences.add(page._reading.paragraphs[0])
            (onward,) = [each for each in on_show(page, object) if "onward" in each.css_classes]
            press(onward, next(answer for answer in onward.answers if step in answer))
            assert page.study.step == step
        assert len(sentences) == len(way) + 1


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ({"hide": 0.5}, "publish"),
        ({"example": "drive", "order": 2}, "model"),
        ({"example": "drive", "hide": 0.5, "dead_time": 3}, "model"),
        ({"train_to": 70}, "model"),
        ({"example_roles": 411125}, "columns"),
    ],
)
def test_a_link_without_a_step_opens_on_one_that_shows_its_settings(settings, step, monkeypatch):
    monkeypatch.setattr(DataPage, "_frames", lambda *_: iter(()))
    every = {name: value for name, value in DataStudy().settings().items() if name != "step"}
    for written in (settings, every | settings):  # by hand, and by Copy link
        page, complaints = DataPage.from_link(links.from_query(links.to_query(written)))
        assert (page.study.step, complaints) == (step, [])
        assert settings.items() <= page.study.settings().items()
        assert page._widgets[[*settings][-1]].visible
    assert DataPage.from_link({})[0].study.step == "file"


def test_a_sheet_its_header_and_its_codes_are_chosen_and_repeated(page, tmp_path, monkeypatch):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        pd.DataFrame({"About": ["A test of the rig"]}).to_excel(
            book, sheet_name="Cover", index=False
        )
        lag(100).to_excel(book, sheet_name="Monday", index=False)
        coded = lag().assign(y=lambda table: table.y.mask(table.index == 7, -9999))
        coded.to_excel(book, sheet_name="Tuesday", index=False)
    upload(page, "rig.xlsx", file.getvalue())
    controls, files = page._files.reading, page._files
    assert (len(page.study.table), controls.sheets.pressed) == (100, 1)

    monday = page.study.table
    press(controls.sheets, "Sheet Cover")
    assert files.upload.complaint.startswith("rig.xlsx stays as it was. ")
    enter(controls.header, "first")
    assert "expected its number, counted from 1" in files.upload.complaint
    upload(page, "empty.csv", b"")
    assert (page.study.table is monday, controls.sheets.pressed) == (True, 1)

    press(controls.sheets, "Sheet Tuesday")
    enter(controls.header, "2")
    assert (len(page.study.table), controls.header.text) == (299, "2")
    enter(controls.header, "1")
    press(controls.remedies, "Read -9999 as missing, as in y")
    assert (page.study.table.y.isna().sum(), controls.missing.text) == (1, "-9999")
    enter(controls.missing, "-9999; ---; inf")
    assert page.study.table.attrs["options"]["missing"] == [-9999, "---", "inf"]
    assert_the_script_reads_the_same_table(page, file.getvalue(), tmp_path, monkeypatch)

    press(files.sources, "Remove yours")
    assert (files._own, controls.header.visible) == ([], False)


def test_a_workbook_whose_first_table_is_refused_offers_its_other_sheets(page):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        noise(20, 201).to_excel(book, sheet_name="Wide", index=False)
        lag().to_excel(book, sheet_name="Log", index=False)
    upload(page, "rig.xlsx", file.getvalue())
    assert page.study.table is None
    press(page._files.question, "Sheet Log")
    assert list(page.study.table) == ["time", "u", "y"]


def test_newest_first_is_reversed_in_one_click(page, tmp_path, monkeypatch):
    upload(page, "log.csv", contents := kl.table_to_csv(lag()[::-1]))
    (error,) = errors(page)
    assert error.endswith("not the newest. Reverse the rows.")
    page.study.step = "model"
    assert (errors(page), shown(page)) == ([error], set())
    press(page._files.reading.remedies, "Reverse the rows")
    assert page.study.validation.simulation_fit[0] > 90
    assert_the_script_reads_the_same_table(page, contents, tmp_path, monkeypatch)


def test_readings_are_widened_and_resampled_and_that_can_be_undone(page, tmp_path, monkeypatch):
    readings = lag().melt("time", var_name="sensor").sort_values("time", kind="stable")
    upload(page, "log.csv", contents := kl.table_to_csv(readings))
    controls = page._files.reading
    assert ["one row for each reading" in text for text in errors(page)] == [True]
    press(controls.remedies, "Make a column for each name in 'sensor'")
    np.testing.assert_allclose(page.study.table, lag())
    for step in (30, 20):  # Each starts from the file's own rows.
        enter(controls.step, str(step))
    np.testing.assert_allclose(page.study.table, lag()[::2])
    assert_the_script_reads_the_same_table(page, contents, tmp_path, monkeypatch)
    enter(controls.step, "-1")
    assert (len(page.study.table), controls.step.text) == (150, "20")
    press(controls.remedies, "Undo the reshaping")
    assert len(page.study.table) == 600


def test_the_step_and_bode_plots_show_the_plant_in_the_files_units():
    table = lag(2000)
    table.attrs["units"] = {"time": "min", "u": "$$x$$", "y": "K"}
    page = DataPage(DataStudy(table=table, other_order=2, step="responses"))
    plots = page._steps["responses"].plots
    step, magnitude, phase = (plot.data() for plot in plots.values())
    true = 5 - 5 * 0.8 ** (step["model"]["x"] / 10)
    for name in ("model", "other order"):
        np.testing.assert_allclose(step[name]["y"], true, atol=0.05)
    band = step["95% band"]
    assert (band["low"] <= step["model"]["y"]).all()
    assert 0 < band["high"][-1] - band["low"][-1] < 0.2
    for name in ("model", "straight from the data"):
        true = 1 / (np.exp(10j * magnitude[name]["x"]) - 0.8)
        assert np.median(np.abs(magnitude[name]["y"] - 20 * np.log10(np.abs(true)))) < 0.3
        assert np.median(np.abs(phase[name]["y"] - np.degrees(np.unwrap(np.angle(true))))) < 2
    assert plots["phase"].x_label == "Frequency, rad per min"
    gain, settling = map(float, re.findall(r"([\d.]+) (?:K|min)\b", page._reading.paragraphs[0]))
    assert gain == pytest.approx(5, abs=0.05)
    assert settling == pytest.approx(10 * np.log(0.02) / np.log(0.8), abs=10)
    page.study.step = "model"
    held_out = page._steps["model"].held_out
    assert held_out.data()["measured"]["x"][0] == 10_000
    assert [held_out.x_label, held_out.y_label] == ["Time, min", "Value, K"]


def test_every_axis_counts_time_and_every_equation_is_typeset(searched, no_rivals):
    page = opened(searched)
    plots = {plot for _ in each_step(page) for plot in page.plots_on_show()}
    assert plots == set(page.plots)
    for plot in plots:
        assert not re.search(r"(?i)\brow", plot.x_label), plot.title
        assert "\\" not in plot.equation, plot.title
    page.study.step = "model"
    lags = page._steps["model"]._whiteness
    assert (lags.x_label, lags.data()["correlation"]["x"][0]) == ("Lag, min", 5)


def test_a_csv_holds_the_data_and_says_if_it_is_thinned():
    table = lag(5000)
    page = DataPage(DataStudy(table=table, step="columns"))
    lane = numbers(page._steps["columns"].lanes, "Output").set_index("Time")
    thinned = lane["Value (thinned: the lowest and highest of every 5 rows)"]
    np.testing.assert_allclose(thinned, table.set_index("time").y[thinned.index])
    assert set(lane.Column) == {"y"}
    page.study.step = "model"
    measured = numbers(page._steps["model"].held_out, "measured")
    np.testing.assert_allclose(measured, table[["time", "y"]][2500:])


def test_a_csv_has_the_values_that_a_plot_cuts_off():
    page = DataPage(DataStudy(table=noise(300, 2), order=1, step="responses"))
    plot, true = page._steps["responses"].plots["phase"], page.study.curves_with_bands.phase
    band, drawn = numbers(plot, "95% band"), plot.data()["95% band"]
    np.testing.assert_allclose(band.high, true.upper[:, 0, 0])
    assert (drawn["high"] - drawn["low"] < band.high - band.low - 1).any()

    table = lag().assign(y=lambda table: table.u.shift(fill_value=0).ewm(alpha=0.2).mean())
    study = DataStudy(table=table[100:], step="model")
    spectrum, fit = DataPage(study)._steps["model"].spectrum, study.fit
    every = pd.concat(numbers(spectrum, name) for name in ("kept", "left out"))
    np.testing.assert_allclose(every["Signal ÷ noise"], fit.singular_values[: len(every)])
    assert spectrum.data()["left out"]["y"].min() > every["Signal ÷ noise"].min()


def test_a_new_order_is_drawn_before_its_refinement_and_the_rest_is_marked_stale():
    page = DataPage(DataStudy(example="drive", other_order=1, step="model"))
    step = page._steps["model"]
    draw_until(page, step.order, order=2)
    assert len(step.poles.data()["model"]["x"]) == 2
    assert set(step.poles.data()) == {"model", "unit circle"}
    assert page.plots_on_show() == [step.spectrum, step.poles]
    assert all(each.stale for each in (step.held_out, step.fits, page._reading))


def test_a_new_orders_curves_are_drawn_before_its_refinement_and_say_so():
    page = DataPage(DataStudy(example="drive", step="model"))
    step, study = page._steps["model"], page.study
    draw_until(page, step.draft_test, order=1)
    drawn = numbers(step.held_out, "simulated, before refinement").iloc[:, -1]
    np.testing.assert_allclose(drawn, study.draft_validation.simulated[:, 0])
    page._live.refresh()
    drawn = numbers(step.held_out, "simulated").iloc[:, -1]
    np.testing.assert_allclose(drawn, study.validation.simulated[:, 0])


def test_a_model_that_diverges_does_not_flatten_the_measured_curve():
    wild = kl.System(A=np.diag([1.1, -1.1]), B=[50, 50], C=[1, 1], dt=10)
    page = DataPage(DataStudy(table=lag(), saved=wild, step="model"))
    plot, true = page._steps["model"].held_out, page.study.other_validation.simulated[:, 0]
    drawn = {name: each["y"] for name, each in plot.data().items()}
    every, span = np.concatenate([*drawn.values()]), np.ptp(drawn["measured"])
    assert np.nanmax(every) - np.nanmin(every) < 3.001 * span < np.ptp(true)
    assert [name for name in drawn if "scale" in name] == ["other model, off the scale"]
    np.testing.assert_allclose(numbers(plot, "other model").iloc[:, -1], true)


def test_other_held_out_rows_are_drawn_before_any_fit(monkeypatch):
    page = DataPage(DataStudy(table=lag(), step="model"))
    step = page._steps["model"]
    monkeypatch.delattr(analysis, "identify")
    draw_until(page, step.rows, train_to=70)
    assert page.plots_on_show() == [step.held_out]
    assert {name: each["x"][0] for name, each in step.held_out.data().items()} == {"measured": 2100}


@pytest.mark.parametrize(
    ("step", "change"),
    [
        ("columns", {"train_to": 70}),
        ("model", {"train_to": 70}),
        ("model", {"order": 30, "lags": 1}),
        ("responses", {"order": 3}),
        ("publish", {"hide": 0.5}),
        ("downloads", {"hide": 0.5}),
    ],
)
def test_wherever_work_is_stopped_what_is_not_marked_stale_is_of_the_new_settings(
    step, change, searched
):
    if step in ("publish", "downloads"):
        page = opened(searched, step=step)
    else:
        page = DataPage(DataStudy(table=lag(), other_order=2, step=step))

    def current():
        fresh = [each for each in on_show(page, Text | Table) if not each.stale]
        words = {each: each.rows if isinstance(each, Table) else each.paragraphs for each in fresh}
        # The model before its refinement, and the promise before its audit, say what they are.
        plots = [plot for plot in page.plots_on_show() if "before refinement" not in plot.csv()]
        series = {each: each.data for plot in plots for each in plot.series if each.filled}
        return {k: v for k, v in words.items() if "Not audited" not in str(v)} | series

    before, moments = current(), []
    page._live.on_drawn = lambda: moments.append(current())
    page.study.param.update(**change)
    final = moments[-1]
    assert str(before) != str(final)
    for moment in moments:
        for part, contents in moment.items():
            np.testing.assert_equal(contents, final[part])


def load(page, contents):
    page._files._read_saved("policy.json", contents)()


def test_the_page_gives_the_promise_the_clock_plain_units_and_rivals():
    page = DataPage(DataStudy(step="publish"))
    text, policy, audit = words(page), page.study.policy, page.study.audit
    exposure, (low, high) = audit.private["occupancy"], policy.private_range["occupancy"]
    for expected in [
        f"Attack on occupancy | {exposure.promised:.2f} ({low:.2f} to {high:.2f})",
        f"The release | {audit.worst:.2f} ({min(audit.draws):.2f} to {max(audit.draws):.2f}) | "
        f"{exposure.release.right:.0%} right",
        f"Nothing, and guesses | 0.00 | {exposure.release.right_by_guessing:.0%} right",
        f"The clock | {exposure.clock_alone:.2f}",
        f"The clock and the release | {exposure.with_clock:.2f}",
        f"{audit.public['temperature'].errors.rms:.2g} °C",
        *("Hourly means", "Daily means", "White noise", "neighbouring tables"),
        *policy.warnings,
    ]:
        assert expected in text
    plot = page._steps["publish"].tradeoff.data()
    assert (plot["target"]["x"], plot["measured"]["x"]) == ([0.2], [audit.worst])
    assert list(plot["its draws"]["x"]) == sorted(audit.draws)
    assert (plot["its range"]["x"].min(), plot["its range"]["x"].max()) == (low, high)


@pytest.mark.parametrize("private", [["occupancy"], ["occupancy", "light"]])
def test_the_attacks_stand_once_and_on_several_secrets_below_the_plot(no_rivals, private):
    log = kl.example_table(days=6)
    policy = kl.protect_table(
        log[:800], sensors="temperature", public="temperature", private=private, hide=0.5
    )
    page = opened(DataStudy(table=log, saved=policy), step="publish")
    (table,) = [each for each in on_show(page, Table) if each.rows and "Audit" in each.label]
    assert ("wide" in table.css_classes) == (len(private) > 1)
    assert sum(row[0].endswith("The release") for row in table.rows) == len(private)


def test_the_promise_is_drawn_before_the_audit_and_the_last_audit_is_marked_stale(
    searched, no_rivals
):
    page = opened(searched, step="publish")
    step = page._steps["publish"]
    draw_until(page, step.trial, hide=0.4)
    assert page._reading.paragraphs[0].startswith("Not audited: the policy promises")
    assert "at most 0.60" in words(page)
    assert "measured" not in step.tradeoff.data()
    assert step.attacks.stale
    assert page.plots_on_show() == [step.tradeoff, step.preview]


def test_no_release_can_be_taken_before_its_verdict_is_on_show(searched):
    page = opened(searched, step="downloads")
    step, sent = page._steps["downloads"], []
    step.release._listeners.append(lambda _, message: sent.append(message))
    _, design, verdict, *_ = step.sections
    draw_until(page, design, hide=0.5)
    assert not {step.release, step.policy} & {*on_show(page, Download)}
    step.release._handle_msg("start")
    assert (sent, "read the audit" in step.release.complaint) == ([], True)

    draw_until(page, verdict, hide=0.52)
    assert re.search(r"target of 0.48 is (met|missed)", page._reading.paragraphs[0])
    step.release._handle_msg("start")
    assert len(kl.read_table(base64.b64decode(sent[0]["piece"]))) == len(NARROW)

    page.study.param.update(table=NARROW.drop(columns="occupancy"), saved=searched.policy)
    assert step.release in on_show(page, Download)
    assert "This release was not audited. An audit needs columns" in words(page)


def test_a_pin_of_ones_own_file_needs_no_second_search(searches, no_rivals):
    page = DataPage(DataStudy(table=NARROW, hide=0.5))
    page._pin.button.click()  # before any search
    page.study.update(hide=0.8, step="publish")
    target = next(each for each in page._steps["publish"].tradeoff.series if each.key == "target")
    assert (target.pinned["x"], target.data["x"]) == ([0.5], [0.2])
    assert "target of 0.50" in page._pin._sentence.paragraphs[0]
    page._pin.add(page.study)  # and after it
    page._pin._restore()
    assert (searches.call_count, errors(page)) == (1, [])


def test_a_copy_waits_for_the_search_in_hand_and_can_stop_waiting(searched, monkeypatch):
    started, may_end = threading.Event(), threading.Event()

    def search(*_, **__):
        started.set()
        may_end.wait()
        return searched.policy

    monkeypatch.setattr(protection, "fit_table", spy := Mock(wraps=search))
    study = DataStudy(table=NARROW)
    twin = study.copy()
    (first := threading.Thread(target=lambda: study.search)).start()
    started.wait()
    try:
        with pytest.raises(InterruptedError):
            _ = twin.snapshot(Mock(side_effect=InterruptedError)).search
    finally:
        may_end.set()
        first.join()
    assert (twin.search[0], spy.call_count) == (searched.policy, 1)


def test_a_pin_follows_the_shown_column_by_name_when_the_roles_change():
    table = ROOM[["heater", "temperature", "humidity", "co2"]]
    page = DataPage(DataStudy(table=table, step="model", order=2))
    page._pin.button.click()
    page.study.assign({"humidity": "unused"})
    page.study.shown_output = page.study.outputs.index("co2")
    pinned = page._pin.twin.study
    assert pinned.outputs[pinned.shown_output] == "co2"
    assert any(series.pinned for series in page._steps["model"].held_out.series)
    assert page._pin._note.paragraphs[0].startswith("Pinned: other roles.")


def test_the_trial_has_a_menu_of_several_public_columns_which_a_pin_follows_by_name():
    page = DataPage(DataStudy(table=ROOM, roles={"co2": "public"}, step="publish"))
    step = page._steps["publish"]
    assert step.shown.options == ["The column promised least", "temperature", "co2"]
    page._pin.button.click()
    page.study.assign({"humidity": "public"})
    step.shown.value = step.shown.options.index("co2")
    assert step.preview.title.startswith("A trial release of co2")
    assert step.shown.visible
    assert page._pin.twin.study.trial_column == "co2"
    assert any(series.pinned for series in step.preview.series)
    page.study.assign({"humidity": "output", "co2": "output"})
    assert (step.shown.options, page.study.trial_column) == ([], "temperature")


def test_a_pin_is_drawn_only_on_its_own_column_and_never_costs_the_visitor_a_file(page):
    page.study.step = "model"
    page._pin.button.click()
    page.study.order = 2
    assert page._pin._note.paragraphs == ["Pinned: Order = auto."]
    held_out = page._steps["model"].held_out
    assert any(series.pinned for series in held_out.series)
    page.study.assign({"motor speed": "unused"})
    page._pin.add(page.study)
    page.study.assign({"motor speed": "output"})
    assert held_out.y_label == page._pin.twin._steps["model"].held_out.y_label
    assert not any(series.pinned for series in held_out.series)

    upload(page, "first.csv", lag())
    page.study.update(order=1, train_to=70)
    assert "the example" in page._pin._note.paragraphs[0]
    page._pin._restore()
    assert page.study.table is None
    press(page._files.sources, "Yours: first.csv")
    assert (len(page.study.table), page.study.train_to) == (300, 70)

    page._pin.add(page.study)
    upload(page, "second.csv", noise(100, 2))
    page.study.assign({"c0": "unused"})
    page.study.step = "publish"
    page._pin._restore()
    press(page._files.sources, "Yours: second.csv")
    assert page.study.column_roles["c0"] == "unused"
    press(page._files.sources, "Remove yours")
    assert (page._pin.twin, page.holds_upload()) == (None, False)
    page.close()  # with no event loop


@pytest.mark.parametrize(
    "settings",
    [{"other_order": 2}, {"order": 30, "lags": 1}, {"train_from": 90}, {"roles": {"u": "unused"}}],
)
def test_the_copied_code_runs_in_every_step_and_writes_nothing(
    settings, page, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it's.csv").write_bytes(contents := kl.table_to_csv(lag()[::-1]))
    upload(page, "it's.csv", contents)
    press(page._files.reading.remedies, "Reverse the rows")
    page.study.update(**settings)
    for step in each_step(page):
        exec(page._share.code, {})
        printed = capsys.readouterr().out
        assert page._reading.paragraphs[0].removeprefix("it's.csv") in printed
        if step == "model":
            assert (errors(page) or [str(page.study.validation)])[0].rstrip(".")[:40] in printed
    assert [path.name for path in tmp_path.iterdir()] == ["it's.csv"]


def test_a_saved_policys_roles_are_shown_and_locked_until_a_new_design_is_chosen():
    policy = DataStudy().policy
    later = ROOM.assign(temperature=ROOM.temperature.mask(ROOM.index == 700, -9999)).drop(
        columns="occupancy"
    )
    page = DataPage(DataStudy(table=later, roles={"temperature": "output", "light": "input"}))
    load(page, to_json(policy))
    assert page.study.step == "publish"
    assert "'temperature' is far outside its training range in row 701" in words(page)
    assert page._steps["publish"].preview.data()["true"]["y"].min() > 0
    page.study.step, menus = "columns", page._steps["columns"].roles
    roles = dict(zip(menus.columns, menus.chosen, strict=True))
    assert (roles["temperature"], roles["light"], menus.locked) == ("public", "output", True)
    menus._handle_msg({"places": [0], "role": "private"})
    assert page.study.column_roles == roles

    press(page._steps["columns"].unlock, "Design a new policy, with other roles")
    assert (page.study.saved, menus.locked, page.study.column_roles) == (None, False, roles)


def test_a_column_marked_hide_stays_so_in_a_new_design_and_in_the_next_file(searched, no_rivals):
    page = DataPage(DataStudy())
    upload(page, "first.csv", NARROW)
    page.study.assign({"temperature": "private sensor", "light": "public"})
    chosen, page.study.hide = page.study.column_roles, 0.96
    upload(page, "unrelated.csv", lag())
    upload(page, "wider.csv", ROOM)
    assert page.study.hide == 0.96
    assert {n: role for n, role in page.study.column_roles.items() if role != "unused"} == chosen
    press(page._files.sources, "Office example")
    upload(page, "narrower.csv", NARROW.drop(columns="light"))
    assert page.study.column_roles["temperature"] == "private sensor"

    upload(page, "first.csv", NARROW)
    load(page, to_json(searched.policy))
    assert "kl.load('policy.json')" in page.study.script()
    assert page.study.column_roles["temperature"] == "public"
    page._files.design_anew()
    assert page.study.column_roles["temperature"] == "private sensor"


def test_a_hidden_column_is_not_published_as_the_next_files_time():
    log = NARROW.assign(run_time=(5 + 0.4 * NARROW.occupancy).cumsum())
    page = DataPage(DataStudy())
    upload(page, "first.csv", log)
    page.study.assign({"run_time": "private"})
    upload(page, "second.csv", log.drop(columns="time"))
    assert page.study.sampling["time"] == "run_time"
    assert list(kl.read_table(page.study.released_csv())) == ["temperature"]
    assert "run_time" in page.study.policy.private
    for page.study.step in ("columns", "model"):
        assert errors(page) == []


@pytest.mark.parametrize("absent", [[], ["co2"], ["temperature"]])
def test_what_a_saved_policy_hid_stays_hidden_without_it(absent):
    roles = {"sensors": ["temperature", "co2"], "public": "co2", "private": "temperature"}
    page = DataPage(DataStudy(saved=kl.fit_table(ROOM[:400], **roles)))
    upload(page, "first.csv", ROOM.drop(columns=absent))
    press(page._files.unload, "Stop using the saved policy")
    assert page.study.column_roles.get("temperature") in ("private sensor", None)
    upload(page, "second.csv", NARROW)
    assert (page.study.saved, page.study.column_roles["temperature"]) == (None, "private sensor")


def test_inputs_that_tell_too_much_are_named_and_a_button_lowers_the_share(no_rivals):
    page = DataPage(DataStudy(table=NARROW, roles={"light": "input"}, step="publish"))
    (error,) = errors(page)
    assert re.fullmatch("The share to hide is 0.8, .*'occupancy'.*'light'.*role Output.", error)
    button = page._steps["publish"].hide_less
    press(button, *button.answers)
    assert (errors(page), button.visible) == ([], False)
    assert "The inputs alone | 0." in words(page)


def test_tightening_that_fails_is_a_warning_with_nothing_to_undo(searched, no_rivals):
    page = opened(searched, hide=1, tighten=True, step="publish")
    assert page._steps["publish"].tighten.answers == []
    failed = replace(page.study.tightening, met=False, message="No useful release")
    study = Mock(verdict=failed.audit, tightening=failed, saved_policy=None, hide=1, target=0)
    assert attacks.cautions(study)[0] == failed.message
    assert failed.message not in privacy.about_the_target(study)


def test_a_curve_breaks_at_a_gap_and_gaps_that_would_fill_the_plot_are_closed():
    table = ROOM[["time", "temperature"]].copy()
    table.loc[500:560, "temperature"] = np.nan
    table.loc[table.index % 7 == 0, "temperature"] = np.nan
    for days, label, breaks in ((1, "Time, days", 2), (30, "Row", 1)):
        late = table.assign(time=table.time + pd.to_timedelta(days * (table.index > 700), "D"))
        plot = DataPage(DataStudy(table=late, step="model"))._steps["model"].held_out
        assert plot.x_label.startswith(label)
        assert np.isnan(plot.data()["measured"]["y"]).sum() == breaks


def test_advice_to_tighten_has_its_button_and_the_target_stays(searched, no_rivals):
    saved = overconfident(searched.policy)
    page = DataPage(DataStudy(table=NARROW, saved=saved, hide=0.7, step="downloads"))
    for page.study.step in ("downloads", "publish"):
        warnings = [each.paragraphs for each in on_show(page, Text) if each.kind == "warning"]
        assert re.search("is missed.*Tighten the design", str(warnings))
    press(page._steps["publish"].tighten, "Tighten until the audit passes")
    assert "The target of 0.30 is met" in words(page)
    assert page._steps["publish"].tradeoff.data()["target"]["x"] == [0.3]
    assert page._steps["publish"].tighten.answers == ["Undo the tightening"]


def test_a_policy_in_format_1_is_offered_a_new_design_and_no_slider(no_rivals):
    old = ROOT / "tests" / "cases" / "saved-v1"
    table, saved = kl.read_table(old / "log.csv"), kl.load(old / "policy.json")
    page = DataPage(DataStudy(table=table, saved=saved, step="publish"))
    assert "saved in format 1" in words(page)
    assert "Tighten the design" not in words(page)
    assert page._steps["publish"].tighten.answers == ["Design a new policy with these roles"]
    assert not page._widgets["hide"].visible


def test_the_server_loads_every_package_that_the_page_needs_before_a_visitor_does():
    code = """if True:
        import sys, kalmanlab as kl
        from kalmanlab_dashboard import DataPage, server
        server._load_libraries()
        loaded = set(sys.modules)
        page = DataPage(DataPage.study_type(table=kl.example_table(days=2)[["co2", "occupancy"]]))
        for page.study.step in page.study.param.step.objects: pass
        print(*(m for m in set(sys.modules) - loaded if m.startswith(("sklearn", "scipy"))))
    """
    run = partial(subprocess.run, capture_output=True, text=True, check=True)
    assert (
        run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": SOURCES}).stdout == "\n"
    )


def noise(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("c")


ODD_TABLES = {
    "one row": noise(1, 2),
    "ten rows": noise(10, 2),
    "one column": noise(300, 1),
    "200 columns": noise(400, 200),
    "constant": noise(300, 2) * 0,
    "huge": noise(300, 2) * 1e150,
    "only time": pd.DataFrame({"time": np.arange(50.0)}),
    "empty when held out": noise(140, 2).reindex(range(300)),
    "constant when held out": noise(140, 2).reindex(range(300), fill_value=1.0),
    "gaps": NARROW.assign(light=ROOM.light.mask(ROOM.index % 100 > 20)),
    "nobody comes": NARROW.assign(occupancy=ROOM.occupancy * (ROOM.index > 500)),
}


@pytest.mark.parametrize("name", ODD_TABLES)
def test_an_odd_table_gives_finite_plots_or_words(name, caplog):
    page = DataPage(DataStudy(table=ODD_TABLES[name]))
    for _ in each_step(page):
        assert page._status.error == ""
        assert not re.search(r"\bnan\b", words(page))
        for plot in page.plots_on_show():
            for series in plot.data().values():
                assert all(np.isfinite(np.hstack(column)).all() for column in series.values())
            assert plot.csv()
        compile(page._code(), "script", "exec")
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert "nan" not in page.study.report().split("</style>")[1]
    compile(page.study.script(), "script", "exec")


def test_an_upload_is_freed_when_its_visitor_leaves(monkeypatch):
    # pytest would keep Panel's debugging records, and through them the page.
    monkeypatch.setattr(logging.Logger, "handle", lambda *_: None)
    monkeypatch.setattr(visits, "UPLOAD_WAITS_SECONDS", 0)
    monkeypatch.setattr(files, "_SECONDS_TO_STOP", 0.5)
    tables, read = [], files.read_upload

    def noting(*arguments):
        tables.append(weakref.ref(table := read(*arguments)))
        return table

    monkeypatch.setattr(files, "read_upload", noting)
    app = visits.Visits().connect

    async def visit():
        hasty = {
            "unused_session_lifetime_milliseconds": 3000,
            "check_unused_sessions_milliseconds": 500,
        }
        server = get_server({"/": app}, address="127.0.0.1", port=port, **hasty, **origin)
        server.start()
        try:
            visitor = await SocketVisitor().open(f"http://127.0.0.1:{port}/", page="data")
            await send_file(visitor, kl.table_to_csv(ROOM[["heater", "co2"]]))
            await visitor.send({"id": visitor.find("button", label="Pin")["id"], "message": 0})
            tabs = visitor.find("tabs")["id"]
            await visitor.send({"id": tabs, "name": "chosen", "value": ["Model it"]})
            await visitor.until(lambda: "fits 'co2'" in visitor.reading())
            assert visitor.find("button", label="Unpin")
            visitor.close()
            for _ in range(150):
                await asyncio.sleep(0.2)
                if tables[0]() is None:
                    break
        finally:
            server.stop()

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    origin = {"websocket_origin": [f"127.0.0.1:{port}"]}
    asyncio.run(visit())
    assert [table() is None for table in tables] == [True]


async def send_file(visitor, contents):
    """What the Upload widget's script sends, for a file of one piece."""
    button = visitor.find("upload", label="Upload a CSV, text or .xlsx file")["id"]
    heading = {"transfer": 1, "name": "mine.csv", "size": len(contents)}
    for message in (heading, heading | {"piece": base64.b64encode(contents).decode()}):
        await visitor.send({"id": button, "message": message})
    await visitor.until(lambda: "mine.csv" in visitor.reading())


def test_a_hidden_column_that_a_saved_policy_publishes_is_the_first_caution(searched):
    study = DataStudy(
        table=NARROW, roles={"temperature": "private"}, saved=searched.policy, step="downloads"
    )
    first, *others = DataPage(study)._steps["downloads"]._cautions.paragraphs
    assert first == "You marked 'temperature' to hide, which the saved policy publishes."
    assert others
    assert first not in others


def test_a_spacing_that_tells_is_named_once_and_tightening_is_not_offered(no_rivals):
    sleepy = NARROW[(NARROW.occupancy > 0) | (NARROW.index % 2 > 0)]
    step = DataPage(DataStudy(table=sleepy, step="publish"))._steps["publish"]
    assert "\n".join(step._doubts.paragraphs + step._cautions.paragraphs).count("The spacing") == 1
    assert "is missed" in step._cautions.paragraphs[0]
    assert not step.tighten.answers
