import numpy as np
import pytest
from numpy.testing import assert_allclose

import kalmanlab as kl
from kalmanlab.errors import InputError
from kalmanlab.studies import ProtectStudy
from kalmanlab.studies.protect.floors import SHARES
from kalmanlab.studies.protect.paper import MAP_BETAS, MAP_EPSILONS, RUNS
from kalmanlab.studies.protect.study import BEST, MATRICES, PAPER, WEIGHTS
from kalmanlab.words import number
from support import random_system

PAIR = kl.System(A=[[0.8, 0.3], [0, 0.9]], C=np.eye(2))


def on_paper(**settings):
    return ProtectStudy(method=PAPER, example="paper", **settings)


def own(saved, **settings):
    return ProtectStudy(example="your file", saved=saved, **settings)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("epsilon", "low", "high"), [(0, 3, 15), (100, 6, 18)])
def test_the_variances_are_flat_on_the_safe_range_and_only_there(seed, epsilon, low, high):
    study = on_paper(seed=seed, M=low, epsilon=epsilon)
    assert study.compression.safe_range == (low, high)
    assert f"M = {low} to {high}" in study.summary
    private = study.against_M.private_variance
    flat = np.isclose(private, private[low - 1], rtol=1e-9)
    assert list(np.flatnonzero(flat) + 1) == list(range(low, high + 1))


@pytest.mark.parametrize(
    "settings",
    [{"example": "paper", "seed": seed, "M": 18} for seed in range(3)]
    + [{"example": "paper", "beta": 100}, {"example": "convoy", "beta": 1}, {"epsilon": 3}]
    + [{"system": random_system(seed, outputs=4), "M": 2, "epsilon": 1} for seed in range(2)],
)
def test_simulated_errors_meet_the_variances(settings):
    study, sampling_error = ProtectStudy(**settings), np.sqrt(2 / RUNS)
    for sweep, errors in (
        (study.against_M, study.errors_against_M),
        (study.against_epsilon, study.errors_against_epsilon),
    ):
        assert_allclose(errors.public[-1], sweep.public_variance, rtol=4 * sampling_error)
        assert_allclose(errors.private[-1], sweep.private_variance, rtol=4 * sampling_error)
    over_time = study.errors_against_M.private[:, study.M - 1]
    assert_allclose(over_time, study.compression.private_variance, rtol=4 * sampling_error)


def test_divergence_is_explained_and_its_cure_works():
    study = on_paper(beta=100, steps=40)
    assert "diverge" in study.divergence_warning
    assert "lower β" in study.divergence_warning
    assert np.isnan(study.errors_against_M.public[-1, study.M - 1])
    assert (
        on_paper(beta=0.1).divergence_warning == on_paper(beta=100, M=20).divergence_warning == ""
    )


def test_a_cell_of_the_map_is_the_recursion_at_that_setting():
    cell = on_paper(beta=MAP_BETAS[4], epsilon=MAP_EPSILONS[1]).compression
    assert_allclose(on_paper().weight_map.private_variance[4, 1], cell.private_variance[-1])


def test_M_follows_the_number_of_sensors():
    study = on_paper(M=18)
    study.sensors = 5
    assert (study.M, study.param.M.bounds) == (5, (1, 5))
    assert len(study.against_M.public_variance) == 5
    study.update(sensors=30, public_states=2, private_states=4, M=30)
    assert study.compression.safe_range == (2, 26)


@pytest.mark.parametrize("example", ["building", "convoy", "two machines", "paper"])
def test_the_best_release_meets_the_floor_and_beats_its_rivals(example):
    study = ProtectStudy(example=example, floor_share=0.3)
    best = study.audits[BEST]
    assert best.private_variance["smoother"] >= study.floor
    assert best.public_variance["filter"] < study.noisy_release.public_variance / 2
    for rival in study.paper_audits.values():
        enough = rival.private_variance["smoother"] >= study.floor
        assert not enough or rival.public_variance["filter"] > best.public_variance["filter"]


