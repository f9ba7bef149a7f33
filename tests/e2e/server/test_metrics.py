"""What /metrics says."""

import re

import numpy as np
import pytest
from harness import EXAMPLES, docs
from harness.inference import Client, refusal
from harness.native import TRANSPOSE, failure

X = np.ones((1, 2, 3, 4), np.float32)


@pytest.fixture(scope="module")
def used(start_module_server):
    server = start_module_server(f"--model-repository={EXAMPLES}")
    server.stub.run(X, TRANSPOSE)
    server.stub.run(X, TRANSPOSE)
    server.stub.run(X, TRANSPOSE, {"reduce": {"kind": "MAX"}})
    failure(server.stub.run, X, {"pad": {"axes": [9]}})
    Client(server).call("segmentation", {"logits": X})
    return server


def test_requests_are_counted_by_operation_and_code(used):
    for api, operation, code, count in [
        ("native", "transpose", "OK", 2),
        ("native", "chain", "OK", 1),
        ("native", "pad", "INVALID_ARGUMENT", 1),
        ("inference", "segmentation", "OK", 1),
    ]:
        labels = {"api": api, "operation": operation, "code": code}
        assert used.metric("tensord_requests_total", **labels) == count
    assert used.metric("tensord_compute_duration_seconds_count") == 4
    assert used.metric("tensord_plan_cache_hits_total") == 1


def test_the_manual_has_every_metric(used):
    exported = set(re.findall(r"# TYPE (\w+)", used.get("/metrics")[1]))
    table = docs.section("docs/operations.md", "Metrics")
    assert set(re.findall(r"`((?:tensord|process)_\w+)", table)) == exported


def test_no_label_holds_a_clients_text(used):
    client = Client(used)
    refusal(client.call, "unheard", {"x": X})
    series = used.metrics().keys()
    for i in range(10_000):
        refusal(client.call, f"unheard{i}", {"x": X})
    assert used.metrics().keys() == series
    assert not any("unheard" in name for name in series)
