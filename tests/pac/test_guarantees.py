"""Over many seeded trials, a guarantee fails in at most a delta share. True errors are computed exactly."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom

from streamlearn.pac import DecisionList, Threshold
from streamlearn.pac.bounds import log_decision_lists, samples_needed

TRIALS = 1000
EPSILON = DELTA = 0.1
MOST_MISSES = binom.ppf(0.999, TRIALS, DELTA)


@pytest.mark.parametrize("estimate", ["smallest-positive", "largest-negative", "midpoint"])
def test_a_threshold_misses_epsilon_in_at_most_a_delta_share(estimate):
    random = np.random.default_rng(1)
    learner = Threshold(estimate=estimate, direction="above", delta=DELTA)
    misses = 0
    for _ in range(TRIALS):
        values = random.random(samples_needed(EPSILON, DELTA))
        misses += abs(learner.fit(values, values >= 0.5).model_.threshold - 0.5) > EPSILON
    assert misses <= MOST_MISSES


@pytest.mark.parametrize("cells", [(0, 1), (0, 1, np.nan)], ids=["known", "unknown"])
def test_a_decision_list_misses_epsilon_in_at_most_a_delta_share(cells):
    random = np.random.default_rng(2)
    population = np.array(list(itertools.product(cells, repeat=4)))
    examples = samples_needed(EPSILON, DELTA, log_decision_lists(4, unknowns=len(cells) == 3))
    misses = 0
    for _ in range(TRIALS):
        truth = np.zeros(len(population), dtype=bool)
        for feature in random.permutation(4):
            truth[population[:, feature] == random.integers(2)] = random.integers(2)
        chances = random.dirichlet(np.full(len(population), 0.5))
        drawn = random.choice(len(population), examples, p=chances)
        learner = DecisionList(delta=DELTA).fit(population[drawn], truth[drawn])
        assert learner.certificate_.training_errors == 0
        misses += chances @ (learner.predict(population) != truth) > EPSILON
    assert misses <= MOST_MISSES


def test_the_certificate_holds_when_noise_lets_only_some_samples_be_separated():
    random = np.random.default_rng(3)
    noise, misses, methods = 0.02, 0, set()
    for _ in range(TRIALS):
        values = random.random(50)
        learner = Threshold(delta=DELTA).fit(values, (values >= 0.5) ^ (random.random(50) < noise))
        assert learner.model_.comparison == ">="
        error = noise + (1 - 2 * noise) * abs(learner.model_.threshold - 0.5)
        misses += error > learner.certificate_.epsilon
        methods.add(learner.certificate_.method)
    assert methods == {"compression", "holdout"}
    assert misses <= MOST_MISSES
