"""A name server on loopback, as a Kubernetes headless Service has one."""

import contextlib
import socket
import socketserver
import struct
import threading

HEADER = struct.Struct(">HHHHHH")  # The ID, the flags, and four counts of records.
AUTHORITATIVE_ANSWER = 0x8400
TYPE_A = INTERNET = 1
THE_QUESTIONS_NAME = 0xC000 | HEADER.size


@contextlib.contextmanager
def name_server(hosts):
    """Yields its address. Every name has the IPv4 `hosts`, a list that may change."""

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            query, sender = self.request
            end = query.index(0, HEADER.size) + 5
            kind = int.from_bytes(query[end - 4 : end - 2], "big")
            record = struct.pack(">HHHIH", THE_QUESTIONS_NAME, TYPE_A, INTERNET, 0, 4)
            answers = [record + socket.inet_aton(h) for h in hosts if kind == TYPE_A]
            header = HEADER.pack(
                HEADER.unpack_from(query)[0],
                AUTHORITATIVE_ANSWER,
                1,
                len(answers),
                0,
                0,
            )
            reply = b"".join([header, query[HEADER.size : end], *answers])
            sender.sendto(reply, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
