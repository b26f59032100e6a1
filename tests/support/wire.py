"""A TCP relay on loopback, between the daemon and its broker, that can misbehave."""

import socket
import threading
from contextlib import suppress

# What a broker might send after its CONNACK.
MALFORMED = {
    "an empty PUBLISH": b"\x30\x00",
    "a topic longer than its PUBLISH": b"\x32\x04\xff\xffab" + b"\xd0\x00" * 4,
    "no packet id": b"\x32\x03\x00\x01t",
    "the packet id 0": b"\x32\x06\x00\x01t\x00\x00\x00",
    "QoS 3": b"\x36\x06\x00\x01t\x00\x01\x00",
    "an endless length": b"\x30\xff\xff\xff\xff\xff",
    "an empty PUBACK": b"\x40\x00",
    "an empty SUBACK": b"\x90\x00",
    "a reserved type": b"\x00\x00",
}


class Wire:
    def __init__(self, target):
        self.deaf = False  # what the daemon sends is lost, until the next cut
        self.closes_on = None  # bytes from the daemon that end the connection
        self.impostures = []  # for each coming connection, what to send in the broker's place
        self._target, self._ends = target, []
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"

    def start(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._server.accept()
                if self.impostures:
                    self._pose(near)
                    continue
                try:
                    far = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    near.close()
                    continue
                self._ends += near, far
                for source, sink in ((near, far), (far, near)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = source, sink, source is near
                    threading.Thread(target=self._relay, args=arguments, daemon=True).start()

    def _pose(self, near):
        """The daemon must be the one to hang up."""
        with near, suppress(OSError):
            version_5 = b"MQTT\x05" in near.recv(65_536)
            near.sendall((b"\x20\x03\x01\x00\x00" if version_5 else b"\x20\x02\x01\x00") + self.impostures[0])
            while near.recv(65_536):
                pass
        del self.impostures[0]

    def _relay(self, source, sink, upstream):
        with suppress(OSError):
            while data := source.recv(65_536):
                if upstream and self.closes_on and self.closes_on in data:
                    break
                if not (upstream and (self.deaf or source not in self._ends)):
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def cut(self):
        ends, self._ends = self._ends, []
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.deaf = False

    def kill(self):
        self._server.close()
        self.cut()
