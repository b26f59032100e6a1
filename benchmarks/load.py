"""A load generator on bare sockets, with its packets encoded beforehand, so that it is not the bottleneck."""

import json
import select
import socket
import time
from itertools import islice

from streamlearn.bus import packets


class RawClient:
    def __init__(self, port, subscription):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader, self.confirmed = packets.Reader(True, 2**28), 0
        connect = b"\x00\x04MQTT\x05\x02\x00\x00\x03\x21\x07\xd0\x00\x00"  # a clean start; 2,000 in flight
        subscribe = b"\x00\x01\x00" + len(subscription).to_bytes(2) + subscription.encode() + b"\x01"
        self.socket.sendall(bytes([0x10, len(connect)]) + connect + bytes([0x82, len(subscribe)]) + subscribe)
        while len(self._reader.others) < 2:
            self.read()

    def read(self):
        data = self.socket.recv(2**16)
        assert data, "the broker closed the connection"
        self._reader.feed(data)
        deliveries, self._reader.deliveries = self._reader.deliveries, []
        self.confirmed += len(self._reader.confirmations)
        self._reader.confirmations.clear()
        return deliveries

    def send_confirmed(self, encoded):
        expected = self.confirmed + len(encoded)
        self.socket.sendall(b"".join(encoded))
        while self.confirmed < expected:
            self.read()


def encode(messages):
    """PUBLISH packets from (stream, message) pairs; a message may be JSON already."""
    for number, (stream, message) in enumerate(messages):
        payload = (
            message if isinstance(message, bytes) else json.dumps(message, separators=(",", ":")).encode()
        )
        yield packets.publish(
            f"streamlearn/rounds/{stream}".encode(), payload, number % 65_535 + 1, False, True
        )


class Load(RawClient):
    """Sends at QoS 1, and takes the predictions at QoS 1."""

    def __init__(self, port):
        super().__init__(port, "streamlearn/predictions/#")

    def answers(self):
        deliveries = self.read()
        if deliveries:
            self.socket.sendall(packets.acknowledgements(delivery[2] for delivery in deliveries))
        return len(deliveries)

    def flat_out(self, encoded, ahead=2_000, per_answer=1):
        """Messages a second, with at most `ahead` unanswered."""
        encoded, sent, answered, started = iter(encoded), 0, 0, time.perf_counter()
        while True:
            if sent - answered <= ahead // 2:
                more = list(islice(encoded, ahead - (sent - answered)))
                self.socket.sendall(b"".join(more))
                sent += len(more)
            if answered == sent:
                return sent / (time.perf_counter() - started)
            answered += per_answer * self.answers()

    def one_at_a_time(self, encoded):
        latencies = []
        for packet in encoded:
            started = time.perf_counter()
            self.socket.sendall(packet)
            while not self.answers():
                pass
            latencies.append(time.perf_counter() - started)
        return latencies

    def paced(self, encoded, rate):
        """Latencies from when each message was due, so that a stall counts against all that it delays."""
        started, sent, latencies = time.perf_counter(), 0, []
        while len(latencies) < len(encoded):
            due = min(int((time.perf_counter() - started) * rate) + 1, len(encoded))
            self.socket.sendall(b"".join(encoded[sent:due]))
            sent = due
            if select.select([self.socket], [], [], 0.0005)[0]:
                count, now = self.answers(), time.perf_counter() - started
                latencies += [now - number / rate for number in range(len(latencies), len(latencies) + count)]
        return latencies
