"""Small networks and fused operators, against ONNX Runtime and NumPy."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from harness import BIN, quantized
from harness.inference import Client, assert_close, refusal
from harness.networks import NETWORKS, Network, on_onnx_runtime

ALL = NETWORKS | quantized.NETWORKS


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    for name, graph in ALL.items():
        onnx.save(graph.model(), folder / f"{name}.onnx")
    return f"--model-repository={folder}"


@pytest.fixture(scope="module")
def server(start_module_server, repository):
    return start_module_server(repository, "--threads=3", "--require-models")


def answer(server, name, graph):
    (y,) = Client(server).call(name, graph.feeds).values()
    return y


@pytest.mark.parametrize("name", NETWORKS)
def test_it_agrees_with_onnx_runtime(server, name):
    graph = NETWORKS[name]
    (want,) = on_onnx_runtime(graph.model(), graph.feeds)
    assert want.size > 9
    assert_close(answer(server, name, graph), want, 2e-5 * np.abs(want).max())


def test_threads_change_no_bit(server, start_server, repository):
    alone = start_server(repository, "--threads=1")
    for name, graph in ALL.items():
        assert_close(answer(server, name, graph), answer(alone, name, graph))


@pytest.mark.parametrize("name", sorted(ALL.keys() - {"detector"}))
def test_no_stage_is_a_reference_loop(server, tmp_path, name):
    command = [BIN / "tensorctl", "explain", f"--server={server.address}"]
    command += [f"--model={name}"]
    for port, array in ALL[name].feeds.items():
        np.save(file := tmp_path / f"{port}.npy", array)
        command.append(f"{port}={file}")
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert ":matmul" in table
    assert ":ref" not in table and "reference:" not in table


def serve_one(start_server, folder, graph):
    onnx.save(graph.model(), folder / "m.onnx")
    return start_server(f"--model-repository={folder}")


EQUATIONS = [
    "bhqd,bhkd->bhqk",
    "bqhd,bkhd->bhqk",
    "...ij,...jk",
    "ab,bc,cd->da",
    "btd,bt->bd",
    "i,j->ij",
    "abc->b",
    "ab,ab->",
    "iij,jk->ik",
    "abc,d->ca",
]


def test_einsum(start_server, tmp_path):
    graphs, wanted = {}, {}
    for number, equation in enumerate(EQUATIONS):
        g = graphs[f"m{number}"] = Network(number)
        terms = equation.replace("...", "xy").split("->")[0].split(",")
        arrays = [g.normal(*[2 + ord(axis) % 5 for axis in term]) for term in terms]
        g.add("Einsum", *map(g.feed, arrays), equation=equation)
        onnx.save(g.model(), tmp_path / f"m{number}.onnx")
        wanted[f"m{number}"] = np.asarray(np.einsum(equation, *arrays))
    server = start_server(f"--model-repository={tmp_path}")
    for name, graph in graphs.items():
        assert_close(answer(server, name, graph), wanted[name], 1e-4)


def fused_operators(g):
    """For each, its inputs after the first, and its attributes."""
    x, row = g.normal(2, 7, 24), lambda n=24: g.normal(n)
    flags = np.int32(np.arange(7) < np.c_[[7, 3]])
    w, heads = g.normal(24, 72, scale=0.2), {"num_heads": 3}
    steps, scale = g.steps((24, 72), 1)
    tables = g.normal(9, 24), g.normal(7, 24), g.normal(2, 24)
    return [
        ("Gelu", [x], {}),
        ("BiasGelu", [x, row()], {}),
        ("FastGelu", [x, row()], {}),
        ("QuickGelu", [x], {}),
        ("SkipLayerNormalization", [x, x[::-1], row(), row(), row()], {}),
        ("SkipSimplifiedLayerNormalization", [x, x[::-1], row()], {}),
        ("EmbedLayerNormalization", [flags * 8, flags, *tables, row(), row()], {}),
        ("Attention", [x, w, row(72), flags], heads),
        ("Attention", [x, w, row(72), np.int32([7, 3])], heads),
        ("Attention", [x, w, row(72)], heads | {"unidirectional": 1}),
        ("Attention", [x, w, row(72), "", "", g.normal(1, 3, 7, 7)], heads),
        ("MultiHeadAttention", [x, x[::-1], -x, row(72), flags], heads),
        (
            "QAttention",
            [np.uint8(x * 9 + 64), steps // 2, row(72), np.float32(0.1), scale]
            + [flags, np.uint8(64)],
            heads,
        ),
        ("FusedMatMul", [x, w.T], {"alpha": 0.5, "transB": 1}),
        ("FusedGemm", [x[0], w, row(72)], {"activation": "Relu"}),
    ]


def fused_graphs():
    graphs = {}
    for operator, inputs, attributes in fused_operators(Network()):
        g = graphs[f"{operator}_{len(graphs)}"] = Network()
        attributes = attributes | {"outputs": 1 + operator.startswith("Embed")}
        g.add(f"com.microsoft.{operator}", g.feed(inputs[0]), *inputs[1:], **attributes)
    return graphs


def test_fused_operators_agree_with_onnx_runtime(start_server, tmp_path):
    graphs = fused_graphs()
    for name, graph in graphs.items():
        onnx.save(graph.model(), tmp_path / f"{name}.onnx")
    server = start_server(f"--model-repository={tmp_path}")
    for name, graph in graphs.items():
        (want,) = on_onnx_runtime(graph.model(), graph.feeds)
        np.testing.assert_allclose(
            answer(server, name, graph), want, 0, 2e-5, True, name
        )


def test_a_scatter_refuses_an_index_out_of_range(start_server, tmp_path):
    g = Network()
    g.add("ScatterND", g.feed(g.normal(3, 2)), g.feed([[3]]), g.normal(1, 2))
    client = Client(serve_one(start_server, tmp_path, g))
    status = refusal(client.call, "m", g.feeds)
    assert status.startswith("INVALID_ARGUMENT") and "3 is out of range" in status


def test_shapes_may_depend_on_data(start_server, tmp_path):
    g = Network()
    x = g.feed(g.normal(40, 50))
    places = g.add("NonZero", g.add("Greater", x, np.float32(1)))
    g.add("Exp", g.add("GatherND", x, g.add("Transpose", places)))
    client = Client(serve_one(start_server, tmp_path, g))
    for shift in (0, -9, 9, 1, 0):
        values = g.feeds[x] + shift
        (got,) = client.call("m", {x: values}).values()
        assert_close(got, np.exp(values[values > 1]), rtol=1e-6)


def test_merged_requests_keep_their_bits_and_their_faults(start_server, tmp_path):
    g = Network()
    x = g.add("Gather", g.normal(50, 256), port := g.feed([[0]]))
    x, scale, _ = g.add("DynamicQuantizeLinear", g.encoder_layer(x, 256, 4), outputs=3)
    g.encoder_layer(g.add("DequantizeLinear", x, scale), 256, 4)
    model = g.model()
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "tokens"
    onnx.save(model, tmp_path / "m.onnx")
    flags = [f"--model-repository={tmp_path}", "--max-batch-size=8"]
    texts = [g.rng.integers(0, 50, (1, length)) for length in range(1, 8)]
    alone = Client(start_server(*flags, "--threads=1"))
    wanted = [alone.call("m", {port: text}) for text in texts]

    # It holds the requests until all eight have come.
    client = Client(start_server(*flags, "--threads=3", "--max-batch-delay=1m"))
    with ThreadPoolExecutor(8) as pool:
        bad = pool.submit(refusal, client.call, "m", {port: [[50]]})
        got = list(pool.map(lambda text: client.call("m", {port: text}), texts))
    assert "50 is out of range" in bad.result()
    np.testing.assert_equal(got, wanted)
    (statistics,) = client.get_inference_statistics("m").model_stats
    assert (statistics.inference_count, statistics.execution_count) == (7, 1)


def masked_attention(g, spoiled):
    """Two masks and a bias, so that one query is masked twice over."""
    low, keys = np.finfo("f").min, g.normal(2, 8, 5)
    keys[..., 0] += spoiled
    scores = g.add("MatMul", g.feed(g.normal(2, 5, 8)), g.feed(keys))
    scores = g.add("Add", scores, np.triu(np.full((5, 5), low), 1))
    scores = g.add("Where", g.feed(np.arange(5) > 0), scores, low)
    scores = g.add("Where", g.feed(np.arange(5)[:, None] == 2), low, scores)
    g.add("MatMul", g.add("Softmax", scores), g.feed(g.normal(2, 5, 4)))


def near_hard_swish(g, factor):
    x = g.dense(g.feed(g.normal(9, 8) * 3), 8, 8)
    gate = g.add("HardSigmoid", x, alpha=1 / 6)
    g.add("Mul", g.add("Mul", x, np.float32(factor)), gate)


def wrapped_sums(g, to):
    x = g.feed(g.rng.integers(0, 128, (3, 40), np.uint8))
    x = g.add("MatMulInteger", x, g.rng.integers(-64, 64, (40, 40), np.int8))
    g.add("Cast", g.add("Cast", x, to=to), to=onnx.TensorProto.INT32)


@pytest.mark.parametrize(
    ("make", "argument", "dtype"),
    [
        (masked_attention, 0, "float32"),
        (masked_attention, np.nan, "float32"),
        (near_hard_swish, 0, "float32"),
        (near_hard_swish, -1, "float32"),
        (wrapped_sums, onnx.TensorProto.UINT8, "int32"),
        (wrapped_sums, onnx.TensorProto.INT8, "int32"),
    ],
)
def test_fusion_keeps_the_meaning(start_server, tmp_path, make, argument, dtype):
    make(g := Network(), argument)
    onnx.save(model := g.model(dtype), tmp_path / "m.onnx")
    (want,) = on_onnx_runtime(model, g.feeds)
    assert np.isfinite(want).all()
    server = start_server(f"--model-repository={tmp_path}")
    assert_close(answer(server, "m", g), want, 1e-5)
