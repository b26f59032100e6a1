"""Who asked for which answer. The engine knows nothing of this; its answers are matched to askers here.

A payload's asker is owed what the engine answers while it takes that payload. If the payload leaves a round
waiting for other senders, the asker waits too, in the store, and gets the answer that ends the round.
"""

from collections import Counter
from collections.abc import Callable

import msgspec

from streamlearn.bus.properties import Asker
from streamlearn.daemon.outlet import Outlet
from streamlearn.daemon.reply_topics import BAD_REPLY_TOPIC, objection
from streamlearn.engine.answers import Answer
from streamlearn.engine.engine import Engine
from streamlearn.errors import Rejected
from streamlearn.messages import Message, Prediction, Rejection
from streamlearn.store.queue import Queue

_decode_row = msgspec.msgpack.Decoder(tuple[str, Asker]).decode  # the round, and who waits for it


class Replies:
    def __init__(self, engine: Engine, outlet: Outlet, rows: Queue) -> None:
        self._engine, self._outlet, self._rows = engine, outlet, rows
        self.waiting: dict[str, dict[str, dict[Asker, int]]] = {}  # each one's row, by stream and round
        for row, stream, stored in rows.read(float("inf")):
            round, asker = _decode_row(stored)
            self.waiting.setdefault(stream, {}).setdefault(round, {})[asker] = row
        for stream in self.waiting.keys() - engine.streams.keys():  # deleted or moved while we were stopped
            self._forget(stream, list(self.waiting[stream]))

    def collect(self, now: float) -> None:
        """Hand the engine's answers so far to the outlet."""
        answers = self._engine.answers.take()
        if self.waiting:
            self._send(answers, None, now)
        else:
            self._outlet.hold(answers, now)

    def around(
        self, receive: Callable[[list[Message]], int | None], stream: str, asker: Asker | None, now: float
    ) -> int | None:
        """Call `receive`, which gives a payload to the engine, and address what comes of it."""
        self.collect(now)
        heard = [Message()]  # stands for a payload that is not decoded
        stopped = receive(heard)
        messages = heard[:stopped]
        if asker and asker.topic is not None:
            asker = self._vetted(stream, asker, messages, now)
        rounds = {str(message.round) for message in messages}
        answers = self._engine.answers.take()
        # Overdue deadlines, and the remarks that were added up meanwhile, may have come out too.
        self._send([one for one in answers if not _is_about(one, stream, rounds)], None, now)
        own = [one for one in answers if _is_about(one, stream, rounds)]
        self._send(sorted(own, key=_is_remark), asker, now)  # many clients read only the first reply
        if asker and stream in self._engine.streams and self._engine.streams[stream].assembly.gatherer:
            self._wait_for_the_rest(stream, asker, messages, own)
        if stream in self.waiting:
            self._forget_the_abandoned(stream, messages)
        return stopped

    def _wait_for_the_rest(
        self, stream: str, asker: Asker, messages: list[Message], own: list[Answer]
    ) -> None:
        advised = Counter(str(m.round) for m in messages if m.advice is not None or m.features is not None)
        refused = Counter(str(one.round) for _, one in own if type(one) is Rejection and not one.accepted)
        for round in advised - refused:
            if self._is_gathering(stream, round):
                self._wait(stream, round, asker)

    def _forget_the_abandoned(self, stream: str, messages: list[Message]) -> None:
        rounds = [str(message.round) for message in messages if message.cancel]
        if any(message.delete for message in messages):
            rounds = list(self.waiting[stream])
        self._forget(stream, [round for round in rounds if not self._is_gathering(stream, round)])

    def _vetted(self, stream: str, asker: Asker, messages: list[Message], now: float) -> Asker:
        """Without its response topic, if that is not allowed."""
        engine = self._engine
        if not (detail := objection(asker.topic or "", engine.checked)):
            return asker
        gets_it_anyway = asker.topic == f"{engine.settings.prefix}/predictions/{stream}"
        if messages and not gets_it_anyway:
            engine.refuse(stream, Rejected(BAD_REPLY_TOPIC, detail), messages[0].round, accepted=True)
            engine.answers.release(now)
        return asker._replace(topic=None)

    def _send(self, answers: list[Answer], asker: Asker | None, now: float) -> None:
        """To their asker, and to whoever waits for their rounds."""
        predicted = {(stream, str(one.round)) for stream, answer in answers for one in _predictions(answer)}
        for stream, answer in answers:
            askers = [asker] if asker else []
            if isinstance(answer, list):
                self._outlet.hold_for(askers, stream, answer, now)
                for prediction in answer if stream in self.waiting else ():
                    waited = self._forget(stream, [str(prediction.round)])
                    self._outlet.hold_copies([one for one in waited if one != asker], stream, prediction)
                continue
            round = str(answer.round)
            if isinstance(answer, Prediction) or not (
                answer.accepted or (stream, round) in predicted or self._is_gathering(stream, round)
            ):
                askers += [one for one in self._forget(stream, [round]) if one != asker]
            self._outlet.hold_for(askers, stream, answer, now)

    def _is_gathering(self, stream: str, round: str) -> bool:
        held = self._engine.streams.get(stream)
        return bool(held and held.assembly.is_gathering(round))

    def _wait(self, stream: str, round: str, asker: Asker) -> None:
        askers = self.waiting.setdefault(stream, {}).setdefault(round, {})
        if asker not in askers:
            askers[asker] = self._rows.put(stream, msgspec.msgpack.encode((round, asker)))
        if len(askers) > self._engine.settings.limits.experts:  # a sender that retries for ever
            self._rows.remove(askers.pop(next(iter(askers))))

    def _forget(self, stream: str, rounds: list[str]) -> list[Asker]:
        """Returns those who waited, less any response topic that a reload has forbidden since."""
        waiting, askers = self.waiting.get(stream, {}), []
        for round in rounds:
            for asker, row in waiting.pop(round, {}).items():
                self._rows.remove(row)
                forbidden = asker.topic is not None and objection(asker.topic, self._engine.checked)
                askers.append(asker._replace(topic=None) if forbidden else asker)
        if not waiting:
            self.waiting.pop(stream, None)
        return askers


def _is_remark(answer: Answer) -> bool:
    return isinstance(answer[1], Rejection) and answer[1].accepted


def _is_about(answer: Answer, stream: str, rounds: set[str]) -> bool:
    name, one = answer
    if isinstance(one, list) or (isinstance(one, Rejection) and one.round is None and not one.accepted):
        return name == stream
    return name == stream and str(one.round) in rounds


def _predictions(answer: Prediction | list[Prediction] | Rejection) -> list[Prediction]:
    return answer if isinstance(answer, list) else [answer] if isinstance(answer, Prediction) else []
