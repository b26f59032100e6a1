"""Seeded inputs: experts of differing skill."""

from statistics import NormalDist

import numpy as np

LEVELS = [0.01, 0.025, *(k / 20 for k in range(1, 20)), 0.975, 0.99]  # the forecast hubs' 23


def table(kind, rounds, experts, asleep=0.0, seed=0):
    """Advice and outcomes as arrays. Labels are 0 and 1."""
    rng = np.random.default_rng(seed)
    if kind == "label":
        outcomes = rng.integers(2, size=rounds).astype(float)
        wrong = rng.random((rounds, experts)) < rng.uniform(0.2, 0.5, experts)
        advice = np.abs(outcomes[:, None] - wrong)
    elif kind == "number":
        outcomes = rng.normal(size=rounds).round(3)
        advice = (
            outcomes[:, None] + rng.normal(size=(rounds, experts)) * rng.uniform(0.2, 1, experts)
        ).round(3)
    elif kind == "quantiles":
        medians, outcomes = table("number", rounds, experts, seed=seed)
        normal = [NormalDist().inv_cdf(level) for level in LEVELS]
        advice = (medians[:, :, None] + np.outer(rng.uniform(0.2, 1, experts), normal)).round(3)
    else:
        outcomes, advice = rng.integers(3, size=rounds), rng.dirichlet([3, 3, 3], (rounds, experts)).round(4)
    if asleep:
        advice[:, 1:][rng.random((rounds, experts - 1)) < asleep] = np.nan
    return advice, outcomes


def rounds(kind, count, experts, asleep=0.0):
    """The same as dictionaries, with words for labels."""
    spell = {
        "label": lambda value: "up" if value else "down",
        "number": float,
        "quantiles": lambda value: (
            dict(zip(map(str, LEVELS), value, strict=True)) if isinstance(value, list) else value
        ),
        "distribution": lambda value: (
            dict(zip("HDA", value, strict=True)) if isinstance(value, list) else "HDA"[value]
        ),
    }[kind]
    advice, outcomes = table(kind, count, experts, asleep)
    awake = ~np.isnan(advice if advice.ndim == 2 else advice[:, :, 0])
    return [
        ({f"expert{i}": spell(row[i]) for i in np.flatnonzero(speaks).tolist()}, spell(outcome))
        for row, speaks, outcome in zip(advice.tolist(), awake, outcomes.tolist(), strict=True)
    ]


def as_curve(rounds):
    return {name: [advice[name] for advice, _ in rounds] for name in rounds[0][0]}, [y for _, y in rounds]
