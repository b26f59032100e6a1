"""What the broker's refusals mean, and what to do about each."""

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from streamlearn.errors import BrokerError

PACKET_TOO_LARGE = 0x95
_RETAIN_NOT_SUPPORTED = 0x9A
_CONNECTION_HINTS = {
    0x84: "for an older broker try --protocol 3.1.1",
    0x85: "choose another --client-id",
    0x86: "check the username and password",
    0x87: "check the username and password",
    0x9B: "the broker must allow QoS 1",
}


class RetainDoubted(BrokerError):
    """A connection was refused, perhaps only because its will was to be retained."""


class SubscriptionRefused(BrokerError):
    """The broker said no in so many words."""


def refused_connection(code: ReasonCode) -> BrokerError:
    parts = f"the broker refused the connection: {code}", _CONNECTION_HINTS.get(code.value)
    sort = RetainDoubted if code.value == _RETAIN_NOT_SUPPORTED else BrokerError
    return sort("; ".join(filter(None, parts)))


def refused_subscription(name: str, code: ReasonCode) -> BrokerError:
    hint = "check its ACL" if code.is_failure else "it must allow QoS 1"
    return SubscriptionRefused(f"the broker refused the subscription to {name} ({code}); {hint}")


def refused_publish(code: int) -> str:
    try:
        return str(ReasonCode(PacketTypes.PUBACK, identifier=code))
    except (ValueError, KeyError):
        return "Packet too large" if code == PACKET_TOO_LARGE else f"reason code {code}"


def lost_connection(farewell: str | None, unconfirmed: int, client_id: str) -> BrokerError:
    hint = ""
    if farewell == "Session taken over":
        hint = f"; another client is using the id {client_id}"
    elif unconfirmed and not farewell:
        hint = "; if this repeats, the broker is refusing a publish that is too large or not allowed"
    elif not farewell:
        hint = f"; if this repeats, another client may be using the id {client_id}"
    return BrokerError(f"the connection was lost ({farewell or 'no reason given'}){hint}")
