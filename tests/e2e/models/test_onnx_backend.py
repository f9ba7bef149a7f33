"""ONNX's own backend tests, for every operator that the manual lists."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import docs
from harness.inference import Client, assert_close
from harness.networks import on_onnx_runtime
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

GROUPS = docs.operators("ONNX")
LISTED = set().union(*GROUPS.values())
FAMILIES = GROUPS["The four families"]
INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
NAMES = ["BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", *INTEGERS]
TYPES = {onnx.TensorProto.DataType.Value(name) for name in NAMES}


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


def is_promised(model):
    """Whether docs/operators.md says that it works."""
    graph = model.graph
    ports = [*graph.input, *graph.output]
    return all(port.type.tensor_type.elem_type in TYPES for port in ports) and all(
        node.op_type in LISTED and node.domain in ("", "ai.onnx")
        for node in nodes(graph)
    )


def drops_at_random(name):
    return "training_dropout" in name and "zero_ratio" not in name


def collect():
    for kind in ("node", "simple", "pytorch-converted", "pytorch-operator"):
        for test in load_model_tests(kind=kind):
            model = onnx.load(Path(test.model_dir) / "model.onnx")
            if is_promised(model) and not drops_at_random(test.name):
                yield f"{kind}_{test.name}", (test, model)


TESTS = dict(collect())


@pytest.fixture(scope="module")
def client(start_module_server, tmp_path_factory):
    repository = tmp_path_factory.mktemp("backend")
    for name, (test, _) in TESTS.items():
        shutil.copy(Path(test.model_dir) / "model.onnx", repository / f"{name}.onnx")
    return Client(start_module_server(f"--model-repository={repository}"))


def test_none_for_the_four_families_is_left_out():
    used = [
        {node.op_type for node in nodes(model.graph)} for _, model in TESTS.values()
    ]
    assert sum(operators <= FAMILIES for operators in used) >= 210


def tensors(folder, side, ports):
    return {
        port.name: numpy_helper.to_array(onnx.load_tensor(file))
        for i, port in enumerate(ports)
        if (file := folder / f"{side}_{i}.pb").exists()
    }


# ONNX has since corrected this answer, which missed the far corners.
CORRECTED = {
    "node_test_resize_downsample_scales_linear_align_corners": {
        "Y": np.float32([[[[1, 4]]]])
    },
}
CORRECTED["node_test_resize_downsample_scales_cubic_align_corners"] = {
    "Y": np.float32([[[[1, 2.5, 4], [7, 8.5, 10], [13, 14.5, 16]]]])
}
# These wrapped around, where the operator saturates. ONNX Runtime gives ours.
for scales in ("float16", "float32"):
    for rank, y in [
        (2, [[41, -12, -9], [1, -75, -128]]),
        (3, [[[-86, -128, -128], [115, 39, -121]]] * 2),
    ]:
        CORRECTED[f"node_test_qlinearmatmul_{rank}D_int8_{scales}"] = {"y": np.int8(y)}


def is_revised(name):
    """ONNX has since moved the soft cap before the mask, and renumbered the two."""
    return "expanded" not in name and re.search("qk_matmul_(bias|softcap)", name)


@pytest.mark.parametrize("name", TESTS)
def test_backend(client, name):
    test, model = TESTS[name]
    graph = model.graph
    defaults = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in defaults]
    (folder,) = Path(test.model_dir).glob("test_data_set_*")
    got = client.call(name, feeds := tensors(folder, "input", inputs))
    wanted = CORRECTED.get(name) or tensors(folder, "output", graph.output)
    if is_revised(name):
        wanted = dict(zip(wanted, on_onnx_runtime(model, feeds), strict=True))
    # Their zeros hold the rounding of float32 inputs of up to 4950.
    atol = 1e-5 if "dft_inverse" in name else test.atol
    assert got.keys() == wanted.keys()
    for key, want in wanted.items():
        exact = want.dtype.kind in "biu"
        assert_close(got[key], want, *(() if exact else (atol, test.rtol)))


def test_the_manual_lists_exactly_the_operators_that_load(start_server, tmp_path):
    names = {s.name for s in onnx.defs.get_all_schemas() if s.domain == ""}
    for name in names:
        port = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph([helper.make_node(name, [], ["y"])], "g", [], [port])
        onnx.save(helper.make_model(graph), tmp_path / f"{name}.onnx")
    index = Client(start_server(f"--model-repository={tmp_path}")).index()
    assert {name for name in names if "not supported" not in index[name][1]} == LISTED
