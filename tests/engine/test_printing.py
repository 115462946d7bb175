"""Every result prints as a short summary, however much it holds."""

import dataclasses
import sys
from collections.abc import Mapping

import numpy as np
import pytest

import kalmanlab as kl
from kalmanlab import ising, studies
from kalmanlab.display import Displayed
from kalmanlab.doubts import collected_doubts
from support import random_system

MOST_LINES, MOST_CHARACTERS = 40, 3000  # a screenful
INTERNAL = {"Tradeoff", "Limits", "Substitutes"}  # a policy keeps these for its own use


def of_systems():
    system = random_system(0, states=9, outputs=9, inputs=2)
    run = kl.simulate(system, 600, seed=0)
    yield from (run, kl.kalman_smoother(system, run.y, run.u), kl.steady_state(system))
    yield kl.forecast(system, run.y, run.u, steps=50, future_u=run.u[:50])
    yield from (kl.Tracker(system), kl.to_continuous(system.replace(A=0.5 * np.eye(9))))
    yield from (kl.compare_systems(system, system), kl.conditioning(system))
    yield from (kl.characteristics(system), kl.response_curves(system))
    yield kl.empirical_response(run.y, run.u)


def of_identification():
    system = random_system(0)
    run = kl.simulate(system, 600, seed=0)
    fit = kl.identify(run.y, run.u)
    yield from (fit, fit.bands(draws=10), kl.validate(fit.system, run.y, run.u))
    yield kl.stabilize(run.y, horizon=3)
    level = kl.System(A=1, C=1)
    yield kl.fit_noise(level, kl.simulate(level, 200, seed=0).y)


def of_privacy():
    paper = kl.examples.paper()
    yield from (paper, kl.compress(**vars(paper), M=3, beta=0.1))
    yield kl.sweep(**vars(paper), M=range(1, 21), beta=0.1)
    problem = vars(kl.examples.two_machines())
    release = kl.raw_release(**problem)
    yield from (release, release.stream(), kl.audit(release))
    yield release.estimate(np.zeros((300, release.channels)), np.zeros((300, 2)))
    yield kl.frontier(**problem, floors=[np.mean(kl.floor_range(**problem))])


def of_tones():
    yield kl.matrix_pencil(np.cos(np.arange(200)))


def of_tables():
    table = kl.example_table(days=14)
    training, later = table[:2800], table[2800:]
    policy = kl.protect_table(training, sensors="co2", public="temperature", private="occupancy")
    yield from (kl.time_axis(table), policy, policy.stream())
    yield kl.tighten_policy(policy, training, later)
    yield kl.audit_table(policy, training, later)
    yield kl.audit_series(later[["co2"]], later[["occupancy"]])


def of_mixtures_and_spins():
    systems = [kl.System(A=pole, B=1, C=1) for pole in (0.8, -0.8)]
    data = kl.simulate_mixture(systems, [0.5, 0.5], 300, 20, seed=0)
    mixture = kl.fit_mixture(data.y, data.u, components=2, order=1, seed=0)
    yield from (data, mixture, kl.moment_spectrum(data.y, data.u, order=1))
    yield kl.match_systems(mixture.systems, systems, count=5)
    model = ising.random_model(16, seed=0)
    yield from (model, ising.statistic(ising.sample(model.J, model.h, 100, seed=0)))


def with_parts(thing):
    """The thing, if it is one of our results, and those in its public fields."""
    if isinstance(thing, Mapping | list | tuple):
        for item in thing.values() if isinstance(thing, Mapping) else thing:
            yield from with_parts(item)
    elif type(thing).__module__.startswith("kalmanlab.") and type(thing).__name__ not in INTERNAL:
        yield thing
        for field in dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ():
            if not field.name.startswith("_"):
                yield from with_parts(getattr(thing, field.name))


@pytest.fixture(scope="module")
def results():
    makers = of_systems, of_identification, of_tones, of_privacy, of_tables, of_mixtures_and_spins
    with collected_doubts():
        return list(with_parts([result for make in makers for result in make()]))


def test_every_exported_type_is_among_them(results):
    exports = [getattr(m, name) for m in (kl, ising, kl.examples) for name in m.__all__]
    types = {each for each in exports if isinstance(each, type) and not issubclass(each, Exception)}
    assert types - set(map(type, results)) == set()


def test_each_prints_as_a_short_summary(results):
    faults = {
        type(result).__qualname__: f"{len(text.splitlines())} lines, {len(text)} characters"
        for result in results
        for text in (str(result), repr(result))
        if len(text.splitlines()) > MOST_LINES
        or len(text) > MOST_CHARACTERS
        or "array(" in text
        or " object at 0x" in text
    }
    assert faults == {}


@pytest.mark.parametrize("name", sorted(set(studies.__all__) - {"DataStudy"}))
def test_so_does_each_kind_of_result_that_a_study_holds(name):
    """Judged by type, since some take a minute to work out."""
    package = getattr(studies, name).__module__.removesuffix(".study")
    modules = [module for key, module in sys.modules.items() if key.startswith(package)]
    kinds = [
        each
        for module in modules
        for key, each in vars(module).items()
        if dataclasses.is_dataclass(each) and each.__module__ == module.__name__ and key[0] != "_"
    ]
    assert kinds
    assert [each for each in kinds if each.__repr__ is not Displayed.__repr__] == []


def test_a_summary_gives_small_arrays_whole_and_large_ones_by_their_range():
    assert str(kl.Forecast(np.array([[0.5], [1 / 3]]), np.arange(100.0).reshape(4, 5, 5))) == (
        "Forecast\n  mean  [[0.5], [0.3333]]\n  cov   array of shape (4, 5, 5), from 0 to 99"
    )
