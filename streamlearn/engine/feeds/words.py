"""Whether the words on a new stream's topics are labels, or what devices say when they have no number."""

from typing import Any

from streamlearn.kinds.values import as_label

_STATUSES = frozenset(("offline", "online", "error", "err", "n/a", "na", "undefined", "invalid"))


def is_word(value: Any) -> bool:
    return isinstance(value, str) and as_label(value, False) not in ("0", "1")


def shows_labels(reading: Any) -> bool:
    """The outcome settles it, unless that is a device's status too."""
    if isinstance(reading, str):
        return reading.strip().lower() not in _STATUSES and any(map(str.isalnum, reading))
    return isinstance(reading, bool)
