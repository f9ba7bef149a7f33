"""A client that misbehaves as no gRPC library will: it stalls, or never reads."""

import collections
import select
import socket
import struct

DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4


def framed(message, compressed=False):
    """A message with its prefix."""
    return struct.pack(">BI", compressed, len(message)) + message


class RawClient:
    """One HTTP/2 connection. It never opens the server's window past the first."""

    def __init__(self, address):
        host, port = address.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)), timeout=20)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._next_stream = 1
        self._windows = collections.defaultdict(lambda: 65535)
        self._kinds = set()
        self.ended = set()
        self.replies = collections.defaultdict(bytes)
        self._socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send_frame(SETTINGS, 0, 0)
        self.wait_for_frame(SETTINGS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    def open(self, method, encoding="identity"):
        """Starts a call, and returns its stream."""
        stream, self._next_stream = self._next_stream, self._next_stream + 2
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":path": f"/tensord.v1.TensorService/{method}",
            ":authority": "localhost",
            "te": "trailers",
            "content-type": "application/grpc",
            "grpc-encoding": encoding,
        }
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in headers.items())
        self.send_frame(HEADERS, END_HEADERS, stream, block.encode())
        return stream

    def call(self, method, body, size=None):
        """Sends `body` as a whole message, or as the start of one of `size` bytes."""
        stream = self.open(method)
        prefix = struct.pack(">BI", 0, size or len(body))
        self.send_frame(DATA, 0 if size else END_STREAM, stream, prefix + body)
        return stream

    def upload(self, stream, data, end=False):
        """Sends as flow control allows, until the server ends the call."""
        data = memoryview(data)
        while data and stream not in self.ended:
            room = min(self._windows[0], self._windows[stream], 16384)
            if room <= 0 or select.select([self._socket], [], [], 0)[0]:
                self._receive()
                continue
            piece, data = data[:room], data[room:]
            self.send_frame(DATA, END_STREAM * (end and not data), stream, piece)

    def wait_for_end(self, stream):
        while stream not in self.ended:
            self._receive()

    def wait_for_frame(self, kind):
        while kind not in self._kinds:
            self._receive()

    def send_frame(self, kind, flags, stream, payload=b""):
        if kind == DATA:
            self._windows[0] -= len(payload)
            self._windows[stream] -= len(payload)
        header = len(payload).to_bytes(3, "big") + struct.pack(
            ">BBI", kind, flags, stream
        )
        self._socket.sendall(header + payload)

    def _read(self, size):
        data = b""
        while len(data) < size:
            piece = self._socket.recv(size - len(data))
            assert piece, "the server hung up"
            data += piece
        return data

    def _receive(self):
        header = self._read(9)
        kind, flags, stream = struct.unpack(">BBI", header[3:])
        payload = self._read(int.from_bytes(header[:3], "big"))
        self._kinds.add(kind)
        if kind in (SETTINGS, PING) and not flags & ACK:
            self.send_frame(kind, ACK, 0, payload if kind == PING else b"")
        elif kind == WINDOW:
            self._windows[stream] += int.from_bytes(payload, "big")
        elif kind == DATA:
            self.replies[stream] += payload
        elif kind == RESET or (kind == HEADERS and flags & END_STREAM):
            self.ended.add(stream)
