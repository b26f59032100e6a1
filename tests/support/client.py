"""A user's own MQTT client: plain paho, sharing no code with the product."""

import json
import threading
from collections import defaultdict

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.support.programs import wait_until


class Client:
    def __init__(self, port, prefix="streamlearn", setup=None, **options):
        self.prefix = prefix
        self.heard = defaultdict(list)  # by topic, less the prefix
        self._subscribed = threading.Event()
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, **options)
        self.paho.on_connect = self._on_connect
        self.paho.on_subscribe = lambda *_: self._subscribed.set()
        self.paho.on_disconnect = lambda *_: self._subscribed.clear()
        self.paho.on_message = self._on_message
        self.paho.reconnect_delay_set(0.05, 0.2)
        if setup:
            setup(self.paho)
        self.paho.connect("127.0.0.1", port)
        self.paho.loop_start()
        self.wait_subscribed()

    def wait_subscribed(self):
        assert self._subscribed.wait(30)

    def _on_connect(self, paho, *_):
        paho.subscribe(
            [(f"{self.prefix}/{sort}/#", 1) for sort in ("predictions", "rejected", "state", "status")]
        )

    def _on_message(self, _, __, message):
        topic, text = message.topic.removeprefix(f"{self.prefix}/"), message.payload.decode()
        self.heard[topic].append(json.loads(text) if text and not topic.startswith("status") else text)

    def send(self, stream, message, **options):
        return self.publish(f"{self.prefix}/rounds/{stream}", message, **options)

    def publish(self, topic, message, **options):
        payload = message if isinstance(message, str | bytes) else json.dumps(message)
        return self.paho.publish(topic, payload, qos=1, **options)

    def wait(self, topic, count=1, seconds=60):
        """The topic's messages, once there are `count` of them."""
        wait_until(lambda: len(self.heard[topic]) >= count, seconds, f"{count} on {topic}")
        return self.heard[topic]

    def ask(self, stream, message):
        """Send, and return the next prediction."""
        before = len(self.heard[f"predictions/{stream}"])
        self.send(stream, message)
        return self.wait(f"predictions/{stream}", before + 1)[before]

    def predictions(self, stream):
        """Those heard so far, with batches taken apart."""
        heard = list(self.heard[f"predictions/{stream}"])
        return [one for answer in heard for one in (answer if isinstance(answer, list) else [answer])]

    def wait_rounds(self, stream, rounds, seconds=60):
        rounds = set(rounds)
        wait_until(lambda: rounds <= {p["round"] for p in self.predictions(stream)}, seconds, "predictions")

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


class Requester(Client):
    """Speaks MQTT 5, hears every topic, and keeps each message's correlation data."""

    def __init__(self, port):
        self.correlated = defaultdict(list)  # by topic, less the prefix: correlation data and payloads
        super().__init__(port, protocol=mqtt.MQTTv5)

    def _on_connect(self, paho, *_):
        paho.subscribe("#", 1)

    def _on_message(self, _, __, message):
        topic = message.topic.removeprefix(f"{self.prefix}/")
        if not topic.startswith("rounds/"):
            super()._on_message(_, __, message)
            self.correlated[topic].append(
                (getattr(message.properties, "CorrelationData", None), self.heard[topic][-1])
            )

    def request(self, stream, message, correlation=None, topic=None):
        properties = Properties(PacketTypes.PUBLISH)
        properties.UserProperty, properties.MessageExpiryInterval = ("trace", "1"), 600
        if correlation is not None:
            properties.CorrelationData = correlation
        if topic is not None:
            properties.ResponseTopic = topic
        self.send(stream, message, properties=properties).wait_for_publish()

    def answers(self, topic, count=1):
        wait_until(lambda: len(self.correlated[topic]) >= count, what=f"{count} on {topic}")
        return self.correlated[topic]
