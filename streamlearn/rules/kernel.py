"""The one compiled loop that plays rounds, for a live message and a million-row table alike.

The loop works on a window: a ring of rounds (a power of two; one, when live), each with its advice, outcome
and ticket. It predicts rounds `predicted` to `stop`, and learns rounds from `learnt` on as their outcomes
are revealed: `block` at a time, `delay` rounds late. Every step weighs and forecasts at the same place, so
any way of cutting a stream into calls gives the same bits.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import types

from streamlearn.messages import Kind
from streamlearn.rules import layout as at
from streamlearn.rules.jit import build, compiled, source_fingerprint
from streamlearn.rules.kinds import distribution, label, number
from streamlearn.rules.lanes import add_up, where, wide
from streamlearn.rules.rule import Floats, Rule, View

# (head, experts, work, labels, advice, outcomes, tickets, predicted, stop, learnt, delay, block) -> learnt
Kernel = Callable[[Floats, Floats, Floats, Floats, Floats, Floats, Floats, int, int, int, int, int], int]
ONLY_WEIGH = -1  # as `stop`: fill the weights as if everyone were awake, and play nothing

# A driver may set this to something that fills the cache from another process.
compile_elsewhere: Callable[[Rule, Kind], None] | None = None

_KINDS: dict[Kind, Any] = {"label": label, "number": number, "distribution": distribution}
_VECTOR, _MATRIX, _CUBE = (types.Array(types.float64, n, "C") for n in (1, 2, 3))
_SIGNATURE = types.int64(_VECTOR, _MATRIX, _MATRIX, _MATRIX, _CUBE, _VECTOR, _MATRIX, *[types.int64] * 5)


@compiled
def read_advice(view: View, advice: Floats) -> float:
    """Split advice with NaN for sleepers into values and `awake`; count those awake."""
    first, awake, count = wide(advice[0]), wide(view.awake), 0.0
    for i in range(len(awake)):
        awake[i] = speaks = where(first[i] == first[i], 1.0, 0.0)
        count += speaks
    for k in range(len(advice)):
        given, values = wide(advice[k]), wide(view.advice[k])
        for i in range(len(awake)):
            values[i] = where(first[i] == first[i], given[i], 0.0)
    return add_up(count)


@compiled
def divide(source: Floats, total: float, weights: Floats) -> None:
    for i in range(len(weights)):
        weights[i] = source[i] / total


@compiled
def draw(view: View, by_name: Floats) -> int:
    """Pick an expert by weight: SplitMix64 of the stream's key and its count of predictions."""
    z = np.uint64(view.head[at.DRAW_KEY])
    z += np.uint64(view.head[at.PREDICTIONS]) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    left = float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
    for j in range(len(by_name)):
        left -= view.weights[np.uint64(np.int64(by_name[j]))]
        if left < 0:
            return int(by_name[j])
    last = len(by_name) - 1  # the weights' sum was rounded below the draw
    while last > 0 and view.weights[last] == 0:
        last -= 1
    return last


@compiled
def write_ticket(view: View, ticket: Floats, notes: int, label_notes: int) -> None:
    for j in range(notes):
        ticket[at.TICKET_NOTES + j] = view.notes[j]
    for k in range(len(view.forecast)):
        first = at.TICKET_NOTES + notes + k * (1 + label_notes)
        ticket[first] = view.forecast[k]
        for j in range(label_notes):
            ticket[first + 1 + j] = view.label_notes[j, k]


@compiled
def read_ticket(view: View, ticket: Floats, notes: int, label_notes: int) -> None:
    for j in range(notes):
        view.notes[j] = ticket[at.TICKET_NOTES + j]
    for k in range(len(view.forecast)):
        first = at.TICKET_NOTES + notes + k * (1 + label_notes)
        view.published[k] = ticket[first]
        for j in range(label_notes):
            view.label_notes[j, k] = ticket[first + 1 + j]


@compiled
def list_weights_by_name(view: View, by_name: Floats, out: Floats) -> None:
    count = 0
    for j in range(len(by_name)):
        out[count] = view.weights[int(by_name[j])]
        count += int(view.awake[int(by_name[j])])


