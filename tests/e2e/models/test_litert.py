"""Each TFLite operator against LiteRT's interpreter, on seeded random cases.

LITERT_CASES sets how many are drawn for each operator.
"""

import contextlib
import itertools
import os

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness.inference import Client, assert_close
from harness.random_tflite import MAKERS, RESIZE_MODES, random_case
from harness.tflite import Case, Quantized, write_models

SEEDS = range(int(os.environ.get("LITERT_CASES", 60)))
TABULATED = {"SOFTMAX", "EXP", "LOG", "RSQRT", "LOGISTIC", "TANH", "GELU"}


def interpret(file, feeds):
    """LiteRT's outputs, from its own CPU kernels."""
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(file), experimental_op_resolver_type=kernels)
    for index, array in enumerate(feeds.values()):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in enumerate(feeds.values()):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [
        # It cannot hand over every empty tensor.
        np.empty(y["shape"], y["dtype"])
        if 0 in y["shape"]
        else interpreter.get_tensor(y["index"])
        for y in interpreter.get_output_details()
    ]


def tolerances(case, result):
    """The absolute and the relative one. Ours is the nearer to the real answer."""
    code = case.code
    if not isinstance(result, Quantized):
        scaled = any(isinstance(x, Quantized) for x in case.operands[1:])
        if scaled and result.dtype == np.float32:
            return 0.03, 0  # To multiply by 8-bit weights, it rounds the input.
        if result.dtype.kind != "f" or code == "RANGE":
            return 0, 0
        return (2e-3, 2e-3) if result.dtype == np.float16 else (1e-5, 1e-5)
    dtype = result.array.dtype
    if code == "RESIZE_BILINEAR" and dtype != np.uint8:
        return 0.03 * 256**dtype.itemsize, 0  # Its scales have 10 bits of fraction.
    if code in TABULATED and dtype == np.int16:
        return 128, 0  # It interpolates in a table, with an entry for 128 inputs.
    return 1, 0


@pytest.mark.parametrize("code", MAKERS)
def test_operator(start_server, tmp_path, code):
    cases = {f"seed_{seed}": random_case(code, seed) for seed in SEEDS}
    write_models(tmp_path, {name: case.document() for name, case in cases.items()})
    answers = {}
    for name, case in cases.items():
        with contextlib.suppress(RuntimeError):  # It lacks the type or the rank.
            answers[name] = interpret(tmp_path / f"{name}.tflite", case.feeds())
    assert len(answers) >= len(cases) / 10

    client = Client(start_server(f"--model-repository={tmp_path}"))
    for name, wanted in answers.items():
        case = cases[name]
        try:
            outputs = client.call(name, case.feeds()).values()
            for got, want, result in zip(outputs, wanted, case.results, strict=True):
                assert_close(got, want, *tolerances(case, result))
        except Exception as error:
            raise AssertionError(f"{name}: {case}") from error


# Rows go from the first length to the second, and columns the other way.
LENGTHS = [
    *itertools.combinations_with_replacement(range(1, 31), 2),
    *itertools.product([224, 299, 513], [33, 480, 720, 1080]),
]


@pytest.mark.parametrize(
    "mode", RESIZE_MODES, ids=lambda mode: next(iter(mode), "plain")
)
@pytest.mark.parametrize(
    ("code", "table", "dtype"),
    [
        ("RESIZE_BILINEAR", "Bilinear", np.float32),
        ("RESIZE_NEAREST_NEIGHBOR", "Nearest", np.float32),
        ("RESIZE_NEAREST_NEIGHBOR", "Nearest", np.uint8),
    ],
)
def test_resize_between_any_lengths(start_server, tmp_path, code, table, dtype, mode):
    pixel = np.zeros((1, 1, 1, 1), dtype)
    document = Case(code, [pixel, [1, 1]], [pixel], {table: mode}, fed=2).document()
    document["subgraphs"][0]["tensors"][0]["shape_signature"] = [1, -1, -1, 1]
    write_models(tmp_path, {"resize": document})
    client = Client(start_server(f"--model-repository={tmp_path}"))
    rng = np.random.default_rng(3)
    for n, m in LENGTHS:
        if dtype == np.uint8 and not mode and max(n, m) > 256:
            continue  # LiteRT's 16 bits of fraction drift into the next pixel.
        image = rng.integers(0, 256, (1, n, m, 1)).astype(dtype)
        feeds = {"t0": image, "t1": np.int32([m, n])}
        (want,) = interpret(tmp_path / "resize.tflite", feeds)
        atol = 1e-4 if table == "Bilinear" else 0
        got = client.call("resize", feeds)["t2"]
        np.testing.assert_allclose(got, want, 0, atol, err_msg=f"{n} and {m}")
