"""The oracles against published figures, and against exhaustive search with losses of its own."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from streamlearn.backtest import oracles
from streamlearn.backtest.compare.jobs import Input, LookBack
from streamlearn.backtest.oracles import rounds
from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.recordings.options import ReadOptions
from streamlearn.settings import Settings, StreamSettings

NUMBERS = Path(__file__).parents[1] / "rules" / "reference" / "numbers.csv"
QUANTILE = 0.8
LOSSES = {  # of predictions (... × rounds × labels) and outcomes (rounds × labels); numbers have one label
    "square": lambda p, y: ((p - y) ** 2).sum(-1),
    "absolute": lambda p, y: abs(p - y).sum(-1),
    "percentage": lambda p, y: abs(p / y - 1).sum(-1),
    "pinball": lambda p, y: (((y < p) - QUANTILE) * (p - y)).sum(-1),
    "brier": lambda p, y: ((p - y) ** 2).sum(-1),
    "log": lambda p, y: -np.log((p * y).sum(-1)),
}


def look_back(path, loss, switches=1, **settings):
    settings = Settings(defaults=StreamSettings(quantile=QUANTILE, **settings))
    kind = next(name for name, one in KINDS.items() if loss in one.losses and name != "quantiles")
    file = Input(str(path), str(path), ReadOptions())
    return LookBack(file, settings, Schedule(), frozenset(["default"]), kind, loss, switches)().hindsight[
        "default"
    ]


@pytest.fixture
def write(tmp_path):
    def write(lines):
        text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
        (tmp_path / "rounds").write_text(text)
        return tmp_path / "rounds"

    return write


def test_the_oracles_match_opera():
    found = look_back(NUMBERS, "square")
    means = np.array([found.expert_loss, found.mix_loss, found.sequence_loss]) / found.rounds
    assert means == pytest.approx([2.1972643, 0.3894112, 0.2750185], abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_oracles_match_exhaustive_search_with_sleepers(write, loss):
    random, count = np.random.default_rng(3), 8
    if loss in ("brier", "log"):
        advice, happened = random.dirichlet(np.ones(3), (3, count)), random.integers(3, size=count)
        outcomes, spell = np.eye(3)[happened], lambda p: dict(zip("HDA", p.tolist(), strict=True))
        written = ["HDA"[k] for k in happened]
    else:
        advice, outcomes = random.normal(10, 3, (3, count, 1)), random.normal(9, 1, (count, 1))
        written, spell = outcomes[:, 0].tolist(), lambda p: p.item()
    advice[0, :2] = advice[2, 5] = np.nan
    said = [{str(i): spell(p) for i, p in enumerate(advice[:, t]) if p[0] == p[0]} for t in range(count)]
    path = write({"round": t, "advice": said[t], "outcome": written[t]} for t in range(count))
    found = look_back(path, loss, switches=2)

    advice = np.where(np.isnan(advice), np.nanmean(advice, axis=0), advice)
    losses = LOSSES[loss](advice, outcomes)
    sequences = [s for s in itertools.product(range(3), repeat=count) if np.count_nonzero(np.diff(s)) <= 2]
    grid = np.array([(a, b, 400 - a - b) for a in range(401) for b in range(401 - a)]) / 400
    best_on_grid = LOSSES[loss](np.tensordot(grid, advice, 1), outcomes).sum(axis=1).min()
    assert found.best_expert == str(losses.sum(axis=1).argmin())
    assert found.expert_loss == pytest.approx(losses.sum(axis=1).min())
    assert found.sequence_loss == pytest.approx(losses[sequences, range(count)].sum(axis=1).min())
    assert best_on_grid * 0.998 <= found.mix_loss <= best_on_grid + 1e-7 < found.expert_loss


def test_a_sleeper_is_charged_the_plain_vote(write):
    path = write(
        [
            "round,lucky,steady,poor,outcome",
            "1,up,Up,down,up",
            "2,,up,down,UP",  # a split vote costs a half
            "3,,down,up,down",
            "4,,down,down,flat",
            "5,,up,down,down",
        ]
    )
    assert look_back(path, "zero-one") == oracles.Hindsight(5, "steady", 2.0, 2.0, 1.0)


def test_late_repeated_and_conflicting_messages_count_as_the_table_does(write):
    header, *rows = (line.split(",") for line in NUMBERS.read_text().splitlines())
    advice = [{"round": row[0], "advice": dict(zip(header[1:-1], row[1:-1], strict=True))} for row in rows]
    outcomes = [{"round": row[0], "outcome": float(row[-1])} for row in rows]
    np.random.default_rng(0).shuffle(outcomes)
    never_scored = [{"round": "open", "advice": {"a": 5.5}}, {"round": "lost", "outcome": 5.5}]
    conflict = {"round": 1, "outcome": 1e6}
    path = write([*outcomes[:9], *advice, *advice[:20], *outcomes, conflict, *never_scored])
    assert look_back(path, "square") == look_back(NUMBERS, "square")


def test_advice_from_separate_senders_is_one_round(write):
    senders = [{"round": 1, "advice": {"a": 1.5}}, {"round": 1, "advice": {"b": 4.5}}]
    found = look_back(write([*senders, {"round": 1, "outcome": 2.5}]), "square", wait_for=2)
    assert (found.rounds, found.expert_loss, found.mix_loss) == (1, 1.0, pytest.approx(0, abs=1e-9))


def test_unusable_advice_sleeps_and_a_percentage_of_nothing_is_not_scored(write):
    found = look_back(write(["a,b,outcome", "1.5,1e40,1", "3,1,0", "1,2.5,2", "1,2,"]), "percentage")
    assert (found.rounds, found.best_expert, found.expert_loss) == (2, "b", 0.75)
    assert found.mix_loss == pytest.approx(0.5)


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_twins_a_wild_expert_and_small_batches_change_no_oracle(write, monkeypatch, loss):
    expected = look_back(NUMBERS, loss)
    header, *rows = NUMBERS.read_text().splitlines()
    monkeypatch.setattr(rounds, "BATCH_CELLS", 500)
    found = look_back(write([f"{header},twin,wild", *(f"{r},{r.split(',')[1]},1e20" for r in rows)]), loss)
    assert (found.expert_loss, found.sequence_loss) == (expected.expert_loss, expected.sequence_loss)
    assert 0.9 * expected.mix_loss < found.mix_loss <= expected.mix_loss * (1 + 1e-8)  # the wild one shifts


def test_no_switch_is_the_best_expert_and_enough_follow_each_round():
    table = np.loadtxt(NUMBERS, delimiter=",", skiprows=1)
    losses = (table[:, 1:-1] - table[:, -1:]) ** 2
    assert look_back(NUMBERS, "square", 0).sequence_loss == pytest.approx(losses.sum(axis=0).min())
    assert look_back(NUMBERS, "square", 1000).sequence_loss == pytest.approx(losses.min(axis=1).sum())
