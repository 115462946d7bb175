import os
import sys
from contextlib import contextmanager

import pytest

import driver
from support import ROOT


# Not for the whole session: Playwright keeps an event loop running, which other tests would see.
@pytest.fixture(scope="module")
def browser():
    if driver.CHROMIUM is None:
        reason = "browser tests need `chromium` on PATH"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with driver.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server():
    with driver.serve() as server:
        yield server


@pytest.fixture
def visit(browser, server):
    """Makes visitors. The test fails on a console error, an outside request or a traceback."""
    visitors, logged = [], len(server.log())

    def visit(url=server.url, **screen):
        visitors.append(driver.Visitor(browser, url, **screen))
        return visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.context.close()
    assert [problem for visitor in visitors for problem in visitor.problems] == []
    assert "Traceback" not in server.log()[logged:], server.log()[logged:]


@pytest.fixture
def held(visit, tmp_path):
    """A visitor with a server of its own, and a context in which its slow work cannot finish."""
    hold = tmp_path / "hold"

    @contextmanager
    def holding():
        hold.touch()
        yield
        hold.unlink()

    with driver.serve(command=(sys.executable, ROOT / "tests/held_server.py", hold)) as server:
        visitor = visit(server.url)
        yield visitor, holding
        visitor.context.close()  # or it would report the server's going as an error
        assert "Traceback" not in server.log(), server.log()
