import math

import numpy as np
import pytest

from streamlearn.errors import InputError, SettingsError
from streamlearn.pac import Threshold
from streamlearn.pac.threshold import ThresholdSample


@pytest.mark.parametrize(
    ("estimate", "outcomes", "condition"),
    [
        ("smallest-positive", "NNYY", "x0 >= 4.0"),
        ("largest-negative", "NNYY", "x0 > 2.0"),
        ("midpoint", "NNYY", "x0 >= 3.0"),
        ("smallest-positive", "YYNN", "x0 <= 2.0"),
        ("largest-negative", "YYNN", "x0 < 4.0"),
        ("midpoint", "YYNN", "x0 <= 3.0"),
    ],
)
def test_each_estimate_in_each_direction(estimate, outcomes, condition):
    learner = Threshold(estimate=estimate).fit([1, 2, 4, 8], list(outcomes))
    assert learner.model_.lines() == [f"if {condition} then Y", "else N"]
    assert "".join(learner.predict([1, 2, 4, 8])) == outcomes


@pytest.mark.parametrize("low", [1.0, math.nextafter(1.0, 2), 1.7e308, 5e-324])
def test_the_midpoint_separates_neighbouring_floats(low):
    values = [low, math.nextafter(low, math.inf)]
    assert Threshold(estimate="midpoint").fit(values, [0, 1]).predict(values).tolist() == [0, 1]


def test_a_separable_sample_is_certified_by_compression_without_its_incomplete_rows():
    values = [*range(1000), None, 3]
    certificate = Threshold().fit(values, [0] * 400 + [1] * 600 + [1, None]).certificate_
    assert (certificate.method, certificate.examples) == ("compression", 1000)
    assert certificate.epsilon == pytest.approx((2 * math.log(1000) + math.log(40)) / 998)


def test_no_threshold_errs_less_than_the_one_learnt():
    random = np.random.default_rng(0)
    for _ in range(100):
        values, outcomes = random.integers(0, 8, 15), random.random(15) < 0.5
        sample = ThresholdSample.read(values, outcomes, "midpoint", "auto", None)
        errors = [int(((values >= cut) != outcomes).sum()) for cut in range(9)]
        assert sample.errors(sample.fit_loosely()) == min(min(errors), 15 - max(errors))


def test_the_positive_label_can_be_named():
    model = Threshold(positive="HOT").fit([10, 30], ["mild", "hot"]).model_
    assert model.lines() == ["if x0 >= 30.0 then hot", "else mild"]


def test_one_outcome_gives_one_answer():
    assert Threshold().fit([1, 2], ["ok", "ok"]).model_.lines() == ["always ok"]


def test_mistakes_are_named():
    with pytest.raises(InputError, match="holds 'warm' in row 2"):
        Threshold().fit([1, "warm"], [0, 1])
    with pytest.raises(InputError, match="one feature, and there are 2"):
        Threshold().fit([[1, 2]], [0])
    with pytest.raises(InputError, match="unknown cells"):
        Threshold().fit([1, 2], [0, 1]).predict([np.nan])
    with pytest.raises(SettingsError, match="estimate must be one of"):
        Threshold(estimate="mean").fit([1], [0])
