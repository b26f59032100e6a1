import pytest

from streamlearn.messages import ExpertSummary, Summary
from streamlearn.report import Ranked, Ranking
from streamlearn.report.verdicts import overall_verdict, particulars, stream_verdict


def numbers(loss, plain, loss_name="square"):
    return Summary("number", "auto", loss_name, rounds=1000, loss=loss, baseline_loss=plain)


def labels(**experts):
    return Summary(
        "label", "rwm", "zero-one", rounds=100, loss=22, expected_loss=22, baseline_loss=25, experts=experts
    )


@pytest.mark.parametrize(
    ("ours", "plain", "words"),
    [
        (88, 100, "12% lower loss than"),
        (104.5, 100, "4.5% higher loss than"),
        (0.1 + 0.2, 0.3, "as much loss as"),
        (0, 0, "as much loss as"),
        (0, 5, "100% lower loss than"),
        (0.001, 5, "over 99% lower loss than"),
        (99.999, 100, "marginally lower loss than"),
        (5, 0, "higher loss than"),
        (340, 100, "3.4 times as much loss as"),
        (1e60, 1, "over 1,000 times as much loss as"),
    ],
)
def test_the_margin_is_put_in_words(ours, plain, words):
    words = words.replace("loss", "square loss")
    assert stream_verdict(numbers(ours, plain)) == f"Over 1,000 rounds, auto had {words} the plain mean."


def test_the_best_expert_is_matched_on_its_own_rounds():
    ann, bob = ExpertSummary(0.5, 100, 20, 2.0), ExpertSummary(0.5, 90, 15, 3.0)
    start = "Over 100 rounds, rwm made 12% fewer mistakes than the plain vote"
    assert stream_verdict(labels(ann=ann)) == f"{start}, and 10% more than the best expert (ann)."
    assert stream_verdict(labels(ann=ann, bob=bob)) == (
        f"{start}, and 20% more than the best expert (bob) on the 90 rounds it took part in."
    )


def test_streams_are_pooled_only_under_one_loss():
    start = "auto beat the plain mean in 1 of 3 streams and tied in 1"
    streams = [numbers(10, 40), numbers(5, 5), numbers(10, 5), Summary()]
    assert (
        overall_verdict(streams)
        == f"{start}; over all of them it had 50% lower square loss than the plain mean."
    )
    streams[0] = numbers(10, 40, "absolute")
    assert overall_verdict(streams) == f"{start}."


@pytest.mark.parametrize("streams", [0, 1, 2])
def test_nothing_scored_claims_nothing(streams):
    assert overall_verdict([Summary()] * streams) == "No round has been scored yet."


def test_hindsight_never_wins_a_ranking():
    ranking = [Ranked("best mix", 1, "hindsight"), Ranked("boa", 3, "rule"), Ranked("ewa", 5, "rule")]
    assert Ranking(ranking).verdict("loss") == "boa is the best of 2 rules."
    assert Ranking([*ranking, Ranked("plain mean", 6, "baseline")]).verdict("loss") == (
        "boa is the best of 2 rules, with 50% lower loss than the plain mean."
    )


def test_the_particulars_give_errors_trust_and_what_is_averaged():
    experts = {"ann": ExpertSummary(0.75, 100, 20, 2.0), "bob": ExpertSummary(0.25, 100, 30, -8.0)}
    errors = Summary("number", rounds=1, experts=experts, rmse=9, baseline_rmse=10, mae=5, baseline_mae=4)
    assert list(particulars(errors, None)) == [
        "RMSE is 9 against the plain mean's 10 (−10.0%).",
        "MAE is 5 against the plain mean's 4 (+25.0%).",
        "It now trusts ann (75.0%) and bob (25.0%) most.",
    ]
    [draw] = particulars(Summary("label", "rwm", rounds=28, loss=9, expected_loss=12.5), None)
    assert "it made 9 mistakes, or 12.5 averaged over the draws" in draw
