"""An engine on a real store, driven by hand."""

import json
from contextlib import ExitStack

import msgspec

from streamlearn.engine.checked_settings import check_settings
from streamlearn.engine.engine import Engine
from streamlearn.settings import Settings, parse
from streamlearn.store.store import Store


class Rig:
    def __init__(self, directory=None, now=0.0, **settings):
        self._directory, self._settings, self._stack = directory, settings, ExitStack()
        self._open(now)

    def _open(self, now):
        self.store = self._stack.enter_context(
            Store.open(self._directory) if self._directory else Store.scratch()
        )
        self.engine = Engine(self.store)
        self.configure(now, **self._settings)

    def configure(self, now=0.0, **settings):
        self.engine.configure(check_settings(parse(settings, Settings)), now)
        self._settings = settings
        self.engine.commit()

    def crash(self, now=0.0):
        """Lose all that is not committed, and start again."""
        self.close()
        self._open(now)

    def close(self):
        self._stack.close()

    def answers(self):
        self.engine.answers.release(self.store.now)
        self.engine.commit()
        return [msgspec.to_builtins(answer) for _, answer in self.engine.answers.take()]

    def send(self, message, stream="s", now=0.0, **options):
        payload = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.engine.receive(stream, payload, now, **options)
        return self.answers()

    def reasons(self, message, **options):
        return [answer["reason"] for answer in self.send(message, **options) if "reason" in answer]

    def observe(self, topic, payload, now, retained=False):
        text = json.dumps(payload) if isinstance(payload, dict | list) else str(payload)
        self.engine.observe(topic, text.encode(), now, retained)
        return self.answers()

    def advance(self, now):
        self.engine.advance(now)
        return self.answers()

    def summary(self, stream="s"):
        return self.engine.streams[stream].core.summary()
