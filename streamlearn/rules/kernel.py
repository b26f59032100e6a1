"""The one compiled loop that plays rounds, for a live message and a million-row table alike.

The loop works on a window: a ring of rounds (a power of two; one, when live), each with its advice, outcome
and ticket. It predicts rounds `predicted` to `stop`, and learns rounds from `learnt` on as their outcomes
are revealed: `block` at a time, `delay` rounds late. Every step weighs and forecasts at the same place, so
any way of cutting a stream into calls gives the same bits.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from streamlearn.messages import Kind
from streamlearn.rules import layout as at
from streamlearn.rules.jit import build, compiled, compiled_strictly, source_fingerprint
from streamlearn.rules.kinds import distribution, label, number
from streamlearn.rules.rule import Floats, Rule, View

# (head, experts, work, labels, advice, outcomes, tickets, predicted, stop, learnt, delay, block) -> learnt
Kernel = Callable[[Floats, Floats, Floats, Floats, Floats, Floats, Floats, int, int, int, int, int], int]
ONLY_WEIGH = -1  # as `stop`: fill the weights as if everyone were awake, and play nothing

_KINDS: dict[Kind, Any] = {"label": label, "number": number, "distribution": distribution}
_VECTOR, _MATRIX, _CUBE = (types.Array(types.float64, n, "C") for n in (1, 2, 3))
_SIGNATURE = types.int64(_VECTOR, _MATRIX, _MATRIX, _MATRIX, _CUBE, _VECTOR, _MATRIX, *[types.int64] * 5)


@compiled_strictly
def read_advice(view: View, advice: Floats) -> int:
    """Split advice with NaN for sleepers into values and `awake`; count those awake."""
    count = 0
    first = advice[0]  # empty while no expert has joined
    for i in range(len(first)):
        awake = first[i] == first[i]
        view.awake[i] = awake
        view.advice[0, i] = first[i] if awake else 0.0
        count += awake
    for k in range(1, len(advice)):
        for i in range(len(first)):
            view.advice[k, i] = advice[k, i] if first[i] == first[i] else 0.0
    return count


@compiled_strictly
def normalise_weights(view: View, total: float, count: int) -> None:
    if total > 0:
        for i in range(len(view.weights)):
            view.weights[i] /= total
    else:
        for i in range(len(view.weights)):
            view.weights[i] = view.awake[i] / count


@compiled_strictly
def draw(view: View, by_name: Floats) -> int:
    """Pick an expert by weight: SplitMix64 of the stream's key and its count of predictions."""
    z = np.uint64(view.head[at.DRAW_KEY])
    z += np.uint64(view.head[at.PREDICTIONS]) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    left = float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
    for j in range(len(by_name)):
        left -= view.weights[int(by_name[j])]
        if left < 0:
            return int(by_name[j])
    return int(np.argmax(view.weights))  # the weights' sum was rounded below the draw


@compiled
def write_ticket(view: View, ticket: Floats) -> None:
    for j in range(len(view.notes)):
        ticket[at.TICKET_NOTES + j] = view.notes[j]
    for k in range(len(view.forecast)):
        first = at.TICKET_NOTES + len(view.notes) + k * (1 + len(view.label_notes))
        ticket[first] = view.forecast[k]
        for j in range(len(view.label_notes)):
            ticket[first + 1 + j] = view.label_notes[j, k]


@compiled
def read_ticket(view: View, ticket: Floats) -> None:
    for j in range(len(view.notes)):
        view.notes[j] = ticket[at.TICKET_NOTES + j]
    for k in range(len(view.forecast)):
        first = at.TICKET_NOTES + len(view.notes) + k * (1 + len(view.label_notes))
        view.published[k] = ticket[first]
        for j in range(len(view.label_notes)):
            view.label_notes[j, k] = ticket[first + 1 + j]


@compiled
def list_weights_by_name(view: View, by_name: Floats, out: Floats) -> None:
    count = 0
    for j in range(len(by_name)):
        out[count] = view.weights[int(by_name[j])]
        count += int(view.awake[int(by_name[j])])


@compiled_strictly
def keep_score(
    view: View, experts: Floats, verdict: tuple[float, float, float, float], prediction: float, outcome: float
) -> None:
    loss, expected, baseline, drift = verdict
    head = view.head
    recent = at.RING + int(head[at.ROUNDS]) % at.RING_ROUNDS * at.RING_WIDTH
    head[recent + at.RING_LOSS] = loss
    head[recent + at.RING_BASELINE] = baseline
    head[recent + at.RING_PREDICTION] = prediction
    head[recent + at.RING_OUTCOME] = outcome
    head[at.ROUNDS] += 1.0
    head[at.LOSS] += loss
    head[at.EXPECTED_LOSS] += expected
    head[at.BASELINE_LOSS] += baseline
    for i in range(len(view.awake)):
        awake, own = view.awake[i], view.losses[i]
        experts[at.EXPERT_ROUNDS, i] += awake
        experts[at.EXPERT_LOSS, i] += own
        experts[at.EXPERT_REGRET, i] += awake * expected - own
    if drift != 0:
        for i in range(len(view.awake)):
            experts[at.DRIFT, i] += view.awake[i] * drift


@cache
def kernel_for(rule: Rule, kind: Kind) -> Kernel:
    """The loop, specialised to one rule and kind."""
    game = _KINDS[kind]
    pool, decide, scorable, judge = game.pool, game.decide, game.scorable, game.judge
    weigh, update, forecast = rule.weigh, rule.update, rule.forecast or game.forecast
    draws, has_labels = rule.draws and kind == "label", kind != "number"
    cells, spare, label_notes = rule.cells, rule.spare, rule.label_notes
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
        by_name, rank = experts[at.BY_NAME], labels[at.RANK]
        last_slot = len(outcomes) - 1
        revealed = max(predicted - delay, 0) // block * block
        weighed, count = -1, 0  # the round that `view` is up to date for, and its experts awake
        while learnt < revealed or predicted < stop or stop == ONLY_WEIGH:
            learning = learnt < revealed
            now = learnt if learning else predicted
            slot = now & last_slot
            if now != weighed:
                weighed = now
                count = read_advice(view, advice[slot])
                if count:
                    normalise_weights(view, weigh(view), count)
                    if stop == ONLY_WEIGH:
                        break
                    pool(view, view.awake, view.plain)
                    forecast(view)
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
                read_ticket(view, ticket)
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
            write_ticket(view, ticket)
            head[at.PREDICTIONS] += 1.0
            if last_slot == 0:
                list_weights_by_name(view, by_name, work[at.WEIGHTS_BY_NAME])
        return learnt

    return build(play, _SIGNATURE, f"the rule {rule.name} for {kind} streams")
