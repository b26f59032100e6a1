"""A core's state as named, plain data, which stores and saved learners hold. It is checked on loading."""

import logging
from collections import OrderedDict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from streamlearn.errors import SettingsError, StoreError
from streamlearn.kinds.inference import Evidence
from streamlearn.learner.core import Core
from streamlearn.learner.curves.model import CurveModel
from streamlearn.learner.events import Entry
from streamlearn.learner.journal.journal import VOID, void_checkpoints
from streamlearn.learner.journal.relearning import learn_weights_again
from streamlearn.learner.model.method import method_for, possible_kinds
from streamlearn.learner.model.model import Model, Rounds
from streamlearn.learner.saving import saved_model
from streamlearn.learner.saving.saved_model import SavedModel
from streamlearn.learner.totals import Carried
from streamlearn.messages import KindName
from streamlearn.settings import Learning

HELD = b"h"  # a round that waits for the stream's kind


class Snapshot(Struct, gc=False):
    stream: str
    settings: Learning
    told: KindName | None
    evidence: Evidence
    carried: Carried
    model: SavedModel | None
    rounds: int
    stale: bool = False
    began_with: Learning | None = None


def save(core: Core) -> tuple[Snapshot, Rounds]:
    """Encode them before the next event."""
    model = core.model
    rounds = model.waiting_rounds() if model else dict.fromkeys(core.held, HELD)
    saved = saved_model.save(model) if model else None
    about = core.stream, core.settings, core.told, core.evidence, core.carried
    return Snapshot(*about, saved, len(rounds), core.stale, core.began_with), rounds


def checkpoint(core: Core) -> bytes:
    return VOID if core.model is None or core.stale else saved_model.checkpoint(core.model)


def restore(core: Core, snapshot: Snapshot, rounds: Mapping[str, bytes], since: Iterable[Entry] = ()) -> None:
    """Fill a new core, and play the journal's entries since the snapshot."""
    core.settings, core.told, core.began_with = snapshot.settings, snapshot.told, snapshot.began_with
    core.evidence, core.carried = snapshot.evidence, snapshot.carried
    saved, outdated = snapshot.model, False
    try:
        saved_model.check(len(rounds) == snapshot.rounds, "some waiting rounds are missing")
        if saved is None:
            core.held = OrderedDict.fromkeys(rounds)
        else:
            model = _blank_model(core, saved)
            outdated = saved.version != model.memory.rule.version
            saved_model.fill(model, saved, rounds)
            core.use(model, saved.certainty)
    except (ValueError, SettingsError) as error:
        raise StoreError(f"the snapshot of stream {snapshot.stream!r} cannot be used: {error}") from None
    core.set_stale(snapshot.stale)
    for entry in since:
        core.replay(entry, as_published=outdated)
    if outdated and saved and core.model:
        learn_weights_again(core.model, _blank_model(core, saved), core.journal)
        void_checkpoints(core.journal)
        core.set_stale(core.stale and core.journal.complete)  # or there is nothing to rebuild from
        core.changes += 1
        message = "stream %r learnt its weights again from its journal, for a new version of the rule %s"
        logging.getLogger("streamlearn").info(message, core.stream, saved.method.rule)


def _blank_model(core: Core, saved: SavedModel) -> Model:
    method = method_for(saved.method, *possible_kinds(saved.method))  # less what no longer has an effect
    return (CurveModel if saved.curves else Model)(
        core.stream, method, saved.certainty, core.limits, core.journal.explains
    )
