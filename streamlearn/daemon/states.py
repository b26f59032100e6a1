"""Each stream's summary, as a retained message: at most once a second, and only so many at a time."""

from collections import OrderedDict

import msgspec
from msgspec.structs import asdict

from streamlearn.bus.sender import Outgoing
from streamlearn.daemon.home_assistant import HomeAssistant
from streamlearn.daemon.outlet import topic_for
from streamlearn.engine.engine import Engine
from streamlearn.messages import State

_MOST_STALE = 200_000


class States:
    def __init__(self, engine: Engine, prefix: str, home_assistant: HomeAssistant | None) -> None:
        self._engine, self._prefix, self._home_assistant = engine, prefix, home_assistant
        self._stale: OrderedDict[str, None] = OrderedDict()
        self._resting: OrderedDict[str, float] = OrderedDict()  # when each state was last published
        self._changed_while_resting: set[str] = set()

    def due(self, clock: float, most: int) -> list[Outgoing]:
        """Call with nothing uncommitted."""
        engine, resting, states = self._engine, self._resting, list[Outgoing]()
        while resting and clock - next(iter(resting.values())) >= 1.0:
            name, _ = resting.popitem(last=False)
            if name in self._changed_while_resting:
                self._changed_while_resting.remove(name)
                self._stale[name] = None
        for name in engine.changed:
            if name in resting:
                self._changed_while_resting.add(name)
            elif name in engine.streams or len(self._stale) < _MOST_STALE:  # any name can be deleted
                self._stale[name] = None
        engine.changed.clear()
        for _ in range(min(most, len(self._stale))):
            name, _ = self._stale.popitem(last=False)
            resting[name] = clock
            stream = engine.streams.get(name)
            states += self._home_assistant.news(name) if self._home_assistant else ()
            # An empty payload clears a retained message.
            payload = (
                msgspec.json.encode(State(**asdict(stream.core.summary()), latest=stream.latest))
                if stream
                else b""
            )
            states.append(Outgoing(topic_for(self._prefix, "state", name), payload, retain=True))
        return states
