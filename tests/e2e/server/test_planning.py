"""Planning keeps to the memory budget, and work stops when its caller leaves."""

import grpc
import numpy as np
from harness import wait_for
from harness.native import TRANSPOSE, Stub, request

MIB = 1 << 20


def adaptive_pools(length, count, dtype="FLOAT32"):
    """A few bytes, for a plan in which no two windows need be alike."""
    sizes = [length - 2 * (i + 1) for i in range(count)]
    steps = [{"pool": {"kind": "MAX", "output_size": [n, n]}} for n in sizes]
    return request({"dtype": dtype, "shape": [1, 1, length, length]}, *steps)


def test_a_plans_tables_keep_to_the_budget(start_server):
    server = start_server("--memory-budget=32MiB", "--max-tensor-size=64MiB")
    call = server.stub.Explain.future(adaptive_pools(2895, 64))
    assert call.code() == grpc.StatusCode.OK or "--memory-budget" in call.details()
    assert server.status("VmHWM") < (2 * 32 + 128) * MIB


def test_the_plans_of_a_batch_keep_to_the_budget(start_server):
    server = start_server("--memory-budget=32MiB")
    pool = {"kind": "AVERAGE", "layout": "CHANNELS_LAST", "window": [2, 2]}
    steps = [{"pool": {**pool, "padding": "SAME_UPPER"}}] * 40
    shapes = [(1, 2 + i % 4, 2 + i // 4 % 2, 48 + i // 8) for i in range(1024)]
    responses = server.stub.batch(
        [request(np.ones(shape, np.float32), *steps) for shape in shapes]
    )
    assert responses[0].error.code == 0
    assert {response.error.code for response in responses} <= {0, 14}
    assert server.status("VmHWM") < (2 * 32 + 128) * MIB


def endless():
    """Many seconds of work, in stages that cannot be fused."""
    grow = {"pad": {"end": [3999, 3999], "mode": "EDGE"}}
    each = {"reduce": {"kind": "LOG_SUM_EXP", "noop_with_empty_axes": True}}
    return request(np.ones((1, 1)), grow, *[each] * 62, {"reduce": {"kind": "MAX"}})


def test_plans_wait_for_a_worker_and_health_checks_do_not(start_server):
    server = start_server("--threads=1", "--memory-budget=1GiB")
    running = server.stub.Run.future(endless())
    wait_for(lambda: server.metric("tensord_batch_size_count"), "the worker")
    misses = server.metric("tensord_plan_cache_misses_total")
    message = adaptive_pools(7087, 2, "UINT8")
    calls = [Stub(server.connect()).Explain.future(message) for _ in range(16)]
    server.wait_for_metric("tensord_plans_awaited", 16)
    server.connect().unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=20)
    calls.pop().cancel()
    server.wait_for_metric("tensord_plans_awaited", 15)
    running.cancel()
    assert len({call.result().SerializeToString() for call in calls}) == 1
    assert server.metric("tensord_plan_cache_misses_total") == misses + 1


def test_a_running_request_stops_at_its_deadline(start_server):
    server = start_server("--threads=1", "--memory-budget=1GiB")
    server.stub.Explain(endless())
    call = server.stub.Run.future(endless(), timeout=0.5)
    assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    wait_for(server.is_idle, "the worker to be free")
    assert server.metric("tensord_batch_size_count") == 1  # It had started.
    assert server.metric("tensord_compute_duration_seconds_count") == 0
    server.stub.check()


def test_members_of_a_batch_share_the_making_of_a_plan(start_server):
    server = start_server()
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    responses = server.stub.batch([request(x, TRANSPOSE)] * 100)
    assert {response.output.data for response in responses} == {x.T.tobytes()}
    assert server.metric("tensord_plan_cache_misses_total") == 1
