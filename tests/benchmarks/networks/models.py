"""What the benchmark needs to know of a repository's models."""

import json
import math
import tempfile

import numpy as np
import onnxruntime
from tritonclient.utils import triton_to_np_dtype


def network_files(repository):
    """The file of each model's newest version, by the model's name."""
    files = {}
    for entry in sorted(repository.iterdir()):
        found = [entry, *entry.glob("*"), *entry.glob("[0-9]*/*")]
        found = [path for path in found if path.suffix in (".onnx", ".tflite")]
        if found and not entry.name.startswith("."):
            name = entry.name if entry.is_dir() else entry.stem
            files[name] = entry, max(found, key=lambda path: (len(str(path)), path))
    return files


def feeds_for(entry, metadata):
    """Those of `case_0.npz`. Without it, a batch is 1 and any other open length 128."""
    if (entry / "case_0.npz").exists():
        case = np.load(entry / "case_0.npz")
        return {key[3:]: case[key] for key in case if key.startswith("in:")}
    feeds = {}
    for port in metadata.inputs:
        shape = [n if n >= 0 else 128 if i else 1 for i, n in enumerate(port.shape)]
        dtype = np.dtype(triton_to_np_dtype(port.datatype))
        values = np.random.default_rng(0).random(shape) if dtype.kind == "f" else 1
        feeds[port.name] = np.full(shape, values, dtype)
    return feeds


def count_in(operator, inputs, outputs):
    if operator in ("MatMul", "MatMulInteger", "QLinearMatMul"):
        return math.prod(outputs[0]) * inputs[0][-1]
    if operator == "Gemm":
        return math.prod(inputs[0]) * outputs[0][1]
    if operator in ("Conv", "ConvInteger", "QLinearConv"):
        weights = inputs[3 if operator == "QLinearConv" else 1]
        return math.prod(outputs[0]) * math.prod(weights[1:])
    if operator == "ConvTranspose":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    return 0


def multiply_adds(path, feeds):
    """Of the convolutions and products, as the file spells them."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(0)
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(path, options)
        session.run(None, feeds)
        with open(session.end_profiling()) as file:
            nodes = [event.get("args", {}) for event in json.load(file)]

    def shapes(node, side):
        return [next(iter(tensor.values())) for tensor in node[f"{side}_type_shape"]]

    return sum(
        count_in(node["op_name"], shapes(node, "input"), shapes(node, "output"))
        for node in nodes
        if "input_type_shape" in node
    )