def test_a_smoother_breaks_a_floor_that_was_set_against_a_filter():
    study = ProtectStudy(attacker="filter")
    variance = study.audits[BEST].private_variance
    assert variance["filter"] >= study.floor > 1.2 * variance["smoother"]
    assert f"smoother's private variance is {number(variance['smoother'])}" in study.summary


def test_the_floor_slider_reuses_the_frontier_and_a_typed_floor_is_designed():
    study = own(PAIR)
    designed = study.design_at(0.3)
    study.update(floor_share=0.3, beta=1, steps=5)
    assert study.release is designed
    study.floor_share = 0.31
    assert study.release.private_variance == pytest.approx(study.floor)
    assert study.floor > designed.floor


def test_correlated_noise_gets_the_best_release_on_outputs_and_the_papers_method_too():
    system = PAIR.replace(C=[[1, 0.2], [0.1, 1]], S=0.3 * np.eye(2))
    study = own(system)
    assert (study.public_targets, study.private_targets) == (["output 0"], ["output 1"])
    assert_allclose(study.release.private, system.C[1:])
    assert study.release.private_variance >= study.floor
    assert PAPER in study.audits
    direct = kl.compress(system, **study.targets, M=2, beta=study.beta)
    assert_allclose(study.compression.cov, direct.cov)


@pytest.mark.parametrize("method", [PAPER, MATRICES, WEIGHTS])
def test_an_exact_sensor_gets_words_in_place_of_the_papers_method(method):
    assert "R is singular" in own(PAIR.replace(R=np.diag([0, 1])), method=method).summary


def test_a_saved_release_brings_its_targets_and_is_audited():
    release = kl.Release(PAIR, public=[[1, 1]], private=[1], feedthrough=[[1, 0]])
    study = own(release)
    assert_allclose(study.targets["public"], [[1, 1]])
    audited = study.audits["your release"].private_variance["smoother"]
    assert audited == pytest.approx(release.private_variance)


def test_a_private_mode_that_can_be_withheld_costs_nothing():
    study = own(kl.System(A=np.diag([0.5, 1.2]), C=np.eye(2)))
    assert "privacy is free" in study.summary
    assert study.release.private_variance == np.inf


def test_a_saved_system_outlasts_a_reset_and_another_example():
    study = own(PAIR)
    for leave in (study.reset, lambda: study.update(example="convoy")):
        leave()
        assert study.system != PAIR
        study.example = "your file"
        assert study.system == PAIR


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        ("text", "expected a System or a Release"),
        (kl.System(A=0.5, C=1), "one state"),
        (kl.System(A=0.5 * np.eye(17), C=np.eye(17)), "17 states; expected at most 16"),
        (kl.System(A=0.5 * np.eye(2), C=np.ones((41, 2))), "41 sensors"),
        (kl.System(A=[0.5 * np.eye(2)] * 3, C=np.eye(2)), "time"),
        (PAIR.replace(P0=np.inf), "P0"),
        (kl.System(A=np.eye(2), C=np.eye(2), Q=np.zeros((2, 2))), "steady state"),
    ],
)
def test_what_the_page_cannot_take_is_refused_and_the_earlier_system_stays(saved, complaint):
    study = own(PAIR, public_targets=["state 1"], private_targets=["state 0"])
    with pytest.raises(ValueError, match=complaint):
        study.saved = saved
    assert (study.system, study.public_targets) == (PAIR, ["state 1"])


@pytest.mark.parametrize(("public", "complaint"), [([], "0 public"), (["state 1"], "Both lists")])
def test_a_bad_choice_of_targets_is_named(public, complaint):
    with pytest.raises(ValueError, match=complaint):
        _ = own(PAIR, public_targets=public).summary


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"example": "paper"}, "3 positive, 12 zero and 5 negative eigenvalues, as the paper"),
        (
            {"example": "paper", "epsilon": 100},
            "6 positive, 12 zero and 2 negative eigenvalues, as",
        ),
        ({"example": "paper", "beta": 0}, "derives 3, 12 and 5, for β above 0"),
        ({"example": "paper", "M": 20, "beta": 9, "gamma": 9, "epsilon": 1}, "for small β and γ"),
        ({"example": "paper", "sensors": 5}, "needs a sensor for each target"),
        ({"example": "convoy", "epsilon": 1}, "needs the targets to be the whole state"),
        (
            {"system": kl.System(A=PAIR.A, C=np.ones((3, 2)))},
            "sensors that tell every target apart",
        ),
    ],
)
def test_the_count_of_signs_is_the_papers_or_says_what_the_paper_assumes(settings, count):
    assert count in ProtectStudy(method=MATRICES, **settings).summary


