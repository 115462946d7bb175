"""Wi-Fi that drops, and a server that restarts."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import kalmanlab as kl
from driver import PATIENCE_MS, serve

LOST = "connection to the server is lost"
GONE = "What you had loaded here is gone"


class Line:
    """The visitor's websocket, which can be cut, or fall silent as when the Wi-Fi goes."""

    def __init__(self, visitor):
        self.up, self._ends = True, []
        visitor.page.route_web_socket(re.compile("/ws"), self._connect)

    def _connect(self, near):
        if not self.up:
            return near.close()
        far = near.connect_to_server()
        near.on_message(lambda message: self.up and far.send(message))
        far.on_message(lambda message: self.up and near.send(message))
        self._ends += [near, far]

    def cut(self):
        self.up = False
        while self._ends:
            self._ends.pop().close()


def wait_for_return(visitor):
    expect(visitor.page.get_by_text(LOST).filter(visible=True)).to_have_count(
        0, timeout=PATIENCE_MS
    )
    visitor.wait_until_drawn()
    expected = ("websocket", "Failed to load", "WebSocket", "not connected")
    visitor.problems[:] = [p for p in visitor.problems if not any(e in p for e in expected)]


def upload(visitor, tmp_path):
    (tmp_path / "mine.csv").write_text(kl.example_table().head(600).to_csv(index=False))
    with visitor.redrawing():
        visitor.shown("input[type=file]").first.set_input_files(tmp_path / "mine.csv")
    expect(visitor.page.get_by_role("button", name="Yours: mine.csv")).to_be_visible()


@pytest.mark.parametrize("silent", [False, True])
def test_a_drop_is_said_and_the_page_returns_by_itself_with_its_settings(visit, silent):
    visitor = visit()
    line = Line(visitor)
    visitor.open("track", theme="dark").step("")
    track = visitor.plots()
    visitor.tab("Overview")
    visitor.step("β")
    overview = visitor.plots()

    line.up = False
    if not silent:
        line.cut()
    expect(visitor.page.get_by_text(LOST)).to_be_visible()
    assert visitor.page.locator("[inert] .page").count(), "a control could still be moved"
    visitor.page.wait_for_timeout(1500)
    line.up = True
    wait_for_return(visitor)

    assert (visitor.plots(), visitor.query()["theme"]) == (overview, "dark")
    visitor.step("β")
    assert visitor.plots() != overview
    visitor.tab("Track")
    assert visitor.plots() == track


def test_an_upload_survives_a_drop_and_is_said_to_be_gone_after_a_reload(visit, tmp_path):
    visitor = visit()
    line = Line(visitor)
    upload(visitor.open("data"), tmp_path)
    sentence = visitor.reading()
    line.cut()
    expect(visitor.page.get_by_text(LOST)).to_be_visible()
    visitor.page.wait_for_timeout(21_000)  # by when Bokeh has destroyed the session
    line.up = True
    wait_for_return(visitor)
    assert (visitor.reading(), visitor.messages()) == (sentence, "")
    assert visitor.page.get_by_role("button", name="Yours: mine.csv").is_visible()

    visitor.page.reload()
    visitor.wait_until_drawn()
    assert GONE in visitor.messages()
    upload(visitor, tmp_path)
    assert GONE not in visitor.messages()


def test_after_a_restart_the_settings_return_and_the_lost_upload_is_named(visit, tmp_path):
    with serve() as first:
        visitor = visit(first.url)
        upload(visitor.open("data"), tmp_path)
        visitor.tab("Overview")
        visitor.step("β")
        visitor.click("Pin")
        visitor.step("M, channels")
        before = visitor.plots()
    expect(visitor.page.get_by_text(LOST)).to_be_visible()
    with serve("--port", str(urlsplit(first.url).port)) as second:
        wait_for_return(visitor)
        expect(visitor.shown(".pin")).to_contain_text("4 channels", timeout=PATIENCE_MS)
        assert visitor.plots() == before
        visitor.tab("Your data")
        assert GONE in visitor.messages()
        assert "Traceback" not in second.log()
        visitor.page.close()


def test_a_move_that_crosses_the_servers_news_is_what_both_end_up_with(visit):
    visitor = visit().open(M=8)
    visitor.page.evaluate("""() => {
      const [send, held] = [WebSocket.prototype.send, []]
      WebSocket.prototype.send = function (data) { held.push(() => send.call(this, data)) }
      window.trickle = () => setInterval(() => held.shift()?.(), 150)
    }""")
    visitor.click("Reset")
    visitor.slider("M, channels").press("ArrowRight")
    visitor.page.evaluate("trickle()")
    visitor.page.wait_for_url("**/*M=9*")
    visitor.wait_until_drawn()
    assert visitor.slider("M, channels").get_attribute("aria-valuetext") == "9"


def test_no_worker_sends_a_visitor_outside_for_files(visit):
    """Another worker than served the page often gets the websocket. `visit` makes the check."""
    with serve("--workers", "2") as server:
        visitor = visit(server.url)
        for _ in range(5):
            assert visitor.open().plots()
        visitor.page.close()
