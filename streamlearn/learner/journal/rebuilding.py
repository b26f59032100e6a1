"""Building a stream's model again after revisions, from the last checkpoint that knew none of those outcomes.

The journal since then is replayed with the final outcomes and the predictions that were published. The
checkpoints on the way are renewed, so a rebuild that is cut short loses little.
"""

import sys
from collections import deque
from collections.abc import Generator

from msgspec.structs import replace

from streamlearn.learner.history.history import History
from streamlearn.learner.journal.journal import Journal
from streamlearn.learner.journal.revisions import Revisions
from streamlearn.learner.model.model import Model
from streamlearn.learner.saving import saved_model

Rebuild = Generator[None, None, Model]  # it pauses after each entry; the journal must not grow meanwhile
_LEAST_BETWEEN, _BYTES_PER_ENTRY = 256, 32  # entries before a new checkpoint, and its size for each


def rebuild(stream: str, stale: Model, journal: Journal) -> Rebuild:
    """The stale model is not touched."""
    checkpoints = journal.checkpoints()
    start = max((position for position, has_state in checkpoints.items() if has_state), default=0)
    ahead = deque(position for position in checkpoints if position > start)
    revisions, backtested, replayed, last = Revisions(journal), 0, 0, 0
    for count, (position, entry) in enumerate(journal.entries(start)):
        revisions.note(entry)
        replayed, last = count + 1, position
        backtested = count if entry.relearnt else backtested
        yield
    # What was once accepted stays so, though these limits have been lowered since.
    limits = replace(
        stale.limits, round_bytes="100TB", **dict.fromkeys(("experts", "steps", "name_length"), sys.maxsize)
    )

    def at_start() -> Model:
        model = type(stale)(stream, stale.method, stale.kind.certainty, limits, journal.explains)
        model.keep_history(stale.history and History(stale.history.capacity))
        if start:
            saved_model.load_checkpoint(model, journal.checkpoint(start))
        return model

    # With a shadow in it that was chosen in hindsight, the baseline would be unfair to what was published.
    model, unpromoted = at_start(), at_start() if revisions.promotions.ahead() else None
    for count, (position, entry) in enumerate(journal.entries(start)):
        while ahead and ahead[0] < position:
            journal.keep_checkpoint(ahead.popleft(), saved_model.checkpoint(model))
        promoting = revisions.promotions.ahead()
        model.replay(revisions.apply(entry), as_published=count >= backtested)
        if unpromoted and promoting:
            unpromoted.replay(revisions.revised(entry))
            for ours, as_it_was in zip(model.memory.baselines(), unpromoted.memory.baselines(), strict=True):
                ours[...] = as_it_was
        yield
    for position in ahead:
        journal.keep_checkpoint(position, saved_model.checkpoint(model))
    # Where there was one revision there will be more, and those can start from here.
    worth_it = replayed >= _LEAST_BETWEEN and last > max(checkpoints, default=0)
    if worth_it and len(state := saved_model.checkpoint(model)) <= _BYTES_PER_ENTRY * replayed:
        journal.keep_checkpoint(last, state)
    return model
