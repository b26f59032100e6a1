"""Streams for a report to show."""

import numpy as np

from streamlearn import Learner


def played(rounds, retired=(), **settings):
    learner = Learner(**settings)
    learner._core.history_points = 256
    for number, (advice, outcome) in enumerate(rounds):
        learner.predict(number, advice)
        learner.learn(number, outcome)
    if retired:
        learner.retire(*retired)
    return learner.summary(), learner._core.trace(256)


def noisy(experts, rounds, scale=1.0):
    noise = np.random.default_rng(0).uniform(-1, 1, (rounds, experts)) * np.linspace(0.2, 1, experts) * scale
    return [({f"expert {i}": value for i, value in enumerate(row)}, 0.1 * scale) for row in noise.tolist()]
