"""A model is held once, counts against the memory limit, and is ready when loaded."""

import re

import numpy as np
import onnx
import pytest
from harness import wait_for
from harness.inference import Client, adder, amount_of, publish, refusal
from onnx import TensorProto, helper, numpy_helper

MIB = 1 << 20


def save(path, nodes, weights, shape, kind=TensorProto.FLOAT):
    """A model from "x" to "y". Returns the size of its file."""
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        weights,
    )
    opsets = [helper.make_opsetid("", 19)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)
    return path.stat().st_size


def matrices(count, width):
    rng = np.random.default_rng(1)
    scale = np.float32(np.sqrt(12 / width))
    shape = (width, width)
    return [(rng.random(shape, np.float32) - 0.5) * scale for _ in range(count)]


def save_layers(path, weights, form="Gemm", repeats=1):
    """Takes [rows, width], and multiplies by the transpose of each weight in turn."""
    width = len(weights[0])
    stored = {
        "Gemm": lambda w: w,
        "MatMul": lambda w: w.T,
        "Conv": lambda w: w[..., None],
        "float16": lambda w: w.astype(np.float16),
    }[form]
    tensors = [
        numpy_helper.from_array(stored(w), f"w{i}") for i, w in enumerate(weights)
    ]
    count = len(weights) * repeats
    names = ["x", *[f"h{i}" for i in range(1, count)], "y"]
    nodes = []
    for i in range(count):
        inputs = [names[i], f"w{i % len(weights)}"]
        if form == "float16":
            nodes.append(helper.make_node("Cast", inputs[1:], [f"wide{i}"], to=1))
            inputs[1] = f"wide{i}"
        if form in ("Conv", "MatMul"):
            nodes.append(helper.make_node(form, inputs, [names[i + 1]]))
        else:
            nodes.append(helper.make_node("Gemm", inputs, [names[i + 1]], transB=1))
    shape = ["rows", width, 1] if form == "Conv" else ["rows", width]
    return save(path, nodes, tensors, shape)


def check_layers(client, weights, rows, form="Gemm"):
    want = x = np.random.default_rng(rows).random((rows, len(weights[0])), np.float32)
    for w in weights:
        want = want @ w.T
    y = client.call("m", {"x": x[..., None] if form == "Conv" else x})["y"]
    np.testing.assert_allclose(y.reshape(want.shape), want, atol=1e-3)


def save_sparse_table(folder, name, mebibytes):
    """A lookup in rows of 1 KiB, all zeros but the last, that take no disk."""
    with (folder / f"{name}.data").open("wb") as file:
        file.seek(mebibytes * MIB - 1024)
        file.write(np.ones(256, np.float32).tobytes())
    table = TensorProto(
        name="table",
        data_type=TensorProto.FLOAT,
        dims=[mebibytes * 1024, 256],
        data_location=TensorProto.EXTERNAL,
    )
    table.external_data.add(key="location", value=f"{name}.data")
    nodes = [helper.make_node("Gather", ["table", "x"], ["y"])]
    save(folder / f"{name}.onnx", nodes, [table], ["n"], TensorProto.INT64)


@pytest.fixture
def serve(start_server, tmp_path):
    def start(*flags):
        server = start_server(
            f"--model-repository={tmp_path}", "--allow-model-control", *flags
        )
        return server, Client(server)

    return start


@pytest.mark.parametrize(
    ("form", "count", "width"),
    [("Gemm", 1, 3584), ("MatMul", 12, 1024), ("Conv", 48, 512)],
)
def test_weights_are_held_once(serve, tmp_path, form, count, width):
    server, client = serve()
    idle = server.status("VmRSS")
    weights = matrices(count, width)
    size = save_layers(tmp_path / "m.onnx", weights, form)
    client.load_model("m")
    assert server.status("VmHWM") - idle < 2.25 * size
    (tmp_path / "m.onnx").write_bytes(b"")
    for rows in (1, 7, 70):
        check_layers(client, weights, rows, form)
    assert server.metric("tensord_model_bytes") == pytest.approx(size, rel=0.01)
    wait_for(lambda: server.status("VmRSS") - idle < 1.25 * size, "memory to fall")


def test_layers_that_share_a_weight_share_its_packed_form(serve, tmp_path):
    weights = matrices(1, 1024)
    size = save_layers(tmp_path / "m.onnx", weights, repeats=12)
    server, client = serve()
    check_layers(client, weights * 12, 3)
    assert server.metric("tensord_model_bytes") == pytest.approx(size, rel=0.01)
    assert server.metric("tensord_kernel_runs_total") == 12  # The products alone.


