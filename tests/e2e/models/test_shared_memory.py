"""Triton's system shared-memory extension."""

import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as triton
from harness.inference import Client, adder, publish, refusal
from tritonclient.utils import InferenceServerException

COUNT = 1 << 18
SIZE = 4 * COUNT
X = np.arange(COUNT, dtype=np.float32)


@pytest.fixture
def memory():
    """An object that holds X, then as much room again."""
    path = Path("/dev/shm") / f"tensord-test-{uuid.uuid4()}"
    path.write_bytes(X.tobytes() + bytes(SIZE))
    yield path
    path.unlink()


@pytest.fixture
def serve(start_server, tmp_path, memory):
    def start(*flags):
        publish(tmp_path / "add/1", adder(1))
        server = start_server(
            f"--model-repository={tmp_path}", "--shared-memory", *flags
        )
        client = Client(server)
        client.register_system_shared_memory("r", f"/{memory.name}", 2 * SIZE)
        return server, client

    return start


def infer(client, source=0, target=SIZE, size=SIZE, room=SIZE):
    x, y = triton.InferInput("x", [COUNT], "FP32"), triton.InferRequestedOutput("y")
    x.set_shared_memory("r", size, source)
    y.set_shared_memory("r", room, target)
    return client.infer("add", [x], outputs=[y])


@pytest.mark.parametrize("target", [SIZE, 0, 8, SIZE - 3])
def test_the_result_goes_anywhere_even_over_the_input(serve, memory, target):
    infer(serve()[1], target=target)
    np.testing.assert_array_equal(
        np.fromfile(memory, "f4", COUNT, offset=target), X + 1
    )


def test_regions_are_listed_and_released(serve, memory):
    server, client = serve()
    assert client.get_system_shared_memory_status().regions["r"].byte_size == 2 * SIZE
    assert "already" in refusal(
        client.register_system_shared_memory, "r", f"/{memory.name}", 8
    )
    client.unregister_system_shared_memory()
    assert server.metric("tensord_shared_memory_regions") == 0
    assert "no shared-memory region 'r'" in refusal(infer, client)


def test_ranges_are_checked(serve, memory):
    _, client = serve()
    for options in (
        {"source": SIZE + 4},
        {"target": 2**63 - 1},
        {"source": -4},
        {"size": 8},
        {"room": 8},
    ):
        assert refusal(infer, client, **options).startswith("INVALID_ARGUMENT")
    register = client.register_system_shared_memory
    for key, size, offset in [
        (f"/{memory.name}", 2 * SIZE + 1, 0),
        (f"/{memory.name}", 8, 2**64 - 4),
        (f"/{memory.name}-absent", 8, 0),
        (f"/../shm/{memory.name}", 8, 0),
    ]:
        assert refusal(register, "s", key, size, offset).startswith("INVALID_ARGUMENT")
    infer(client)


@pytest.mark.parametrize("event", ["unregistered", "truncated"])
def test_a_region_changes_under_a_queued_request(serve, memory, event):
    server, client = serve("--threads=1", "--max-batch-delay=1h", "--max-batch-size=2")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(infer, client)
        server.wait_for_metric("tensord_queue_depth", 1)
        if event == "truncated":
            os.truncate(memory, 0)
        else:
            client.unregister_system_shared_memory("r")
            assert server.metric("tensord_shared_memory_regions") == 1
        assert client.call("add", {"x": X[:1]})["y"] == 1  # It fills the batch.
    if event == "truncated":
        assert "truncated" in refusal(held.result)
    else:
        held.result()
        np.testing.assert_array_equal(np.fromfile(memory, "f4", offset=SIZE), X + 1)
        assert server.metric("tensord_shared_memory_regions") == 0


def test_truncation_that_races_with_kernels_kills_nothing(serve, memory):
    _, client = serve()
    done = threading.Event()

    def vandalise():
        while not done.wait(0.0005):
            os.truncate(memory, 0)
            os.truncate(memory, 2 * SIZE)

    failures = 0
    with ThreadPoolExecutor() as pool:
        pool.submit(vandalise)
        try:
            for _ in range(2000):
                try:
                    client.unregister_system_shared_memory("r")
                    client.register_system_shared_memory(
                        "r", f"/{memory.name}", 2 * SIZE
                    )
                    infer(client)
                except InferenceServerException as error:
                    failures += "truncated" in error.message()
                if failures == 10:
                    break
        finally:
            done.set()
    assert failures > 0
    assert client.call("add", {"x": X[:1]})["y"] == 1
