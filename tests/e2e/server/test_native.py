"""The four calls of the native API."""

import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from harness import docs
from harness.native import TRANSPOSE, Stub, failure, pb, request, to_numpy

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
BAD_AXIS = {"reduce": {"kind": "SUM", "axes": [4]}}
MESSAGE = "steps[1].reduce.axes: 4 is out of range for rank 3"


def test_run_echoes_the_id_and_times_itself(server):
    response = server.stub.Run(request(X, TRANSPOSE, id="naïve 名"))
    np.testing.assert_array_equal(to_numpy(response.output), X.T)
    assert response.id == "naïve 名"
    assert response.stats.compute_ns > 0
    assert response.stats.batch_size == 1


def test_an_error_names_the_field_the_value_and_the_rule(server):
    error = failure(server.stub.run, X, TRANSPOSE, BAD_AXIS)
    assert error == f"INVALID_ARGUMENT: {MESSAGE}"


@pytest.mark.parametrize("form", ["batch", "stream"])
def test_a_failure_harms_no_neighbour(server, form):
    requests = [
        request(X + i, TRANSPOSE, *[BAD_AXIS] * (i % 3 == 1), id=str(i))
        for i in range(200)
    ]
    stub = server.stub
    responses = (
        stub.batch(requests) if form == "batch" else stub.RunStream(iter(requests))
    )
    for i, response in zip(range(200), responses, strict=True):
        assert response.id == str(i)
        if i % 3 == 1:
            assert (response.error.code, response.error.message) == (3, MESSAGE)
        else:
            np.testing.assert_array_equal(to_numpy(response.output), X.T + i)


def test_a_stream_keeps_its_order_when_sizes_differ(server):
    sizes = [1000, 2, 700, 3, 1, 900] * 5
    requests = (
        request(np.full((n, n), i, np.int32), TRANSPOSE) for i, n in enumerate(sizes)
    )
    outputs = [to_numpy(r.output) for r in server.stub.RunStream(requests)]
    assert [(len(y), y[-1, -1]) for y in outputs] == [
        (n, i) for i, n in enumerate(sizes)
    ]


def test_empty_batches_and_streams(server):
    assert list(server.stub.batch([])) == []
    assert list(server.stub.RunStream(iter([]))) == []


def test_explain_needs_no_elements(server):
    tensor = {"dtype": "FLOAT32", "shape": [8, 128, 384]}
    step = {"reduce": {"kind": "ARG_MAX", "axes": [1]}}
    (stage,) = server.stub.Explain(request(tensor, step)).stages
    assert stage.implementation.startswith("simd:")
    assert (stage.dtype, stage.shape) == (9, [8, 384])


def test_a_unix_socket(start_server, tmp_path):
    start_server(f"--listen=unix:{tmp_path}/socket").stub.check()


def test_a_compressed_request(server):
    server.stub.check(compression=grpc.Compression.Gzip)


def test_any_valid_encoding_reads_as_protobuf_reads_it(server):
    """Fields may repeat, come in any order, or be unknown."""
    first = pb.RunRequest(
        id="lost", input={"dtype": "INT8", "shape": [2], "data": b"x"}
    )
    second = request(X[0], TRANSPOSE, id="kept")
    second.input.shape[:] = [6]
    unknown = b"\xf8\x07\x01" + b"\xfa\x07\x02ab" + b"\xfd\x071234"
    encoded = first.SerializeToString() + unknown + second.SerializeToString()
    response = server.stub.Run(encoded)
    assert response.id == "kept"
    assert response.output == server.stub.Run(pb.RunRequest.FromString(encoded)).output
    np.testing.assert_array_equal(to_numpy(response.output), X[0].reshape(2, 6).T)


def mixed_requests(count):
    rng = np.random.default_rng(3)
    steps = [
        {"reduce": {"kind": "SUM", "axes": [1]}},
        {"reduce": {"kind": "LOG_SUM_EXP", "axes": [2]}},
        {"pool": {"kind": "AVERAGE", "window": [3]}},
        {"pad": {"begin": [0, 1, 2], "mode": "EDGE"}},
        TRANSPOSE,
    ]
    for i in range(count):
        shape = rng.integers(3, [9, 99, 199])
        if i < 2 * len(steps):
            shape += [8, 200, 250]  # Large enough to be split over threads.
        x = rng.normal(size=shape).astype(np.float32)
        yield request(x, steps[i % len(steps)])


def test_answers_do_not_depend_on_the_batch_or_the_threads(start_server):
    requests = list(mixed_requests(150))
    lone = start_server("--threads=1", "--max-batch-size=1")
    alone = [lone.stub.Run(r).output for r in requests]
    busy = start_server("--threads=3", "--max-batch-delay=5ms")
    with ThreadPoolExecutor(24) as callers:
        together = list(callers.map(Stub(busy.connect()).Run, requests))
    assert [response.output for response in together] == alone
    assert max(response.stats.batch_size for response in together) > 1
    assert busy.metric("tensord_batch_size_sum") == len(requests)
    assert busy.metric("tensord_batch_size_count") < len(requests)
    # Backward, so that reused buffers hold other leftovers.
    assert [r.output for r in lone.stub.batch(requests[::-1])][::-1] == alone
    # One at a time, the other workers are idle and can help.
    assert [busy.stub.Run(r).output for r in requests[:10]] == alone[:10]


def test_the_grpcurl_example_in_the_readme(server):
    (example,) = (b for b in docs.blocks("README.md", "sh") if b.startswith("grpcurl"))
    command = example.replace("\\\n", "").replace("127.0.0.1:8001", server.address)
    output = json.loads(subprocess.check_output(shlex.split(command)))["output"]
    assert output["values"] == [1, 4, 2, 5, 3, 6]


def test_reflection_lists_every_service(server):
    listed = subprocess.check_output(["grpcurl", "-plaintext", server.address, "list"])
    assert set(listed.decode().split()) >= {
        "tensord.v1.TensorService",
        "inference.GRPCInferenceService",
        "grpc.health.v1.Health",
    }
