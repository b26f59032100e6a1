"""What each mapped expert last said: a single value, which ages, or a series, which dates itself."""

from typing import Any

import msgspec
from msgspec import Struct

from streamlearn.engine.archive import StreamArchive
from streamlearn.engine.feeds.series import Series
from streamlearn.errors import Rejected
from streamlearn.learner.model.roster import check_experts, check_name
from streamlearn.settings import Limits, Source, size_in_bytes

VALUES_SLOT, SERIES_SLOT = "values", "series/"  # a series is long and seldom new, so each has its own


class Values(Struct, omit_defaults=True):
    """Each with the time it was received."""

    experts: dict[str, tuple[Any, float]] = {}
    reading: tuple[Any, float] | None = None  # format 1 kept the outcome's here


class LastWords:
    def __init__(self, archive: StreamArchive) -> None:
        self._archive = archive
        self.values: dict[str, tuple[Any, float]] = {}
        self.series: dict[str, Series] = {}

    def configure(self, sources: dict[str, Source], now: float) -> None:
        """Forget what the settings no longer map. A value stamped ahead would stay fresh until then."""
        for known, are_series in ((self.values, False), (self.series, True)):
            mapped = tuple(
                f"{n}/" for n, one in sources.items() if one.topic and bool(one.values) == are_series
            )
            for name in [name for name in known if not f"{name}/".startswith(mapped)]:
                self.forget(name)
        if any(received > now for _, received in self.values.values()):
            self.values = {
                name: (value, min(received, now)) for name, (value, received) in self.values.items()
            }
            self.keep_values()

    def keep_values(self) -> None:
        self._archive.keep(VALUES_SLOT, Values(self.values))

    def forget(self, expert: str) -> None:
        if self.values.pop(expert, None):
            self.keep_values()
        if self.series.pop(expert, None):
            self._archive.keep(SERIES_SLOT + expert, None)

    def hear(self, expert: str, value: Any, received: float, limits: Limits) -> None:
        others = len(self.values) + len(self.series) - (expert in self.values or expert in self.series)
        check_name(expert, "an expert's name", limits)
        check_experts(others + 1, limits)
        if len(msgspec.json.encode(value)) * (others + 1) > size_in_bytes(limits.round_bytes):
            detail = f"a round of such values passes limits.round_bytes = {limits.round_bytes}"
            raise Rejected("too_large", detail)
        self.forget(expert)
        if isinstance(value, Series):
            self.series[expert] = value
            self._archive.keep(SERIES_SLOT + expert, value)
        else:
            self.values[expert] = value, received
            self.keep_values()

    def dated(self, expert: str, retained: Any, listened: float, now: float) -> float:
        """When a retained value was sent: as known if it is not new, and else after we last listened."""
        if expert not in self.values:
            return now  # nothing bounds its age
        value, received = self.values[expert]
        return received if value == retained else max(received, listened)

    def fresh_values(self, oldest: float) -> dict[str, Any]:
        return {name: value for name, (value, received) in self.values.items() if received >= oldest}

    def curves(self, ticks: list[int], aggregate: str, oldest: float) -> dict[str, list[Any]]:
        """Of those who are awake for some step. A single value is advice for every step."""
        curves = {name: series.resampled(ticks, aggregate) for name, series in self.series.items()}
        curves |= {name: [value] * (len(ticks) - 1) for name, value in self.fresh_values(oldest).items()}
        return {name: curve for name, curve in curves.items() if curve.count(None) < len(curve)}
