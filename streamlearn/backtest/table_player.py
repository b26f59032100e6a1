"""Plays tables, whether from arrays or files: each stream's kind is found by looking ahead, then in bulk."""

from collections.abc import Callable, Iterator

import numpy as np

from streamlearn.errors import InputError, Rejected
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import NUMBERS, Evidence, Finding, kind_of_curves, majority, shows_numbers
from streamlearn.kinds.kind import Certainty
from streamlearn.kinds.values import is_real_number
from streamlearn.learner.bulk.player import BulkPlayer, Played
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.bulk.shadows import score_rows
from streamlearn.learner.curves.model import CurveModel
from streamlearn.learner.curves.reading import check_length
from streamlearn.learner.history.history import WHOLE_RUN, History, Trace
from streamlearn.learner.model.method import method_for, possible_kinds
from streamlearn.learner.model.model import Model
from streamlearn.messages import Rejection, Summary
from streamlearn.settings import Learning, Limits

Notify = Callable[[int, Rejection], None]  # with the row
_GLANCE = 32_768  # cells; a night of zeros is usually over by then, which spares a second pass


class TablePlayer:
    def __init__(
        self,
        settings: Callable[[str], Learning],
        limits: Limits,
        schedule: Schedule,
        history_points: int = 0,
        with_weights: bool = False,
    ) -> None:
        self._settings, self._limits, self._schedule = settings, limits, schedule
        self._points, self._with_weights = history_points, with_weights
        self.streams: dict[str, BulkPlayer | Evidence] = {}
        self._playing: BulkPlayer | None = None
        self.numeric: set[str] = set()  # those whose kind took a later row to see
        self.started_late = False  # some stream's first rows were refused, and then played under its kind

    def passes(self) -> Iterator[None]:
        """Play the whole table in each. There is another if a stream showed its first real number late."""
        while not self.streams or any(map(_overturned, self.streams.values())):
            self.streams = {}
            yield
            if not self.streams:
                return

    def is_futile(self) -> bool:
        """Whether this pass has nothing left to find out."""
        return bool(self.streams) and all(map(_overturned, self.streams.values()))

    def hears_only_shadows(self, name: str, columns: Columns) -> bool:
        settings = self._settings(name)
        return bool(settings.shadow) and bool(np.isnan(columns.only(settings.votes).advice).all())

    def play(self, name: str, columns: Columns, notify: Notify) -> Iterator[Played]:
        """The stream's next rounds."""
        player, settings, shadows = self.streams.get(name, Evidence()), self._settings(name), None
        if settings.shadow and not all(map(settings.votes, columns.experts)):
            if not any(map(settings.votes, columns.experts)):
                raise InputError(f"every expert of stream {name!r} is a shadow, so nobody would vote")
            columns, shadows = columns.only(settings.votes), columns.only(settings.shadow.__contains__)
        try:
            check_length(columns.steps, self._limits)
        except Rejected as refusal:
            raise InputError(refusal.detail) from None
        if isinstance(player, Evidence) and columns.steps:
            player = self._start_curves(name, columns)
        elif isinstance(player, Evidence):
            player = self._start(name, player, columns, notify)
        self.streams[name] = player
        if isinstance(player, BulkPlayer) and not player.overturned:
            if self._playing and self._playing is not player:
                self._playing.rest()
            self._playing = player
            for played in player.play(columns):
                for remark in played.remarks:
                    notify(played.row, remark)
                if shadows is not None:
                    score_rows(played, shadows, notify)
                yield played
        if _overturned(player):
            self.numeric.add(name)

    def _start(
        self, name: str, evidence: Evidence, columns: Columns, notify: Notify
    ) -> BulkPlayer | Evidence:
        """The first round that a live stream would take gives the kind."""
        settings, refusals = self._settings(name), []
        for row in range(len(columns)):
            advice, outcome = columns.row(row)
            try:
                at_hand = outcome if columns.arrivals is None else None
                found = evidence.weigh(advice.values(), at_hand, possible_kinds(settings))
                found = self._look_ahead(name, found, columns)
                if isinstance(found, Evidence):
                    return found
                model = self._model(name, settings, found)
                model.combiner.vet(advice)
                if outcome is not None:
                    model.kind.read_outcome(outcome)
            except Rejected as refusal:
                refusals.append(Rejection(refusal.reason, refusal.detail, row))
                continue
            player = BulkPlayer(model, self._schedule, self._with_weights)
            self.started_late |= bool(refusals)
            player.overturned = evidence.small_integers  # earlier rows went by unplayed
            return player
        for row, remark in enumerate(refusals):
            notify(row, remark)
        return evidence

    def _start_curves(self, name: str, columns: Columns) -> BulkPlayer:
        settings, steps = self._settings(name), columns.steps
        try:
            rows = (columns.row(row)[0].values() for row in range(len(columns)))
            kind = kind_of_curves(next(filter(majority, rows), ()), possible_kinds(settings))
        except Rejected as refusal:
            raise InputError(refusal.detail) from None
        model = self._model(name, settings, (kind, Certainty.INFERRED), CurveModel)
        in_steps = Schedule(self._schedule.delay * steps, self._schedule.block * steps)
        return BulkPlayer(model, in_steps, self._with_weights)

    def _look_ahead(self, name: str, found: Finding | Evidence, columns: Columns) -> Finding | Evidence:
        if not isinstance(found, Evidence) and found[1] is not Certainty.PROVISIONAL:
            return found
        rows = slice(None if isinstance(found, Evidence) else _GLANCE // len(columns.experts))
        cells = np.union1d(columns.advice[rows], columns.outcomes[rows])
        real = next(
            (one for one in cells[np.isfinite(cells)].tolist() if is_real_number(columns.value(one))), None
        )
        if name in self.numeric or (real is not None and _is_written_so(columns, real)):
            self.numeric.add(name)
            return NUMBERS
        return found

    def _model(self, name: str, settings: Learning, found: Finding, of: type[Model] = Model) -> Model:
        kind, certainty = found
        model = of(
            name, method_for(settings, kind), Certainty.TOLD if settings.kind else certainty, self._limits
        )
        whole = WHOLE_RUN // (len(self.streams) + 1)  # so that many streams need little more memory than one
        model.keep_history(History(self._points, whole) if self._points else None)
        return model

    def finish(self) -> tuple[dict[str, Summary], dict[str, Trace]]:
        summaries, traces = {}, {}
        for name, player in self.streams.items():
            if isinstance(player, BulkPlayer):
                summaries[name] = player.finish()
                if trace := player.model.trace():
                    traces[name] = trace
            elif player.small_integers:
                raise ambiguous_input(name)
            else:
                settings = self._settings(name)
                summaries[name] = Summary(settings.kind, settings.rule, settings.loss)
        return summaries, traces


def _is_written_so(columns: Columns, cell: float) -> bool:
    """A line of JSON may have 7 where other lines' decimal points have made it 7.0."""
    row = ((columns.advice == cell).any(axis=1) | (columns.outcomes == cell)).argmax()
    advice, outcome = columns.row(int(row))
    return shows_numbers((outcome, *advice.values()))


def _overturned(player: BulkPlayer | Evidence) -> bool:
    return isinstance(player, BulkPlayer) and player.overturned


def ambiguous_input(stream: str) -> InputError:
    return InputError(
        f"stream {stream!r} holds only small integers, which may be class ids or quantities "
        '(ambiguous_kind); say which with --kind label or --kind number (in Python, kind="label")'
    )