def test_the_bits_at_the_chosen_beta_are_those_of_its_variances():
    study = own(PAIR, method=WEIGHTS, M=1, beta=0.7)
    run = study.compression
    public = np.log2(run.next_public_variance[-2] / run.public_variance[-1]) / 2
    private = np.log2(run.next_private_variance[-2] / run.private_variance[-1]) / 2
    assert f"{number(public)} bits about the public targets and {number(private)} " in study.summary


def test_the_papers_method_is_shown_at_the_beta_that_meets_a_smoothers_floor():
    study = ProtectStudy(floor_share=0.45)
    assert (study.paper_beta, study.comparison["meets"][PAPER]) == (0.2, True)


@pytest.mark.parametrize("attacker", ["smoother", "filter"])
@pytest.mark.parametrize("example", ["building", "convoy", "two machines", "paper"])
def test_the_papers_beta_is_the_cheapest_that_meets_the_floor_if_any_does(example, attacker):
    study = ProtectStudy(example=example, attacker=attacker)
    for study.floor_share in SHARES:
        cost = {b: each.public_variance["filter"] for b, each in study.paper_audits.items()}
        hidden = {b: each.private_variance[attacker] for b, each in study.paper_audits.items()}
        enough = [beta for beta in hidden if hidden[beta] >= study.floor]
        expected = min(enough, key=cost.get) if enough else max(hidden, key=hidden.get)
        assert study.paper_beta == expected


def test_a_floor_can_be_a_variance_and_the_last_one_set_holds():
    study = ProtectStudy(system=PAIR, floor_variance=3.5)
    free, highest = kl.floor_range(PAIR, public=[0], private=[1])
    assert study.floor == study.release.floor == study.noisy_release.floor == 3.5
    assert study.share_of_range == pytest.approx((3.5 - free) / (highest - free))
    study.attacker = "filter"
    assert study.release.private_variance == pytest.approx(3.5)
    for share in (0.6, 0.3):
        study.update(floor_variance=3.5)
        study.update(attacker="smoother", floor_share=share)
        assert study.floor == pytest.approx(free + share * (highest - free))
    study.floor_variance = 100
    with pytest.raises(ValueError, match=f"floor of 100.*{number(highest)}"):
        _ = study.release
    assert f"is {number(highest)}." in study.summary
    assert not study.comparison["meets"].any()
    study.example = "convoy"
    assert study.floor_variance == 0


TRIO = random_system(1, outputs=3, inputs=0).replace(S=np.zeros((3, 3)))


@pytest.mark.parametrize("attacker", ["smoother", "filter"])
@pytest.mark.parametrize("share", [0, 0.8, np.array([0.9, 0.6])], ids=["zero", "sum", "each"])
def test_a_loaded_release_is_judged_at_its_own_floor_and_stays_the_release(attacker, share):
    targets = {"public": [0], "private": [1, 2], "attacker": attacker}
    highest = kl.empty_release(TRIO, **targets).private_variances
    floor = share * (highest if np.ndim(share) else highest.sum())
    saved = kl.protect(TRIO, **targets, floor=floor, memory=4)
    study = ProtectStudy(saved=saved)
    for same in (study, ProtectStudy(saved=saved, **study.settings())):
        assert (same.attacker, same.floor) == (attacker, np.sum(floor))
        assert same.release is saved
        assert same.summary.startswith("Your release meets")
    study.floor_share = 0.3
    assert study.release.floor == study.floor != np.sum(floor)
    assert not study.as_saved


