"""The requests with known answers, in every type and with every kind of kernel."""

import json

import numpy as np
import pytest
from google.protobuf import json_format
from harness import DATA, ROOT
from harness.native import failure, numpy_type, pb, to_numpy


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


CASES = [
    case
    for path in sorted((DATA / "cases").glob("*.jsonl"))
    for case in read_lines(path)
]


@pytest.fixture(scope="module", params=["auto", "onednn", "simd", "reference"])
def stub(request, start_module_server):
    return start_module_server(f"--kernels={request.param}").stub


def cast(tensor, dtype):
    data = to_numpy(tensor).astype(numpy_type(dtype)).tobytes()
    tensor.ClearField("values")
    tensor.data = data
    tensor.dtype = dtype


def test_all_cases_are_there():
    assert len(CASES) == 117


@pytest.mark.parametrize(
    ("case", "dtype"),
    [
        pytest.param(case, dtype, id=f"{case['name']}-{dtype or 'own'}")
        for case in CASES
        for dtype in [None, *case.get("also_as", [])]
    ],
)
def test_case(stub, case, dtype):
    request = json_format.ParseDict(case["request"], pb.RunRequest())
    if dtype:
        cast(request.input, dtype)
    if "error" in case:
        assert failure(stub.Run, request).startswith(f"{case['error']}: ")
        return

    expected = json_format.ParseDict(case["expect"], pb.Tensor())
    if dtype:
        cast(expected, dtype)
    output = stub.Run(request).output
    if "quantization" in case["expect"]:
        assert output.quantization == expected.quantization
    got, want = to_numpy(output), to_numpy(expected)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    tolerance = {name: case.get(name, 0) for name in ("atol", "rtol")}
    if want.dtype.kind in "biu" and not any(tolerance.values()):
        np.testing.assert_array_equal(got, want)
    else:
        np.testing.assert_allclose(got.astype(float), want.astype(float), **tolerance)


def test_common_work_never_runs_on_a_reference_loop(server):
    workloads = read_lines(ROOT / "tests/benchmarks/workloads.jsonl")
    assert len(workloads) == 26
    on_onednn, has_avx512 = set(), False
    for workload in workloads:
        request = json_format.ParseDict(workload["request"], pb.RunRequest())
        stages = server.stub.Explain(request).stages
        assert stages
        for stage in stages:
            kind, *details = stage.implementation.split(":")
            assert kind in ("onednn", "simd"), workload["name"]
            assert not any(word.startswith("ref") for word in details), workload["name"]
            has_avx512 |= "avx512" in stage.implementation
            if kind == "onednn" and len(request.steps) == 1:
                on_onednn.add(request.steps[0].WhichOneof("op"))
    # Its pads and means are slower than other libraries', as are its transposes
    # without AVX-512.
    assert on_onednn - {"transpose"} == {"pool"}
    assert ("transpose" in on_onednn) == has_avx512
