import param
import pytest

from kalmanlab.studies.base import LogInteger, LogNumber, Study
from kalmanlab_dashboard.widgets.controls import Select, Slider, stops


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (param.Integer(2, bounds=(1, 4)), [1, 2, 3, 4]),
        (param.Integer(1, bounds=(1, 1)), [1]),
        (param.Number(0.1, bounds=(0, 0.35), step=0.1), [0, 0.1, 0.2, 0.3, 0.35]),
        (LogNumber(1, bounds=(0, 2), softbounds=(0.5, None)), [0, 0.5, 0.7, 1, 1.5, 2]),
        (LogInteger(2, bounds=(1, 12)), [1, 2, 3, 5, 7, 10, 12]),
    ],
)
def test_a_sliders_stops(parameter, expected):
    assert stops(parameter) == expected


def test_a_slider_follows_its_parameter_and_refuses_what_the_study_does():
    class Toy(Study):
        x = param.Integer(2, bounds=(1, 4))

    study = Toy()
    slider = Slider.from_param(study.param.x)
    slider.value = 3
    assert study.x == 3
    study.x = 1
    study.param.x.bounds = (1, 2)
    assert (slider.value, slider.stops) == (1, [1, 2])
    slider.value = 4
    assert slider.value == study.x == 1


def test_a_menu_follows_its_parameter_and_its_objects():
    class Toy(Study):
        one = param.Selector(objects={"first": 1, "second": 2})
        many = param.ListSelector(["b"], objects=["a", "b"])

    study = Toy()
    one, many = Select.from_param(study.param.one), Select.from_param(study.param.many)
    one.chosen, many.chosen = ["second"], ["a", "b", "unknown"]
    assert (study.one, study.many) == (2, ["a", "b"])
    study.param.many.objects = ["b", "c"]
    study.update(one=1, many=["c"])
    assert (one.chosen, many.options, many.chosen) == (["first"], ["b", "c"], ["c"])
