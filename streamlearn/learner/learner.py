"""The public learner: one stream in memory."""

import gzip
import json
import logging
import operator
import os
import tempfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.errors import InputError, Rejected, StoreError
from streamlearn.kinds.values import brief, is_curve, name_experts, plain
from streamlearn.learner.core import Core
from streamlearn.learner.events import Advice, Cancel, Outcome, Promote, Retire
from streamlearn.learner.journal.memory_journal import MemoryJournal, SavedJournal
from streamlearn.learner.model.model import Rounds
from streamlearn.learner.saving import snapshot
from streamlearn.learner.shadows.promotion import check_room
from streamlearn.messages import Prediction, Rejection, RoundId, Summary, with_whole_round
from streamlearn.settings import Learning, Limits, parse

FORMAT_VERSION = 1
_SCALARS = frozenset((bool, int, float, str))


class _Header(Struct):
    streamlearn_learner: int  # the format's version


class _Saved(_Header):
    limits: Limits
    core: snapshot.Snapshot
    rounds: Rounds
    journal: SavedJournal


class Learner:
    """Combines experts' advice, round after round, and learns whom to trust.

    >>> learner = Learner(rule="wm")
    >>> learner.predict(17, {"ann": "up", "bob": "down", "cy": "up"}).prediction
    'up'
    >>> learner.learn(17, "up")
    >>> learner.summary().rounds
    1

    The settings are `kind`, `rule`, `loss`, `seed`, `case_sensitive`, and the rules' `epsilon`, `eta`,
    `alpha`, `penalty` and `quantile`. `quantiles` adds a band to numbers, or sets the levels of advice
    that is quantiles. Draws depend on `seed` and `stream`.
    The experts in `shadow` are scored, and do not vote. A refused input raises `Rejected`.
    """

    def __init__(self, *, stream: str = "default", limits: Limits | None = None, **settings: Any) -> None:
        self._start(stream, learning(settings), limits or Limits())

    def _start(self, stream: str, settings: Learning, limits: Limits) -> None:
        self._journal = MemoryJournal(lambda key: core.waits(key), lambda: snapshot.checkpoint(core))
        self._core: Core = (core := Core(stream, settings, limits, self._journal))

    def predict(
        self, round: RoundId, advice: Mapping[str, Any] | Sequence[Any], targets: Iterable[Any] | None = None
    ) -> Prediction:
        """Answer a round. The same advice again gets the same prediction again.

        A list from each expert is a curve, and `targets` may say what each of its steps is about.
        Shadows may also speak in a call of their own, up to the outcome; that call returns None.
        """
        named = advice.copy() if type(advice) is dict else name_experts(advice)
        try:
            "".join(named)
        except TypeError:
            named = name_experts(named)
        if self._core.has_axis:  # the journal keeps them, and the caller may fill them again
            named = {name: one.copy() if isinstance(one, dict) else one for name, one in named.items()}
        event = Advice(round if type(round) is int else _round_id(round), named)
        if targets is not None:
            event.targets = _targets(targets)
        result = self._core.advise(event)
        if result.remarks:
            _report(result.remarks)
        return result.prediction  # type: ignore[return-value]

    def learn(
        self, round: RoundId | None = None, outcome: Any = None, *, target: Any = None, revise: bool = False
    ) -> None:
        """Give a round's outcome, or a `target`'s: early, late or out of order.

        `revise` replaces an earlier one. A curve's outcome is a list, in which None or NaN is not known yet.
        """
        if outcome is None:
            return
        if type(outcome) not in _SCALARS:
            outcome = _outcome(outcome)
        if target is None:
            event = Outcome(round if type(round) is int else _round_id(round), outcome, None, revise)
        elif round is None:
            event = Outcome(None, outcome, None, revise, *_targets([target]))
        else:
            raise Rejected("bad_message", "an outcome is of a round or of a target, not both")
        if (result := self._core.settle(event)).remarks:
            _report(result.remarks)

    def retire(self, *experts: str) -> None:
        """Remove experts. One that speaks again joins as a newcomer."""
        _report(self._core.take(Retire([str(name) for name in experts])).remarks)

    def promote(self, *experts: str) -> None:
        """Let shadows vote. They keep their records, and get the weights that those would have earned."""
        core, shadows = self._core, self._core.settings.shadow or ()
        if strangers := [name for name in experts if name not in shadows]:
            raise Rejected("unknown_expert", f"the stream has no shadow {brief(strangers[0])} to promote")
        core.rebuild()
        check_room(core.model, experts, core.limits)
        rest = tuple(name for name in shadows if name not in experts)
        core.adopt(core.prepare(replace(core.settings, shadow=rest), core.limits))
        core.take(Promote(list(experts)))

    def cancel(self, round: RoundId) -> None:
        """Close an open round without a score."""
        self._core.take(Cancel(_round_id(round)))

    def summary(self) -> Summary:
        """How the stream is doing."""
        return self._core.summary()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that the learner knows. A file that was there is replaced only by a whole one."""
        packed, path = gzip.compress(self.__getstate__(), compresslevel=1, mtime=0), Path(path)
        with tempfile.TemporaryDirectory(prefix=".streamlearn-", dir=path.parent) as folder:
            with open(draft := Path(folder, "draft"), "wb") as file:
                file.write(packed)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Carry on from a file that `save` wrote. It holds data only, so loading runs no code from it."""
        learner, packed = cls.__new__(cls), Path(path).read_bytes()
        try:
            learner.__setstate__(gzip.decompress(packed))
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is not a whole saved learner ({error})") from None
        except StoreError as error:
            raise InputError(f"{path}: {error}") from None
        return learner

    def __getstate__(self) -> bytes:
        saved = _Saved(FORMAT_VERSION, self._core.limits, *snapshot.save(self._core), self._journal.save())
        # The standard library, since it also takes the keys and strings that only Python has.
        return json.dumps(msgspec.to_builtins(saved, enc_hook=plain), separators=(",", ":")).encode()

    def __setstate__(self, state: bytes) -> None:
        data = json.loads(state)
        if msgspec.convert(data, _Header).streamlearn_learner > FORMAT_VERSION:
            raise StoreError("it was saved by a newer streamlearn; upgrade")
        saved = msgspec.convert(data, _Saved)
        self._start(saved.core.stream, saved.core.settings, saved.limits)
        self._journal.restore(saved.journal)
        snapshot.restore(self._core, saved.core, saved.rounds)


