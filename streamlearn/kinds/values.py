"""Reading single values: as a number, a label, a distribution or quantiles."""

import operator
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from math import nan
from numbers import Integral
from sys import float_info
from typing import Any
from unicodedata import normalize

import numpy as np

from streamlearn.compiled import compiled
from streamlearn.errors import Rejected
from streamlearn.messages import LARGEST, Message, Value
from streamlearn.settings import rounded_level

LARGEST_CLASS_ID = 99
_INTEGER = re.compile(r"[+-]?[0-9]{1,31}")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
BOOLEAN_TYPES = frozenset((bool, np.bool_))
_SURROGATE = re.compile("[\ud800-\udfff]")
_ODD_SPACE = re.compile("[\u00a0\u2007\u202f]")  # no-break spaces
_DEEPEST = 4  # no kind reads values nested further
_SHORT = 64  # characters; texts up to here are remembered once read
_BOOLEANS = {"true": "1", "false": "0"}


def numeric(value: Any) -> int | float | None:
    """The number that a value spells, whatever its size. Booleans are not numbers."""
    if type(value) is float or type(value) is int:
        return value
    if isinstance(value, str):
        text = value.strip()
        if text[:1].isalpha():
            return None
        return int(text) if _INTEGER.fullmatch(text) else float(text) if _DECIMAL.fullmatch(text) else None
    if type(value) in BOOLEAN_TYPES or not hasattr(value, "__float__"):
        return None
    try:
        return (
            int(value) if isinstance(value, Integral) or int(value) == value != float(value) else float(value)
        )
    except (TypeError, ValueError, OverflowError):
        return None


def as_number(value: Any) -> float | None:
    """A usable number, or None."""
    number = value if type(value) is float else numeric(value)
    return float(number) if number is not None and -LARGEST <= number <= LARGEST else None


def as_label(value: Any, case_sensitive: bool, fractions: bool = True) -> str | None:
    """The text that all spellings of a label share, or None for a value that is no label."""
    if type(value) is str and len(value) <= _SHORT:
        return _short_label(value, case_sensitive, fractions)
    return _label(value, case_sensitive, fractions)


def _label(value: Any, case_sensitive: bool, fractions: bool) -> str | None:
    if isinstance(value, bool | np.bool_):
        return "1" if value else "0"
    number = numeric(value)
    if number is not None:
        if not -LARGEST <= number <= LARGEST:
            return None
        return str(int(number)) if number == int(number) else repr(number) if fractions else None
    if not isinstance(value, str):
        return None
    text = value.strip()
    if not text.isascii():
        text = normalize("NFC", _ODD_SPACE.sub(" ", text)) if is_unicode(text) else ""
    return _BOOLEANS.get(text.lower()) or (text if case_sensitive else text.casefold()) or None


_short_label = lru_cache(maxsize=4096)(_label)


@compiled
def rounding_slack(labels: float) -> float:
    """How far from 1 a distribution may sum: each share may be rounded to two decimals."""
    return min(max(0.005 * labels, 0.02), 0.05) + 1e-9


def as_distribution(value: Any, case_sensitive: bool) -> dict[str, float] | None:
    """Probabilities by label that sum to 1, or None where they miss 1 by more than rounding explains."""
    if type(value) is not dict and not isinstance(value, Mapping):
        return None
    given: dict[str, float] = {}
    for spelling, share in value.items():
        label, probability = as_label(spelling, case_sensitive), 0.0 if share is None else as_number(share)
        if label is None or probability is None or probability < 0:
            return None
        given[label] = given.get(label, 0.0) + probability
    total = total_of(given.values(), rounding_slack(len(given)))
    return None if total is None else {label: probability / total for label, probability in given.items()}


def total_of(shares: Iterable[float], slack: float) -> float | None:
    """Where it is near 1. They are added in an order that the sender does not choose."""
    total = reduce(operator.add, sorted(shares), 0.0)
    return total if abs(total - 1.0) <= slack else None


def as_level(key: Any) -> float | None:
    """The level that 0.1, "0.1", "q0.1" and "p10" all spell, or None."""
    return _short_level(key) if type(key) is str and len(key) <= _SHORT else _level(key)


