import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
import pytest

from driver import SOURCES
from kalmanlab.studies import OverviewStudy
from support import ROOT


@pytest.fixture
def lab(tmp_path):
    """A real JupyterLab with no settings of its own, serving the tour up to its live page."""
    tour = nbformat.read(ROOT / "notebooks" / "1-tour.ipynb", as_version=4)
    code = [cell for cell in tour.cells if cell.cell_type == "code"]
    tour.cells = code[: 1 + next(i for i, c in enumerate(code) if "OverviewPage(" in c.source)]
    nbformat.write(tour, tmp_path / "tour.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = os.environ | dict.fromkeys(folders, str(tmp_path / "home")) | {"PYTHONPATH": SOURCES}
    token = secrets.token_hex()
    options = [
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={token}",
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with open(tmp_path / "log", "w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        process = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=log, stderr=log)
    try:
        while not (found := [p for p in tmp_path.glob("home/jpserver-*.json") if p.read_text()]):
            assert process.poll() is None, (tmp_path / "log").read_text()
            time.sleep(0.2)
        yield f"{json.loads(found[0].read_text())['url']}lab/tree/tour.ipynb?token={token}"
    finally:
        process.terminate()
        process.wait()


def test_an_embedded_page_follows_its_sliders_in_jupyterlab_offline(lab, visit):
    """`lab` comes first, so that it outlives the page, which would report its going as an error."""
    visitor = visit(height=1400)
    visitor.page.goto(lab)
    visitor.page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
    )
    visitor.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    visitor.wait_until_drawn()
    for key, M in (("ArrowRight", 5), ("End", 12)):
        visitor.step("M, channels", key)
        study = OverviewStudy(M=M)
        assert visitor.reading() == study.summary
        shown = visitor.plots()["Private variance: higher is better"]["chosen M"]["y"]
        assert shown == pytest.approx([study.compression.private_variance[-1]])

    visitor.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    visitor.page.get_by_label("Download the numbers").first.click()
    visitor.page.get_by_text("Python, which has not answered").wait_for()
