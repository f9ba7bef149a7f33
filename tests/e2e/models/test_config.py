"""What a config.pbtxt and a request's parameters do, or are said not to."""

import numpy as np
import pytest
from harness.inference import Client, adder, amount_of, publish, refusal

MEANS = """g (float[1, 3, 4, 4] x) => (float[1, 3] y) {
  y = ReduceMean <axes = [2, 3], keepdims = 0> (x)
}"""
ARGMAX = """g (float[n, 4] x) => (int64[n] y) {
  y = ArgMax <axis = 1, keepdims = 0> (x)
}"""


@pytest.fixture
def serve(start_server, tmp_path):
    def start(graph, config=""):
        publish(tmp_path / "m/1", graph, opset=13)
        (tmp_path / "m/config.pbtxt").write_text(config)
        server = start_server(f"--model-repository={tmp_path}", "--require-models")
        return server, Client(server)

    return start


def test_reshape_hides_a_batch_of_one(serve):
    server, client = serve(
        MEANS,
        """input [{ name: "x" dims: [3, 4, 4] reshape { shape: [1, 3, 4, 4] } }]
        output [{ name: "y" dims: [3] reshape { shape: [1, 3] } }]""",
    )
    x = np.arange(48, dtype=np.float32).reshape(3, 4, 4)
    want = x.mean((1, 2))
    np.testing.assert_array_equal(client.call("m", {"x": x})["y"], want, strict=True)
    assert client.call("m", {"x": x[None]})["y"].tolist() == [want.tolist()]
    assert "takes [3, 4, 4]" in refusal(client.call, "m", {"x": x.reshape(48)})
    assert client.get_model_metadata("m").inputs[0].shape == [3, 4, 4]
    assert client.get_model_config("m").config.output[0].reshape.shape == [1, 3]
    assert "ignoring" not in server.log


def test_reshape_gives_a_scalar_an_axis(serve):
    _, client = serve(
        ARGMAX,
        """max_batch_size: 8
        output [{ name: "y" dims: [1] reshape: { shape: [] } }]""",
    )
    x = np.eye(4, dtype=np.float32)[[2, 0]]
    assert client.call("m", {"x": x})["y"].tolist() == [[2], [0]]


def test_what_a_config_says_in_vain_is_named(serve):
    server, client = serve(
        adder(1),
        """backend: "onnxruntime" platform: "onnxruntime_onnx"
        input [{ name: "x" optional: true allow_ragged_batch: true }]
        output [{ name: "y" label_filename: "labels.txt" }]
        model_warmup [{ name: "w" }] response_cache { enable: true }""",
    )
    assert amount_of(client, "m") == 1
    warning = server.wait_for_log("ignoring (.*)")[1]
    for field in (
        *("backend", "platform", "optional", "allow_ragged_batch"),
        *("label_filename", "model_warmup", "response_cache"),
    ):
        assert field in warning


def test_request_parameters_are_named_once(serve):
    server, client = serve(adder(1))
    for _ in range(3):
        assert amount_of(client, "m", sequence_id=5, priority=1) == 1
    amount_of(client, "m", parameters={"last\n": 1})
    server.wait_for_log("parameter 'last")
    assert server.log.count("ignoring the request parameter 'sequence_id'") == 1
    assert "'priority'" not in server.log


@pytest.mark.parametrize("listed", [False, True])
def test_an_input_with_a_default_does_not_show_as_required(serve, listed):
    graph = "g (float x, float k) => (float y) <float k = {2}> { y = Mul (x, k) }"
    _, client = serve(graph, 'input { name: "k" optional: true }' if listed else "")
    want = [("x", False), ("k", True)][: 1 + listed]
    config = client.get_model_config("m").config
    assert [(port.name, port.optional) for port in config.input] == want
    assert len(client.get_model_metadata("m").inputs) == len(want)
    x = np.float32(3)
    assert client.call("m", {"x": x})["y"] == 6
    assert client.call("m", {"x": x, "k": x})["y"] == 9


def test_a_model_that_no_request_could_fit_fails_to_load(start_server, tmp_path):
    publish(tmp_path / "m", "g (float[999] x) => (float[999] y) { y = Neg (x) }")
    server = start_server(f"--model-repository={tmp_path}", "--max-tensor-size=1KiB")
    state, reason = Client(server).index()["m"]
    assert state == "UNAVAILABLE" and "--max-tensor-size" in reason
