"""A stream of known kind: its panel and its arrays, played one round at a time."""

import struct
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from math import hypot, nan
from operator import itemgetter
from typing import Any

import numpy as np

from streamlearn.learner.arrays import Arrays, Window
from streamlearn.learner.panel import Panel
from streamlearn.learner.recipe import rule_for
from streamlearn.learner.vocabulary import ASLEEP
from streamlearn.messages import LARGEST, ExpertSummary, Kind, Prediction, RoundId, Summary
from streamlearn.rules import layout as at
from streamlearn.rules.kernel import kernel_for
from streamlearn.settings import Learning, Limits

# A predicted round, kept for its outcome: the ticket, the advice, and its columns where most experts slept.
OpenRound = tuple[bytes, bytes, bytes]
_ROUND_NUMBER = bytes(6)


class Model:
    def __init__(self, recipe: Learning, kind: Kind, stream: str, limits: Limits) -> None:
        rule = rule_for(recipe, kind)
        assert rule is not None
        self.recipe = recipe
        self.kind = kind
        self.panel = Panel(kind, stream, bool(recipe.case_sensitive), limits, rule.max_experts)
        self.arrays = Arrays(rule, kind, recipe, stream)
        self.head = self.arrays.head.data.cast("B").cast("d")
        self.provisional = False  # taken for labels from -1, 0 and 1 alone
        self._kernel = kernel_for(rule, kind)
        self._shares = slice(self.arrays.first_forecast, None, self.arrays.forecast_step)
        self._is_number = kind == "number"
        self._seen = self.panel.vocabulary.seen
        self._asleep: dict[str, Any] = {}
        self._size = -1  # no advice has this length, so nothing is staged before `refit`

    def refit(self) -> None:
        """Rebuild all that depends on the experts and labels."""
        names, vocabulary = self.panel.names, self.panel.vocabulary
        self.arrays.fit(names, vocabulary.ranks())
        self.window = window = self.arrays.window(1)
        play = partial(self._kernel, *self.arrays.arguments(window))
        self._predict, self._learn = partial(play, 0, 1, 0, 1, 1), partial(play, 1, 1, 0, 0, 1)
        self._predict_and_learn = partial(play, 0, 1, 0, 0, 1)
        self._half = len(names) / 2
        self._outcome = window.outcomes.data.cast("B").cast("d")
        self._ticket = window.tickets.data.cast("B")
        self._ticket_values = self._ticket.cast("d")
        self._size = len(names) if len(names) > 1 and self.kind != "distribution" else -1
        self._asleep = dict.fromkeys(names, nan if self._is_number else ASLEEP)
        self._advice = memoryview(bytearray(1))  # no open round has this length
        if names:
            self._advice = window.advice.data.cast("B")
            self._weights: memoryview = self.arrays.work[at.WEIGHTS_BY_NAME].data.cast("B")
            self._pick: Callable[[Mapping[str, Any]], Any] = itemgetter(*names)
            self._pack = struct.Struct(f"{len(names)}d").pack
            self._seated_advice = self._advice[: 8 * len(names)]
            self._pack_padded = struct.Struct(f"{window.advice.size}d").pack_into
        # 7.0 equals the label 7, yet it shows that a provisional stream holds numbers.
        self._floats_matter = self.provisional and not vocabulary.codes.keys() <= {"-1", "0", "1"}

    def stage_usual(self, advice: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The fast way to stage a round that holds nothing new or odd. Returns the awake experts' advice."""
        try:
            if len(advice) == self._size:
                given = values = self._pick(advice)
            elif advice and len(everyone := {**self._asleep, **advice}) == self._size:
                given, values = advice.values(), everyone.values()
            else:
                return None
            if self._is_number:
                row = self._pack(*values)
                # A boolean would pack as 0 or 1, whose low bytes are all zero.
                if not hypot(*given) <= LARGEST or (_ROUND_NUMBER in row and bool in map(type, given)):
                    return None
            elif self._floats_matter and float in map(type, given):
                return None
            else:
                row = self._pack(*itemgetter(*values)(self._seen))
        except (KeyError, TypeError, OverflowError, struct.error):
            awake = {name: value for name, value in advice.items() if value is not None}
            return self.stage_usual(awake) if len(awake) < len(advice) else None
        self._seated_advice[:] = row
        return advice

    def stage(self, advice: Mapping[str, Any], usable: Mapping[str, Any]) -> None:
        """Stage vetted advice, letting in its new experts and labels."""
        panel, codes = self.panel, self.panel.vocabulary.codes
        labels = len(codes)
        panel.add_labels(advice, usable)
        # Newcomers sit in name order, so that the order of a message's keys changes no sum.
        newcomers = sorted(usable.keys() - panel.columns.keys())
        if newcomers:
            self.arrays.reshape(list(range(len(panel.names))), len(newcomers))
            panel.seat(panel.names + newcomers)
        if newcomers or len(codes) > labels:
            self.refit()
        experts, columns = self.window.advice.shape[2], panel.columns
        row = [nan] * experts + [0.0] * (experts * (self.arrays.width - 1))
        for name, said in usable.items():
            column = columns[name]
            if self.kind == "distribution":
                row[column] = 0.0
                for label, probability in said.items():
                    row[codes[label] * experts + column] = probability
            else:
                row[column] = said if self._is_number else codes[said]
        self._pack_padded(self._advice, 0, *row)

    def read_outcome(self, value: Any) -> float:
        if self._is_number:
            return (
                value if type(value) is float and -LARGEST <= value <= LARGEST else self.panel.outcome(value)
            )
        code = self._seen.get(value)
        return self.panel.outcome(value) if code is None else code

    def predict(self, round: RoundId, outcome: float | None) -> Prediction:
        """Predict the staged round; then, given its outcome, learn."""
        if outcome is None:
            self._predict()
        else:
            self._outcome[0] = outcome
            self._predict_and_learn()
        if self._is_number:
            return Prediction(round, self._ticket_values[at.PREDICTION])
        return self.describe(round, self._ticket_values.tolist())

    def describe(self, round: RoundId, ticket: list[Any]) -> Prediction:
        """The message for a label or distribution stream's ticket."""
        vocabulary, drawn = self.panel.vocabulary, ticket[at.DRAWN]
        texts, shares = vocabulary.texts, ticket[self._shares]
        if len(shares) == 2 and shares[0] and shares[1]:  # the usual cases, at a third of the cost
            probabilities = {texts[0]: shares[0], texts[1]: shares[1]}
        elif self.kind == "label" and shares.count(0.0) == len(shares) - 1:
            probabilities = {texts[int(ticket[at.PREDICTION])]: 1.0}
        else:
            given = zip(texts, shares, strict=True)
            probabilities = {text: share for text, share in given if share or self.kind != "label"}
        expert = self.panel.names[int(drawn)] if drawn >= 0 else None
        return Prediction(round, vocabulary.spellings[int(ticket[at.PREDICTION])], expert, probabilities)

    def weights_used(self, awake: int) -> bytes:
        """The weights behind the last prediction, for its awake experts in name order."""
        return self._weights[: 8 * awake].tobytes()

    def hold(self, awake: int) -> OpenRound:
        """The round just predicted."""
        if awake >= self._half:
            return self._ticket.tobytes(), self._advice.tobytes(), b""
        return _compact(self._ticket.tobytes(), self.window.advice[0])

    def learn(self, held: OpenRound, outcome: float) -> None:
        ticket, advice, columns = held
        try:
            if columns:
                raise ValueError
            self._ticket[:] = ticket
            self._advice[:] = advice
        except ValueError:  # it was kept compactly, or experts or labels have joined since
            labels_then = self._unpack(held)
            if np.isnan(self.window.advice[0, 0]).all():  # its experts have all retired
                self.head[at.UNSCORED] += 1
                return
            if not self._is_number and outcome >= labels_then:
                outcome = at.UNKNOWN_LABEL
        self._outcome[0] = outcome
        self._learn()

    def _unpack(self, held: OpenRound) -> int:
        """Put an open round in the window, whatever has joined since; return how many labels it knew."""
        ticket, columns = np.frombuffer(held[0]), np.frombuffer(held[2], np.int32)
        labels = self.arrays.labels_in(len(ticket))
        advice = np.frombuffer(held[1]).reshape(labels if self.kind == "distribution" else 1, -1)
        if len(columns):
            spread = np.full((len(advice), columns[-1] + 1), nan)
            spread[:, columns] = advice
            advice = spread
        self.window.copy_from(Window(advice[None], np.zeros(1), ticket[None]))
        return labels

    def retire(self, names: Iterable[str], open_rounds: dict[str, OpenRound]) -> list[int]:
        """Remove experts, from the open rounds too; return the columns kept."""
        leaving = set(names)
        kept = [column for column, name in enumerate(self.panel.names) if name not in leaving]
        for key, held in open_rounds.items():
            labels_then = self._unpack(held)
            open_rounds[key] = _compact(held[0], self.window.advice[0, :labels_then][:, kept])
        self.arrays.reshape(kept, 0)
        self.panel.seat([self.panel.names[column] for column in kept])
        self.refit()
        return kept

    def summary(self, pending: int) -> Summary:
        head, arrays = self.head, self.arrays
        count: Callable[[float], float] = int if self.kind == "label" else float
        rounds, losses, regrets = arrays.experts[at.EXPERT_ROUNDS : at.EXPERT_REGRET + 1].tolist()
        standings = map(
            ExpertSummary, arrays.weights().tolist(), map(int, rounds), map(count, losses), regrets
        )
        regret, bound = arrays.regret_and_bound()
        return Summary(
            kind=self.kind,
            rule=self.recipe.rule,
            loss_name=self.recipe.loss,
            rounds=int(head[at.ROUNDS]),
            pending=pending,
            unscored=int(head[at.UNSCORED]),
            unknown_outcomes=int(head[at.UNKNOWN_OUTCOMES]),
            loss=count(head[at.LOSS]),
            expected_loss=head[at.EXPECTED_LOSS],
            baseline_loss=head[at.BASELINE_LOSS],
            regret=regret,
            regret_bound=bound,
            experts=dict(zip(self.panel.names, standings, strict=True)),
        )


def _compact(ticket: bytes, advice: Any) -> OpenRound:
    columns = np.flatnonzero(advice[0] == advice[0]).astype(np.int32)
    return ticket, advice[:, columns].tobytes(), columns.tobytes()