def test_a_loaded_release_that_misses_one_targets_floor_is_not_passed_on_the_sum():
    raw = kl.raw_release(TRIO, public=[0], private=[1, 2], attacker="filter")
    study = ProtectStudy(saved=raw.replace(floor=raw.private_variances * [1.05, 0.01]))
    assert raw.private_variance > study.floor
    assert study.summary.startswith("Your release misses")
    assert study.comparison["meets"][BEST]


@pytest.mark.parametrize("given", [PAIR, "A = [0.8 0.3; 0 0.9]; C = eye(2)"])
def test_each_way_of_giving_a_system_is_honoured(given):
    assigned, updated = ProtectStudy(), ProtectStudy(sensors=9, floor_variance=50)
    assigned.saved = PAIR
    updated.update(system=given)
    direct = kl.floor_range(PAIR, public=[0], private=[1])
    for study in (ProtectStudy(saved=PAIR), ProtectStudy(system=given), assigned, updated):
        assert (study.example, study.system, study.floor_range) == ("your file", PAIR, direct)
        assert ProtectStudy(**study.settings()).floor == study.floor
    updated.update(system=None)
    assigned.saved = None
    assert updated.system == assigned.system == kl.examples.building().system


def test_a_study_is_copied_by_its_parameters_values():
    study = ProtectStudy(example="convoy")
    values = {name: value for name, value in study.param.values().items() if name != "name"}
    assert ProtectStudy(**values).settings() == study.settings()


def test_a_size_beside_another_example_is_named_and_kept_for_the_papers_system():
    with pytest.warns(kl.DataWarning, match="sensors belongs to the paper's system"):
        study = ProtectStudy(example="convoy", sensors=9)
    assert study.system == kl.examples.convoy().system
    assert study.settings() == ProtectStudy(example="convoy").settings()
    study.example = "paper"
    assert study.system.outputs == 9


def test_every_setting_alone_is_refused_or_moves_a_result():
    def figures(study):
        errors = study.errors_against_epsilon.private
        return study.description, study.floor, study.compression.cov.sum(), errors.sum()

    values = {"own_system": PAIR, "saved": PAIR, "example": "convoy", "attacker": "filter"}
    values |= {"sensors": 9, "public_states": 2, "private_states": 2, "seed": 1, "M": 2, "steps": 4}
    values |= {"beta": 1, "gamma": 1, "epsilon": 1, "floor_share": 0.3, "floor_variance": 4}
    refused = {"public_targets": ["state 0"], "private_targets": ["state 1"]}
    assert {*values, *refused, "method", "name"} == set(ProtectStudy.param)
    usual = figures(ProtectStudy())
    for name, value in values.items():
        assigned = ProtectStudy()
        setattr(assigned, name, value)
        assert figures(assigned) == figures(ProtectStudy(**{name: value})) != usual, name
    for name, value in refused.items():
        with pytest.raises(InputError, match=name):
            ProtectStudy(**{name: value})


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"saved": PAIR, "example": "convoy"}, "example is 'convoy'"),
        ({"system": PAIR, "example": "building"}, "example is 'building'"),
        ({"system": TRIO, "saved": PAIR}, "different systems"),
        ({"system": PAIR, "public_targets": ["state 7"]}, "state 7"),
        ({"system": PAIR, "M": 3}, "at most 2"),
        ({"floor_share": 0.3, "floor_variance": 4}, "expected one of them"),
    ],
)
def test_settings_that_contradict_each_other_are_refused_and_change_nothing(settings, complaint):
    study = ProtectStudy(saved=kl.raw_release(TRIO, public=[[1, 1, 0]], private=[2]))
    before = study.param.values()
    with pytest.raises(InputError, match=complaint):
        study.update(**settings)
    assert study.param.values() == before


def test_the_frontier_is_the_librarys_at_the_sliders_floors():
    study = ProtectStudy(system=PAIR, attacker="filter")
    floors = study.frontier.floors
    direct = kl.frontier(PAIR, public=[0], private=[1], floors=floors, attacker="filter")
    assert study.floor in floors
    assert_allclose(study.frontier.public_variance, direct.public_variance)
    assert_allclose(study.frontier.noisy_public_variance, direct.noisy_public_variance)
