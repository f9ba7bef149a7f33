"""Starting, reporting health, and stopping."""

import contextlib
import json
import os
import queue
import re
import socket
import subprocess
import time

import grpc
import numpy as np
import pytest
from harness import BIN, ROOT, wait_for
from harness.balancer import balancer
from harness.callers import calling
from harness.http2 import GOAWAY, RawClient, framed
from harness.inference import Client, adder, amount_of, publish
from harness.load import Load
from harness.native import TRANSPOSE, Stub, failure, messages, pb, request
from harness.server import CHANNEL_OPTIONS

health = messages("grpc/health/v1/health.proto")
SERVING, NOT_SERVING = 1, 2
SMALL = request(np.zeros(4, np.float32), TRANSPOSE)
# With --kernels=reference, this keeps a worker busy for many seconds.
SLOW = request(
    np.ones((1, 1, 400, 400), np.float32),
    {"pool": {"kind": "LP", "p": 3.5, "window": [65, 65]}},
)
ONE_SLOW_WORKER = ["--threads=1", "--kernels=reference"]


def watch(server):
    call = server.connect().unary_stream(
        "/grpc.health.v1.Health/Watch",
        response_deserializer=health.HealthCheckResponse.FromString,
    )
    return (response.status for response in call(b"", timeout=30))


def refusal(start_server, *flags, status=1, **options):
    """What a server says as it refuses to start."""
    server = start_server(*flags, wait=False, **options)
    assert server.process.wait(20) == status
    return server.log


@pytest.mark.parametrize(
    "flag",
    [
        "--threads=0",
        "--kernels=gpu",
        "--memory-budget=lots",
        "--drain-delay=5",
        "--what",
    ],
)
def test_a_bad_flag_is_named(start_server, flag):
    log = refusal(start_server, flag, status=2)
    assert all(part in log for part in flag.split("="))


def test_variables_stand_in_for_flags(start_server):
    env = {"TENSORD_THREADS": "3", "TENSORD_MEMORY_BUDGET": "1Gi"}
    server = start_server("--threads=5", env=env)
    assert server.metric("tensord_workers") == 5
    assert server.metric("tensord_memory_budget_bytes") == 1 << 30
    assert "'many'" in refusal(start_server, status=2, env={"TENSORD_THREADS": "many"})


def test_the_manual_has_every_flag():
    def flags(text):
        return set(re.findall(r"--[a-z][a-z-]+", text))

    usage = subprocess.check_output([BIN / "tensord", "--help"], text=True)
    assert flags(usage) == flags((ROOT / "docs/configuration.md").read_text())


def test_a_port_is_never_shared(server, start_server):
    for flag, taken in [
        ("--listen", server.address),
        ("--metrics-listen", server.http_address),
    ]:
        assert f"{flag}={taken}" in refusal(start_server, f"{flag}={taken}")
    server.stub.check()


def test_localhost_is_every_loopback_address_that_there_is(start_server):
    port = int(start_server("--listen=localhost:0").address.rpartition(":")[2])
    hosts = ["127.0.0.1"]
    with (
        contextlib.suppress(OSError),
        socket.create_server(("::1", 0), family=socket.AF_INET6),
    ):
        hosts.append("::1")
    for host in hosts:
        socket.create_connection((host, port), timeout=20).close()


def test_a_socket_is_taken_over_only_from_the_dead(start_server, tmp_path):
    flag = f"--listen=unix:{tmp_path}/socket"
    first = start_server(flag)
    assert flag in refusal(start_server, flag)
    first.process.kill()
    first.process.wait()
    start_server(flag).stub.check()


