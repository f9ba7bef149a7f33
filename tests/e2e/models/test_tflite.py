"""Each TFLite operator against NumPy."""

import math
import re

import numpy as np
import pytest
from harness import docs
from harness.inference import Client, assert_close
from harness.random_tflite import MAKERS
from harness.tflite import SCHEMA, Case, Quantized, stored, write_models

RNG = np.random.default_rng(7)
X, Y = RNG.uniform(-8, 8, (2, 2, 4, 6, 4)).astype(np.float32)
POSITIVE = np.abs(X) + np.float32(0.5)
A, B = RNG.integers(-9, 10, (2, 3, 5), np.int32)
B[B == 0] = 4
P, Q = A > 0, B > 0
BYTES = RNG.integers(-128, 128, (1, 4, 4, 3), np.int8)
REAL = (BYTES + 3.0) * 0.25
SMALL = Quantized(BYTES, 0.25, -3)
NARROW = Quantized(np.int16([1, -5, 100, 0]), 2**-10, 0)
WIDE = Quantized(np.int32([1024, -5120, 102400, 0]), 2**-20, 0)
PADS = [[0, 0], [1, 2], [3, 0], [0, 1]]
WINDOW = {
    "padding": "VALID",
    "stride_w": 3,
    "stride_h": 2,
    "window_w": 3,
    "window_h": 2,
}
CELLS = X.reshape(2, 2, 2, 2, 3, 4)
STRIDES = {"padding": "VALID", "stride_w": 3, "stride_h": 2}
FILTER = Y.reshape(-1, 2, 3, 4)[:3]
SCALES = np.float32([2**-5, 2**-6, 2**-7, 2**-4])
RAMP = np.arange(4, dtype=np.float32).reshape(1, 1, 4, 1)


def quantize(real, scale, zero_point, dtype=np.int8):
    steps = np.trunc(real / scale + np.copysign(0.5, real)) + zero_point
    limits = np.iinfo(dtype)
    return Quantized(
        steps.clip(limits.min, limits.max).astype(dtype), scale, zero_point
    )


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def gelu(x):
    return np.float32([v * math.erfc(-v / 2**0.5) / 2 for v in x.flat]).reshape(x.shape)


def unary(code, function, x=X):
    return Case(code, [x], [function(x)])


def binary(code, function, x=X, y=Y, **options):
    return Case(code, [x, y], [function(x, y)], options, fed=2)


def resize(code, want, **fields):
    table = "Bilinear" if code == "RESIZE_BILINEAR" else "Nearest"
    result = np.float32(want).reshape(1, 1, -1, 1)
    return Case(code, [RAMP, [1, len(want)]], [result], {table: fields})


def strided(want, begin, end, strides, **masks):
    return Case(
        "STRIDED_SLICE", [X, begin, end, strides], [want], {"StridedSlice": masks}
    )


def blocks_to_depth(x):
    return x.reshape(2, 2, 2, 3, 2, 4).swapaxes(2, 3).reshape(2, 2, 3, 16)


