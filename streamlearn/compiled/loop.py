"""The one compiled loop that plays rounds, for a live message and a million-row table alike.

It works on a stream's memory (a `Round`, then the rule's `State`) and a window: a ring of slots (a power of
two; one, when live), each followed by the rule's notes. It predicts rounds `predicted` to `stop`, and learns
rounds from `learnt` on as their outcomes are revealed: `block` at a time, `delay` rounds late. Outcomes that
keep to no such schedule are listed in `due`. Every pass weighs and forecasts at the same place, so any way of
cutting a stream into calls gives the same bits.

A curve is played as one round for each of its steps. A rule that runs apart forecasts each twice, from the
state that all steps share and from the step's own, and its mixer makes one forecast of the two.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numba import types
from numpy.typing import NDArray

from streamlearn.compiled.cache import build, compiled, source_fingerprint
from streamlearn.compiled.fields import EXPERTS, OUTPUTS, WIDTH, Fields, Floats, array, scalar
from streamlearn.compiled.lanes import LANES, add_up, where, wide
from streamlearn.compiled.steps import bring_in, in_lanes, put_back

if TYPE_CHECKING:
    from streamlearn.kinds.kind import Kind
    from streamlearn.rules.rule import Round, Rule

Due = NDArray[np.int64]  # in the order of learning: a round, and how many are predicted by then
# (memory, window, predicted, stop, learnt, delay, block, due) -> the rounds scored so far, or UNSCORED
Loop = Callable[[Floats, Floats, int, int, int, int, int, Due], int]
NONE_DUE = np.zeros((0, 2), np.int64)
NEVER = 2**60  # as a delay
ONLY_WEIGH = -1  # as `stop`: fill the weights for the first slot's experts, and play nothing
UNSCORED = -1  # an outcome had no loss

# A driver may set this to have a rule and kind compiled by another process. It waits, or raises `Compiling`.
compile_elsewhere: Callable[[str, str, bool], None] | None = None

_SIGNATURE = types.int64(types.float64[::1], types.float64[:, ::1], *[types.int64] * 5, types.int64[:, ::1])


class Slot(Fields):
    """One round in a window: what was said, what was published, and what happened."""

    outcome: float = scalar()  # NaN for none
    prediction: float = scalar()  # NaN if nobody was awake
    drawn: float = scalar()  # an expert's column, or -1
    step: float = scalar()  # its position in a curve
    advice: Floats = array(WIDTH, EXPERTS)  # a sleeper's first value is NaN
    forecast: Floats = array(OUTPUTS)


class Account(Fields):
    """What a slot does not tell of its round. The loop fills it in where a window's rows end with one."""

    loss: float = scalar()  # NaN until it is scored
    baseline_loss: float = scalar()
    correction: float = scalar()
    weights: Floats = array(EXPERTS)  # those that made the prediction


@compiled
def read_advice(round: Round, advice: Floats) -> float:
    """Split advice with NaN for sleepers into values and `awake`; count those awake."""
    first, said, awake, count = wide(advice[0]), wide(round.advice[0]), wide(round.awake), 0.0
    for i in range(len(awake)):
        value = first[i]
        awake[i] = speaks = where(value == value, 1.0, 0.0)
        said[i] = where(value == value, value, 0.0)
        count += speaks
    for k in range(1, len(advice)):
        given, values = wide(advice[k]), wide(round.advice[k])
        for i in range(len(awake)):
            values[i] = where(first[i] == first[i], given[i], 0.0)
    return add_up(count)


@compiled
def divide(source: Floats, total: float, weights: Floats) -> None:
    for i in range(len(weights)):
        weights[i] = source[i] / total


@compiled
def copy(count: int, source: Floats, target: Floats) -> None:
    for i in range(count):
        target[i] = source[i]


@compiled
def draw(round: Round) -> int:
    """Pick an expert by weight: SplitMix64 of the stream's key and its count of predictions."""
    z = np.uint64(round.draw_key) + np.uint64(round.scores.predictions) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    left = float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
    for j in range(int(round.seated)):
        left -= round.weights[np.uint64(np.int64(round.by_name[j]))]
        if left < 0:
            return int(round.by_name[j])
    last = int(round.seated) - 1  # the weights' sum was rounded below the draw
    while last > 0 and round.weights[last] == 0:
        last -= 1
    return last


@compiled
def list_weights_by_name(round: Round) -> None:
    count = 0
    for j in range(int(round.seated)):
        column = np.uint64(np.int64(round.by_name[j]))
        round.weights_by_name[np.uint64(count)] = round.weights[column]
        count += int(round.awake[column])


@compiled
def keep_score(round: Round, slot: Slot, verdict: tuple[float, float, float, float]) -> None:
    loss, expected, baseline, drift = verdict
    scores = round.scores
    now = np.uint64(scores.rounds) % np.uint64(len(scores.recent_loss))
    scores.recent_loss[now], scores.recent_baseline_loss[now] = loss, baseline
    scores.recent_predictions[now], scores.recent_outcomes[now] = slot.prediction, slot.outcome
    scores.rounds += 1.0
    scores.loss += loss
    scores.worst_loss = max(scores.worst_loss, loss)
    scores.expected_loss += expected
    scores.baseline_loss += baseline
    awake, own = wide(round.awake), wide(round.losses)
    rounds, losses = wide(scores.expert_rounds), wide(scores.expert_loss)
    regrets, drifts = wide(scores.expert_regret), wide(scores.expert_drift)
    for i in range(len(awake)):
        speaks, its_loss = awake[i], own[i]
        rounds[i] += speaks
        losses[i] += its_loss
        regrets[i] += speaks * expected - its_loss
    if drift != 0:
        for i in range(len(awake)):
            drifts[i] += awake[i] * drift


