"""The setting `quantiles` on a number stream."""

import numpy as np
import pytest
from msgspec.structs import replace

import streamlearn
from streamlearn import Learner
from tests.support.rig import Rig

PAIR = [0.1, 0.9]


def made_up(seed, noise):
    rng = np.random.default_rng(seed)
    centre = 100 + rng.normal(size=len(noise)).cumsum()
    return centre[:, None] + rng.normal(0, 0.3, (len(noise), 4)), centre + noise * rng.normal(size=len(noise))


def inside(result, outcomes):
    return (result.quantiles[:, 0] <= outcomes) & (outcomes <= result.quantiles[:, 1])


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_a_band_changes_neither_predictions_nor_weights(rule):
    rounds = made_up(0, np.ones(300))
    plain, banded = (streamlearn.replay(*rounds, rule=rule, delay=2, quantiles=q) for q in (None, PAIR))
    assert banded.predictions.tolist() == plain.predictions.tolist()
    assert replace(banded.summary, coverage=None) == plain.summary
    assert plain.quantiles is None
    assert np.isnan(banded.quantiles).any(1).tolist() == [True] * 7 + [False] * 293


@pytest.mark.parametrize("schedule", [{}, {"block": 24}])
def test_the_summary_counts_what_was_published(schedule):
    advice, outcomes = made_up(1, np.exp(np.sin(np.arange(3_000) / 50)))
    result = streamlearn.replay(advice, outcomes, rule="mlpol", quantiles=PAIR, **schedule)
    published = ~np.isnan(result.quantiles[:, 0])
    shares = (outcomes[:, None] <= result.quantiles)[published].mean(0)
    assert list(result.summary.coverage.values()) == shares.tolist() == pytest.approx(PAIR, abs=0.02)


def test_coverage_recovers_within_200_rounds_after_the_noise_triples():
    hits = []
    for seed in range(20):
        advice, outcomes = made_up(seed, np.repeat([1, 3], [2_000, 400]))
        hits.append(inside(streamlearn.replay(advice, outcomes, rule="mlpol", quantiles=PAIR), outcomes))
    share = np.mean(hits, axis=0)
    assert share[2_000:2_010].mean() < 0.6
    assert [share[2_100:2_200].mean(), share[2_200:].mean()] == pytest.approx([0.8, 0.8], abs=0.04)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_other_units_give_the_same_band_scaled(factor):
    advice, outcomes = made_up(2, np.ones(500))
    usual, other = (streamlearn.replay(advice * f, outcomes * f, quantiles=PAIR) for f in (1, factor))
    assert other.quantiles / factor == pytest.approx(usual.quantiles, rel=1e-6, nan_ok=True)


def test_a_band_stops_at_a_floor_that_outcomes_sit_on():
    advice, outcomes = (np.maximum(one - np.median(one), 0) for one in made_up(3, np.ones(1_000)))
    assert np.nanmin(streamlearn.replay(advice, outcomes, rule="mlpol", quantiles=PAIR).quantiles) == 0


def test_labels_get_no_band():
    learner = Learner(quantiles=PAIR)
    for round in range(8):
        assert learner.predict(round, ["up"]).quantiles is None
        learner.learn(round, "up")


def send(rig, rounds):
    """Each outcome comes three rounds late."""
    advice, outcomes = made_up(4, np.ones(3_100))
    messages = []
    for t in rounds:
        messages += [{"round": t, "advice": advice[t].tolist()}, {"round": t - 3, "outcome": outcomes[t - 3]}]
    return rig.send(messages)[-1]


@pytest.mark.parametrize("before", [None, [0.2, 0.8], [0.1, 0.5, 0.9]])
def test_a_band_added_later_is_the_band_from_the_start(before):
    late, always = (Rig(defaults={"rule": "mlpol", "quantiles": levels}) for levels in (before, PAIR))
    for rig in (late, always):
        send(rig, range(40))
        rig.configure(defaults={"rule": "mlpol", "quantiles": PAIR})
    assert send(late, range(40, 60)) == send(always, range(40, 60))
    assert late.summary() == always.summary()


def test_levels_come_change_and_go_on_a_trimmed_journal(tmp_path):
    rig, plain = Rig(tmp_path, journal_size="100KB"), Rig()
    for start in range(0, 3_000, 100):
        send(rig, range(start, start + 100))
        send(plain, range(start, start + 100))
    assert not rig.engine.streams["s"].archive.complete
    for start, levels in [(3_000, PAIR), (3_010, [0.05, 0.5, 0.95]), (3_020, [])]:
        rig.configure(journal_size="100KB", defaults={"quantiles": levels})
        rig.crash()
        answers = send(rig, range(start, start + 10))
        assert [list(one.pop("quantiles", ())) for one in answers] == [list(map(str, levels))] * 10
        assert list(answers) == list(send(plain, range(start, start + 10)))
        assert replace(rig.summary(), coverage=None) == plain.summary()
