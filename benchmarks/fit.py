"""Fitting a decision list, beside scikit-learn's decision tree on the same array."""

import time
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from streamlearn.pac import DecisionList

FEATURES = 100
RULES = 20


def labelled_by_a_list(rows: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    features = random.integers(0, 2, (rows, FEATURES), dtype=np.uint8)
    outcomes = np.zeros(rows, dtype=bool)
    for position, feature in enumerate(random.permutation(FEATURES)[:RULES]):
        outcomes[features[:, feature] == random.integers(2)] = position % 2 == 0
    return features, outcomes ^ (random.random(rows) < noise)


def seconds(estimator: Any, data: tuple[np.ndarray, np.ndarray], repeats: int = 1) -> float:
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        estimator.fit(*data)
        timings.append(time.perf_counter() - start)
    return min(timings)


def measure(quick):
    rows, ratios = 100_000 if quick else 1_000_000, []
    for noise in (0.0, 0.05):
        data = labelled_by_a_list(rows, noise)
        ratios.append(
            seconds(DecisionTreeClassifier(random_state=0), data) / seconds(DecisionList(), data, repeats=3)
        )
    yield f"`fit`, {rows:,} x {FEATURES}: a list fits / 5% wrong labels", "DecisionTreeClassifier", *ratios
