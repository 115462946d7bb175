import csv
import io
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from driver import PATIENCE_MS

PUBLIC = "Public variance: lower is better"


def test_a_bad_value_in_a_link_is_named_while_the_good_ones_apply(visit):
    markup = "<img src=x onerror=alert(1)>"
    visitor = visit().open("nowhere", M="true", beta=100, gamma=markup, colour="red", theme="pink")
    for named in ("page=nowhere", "M=true", f"gamma={markup}", "colour", "theme=pink"):
        assert named in visitor.messages()
    assert "From 4 channels" in visitor.reading()
    assert "none of the 4 private" in visitor.reading()
    visitor.click("Dismiss")
    assert visitor.messages() == ""


def test_pin_try_download_reset_and_copy_the_code(visit):
    visitor = visit().open()
    opening = visitor.plots()[PUBLIC]["now"]
    visitor.click("Pin")
    with visitor.redrawing():
        visitor.click("Hide the private poles: β = 100")
    assert visitor.slider("β").get_attribute("aria-valuetext") == "100"
    plot = visitor.plots()[PUBLIC]
    assert plot["now (pinned)"] == opening != plot["now"]

    text = visitor.download(f"Download the numbers: {PUBLIC}").decode("utf-8-sig")
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["series"] == "now"]
    assert [float(row["Filter's error variance"]) for row in rows] == plot["now"]["y"]
    picture = Image.open(io.BytesIO(visitor.download(f"Download the picture: {PUBLIC}")))
    assert picture.width >= 1500
    assert (31, 138, 214) in {color for _, color in picture.convert("RGB").getcolors(1 << 24)}

    visitor.click("Unpin")
    with visitor.redrawing():
        visitor.click("Reset")
    assert visitor.plots()[PUBLIC]["now"] == opening
    assert "now (pinned)" not in visitor.plots()[PUBLIC]

    visitor.step("β")
    visitor.click("Copy Python")
    names = {}
    exec(visitor.shown("textarea").input_value(), names)
    shown = visitor.plots()[PUBLIC]["now"]["y"]
    assert list(names["variance_table"]["public"]) == pytest.approx(shown)


def test_settings_and_theme_survive_a_change_of_page_and_stay_with_their_visitor(visit):
    visitor = visit().open()
    visitor.step("β")
    moved = visitor.plots()
    visitor.click("Toggle theme")
    visitor.page.wait_for_url("**/*theme=dark*")
    visitor.tab("Track")
    assert PUBLIC not in visitor.plots()
    visitor.tab("Overview")
    assert visitor.plots() == moved
    assert (visitor.query()["beta"], visitor.query()["theme"]) == ("0.0015", "dark")

    other = visit().open()
    assert other.plots() != moved
    assert [each.page.locator("html.dark").count() for each in (visitor, other)] == [1, 0]


def test_back_returns_to_the_last_tab_and_a_reload_keeps_every_tabs_settings(visit):
    visitor = visit().open()
    visitor.step("β")
    overview = visitor.plots()
    visitor.tab("Track")
    for _ in range(3):
        visitor.step("")
    track = visitor.plots()
    assert visitor.query()["page"] == "track"
    visitor.page.reload()
    visitor.wait_until_drawn()
    assert visitor.plots() == track
    for move, page, plots in ("go_back", "overview", overview), ("go_forward", "track", track):
        getattr(visitor.page, move)()
        expect(visitor.page.get_by_role("tab", name=page, selected=True)).to_be_visible()
        visitor.wait_until_drawn()
        assert (visitor.query()["page"], visitor.plots()) == (page, plots)


def test_back_returns_to_the_last_view_too(visit):
    visitor = visit().open("data")
    visitor.view("Columns")
    visitor.tab("Overview")
    for view in ("Columns", "File"):
        visitor.page.go_back()
        expect(visitor.page.get_by_role("tab", name=view, selected=True)).to_be_visible()
        visitor.page.wait_for_url(f"**/*step={view.lower()}*")


def test_a_pin_has_a_name_and_a_sentence_and_comes_with_the_link(visit):
    sender, name = visit().open(beta=100), "<b>β & more</b>"
    sentence, pinned = sender.reading(), sender.plots()[PUBLIC]["now"]
    sender.click("Pin")
    sender.type("Pinned as", name)
    sender.step("M, channels")
    sender.click("Copy link")
    receiver = visit().follow(sender.shown("textarea").input_value())
    expect(receiver.shown(".pin").get_by_text(sentence)).to_be_visible(timeout=PATIENCE_MS)
    assert receiver.shown("figure").first.get_by_text(f"faint: {name}").is_visible()
    assert receiver.plots()[PUBLIC]["now (pinned)"] == pinned
    assert receiver.reading() == sender.reading() != sentence
    with receiver.redrawing():
        receiver.click("Go back to it")
    assert receiver.reading() == sentence


