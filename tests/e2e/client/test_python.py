"""The Python client, against NumPy."""

import asyncio
import itertools

import ml_dtypes
import numpy as np
import pytest
import tensord
from google.protobuf import descriptor_pb2
from harness import EXAMPLES, ROOT, docs
from harness.certificates import Authority
from harness.native import describe
from numpy.testing import assert_array_equal
from tensord import Pad, Pool, Reduce, Transpose

X = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5) % 17


@pytest.fixture(scope="module")
def address(start_module_server):
    return start_module_server(f"--model-repository={EXAMPLES}").address


@pytest.fixture
def client(address):
    with tensord.Client(address) as connected:
        yield connected


def same(got, want):
    assert_array_equal(got, want, strict=True)


def test_its_descriptors_are_those_of_the_protos():
    packed = (ROOT / "client/python/tensord/protos.binpb").read_bytes()
    files = descriptor_pb2.FileDescriptorSet.FromString(packed).file
    assert list(files) == [describe(file.name) for file in files]
    assert len(files) == 2


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("width", [1, (2, 7), [(0, 0), (1, 0), (0, 2), (3, 1)]])
def test_pad_reads_as_numpys(client, mode, width):
    same(client.pad(X, width, mode), np.pad(X, width, mode))


@pytest.mark.parametrize("value", [np.int64(-(2**63)), np.uint64(2**64 - 1)])
def test_a_pad_value_keeps_every_bit(client, value):
    x = np.ones(1, value.dtype)
    for given in value, np.array(value), int(value):
        assert client.pad(x, (1, 0), constant_values=given)[0] == value


@pytest.mark.parametrize("axis", [None, -1, (0, 2), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reduce_reads_as_numpys(client, axis, keepdims):
    got = client.reduce(X, "sum", axis, keepdims=keepdims)
    same(got, X.sum(axis, keepdims=keepdims))


def test_pool_and_chains(client):
    want = X.reshape(2, 3, 2, 2, 5).max(3)
    same(client.pool(X, "max", (2, 1), strides=(2, 1)), want)
    steps = Pool("max", (2, 1), strides=(2, 1)), Reduce("argmax", 1), Pad(1)
    same(client.run(X, *steps), np.pad(want.argmax(1), 1))
    (stage,) = client.explain(X, Transpose((0, -1, 1, 2)))
    assert (stage.dtype, stage.shape) == (X.dtype, (2, 5, 3, 4))


@pytest.mark.parametrize("dtype", [bool, "u1", ">i4", "f2", ml_dtypes.bfloat16, ">f8"])
def test_any_type_in_any_memory_order(client, dtype):
    x = X.astype(dtype)
    for view in x, np.asfortranarray(x), x[::-1, :, ::2], x[:, :0], x[0, 0, 0, 1]:
        got = client.transpose(view)
        same(got, np.asarray(view.T, x.dtype.newbyteorder("=")))
        assert got.flags.writeable


def test_errors_carry_the_servers_message(client):
    with pytest.raises(ValueError, match="axes: 4 is out of range") as caught:
        client.reduce(X, "sum", 4)
    assert caught.value.code == "INVALID_ARGUMENT"
    with pytest.raises(tensord.ResourceExhausted):
        client.pad([1], 2**40)
    with pytest.raises(tensord.NotFound, match="'nothing'"):
        client.infer("nothing", {"x": X})
    with pytest.raises(tensord.InvalidArgument, match="'median' is not one of sum"):
        client.reduce(X, "median")
    with pytest.raises(TypeError, match="complex64"):
        client.transpose(X.astype(np.complex64))


def test_options_as_people_give_them(address):
    with tensord.Client(address, timeout=float("inf"), tls=False) as client:
        same(client.transpose(X), X.T)
        with pytest.raises(tensord.InvalidArgument, match="is not one number"):
            client.pad(X, 1, constant_values=(1, 2))
    with pytest.raises(ValueError, match=r"^token: [^!]*$"):
        tensord.Client(address, token="two words!")


def test_a_batch_of_any_length(client):
    arrays = [np.full((i % 5, 2), i) for i in range(2500)]
    for got, x in zip(client.batch(arrays, Transpose()), arrays, strict=True):
        same(got, x.T)
    assert client.batch([], Transpose()) == []
    bad, good = client.batch([X[0], X], Reduce("max", 3), return_exceptions=True)
    assert isinstance(bad, tensord.InvalidArgument)
    same(good, X.max(3))


def test_refused_members_of_a_batch_are_sent_again(start_server):
    server = start_server("--memory-budget=1MiB")
    with tensord.Client(server.address) as client:
        results = client.batch([np.uint8([i]) for i in range(5)], Pad((0, 400_000)))
    assert [result[0] for result in results] == list(range(5))
    assert server.metric("tensord_requests_total", code="UNAVAILABLE") > 0


def test_a_stream_may_be_left_early_and_passes_on_errors(client):
    endless = client.stream(([[i, 1]] for i in itertools.count()), Reduce("sum"))
    assert list(itertools.islice(endless, 200)) == list(range(1, 201))
    endless.close()
    with pytest.raises(ZeroDivisionError):
        list(client.stream(([1 / i] for i in (1, 0)), Transpose()))


def test_asyncio(address):
    async def arrays():
        yield X

    async def main():
        async with tensord.AsyncClient(address) as client:
            assert await client.is_ready()
            results = await asyncio.gather(*(client.transpose(X) for _ in range(8)))
            results += await client.batch([X], Transpose())
            results += [y async for y in client.stream(arrays(), Transpose())]
            assert len(results) == 10
            for result in results:
                same(result, X.T)
            assert len(await client.explain(X, Transpose())) == 1
            outputs = await client.infer("segmentation", {"logits": X})
            assert_array_equal(outputs["labels"], X.argmax(1))
            with pytest.raises(tensord.InvalidArgument, match="out of range"):
                await client.reduce(X, "sum", 9)

    asyncio.run(main())


def test_mutual_tls_and_tokens(start_server, tmp_path):
    authority = Authority(tmp_path)
    certificate, key = authority.issue("service")
    (tmp_path / "tokens").write_text("open-sesame\n")
    server = start_server(
        f"--tls-cert={certificate}",
        f"--tls-key={key}",
        f"--tls-client-ca={authority.certificate}",
        f"--token-file={tmp_path}/tokens",
    )
    tls = tensord.Tls(authority.certificate, *authority.issue("caller"), "service")
    with tensord.Client(server.address, tls=tls, token="\ufeffopen-sesame\n") as client:
        same(client.transpose(X), X.T)
    with (
        tensord.Client(server.address, tls=tls) as client,
        pytest.raises(tensord.Unauthenticated),
    ):
        client.transpose(X)


def test_replicas_take_turns_and_one_may_die(start_server):
    servers = [start_server() for _ in range(3)]
    with tensord.Client("ipv4:" + ",".join(s.address for s in servers)) as client:
        for _ in range(100):
            client.transpose(X)
        assert all(s.metric("tensord_requests_total") > 10 for s in servers)
        servers[0].process.kill()
        for _ in range(20):
            same(client.transpose(X), X.T)
        servers[0].process.wait()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_code_in_the_manual(address, page):
    code = "\n".join(docs.blocks(page, "python"))
    assert "assert" in code
    exec(code.replace("127.0.0.1:8001", address), {})
