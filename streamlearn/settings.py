"""Every setting, with its type and range. `cli/configure.py` fills them from flags, variables and TOML."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, force_setattr, replace

from streamlearn import topics
from streamlearn.errors import SettingsError
from streamlearn.messages import MOST_LEVELS, KindName

T = TypeVar("T")
Positive = Annotated[float, Meta(gt=0, le=1e100)]
Count = Annotated[int, Meta(ge=1)]
Level = Annotated[float, Meta(gt=0, lt=1)]
Duration = str | float  # "200ms", "15m", "1h30m", or seconds
Size = str | int  # "8MB", or bytes

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30, "tb": 2**40}


def _quantity(value: str | float, units: Mapping[str, float], example: str) -> float:
    total = 0.0
    term = r"(\d+(?:\.\d+)?)\s*([a-z]*)\s*"
    if not isinstance(value, str):
        total = value
    elif re.fullmatch(f"(?>{term})+", text := value.strip().lower().replace("ib", "b")):
        terms = re.findall(term, text)
        if all(unit in units or (not unit and len(terms) == 1) for _, unit in terms):
            total = sum(float(amount) * units.get(unit, 1) for amount, unit in terms)
    if not 0.001 <= total < 1e15:
        raise ValueError(f"{value!r} is not a positive amount such as {example}")
    return total


def seconds(duration: Duration) -> float:
    return _quantity(duration, _SECONDS, '"200ms", "15m" or "2h"')


def milliseconds(duration: Duration) -> int:
    return round(seconds(duration) * 1000)


@lru_cache(maxsize=64)
def size_in_bytes(size: Size) -> int:
    return int(_quantity(size, _BYTES, '"512KB" or "2GB"'))


def rounded_level(number: float) -> float | None:
    """So that 3 × 0.05 is the level 0.15. None for what is no level."""
    return level if 0 < (level := round(number, 12)) < 1 else None


class Section(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table of settings. An unknown key is an error."""


class Learning(Section, frozen=True):
    """How a stream learns. None leaves the choice to the stream's kind and rule."""

    kind: KindName | None = None
    rule: str | None = None
    loss: str | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    epsilon: Annotated[float, Meta(ge=1e-9, le=0.5)] | None = None
    eta: Positive | None = None
    alpha: Annotated[float, Meta(ge=1e-100, le=1)] | None = None
    penalty: Positive | None = None
    quantile: Level | None = None
    case_sensitive: bool | None = None
    quantiles: Annotated[tuple[Level, ...], Meta(max_length=MOST_LEVELS)] | None = None  # [] undoes a default
    shadow: tuple[str, ...] | None = None  # experts that are scored, and do not vote

    def votes(self, expert: str) -> bool:
        return expert not in (self.shadow or ())

    def __post_init__(self) -> None:
        if self.quantiles:
            levels = set(map(rounded_level, self.quantiles))
            if None in levels:
                raise ValueError("quantiles are strictly between 0 and 1, to 12 decimals")
            force_setattr(self, "quantiles", tuple(sorted(filter(None, levels))))


class Source(Section, frozen=True):
    """Where an expert's advice, or the outcome, comes from: a topic or a fitted model."""

    topic: str | None = None
    path: str | None = None
    scale: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    model: str | None = None
    # For an expert that gives a series:
    times: str | None = None
    values: str | None = None
    marks: Literal["instant", "start", "end"] | None = None
    timezone: str | None = None
    # For the outcome:
    aggregate: Literal["last", "mean", "sum", "min", "max"] | None = None
    hold: Duration | None = None

    def __post_init__(self) -> None:
        if (self.topic is None) == (self.model is None):
            raise ValueError("give either `topic` or `model`")
        if self.topic is not None:
            topics.check_filter(self.topic)
        elif self.path is not None or self.scale is not None or self.values is not None:
            raise ValueError("`path`, `values` and `scale` go with `topic`")
        if self.values and self.path:
            raise ValueError("give `path` for a single value or `values` for a series, not both")
        if not self.values and (self.times or self.marks or self.timezone):
            raise ValueError("`times`, `marks` and `timezone` go with `values`")
        if self.hold is not None:
            seconds(self.hold)