@compiled
def keep_score(
    view: View, experts: Floats, verdict: tuple[float, float, float, float], prediction: float, outcome: float
) -> None:
    loss, expected, baseline, drift = verdict
    head = view.head
    recent = at.RING + int(np.uint64(head[at.ROUNDS]) % np.uint64(at.RING_ROUNDS)) * at.RING_WIDTH
    head[recent + at.RING_LOSS] = loss
    head[recent + at.RING_BASELINE] = baseline
    head[recent + at.RING_PREDICTION] = prediction
    head[recent + at.RING_OUTCOME] = outcome
    head[at.ROUNDS] += 1.0
    head[at.LOSS] += loss
    head[at.EXPECTED_LOSS] += expected
    head[at.BASELINE_LOSS] += baseline
    awake, own = wide(view.awake), wide(view.losses)
    rounds, losses = wide(experts[at.EXPERT_ROUNDS]), wide(experts[at.EXPERT_LOSS])
    regrets, drifts = wide(experts[at.EXPERT_REGRET]), wide(experts[at.DRIFT])
    for i in range(len(awake)):
        rounds[i] += awake[i]
        losses[i] += own[i]
        regrets[i] += awake[i] * expected - own[i]
    if drift != 0:
        for i in range(len(awake)):
            drifts[i] += awake[i] * drift


@cache
def kernel_for(rule: Rule, kind: Kind) -> Kernel:
    """The loop, specialised to one rule and kind."""
    game = _KINDS[kind]
    pool, decide, scorable, judge = game.pool, game.decide, game.scorable, game.judge
    weigh, update, forecast = rule.weigh, rule.update, rule.forecast or game.forecast
    draws, has_labels = rule.draws and kind == "label", kind != "number"
    cells, spare, notes, label_notes = rule.cells, rule.spare, rule.notes, rule.label_notes
    fingerprint = source_fingerprint(judge, update)

    def play(
        head: Floats,
        experts: Floats,
        work: Floats,
        labels: Floats,
        advice: Floats,
        outcomes: Floats,
        tickets: Floats,
        predicted: int,
        stop: int,
        learnt: int,
        delay: int,
        block: int,
    ) -> int:
        _ = fingerprint
        view = View(
            head,
            head[at.CELLS : at.CELLS + cells],
            experts[at.RULE_ROWS :],
            work[at.AWAKE],
            work[at.SPARE_ROWS + spare :],
            work[at.WEIGHTS],
            labels[at.PLAIN],
            labels[at.FORECAST],
            work[at.LOSSES],
            work[at.REGRETS],
            labels[at.PUBLISHED],
            head[at.CELLS + cells :],
            labels[at.LABEL_NOTES : at.LABEL_NOTES + label_notes],
            work[at.SPARE_ROWS : at.SPARE_ROWS + spare],
            labels[at.LABEL_NOTES + label_notes :],
        )
        by_name, rank = experts[at.BY_NAME, : int(head[at.SEATED])], labels[at.RANK]
        last_slot = len(outcomes) - 1
        revealed = max(predicted - delay, 0) // block * block
        weighed, count = -1, 0.0  # the round that `view` is up to date for, and its experts awake
        while learnt < revealed or predicted < stop or stop == ONLY_WEIGH:
            learning = learnt < revealed
            now = learnt if learning else predicted
            slot = now & last_slot
            if now != weighed:
                weighed = now
                count = read_advice(view, advice[slot])
                if count:
                    total = weigh(view)
                    if not total > 0:
                        total = count
                        divide(wide(view.awake), 1.0, wide(view.weights))
                    if stop != ONLY_WEIGH:
                        pool(view, view.awake, view.plain)
                        forecast(view)
                    # Only now, so that the forecast need not wait for the division.
                    divide(wide(view.weights), total, wide(view.weights))
                if stop == ONLY_WEIGH:
                    break
            ticket = tickets[slot]
            if learning:
                learnt += 1
                outcome = outcomes[slot]
                if count == 0 or outcome != outcome:
                    continue
                if not scorable(view, outcome):
                    head[at.UNSCORED] += 1.0
                    continue
                head[at.UNKNOWN_OUTCOMES] += has_labels and outcome < 0
                read_ticket(view, ticket, notes, label_notes)
                verdict = judge(view, outcome, ticket[at.PREDICTION], draws, rank)
                keep_score(view, experts, verdict, ticket[at.PREDICTION], outcome)
                update(view, outcome)
                continue
            predicted += 1
            if predicted - delay >= revealed + block:
                revealed += block
            if count == 0:
                ticket[at.PREDICTION] = np.nan
                continue
            drawn = draw(view, by_name) if draws else -1
            ticket[at.PREDICTION] = view.advice[0, drawn] if draws else decide(view, rank)
            ticket[at.DRAWN] = drawn
            write_ticket(view, ticket, notes, label_notes)
            head[at.PREDICTIONS] += 1.0
            if last_slot == 0:
                list_weights_by_name(view, by_name, work[at.WEIGHTS_BY_NAME])
        return learnt

    elsewhere = compile_elsewhere and partial(compile_elsewhere, rule, kind)
    return build(play, _SIGNATURE, f"the rule {rule.name} for {kind} streams", elsewhere)
