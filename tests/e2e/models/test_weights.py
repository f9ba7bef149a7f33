"""A model's weights are prepared once, and shared by its plans."""

import numpy as np
import onnx
import pytest
from harness.inference import Client, publish, refusal
from onnx import TensorProto, helper, numpy_helper

MIB = 1 << 20


@pytest.mark.parametrize("transposed", [False, True])
def test_a_table_larger_than_the_plan_cache(start_server, tmp_path, transposed):
    table = np.arange(10 * MIB, dtype=np.int32).reshape(-1, 64)
    nodes = [
        helper.make_node("Transpose" if transposed else "Identity", ["w"], ["table"]),
        helper.make_node("Gather", ["table", "i"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "lookup",
        [helper.make_tensor_value_info("i", TensorProto.INT64, ["n"])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(table.T if transposed else table, "w")],
    )
    opsets = [helper.make_opsetid("", 19)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), tmp_path / "m.onnx")
    server = start_server(f"--model-repository={tmp_path}", "--memory-budget=16MiB")
    client = Client(server)
    for n in [8, 9, 10] * 4:
        i = np.arange(n) * 9999
        np.testing.assert_array_equal(client.call("m", {"i": i})["y"], table[i])
    assert server.metric("tensord_plan_cache_misses_total") == 3
    assert server.metric("tensord_plan_cache_bytes") < MIB
    assert server.metric("tensord_kernel_runs_total") == 12  # The gathers alone.


def test_blocks_of_an_open_length_load(start_server, tmp_path):
    graph = """g (int8[1, n] x) => (float[1, n] y) <float[1, 2] s = {1, 2}> {
      y = DequantizeLinear <axis = 1, block_size = 32> (x, s)
    }"""
    publish(tmp_path / "m", graph, opset=21)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    y = client.call("m", {"x": np.ones((1, 64), np.int8)})["y"]
    assert y.tolist() == [[1] * 32 + [2] * 32]


def test_a_constant_index_out_of_range_fails_to_load(start_server, tmp_path):
    graph = "g (float[4] x) => (float y) <int64 i = {7}> { y = Gather (x, i) }"
    publish(tmp_path / "m", graph)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    assert "7 is out of range" in client.index()["m"][1]


def test_a_tensor_made_from_a_shape_is_no_weight(start_server, tmp_path):
    graph = """g (uint8[n] x) => (double[n] y) {
      n = Shape (x)  zeros = ConstantOfShape (n)  y = Cast <to = 11> (zeros)
    }"""
    publish(tmp_path / "m", graph)
    server = start_server(f"--model-repository={tmp_path}", "--max-tensor-size=1MiB")
    x = np.zeros(MIB // 4, np.uint8)
    assert "--max-tensor-size" in refusal(Client(server).call, "m", {"x": x})