class StreamSettings(Learning, frozen=True):
    """How a stream learns, and how its rounds are put together."""

    wait_for: Annotated[list[str], Meta(min_length=1)] | Count | None = None
    deadline: Duration | None = None
    every: Duration | None = None
    horizon: Duration | None = None
    max_age: Duration | None = None
    timezone: str | None = None
    outcome: Source | None = None
    experts: dict[str, Source] | None = None
    # As Home Assistant is to show the prediction:
    unit: str | None = None
    device_class: Annotated[str, Meta(pattern="^[a-z0-9_]*$")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for duration in (self.deadline, self.every, self.horizon, self.max_age):
            if duration is not None:
                seconds(duration)

    def votes(self, expert: str) -> bool:
        """Were one outside `wait_for` to vote, it would do so only in the rounds where it was quick."""
        unlisted = isinstance(self.wait_for, list) and expert not in self.wait_for
        return super().votes(expert) and (not unlisted or expert in (self.experts or ()))

    def has_series(self) -> bool:
        return any(source.values for source in (self.experts or {}).values())

    def aggregate(self) -> str:
        return (self.outcome and self.outcome.aggregate) or "last"

    def learning(self) -> Learning:
        return Learning(*(getattr(self, name) for name in Learning.__struct_fields__))


class Limits(Section, frozen=True):
    """Input past these is refused, or for the last four, the oldest round expires."""

    payload: Size = "8MB"
    nesting: Annotated[int, Meta(ge=4, le=200)] = 32
    batch: Count = 100_000
    experts: Count = 10_000
    labels: Count = 1_000
    streams: Count = 100_000
    name_length: Annotated[int, Meta(ge=1, le=10_000)] = 256
    round_bytes: Size = "32MB"
    meta: Size = "4KB"
    steps: Count = 2_000
    open_rounds: Count = 100_000
    open_bytes: Size = "1GB"
    waiting_outcomes: Count = 100_000
    waiting_targets: Count = 2_000

    def __post_init__(self) -> None:
        for size in (self.payload, self.round_bytes, self.meta, self.open_bytes):
            size_in_bytes(size)


class Settings(Section, frozen=True, dict=True):
    """The whole TOML file."""

    broker: str = "mqtt://127.0.0.1:1883"
    protocol: Literal["5", "3.1.1"] = "5"
    prefix: str = "streamlearn"
    client_id: str | None = None
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    broker_stats: bool = True
    subtrees: Annotated[list[str], Meta(min_length=1)] = msgspec.field(default_factory=lambda: ["#"])
    reply_topics: list[str] | None = None  # None is <prefix>/replies/#
    home_assistant: bool = False
    home_assistant_prefix: str = "homeassistant"
    state_dir: str | None = None
    journal_size: Size = "2GB"
    listen: str = "127.0.0.1:9807"
    metrics_streams: Annotated[int, Meta(ge=0)] = 1_000
    metrics_experts: Annotated[int, Meta(ge=0)] = 20
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "console", "json"] = "auto"
    limits: Limits = Limits()
    defaults: StreamSettings = StreamSettings()
    streams: dict[str, StreamSettings] = {}

    def __post_init__(self) -> None:
        size_in_bytes(self.journal_size)
        for name in (self.prefix, self.client_id or self.prefix, self.home_assistant_prefix):
            topics.check_name(name)
        for pattern in (*self.subtrees, *(self.reply_topics or ()), *self.streams):
            topics.check_filter(pattern)

    @cached_property
    def _filters(self) -> list[str]:
        return sorted(filter(topics.is_filter, self.streams), key=topics.narrowness)

    def for_stream(self, name: str) -> StreamSettings:
        """The defaults, then each matching filter from the widest to the narrowest, then the stream's own."""
        merged = self.defaults
        for pattern in self._filters:
            if topics.matches(pattern, name):
                merged = overlay(merged, self.streams[pattern])
        return overlay(merged, self.streams[name]) if name in self.streams else merged

    def round_topics(self) -> list[str]:
        """The filters to subscribe to. One inside another would bring each message twice."""
        subtrees = list(dict.fromkeys(self.subtrees))
        widest = [one for one in subtrees if not any(topics.covers(o, one) for o in subtrees if o != one)]
        return [f"{self.prefix}/rounds/{subtree}" for subtree in widest]

    def serves(self, stream: str) -> bool:
        return any(topics.matches(subtree, stream) for subtree in self.subtrees)

    def _sources(self) -> list[Source]:
        sections = (self.defaults, *self.streams.values())
        return [one for s in sections for one in (s.outcome, *(s.experts or {}).values()) if one]

    def mapped_topics(self) -> list[str]:
        return sorted({source.topic for source in self._sources() if source.topic})

    def model_paths(self) -> list[str]:
        return sorted({source.model for source in self._sources() if source.model})

    def overridden(self, flags: Learning) -> "Settings":
        """Flags and variables win over every section of the file."""
        streams = {pattern: overlay(section, flags) for pattern, section in self.streams.items()}
        return replace(self, defaults=overlay(self.defaults, flags), streams=streams)


L = TypeVar("L", bound=Learning)


def overlay(base: L, top: Learning) -> L:
    return replace(base, **{name: value for name, value in asdict(top).items() if value is not None})


def parse(values: Mapping[str, Any], into: type[T], where: str = "") -> T:
    """Check plain values against a settings type. Text is read as the number or switch that is due."""
    try:
        return msgspec.convert(values, into, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Object contains unknown field", "unknown setting").replace("`$.", "`")
        raise SettingsError(f"{where}: {cause}" if where else cause) from None
