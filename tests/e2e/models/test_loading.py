"""What loading a model finds out, and what it takes."""

import numpy as np
import onnx
import pytest
from harness.inference import Client, adder, amount_of, publish, refusal
from harness.tflite import Case, write_models
from onnx import helper, numpy_helper

HOPELESS = """g (float[n] x) => (float[n] y) <int64[1] k = {2}> { y = Mul (x, k) }"""
TABLE_MIB = 96


def test_a_version_that_can_never_run_leaves_the_old_one(start_server, tmp_path):
    publish(tmp_path / "m/1", adder(1))
    server = start_server(f"--model-repository={tmp_path}", "--allow-model-control")
    client = Client(server)
    publish(tmp_path / "m/2", HOPELESS)
    assert "(Mul): " in refusal(client.load_model, "m")
    assert amount_of(client, "m") == 1


def test_a_model_that_can_never_run_stops_no_other(start_server, tmp_path):
    publish(tmp_path / "hopeless", HOPELESS)
    picky = """g (float[n] x) => (float[7, 11] y)
      <int64[2] s = {7, 11}> { y = Reshape (x, s) }"""
    publish(tmp_path / "m", picky)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    state, reason = client.index()["hopeless"]
    assert state == "UNAVAILABLE" and "FLOAT32 and INT64" in reason
    assert client.call("m", {"x": np.zeros(77, np.float32)})["y"].shape == (7, 11)


def test_a_tflite_model_is_tried_too(start_server, tmp_path):
    x = np.zeros((2, 3), np.float32)
    cases = {
        "types": Case("MUL", [x, [2]], [x]),
        "lengths": Case("ADD", [x, np.zeros(4, np.float32)], [x]),
        "rank": Case("TRANSPOSE", [x, [0, 2, 1]], [x]),
        "picky": Case("RESHAPE", [x, [7, 3]], [x]),
    }
    documents = {f"fixed_{name}": case.document() for name, case in cases.items()}
    for name, case in cases.items():
        documents[name] = case.document()
        documents[name]["subgraphs"][0]["tensors"][0]["shape_signature"] = [-1, 3]
    write_models(tmp_path, documents)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    failed = {name for name, (_, why) in client.index().items() if "node 0 (" in why}
    assert failed == documents.keys() - {"picky"}
    assert client.call("picky", {"t0": np.zeros((7, 3), np.float32)})["t2"].size == 21


def test_an_initializer_that_is_an_input_is_overridden_or_refused(
    start_server, tmp_path
):
    graph = """g (float[1] x, float[1] w) => (float[1] y)
      <float[1] w = {2}> { y = Add (x, w) }"""
    publish(tmp_path / "new", graph)
    old = publish(tmp_path / "old", graph)
    old.write_text(old.read_text().replace("ir_version: 9", "ir_version: 3"))
    client = Client(start_server(f"--model-repository={tmp_path}"))
    both = {"x": np.float32([1]), "w": np.float32([5])}
    assert client.call("new", both)["y"] == 6
    assert "input 'w'" in refusal(client.call, "old", both)
    assert amount_of(client, "new") == amount_of(client, "old") == 2


def lookup(table, form):
    tensor = numpy_helper.from_array(table, "table")
    nodes = [helper.make_node("Gather", ["table", "i"], ["y"])]
    if form == "node":
        nodes.insert(0, helper.make_node("Constant", [], ["table"], value=tensor))
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("i", onnx.TensorProto.INT64, ["n"])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [] if form == "node" else [tensor],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])


def write_tflite_lookup(folder, table):
    """The table follows the FlatBuffer, as in TensorFlow's largest files."""
    document = Case(
        "GATHER", [table[:1], np.array([0, 1])], [table[:2]], fed=0
    ).document()
    graph = document["subgraphs"][0]
    graph["inputs"] = [1]
    for tensor, name in zip(graph["tensors"], ["table", "i", "y"], strict=True):
        tensor["name"] = name
    graph["tensors"][0]["shape"] = table.shape
    document["buffers"][1] = {"offset": 4096, "size": table.nbytes}
    write_models(folder, {"m": document})
    with (folder / "m.tflite").open("r+b") as file:
        file.seek(4096)
        file.write(table.tobytes())


@pytest.mark.parametrize("form", ["initializer", "node", "external", "tflite"])
def test_loading_holds_a_model_once(start_server, tmp_path, form):
    server = start_server(f"--model-repository={tmp_path}", "--allow-model-control")
    table = np.random.default_rng(1).random((TABLE_MIB << 12, 64), np.float32)
    if form == "tflite":
        write_tflite_lookup(tmp_path, table)
    else:
        onnx.save(
            lookup(table, form),
            tmp_path / "m.onnx",
            save_as_external_data=form == "external",
        )
    before = server.status("VmHWM")
    client = Client(server)
    client.load_model("m")
    assert server.status("VmHWM") - before < 1.5 * table.nbytes
    rows = np.array([0, len(table) - 1])
    np.testing.assert_array_equal(client.call("m", {"i": rows})["y"], table[rows])
