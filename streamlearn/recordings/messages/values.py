"""Takes units, and the values that `--missing` names, out of a file's messages."""

from collections.abc import Iterable
from typing import Any

from streamlearn.kinds.values import name_experts, numeric
from streamlearn.messages import Recorded
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.formats.units import MixedUnits, Units, is_no_reading
from streamlearn.recordings.messages.times import MessageAtLine
from streamlearn.recordings.options import ReadOptions


class MessageValues:
    def __init__(self, source: Source, options: ReadOptions, first: Iterable[Recorded]) -> None:
        self._source, self._words, self._numbers = source, options.missing, options.missing_numbers
        self._units: dict[str | None, Units] = {}  # for the streams whose first messages have one
        for message in () if options.labels else first:
            values = (message.outcome, *name_experts(message.advice or {}).values())
            if any(Units().numbers([value]) for value in values if isinstance(value, str)):
                self._units[message.stream] = Units()
        self.need_tidying = bool(options.missing or self._units)

    def tidied(self, entry: MessageAtLine) -> MessageAtLine:
        line, message = entry
        units = self._units.get(message.stream)
        try:
            if message.advice:
                message.advice = {
                    name: self._value(said, units) for name, said in name_experts(message.advice).items()
                }
            message.outcome = self._value(message.outcome, units)
        except MixedUnits as error:
            raise self._source.error(f"{error}, or pass --kind label", line) from None
        return entry

    def _value(self, value: Any, units: Units | None) -> Any:
        if isinstance(value, list):  # a curve
            return [one if isinstance(one, list) else self._value(one, units) for one in value]
        if units and isinstance(value, str):
            if is_no_reading(value):
                return None
            if (number := numeric(units.numbers([value]).get(value))) is not None:
                self._source.note(f"values in {units.unit} are read as numbers")
                value = float(number)
        return None if value in self._words or numeric(value) in self._numbers else value