def test_a_packed_weight_comes_back_for_a_plan_that_reads_it_plain(serve, tmp_path):
    [weight] = matrices(1, 256)
    product = "g () => (float[] z) { z = MatMul (x, w) }"
    total = "g () => (float[] z) { z = Add (x, w) }"
    nodes = [
        helper.make_node("Size", ["x"], ["size"]),
        helper.make_node("Constant", [], ["row"], value_int=256),
        helper.make_node("Equal", ["size", "row"], ["one_row"]),
        helper.make_node(
            "If",
            ["one_row"],
            ["y"],
            then_branch=onnx.parser.parse_graph(product),
            else_branch=onnx.parser.parse_graph(total),
        ),
    ]
    save(tmp_path / "m.onnx", nodes, [numpy_helper.from_array(weight, "w")], ["n", 256])
    server, client = serve()
    (tmp_path / "m.onnx").unlink()
    held = server.metric("tensord_model_bytes")
    y = client.call("m", {"x": np.zeros_like(weight)})["y"]
    np.testing.assert_array_equal(y, weight)
    assert server.metric("tensord_model_bytes") == held + weight.nbytes
    check_layers(client, [weight.T], 1)


def test_a_model_is_warm_when_it_is_ready(serve, tmp_path):
    weights = [w.astype(np.float16).astype(np.float32) for w in matrices(3, 256)]
    size = save_layers(tmp_path / "m.onnx", weights, "float16")
    server, client = serve()
    held = server.metric("tensord_model_bytes")
    assert held == pytest.approx(2 * size, rel=0.01)  # As float32, packed.
    check_layers(client, weights, 1)
    assert server.metric("tensord_plan_cache_misses_total") == 0
    check_layers(client, weights, 9)
    assert server.metric("tensord_model_bytes") == held


def test_a_model_that_cannot_fit_says_by_how_much(serve, tmp_path):
    publish(tmp_path / "small", adder(1))
    save_sparse_table(tmp_path, "huge", 8192)
    save_sparse_table(tmp_path, "too_huge", 8193)
    server, client = serve("--memory-limit=1GiB")
    room = server.metric("tensord_model_limit_bytes")
    assert room == 768 * MIB
    state, reason = client.index()["huge"]
    [missing] = re.findall(r"(\d+) more than are free", reason)
    assert state == "UNAVAILABLE" and "--memory-limit" in reason
    assert int(missing) == pytest.approx(8192 * MIB - room, abs=4096)
    assert f"limit of {8 << 30}" in client.index()["too_huge"][1]
    assert amount_of(client, "small") == 1
    assert server.metric("tensord_model_bytes") < 4096
    assert server.status("VmHWM") < 100 * MIB


def test_models_take_from_the_budget_and_give_it_back(serve, tmp_path):
    server, client = serve("--memory-limit=256MiB")
    whole = server.metric("tensord_memory_budget_bytes")
    for name in "ab":
        save_sparse_table(tmp_path, name, 64)
    client.load_model("a")
    budget = server.metric("tensord_memory_budget_bytes")
    assert budget == pytest.approx(whole - 32 * MIB, abs=4096)
    assert refusal(client.load_model, "b").startswith("RESOURCE_EXHAUSTED")
    assert client.call("a", {"x": [0, -1]})["y"].sum(axis=1).tolist() == [0, 256]
    client.unload_model("a")
    server.wait_for_metric("tensord_memory_budget_bytes", whole)
    client.load_model("b")


def test_a_model_needs_room_to_be_packed(serve, tmp_path):
    save_layers(tmp_path / "m.onnx", matrices(1, 1600))  # 10 of the 16 MiB.
    server, client = serve("--memory-limit=164MiB")
    assert "more than are free" in client.index()["m"][1]
    assert server.metric("tensord_model_bytes") == 0


def test_the_work_limit_is_a_flag(serve, tmp_path):
    weights = matrices(4, 256)
    save_layers(tmp_path / "m.onnx", weights)
    _, client = serve("--max-work=1e6")
    check_layers(client, weights, 50)
    error = refusal(client.call, "m", {"x": np.zeros((150, 256), np.float32)})
    assert error.startswith("RESOURCE_EXHAUSTED") and "--max-work" in error
