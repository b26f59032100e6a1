"""The public message types: what goes over the bus, into recordings and out of `--json`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.json import schema_components

KindName = Literal["label", "number", "probability", "distribution", "quantiles"]
RoundId = int | str
Value = bool | int | float | str
Outcomes = Value | list[Value | None]  # a list is a curve's, by position; null is not known yet
Target = int | float | str  # what a step is about
LARGEST = 1e30  # a number beyond this, either way, is unusable
MOST_LEVELS = 199  # of quantiles


class Message(Struct, omit_defaults=True, gc=False):
    """Advice, an outcome or both, for one round. An array of these is a batch."""

    round: Annotated[RoundId, Meta(description="17 and '17' are the same round.")] | None = None
    advice: (
        Annotated[dict[str, Any] | list[Any], Meta(description="What each expert says; null sleeps.")] | None
    ) = None
    outcome: Outcomes | None = None
    kind: KindName | None = None
    features: Annotated[dict[str, Any], Meta(description="Inputs for fitted models.")] | None = None
    retire: Annotated[list[str], Meta(description="Experts to remove.")] | None = None
    cancel: Annotated[bool, Meta(description="Close the round without a score.")] = False
    delete: Annotated[bool, Meta(description="Forget the whole stream.")] = False
    targets: Annotated[list[Target], Meta(description="What each step of a curve is about.")] | None = None
    target: Annotated[Target, Meta(description="In place of a round: what the outcome is of.")] | None = None
    revise: Annotated[bool, Meta(description="Replace an outcome, or advice that is being gathered.")] = False
    meta: Annotated[Any, Meta(description="Any JSON: journalled, and echoed in the prediction.")] = None


def with_whole_round(value: Any) -> Any:
    """A parsed message whose round is written 17.0, as pandas does, as one with the round 17."""
    round = value.get("round") if isinstance(value, dict) else None
    is_whole = isinstance(round, float) and round.is_integer() and abs(round) < 2**53
    return {**value, "round": int(round)} if is_whole else value  # type: ignore[arg-type]


class Prediction(Struct, omit_defaults=True, frozen=True, gc=False):
    """Our answer to one round's advice."""

    round: RoundId
    prediction: Value | list[float | None]
    expert: Annotated[str, Meta(description="The expert drawn, for rules that draw.")] | None = None
    probabilities: dict[str, float] | None = None
    quantiles: (
        Annotated[dict[str, float] | list[dict[str, float] | None], Meta(description="By level, ascending.")]
        | None
    ) = None
    targets: list[Target] | None = None
    meta: Annotated[Any, Meta(description="That of the round's advice.")] = None


class Recorded(Message, omit_defaults=True, gc=False):
    """A line of a recording: a message, or with `topic` and `payload` a reading of a mapped topic."""

    stream: str | None = None
    time: Annotated[float | str, Meta(description="Unix seconds or ISO 8601.")] | None = None
    topic: str | None = None
    payload: str | None = None
    retained: Annotated[bool, Meta(description="The payload was sent at some earlier time.")] = False
    # From `export`:
    prediction: Annotated[Prediction, Meta(description="What was published.")] | None = None
    settings: Annotated[dict[str, Any], Meta(description="How the stream learns from here on.")] | None = None
    shadow: Annotated[dict[str, Any], Meta(description="The advice of shadows.")] | None = None
    promote: Annotated[list[str], Meta(description="Shadows that vote from here on.")] | None = None

    def only_shadows(self, votes: Callable[[str], bool]) -> bool:
        """Whether it has advice, and all of that is from shadows."""
        names = map(str, range(len(self.advice))) if isinstance(self.advice, list) else self.advice or ()
        return bool(self.advice or self.shadow) and self.features is None and not any(map(votes, names))


class Rejection(Struct, omit_defaults=True, frozen=True, gc=False):
    """Why a message was refused or, when `accepted`, what was wrong with one that went on."""

    reason: str
    detail: str
    round: RoundId | None
    expert: str | None = None
    accepted: bool = False
    count: Annotated[int, Meta(description="How many like remarks this stands for.")] = 1


class Advantage(Struct, frozen=True, gc=False):
    """Our loss less a shadow's, a round, with a 95% interval that is valid however often one looks."""

    mean: float
    low: float | None
    high: float | None


class ExpertSummary(Struct, frozen=True, gc=False):
    """One expert's standing, over the rounds it took part in."""

    weight: float
    rounds: int
    loss: float
    regret: float
    rmse: float | None = None
    mae: float | None = None
    bias: float | None = None
    shadow: Annotated[bool, Meta(description="It is scored, and has no weight.")] = False
    advantage: Advantage | None = None


class StepSummary(Struct, frozen=True, gc=False):
    """The scores at one position of a stream's curves."""

    rounds: int
    loss: float
    baseline_loss: float


class Summary(Struct, frozen=True, gc=False):
    """How a stream is doing. Losses are totals over the scored rounds."""

    kind: KindName | None = None
    rule: str | None = None
    loss_name: str | None = None
    rounds: int = 0
    pending: Annotated[int, Meta(description="Predicted rounds that wait for an outcome.")] = 0
    unscored: Annotated[int, Meta(description="Rounds closed without a score.")] = 0
    unknown_outcomes: Annotated[int, Meta(description="Outcomes that no expert had ever advised.")] = 0
    loss: float = 0
    expected_loss: float = 0
    baseline_loss: float = 0
    regret: float = 0
    regret_bound: float | None = None
    experts: dict[str, ExpertSummary] = {}
    worst_loss: Annotated[float, Meta(description="The largest loss of one round.")] = 0
    # Where the outcomes are numbers:
    rmse: float | None = None
    mae: float | None = None
    bias: Annotated[float, Meta(description="The mean of prediction less outcome.")] | None = None
    baseline_rmse: float | None = None
    baseline_mae: float | None = None
    baseline_bias: float | None = None
    coverage: (
        Annotated[dict[str, float], Meta(description="By level, the share of outcomes at or below it.")]
        | None
    ) = None
    # Where the rounds are curves, each of whose steps counts as a round above:
    steps: list[StepSummary] | None = None
    unmatched_outcomes: Annotated[int, Meta(description="Outcomes of targets that nobody had forecast.")] = 0


class State(Summary, frozen=True, gc=False):
    """A summary as it is retained on the bus."""

    latest: Annotated[Prediction | None, Meta(description="The last prediction.")] = None


def json_schema() -> dict[str, Any]:
    """What may be sent to `rounds/<stream>`; the other messages are among its definitions."""
    types = (Message | list[Message], Recorded, Prediction, Rejection, Summary, State)
    (rounds, *_), definitions = schema_components(types)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "streamlearn messages", **rounds, "$defs": definitions}
