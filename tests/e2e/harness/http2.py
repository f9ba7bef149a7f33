"""A client that misbehaves as no gRPC library will: it stalls, or never reads."""

import socket
import struct

DATA, HEADERS, RESET, SETTINGS, PING = 0, 1, 3, 4, 6
END_STREAM = ACK = 1
END_HEADERS = 4


class RawClient:
    """One HTTP/2 connection. It never opens the server's window past the first."""

    def __init__(self, address):
        host, port = address.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)), timeout=20)
        self._file = self._socket.makefile("rb")
        self._socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(SETTINGS, 0, 0)
        self._next_stream = 1
        self._receive(lambda kind, flags, _: kind == SETTINGS and not flags)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()
        self._socket.close()

    def call(self, method, body, size=None):
        """Sends `body` as a whole message, or as the start of one of `size` bytes."""
        stream, self._next_stream = self._next_stream, self._next_stream + 2
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":path": f"/tensord.v1.TensorService/{method}",
            ":authority": "localhost",
            "te": "trailers",
            "content-type": "application/grpc",
        }
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in headers.items())
        self._send(HEADERS, END_HEADERS, stream, block.encode())
        prefix = struct.pack(">BI", 0, size or len(body))
        self._send(DATA, 0 if size else END_STREAM, stream, prefix + body)
        return stream

    def wait_for_end(self, stream):
        self._receive(
            lambda kind, flags, where: (
                where == stream
                and (kind == RESET or (kind == HEADERS and flags & END_STREAM))
            )
        )

    def _send(self, kind, flags, stream, payload=b""):
        header = len(payload).to_bytes(3, "big") + struct.pack(
            ">BBI", kind, flags, stream
        )
        self._socket.sendall(header + payload)

    def _receive(self, is_wanted):
        while True:
            header = self._file.read(9)
            kind, flags, stream = struct.unpack(">BBI", header[3:])
            payload = self._file.read(int.from_bytes(header[:3], "big"))
            if kind in (SETTINGS, PING) and not flags & ACK:
                self._send(kind, ACK, 0, payload if kind == PING else b"")
            if is_wanted(kind, flags, stream):
                return
