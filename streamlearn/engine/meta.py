"""A message's `meta`: any JSON, which is kept and echoed and never read."""

from typing import Any

import msgspec

from streamlearn.messages import Message, Rejection
from streamlearn.settings import Limits, size_in_bytes


def oversize(message: Message, limits: Limits) -> Rejection | None:
    """Only a remark, since the round can do without its meta."""
    if (size := len(msgspec.json.encode(message.meta))) <= size_in_bytes(limits.meta):
        return None
    detail = f"meta is left out: its {size:,} bytes are more than limits.meta = {limits.meta}"
    round = message.round if len(str(message.round)) <= limits.name_length else None
    return Rejection("too_large", detail, round, accepted=True)


def joined(first: Any, then: Any) -> Any:
    """Senders' objects are merged. Otherwise, and for each key, the first stands."""
    if type(first) is dict and type(then) is dict:
        return then | first
    return then if first is None else first
