"""Messages on their way in: many, large, compressed or stalled."""

import contextlib
import gzip
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from harness import wait_for
from harness.http2 import DATA, END_STREAM, RawClient, framed
from harness.native import Stub, failure, request

MIB = 1 << 20
BUDGET = "--memory-budget=128MiB"
PROMISED = (2 * 128 + 128) * MIB


def blank(size):
    """A request of about that size, whose reply is small."""
    steps = {"reduce": {"kind": "MAX"}}
    return request(np.zeros(size, np.uint8), steps).SerializeToString()


def check_health(server):
    """On a new connection, as the kubelet does."""
    check = server.connect().unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"", timeout=20) == b"\x08\x01"


@pytest.fixture
def connect(start_server):
    """Makes RawClients, which hang up before the servers stop."""
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(RawClient(server.address))


def test_streams_that_stall_within_a_message_keep_nobody_out(start_server, connect):
    server = start_server(BUDGET, "--transfer-timeout=0")
    most = framed(blank(5 * MIB))[: 4 * MIB + MIB // 2]

    def stall(client):
        client.upload(client.open("RunStream"), most)

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(stall, [connect(server) for _ in range(40)]))
    assert 0 < server.metric("tensord_backlog_bytes") <= 128 * MIB
    check_health(server)
    assert server.stub.Run(blank(16 * MIB)).output.data == b"\0"
    assert server.status("VmHWM") < PROMISED


def test_a_stream_may_rest_between_messages_but_not_within_one(start_server, connect):
    server = start_server("--transfer-timeout=1s")
    client, message = connect(server), framed(blank(100))
    resting, stalled = client.open("RunStream"), client.open("RunStream")
    client.upload(resting, message)
    wait_for(lambda: server.metric("tensord_requests_total"), "the first reply")
    client.upload(stalled, message[:50])
    client.wait_for_end(stalled)
    client.upload(resting, message, end=True)
    client.wait_for_end(resting)
    assert server.metric("tensord_requests_total", code="OK") == 2


def test_a_slow_upload_gives_way_and_still_finishes(start_server, connect):
    server = start_server(BUDGET)
    client, message = connect(server), framed(blank(40 * MIB))
    stream = client.open("Run")
    client.upload(stream, message[:MIB])
    server.stub.Run(blank(40 * MIB))
    client.upload(stream, message[MIB:], end=True)
    client.wait_for_end(stream)
    assert server.metric("tensord_requests_total", code="OK") == 2


@pytest.mark.parametrize("size", [3000, 65_000, 66_000, 3 * MIB // 2])
def test_an_eager_stream_needs_no_room_in_the_backlog(start_server, size):
    # A message as large as the budget leaves the backlog next to nothing.
    server = start_server("--memory-budget=16MiB", "--max-tensor-size=16MiB")
    responses = server.stub.RunStream(iter([blank(size)] * 200))
    assert [response.output.data for response in responses] == [b"\0"] * 200


def test_thousands_of_small_stalled_uploads_are_bounded(start_server, connect):
    server = start_server("--memory-budget=16MiB", "--transfer-timeout=0")
    most = framed(bytes(60_000))[:59_000]
    for client in [connect(server) for _ in range(4)]:
        for _ in range(750):
            client.upload(client.open("Run"), most)
    check_health(server)
    assert server.metric("tensord_requests_total", code="UNAVAILABLE") > 0
    assert server.status("VmHWM") < (2 * 16 + 128) * MIB


def test_a_trickle_does_not_keep_the_buffers_around_it(start_server, connect):
    server = start_server("--memory-budget=16MiB")
    client = connect(server)
    stream = client.open("Run")
    client.upload(stream, struct.pack(">BI", 0, 4 * MIB))
    unknown_kind = 0xFF  # HTTP/2 has such frames ignored.
    for _ in range(12_000):
        client.send_frame(unknown_kind, 0, 0, bytes(16_000))
        client.upload(stream, bytes(32))
    assert server.status("VmHWM") < (2 * 16 + 128) * MIB


def test_a_burst_after_small_requests_is_told_to_retry(start_server):
    server = start_server(BUDGET)
    stubs = [Stub(server.connect()) for _ in range(128)]
    for stub in stubs:
        stub.check()
    large = blank(16 * MIB)
    calls = [stub.Run.future(large) for stub in stubs]
    assert {"OK"} <= {call.code().name for call in calls} <= {"OK", "UNAVAILABLE"}
    check_health(server)
    assert server.status("VmHWM") < PROMISED


@pytest.mark.parametrize(
    "encoding, compress", [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_compressed_message_counts_as_what_it_expands_to(
    start_server, connect, encoding, compress
):
    server = start_server(BUDGET)
    message = framed(compress(blank(60 * MIB)), compressed=True)
    clients = [connect(server) for _ in range(16)]
    for client in clients:
        client.upload(client.open("RunStream", encoding), message, end=True)
    wait_for(lambda: server.metric("tensord_requests_total") == 16, "them all", 120)
    assert server.metric("tensord_requests_total", code="OK") > 0
    assert server.status("VmHWM") < PROMISED


def test_compressed_streams_take_second_turns_beside_a_small_backlog(start_server):
    server = start_server(BUDGET, "--max-tensor-size=128MiB")
    noise = np.random.default_rng(0).integers(0, 16, 2 * MIB, np.uint8)
    message = request(noise, {"reduce": {"kind": "MAX"}})
    streams = [
        Stub(server.connect()).RunStream(
            iter([message] * 2), compression=grpc.Compression.Deflate
        )
        for _ in range(6)
    ]
    for stream in streams:
        assert [response.output.data for response in stream] == [b"\x0f"] * 2


def test_a_health_check_may_be_compressed_but_not_large(server):
    check = server.connect().unary_unary("/grpc.health.v1.Health/Check")
    unknown_field = b"\x12\x7f" + bytes(127)
    assert check(unknown_field, compression=grpc.Compression.Gzip) == b"\x08\x01"
    for compression in None, grpc.Compression.Gzip:
        error = failure(check, bytes(2 * MIB), compression=compression)
        assert error.startswith("RESOURCE_EXHAUSTED") and "1048576" in error


@pytest.mark.parametrize(
    "flags, payload",
    [
        (END_STREAM, b"\0\0"),
        (END_STREAM, framed(bytes(MIB))[:100]),
        (END_STREAM, framed(b"no gzip", compressed=True)),
        (END_STREAM, b"\7" + framed(blank(1))[1:]),
        (END_STREAM | 8, b"\2" + framed(blank(1)) + b"\0\0"),
    ],
    ids=["half a prefix", "half a message", "not gzip", "an unknown flag", "padded"],
)
def test_a_broken_message_ends_its_call(start_server, connect, flags, payload):
    server = start_server("--transfer-timeout=0")
    client = connect(server)
    stream = client.open("Run", "gzip")
    client.send_frame(DATA, flags, stream, payload)
    client.wait_for_end(stream)
    assert not client.replies[stream]
    server.stub.check()