BEST = np.argsort(-X, -1)[..., :2].astype(np.int32)
KEEP = {"Reducer": {"keep_dims": True}}
CASES = [
    Case("PAD", [X, PADS], [np.pad(X, PADS)], fed=2),
    Case("PAD", [SMALL, PADS], [quantize(np.pad(REAL, PADS), 0.25, -3)], atol=0),
    Case("PADV2", [X, PADS, np.float32(7)], [np.pad(X, PADS, constant_values=7)]),
    Case(
        "MIRROR_PAD",
        [X, PADS],
        [np.pad(X, PADS, "symmetric")],
        {"MirrorPad": {"mode": "SYMMETRIC"}},
    ),
    Case("TRANSPOSE", [X, [0, -1, 1, 2]], [X.transpose(0, 3, 1, 2)]),
    Case("SUM", [A, [1, -1]], [A.sum(1, np.int32, keepdims=True)], KEEP),
    Case("SUM", [X, np.int32([])], [X], KEEP),
    Case(
        "MEAN",
        [SMALL, [1, 2]],
        [quantize(REAL.mean((1, 2)), 0.125, 5)],
        {"Reducer": {}},
        atol=0,
    ),
    Case("REDUCE_MAX", [X, 2], [X.max(2, keepdims=True)], KEEP),
    Case("REDUCE_MIN", [X, [0]], [X.min(0, keepdims=True)], KEEP),
    Case("REDUCE_PROD", [B, [0]], [B.prod(0, np.int32, keepdims=True)], KEEP),
    Case("REDUCE_ANY", [P, [0]], [P.any(0, keepdims=True)], KEEP),
    Case("REDUCE_ALL", [P, [0]], [P.all(0, keepdims=True)], KEEP),
    Case("ARG_MAX", [X, 1], [X.argmax(1)]),
    Case("ARG_MIN", [X, [-1]], [X.argmin(-1).astype(np.int32)]),
    Case(
        "MAX_POOL_2D",
        [X],
        [CELLS.max((2, 4)).clip(0, 6)],
        {"Pool": {**WINDOW, "fused": "RELU6"}},
    ),
    Case("AVERAGE_POOL_2D", [X], [CELLS.mean((2, 4))], {"Pool": WINDOW}),
    Case("L2_POOL_2D", [X], [np.sqrt((CELLS**2).mean((2, 4)))], {"Pool": WINDOW}),
    Case(
        "L2_NORMALIZATION",
        [X],
        [X / np.linalg.norm(X, axis=-1, keepdims=True)],
        {"L2Norm": {}},
    ),
    resize("RESIZE_BILINEAR", [0, 0.8, 1.6, 2.4, 3]),
    resize("RESIZE_BILINEAR", [0, 0.75, 1.5, 2.25, 3], align_corners=True),
    resize("RESIZE_BILINEAR", [0, 0.7, 1.5, 2.3, 3], half_pixel_centers=True),
    resize("RESIZE_NEAREST_NEIGHBOR", [0, 0, 1, 2, 3]),
    resize("RESIZE_NEAREST_NEIGHBOR", [0, 2, 3], align_corners=True),
    resize("RESIZE_NEAREST_NEIGHBOR", [0, 1, 2, 2, 3], half_pixel_centers=True),
    Case("SOFTMAX", [X], [softmax(X / 2)], {"Softmax": {"beta": 0.5}}),
    Case("LOG_SOFTMAX", [X], [np.log(softmax(X))]),
    Case("TOPK_V2", [X, 2], [np.take_along_axis(X, BEST, -1), BEST]),
    unary("CAST", lambda x: x.astype(np.int32)),
    Case("QUANTIZE", [X], [quantize(X, 0.03125, 100, np.uint8)], atol=0),
    Case("QUANTIZE", [SMALL], [quantize(REAL, 0.25, 125, np.uint8)], atol=0),
    Case("QUANTIZE", [WIDE], [NARROW], atol=0),
    Case("QUANTIZE", [NARROW], [WIDE], atol=0),
    Case("DEQUANTIZE", [SMALL], [np.float32(REAL)]),
    Case("DEQUANTIZE", [np.float16(X)], [np.float32(np.float16(X))]),
    binary("ADD", lambda x, y: (x + y).clip(0), y=Y[0, 0], Add={"fused": "RELU"}),
    Case("ADD", [SMALL, SMALL], [quantize(2 * REAL, 0.5, 9)], {"Add": {}}, atol=0),
    binary("SUB", lambda x, y: (x - y).clip(-1, 1), Sub={"fused": "RELU_N1_TO_1"}),
    binary("MUL", lambda x, y: (x * y).clip(0, 6), A, B, Mul={"fused": "RELU6"}),
    binary("DIV", lambda x, y: (x / y).clip(0), Div={"fused": "RELU"}),
    Case("ADD_N", [A, B, A], [A + B + A], fed=3),
    binary("FLOOR_DIV", np.floor_divide, A, B),
    binary("FLOOR_MOD", np.mod, A, B),
    binary("POW", np.power, POSITIVE),
    binary("MINIMUM", np.minimum),
    binary("MAXIMUM", np.maximum),
    binary("SQUARED_DIFFERENCE", lambda x, y: (x - y) ** 2),
    unary("SQUARE", np.square),
    unary("NEG", np.negative),
    unary("ABS", np.abs),
    unary("SIGN", np.sign),
    unary("SQRT", np.sqrt, POSITIVE),
    unary("RSQRT", lambda x: 1 / np.sqrt(x), POSITIVE),
    unary("EXP", np.exp),
    unary("LOG", np.log, POSITIVE),
    unary("LOGISTIC", lambda x: 1 / (1 + np.exp(-x))),
    unary("FLOOR", np.floor),
    unary("CEIL", np.ceil),
    unary("ROUND", np.round, np.float32(A / 2)),
    unary("RELU", lambda x: x.clip(0)),
    unary("RELU6", lambda x: x.clip(0, 6)),
    unary("RELU_N1_TO_1", lambda x: x.clip(-1, 1)),
    unary("RELU_0_TO_1", lambda x: x.clip(0, 1)),
    unary("SIN", np.sin),
    unary("COS", np.cos),
    unary("TANH", np.tanh),
    binary("ADD", lambda x, y: np.tanh(x + y), Add={"fused": "TANH"}),
    Case("TANH", [SMALL], [quantize(np.tanh(REAL), 1 / 128, 0)]),
    unary("ELU", lambda x: np.where(x < 0, np.expm1(x), x)),
    unary("GELU", gelu),
    unary("HARD_SWISH", lambda x: x * (x + 3).clip(0, 6) / 6),
    Case("LEAKY_RELU", [X], [np.maximum(X, X / 4)], {"LeakyRelu": {"alpha": 0.25}}),
    binary("PRELU", lambda x, y: np.where(x < 0, x * y, x), X, Y[0, 0, 0]),
    binary("EQUAL", np.equal, A, abs(A)),
    binary("NOT_EQUAL", np.not_equal, A, abs(A)),
    binary("LESS", np.less, A, A[::-1]),
    Case("LESS", [SMALL, Quantized(BYTES, 0.5, 0)], [BYTES * 0.5 > REAL]),
    binary("LESS_EQUAL", np.less_equal, A, A[::-1]),
    binary("GREATER", np.greater, A, A[::-1]),
    binary("GREATER_EQUAL", np.greater_equal, A, A[::-1]),
    binary("LOGICAL_AND", np.logical_and, P, Q),
    binary("LOGICAL_OR", np.logical_or, P, Q),
    unary("LOGICAL_NOT", np.logical_not, P),
    Case("SELECT", [np.array([True, False]), X, Y], [np.stack([X[0], Y[1]])]),
    Case("SELECT_V2", [P[0], A, B], [np.where(P[0], A, B)]),
    Case("SHAPE", [X], [list(X.shape)]),
    Case("RANK", [X], [4]),
    Case("RESHAPE", [X, [-1, 8]], [X.reshape(-1, 8)]),
    Case("RESHAPE", [X], [X.reshape(8, -1)], {"Reshape": {"new_shape": [8, -1]}}),
    Case("RESHAPE", [X[:0], [0, -1]], [X[:0].reshape(0, 96)]),
    Case("SQUEEZE", [RAMP], [RAMP[0, ..., 0]], {"Squeeze": {"axes": [0, -1]}}),
    Case("EXPAND_DIMS", [A, -1], [A[..., None]]),
    Case("BROADCAST_TO", [A, [2, 3, 5]], [np.stack([A, A])]),
    Case("TILE", [A, [2, 3]], [np.tile(A, (2, 3))]),
    Case("REVERSE_V2", [A, [1]], [A[:, ::-1]]),
    Case("FILL", [[2, 3], np.float32(7)], [np.full((2, 3), 7, np.float32)]),
    unary("ZEROS_LIKE", np.zeros_like),
    Case("RANGE", [9, -2, -3], [[9, 6, 3, 0]]),
    Case("RANGE", np.float32([0, 0.1, 0.01]), [np.float32(np.arange(10) / 100)], fed=3),
    binary(
        "CONCATENATION", lambda *x: np.concatenate(x, -2), Concatenation={"axis": -2}
    ),
    binary("PACK", lambda *x: np.stack(x, 1), Pack={"count": 2, "axis": 1}),
    Case("UNPACK", [A], list(A.T), {"Unpack": {"count": 5, "axis": -1}}),
    Case("SPLIT", [2, X], np.split(X, 3, 2), fed=2),
    Case("SPLIT_V", [X, [1, -1, 2], 2], np.split(X, [1, 4], 2)),
    Case("SLICE", [X, [1, 0, 2, 1], [1, -1, 3, -1]], [X[1:, :, 2:5, 1:]]),
    strided(
        X[:, -1, 4::-2],
        [0, -1, 4],
        [0, 0, 0],
        [1, 1, -2],
        begin_mask=1,
        end_mask=5,
        shrink_axis_mask=2,
    ),
    strided(
        X[1, ..., None, 1:3],
        [1, 0, 0, 1],
        [2, 0, 0, 3],
        [1] * 4,
        shrink_axis_mask=1,
        ellipsis_mask=2,
        new_axis_mask=4,
    ),
    strided(X[:1, 1:3], [0, 1], [1, 2], [1, 1], offset=True),
    strided(X[:1, 2:], [0, -2], [1, 2], [1, 1], offset=True),
    strided(X[:1, 0], [0, 3], [1, 4], [1, 1], begin_mask=2, shrink_axis_mask=2),
    Case(
        "GATHER",
        [X, [[3, 0], [1, 1]]],
        [X[:, :, [[3, 0], [1, 1]]]],
        {"Gather": {"axis": 2}},
        fed=2,
    ),
    Case(
        "GATHER",
        [A, [4, 0, 2]],
        [A[range(3), [4, 0, 2]]],
        {"Gather": {"axis": 1, "batch_dims": 1}},
    ),
    Case("GATHER", [A, np.int16([2, 0])], [A[[2, 0]]], fed=2),
    Case("GATHER_ND", [X, [[1, 3], [0, 2]]], [X[[1, 0], [3, 2]]]),
    Case(
        "CONV_2D",
        [X, FILTER, np.float32([1, 2, 3])],
        [np.einsum("nhiwjc,oijc->nhwo", CELLS, FILTER) + np.float32([1, 2, 3])],
        {"Conv": STRIDES},
        atol=1e-4,
    ),
    Case(
        "TRANSPOSE_CONV",
        [[2, 8, 18, 3], FILTER, X],
        [np.einsum("nhwc,oijc->nhiwjo", X, FILTER).reshape(2, 8, 18, 3)],
        {"TransposeConv": STRIDES},
        atol=1e-4,
    ),
    Case(
        "DEPTHWISE_CONV_2D",
        [X, FILTER[:1]],
        [np.einsum("nhiwjc,ijc->nhwc", CELLS, FILTER[0])],
        {"DepthwiseConv": STRIDES},
        atol=1e-4,
    ),
    Case(
        "FULLY_CONNECTED",
        [SMALL, Quantized(BYTES[0, 0], SCALES, 0), [64, 0, -64, 8]],
        [
            quantize(
                ((BYTES + 3.0) @ BYTES[0, 0].T + [64, 0, -64, 8]) * SCALES / 4, 2, 5
            )
        ],
        {"FullyConnected": {"keep_num_dims": True}},
    ),
    Case(  # The input is not rounded.
        "FULLY_CONNECTED",
        [X[0, 0, :, :3], Quantized(BYTES[0, 0], SCALES, 0)],
        [np.float32(X[0, 0, :, :3] @ BYTES[0, 0].T * SCALES)],
        atol=1e-4,
    ),
    Case(
        "BATCH_MATMUL",
        [X, Y],
        [X @ Y.swapaxes(2, 3)],
        {"BatchMatMul": {"adj_y": True}},
        fed=2,
        atol=1e-4,
    ),
    Case(
        "SPACE_TO_DEPTH", [X], [blocks_to_depth(X)], {"SpaceToDepth": {"block_size": 2}}
    ),
    Case(
        "DEPTH_TO_SPACE", [blocks_to_depth(X)], [X], {"DepthToSpace": {"block_size": 2}}
    ),
]
NAMED = {f"{case.code}_{i}": case for i, case in enumerate(CASES)}


@pytest.fixture(scope="module")
def client(start_module_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflite")
    write_models(folder, {name: case.document() for name, case in NAMED.items()})
    return Client(start_module_server(f"--model-repository={folder}"))


@pytest.mark.parametrize("name", NAMED)
def test_operator(client, name):
    case = NAMED[name]
    got = client.call(name, case.feeds()).values()
    for array, want in zip(got, case.results, strict=True):
        assert_close(array, stored(want), case.atol, rtol=2e-5)


def test_the_manual_lists_exactly_the_operators_that_load(start_server, tmp_path):
    codes = re.findall(
        r"\w+", re.search(r"Code : int {(.*?)}", SCHEMA.read_text(), re.S)[1]
    )
    write_models(tmp_path, {code: Case(code, [X], [X]).document() for code in codes})
    index = Client(start_server(f"--model-repository={tmp_path}")).index()
    known = {code for code in codes if "not supported" not in index[code][1]}
    assert known == set().union(*docs.operators("TFLite").values())
    assert known == {case.code for case in CASES}
    assert known == set(MAKERS)
    for code in set(codes) - known - {"CUSTOM"}:
        assert index[code][1].endswith(f"not supported: operator {code}")
