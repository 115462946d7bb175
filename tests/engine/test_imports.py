import os
import subprocess
import sys

from support import ROOT

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
import kalmanlab
for module in pkgutil.walk_packages(kalmanlab.__path__, "kalmanlab."):
    importlib.import_module(module.name)
print(*sys.modules)
"""


def test_the_engine_loads_no_ui_library_and_nothing_slow():
    env = os.environ | {"PYTHONPATH": str(ROOT / "engine")}
    loaded = subprocess.check_output([sys.executable, "-c", IMPORT_EVERYTHING], env=env, text=True)
    unwanted = {"panel", "bokeh", "holoviews", "panel_material_ui", "pandas", "cvxpy", "control"}
    assert unwanted & set(loaded.split()) == set()
