"""The Python client's calls about models, and its newer arguments."""

import asyncio
import io
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord
from harness import ROOT, hub, wait_for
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


def test_a_killed_clients_regions_are_dropped(start_server, flags):
    server = start_server(*flags)
    program = f"""if True:
        import numpy, tensord
        client = tensord.Client("{server.address}", shared_memory=True)
        client.infer("add", numpy.float32([1]))
        print(flush=True)
        input()"""
    with (
        subprocess.Popen(
            [sys.executable, "-c", program],
            cwd=ROOT / "client/python",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process,
        tensord.Client(server.address, shared_memory=True) as other,
    ):
        process.stdout.readline()
        other.infer("add", X)  # Registering looks for lapsed leases.
        assert server.metric("tensord_shared_memory_regions") == 2
        process.kill()
        server.wait_for_metric("tensord_shared_memory_regions", 1)


def test_a_forked_process_leaves_its_parents_regions(start_server, flags, monkeypatch):
    server = start_server(*flags)

    def regions():
        return list(Client(server).get_system_shared_memory_status().regions)

    with tensord.Client(server.address, shared_memory=True) as client:
        client.infer("add", X)
        (parents,) = regions()
        client.infer("add", X)
        assert regions() == [parents]
        # Whether gRPC survives a real fork depends on its version.
        monkeypatch.setattr(os, "getpid", lambda: -1)
        assert client.infer("add", X)["y"].tolist() == [2, 3]
        assert set(regions()) - {parents}


def test_many_calls_at_once_take_few_regions(start_server, flags):
    server = start_server(*flags)

    async def gather():
        async with tensord.AsyncClient(server.address, shared_memory=True) as client:
            calls = (client.infer("add", {"x": X + n}) for n in range(200))
            results = await asyncio.gather(*calls)
            assert server.metric("tensord_shared_memory_regions") == 32
            return [result["y"][0] for result in results]

    assert asyncio.run(gather()) == list(range(2, 202))


def test_errors_that_are_kept_hold_no_region(start_server, flags):
    server, kept = start_server(*flags), []
    with tensord.Client(server.address, shared_memory=True) as client:
        for _ in range(3):
            with pytest.raises(tensord.InvalidArgument) as caught:
                client.infer("add", np.int8([1]))
            kept.append(caught.value)
        server.wait_for_metric("tensord_shared_memory_regions", 0)


def test_a_timeout_spans_the_rpcs_of_a_call(start_server, flags, monkeypatch):
    given, call = [], tensord._connection.Connection.call

    def record(self, method, request, timeout):
        given.append(timeout)
        return call(self, method, request, timeout)

    monkeypatch.setattr(tensord._connection.Connection, "call", record)
    with tensord.Client(start_server(*flags).address, shared_memory=True) as client:
        client.infer("add", X, timeout=50)
    assert 50 >= given[0] > given[1] > given[2]


def test_open_files_stand_for_their_bytes(start_server, tmp_path):
    hub.echo_pixels(tmp_path / "m", {"size": 8})
    file = hub.encode(hub.cat())
    with tensord.Client(
        start_server(f"--model-repository={tmp_path}").address
    ) as client:
        (wanted,) = client.infer("m", [file, file]).values()
        (got,) = client.infer("m", [io.BytesIO(file), file]).values()
        assert np.array_equal(got, wanted)
        with tempfile.NamedTemporaryFile() as written:
            written.write(file)
            (got,) = client.infer("m", written).values()
        assert np.array_equal(got, wanted[:1])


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
    assert client.pad(x, 1).dequantize()[:2, 1].tolist() == [0, 2]
    assert client.pad(x, 1, constant_values=0).values[0, 0] == 0
    total = client.reduce(x, "sum", 0, output_quantization=(2, 1))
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


@pytest.mark.parametrize("length", [1 << 18, 1 << 20])
def test_an_item_that_cannot_be_sent_fails_alone(start_server, length):
    with tensord.Client(start_server("--max-tensor-size=1KiB").address) as client:
        pad = tensord.Pad((1, 0))
        results = client.batch([X, np.zeros(length), X], pad, return_exceptions=True)
        assert (
            isinstance(results[1], tensord.ResourceExhausted) and results[1].index == 1
        )
        assert results[0].tolist() == results[2].tolist() == [0, 1, 2]

        pad = tensord.Pad([(1, 0)] * 2)
        results = client.batch([X, np.eye(2)], pad, return_exceptions=True)
        assert "item 0" in str(results[0]) and results[1].shape == (3, 3)
        with pytest.raises(TypeError, match="complex.*item 1"):
            client.batch([X, X * 1j], tensord.Transpose())


def test_other_libraries_spellings(client):
    x = np.float32([[[1, 3, 5]]])
    assert client.pool(x, "avg", 2, padding="same").tolist() == [[[2, 4, 5]]]
    assert client.pad(X, 1, "replicate").tolist() == [1, 1, 2, 2]
    assert client.reduce(x, "product") == 15 and client.reduce(X, "arg-max", 0) == 1
