"""ONNX's 8-bit operators: exact sums, whole networks, and com.microsoft's forms."""

import itertools

import numpy as np
import onnx
import pytest
from harness.inference import Client, assert_close
from harness.quantized import NETWORKS, Graph
from onnx.reference import ReferenceEvaluator


def serve(start_server, folder, models, *flags, **options):
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    return start_server(f"--model-repository={folder}", *flags, **options)


def answer(client, name, graph):
    (y,) = client.call(name, graph.feeds).values()
    return y


def draw_bytes(rng, shape):
    """Of either type: narrow, bell-shaped, flat or extreme, around any zero point."""
    dtype = rng.choice([np.int8, np.uint8])
    steps = [
        rng.integers(-64, 65, shape),
        rng.normal(0, 33, shape),
        rng.integers(-128, 128, shape),
        rng.choice([-128, 127, 127], shape),
    ][rng.integers(4)]
    return dtype(np.clip(steps, -128, 127) + 128 + np.iinfo(dtype).min)


def draw_operand(g, shape, fed, axis=None):
    """A node's operand and its zero point, and the difference of the two."""
    x = draw_bytes(g.rng, shape)
    limits = np.iinfo(x.dtype)
    count = () if axis is None or g.rng.integers(2) else shape[axis]
    zero_point = g.rng.integers(limits.min, limits.max + 1, count)
    if g.rng.integers(2):
        zero_point = np.full(count, limits.min + 128)
    centered = np.moveaxis(np.moveaxis(x, axis or 0, -1) - zero_point, -1, axis or 0)
    zero_point = zero_point.astype(x.dtype)
    if g.rng.integers(3) == 0:
        zero_point = g.feed(zero_point)
    return g.feed(x) if fed else x, zero_point, centered


def integer_matmul(g):
    rows, depth, columns = g.rng.integers(1, [90, 1200, 150])
    batch = [[], [], [], [2]][g.rng.integers(4)]
    per_row = 0 if g.rng.integers(5) == 0 and not batch else None
    a, a_zero, left = draw_operand(g, [*batch, rows, depth], True, per_row)
    shape = [*batch * g.rng.integers(2), depth, columns]
    b, b_zero, right = draw_operand(g, shape, g.rng.integers(5) == 0, -1)
    g.add("MatMulInteger", a, b, a_zero, b_zero)
    return left @ right


