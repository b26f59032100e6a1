"""What `auto` promises beyond the laws that every rule obeys."""

import numpy as np
import pytest

from streamlearn import Learner, replay
from streamlearn.rules.auto.median import middle_pair
from streamlearn.simulations import simulate

NUMBER_LOSSES = {
    "square": {"loss": "square"},
    "absolute": {"loss": "absolute"},
    "percentage": {"loss": "percentage"},
    "pinball": {"loss": "pinball", "quantile": 0.9},
}
every_number_loss = pytest.mark.parametrize("loss", NUMBER_LOSSES)


def forecasts(rounds=1000, experts=5, persistence=0.0, seed=0):
    """Experts of falling skill, who share an error of which `persistence` carries over to the next round."""
    random = np.random.default_rng(seed)
    truth = 100 + 10 * np.sin(np.arange(rounds) / 20)
    shared = random.normal(size=rounds)
    for t in range(1, rounds):
        shared[t] += persistence * shared[t - 1]
    noise = random.normal(size=(rounds, experts)) * np.linspace(0.5, 3, experts)
    return truth[:, None] + noise, truth + shared


def play(advice, outcomes, loss="square", rule="auto", **schedule):
    return replay(advice, outcomes, rule=rule, **NUMBER_LOSSES[loss], **schedule)


def losses(predictions, outcomes, loss="square"):
    error = predictions - outcomes
    return {
        "square": error**2,
        "absolute": abs(error),
        "percentage": abs(error / outcomes),
        "pinball": ((error > 0) - 0.9) * error,
    }[loss]


def weights(summary):
    return np.array([expert.weight for expert in summary.experts.values()])


def over_mlpol(advice, outcomes, **settings):
    auto, mlpol = (play(advice, outcomes, rule=rule, **settings).summary for rule in ("auto", "mlpol"))
    return auto.loss / mlpol.loss


def test_two_large_forecasts_start_at_their_mean_and_keep_sane_weights():
    learner = Learner()
    assert learner.predict(1, {"a": 50_000, "b": 50_200}).prediction == 50_100
    learner.learn(1, 50_090)
    nearer, farther = weights(learner.summary())
    assert learner.summary().rule == "auto"
    assert nearer > farther > 0
    assert nearer + farther == pytest.approx(1)
    assert 50_000 <= learner.predict(2, {"a": 50_000, "b": 50_200}).prediction <= 50_100


@pytest.mark.parametrize("unusable", [float("nan"), 1e308])
def test_an_unusable_value_is_the_same_as_sleeping(unusable):
    advice, outcomes = forecasts(40)
    sending, sleeping = Learner(), Learner()
    for t, (row, outcome) in enumerate(zip(advice.tolist(), outcomes.tolist(), strict=True)):
        for learner, odd in ((sending, unusable), (sleeping, None)):
            learner.predict(t, [odd, *row[1:]] if t == 20 else row)
            learner.learn(t, outcome)
    assert sending.summary().experts == sleeping.summary().experts
    assert sending.summary().loss == sleeping.summary().loss


@every_number_loss
@pytest.mark.parametrize("fault", ["best expert", "worst expert", "outcome"])
@pytest.mark.parametrize("schedule", [{}, {"delay": 5}, {"block": 24}], ids=str)
def test_one_wild_value_is_forgotten_within_200_rounds(loss, fault, schedule):
    advice, outcomes = forecasts(persistence=0.8)
    calm = losses(play(advice, outcomes, loss, **schedule).predictions, outcomes, loss)
    for when in (0, 1, 2, 3, 10, 100, 500):
        wild_advice, wild_outcomes = advice.copy(), outcomes.copy()
        if fault == "outcome":
            wild_outcomes[when] *= 1000
        else:
            wild_advice[when, 0 if fault == "best expert" else -1] = 1e20
        disturbed = losses(play(wild_advice, wild_outcomes, loss, **schedule).predictions, outcomes, loss)
        later = slice(when + 200, when + 400)
        assert disturbed[later].mean() == pytest.approx(calm[later].mean(), rel=0.1), f"round {when}"


