"""How long a stream has gone on without each of its experts."""

from msgspec import Struct

from streamlearn.learner.core import Core
from streamlearn.learner.events import Entry


class Silence(Struct, gc=False, omit_defaults=True):
    latest_round: float = 0.0
    full_round: float = 0.0  # the latest in which every voter spoke, which spares noting each of them
    spoke: dict[str, float] = {}

    def hear(self, entry: Entry, core: Core, now: float) -> None:
        if entry.shadow:
            self.spoke.update(dict.fromkeys(entry.shadow, now))
        if advice := entry.advice:
            self.latest_round, voters = now, core.model.memory.experts if core.model else 0
            if len(advice) == voters and (all(advice.values()) or None not in advice.values()):
                self.full_round = now
            else:
                self.spoke |= {name: now for name, value in advice.items() if value is not None}

    def seconds(self, expert: str, shadow: bool) -> float:
        """From its last advice to the stream's latest round."""
        spoke = max(self.spoke.get(expert, 0.0), 0.0 if shadow else self.full_round)
        return max(self.latest_round - spoke, 0.0) if spoke else 0.0

    def tidy(self, core: Core) -> None:
        """Forget the retired, and what `full_round` tells."""
        if model := core.model:
            voters, shadows, times = model.combiner.roster.columns, model.shadows.records, self.spoke.items()
            self.spoke = {n: at for n, at in times if n in shadows or (at > self.full_round and n in voters)}
