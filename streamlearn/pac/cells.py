"""What a raw cell means. Fitting and answering both read cells through here, so they cannot disagree."""

import math
from collections.abc import Iterable
from typing import Any

from streamlearn.messages import Value

_TRUTHS = {
    **dict.fromkeys(("1", "y", "yes", "t", "true"), True),
    **dict.fromkeys(("0", "n", "no", "f", "false"), False),
}
_UNKNOWN = frozenset(("", "?", "na", "n/a", "nan", "null"))


def category(cell: Any) -> str | None:
    """One spelling for all the ways to write a value (`1`, `1.0`, `"1"`, `true`); None if it is unknown."""
    if isinstance(cell, bool):
        return str(int(cell))
    if not isinstance(cell, Value):
        return None
    text = str(cell).strip().casefold()
    if text in _UNKNOWN:
        return None
    if text in ("true", "false"):
        return str(int(text == "true"))
    # Digits alone are kept as written: a long code does not survive a trip through a float.
    if text.isdigit() or (value := number(text)) is None:
        return text
    return str(int(value)) if value.is_integer() else str(value)


def truth(cell: Any) -> bool | None:
    """A cell as yes or no; None if it is neither."""
    return _TRUTHS.get(category(cell) or "")


def is_boolean(cells: Iterable[Any]) -> bool:
    """Whether a column says yes or no. Letters from both y/n and t/f are codes for something else."""
    values = {category(cell) for cell in cells} - {None}
    return values <= _TRUTHS.keys() and not (values & {"y", "n"} and values & {"t", "f"})


def number(cell: Any) -> float | None:
    """A cell as a finite number; None if it is not one."""
    try:
        value = float(cell)
    except (TypeError, ValueError, OverflowError):
        return None
    return value if math.isfinite(value) else None
