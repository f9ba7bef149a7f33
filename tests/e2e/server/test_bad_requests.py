"""Requests that must be refused at once, before any large allocation."""

import random

import grpc
import numpy as np
import pytest
from harness.native import TRANSPOSE, failure, request

INVALID, EXHAUSTED = "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"


def zeros(*shape, dtype="FLOAT32", **fields):
    return {"dtype": dtype, "shape": shape, **fields}


ONE = zeros(1, values=[1])
BYTE = {"dtype": "UINT8", "shape": [1], "values": [1]}
LONG_WINDOW = {"kind": "LP", "p": 3, "window": [400, 400]}
CASES = {
    "no input": (request({}, TRANSPOSE), INVALID, "input.dtype"),
    "no steps": (request(ONE), INVALID, "steps"),
    "an empty step": (request(ONE, {}), INVALID, "steps[0]"),
    "too many steps": (request(ONE, *[TRANSPOSE] * 65), EXHAUSTED, "64"),
    "a negative length": (request(zeros(2, -1), TRANSPOSE), INVALID, "-1"),
    "too many axes": (request(zeros(*[1] * 13), TRANSPOSE), EXHAUSTED, "12"),
    "an overflowing size": (
        request(zeros(2**32, 2**32), TRANSPOSE),
        EXHAUSTED,
        "input.shape",
    ),
    "short data": (request(zeros(2, data="AAAA"), TRANSPOSE), INVALID, "3 bytes"),
    "data and values": (
        request({**BYTE, "data": "AA=="}, TRANSPOSE),
        INVALID,
        "values",
    ),
    "an unknown type": (request(zeros(dtype=99), TRANSPOSE), INVALID, "99"),
    "an unknown mode": (request(ONE, {"pad": {"mode": 77}}), INVALID, "77"),
    "an unknown kind": (request(ONE, {"reduce": {"kind": 55}}), INVALID, "55"),
    "a value that does not fit": (
        request({**BYTE, "values": [256]}, TRANSPOSE),
        INVALID,
        "256",
    ),
    "a fill that does not fit": (
        request(BYTE, {"pad": {"value": {"real": 0.5}}}),
        INVALID,
        "0.5",
    ),
    "a scale of 0": (
        request({**BYTE, "quantization": {}}, TRANSPOSE),
        INVALID,
        "scale",
    ),
    "a pad of terabytes": (
        request(ONE, {"pad": {"end": [2**40]}}),
        EXHAUSTED,
        "--max-tensor-size",
    ),
    "a pad that overflows": (
        request(ONE, {"pad": {"begin": [2**63 - 1], "end": [2**63 - 1]}}),
        EXHAUSTED,
        "steps[0].pad",
    ),
    "much from nothing": (
        request(zeros(0, 2**40), {"reduce": {"kind": "SUM", "axes": [0]}}),
        EXHAUSTED,
        "--max-tensor-size",
    ),
    "a pool worth hours": (
        request(np.zeros((1, 1, 800, 800), np.float32), {"pool": LONG_WINDOW}),
        EXHAUSTED,
        "work",
    ),
    "too many values": (
        request(ONE, {"pad": {"end": [65536]}}, return_values=True),
        EXHAUSTED,
        "65536",
    ),
    "a huge id": (request(ONE, TRANSPOSE, id="x" * 2**21), EXHAUSTED, "1048576"),
    "no message at all": (b"\xff" * 20, INVALID, "Protobuf"),
}


@pytest.fixture(scope="module")
def fresh(start_module_server):
    return start_module_server()


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused(fresh, name):
    message, code, cause = CASES[name]
    error = failure(fresh.stub.Run, message, timeout=5)
    assert error.startswith(code) and cause in error, error
    assert fresh.status("VmHWM") < 100 << 20
    fresh.stub.check()


def test_a_batch_has_a_limit(server):
    assert len(server.stub.batch([request(ONE, TRANSPOSE)] * 1024)) == 1024
    error = failure(server.stub.batch, [request(ONE, TRANSPOSE)] * 1025)
    assert error.startswith(EXHAUSTED) and "1024" in error


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_a_message_has_a_limit_however_it_is_packed(start_server, compression):
    server = start_server("--max-tensor-size=1MiB")
    x = np.zeros(200 << 20 if compression else 3 << 20, np.uint8)
    error = failure(server.stub.run, x, TRANSPOSE, compression=compression)
    assert error.startswith(EXHAUSTED)
    assert server.status("VmHWM") < 100 << 20
    server.stub.check()


def test_damaged_encodings_get_a_status(server):
    rng = random.Random(5)
    step = {"pool": {"kind": "MAX", "window": [2], "strides": [2]}}
    whole = request(np.ones((1, 2, 4), np.float32), step, id="a").SerializeToString()
    codes = set()
    for _ in range(1000):
        damaged = bytearray(whole[: rng.choice([None, rng.randrange(1, len(whole))])])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        codes.add(server.stub.Run.future(bytes(damaged)).code().name)
    assert {"OK", INVALID} <= codes <= {"OK", INVALID, EXHAUSTED}


def test_client_errors_cannot_flood_or_forge_the_log(start_server):
    server = start_server()
    before = len(server.log.splitlines())
    call = server.connect().unary_unary("/forged%0Aline/Run")
    for _ in range(300):
        assert failure(call, b"").startswith("UNIMPLEMENTED")
    assert 1 <= len(server.log.splitlines()) - before < 20
