"""ConvTranspose against ONNX Runtime, on seeded random nodes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from harness.inference import Client, assert_close, publish, refusal
from onnx import helper, numpy_helper


def make_model(x, weights, attributes):
    number = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node("ConvTranspose", ["x", *weights], ["y"], **attributes)],
        "g",
        [helper.make_tensor_value_info("x", number, [None] * x.ndim)],
        [helper.make_tensor_value_info("y", number, None)],
        [numpy_helper.from_array(w.astype(x.dtype), k) for k, w in weights.items()],
    )
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def random_node(seed):
    rng = np.random.default_rng(seed)
    axes = rng.integers(1, 4)
    groups, depth, features = rng.choice([1, 1, 2, 5]), *rng.choice([1, 1, 3, 18], 2)
    lengths, window = rng.integers(1, 9 - axes, (2, axes))
    strides = [rng.integers(1, 4, axes), window, np.ones(axes, int)][seed % 3]
    dilations = rng.integers(1, rng.choice([2, 4]), axes)
    extra = rng.integers(0, strides) * rng.integers(2)
    full = (lengths - 1) * strides + (window - 1) * dilations + 1 + extra
    attributes = {
        "group": int(groups),
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "output_padding": extra.tolist(),
    }
    match rng.integers(5):
        case 0 | 1:
            attributes["pads"] = rng.integers(0, np.tile(full + 1, 2) // 2).tolist()
        case 2:
            attributes["auto_pad"] = rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
        case 3:
            cropped = full - rng.integers(0, 4, axes)
            attributes["output_shape"] = np.maximum(cropped, 1).tolist()
    weights = {"w": rng.uniform(-1, 1, (groups * depth, features, *window))}
    if rng.integers(2):
        weights["b"] = rng.uniform(-1, 1, groups * features)
    x = rng.uniform(-1, 1, (rng.integers(1, 3), groups * depth, *lengths))
    return np.float32(x), weights, attributes


def expected(x, weights, attributes):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = make_model(x, weights, attributes).SerializeToString()
    return onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    ("dtype", "count", "tolerance"),
    [(np.float32, 150, 1e-5), (np.float64, 12, 1e-5), (np.float16, 12, 5e-3)],
)
def test_random_nodes(start_server, tmp_path, dtype, count, tolerance):
    nodes = {f"seed_{seed}": random_node(seed) for seed in range(count)}
    for name, (x, *rest) in nodes.items():
        onnx.save(make_model(x.astype(dtype), *rest), tmp_path / f"{name}.onnx")
    client = Client(start_server(f"--model-repository={tmp_path}"))
    for name, (x, weights, attributes) in nodes.items():
        want = expected(x, weights, attributes).astype(dtype)
        try:
            got = client.call(name, {"x": x.astype(dtype)})["y"]
            assert_close(got, want, tolerance * max(np.abs(want).max(), 1))
        except Exception as error:
            raise AssertionError(f"{name}: {x.shape}, {attributes}") from error


FAULTS = {
    "strides = [0]": "strides: [0] must be from 1 to",
    "strides = [1, 1]": "strides: ",
    "dilations = [9223372036854775807]": "dilations: ",
    "pads = [-1, 0]": "pads: [-1, 0] must be from 0 to",
    "pads = [9, 9]": "output_shape: [-13] must be from 1 to",
    "strides = [1073741824]": "output_shape: ",
    "group = 0": "groups: 0 does not divide",
    "group = 3": "groups: 3 does not divide",
    "kernel_shape = [2]": "kernel_shape: [2] is not the filter's window, [3]",
}


def test_bad_attributes_are_named(start_server, tmp_path):
    for i, attributes in enumerate(FAULTS):
        graph = f"""g (float[] x, float[] w) => (float[] y) {{
          y = ConvTranspose <{attributes}> (x, w)
        }}"""
        publish(tmp_path / f"m{i}", graph)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    feeds = {"x": np.ones((1, 2, 3), np.float32), "w": np.ones((2, 1, 3), np.float32)}
    for i, message in enumerate(FAULTS.values()):
        assert message in refusal(client.call, f"m{i}", feeds)