@pytest.mark.parametrize("experts", [2, 3, 8])
@pytest.mark.parametrize("broken", [slice(0, None), slice(500, None), slice(500, 530)], ids=str)
def test_an_expert_in_the_wrong_units_is_set_aside(experts, broken):
    advice, outcomes = forecasts(2000, experts)
    calm = losses(play(advice, outcomes).predictions, outcomes)
    advice[broken, -1] *= 1000
    result = play(advice, outcomes)
    assert losses(result.predictions, outcomes)[10:].mean() < 1.1 * calm[10:].mean()
    assert weights(result.summary)[-1] < 0.5 / experts


def test_a_lone_voice_is_heard_once_the_majority_has_proved_wrong():
    advice, outcomes = forecasts()
    advice[500:, 0] += 10_000
    outcomes[500:] += 10_000
    assert abs(play(advice, outcomes).predictions - outcomes)[520:].mean() < 100


def test_learning_goes_on_between_repeated_wild_outcomes():
    advice, outcomes = forecasts(2000, persistence=0.8)
    wild = outcomes.copy()
    wild[50:1000:50] *= 1000
    calm, disturbed = (losses(play(advice, y).predictions, outcomes)[1200:].mean() for y in (outcomes, wild))
    assert disturbed < 1.1 * calm


@pytest.mark.parametrize("experts", [2, 5])
@pytest.mark.parametrize(
    ("loss", "factor", "shift"),
    [(loss, factor, 0) for loss in NUMBER_LOSSES for factor in (1e-6, 1e6)]
    + [(loss, 1, 273.15) for loss in NUMBER_LOSSES if loss != "percentage"],
)
def test_other_units_give_the_same_weights_and_predictions(loss, factor, shift, experts):
    advice, outcomes = forecasts(experts=experts, persistence=0.8)
    usual, other = (
        play(advice, outcomes, loss),
        play(advice * factor + shift, outcomes * factor + shift, loss),
    )
    assert weights(other.summary) == pytest.approx(weights(usual.summary), abs=1e-7)
    assert (other.predictions - shift) / factor == pytest.approx(usual.predictions, rel=1e-7)


@every_number_loss
@pytest.mark.parametrize("delay", [0, 3])
def test_predictions_stay_within_what_has_been_seen(loss, delay):
    # Outcomes are capped, and the advice climbs towards the cap from below: a correction would overshoot.
    random = np.random.default_rng(0)
    wave = 5 + 4 * np.sin(np.arange(600) / 15)
    advice, outcomes = wave[:, None] + random.normal(0, 0.1, (600, 3)), np.minimum(wave + 4, 10)
    predictions = play(advice, outcomes, loss, delay=delay).predictions
    for t, prediction in enumerate(predictions):
        seen = np.concatenate([advice[: t + 1].ravel(), outcomes[: max(t - delay, 0)]])
        assert seen.min() <= prediction <= seen.max()
    assert (predictions > advice.max(axis=1)).mean() > 0.5


@every_number_loss
def test_values_of_every_size_give_finite_results(loss):
    random = np.random.default_rng(0)
    table = random.choice([-1e30, -1, -1e-300, 0, 1e-160, 1e-30, 0.5, 1e30], (2000, 5))
    for first in range(0, 2000, 100):
        result = play(table[first:, 1:], table[first:, 0], loss)
        assert np.abs(result.predictions).max() <= 1e30
        assert np.isfinite(result.summary.loss)
        assert weights(result.summary).sum() == pytest.approx(1)


def test_an_outcome_of_zero_under_percentage_is_not_scored():
    advice, outcomes = forecasts(100)
    outcomes[[0, 50]] = 0
    result = play(advice, outcomes, "percentage")
    scored = outcomes != 0
    assert result.summary.rounds == 98
    assert result.summary.loss == pytest.approx(
        losses(result.predictions[scored], outcomes[scored], "percentage").sum()
    )


@every_number_loss
def test_the_reported_loss_is_the_true_loss(loss):
    advice, outcomes = forecasts(persistence=0.8)
    outcomes[500] *= 1000
    result = play(advice, outcomes, loss, delay=2)
    assert result.summary.loss == pytest.approx(losses(result.predictions, outcomes, loss).sum())


