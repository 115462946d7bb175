import numpy as np
import pytest

from kalmanlab.studies import TrackStudy


@pytest.mark.parametrize("motion", TrackStudy.param.motion.objects)
def test_the_right_model_claims_its_actual_error_and_is_seldom_called_wrong(motion):
    studies = [TrackStudy(motion=motion, seed=seed) for seed in range(40)]
    for name in ("filter", "smoother"):
        accuracy = [study.accuracy[name] for study in studies]
        ratio = np.mean([(each.actual / each.claimed) ** 2 for each in accuracy])
        assert ratio == pytest.approx(1, abs=0.25)
        assert np.mean([each.coverage for each in accuracy]) == pytest.approx(0.954, abs=0.025)
    assert sum("reveal a wrong model" in study.summary for study in studies) <= 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"assumed_Q": 0.003}, "lags behind"),
        ({"assumed_R": 0.003}, "chases noise"),
        ({"assumed_Q": 0.1, "assumed_R": 0.1}, "too sure of itself"),
        ({"assumed_Q": 10, "assumed_R": 10}, "too cautious"),
    ],
)
def test_the_innovations_name_the_mistuning(setting, words, seed):
    assert words in TrackStudy(seed=seed, **setting).summary


def test_the_gap_has_no_measurement_and_the_smoother_is_surer_at_its_end():
    study = TrackStudy(gap=0.2, dropped=0)
    assert np.flatnonzero(np.isnan(study.measurements)).tolist() == list(range(80, 120))
    assert study.smoothed.cov[119, 0, 0] < study.filtered.cov[119, 0, 0] / 4
