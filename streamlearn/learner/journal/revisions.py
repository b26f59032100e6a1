"""The final outcomes in a stretch of the journal, so that a replay of it has them right from the start."""

from msgspec.structs import replace

from streamlearn.learner.events import Entry, key_of
from streamlearn.learner.journal.journal import Journal, overlaid
from streamlearn.learner.shadows.promotion import Promotions
from streamlearn.messages import Outcomes


class Revisions:
    """`note` every entry first; then replay what `apply` makes of each. Promotions reach back likewise."""

    def __init__(self, journal: Journal) -> None:
        self.promotions = Promotions(journal)
        self._final: dict[str | None, Outcomes] = {}

    def note(self, entry: Entry) -> None:
        self.promotions.note(entry)
        if entry.replaces is not None:
            key = key_of(entry)
            self._final[key] = overlaid(self._final.get(key), entry.outcome)

    def apply(self, entry: Entry) -> Entry:
        return self.promotions.apply(self.revised(entry))

    def revised(self, entry: Entry) -> Entry:
        if entry.outcome is None or not self._final or (final := self._final.get(key_of(entry))) is None:
            return entry
        if type(entry.outcome) is list and type(final) is list:  # its other steps come in other entries
            steps = zip(entry.outcome, overlaid(entry.outcome, final), strict=False)
            final = [None if first is None else last for first, last in steps]
        return replace(entry, outcome=final)
