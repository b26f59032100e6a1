import itertools
import math

import pytest
from scipy.stats import beta

from streamlearn.pac import bounds


@pytest.mark.parametrize(
    ("errors", "examples"), [(0, 1), (0, 100), (3, 10), (99, 100), (250, 2437), (15_000, 300_000)]
)
def test_the_binomial_bound_equals_clopper_and_pearsons(errors, examples):
    expected = beta.ppf(0.975, errors + 1, examples - errors)
    assert bounds.binomial_epsilon(errors, examples, 0.025) == pytest.approx(expected, rel=1e-8)


def test_a_model_that_is_always_wrong_has_no_bound_below_one():
    assert bounds.binomial_epsilon(7, 7, 0.05) == 1


@pytest.mark.parametrize("features", [1, 5, 10_000])
def test_list_counts_equal_the_exact_integers(features):
    plain = math.factorial(features) * 4**features
    with_unknowns = 2 * math.factorial(2 * features) * 4**features
    assert bounds.log_decision_lists(features) == pytest.approx(math.log(plain))
    assert bounds.log_decision_lists(features, unknowns=True) == pytest.approx(math.log(with_unknowns))


def distinct_lists(features, cells):
    rows = list(itertools.product(cells, repeat=features))
    found = frontier = {(answer,) * len(rows) for answer in (0, 1)}
    while frontier:
        frontier = {
            tuple(answer if row[feature] == value else rest for row, rest in zip(rows, tail, strict=True))
            for tail in frontier
            for feature, value, answer in itertools.product(range(features), (0, 1), (0, 1))
        } - found
        found = found | frontier
    return len(found)


@pytest.mark.parametrize("features", [2, 3])
def test_the_counts_leave_room_for_the_sample_to_choose_between_them(features):
    assert distinct_lists(features, (0, 1)) < 0.44 * math.exp(bounds.log_decision_lists(features))
    assert distinct_lists(features, (0, 1, None)) < 0.40 * math.exp(bounds.log_decision_lists(features, True))