@cache
def loop_for(rule: Rule, kind: type[Kind]) -> Loop:
    """The loop, specialised to one rule and kind."""
    shape_of, pool, decide, scorable, judge = kind.shape, kind.pool, kind.decide, kind.scorable, kind.judge
    weigh, update, forecast = rule.weigh, rule.update, rule.forecast or kind.forecast
    round_type, state_type, draws = kind.round_type, rule.state, rule.draws and kind.drawn
    kept_by_step, apart = kind.kept_by_step, rule.apart
    mixing_type, mix, learn_mix, slope = cast(Any, rule.mixer if apart else (None,) * 4)
    fingerprint = source_fingerprint(judge, weigh, update, round_type.recent)

    def play(
        memory: Floats,
        window: Floats,
        predicted: int,
        stop: int,
        learnt: int,
        delay: int,
        block: int,
        due: Due,
    ) -> int:
        _ = fingerprint
        sizes = round_type(memory, (0, 0, 0))
        shape = shape_of(int(sizes.columns), int(sizes.outputs))
        round = round_type(memory, shape)
        rest = memory[in_lanes(round.cells) :]
        state = state_type(rest, shape)
        records, record_size = rest[in_lanes(state.cells) :], int(round.record_size)
        if apart:
            mixing = mixing_type(records, shape)
            records = records[in_lanes(mixing.cells) :]
        scores, notes, last_slot = round.scores, state.notes.cells, len(window) - 1
        account_at = int(round.row_length)
        accounts = window.shape[1] > account_at
        revealed = max(predicted - delay, 0) // block * block
        weighed, count, unscored = NEVER, 0.0, False  # `round` is up to date for the round `weighed`
        turn = 0
        while True:
            if learnt < revealed:
                learning, now, learnt = True, learnt, learnt + 1
            elif turn < len(due) and due[turn, 1] <= predicted:
                learning, now, turn = True, due[turn, 0], turn + 1
            elif predicted < stop or stop == ONLY_WEIGH:
                learning, now = False, predicted
            else:
                break
            row = window[now & last_slot]
            slot = Slot(row, shape)
            if apart:
                own = state_type(records[int(slot.step) * record_size + LANES :], shape)
                own_notes = row[len(slot.cells) + len(notes) :]
                own_said = own_notes[len(notes) :]
            if now != weighed:
                weighed = now
                count = read_advice(round, slot.advice)
                if count:
                    total = weigh(round, state)
                    if not total > 0:
                        total = count
                        divide(wide(round.awake), 1.0, wide(round.weights))
                    if stop != ONLY_WEIGH:
                        pool(round, round.awake, round.plain)
                        forecast(round, state)
                        if apart:
                            copy(len(round.advice), round.forecast, mixing.said.shared)
                            divide(wide(round.weights), total, wide(mixing.shared_weights))
                            total = weigh(round, own)
                            forecast(round, own)
                            mix(round, mixing, total)
                    # Only now, so that the forecast need not wait for the division.
                    divide(wide(round.weights), total, wide(round.weights))
                if stop == ONLY_WEIGH:
                    break
            if learning:
                if count == 0 or slot.outcome != slot.outcome:
                    continue
                if not scorable(round, slot.outcome):
                    scores.unscored += 1.0
                    unscored = True
                    continue
                copy(len(notes), row[len(slot.cells) :], notes)
                if record_size:
                    bring_in(records, record_size, slot.step, kept_by_step(round).cells)
                verdict = judge(round, slot, draws)
                keep_score(round, slot, verdict)
                if record_size:
                    put_back(records, record_size, slot.step, kept_by_step(round).cells, verdict)
                if accounts:
                    account = Account(row[account_at:], shape)
                    account.loss, account.baseline_loss = verdict[0], verdict[2]
                update(round, state, slot.outcome)
                if apart:
                    copy(len(notes), own_notes, own.notes.cells)
                    update(round, own, slot.outcome)
                    copy(len(mixing.said.cells), own_said, mixing.said.cells)
                    learn_mix(round, mixing, slope, slot.outcome)
                continue
            predicted += 1
            if predicted - delay >= revealed + block:
                revealed += block
            if accounts:
                account = Account(row[account_at:], shape)
                account.loss, account.correction = np.nan, round.correction
                copy(len(round.weights), round.weights, account.weights)
            if count == 0:
                slot.prediction = np.nan
                continue
            if apart:
                copy(len(notes), own.notes.cells, own_notes)
                copy(len(mixing.said.cells), mixing.said.cells, own_said)
            if record_size:
                bring_in(records, record_size, slot.step, kept_by_step(round).cells)
            slot.drawn = drawn = draw(round) if draws else -1
            slot.prediction = round.advice[0, drawn] if draws else decide(round)
            copy(len(round.forecast), round.forecast, slot.forecast)
            copy(len(notes), notes, row[len(slot.cells) :])
            scores.predictions += 1.0
            if round.lists_weights:
                list_weights_by_name(round)
        return UNSCORED if unscored else int(scores.rounds)

    elsewhere = compile_elsewhere and partial(compile_elsewhere, rule.name, kind.title, apart)
    return build(play, _SIGNATURE, loop_title(rule.name, kind.title, apart), elsewhere)


def loop_title(rule: str, kind: str, apart: bool) -> str:
    return f"the rule {rule} for {kind} {'curves' if apart else 'streams'}"
