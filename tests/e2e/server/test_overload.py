"""The memory budget, the queue, deadlines, and clients that misbehave."""

import contextlib
import time

import grpc
import numpy as np
import pytest
from harness import EXAMPLES, wait_for
from harness.http2 import RawClient
from harness.load import Load
from harness.native import TRANSPOSE, Stub, failure, pb, request
from tritonclient.grpc import service_pb2, service_pb2_grpc

MIB = 1 << 20
# Holds requests in the queue, as busy workers would, until a batch is full.
HOLD = ["--threads=1", "--max-batch-delay=1h", "--max-batch-size=1024"]
SMALL = request(np.zeros(256, np.float32), {"pad": {"end": [256]}})  # 3 KiB in all.


def growing(size):
    """A request of a few bytes whose reply has `size`."""
    return request(np.zeros(1, np.uint8), {"pad": {"end": [size - 1]}})


def test_exactly_what_does_not_fit_is_refused(start_server):
    server = start_server(*HOLD, "--memory-budget=1MiB")
    calls = [server.stub.Run.future(growing(100_000)) for _ in range(15)]
    wait_for(lambda: sum(call.done() for call in calls) == 5, "five refusals")
    assert server.metric("tensord_queue_depth") == 10
    for call in filter(lambda call: call.done(), calls):
        assert call.code() == grpc.StatusCode.UNAVAILABLE
        assert "--memory-budget" in call.details()
        assert int(dict(call.trailing_metadata())["grpc-retry-pushback-ms"]) > 0


def test_a_refused_member_of_a_batch_has_a_hint(start_server):
    server = start_server("--memory-budget=1MiB")
    responses = server.stub.batch([growing(400_000)] * 3)
    assert [response.error.code for response in responses] == [0, 0, 14]
    assert responses[2].error.retry_after_ms > 0


def test_what_could_never_fit_is_not_worth_a_retry(start_server):
    server = start_server("--memory-budget=1MiB", "--max-tensor-size=1MiB")
    error = failure(server.stub.run, np.zeros((800, 800), np.uint8), TRANSPOSE)
    assert error.startswith("RESOURCE_EXHAUSTED") and "--memory-budget" in error


def test_a_deadline_frees_a_queued_request(start_server):
    server = start_server(*HOLD)
    assert failure(server.stub.Run, SMALL, timeout=0.3).startswith("DEADLINE_EXCEEDED")
    server.wait_for_metric("tensord_reserved_bytes", 0)
    assert server.metric("tensord_kernel_runs_total") == 0


def test_abandoned_requests_leave_the_queue_and_never_run(start_server):
    server = start_server(*HOLD)
    channel = server.connect()
    calls = [Stub(channel).Run.future(SMALL) for _ in range(100)]
    server.wait_for_metric("tensord_queue_depth", 100)
    for call in calls[:50]:
        call.cancel()
    server.wait_for_metric("tensord_queue_depth", 50)
    channel.close()
    wait_for(server.is_idle, "the rest to go")
    assert server.metric("tensord_kernel_runs_total") == 0
    assert server.metric("tensord_requests_total", code="CANCELLED") == 100


def test_deadlines_that_race_with_the_answer(start_server):
    server = start_server()
    x = np.arange(1 << 17, dtype=np.float32).reshape(256, -1)
    message, want = request(x, TRANSPOSE), x.T.tobytes()
    timeout, codes = 0.005, set()
    for _ in range(100):
        calls = [server.stub.Run.future(message, timeout=timeout) for _ in range(4)]
        for call in calls:
            codes.add(call.code().name)
            # Keeps the deadline near the time that a call takes.
            timeout *= 1.1 if call.exception() else 0.9
            assert call.exception() or call.result().output.data == want
    assert (
        {"OK", "DEADLINE_EXCEEDED"} <= codes <= {"OK", "DEADLINE_EXCEEDED", "CANCELLED"}
    )


@pytest.mark.parametrize("method", ["Run", "RunStream"])
def test_a_client_that_never_reads_loses_its_share(start_server, method):
    server = start_server("--memory-budget=64MiB", "--transfer-timeout=2s")
    with RawClient(server.address) as client:
        for _ in range(20):
            client.call(method, growing(15 * MIB).SerializeToString())
        wait_for(lambda: server.metric("tensord_reserved_bytes") > 45 * MIB, "replies")
        server.stub.check()
        server.wait_for_metric("tensord_reserved_bytes", 0)
    assert server.status("VmHWM") < 128 * MIB
    assert len(server.stub.Run(growing(30 * MIB)).output.data) == 30 * MIB


