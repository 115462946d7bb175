"""The engineer's job in a real browser, from upload to download."""

import html
import re
import runpy

import numpy as np
import pytest
from playwright.sync_api import expect

import kalmanlab as kl
from driver import PATIENCE_MS
from kalmanlab.storage import from_json, to_json
from support import recording

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
TOKENS = ":material/home: $$x^2$$"
PNG = b"\x89PNG\r\n\x1a\n" + np.random.default_rng(0).bytes(5000)
TABLE, SAVED = "Upload a CSV, text or .xlsx file", "Load a saved model or policy"

LANES_IN_VIEW = """() => [...Bokeh.index.all_views()]
  .find((each) => each.model.name === "The columns").model.y_range.end"""

FIRST_SINGULAR_VALUE = """() => {
  const view = [...Bokeh.index.all_views()].find((each) => each.model.name?.startsWith("Sing"))
  view.el.scrollIntoView({block: "center"})
  const box = view.el.getBoundingClientRect()
  return [box.left + view.frame.x_scale.compute(1), box.top + view.frame.bbox.vcenter]
}"""


def send(visitor, name, contents, to=TABLE):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": contents}
    visitor.page.get_by_label(to, exact=True).set_input_files(file)


def see(visitor, text):
    found = visitor.page.get_by_text(text).filter(visible=True)
    expect(found.first).to_be_visible(timeout=PATIENCE_MS)


def give_role(visitor, column, role):
    with visitor.redrawing():
        visitor.page.get_by_label(f"Role of {column}", exact=True).select_option(label=role)


def press_on(visitor, label):
    with visitor.redrawing():
        visitor.click(label)


def plot(visitor, title):
    """The series of the plot whose title starts so, if it is on show."""
    return next((data for name, data in visitor.plots().items() if name.startswith(title)), None)


def test_from_an_awkward_file_to_an_audited_release(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"temperature": FORMULA, "occupancy": MARKUP, "co2": TOKENS}
    log = kl.example_table(days=6).drop(columns="humidity").rename(columns=names)
    name = f"{MARKUP}.csv"
    contents = log.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M").encode()
    (tmp_path / name).write_bytes(contents)

    engineer = visit().open("data")
    send(engineer, name, contents)
    see(engineer, "whether the day or the month comes first")
    with engineer.redrawing():
        engineer.click("Day/month")
    see(engineer, f"{name} has 1,728 rows")
    press_on(engineer, "Next: the columns")
    press_on(engineer, "Or publish it")
    see(engineer, "No column has the role Hide")
    assert engineer.plots() == {}

    press_on(engineer, "Back to the columns")
    give_role(engineer, MARKUP, "Hide")
    engineer.view("Publish it")
    see(engineer, "A release needs a column with the role Publish")
    with engineer.redrawing():
        engineer.type("Share to hide, exact value", 0.3)
    press_on(engineer, "Back to the columns")
    give_role(engineer, FORMULA, "Publish")
    press_on(engineer, "Next: model it")
    engineer.choose("Output", TOKENS)
    see(engineer, f"Held-out rows of {TOKENS}")
    engineer.wait_until_drawn()
    engineer.view("Publish it")
    reading = engineer.reading()
    assert "so the target of 0.70 is" in reading
    assert engineer.shown(".stale").count() == 0
    assert f"'{FORMULA}'" in reading
    assert f"'{MARKUP}'" in reading
    assert (
        engineer.page.locator("img[src=x], mjx-container, .material-icons:text('home')").all() == []
    )
    assert engineer.query() == {"page": "data"}

    engineer.view("File")
    (tmp_path / "large.csv").write_bytes(b"0\n" * (50 * 2**20 + 1))
    engineer.page.get_by_label(TABLE, exact=True).set_input_files(tmp_path / "large.csv")
    see(engineer, "the limit is 100 MB")
    for *file, why in [
        ("empty.csv", b"", "The file is empty"),
        ("photo.png", PNG, "The file is not text"),
        ("model.json", b'{"format": "kalmanlab", "version": 1}', SAVED, "the file's kind is None"),
    ]:
        send(engineer, *file)
        see(engineer, why)
    engineer.view("Publish it")
    press_on(engineer, "Next: the downloads")
    assert engineer.reading() == reading
    expect(engineer.shown(".reading")).to_be_in_viewport(ratio=1)

    released = engineer.download("Download the released CSV")
    assert released.decode("utf-8-sig").startswith(f"time,'{FORMULA}\n")
    report = engineer.download("Download a report").decode()
    assert html.escape(reading.strip()) in report
    assert "<img" not in report
    model, policy = (engineer.download(f"Download the {each}") for each in ("model", "policy"))
    errors = kl.read_table(released).iloc[:, 1] - log[FORMULA]
    # One fresh draw of the noise may fall short of the promised range, but not of half of it.
    least = from_json(policy).public_range[FORMULA][0] / 2
    assert 1 - np.mean(errors**2) / log[FORMULA].var() > least > 0
    (tmp_path / "repeat.py").write_bytes(engineer.download("Download a script"))
    runpy.run_path("repeat.py")
    np.testing.assert_allclose(
        kl.load("model.json").markov(30), from_json(model).markov(30), atol=1e-6
    )
    assert kl.load("policy.json").promised_private == pytest.approx(
        from_json(policy).promised_private, abs=1e-3
    )