def test_a_night_of_zeros_does_not_stop_the_learning():
    advice, outcomes = forecasts(persistence=0.9)
    night = np.arange(1000) % 100 < 40
    advice[night], outcomes[night] = 0, 0
    assert over_mlpol(advice, outcomes) < 0.6


def test_an_error_that_persists_is_corrected():
    assert over_mlpol(*forecasts(3000, persistence=0.9)) < 0.4


@pytest.mark.parametrize("schedule", [{"delay": 24}, {"block": 48}], ids=str)
def test_an_error_that_is_over_before_its_outcome_comes_is_left_alone(schedule):
    assert over_mlpol(*forecasts(5000, persistence=0.7), **schedule) < 1.02


@every_number_loss
def test_errors_without_a_pattern_cost_little(loss):
    assert over_mlpol(*forecasts(3000), loss=loss) < 1.02


def test_a_constant_bias_is_corrected_even_with_late_outcomes():
    advice, outcomes = forecasts(3000)
    assert over_mlpol(advice + 5, outcomes, block=24) < 0.3


def test_the_bias_of_a_lone_expert_is_corrected():
    advice, outcomes = forecasts(3000, experts=1)
    predictions = play(advice + 5, outcomes).predictions
    assert (predictions - outcomes)[200:].mean() == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("experts", [2, 5, 10])
@pytest.mark.parametrize("wild", [None, 0, -1], ids=["calm", "wild best expert", "wild other"])
def test_an_expert_50_times_better_than_the_rest_is_followed(experts, wild):
    random = np.random.default_rng(0)
    outcomes = 100 + 10 * np.sin(np.arange(1000) / 20)
    advice = outcomes[:, None] + random.normal(size=(1000, experts)) * ([0.02] + [1] * (experts - 1))
    if wild is not None:
        advice[300, wild] = 1e20
    ours, best = (losses(said, outcomes)[500:] for said in (play(advice, outcomes).predictions, advice[:, 0]))
    assert ours.mean() < 1.05 * best.mean()


def test_weights_learnt_in_calm_give_way_to_the_mean_in_a_storm():
    advice, outcomes = forecasts(100)
    advice[-1] = 100, 150, 145, 60, 120  # their mean is 115, and the first has been the best
    assert play(advice, outcomes).predictions[-1] == pytest.approx(115, abs=1)


def test_one_stray_expert_is_no_storm():
    advice, outcomes = forecasts(100)
    advice[-1] = 100, 100.5, 99.5, 101, 150  # their mean is 110
    assert play(advice, outcomes).predictions[-1] < 105


def test_a_shock_is_not_carried_into_its_rebound():
    advice, outcomes = forecasts(100, persistence=0.5)
    outcomes[-2] -= 40
    assert play(advice, outcomes).predictions[-1] == pytest.approx(advice[-1].mean(), abs=2)


def test_pinball_reaches_a_quantile_that_no_expert_gives():
    advice, outcomes = forecasts(4000, experts=1)
    covered = outcomes < play(advice, outcomes, "pinball").predictions
    assert covered[1000:].mean() == pytest.approx(0.9, abs=0.03)


def test_a_lone_expert_is_followed_while_it_is_right():
    _, outcomes = forecasts(100)
    assert np.array_equal(play(outcomes[:, None], outcomes).predictions, outcomes)


def test_the_weights_follow_a_change_of_best_expert():
    advice, outcomes = forecasts(3000)
    advice[1500:] = advice[1500:, ::-1]
    assert weights(play(advice[:1500], outcomes[:1500]).summary).argmax() == 0
    assert weights(play(advice, outcomes).summary).argmax() == 4


def test_a_newcomer_has_to_earn_its_weight():
    advice, outcomes = forecasts(1000)
    advice[:, 0] = outcomes
    advice[:500, 0] = np.nan
    assert play(advice[:501], outcomes[:501]).summary.experts["0"].weight < 0.2
    assert play(advice, outcomes).summary.experts["0"].weight > 0.8


