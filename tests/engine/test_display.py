import dataclasses
import re
from html import unescape

import numpy as np

import kalmanlab as kl


def cells(thing):
    rows = re.findall(r"<th[^>]*>(.*?)</th>.*?<pre[^>]*>(.*?)</pre>", thing._repr_html_(), re.S)
    return {name: unescape(text) for name, text in rows}


def test_every_exported_result_has_a_display_of_its_own():
    exports = [getattr(module, name) for module in (kl, kl.ising) for name in module.__all__]
    results = [each for each in exports if dataclasses.is_dataclass(each)]
    # An audit's repr is a table already.
    assert [each for each in results if not hasattr(each, "_repr_html_")] == [kl.Audit]


def test_small_arrays_are_shown_and_large_ones_summarised():
    system = kl.System(A=[[0.5, 1], [0, 0.25]], C=[1, 0], Q=1e-9 * np.eye(2))
    shown = cells(system)
    assert (shown["A"], shown["dt"]) == ("[[0.5  1.  ]\n [0.   0.25]]", "1")
    assert "1.e-09" in shown["Q"]
    estimate = kl.kalman_filter(system, np.append(np.nan, np.zeros(500)))
    assert cells(estimate)["innovations"] == "array of shape (501, 1), from 0 to 0"


def test_a_figure_that_does_not_exist_is_explained():
    system = kl.System(A=np.eye(2), C=np.eye(2), Q=np.zeros((2, 2)))
    release = kl.Release(system, public=[0], private=[1], feedthrough=[1, 0])
    assert "needs a steady state" in cells(release)["public_variance"]


def test_a_columns_name_stays_text():
    table = kl.example_table(days=3).rename(columns={"occupancy": "<img src=x>"})
    policy = kl.fit_table(table, sensors="co2", public="temperature", private="<img src=x>")
    assert "<img" not in policy._repr_html_()
    assert cells(policy)["private"] == "<img src=x>"