def test_a_stranger_sees_no_upload_and_a_saved_policy_serves_a_later_file(visit):
    log = kl.example_table(days=6).rename(columns={"co2": "zx_argon"})
    owner = visit().open("data", example="drive")
    send(owner, "mine.csv", kl.table_to_csv(log))
    see(owner, "mine.csv has 1,728 rows")
    stranger = visit().follow(owner.page.url)
    assert stranger.page.get_by_text(re.compile("zx_argon|mine.csv")).count() == 0

    # Nobody has counted the occupants in the later file.
    sensors = ["temperature", "light"]
    policy = kl.protect_table(log, sensors=sensors, public="temperature", private="occupancy")
    later = kl.example_table(days=1, seed=4).drop(columns="occupancy")
    send(stranger, "later.csv", kl.table_to_csv(later))
    see(stranger, "later.csv has 288 rows")
    send(stranger, "policy.json", to_json(policy), SAVED)
    see(stranger, "An audit needs columns that this table lacks")
    stranger.wait_until_drawn()
    stranger.view("Columns")
    for column, role in {"temperature": "public", "light": "output", "humidity": "unused"}.items():
        menu = stranger.page.get_by_label(f"Role of {column}", exact=True)
        expect(menu).to_be_disabled()
        expect(menu).to_have_value(role)
    stranger.view("Downloads")
    see(stranger, "This release was not audited")
    assert kl.read_table(stranger.download("Download the released CSV")).shape == (288, 2)

    stranger.view("File")
    check_two_bare_columns(stranger, simulated_dryer())
    x, y = stranger.page.evaluate(FIRST_SINGULAR_VALUE)
    with stranger.redrawing():
        stranger.page.mouse.click(x, y)
    assert len(stranger.plots()["Poles"]["model"]["x"]) == 1


def test_the_search_can_be_cancelled_and_then_the_slider_needs_no_other(held):
    visitor, holding = held
    visitor.open("data", example="drive")
    send(visitor, "room.csv", kl.table_to_csv(kl.example_table(days=10).drop(columns="co2")))
    see(visitor, "room.csv has 2,880 rows")
    visitor.wait_until_drawn()
    with holding():
        visitor.page.get_by_role("tab", name="Downloads").click()
        visitor.click("Cancel")
        see(visitor, "Cancelled")
    assert visitor.reading().startswith("No release has been designed yet")
    expect(visitor.page.get_by_role("button", name="Download the released CSV")).to_be_hidden()
    visitor.page.get_by_role("tab", name="Publish it").click()
    for hide, target in ((0.5, "0.50"), (0.9, "0.10")):
        visitor.type("Share to hide, exact value", hide)
        see(visitor, f"an attack's R² of at most {target}")
        see(visitor, "Not audited: the policy promises")
        cost = plot(visitor, "What privacy costs")
        assert cost["promised, with its range"]["x"][0] <= cost["target"]["x"][0] == float(target)


