"""What a kind is. The class holds its defaults and its arithmetic; an instance reads one stream's values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from math import nan
from typing import Any, ClassVar, Literal

from streamlearn.compiled import Fields, Floats, compiled
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loader import Cells
from streamlearn.compiled.loop import Slot
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.coverage import Calibration
from streamlearn.kinds.values import brief
from streamlearn.messages import KindName, Prediction, RoundId
from streamlearn.rules import RULES
from streamlearn.rules.rule import NoNotes, Round, Rule
from streamlearn.settings import Learning, Limits

# Our loss, expected loss, the baseline's loss, and ours less that of the weights as they are now.
Verdict = tuple[float, float, float, float]
Excuses = dict[str, tuple[str, str]]  # why each of these experts must sleep: a reason and its detail
Chart = Literal["labels", "line", "dots"]  # how outcomes are drawn
Packer = Callable[[Any, Any], Any]


class Certainty(StrEnum):
    """How a stream came by its kind."""

    TOLD = "told"
    INFERRED = "inferred"
    PROVISIONAL = "provisional"  # a real number would overturn it


@compiled
def nothing(round: Round) -> Fields:
    return NoNotes(round.forecast, (0, 0, 0))


class Kind(ABC):
    name: ClassVar[KindName]
    title: ClassVar[str]  # of its compiled loops: its name, unless it is a variant
    plural: ClassVar[str]
    expected: ClassVar[str]  # usable advice, in words
    default_rule: ClassVar[str]
    losses: ClassVar[tuple[str, ...]]  # the first is the default
    narrows: ClassVar["type[Kind] | None"] = None  # it is never inferred where that kind is possible
    baseline: ClassVar[str] = "mean"
    chart: ClassVar[Chart] = "labels"
    unknown_outcome: ClassVar[float] = nan  # what `read_outcome` makes of one that nobody has advised
    counts_mistakes: ClassVar[bool] = False
    answers_with_a_number: ClassVar[bool] = False  # and its outcomes are numbers
    drawn: ClassVar[bool] = False  # whether advice can only be drawn from, not mixed
    has_axis: ClassVar[bool] = False  # whether one expert's advice is several values, by label or level
    has_curves: ClassVar[bool] = False  # whether advice may be a list, with a value for each step
    surprise: ClassVar[float] = 1.0  # a loss that one rare outcome can bring; 0 if that depends on the units
    extras: ClassVar[tuple[str, ...]] = ()  # settings that add to each answer, and change no prediction

    # Compiled:
    round_type: ClassVar[type[Round]] = Round
    shape: ClassVar[Callable[[int, int], Shape]]  # from the experts and the outputs
    pool: ClassVar[Callable[[Round, Floats, Floats], None]]  # the advice under any weights
    forecast: ClassVar[Callable[[Round, Any], None]]  # under the rule's
    decide: ClassVar[Callable[[Round], float]]  # the prediction, from the forecast
    scorable: ClassVar[Callable[[Round, float], bool]]  # whether the outcome has a loss
    judge: ClassVar[Callable[[Round, Slot, bool], Verdict]]  # also fills the experts' losses and regrets
    # The group of the round's fields that each step of a curve has to itself:
    step_type: ClassVar[type[Fields]] = NoNotes
    kept_by_step: ClassVar[Callable[[Round], Fields]] = nothing

    def __init_subclass__(cls) -> None:
        cls.title = vars(cls).get("title") or vars(cls).get("name", "")

    def __init__(self, stream: str, method: Learning, certainty: Certainty) -> None:
        self.certainty = certainty
        self.changes = 0  # counts the outputs that have appeared
        self.use_levels(method.quantiles or ())

    @classmethod
    def serves(cls, method: Learning) -> bool:
        return method.kind == cls.name

    def plain(self) -> "Kind":
        """Without its extras."""
        return self

    @classmethod
    def rules(cls, loss: str) -> list[Rule]:
        fitting = (rule for rule in RULES if cls.name in rule.kinds and loss in (rule.losses or cls.losses))
        return list(fitting) if loss in cls.losses else []

    @classmethod
    def complete(cls, settings: Learning) -> dict[str, Any]:
        """The loss, and the other settings that matter to this kind, with their defaults."""
        return {"loss": settings.loss or cls.losses[0]}

    @staticmethod
    @abstractmethod
    def recognises(value: Any) -> bool:
        """Whether one expert's advice speaks for this kind."""

    # Reading. None of these changes anything.

    @abstractmethod
    def read(self, value: Any) -> Any:
        """Advice as `encode` takes it; None where it is unusable."""

    @abstractmethod
    def read_outcome(self, value: Any) -> float:
        """The outcome as the loop takes it. Raises `Rejected`."""

    def complaint(self, value: Any) -> str:
        return f"{brief(value)} is not {self.expected}, which this {self.name} stream takes"

    def vet(self, usable: Mapping[str, Any], limits: Limits) -> Excuses:
        """The experts whose advice is readable, but beyond a limit."""
        return {}

    def outputs(self, usable: Mapping[str, Any] | None = None) -> int:
        """The entries of a forecast, once this advice is admitted."""
        return 1

    def encode(self, said: Sequence[Any], advice: Floats, columns: list[int]) -> None:
        """Write admitted advice into these columns."""
        advice[0, columns] = said

    def packer(self, experts: int) -> tuple[Packer, Any] | None:
        """A quick way in for rounds with nothing new or odd, and the value that stands for a sleeper in it.

        It gets the values given, and one for each expert. It gives their floats as bytes or, with an axis, as
        experts × values. It declines by returning None, or raising.
        """
        return None

    def prepare(self, columns: Columns) -> Columns:
        """The work on many rounds that is done once, before `cells`."""
        return columns

    @abstractmethod
    def cells(self, columns: Columns) -> Cells | None:
        """Many rounds for the loader, in which whatever `read` or `admit` must see is odd; None if all is."""

    # The outputs, where they have names.

    def admit(self, advice: Mapping[str, Any], usable: Mapping[str, Any], limits: Limits) -> None:  # noqa: B027
        """Take note of vetted advice."""

    def retire(self, experts: Collection[str]) -> None:  # noqa: B027
        """Let go of the outputs that only they had a use for."""

    def outcome_then(self, outcome: float, changes: int) -> float:
        """The outcome for a round that was predicted after so many `changes`."""
        return outcome

    def settled(self) -> int:
        """Rises whenever `cells` would find less that is odd."""
        return 0

    def ranks(self) -> list[int]:
        return list(range(self.outputs()))

    def names(self) -> list[str]:
        """What the codes of predictions and outcomes stand for."""
        return []

    def save(self) -> Any:
        return None

    def restore(self, saved: Any) -> None:  # noqa: B027
        pass

    # The levels, where it publishes quantiles.

    def use_levels(self, levels: Sequence[float]) -> None:
        self.levels, self.level_names = tuple(levels), list(map(repr, levels))

    def by_level(self, values: list[float]) -> dict[str, float]:
        return dict(zip(self.level_names, values, strict=True))

    def furnish(self, round: Any) -> None:  # noqa: B027
        """Write its own constants into a round that has just been laid out."""

    def quantiles(self, forecasts: Floats) -> Floats:
        """Rounds × levels, from many slots' forecasts; NaN where none were published."""
        return forecasts[:, :0]

    def calibration(self, round: Any) -> Calibration:
        return Calibration()

    # Shadows. They are scored outside the loop, so that they bring no column, label or level into it.

    def shadow_complaint(self, value: Any) -> str | None:
        """Why this advice cannot be scored."""
        return self.complaint(value) if self.read(value) is None else None

    @abstractmethod
    def score_shadow(self, round: Round, said: Any, outcome: Any) -> tuple[float, ...]:
        """The loss of advice that was read, then what else to add up; nothing if it has no loss."""

    @abstractmethod
    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        """Of what a slot has published, as `judge` finds it."""

    def shadow_figures(self, rounds: int, sums: list[float]) -> tuple[float, ...]:
        """What `figures` gives for an expert, from the sums after the loss."""
        return ()

    def credit(self, round: Any, column: int, sums: list[float]) -> None:  # noqa: B027
        """Give those sums to an expert that is promoted."""

    # Answering.

    @abstractmethod
    def describe(
        self, round: RoundId, prediction: float, expert: str | None, forecast: list[float]
    ) -> Prediction:
        """The message for a slot."""

    @abstractmethod
    def republish(self, published: Prediction, slot: Slot) -> None:
        """Put what was once published in a slot: the reverse of `describe`."""

    def figures(self, round: Any, experts: int) -> tuple[dict[str, Any], list[tuple[Any, ...]]]:
        """What this kind adds to the summary, and to each expert's."""
        return {}, [()] * experts

    def places(self, labels: Sequence[Any]) -> list[int]:
        """The outputs that the third axis of an array stands for."""
        return list(range(len(labels)))

    def spell(self, predictions: Floats, all_answered: bool) -> Any:
        """An array of predictions as users get it."""
        return predictions
