"""The build's check on the direction of dependencies."""

import subprocess

import pytest
from harness import ROOT


@pytest.fixture
def complaint(tmp_path):
    """What the check says of a tree with one file, which has one #include."""

    def check(path, header):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(
            f"#include <array>  // [a; b)\n#include {header}\n"
        )
        command = [ROOT / ".env/build/bin/cmake", f"-DROOT={tmp_path}"]
        command += ["-P", ROOT / "cmake/layers.cmake"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode != 0) == bool(result.stderr)
        return " ".join(result.stderr.split())

    return check


@pytest.mark.parametrize(
    "path, header",
    [
        ("server/frontends/grpc/a.cc", '"base/status.h"'),
        ("server/frontends/grpc/a.cc", "<grpcpp/server.h>"),
        ("server/formats/onnx/a.h", '"server/graph/ir/graph.h"'),
        ("kernels/pad/a.cc", '"kernels/core/kernel.h"'),
    ],
)
def test_a_layer_may_use_those_below_it(complaint, path, header):
    assert complaint(path, header) == ""


@pytest.mark.parametrize(
    "path, header, reason",
    [
        ("base/a.h", '"kernels/core/kernel.h"', "base may not use kernels"),
        ("kernels/pad/a.cc", '"server/graph/a.h"', "may not use server/graph"),
        ("server/graph/a.cc", '"server/formats/a.h"', "may not use server/formats"),
        ("server/runtime/a.h", '"server/serving/a.h"', "may not use server/serving"),
        ("server/serving/a.h", '"server/frontends/a.h"', "may not use server/front"),
        ("server/serving/a.h", "<grpcpp/server.h>", "may not use gRPC"),
        ("server/runtime/a.cc", '"grpc/slice.h"', "may not use gRPC"),
        ("server/telemetry/a.h", "<grpc++/grpc++.h>", "may not use gRPC"),
        ("client/cpp/a.cc", '"kernels/core/kernel.h"', "may not use kernels"),
        ("server/graph/a.cc", '"../frontends/a.h"', "no layer's path"),
        ("server/new/a.cc", "<vector>", "is in no layer"),
    ],
)
def test_any_other_use_is_refused(complaint, path, header, reason):
    text = complaint(path, header)
    assert path in text and reason in text