def test_outcomes_in_any_order_still_teach_whom_to_trust():
    advice, outcomes = forecasts(600)
    learner, random = Learner(), np.random.default_rng(0)
    for start in range(0, 600, 20):
        for t in range(start, start + 20):
            learner.predict(t, advice[t].tolist())
        for t in (start + random.permutation(20)).tolist():
            learner.learn(t, float(outcomes[t]))
    summary = learner.summary()
    assert summary.loss < 0.95 * summary.baseline_loss
    assert weights(summary).argmax() == 0


@pytest.mark.parametrize("count", [1, 2, 3, 10, 101])
@pytest.mark.parametrize("distinct", [1, 3, 1000])
def test_quickselect_finds_the_median(count, distinct):
    for values in np.random.default_rng(0).integers(distinct, size=(20, count)).astype(float):
        assert np.mean(middle_pair(values.copy())) == np.median(values)


def probabilities(rounds=2000):
    """Expert 0 knows the true probabilities; the three others guess."""
    random = np.random.default_rng(0)
    advice = random.dirichlet([0.5] * 3, (rounds, 4))
    return advice, np.array([random.choice(3, p=truth) for truth in advice[:, 0]])


@pytest.mark.parametrize("loss", ["brier", "log"])
def test_distributions_come_close_to_the_expert_who_knows(loss):
    summary = replay(*probabilities(), rule="auto", loss=loss).summary
    assert summary.loss < 1.03 * summary.experts["0"].loss
    assert summary.experts["0"].weight > 0.8


@pytest.mark.parametrize("when", [0, 1, 500])
@pytest.mark.parametrize("certain", [slice(1), slice(None)], ids=["the best expert", "everyone"])
def test_probability_zero_on_what_happens_is_survived_under_log_loss(when, certain):
    advice, outcomes = probabilities()
    advice[when, certain] = np.roll([0, 1, 0], outcomes[when])
    result = replay(advice, outcomes, rule="auto", loss="log")
    assert np.isfinite(result.summary.loss)
    assert result.probabilities.sum(axis=1) == pytest.approx(1)
    assert result.summary.experts["0"].weight > 0.8


def test_the_mean_keeps_a_share_under_log_loss():
    advice, outcomes = probabilities()
    advice[-1] = [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 1, 0]
    assert replay(advice, outcomes, rule="auto", loss="log").probabilities[-1, 1] >= 0.1 * 3 / 4


def calls(accuracies, rounds=2000):
    random = np.random.default_rng(0)
    outcomes = random.integers(2, size=rounds)
    right = random.random((rounds, len(accuracies))) < accuracies
    return np.where(right, outcomes[:, None], 1 - outcomes[:, None]), outcomes


@pytest.mark.parametrize("seed", range(5))
def test_the_vote_beats_the_best_expert_of_the_market(seed):
    learner = Learner(rule="auto")
    for recorded in simulate("market", seed=seed):
        learner.predict(recorded.round, recorded.advice)
        learner.learn(recorded.round, recorded.outcome)
    summary = learner.summary()
    assert summary.loss < min(expert.loss for expert in summary.experts.values())
    assert summary.loss < summary.baseline_loss


def test_equal_experts_are_left_to_the_plain_vote():
    summary = replay(*calls([0.7] * 9, 5000), rule="auto").summary
    assert summary.loss <= 1.02 * summary.baseline_loss


def test_copies_of_a_poor_expert_do_not_outvote_a_good_one():
    advice, outcomes = calls([0.9, 0.6])
    summary = replay(advice[:, [0, 1, 1, 1, 1, 1, 1, 1]], outcomes, rule="auto").summary
    assert summary.loss < 1.2 * summary.experts["0"].loss


def test_the_vote_does_not_depend_on_the_seed():
    first, second = (replay(*calls([0.8, 0.7, 0.6]), rule="auto", seed=seed) for seed in (1, 2))
    assert np.array_equal(first.predictions, second.predictions)


def test_classifiers_answering_3_and_7_never_get_5():
    advice, outcomes = calls([0.8, 0.7])
    assert set(replay(3 + 4 * advice, 3 + 4 * outcomes, rule="auto", kind="label").predictions) == {3, 7}