def learning(settings: Mapping[str, Any]) -> Learning:
    """From keyword arguments, whose numbers may be NumPy's."""
    given = {name: getattr(one, "tolist", lambda v=one: v)() for name, one in settings.items()}
    return parse(
        {name: plain(one) if isinstance(one, list | tuple) else one for name, one in given.items()}, Learning
    )


def log_remark(remark: Rejection) -> None:
    who = f", expert {remark.expert!r}" if remark.expert is not None else ""
    logging.getLogger("streamlearn").warning("round %r%s: %s", remark.round, who, remark.detail)


def _report(remarks: Sequence[Rejection]) -> None:
    for remark in remarks:
        if not remark.accepted:
            raise Rejected(remark.reason, remark.detail)
        log_remark(remark)


def _outcome(given: Any) -> Any:
    steps = [plain(one) for one in (given if is_curve(given) else [given])]
    if not _SCALARS.issuperset(type(one) for one in steps if one is not None):
        raise Rejected("unusable_outcome", f"the outcome {brief(given)} is no label or number")
    return [one if one == one else None for one in steps] if is_curve(given) else steps[0]


def _targets(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise Rejected("bad_message", f"targets are a list with one for each step, not {brief(given)}")
    times = (str(one) if isinstance(one, np.datetime64) else one for one in given)
    return [float(one) if isinstance(one, float) else _round_id(one, "a target") for one in times]


def _round_id(round: Any, what: str = "a round's id") -> RoundId:
    if isinstance(round, str):
        return str(round)
    if hasattr(round, "isoformat"):
        return str(round.isoformat())
    if isinstance(round, float):
        round = with_whole_round({"round": round})["round"]
    if isinstance(round, bool) or not hasattr(round, "__index__"):
        raise Rejected("bad_message", f"{what} is a string, an integer or a time, not {brief(round)}")
    return operator.index(round)
