"""A TCP load balancer on loopback, as a Kubernetes Service is one."""

import contextlib
import itertools
import select
import socket
import socketserver
import threading
import time


@contextlib.contextmanager
def balancer(backends, bytes_per_second=float("inf")):
    """Yields its address. Connections take turns among `backends`, which may grow."""
    turns = itertools.count()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            host, port = backends[next(turns) % len(backends)].split(":")
            with (
                socket.create_connection((host, int(port))) as backend,
                contextlib.suppress(ConnectionError),
            ):
                other = {self.request: backend, backend: self.request}
                while True:
                    for source in select.select(list(other), [], [])[0]:
                        if not (data := source.recv(1 << 16)):
                            return
                        other[source].sendall(data)
                        time.sleep(len(data) / bytes_per_second)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield f"127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()