def test_a_log_is_reversed_and_its_codes_are_typed_and_a_bad_entry_keeps_it(visit):
    rows = [line.split() for line in simulated_dryer().decode().splitlines()]
    rows[5][1] = "-1234"
    lines = [f"{10 * k},{u},{y}" for k, (u, y) in enumerate(rows)]
    visitor = visit().open("data", example="drive", order=2)  # a link that names no step
    expect(visitor.page.get_by_role("textbox", name="Lags")).to_have_value("auto")
    assert len(plot(visitor, "Poles")["model"]["x"]) == 2
    visitor.view("File")
    send(visitor, "log.csv", "\n".join(["time,u,y", "s,V,K", *lines[::-1]]).encode())
    see(visitor, "log.csv has 1,000 rows")
    with visitor.redrawing():
        visitor.click("Reverse the rows")
    with visitor.redrawing():
        visitor.type("Codes for missing", -1234)
    see(visitor, "Read -1234 as missing in 1 cell")
    visitor.view("Its responses")
    see(visitor, "K per V")
    reading = visitor.reading()
    visitor.view("File")
    visitor.type("The names are on line", "top")
    see(visitor, "log.csv stays as it was")
    visitor.view("Its responses")
    assert visitor.reading() == reading
    assert {"model", "95% band", "straight from the data"} <= set(plot(visitor, "Bode phase"))


def test_on_a_phone_long_names_leave_the_tables_in_sight_and_a_link_says_what_it_lacks(visit):
    visitor = visit(width=390).open("data")
    names = {"heater": "heater_power_setting", "temperature": "global_room_temperature"}
    log = kl.example_table(days=3)[["time", *names]].rename(columns=names)
    send(visitor, "log.csv", kl.table_to_csv(log))
    see(visitor, "log.csv")
    visitor.shown(".views").get_by_role("tab", name="Its responses").click()
    see(visitor, "heater_power_setting to global_room_temperature")
    see(visitor, "Overshoot")
    hidden = "(all) => all.map((each) => each.scrollWidth - each.clientWidth)"
    assert set(visitor.shown(".scroller").evaluate_all(hidden)) == {0}
    visitor.click("Copy link")
    see(visitor, "This link leaves out what you uploaded")


def test_every_lane_is_in_view_when_the_columns_change(visit):
    visitor = visit().open("data", step="columns")
    for lanes in (6, 3):
        assert visitor.page.evaluate(LANES_IN_VIEW) == lanes
        visitor.view("File")
        press_on(visitor, "Drive example" if lanes == 6 else "Office example")
        visitor.view("Columns")


def test_real_recordings_need_no_click(visit):
    dryer, office = recording("daisy/dryer.dat"), recording("occupancy/datatraining.txt")
    visitor = visit().open("data", example="drive")
    check_two_bare_columns(visitor, dryer.read_bytes())
    visitor.view("File")
    with visitor.redrawing():
        send(visitor, office.name, office.read_bytes())
    visitor.view("Downloads")
    see(visitor, "on 'Temperature'. The best attack")
    assert "on 'Occupancy'" in visitor.reading()
    released = kl.read_table(visitor.download("Download the released CSV"))
    assert (list(released), len(released)) == (["date", "Temperature"], 8143)


def check_two_bare_columns(visitor, contents):
    send(visitor, "dryer.dat", contents)
    see(visitor, "dryer.dat has 1,000 rows")
    visitor.wait_until_drawn()
    visitor.view("Publish it")
    assert plot(visitor, "A trial release") is None
    visitor.view("Its responses")
    assert {"model", "95% band"} <= set(plot(visitor, "Markov parameters"))
    visitor.view("Model it")
    assert float(visitor.reading().split("fits 'column 2' to ")[1].split("%")[0]) >= 84


def simulated_dryer():
    system = kl.System(
        A=[[0.8, 0.3], [0, 0.7]], B=[[0], [1]], C=[[1, 0]], Q=np.zeros((2, 2)), R=0.01
    )
    run = kl.simulate(system, 1000, seed=0)
    return "\n".join(f"  {u:.7e}\t{y + 5:.7e}\t" for u, y in np.hstack([run.u, run.y])).encode()
