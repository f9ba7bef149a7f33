"""Overload, slow clients and draining, over HTTP."""

import collections
import contextlib
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import hub, wait_for
from harness.inference import adder, publish
from harness.load import Load
from harness.rest import LISTEN, Rest, as_json, raw_socket, read_reply

MIB = 1 << 20
RAW = {"Inference-Header-Content-Length": "0"}
SMALL = {"inputs": [as_json("x", np.float32([1]))]}
# Holds requests in the queue, as busy workers would, until a batch is full.
HOLD = ["--threads=1", "--max-batch-delay=1h", "--max-batch-size=1024"]


@pytest.fixture
def serve(start_server, tmp_path):
    publish(tmp_path / "add", adder(1))
    hub.echo_pixels(tmp_path / "photo", {"size": 32})
    return lambda *flags: start_server(f"--model-repository={tmp_path}", LISTEN, *flags)


def upload(size, sent=None, raw=True):
    head = f"POST /v2/models/add/infer HTTP/1.1\r\nContent-Length: {size}\r\n"
    head += "Inference-Header-Content-Length: 0\r\n" * raw
    return f"{head}\r\n".encode() + bytes(size if sent is None else sent)


def small_upload(**parameters):
    body = json.dumps(SMALL | {"parameters": parameters}).encode()
    return upload(len(body), 0, raw=False) + body


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


def test_overload_is_refused_in_bounded_memory(serve):
    server = serve("--memory-budget=128MiB", "--threads=2")
    huge = hub.encode(hub.cat((4000, 3000)), progressive=True)
    bomb = hub.png_file(8000, 8000, 8, bytes(8000 * 24001))
    gzipped = RAW | {"Content-Encoding": "gzip"}
    kinds = {
        "huge image": ("photo", huge, {}),
        "image over the budget": ("photo", bomb, {}),
        "tensor": ("add", bytes(24 * MIB), RAW),
        "compressed": ("add", gzip.compress(bytes(24 * MIB), 1), gzipped),
        "compressed over the limit": (
            "add",
            gzip.compress(bytes(200 * MIB), 1),
            gzipped,
        ),
        "small": ("add", SMALL, {}),
    }
    wanted = {
        kind: Rest(server).infer(*request)[::2] for kind, request in kinds.items()
    }
    assert [status for status, _ in wanted.values()] == [200, 413, 200, 200, 413, 200]

    def call(kind):
        reply = Rest(server).infer(*kinds[kind])
        if reply.status == 503:
            assert reply.headers["Retry-After"] == "1"
        else:
            assert (reply.status, reply.body == wanted[kind][1]) == (
                wanted[kind][0],
                True,
            )
        return reply.status

    with ThreadPoolExecutor(24) as pool:
        statuses = collections.Counter(pool.map(call, [*kinds] * 16))
    assert statuses[503] > 0 and statuses[200] > 0
    assert server.status("VmHWM") < (2 * 128 + 128) * MIB


def test_idle_and_slow_clients_hold_no_thread_and_no_budget(serve):
    server = serve()
    threads, memory = server.status("Threads"), server.status("VmRSS")
    with contextlib.ExitStack() as stack:
        for sent in [b"", b"POST /v2/mod", upload(50 * MIB, 100)] * 200:
            stack.enter_context(raw_socket(server, sent))
        server.wait_for_metric("tensord_http_connections", 600)
        assert Rest(server).infer("add", SMALL).status == 200
        server.wait_for_metric("tensord_reserved_bytes", 0)
        assert server.status("Threads") <= threads + 2
        assert server.status("VmRSS") < memory + 16 * MIB


def test_the_transfer_timeout(serve):
    server = serve("--transfer-timeout=300ms")
    idle = Rest(server)
    assert idle.get("/readyz").status == 200
    with (
        raw_socket(server, b"GET /v2") as head,
        raw_socket(server, upload(MIB, 99_999)) as body,
    ):
        assert is_closed(head) and is_closed(body)
    with raw_socket(server, upload(32 * MIB)):  # Its reply is never read.
        wait_for(
            lambda: server.metric("tensord_requests_total", code="OK"), "the reply"
        )
        wait_for(server.is_idle, "the reply to be dropped")
    assert idle.get("/readyz").status == 200


