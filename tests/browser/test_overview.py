import numpy as np
from numpy.testing import assert_allclose

from kalmanlab.studies import OverviewStudy

POLES = "Poles that an eavesdropper finds"
ERRORS = "The eavesdropper's Markov-parameter error"
PUBLIC, PRIVATE = "Public variance: lower is better", "Private variance: higher is better"

FROM_RELEASE = {
    (POLES, "from the release"),
    (ERRORS, "public, release"),
    (ERRORS, "private, release"),
}
FROM_RAW = {(POLES, "from raw sensors"), (ERRORS, "public, raw"), (ERRORS, "private, raw")}
MARKERS = {(PUBLIC, "chosen M"), (PRIVATE, "chosen M")}
CURVES = {(plot, series) for plot in (PUBLIC, PRIVATE) for series in ("now", "one step ahead")}


def assert_shows(visitor, study):
    plots = visitor.plots()
    assert_allclose(plots[PUBLIC]["now"]["y"], study.variances.public_variance)
    assert_allclose(plots[PRIVATE]["chosen M"]["y"], study.compression.private_variance[-1])
    assert_allclose(plots[ERRORS]["private, release"]["y"], study.from_release.private_error)
    assert_allclose(plots[POLES]["from the release"]["x"], study.from_release.poles.real)
    assert visitor.reading() == study.summary


def test_one_step_of_each_slider_changes_what_it_should_and_nothing_else(visit):
    visitor = visit().open()
    opening = visitor.plots()
    assert_shows(visitor, OverviewStudy())
    weights = FROM_RELEASE | MARKERS | CURVES
    for label, expected in {
        "M, channels": FROM_RELEASE | MARKERS,
        "β": weights,
        "γ": weights,
        "ε": weights,
        "Process noise": weights | FROM_RAW,
        "Measurement noise": weights | FROM_RAW,
    }.items():
        visitor.step(label)
        changed = {
            (title, name)
            for title, plot in visitor.plots().items()
            for name, series in plot.items()
            if series != opening[title][name]
        }
        assert changed == expected, label
        visitor.step(label, "ArrowLeft")
    assert visitor.plots() == opening


def test_the_plots_match_the_last_value_whether_dragged_or_typed(visit):
    visitor = visit().open()
    history = visitor.page.evaluate("history.length")
    box = visitor.slider("β").bounding_box()
    mouse, y = visitor.page.mouse, box["y"] + box["height"] / 2
    mouse.move(box["x"] + 0.2 * box["width"], y)
    mouse.down()
    for share in np.concatenate([np.linspace(0.2, 0.9, 25), np.linspace(0.9, 0.1, 25), [1.2]]):
        mouse.move(box["x"] + share * box["width"], y)
    mouse.up()
    visitor.page.wait_for_url("**/*beta=100&*")
    visitor.wait_until_drawn()
    assert_shows(visitor, OverviewStudy(beta=100))
    assert visitor.page.evaluate("history.length") == history

    with visitor.redrawing():
        visitor.type("β", "0,123")
    visitor.type("M, channels", 13)
    assert "expected a whole number from 1 to 12" in visitor.shown(".complaint").inner_text()
    assert_shows(visitor, OverviewStudy(beta=0.123))
