import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

from streamlearn.errors import InputError
from streamlearn.pac import DecisionList
from streamlearn.pac.decision_list import ListSample


def labelled_by_a_list(seed, rows, features, unknown=0.0):
    random = np.random.default_rng(seed)
    table = (random.random((rows, features)) < random.random(features)).astype(float)
    table[random.random(table.shape) < unknown] = np.nan
    outcomes = np.full(rows, random.integers(2))
    for feature in random.integers(features, size=2 * features):
        outcomes[table[:, feature] == random.integers(2)] = random.integers(2)
    return table, outcomes


@pytest.mark.parametrize("unknown", [0, 0.3])
def test_any_sample_labelled_by_a_list_is_fitted_without_error(unknown):
    for seed in range(60):
        table, outcomes = labelled_by_a_list(seed, rows=1 + 5 * seed, features=1 + seed % 9, unknown=unknown)
        model = ListSample.read(table, outcomes).fit_exactly()
        rows = [{f"x{index}": cell for index, cell in enumerate(row)} for row in table.tolist()]
        assert [model.answer(row) for row in rows] == outcomes.tolist()


@pytest.mark.parametrize(
    ("unknown", "hypotheses"), [(0, math.factorial(6) * 4**6), (0.1, 2 * math.factorial(12) * 4**6)]
)
def test_a_list_that_fits_is_certified_by_counting_with_half_of_delta(unknown, hypotheses):
    certificate = DecisionList(delta=0.01).fit(*labelled_by_a_list(0, 5000, 6, unknown)).certificate_
    assert (certificate.method, certificate.training_errors) == ("counting", 0)
    assert certificate.epsilon == pytest.approx((math.log(hypotheses) + math.log(200)) / 5000)


def test_categories_read_from_the_data_are_paid_for():
    table = pl.DataFrame({"colour": ["Red", "green", "blue", "red "] * 250, "round": range(1000)})
    learner = DecisionList().fit(table, ["stop", "go", "go", "stop"] * 250)
    assert learner.model_.lines() == ["if colour is Red then stop", "else go"]
    assert learner.model_.columns == ("colour",)
    expected = (math.log(6 * 4**3) + 3 * math.log(8 * 1000) + math.log(40)) / 997
    assert learner.certificate_.epsilon == pytest.approx(expected)


def test_letters_that_only_look_boolean_are_categories():
    learner = DecisionList().fit(pl.DataFrame({"ring": ["f", "n", "t"]}), [1, 0, 0])
    assert learner.predict(pl.DataFrame({"ring": ["f", "n"]})).tolist() == [1, 0]


def test_under_noise_the_list_is_recovered_and_certified_on_held_out_rows():
    random = np.random.default_rng(0)
    table = random.integers(0, 2, (5000, 20))
    truth = (table[:, 3] == 0) & ((table[:, 7] == 1) | (table[:, 11] == 1))
    learner = DecisionList().fit(table, truth ^ (random.random(5000) < 0.1))
    certificate = learner.certificate_
    assert learner.predict(table).tolist() == truth.tolist()
    assert certificate.reason == "no decision list fits all 5,000 examples"
    assert (certificate.training_examples, certificate.holdout_examples) == (3500, 1500)
    errors = certificate.holdout_errors
    assert certificate.epsilon == pytest.approx(beta.ppf(0.975, errors + 1, 1500 - errors))


def test_a_route_chosen_beforehand_gets_all_of_delta():
    certificate = DecisionList(holdout=0.5).fit([[0], [1]] * 100, [0, 1] * 100).certificate_
    assert certificate.epsilon == pytest.approx(1 - 0.05 ** (1 / 100))


def test_memorising_row_names_earns_no_guarantee():
    outcomes = np.random.default_rng(0).integers(0, 2, 400)
    certificate = DecisionList().fit([f"row{row}" for row in range(400)], outcomes).certificate_
    assert (certificate.method, certificate.training_errors) == ("holdout", 0)
    assert certificate.epsilon > 0.5


def test_a_part_of_the_table_learns_nothing_of_the_other_rows_values():
    cells, outcomes = ["b", "c", "d", "b", "a", None], [1, 0, 0, 1, 0, 1]
    part = ListSample.read(cells, outcomes).take(np.arange(4))
    alone = ListSample.read(cells[:4], outcomes[:4])
    assert part.fit_exactly() == alone.fit_exactly()
    assert part.epsilon(0.1) == alone.epsilon(0.1)


def test_a_column_of_measurements_is_refused():
    with pytest.raises(InputError, match="'x0' has 2,000 different values"):
        DecisionList().fit(np.arange(2000) / 7, np.arange(2000) % 2)