def _level(key: Any) -> float | None:
    prefix = key[:1].lower() if isinstance(key, str) else ""
    number = as_number(key[1:] if prefix in ("p", "q") else key)
    return None if number is None else rounded_level(number / 100 if prefix == "p" else number)


_short_level = lru_cache(maxsize=4096)(_level)


def as_quantiles(value: Any) -> dict[float, float] | None:
    """Values by level, as they were given. A null leaves its level out."""
    if type(value) is not dict and not isinstance(value, Mapping):
        return None
    given: dict[float, float] = {}
    for key, one in value.items():
        if (level := as_level(key)) is None or level in given:
            return None
        if (number := as_number(one)) is not None:
            given[level] = number
        elif one is not None:
            return None
    return given


def meaning(value: Any, case_sensitive: bool) -> object:
    """Equal for two values that say the same thing. None for one that says nothing under any kind."""
    if type(value) is list:  # a curve
        steps = (None if type(one) is list else meaning(one, case_sensitive) for one in value)
        return {step: said for step, said in enumerate(steps) if said is not None} or None
    if isinstance(value, Mapping):
        if quantiles := as_quantiles(value):
            return quantiles
        shares = as_distribution(value, case_sensitive)
        return shares and {label: share for label, share in shares.items() if share}
    return as_label(value, case_sensitive)


def meanings(advice: Mapping[str, Any], case_sensitive: bool) -> dict[str, object]:
    said = ((expert, meaning(value, case_sensitive)) for expert, value in advice.items())
    return {expert: value for expert, value in said if value is not None}


def is_curve(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def is_real_number(value: Any) -> bool:
    """Whether a value can only be a quantity."""
    number = None if value is None else numeric(value)
    if number is None or number in (-1, 0, 1) or not -LARGEST <= number <= LARGEST:
        return False
    return type(number) is float or abs(number) > LARGEST_CLASS_ID


def brief(value: Any) -> str:
    """A value, short enough to quote in a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def plain(value: Any, depth: int = 0) -> Any:
    """A copy in the types of JSON, which says the same when it is stored and read back.

    What cannot be read at all becomes NaN, which is stored as null. Within a distribution null would be a
    share of 0, so there it becomes a word.
    """
    if (type(value) is float and -LARGEST <= value <= LARGEST) or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, np.generic):
        value = value.item()
    elif getattr(value, "ndim", 0) == 1:
        value = list(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        if is_unicode(value):
            return str.__str__(value)
    elif (number := numeric(value)) is not None:
        if abs(number) <= float_info.max or (type(number) is float and not depth):
            return number
    elif isinstance(value, Mapping) and depth < _DEEPEST:
        return {
            key if type(key) is str and key.isascii() else _key(key): plain(one, depth + 1)
            for key, one in value.items()
        }
    elif isinstance(value, list | tuple) and depth < _DEEPEST:
        return [plain(one, depth + 1) for one in value]
    return "NaN" if depth else nan


def make_storable(message: Message) -> None:
    """For one that was read by a parser that allows NaN, and may be written again."""
    if isinstance(message.outcome, list):
        message.outcome = [one if one == one else None for one in message.outcome]
    if isinstance(message.advice, dict):
        message.advice = {name: plain(value) for name, value in message.advice.items()}
    elif message.advice:
        message.advice = [plain(value) for value in message.advice]


def _key(key: Any) -> Value:
    key = plain(key)
    return key if isinstance(key, str) or (isinstance(key, int | float) and key == key) else ""


def is_unicode(text: str) -> bool:
    """Half a surrogate pair could be neither stored nor echoed."""
    return text.isascii() or not _SURROGATE.search(text)


def name_experts(advice: Any) -> dict[str, Any]:
    """Advice by name; a list names its experts "0", "1" and so on."""
    if isinstance(advice, str | bytes) or not isinstance(advice, Iterable):
        raise Rejected("bad_message", f"advice is a mapping of experts to values, not {brief(advice)}")
    pairs = advice.items() if hasattr(advice, "items") else enumerate(advice)
    return {str(name): one.item() if isinstance(one, np.generic) else one for name, one in pairs}