def test_a_stalled_upload_gives_way(serve):
    server = serve("--memory-budget=64MiB", "--transfer-timeout=0")
    with raw_socket(server, upload(30 * MIB, MIB)) as stalled:
        wait_for(
            lambda: server.metric("tensord_reserved_bytes") > 30 * MIB, "the upload"
        )
        assert Rest(server).infer("add", bytes(16 * MIB), RAW).status == 200
        assert is_closed(stalled)


def test_many_small_stalled_uploads_give_way(serve):
    server = serve("--memory-budget=8MiB", "--transfer-timeout=0")
    with contextlib.ExitStack() as stack:
        for _ in range(64):
            stack.enter_context(raw_socket(server, upload(64 << 10, 9000)))
        wait_for(
            lambda: server.metric("tensord_reserved_bytes") > 4 * MIB, "the uploads"
        )
        assert Rest(server).infer("add", bytes(MIB), RAW).status == 200


def test_the_idlest_connection_gives_way_at_the_limit(serve):
    server = serve("--max-connections=2")
    with raw_socket(server) as first, raw_socket(server) as second:
        server.wait_for_metric("tensord_http_connections", 2)
        assert Rest(server).get("/readyz").status == 200
        assert is_closed(first)
        second.sendall(small_upload())
        assert read_reply(second).status == 200


def test_an_old_connection_is_ended_with_a_reply(serve):
    rest = Rest(serve("--max-connection-age=200ms"))
    wait_for(lambda: rest.get("/readyz").headers["Connection"] == "close", "the end")


def test_an_abandoned_request_never_runs(serve):
    server = serve(*HOLD)
    with raw_socket(server, small_upload()):
        server.wait_for_metric("tensord_queue_depth", 1)
    server.wait_for_metric("tensord_requests_total", 1, code="CANCELLED")
    assert server.metric("tensord_kernel_runs_total") == 0


def test_the_timeout_parameter(serve):
    with raw_socket(serve(*HOLD), small_upload(timeout=20_000)) as connection:
        assert read_reply(connection).error.startswith("504")


def test_a_drain_finishes_what_has_begun(serve):
    server = serve(*HOLD)
    with (
        raw_socket(server, small_upload()) as queued,
        raw_socket(server, upload(MIB, 99_999)) as slow,
        raw_socket(server) as idle,
    ):
        server.wait_for_metric("tensord_http_requests_open", 2)
        server.process.terminate()
        reply = read_reply(queued)
        assert reply.json["outputs"][0]["data"] == [2]
        assert is_closed(idle)
        with pytest.raises(ConnectionRefusedError):
            raw_socket(server)
        slow.sendall(bytes(MIB - 99_999))
        reply = read_reply(slow)
        assert (reply.status, reply.headers["Connection"]) == (200, "close")
    assert server.process.wait(20) == 0
    assert "unfinished" not in server.log


def test_a_drain_under_load_loses_no_call(serve):
    server = serve()
    bodies = [("photo", hub.encode(hub.cat((3000, 2000)))), ("add", SMALL)]
    bodies.append(
        ("add", gzip.compress(bytes(4 * MIB)), RAW | {"Content-Encoding": "gzip"})
    )

    def call_until_told(request):
        rest = Rest(server)
        while (reply := rest.infer(*request)).headers["Connection"] != "close":
            assert reply.status == 200
        return reply.status

    with ThreadPoolExecutor(9) as pool:
        statuses = pool.map(call_until_told, bodies * 3)
        server.wait_for_metric("tensord_http_connections", 9)
        wait_for(lambda: server.metric("tensord_images_total") > 3, "some answers")
        server.process.terminate()
        assert list(statuses) == [200] * 9
    assert server.process.wait(20) == 0


def test_tensorctl_load(serve, tmp_path, tensorctl):
    server = serve()
    address = f"http://{server.rest_address}"
    (tmp_path / ".cat.jpg").write_bytes(hub.encode(hub.cat()))
    level = Load(
        address, "--model=photo", tmp_path / ".cat.jpg", "--concurrency=4"
    ).level()
    assert level["succeeded"] == level["requests"] > 0 and level["mean_batch_size"] >= 1
    files = [tmp_path / ".cat.jpg"] * 3  # Each runs by itself, and counts so.
    assert Load(address, "--model=photo", *files).level()["mean_batch_size"] >= 1
    done = tensorctl("-s", address, "load", "--model=add", "[1]", "--expect=[3]")
    assert "element 0 of the answer is 2" in done.stderr
    assert "no model 'none'" in tensorctl("-s", address, "load", "--model=none").stderr
