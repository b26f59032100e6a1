"""Where a reply may go. The sender chooses the topic, but it is published with the daemon's rights."""

from streamlearn import topics
from streamlearn.engine.checked_settings import CheckedSettings

BAD_REPLY_TOPIC = "bad_reply_topic"
OWN_SORTS = ("rounds", "predictions", "rejected", "state", "status", "daemons")  # of topic, under the prefix
_MOST_LEVELS = 200  # Mosquitto closes the connection beyond it


def objection(topic: str, checked: CheckedSettings) -> str:
    """Why nothing is sent to this response topic; empty if it is allowed."""
    settings, refusal = checked.settings, f"nothing is sent to the response topic {topic[:200]!r}"
    allowed = [f"{settings.prefix}/replies/#"] if settings.reply_topics is None else settings.reply_topics
    try:
        topics.check_name(topic)
    except ValueError:
        return f"{refusal}: it is empty, or holds a wildcard or a control character"
    if not any(topics.matches(pattern, topic) for pattern in allowed):
        return f"{refusal}: it is outside reply_topics ({', '.join(allowed) or 'none'})"
    if topic.startswith("$") or topic.count("/") >= _MOST_LEVELS:
        return f"{refusal}: brokers keep $ topics to themselves, and limit the levels"
    own = tuple(f"{settings.prefix}/{sort}/" for sort in OWN_SORTS)
    if f"{topic}/".startswith(own) or any(checked.router.route(topic)):
        return f"{refusal}: the daemon itself reads or writes it"
    return ""
