"""The Open Inference Protocol, as tritonclient speaks it."""

import queue

import numpy as np
import pytest
from harness.inference import Client, adder, publish, refusal, to_input
from harness.native import describe, failure
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ROWS = """rows (float[n, 3] x, int64[4] pads) => (float[a, b] padded, float[n] sums) {
  padded = Pad (x, pads)
  sums = ReduceSum <axes = [1], keepdims = 0> (x)
}"""
INPUTS = {"x": X, "pads": np.array([0, 1, 0, 0])}


@pytest.fixture(scope="module")
def served(start_module_server, tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    publish(repository / "rows/4", ROWS, opset=12)
    publish(repository / "add/1", adder(1))
    return start_module_server(f"--model-repository={repository}")


@pytest.fixture
def client(served):
    with Client(served) as client:
        yield client


def all_messages(messages, prefix=""):
    for message in messages:
        yield prefix + message.name, message
        yield from all_messages(message.nested_type, f"{prefix}{message.name}.")


def test_our_proto_agrees_with_tritonclients():
    ours = describe("inference/inference.proto")
    files = [
        type(ours).FromString(m.DESCRIPTOR.serialized_pb)
        for m in (service_pb2, model_config_pb2)
    ]
    theirs = dict(all_messages(m for file in files for m in file.message_type))

    def shape(field):
        return field.name, field.type, field.label, field.type_name

    added = set()
    for name, message in all_messages(ours.message_type):
        fields = {field.number: shape(field) for field in theirs[name].field}
        for field in message.field:
            if field.number in fields:
                assert shape(field) == fields[field.number], name
            else:
                added.add(name)
    # KServe's client reads fields there that Triton's does not have.
    assert added == {"RepositoryModelLoadResponse", "RepositoryModelUnloadResponse"}
    methods = {method.name: method for method in files[0].service[0].method}
    for method in ours.service[0].method:
        for part in "input_type", "output_type", "client_streaming", "server_streaming":
            assert getattr(method, part) == getattr(methods[method.name], part)


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata().name == "tensord"
    assert client.is_model_ready("rows") and client.is_model_ready("rows", "4")
    assert not client.is_model_ready("rows", "1") and not client.is_model_ready("none")
    metadata = client.get_model_metadata("rows")
    assert metadata.versions == ["4"]
    assert [(t.name, t.datatype, t.shape) for t in metadata.inputs] == [
        ("x", "FP32", [-1, 3]),
        ("pads", "INT64", [4]),
    ]
    config = client.get_model_config("rows").config
    assert [(t.name, t.dims) for t in config.output] == [
        ("padded", [-1, -1]),
        ("sums", [-1]),
    ]


def test_outputs_come_as_they_are_asked_for(client):
    assert list(client.call("rows", INPUTS)) == ["padded", "sums"]
    assert list(client.call("rows", INPUTS, ["sums", "padded"])) == ["sums", "padded"]
    assert client.call("rows", INPUTS, ["sums"])["sums"].tolist() == [3, 12]


def test_amounts_in_the_request_are_not_confused_by_the_plan_cache(client):
    for top, left in [(0, 1), (2, 0), (0, 1), (1, 1)]:
        got = client.call("rows", {"x": X, "pads": np.array([top, left, 0, 0])})
        np.testing.assert_array_equal(got["padded"], np.pad(X, [(top, 0), (left, 0)]))


def test_typed_contents(served):
    call = service_pb2_grpc.GRPCInferenceServiceStub(served.connect()).ModelInfer
    request = service_pb2.ModelInferRequest(model_name="add", id="7")
    tensor = request.inputs.add(name="x", datatype="FP32", shape=[2])
    tensor.contents.fp32_contents.extend([1, 2])
    response = call(request)
    assert (response.id, response.model_version) == ("7", "1")
    assert response.raw_output_contents == [np.float32([2, 3]).tobytes()]
    tensor.contents.fp32_contents.append(3)
    assert "holds 3" in failure(call, request)


@pytest.mark.parametrize(
    ("model", "inputs", "options", "cause"),
    [
        ("nope", INPUTS, {}, "NOT_FOUND: model_name: there is no model 'nope'"),
        ("../rows", INPUTS, {}, "there is no model '../rows'"),
        ("rows", INPUTS, {"model_version": "1"}, "no version '1' loaded, only 4"),
        ("rows", {"x": X}, {}, "input 'pads': the model needs it"),
        (
            "rows",
            {**INPUTS, "z": X},
            {},
            "input 'z': the model has none of that name, only 'x', 'pads'",
        ),
        (
            "rows",
            {**INPUTS, "x": np.int32(X)},
            {},
            "datatype is 'INT32', but the model takes FP32",
        ),
        (
            "rows",
            {**INPUTS, "x": X.T},
            {},
            "shape is [3, 2], but the model takes [-1, 3]",
        ),
        ("rows", INPUTS, {"outputs": ["all"]}, "output 'all': the model has none"),
        ("rows", {"x": X, "pads": np.array([0, 2**40, 0, 0])}, {}, "(Pad): "),
    ],
)
def test_a_mistake_is_named(client, model, inputs, options, cause):
    assert cause in refusal(client.call, model, inputs, **options)


def test_a_stream_outlives_a_failed_request(client):
    answers = queue.Queue()
    client.start_stream(lambda result, error: answers.put(error or result))
    for i in range(30):
        x = to_input("x", np.float32([i]))
        client.async_stream_infer("none" if i == 7 else "add", [x], request_id=str(i))
    for i in range(30):
        answer = answers.get(timeout=20)
        if i == 7:
            assert "no model 'none'" in answer.message()
        else:
            assert (answer.get_response().id, answer.as_numpy("y")) == (str(i), i + 1)


def test_statistics_count_and_time_requests(client):
    def read():
        return client.get_inference_statistics("add").model_stats[0].inference_stats

    before = read()
    client.call("add", {"x": X[0]})
    refusal(client.call, "add", {"x": X})
    after = read()
    assert (after.success.count, after.fail.count) == (
        before.success.count + 1,
        before.fail.count + 1,
    )
    assert (
        0
        < after.compute_infer.ns - before.compute_infer.ns
        < after.success.ns - before.success.ns
    )


def test_model_control_and_shared_memory_are_off_by_default(client):
    assert "--allow-model-control" in refusal(client.unload_model, "add")
    assert "--shared-memory" in refusal(
        client.register_system_shared_memory, "a", "/a", 8
    )