def test_threads_follow_the_cpus_allowed(start_server):
    server = start_server(launcher=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    Load(server.address, "float32[512,512]", "transpose", "--concurrency=16").level()
    assert server.metric("tensord_workers") == 1
    assert server.status("Threads") < 40


def test_an_idle_server_sleeps(start_server):
    server = start_server(f"--model-repository={ROOT / 'examples/models'}")
    before = server.metric("process_cpu_seconds_total")
    time.sleep(1)
    # A thread that spun would take all that it could get of that second.
    assert server.metric("process_cpu_seconds_total") - before < 0.1


def test_a_json_log_is_one_object_a_line(start_server):
    server = start_server("--log-format=json")
    failure(server.stub.Run, b"\xff")
    server.wait_for_log("Protobuf")
    events = [json.loads(line) for line in server.log.splitlines()]
    assert all({"time", "level", "message"} <= event.keys() for event in events)


@pytest.mark.parametrize("resumes", [False, True])
def test_a_log_that_nobody_reads_holds_up_nothing(start_server, tmp_path, resumes):
    os.mkfifo(tmp_path / "log")
    pipe = os.open(tmp_path / "log", os.O_RDWR | os.O_NONBLOCK)
    models = tmp_path / "models"
    models.mkdir()
    for i in range(12000):  # Megabytes of complaints.
        (models / f"{'m' * 200}{i}.onnx").touch()
    to_pipe = ["sh", "-c", f'exec "$@" 2>{tmp_path}/log', "sh"]
    flags = [f"--model-repository={models}", "--drain-timeout=1s"]
    server = start_server(*flags, launcher=to_pipe, wait=False)
    log = bytearray()

    def read_until(pattern):
        def find():
            with contextlib.suppress(BlockingIOError):
                log.extend(os.read(pipe, 1 << 20))
            return re.search(pattern, log)

        return wait_for(find, f"{pattern} in the log")[1].decode()

    server.address = read_until(rb"serving gRPC on (\S+)\n")
    server.http_address = read_until(rb"probes on http://(\S+)\n")
    wait_for(lambda: server.get("/readyz")[0] == 200, "readiness")
    assert server.metric("tensord_log_lines_dropped_total") > 0
    assert failure(server.stub.Run, b"\xff").startswith("INVALID_ARGUMENT")
    if resumes:
        assert int(read_until(rb"(\d+) lines were dropped")) > 0
    server.process.terminate()
    assert server.process.wait(10) == 0
    os.close(pipe)


def test_the_health_of_each_service(server):
    def ask(method, service):
        call = server.connect().unary_stream(f"/grpc.health.v1.Health/{method}")
        message = health.HealthCheckRequest(service=service).SerializeToString()
        return health.HealthCheckResponse.FromString(next(call(message))).status

    for service in "", "tensord.v1.TensorService", "inference.GRPCInferenceService":
        assert ask("Check", service) == ask("Watch", service) == SERVING
    assert failure(ask, "Check", "other").startswith("NOT_FOUND")
    assert ask("Watch", "other") == health.HealthCheckResponse.SERVICE_UNKNOWN


def test_health_turns_bad_while_every_worker_is_stuck(start_server):
    server = start_server(
        *ONE_SLOW_WORKER, "--stall-timeout=200ms", "--drain-timeout=1s"
    )
    statuses = watch(server)
    assert (next(statuses), server.get("/healthz")[0]) == (SERVING, 200)
    call = server.stub.Run.future(SLOW)
    assert (next(statuses), server.get("/healthz")[0]) == (NOT_SERVING, 503)
    # Even so, it stops in time.
    server.process.terminate()
    assert server.process.wait(5) == 0
    assert "calls unfinished" in server.log
    assert call.code().name == "UNAVAILABLE"


def test_readiness_drops_while_calls_still_succeed(start_server):
    server = start_server("--drain-delay=2s")
    statuses = watch(server)
    assert (next(statuses), server.get("/readyz")[0]) == (SERVING, 200)
    server.process.terminate()
    assert next(statuses) == NOT_SERVING
    assert (server.get("/readyz")[0], server.get("/healthz")[0]) == (503, 200)
    server.stub.check()
    assert server.process.wait(10) == 0
    assert failure(server.stub.check).startswith("UNAVAILABLE")


def test_what_was_admitted_is_finished(start_server):
    server = start_server(
        "--threads=1", "--max-batch-delay=1h", "--max-batch-size=1024"
    )
    calls = [server.stub.Run.future(SMALL) for _ in range(50)]
    server.wait_for_metric("tensord_queue_depth", 50)
    server.process.terminate()
    assert {call.code().name for call in calls} == {"OK"}
    assert server.process.wait(10) == 0


def test_clients_leave_at_once_though_an_upload_goes_on(start_server):
    old, new = start_server("--drain-timeout=1h"), start_server()
    message = framed(SMALL.SerializeToString())
    with (
        RawClient(old.address) as slow,
        grpc.insecure_channel(
            f"ipv4:{old.address},{new.address}", CHANNEL_OPTIONS
        ) as channel,
    ):
        upload = slow.open("Run")
        slow.upload(upload, message[:10])
        old.wait_for_metric("tensord_calls_accepted_total", 1)
        stub = Stub(channel)
        stub.check()
        assert new.metric("tensord_requests_total") == 0
        with calling(stub.check, "a client that never retries"):
            old.process.terminate()
            slow.wait_for_frame(GOAWAY)
            wait_for(lambda: new.metric("tensord_requests_total"), "the other's turn")
        slow.upload(upload, message[10:], end=True)
        slow.wait_for_end(upload)
        assert (
            len(pb.RunResponse.FromString(slow.replies[upload][5:]).output.data) == 16
        )
    assert old.process.wait(10) == 0


def test_a_call_that_crosses_the_goaway_is_served(start_server):
    server = start_server()
    with RawClient(server.address) as client:
        server.process.terminate()
        client.wait_for_frame(GOAWAY)
        stream = client.call("Run", SMALL.SerializeToString())
        client.wait_for_end(stream)
        assert client.replies[stream]
    assert server.process.wait(10) == 0


def test_a_stopped_server_leaves_no_socket(start_server, tmp_path):
    server = start_server(f"--listen=unix:{tmp_path}/socket")
    server.process.terminate()
    assert server.process.wait(10) == 0
    assert not (tmp_path / "socket").exists()


def test_idle_clients_do_not_delay_the_stop(start_server):
    server = start_server("--drain-timeout=1h")
    requests = queue.Queue()
    stream = server.stub.RunStream(iter(requests.get, None))
    requests.put(SMALL)
    next(stream)
    statuses = watch(server)
    next(statuses)
    host, port = server.http_address.split(":")
    with RawClient(server.address), socket.create_connection((host, int(port))):
        server.process.terminate()
        assert server.process.wait(10) == 0
    assert failure(next, stream) == "UNAVAILABLE: the server is stopping"
    requests.put(None)


def test_a_client_that_never_reads_delays_it_only_to_the_timeout(start_server):
    server = start_server("--drain-timeout=1s", "--transfer-timeout=0")
    large = request(np.zeros(1, np.uint8), {"pad": {"end": [1 << 24]}})
    with RawClient(server.address) as client:
        client.call("Run", large.SerializeToString())
        wait_for(lambda: server.metric("tensord_reserved_bytes") > 0, "the reply")
        server.process.terminate()
        assert server.process.wait(5) == 0


def test_loading_holds_up_neither_calls_nor_a_signal(start_server, tmp_path):
    model = ROOT / "examples/models/letterbox/1/model.onnxtxt"
    publish(tmp_path / "first", adder(1))
    for i in range(16000):  # Seconds of work.
        (tmp_path / f"m{i}.onnxtxt").symlink_to(model)
    server = start_server(f"--model-repository={tmp_path}", wait=False)
    server.wait_for_log("model 'first'")
    server.stub.check()
    assert amount_of(Client(server), "first") == 1
    assert server.get("/readyz")[0] == 503
    server.process.terminate()
    assert server.process.wait(5) == 0


def test_a_new_replica_gets_traffic_and_no_call_fails(start_server):
    old, new = (start_server("--max-connection-age=300ms") for _ in range(2))
    backends = [old.address]
    with (
        balancer(backends) as address,
        grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel,
    ):
        stub = Stub(channel)

        def reaches(server):
            before = server.metric("tensord_requests_total")
            stub.check()
            return server.metric("tensord_requests_total") > before

        assert reaches(old)
        backends.append(new.address)
        for server in new, old, new:
            wait_for(lambda server=server: reaches(server), "the other replica's turn")


def test_replicas_share_the_load_and_restart_unnoticed(start_server):
    servers = [start_server("--drain-delay=100ms") for _ in range(3)]
    addresses = [server.address for server in servers]
    flags = ["--concurrency=6", "--attempts=5"]
    load = Load(
        "ipv4:" + ",".join(addresses), "float32[64,64]", "transpose", *flags, seconds=12
    )

    def wait_until_used(server):
        wait_for(
            lambda: server.metric("tensord_requests_total", code="OK") > 50, "calls", 10
        )

    for i, address in enumerate(addresses):
        wait_until_used(servers[i])
        servers[i].process.terminate()
        assert servers[i].process.wait(10) == 0
        servers[i] = start_server(f"--listen={address}")
        wait_until_used(servers[i])
    servers[0].process.kill()
    servers[0].process.wait()
    assert load.running()
    level = load.level()
    assert level["succeeded"] == level["requests"], level["errors"]