def test_after_cancel_the_old_results_are_marked_and_can_be_computed_again(held):
    visitor, holding = held
    sentence = visitor.open("mixtures").reading()
    with holding():
        visitor.page.get_by_role("tab", name="Compare methods").click()
        visitor.click("Cancel")
        expect(visitor.shown(".status .error")).to_contain_text("Cancelled", timeout=PATIENCE_MS)
        expect(visitor.shown(".plot.stale").first).to_be_visible()
        assert visitor.reading() != sentence or visitor.shown(".stale .reading").count()
        visitor.click("Compute again")
        visitor.shown("[aria-busy=true] .working").wait_for()
        visitor.view("How many?")
    expect(visitor.shown(".reading")).to_contain_text("noise", timeout=PATIENCE_MS)
    visitor.wait_until_drawn()
    assert (visitor.messages(), visitor.shown(".stale").count()) == ("", 0)


def test_a_typed_number_is_never_misread_in_silence_and_reset_clears_complaints(visit):
    visitor = visit().open(colour="red")
    for typed, value, said in [
        ("10,000", "10000", "was read as 10000"),
        ("0,25", "0.25", ""),
        ("1,234.5", "1234.5", ""),
        ("1 000", "1000", ""),
        ("1,2,3", "1000", "was ignored"),
    ]:
        visitor.type("ε", typed)
        assert visitor.slider("ε").get_attribute("aria-valuetext") == value
        complaint = " ".join(visitor.shown(".complaint").all_inner_texts())
        assert said in complaint if said else not complaint
    visitor.type("M, channels", 99)  # Reset leaves M where it is, so nothing else would clear this
    visitor.click("Reset")
    expect(visitor.shown(".complaint, .status .message")).to_have_count(0)


def test_every_control_shows_the_keyboards_focus(visit):
    visitor = visit().open("track")
    focused = """() => {
      let at = document.activeElement
      while (at.shadowRoot?.activeElement) at = at.shadowRoot.activeElement
      return at === document.body ? null : [at.outerHTML, getComputedStyle(at).outlineStyle]
    }"""
    seen = []
    while visitor.page.keyboard.press("Tab") or (control := visitor.page.evaluate(focused)):
        seen.append(control)
        assert len(seen) < 200
    assert len(seen) > 30
    assert [markup for markup, outline in seen if outline == "none"] == []


def test_a_first_visit_transfers_under_two_megabytes_and_a_second_next_to_nothing(browser, server):
    context = browser.new_context()  # a `Visitor` routes its requests, which turns the cache off
    page, sizes = context.new_page(), []
    page.on("websocket", lambda ws: ws.on("framereceived", lambda frame: sizes.append(len(frame))))
    totals = []
    for _ in range(2):
        page.goto(server.url)
        page.locator("[aria-busy=false][data-updates]").wait_for(state="attached")
        entries = page.evaluate("performance.getEntries().map((each) => each.transferSize ?? 0)")
        totals.append(sum(entries) + sum(sizes))
        sizes.clear()
    context.close()
    assert totals[0] < 2e6
    assert totals[1] < totals[0] / 5


def test_the_keyboard_alone_reaches_the_tabs_and_moves_a_slider(visit):
    visitor = visit().open()
    keyboard = visitor.page.keyboard
    for _ in range(20):
        keyboard.press("Tab")
        if visitor.slider("M, channels").evaluate("e => e.matches(':focus-visible')"):
            break
    with visitor.redrawing():
        keyboard.press("ArrowRight")
    assert "From 5 channels" in visitor.reading()
    for _ in range(20):
        keyboard.press("Shift+Tab")
        if visitor.page.get_by_role("tab").first.evaluate("e => e.matches(':focus')"):
            break
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        keyboard.press(key)
    visitor.page.wait_for_url("**/*page=track*")
    visitor.wait_until_drawn()
    with visitor.redrawing():
        visitor.page.get_by_role("combobox", name="System").press("ArrowDown")
    visitor.page.wait_for_url("**/*motion=drifting+boat*")


@pytest.mark.parametrize("theme", ["default", "dark"])
def test_every_kind_of_message_has_readable_contrast(visit, theme):
    visitor = visit().open("track", theme=theme, colour="red")
    boxes = [visitor.shown(f".{kind}").last for kind in ("reading", "notice")]
    for box, kinds in zip(
        boxes, (["reading", "warning", "error"], ["notice", "error"]), strict=True
    ):
        handle = box.element_handle()
        for old, new in pairwise([kinds[0], *kinds]):
            handle.evaluate("(box, names) => box.classList.replace(...names)", [old, new])
            pixels = np.asarray(Image.open(io.BytesIO(handle.screenshot())).convert("RGB")) / 255
            # WCAG's relative luminance, without the coloured bar at the left and the button.
            light = pixels[2:-2, 10:300] ** 2.2 @ [0.2126, 0.7152, 0.0722]
            assert (light.max() + 0.05) / (light.min() + 0.05) >= 4.5, (theme, new)