def integer_conv(g):
    axes = g.rng.choice([1, 2, 2, 2, 3])
    groups, depth, each = [(1, 70, 90), (3, 20, 20), (40, 2, 3)][g.rng.integers(3)]
    depth, each = g.rng.integers(1, [depth, each])
    window, strides, dilations = g.rng.integers(1, [[4], [3], [3]], (3, axes))
    pads = g.rng.integers(0, 3, (2, axes))
    lengths = (window - 1) * dilations + g.rng.integers(1, 24 // axes, axes)
    x, x_zero, image = draw_operand(g, [2, groups * depth, *lengths], True)
    w, w_zero, taps = draw_operand(g, [groups * each, depth, *window], False, 0)
    lists = {"strides": strides, "dilations": dilations, "pads": pads.ravel()}
    lists = {name: values.tolist() for name, values in lists.items()}
    g.add("ConvInteger", x, w, x_zero, w_zero, group=groups, **lists)

    image = np.pad(image, [(0, 0), (0, 0), *pads.T])
    image = image.reshape(2, groups, depth, *image.shape[2:])
    taps = taps.reshape(groups, each, depth, *window)
    spans = image.shape[3:] - (window - 1) * dilations
    sums = 0
    for tap in itertools.product(*map(range, window)):
        cells = map(slice, tap * dilations, tap * dilations + spans, strides)
        sums += np.einsum("ngc...,gfc->ngf...", image[(..., *cells)], taps[(..., *tap)])
    return sums.reshape(2, groups * each, *sums.shape[3:])


@pytest.mark.parametrize("isa", ["ALL", "SSE41"])
@pytest.mark.parametrize("make", [integer_matmul, integer_conv])
def test_sums_are_exact(start_server, tmp_path, make, isa):
    graphs = {f"seed_{seed}": Graph(seed) for seed in range(60)}
    wanted = {name: np.int32(make(graph)) for name, graph in graphs.items()}
    models = {name: graph.model("int32") for name, graph in graphs.items()}
    env = {"ONEDNN_MAX_CPU_ISA": isa}
    client = Client(serve(start_server, tmp_path, models, env=env))
    for name, graph in graphs.items():
        np.testing.assert_array_equal(answer(client, name, graph), wanted[name], name)


@pytest.mark.parametrize("name", NETWORKS)
def test_network(start_server, tmp_path, name):
    graph = NETWORKS[name]
    (want,) = ReferenceEvaluator(model := graph.model()).run(None, graph.feeds)
    server = serve(start_server, tmp_path, {name: model})
    error = np.abs(answer(Client(server), name, graph) - want)
    # A few values round the other way. Sums that saturate do far more harm.
    assert error.max() < 0.02 * np.abs(want).max()
    assert error.mean() < 0.005 * np.abs(want).mean()


RNG = np.random.default_rng(5)
P, Q = RNG.integers(0, 256, (2, 2, 4, 6, 6), np.uint8)
OF_P, OF_Q = (np.float32(0.03), np.uint8(120)), (np.float32(0.02), np.uint8(7))
OF_Y = np.float32(0.05), np.uint8(100)
X, Y = (P - 120.0) * OF_P[0], (Q - 7.0) * OF_Q[0]
MATRIX = RNG.integers(-128, 128, (6, 5), np.int8)
OF_MATRIX = np.float32(RNG.uniform(0.001, 0.003, 5)), np.int8([0, 3, -2, 0, 1])
REAL_MATRIX = (MATRIX - np.float64(OF_MATRIX[1])) * OF_MATRIX[0]
BIAS = np.int32([900, -4000, 0, 77, 5000])
SOFT = np.exp(X)
GEMM = 2 * (X[0, 0].T @ REAL_MATRIX + BIAS * OF_P[0] * OF_MATRIX[0])
GEMM_INPUTS = [P[0, 0], *OF_P, MATRIX.T, *OF_MATRIX, BIAS]
GEMM_ATTRIBUTES = {"alpha": 2.0, "transA": 1, "transB": 1}
SPANNING = np.float32(X)
SPANNING.flat[:2] = -120 * OF_P[0], 135 * OF_P[0]  # So it is quantized as P is.

# The operator, its inputs and attributes, and its result as real numbers.
MICROSOFT = [
    ("QuantizeLinear", [np.float32(X), *OF_Y], {}, X),
    ("QLinearAdd", [P, *OF_P, Q[0], *OF_Q, *OF_Y], {}, X + Y[0]),
    ("QLinearMul", [P, *OF_P, Q, OF_Q[0], "", *OF_Y], {}, X * Q * OF_Q[0]),
    ("QLinearWhere", [P > Q, P, *OF_P, Q, *OF_Q, *OF_Y], {}, np.where(P > Q, X, Y)),
    ("QLinearSigmoid", [P, *OF_P, *OF_Y], {}, SOFT / (1 + SOFT)),
    ("QLinearLeakyRelu", [P, *OF_P, *OF_Y], {"alpha": 0.3}, np.maximum(X, 0.3 * X)),
    (
        "QLinearConcat",
        [*OF_Y, P, *OF_P, Q, *OF_Q],
        {"axis": 1},
        np.concatenate([X, Y], 1),
    ),
    *[
        (
            "QLinearSoftmax",
            [P, *OF_P, *OF_Y],
            {"axis": 2, "opset": opset},
            SOFT / SOFT.sum(axes, keepdims=True),
        )
        for opset, axes in [(11, (2, 3)), (13, 2)]
    ],
    *[
        (
            "QLinearAveragePool",
            [P, *OF_P, *OF_Y],
            {"kernel_shape": [2, 3], "strides": [2, 3], "channels_last": last},
            X.reshape(cells).mean((3 - last, 5 - last)),
        )
        for last, cells in enumerate([(2, 4, 3, 2, 2, 3), (2, 2, 2, 2, 3, 6)])
    ],
    *[
        (
            "QLinearGlobalAveragePool",
            [P, *OF_P, *OF_Y],
            {"channels_last": last},
            X.mean((2 - last, 3 - last), keepdims=True),
        )
        for last in (0, 1)
    ],
    ("QGemm", [*GEMM_INPUTS, *OF_Y], GEMM_ATTRIBUTES, GEMM),
]
# These give floats.
MICROSOFT_REAL = [
    ("DequantizeLinear", [P, *OF_P], {}, X),
    ("QGemm", GEMM_INPUTS, GEMM_ATTRIBUTES, GEMM),
    (
        "DynamicQuantizeMatMul",
        [SPANNING, MATRIX, *OF_MATRIX, np.float32(BIAS / 999)],
        {},
        SPANNING @ REAL_MATRIX + BIAS / 999,
    ),
    (
        "MatMulIntegerToFloat",
        [P, MATRIX, OF_P[0], OF_MATRIX[0], OF_P[1], OF_MATRIX[1]],
        {},
        X @ REAL_MATRIX,
    ),
]


@pytest.mark.parametrize(
    ("cases", "dtype"), [(MICROSOFT, "uint8"), (MICROSOFT_REAL, "float32")]
)
def test_microsoft_operators(start_server, tmp_path, cases, dtype):
    graphs = {f"{case[0]}_{i}": Graph() for i, case in enumerate(cases)}
    for g, (operator, inputs, attributes, _) in zip(
        graphs.values(), cases, strict=True
    ):
        g.add(f"com.microsoft.{operator}", g.feed(inputs[0]), *inputs[1:], **attributes)
    models = {name: graph.model(dtype) for name, graph in graphs.items()}
    client = Client(serve(start_server, tmp_path, models))
    for (name, graph), (*_, want) in zip(graphs.items(), cases, strict=True):
        got = answer(client, name, graph)
        if dtype == "float32":
            assert_close(got, np.float32(want), 1e-5, 1e-5)
        else:
            steps = np.clip(want / OF_Y[0] + OF_Y[1], 0, 255)
            np.testing.assert_allclose(got, steps, 0, 0.501, err_msg=name)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([np.int32(MATRIX)], "b: INT32 is not UINT8 or INT8"),
        ([MATRIX, np.int8(0)], "a_zero_point: INT8 is not its tensor's UINT8"),
        ([MATRIX, "", np.int8([1, 2])], "b_zero_point: has 2 entries but needs 5"),
        ([MATRIX, "", MATRIX], "b_zero_point: its shape [6, 5] does not suit"),
    ],
)
def test_bad_operands_fail_to_load(start_server, tmp_path, inputs, cause):
    g = Graph()
    g.add("MatMulInteger", g.feed(P), *inputs)
    client = Client(serve(start_server, tmp_path, {"m": g.model("int32")}))
    assert cause in client.index()["m"][1]
