"""Both clients, while the replicas behind them are replaced or freeze."""

import contextlib
import signal
import time

import grpc
import tensord
from harness import wait_for
from harness.callers import calling, loading
from harness.dns import name_server


@contextlib.contextmanager
def both_clients(address):
    """The Python client calls "reduce", and the C++ one "transpose"."""
    with (
        tensord.Client(address, timeout=45) as client,
        calling(lambda: client.reduce([1, 2], "sum"), "the Python client"),
        loading(address, "float32[8,8]", "transpose", "--timeout=45s"),
    ):
        yield


def wait_for_calls(server):
    def answered(operation):
        return server.metric("tensord_requests_total", operation=operation, code="OK")

    for operation in "reduce", "transpose":
        goal = answered(operation) + 5
        wait_for(lambda o=operation, goal=goal: answered(o) >= goal, operation, 60)


def test_a_name_is_looked_up_again_when_its_replicas_are_replaced(start_server):
    server = start_server("--listen=127.0.0.2:0")
    host, port = server.address.split(":")
    hosts = [host]
    with name_server(hosts) as dns, both_clients(f"dns://{dns}/tensord.test:{port}"):
        wait_for_calls(server)
        for host in "127.0.0.3", "127.0.0.4", "127.0.0.5":
            old, server = server, start_server(f"--listen={host}:{port}")
            hosts[:] = [host]
            old.process.kill()
            old.process.wait()
            wait_for_calls(server)


def test_calls_leave_a_frozen_replica(start_server):
    healthy, frozen = start_server(), start_server()
    try:
        with both_clients(f"ipv4:{healthy.address},{frozen.address}"):
            wait_for_calls(frozen)
            frozen.process.send_signal(signal.SIGSTOP)
            wait_for_calls(healthy)
    finally:
        frozen.process.send_signal(signal.SIGCONT)


def test_the_server_bears_pings_far_more_frequent_than_the_clients(server):
    channel = server.connect(
        ("grpc.keepalive_time_ms", 1200),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
    )
    grpc.channel_ready_future(channel).result(30)
    states = []
    channel.subscribe(states.append)
    time.sleep(6)  # A server that objects hangs up at the fourth ping.
    channel.unsubscribe(states.append)
    assert set(states) == {grpc.ChannelConnectivity.READY}
