"""Each stream's summary, as a retained message: at most once a second, and only so many at a time."""

from collections import OrderedDict

import msgspec

from streamlearn.bus.sender import Outgoing
from streamlearn.daemon.outlet import topic_for
from streamlearn.engine.engine import Engine

_MOST_STALE = 200_000


class States:
    def __init__(self, engine: Engine, prefix: str) -> None:
        self._engine, self._prefix = engine, prefix
        self._stale: OrderedDict[str, None] = OrderedDict()
        self._resting: OrderedDict[str, float] = OrderedDict()  # when each state was last published
        self._changed_while_resting: set[str] = set()

    def due(self, clock: float, most: int) -> list[Outgoing]:
        """Call with nothing uncommitted."""
        engine, resting, states = self._engine, self._resting, []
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
            # An empty payload clears a retained message.
            payload = msgspec.json.encode(stream.core.summary()) if stream else b""
            states.append(Outgoing(topic_for(self._prefix, "state", name), payload, retain=True))
        return states