def test_stalled_uploads_are_ended_and_keep_nobody_out(start_server):
    server = start_server("--memory-budget=64MiB", "--transfer-timeout=1s")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(RawClient(server.address)) for _ in range(50)]
        streams = [
            client.call("Run", bytes(16000), size=30 * MIB) for client in clients
        ]
        Stub(server.connect()).check()
        for client, stream in zip(clients, streams, strict=True):
            client.wait_for_end(stream)
    assert server.status("VmHWM") < 128 * MIB


def test_unread_errors_count_against_the_budget(start_server):
    server = start_server("--memory-budget=32MiB")
    wrong = request({"dtype": "UINT8", "shape": [5]}, TRANSPOSE, id="x" * 1_000_000)
    stub, streams = Stub(server.connect(("grpc.http2.bdp_probe", 0))), []
    for _ in range(70):
        streams.append(stub.RunStream(iter([wrong] * 6)))
        time.sleep(0.02)
    assert server.metric("tensord_reserved_bytes") > 32 * MIB
    assert server.status("VmHWM") < (2 * 32 + 128) * MIB


def test_a_large_header_counts_against_the_budget(start_server):
    server = start_server(*HOLD, f"--model-repository={EXAMPLES}")
    message = service_pb2.ModelInferRequest(model_name="segmentation")
    message.inputs.add(name="logits", datatype="FP32", shape=[1, 1, 1, 1])
    message.raw_input_contents.append(bytes(4))
    for key in range(50_000):
        message.parameters[str(key)].bool_param = True
    stub = service_pb2_grpc.GRPCInferenceServiceStub(server.connect())
    call = stub.ModelInfer.future(message)
    server.wait_for_metric("tensord_queue_depth", 1)
    assert server.metric("tensord_reserved_bytes") > 2 * message.ByteSize()
    call.cancel()


def test_memory_goes_back_after_a_late_read(start_server):
    server = start_server()
    method = "/tensord.v1.TensorService/RunBatch"
    channel = server.connect(("grpc.http2.bdp_probe", 0))
    batch = pb.RunBatchRequest(requests=[growing(100_000)] * 1000)
    replies = channel.unary_stream(method)(batch.SerializeToString())
    time.sleep(2.5)  # The server takes itself for idle meanwhile.
    assert server.status("RssAnon") > 90 * MIB
    assert len(list(replies)) == 1
    wait_for(lambda: server.status("RssAnon") < 40 * MIB, "memory to be given back")


def test_connections_have_a_limit(start_server):
    server = start_server("--max-connections=2")
    with RawClient(server.address), RawClient(server.address):
        assert failure(Stub(server.connect()).check).startswith("UNAVAILABLE")
    Stub(server.connect()).check(wait_for_ready=True, timeout=20)


def test_memory_is_bounded_and_probes_answer_under_overload(start_server):
    server = start_server("--memory-budget=64MiB")
    flags = ["--concurrency=96", "--connections=32"]
    load = Load(server.address, "float32[1024,2048]", "transpose", *flags, seconds=3)
    while load.running():
        assert server.get("/healthz")[0] == 200
        assert server.metric("tensord_reserved_bytes") <= 64 * MIB
        time.sleep(0.1)
    level = load.level()
    assert level["succeeded"] > 0
    assert set(level["errors"]) == {"UNAVAILABLE"}
    assert server.status("VmHWM") < (2 * 64 + 128) * MIB
    wait_for(lambda: server.status("RssAnon") < 40 * MIB, "memory to be given back")
    server.stub.check()


def test_messages_nearly_as_large_as_the_budget(start_server):
    server = start_server("--memory-budget=128MiB", "--max-tensor-size=128MiB")
    message = request(np.ones(120 * MIB, np.uint8), {"reduce": {"kind": "MAX"}})
    encoded = message.SerializeToString()
    streams = [Stub(server.connect()).RunStream(iter([encoded] * 4)) for _ in range(3)]
    answers = []
    for stream in streams:
        with contextlib.suppress(grpc.RpcError):
            answers += [response.output.data for response in stream]
    assert b"\1" in answers
    assert server.status("VmHWM") < (2 * 128 + 128) * MIB
