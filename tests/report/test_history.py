"""What a history keeps of a long run."""

import numpy as np
import pytest

from streamlearn import Learner
from streamlearn.backtest.table_player import TablePlayer
from streamlearn.kinds.columns import Columns
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.settings import Learning, Limits

ROUNDS, BLOCK = 4_800, 24


@pytest.fixture(scope="module")
def table():
    cells = np.random.default_rng(0).standard_t(2, (ROUNDS, 4))
    cells[:1_000, 2] = cells[::7, 1] = np.nan
    return Columns(["ann", "bob", "cy"], cells[:, :3], cells[:, 3].copy())


@pytest.fixture(scope="module")
def in_bulk(table):
    player = TablePlayer(lambda _: Learning(), Limits(), Schedule(block=BLOCK), history_points=130)
    player.streams |= dict.fromkeys(map(str, range(300)))  # a stream among many has little room
    for rows in np.array_split(np.arange(ROUNDS), 7):
        list(player.play("s", table.take(rows), print))
    player.streams = {"s": player.streams["s"]}
    return player.finish()[1]["s"]


def test_totals_are_evenly_spaced_and_the_extremes_kept(table, in_bulk):
    gaps, kept = np.diff(in_bulk.rounds)[1:-1], in_bulk.moments
    assert np.ptp(gaps) <= BLOCK
    assert len(kept.numbers) < 250
    assert (kept.outcomes.min(), kept.outcomes.max()) == (table.outcomes.min(), table.outcomes.max())
    assert kept.numbers[-100:].tolist() == list(range(ROUNDS - 99, ROUNDS + 1))


def test_one_round_at_a_time_keeps_the_same_rounds(table, in_bulk):
    learner, losses = Learner(), []
    learner._core.history_points = 130
    for start in range(0, ROUNDS, BLOCK):
        rows = {row: table.row(row) for row in range(start, start + BLOCK)}
        losses += [(learner.predict(row, said).prediction - y) ** 2 for row, (said, y) in rows.items()]
        for row, (_, outcome) in rows.items():
            learner.learn(row, outcome)
    kept = learner._core.trace(130).moments
    for name, values in vars(kept).items():
        np.testing.assert_array_equal(values, getattr(in_bulk.moments, name), name)
    assert set(np.argsort(losses)[-10:]) <= set(kept.ids)
