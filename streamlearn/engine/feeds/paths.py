"""A JMESPath from the settings, which tells a payload that says null from one that says nothing."""

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions

from streamlearn.errors import SettingsError

_FUNCTIONS: dict[str, Any] = Functions.FUNCTION_TABLE


class JsonPath:
    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._compiled = jmespath.compile(text.removeprefix("$."))
        except (JMESPathError, RecursionError):
            hint = 'write it as ac.watts or phases[0].watts, with odd keys in double quotes: "pv-1".watts'
            raise SettingsError(f"{text!r} is not a JMESPath; {hint}") from None
        # The library looks a function up only when a payload reaches it.
        for name, given in _calls(self._compiled.parsed):
            if name not in _FUNCTIONS:
                raise SettingsError(f"{text!r}: JMESPath has no function {name}()")
            wanted = _FUNCTIONS[name]["signature"]
            if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
                raise SettingsError(f"{text!r}: {name}() takes {len(wanted)} arguments, not {given}")

    def find(self, document: Any) -> Any:
        """None where the document has nothing there; a null is "null". Raises ValueError."""
        found = self._search(document)
        return self.find_with_nulls(document) if found is None else found

    def find_with_nulls(self, document: Any) -> Any:
        """JMESPath leaves nulls out of the lists that it makes; here they keep their places."""
        try:
            return self._search(_nulls_spelt(document))
        except ValueError:  # a function met one
            return "null"

    def _search(self, document: Any) -> Any:
        try:
            return self._compiled.search(document)
        except JMESPathTypeError as error:
            if error.current_value is None:
                return None
            raise ValueError(f"{error.function_name}() in {self.text} cannot take such a value") from None
        except (TypeError, ArithmeticError):
            raise ValueError(f"{self.text} cannot be worked out on such values") from None


def _calls(node: Any) -> Iterator[tuple[str, int]]:
    """Each function's name, and how many arguments it is given."""
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            yield node["value"], len(node["children"])
        for child in node["children"]:
            yield from _calls(child)


def _nulls_spelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _nulls_spelt(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_nulls_spelt(one) for one in value]
    return "null" if value is None else value
