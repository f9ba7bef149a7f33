"""The Python client's calls about models, and its newer arguments."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord
from harness import wait_for
from harness.inference import Client, adder, publish

X = np.float32([1, 2])


@pytest.fixture
def flags(tmp_path):
    publish(tmp_path / "add/3", adder(1))
    publish(tmp_path / "broken", "g (float[2, 2] x) => (float y) { y = Det (x) }")
    publish(tmp_path / "find", "g (float[n] x) => (int64[1, m] y) { y = NonZero (x) }")
    publish(
        tmp_path / "sum",
        "g (float[n] a, float[n] b) => (float[n] c) { c = Add (a, b) }",
    )
    return [
        f"--model-repository={tmp_path}",
        "--shared-memory",
        f"--listen=unix:{tmp_path}/s",
    ]


def test_listing_metadata_and_a_bare_array(start_server, flags):
    with tensord.Client(start_server(*flags).address) as client:
        add, broken, *_ = client.models()
        assert add == ("add", 3, "READY", "") and "Det" in broken.reason
        port = tensord.Port(np.dtype(np.float32), (-1,))
        assert client.metadata("add") == ("add", [3], {"x": port}, {"y": port})
        assert client.infer("add", X)["y"].tolist() == [2, 3]
        with pytest.raises(tensord.InvalidArgument, match="sum takes a, b"):
            client.infer("sum", X)


def test_shared_memory_through_growth_threads_and_a_restart(start_server, flags):
    server = start_server(*flags)
    with tensord.Client(server.address, shared_memory=True) as client:
        for ones in [1, 1, 90, 0, 5]:
            found = client.infer("find", np.float32(np.arange(99) < ones))["y"]
            assert found.tolist() == [list(range(ones))]
        arrays = [np.full(n % 5 * 9999, n, np.float32) for n in range(60)]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda x: client.infer("add", x)["y"], arrays))
        assert all(
            np.array_equal(y, x + 1) for x, y in zip(arrays, results, strict=True)
        )
        assert 1 <= server.metric("tensord_shared_memory_regions") <= 8
        server.finish()
        server = start_server(*flags)
        wait_for(client.is_ready, "the new server")
        assert client.infer("add", X)["y"].tolist() == [2, 3]
    server.wait_for_metric("tensord_shared_memory_regions", 0)


def test_shared_memory_through_a_reload_and_without_a_close(
    start_server, flags, tmp_path
):
    server = start_server(*flags, "--allow-model-control")
    client = tensord.Client(server.address, shared_memory=True)
    assert [list(client.infer("add", X)) for _ in range(2)] == [["y"], ["y"]]
    publish(
        tmp_path / "add/3",
        "g (float[n] x) => (float[n] y, float[n] z) { y = Neg (x) z = Abs (x) }",
    )
    Client(server).load_model("add")
    assert list(client.infer("add", X)) == ["y", "z"]
    del client
    server.wait_for_metric("tensord_shared_memory_regions", 0)


def test_a_call_has_its_own_timeout(start_server):
    server = start_server("--threads=1", "--max-batch-delay=1h")
    with (
        tensord.Client(server.address, timeout=None) as client,
        pytest.raises(tensord.DeadlineExceeded),
    ):
        client.transpose(X, timeout=0.05)


def test_an_async_client_made_outside_any_loop(start_server, flags):
    client = tensord.AsyncClient(start_server(*flags).address, shared_memory=True)
    for _ in range(2):
        assert asyncio.run(client.infer("add", X))["y"].tolist() == [2, 3]
    asyncio.run(client.close())


@pytest.fixture
def client(server):
    with tensord.Client(server.address) as client:
        yield client


@pytest.mark.parametrize("length", [3, 100_000])
def test_quantized_tensors(client, length):
    x = tensord.Quantized(np.full((2, length), 14, np.uint8), 0.5, 10)
    y = client.transpose(x)
    assert (y.scale, y.zero_point, y.values.shape) == (0.5, 10, (length, 2))
    total = client.run(x, tensord.Reduce("sum", 0, output_quantization=(2, 1)))
    assert (total.values == 3).all() and (total.dequantize() == 4).all()


def test_an_error_names_its_item_or_its_flag(client, start_server):
    with pytest.raises(
        tensord.InvalidArgument, match="item 1500 of the batch"
    ) as caught:
        client.batch([np.zeros((2, 2))] * 1500 + [X], tensord.Reduce("sum", 1))
    assert caught.value.index == 1500
    with (
        tensord.Client(start_server("--max-tensor-size=1KiB").address) as small,
        pytest.raises(tensord.ResourceExhausted, match="--max-tensor-size"),
    ):
        small.transpose(np.zeros(1 << 20))


def test_other_libraries_spellings(client):
    x = np.float32([[[1, 3, 5]]])
    assert client.pool(x, "avg", 2, padding="same").tolist() == [[[2, 4, 5]]]
    assert client.pad(X, 1, "replicate").tolist() == [1, 1, 2, 2]
