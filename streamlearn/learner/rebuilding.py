"""Building a stream's model again after revisions, from the last checkpoint that knew none of those outcomes.

The journal since then is replayed with the final outcomes and the predictions that were published. The
checkpoints on the way are renewed, so a rebuild that is cut short loses little.
"""

import sys
from collections import deque
from collections.abc import Generator

from msgspec.structs import replace

from streamlearn.learner import saved_model
from streamlearn.learner.history import History
from streamlearn.learner.journal import Journal
from streamlearn.learner.model import Model
from streamlearn.learner.revisions import Revisions

Rebuild = Generator[None, None, Model]  # it pauses after each entry; the journal must not grow meanwhile


def rebuild(stream: str, stale: Model, journal: Journal) -> Rebuild:
    """The stale model is not touched."""
    checkpoints = journal.checkpoints()
    start = max((position for position, has_state in checkpoints.items() if has_state), default=0)
    ahead = deque(position for position in checkpoints if position > start)
    revisions, backtested = Revisions(), 0
    for count, (_, entry) in enumerate(journal.entries(start)):
        revisions.note(entry)
        backtested = count if entry.relearnt else backtested
        yield
    # What was once accepted stays so, though these limits have been lowered since.
    limits = replace(
        stale.limits, round_bytes="100TB", **dict.fromkeys(("experts", "steps", "name_length"), sys.maxsize)
    )
    model = type(stale)(stream, stale.method, stale.kind.certainty, limits, journal.explains)
    model.keep_history(stale.history and History(stale.history.capacity))
    if start:
        saved_model.load_checkpoint(model, journal.checkpoint(start))
    for count, (position, entry) in enumerate(journal.entries(start)):
        while ahead and ahead[0] < position:
            journal.keep_checkpoint(ahead.popleft(), saved_model.checkpoint(model))
        model.replay(revisions.apply(entry), as_published=count >= backtested)
        yield
    for position in ahead:
        journal.keep_checkpoint(position, saved_model.checkpoint(model))
    return model
