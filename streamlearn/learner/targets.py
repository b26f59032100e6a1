"""Targets: what the steps of curves are about. All the ways to write one instant are one target."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from math import isfinite

from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief, is_unicode
from streamlearn.messages import Target
from streamlearn.settings import Limits

MARK = "\uffff"  # starts every target's key; it is no character, and no round's id may start with it
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@lru_cache(maxsize=4096, typed=True)  # the same targets come again and again, and then share one string
def target_key(target: Target) -> str:
    """A time is its Unix seconds; one without a zone is in UTC."""
    if isinstance(target, str) and _DATE.match(target):
        try:
            time = datetime.fromisoformat(target)
        except ValueError:
            return MARK + target
        target = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return f"{MARK}{int(target) if isinstance(target, float) and target.is_integer() else target}"


def checked_key(target: Target, limits: Limits) -> str:
    if isinstance(target, float) and not isfinite(target):
        raise Rejected("bad_message", f"a target is a time, a name or a finite number, not {target}")
    if len(text := str(target)) > limits.name_length:
        detail = f"a target is longer than limits.name_length = {limits.name_length}: {brief(target)}"
        raise Rejected("name_too_long", detail)
    if not is_unicode(text):
        raise Rejected("bad_message", "a target is not valid Unicode")
    return target_key(target)


@lru_cache(maxsize=4096)
def target_text(key: str) -> str:
    """For people. A number of nine or ten digits is taken for a time."""
    text = key.removeprefix(MARK)
    if re.fullmatch(r"\d{9,10}", text):
        return datetime.fromtimestamp(int(text), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return text
