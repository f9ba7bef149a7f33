"""Finding, loading and reloading models."""

import shutil

import numpy as np
import pytest
from harness import DATA, wait_for
from harness.inference import Client, adder, amount_of, publish, refusal
from harness.load import Load

TRITON_CONFIG = """\ufeffname: "add"\r
platform: "onnxruntime_onnx"\r
version_policy: { all {} }\r
input [ { name: "x", data_type: TYPE_FP32, dims: [ 1 ] } ]\r
instance_group [ { count: 2, kind: KIND_GPU } ]\r
dynamic_batching { max_queue_delay_microseconds: 100 }\r
"""


@pytest.fixture
def serve(start_server, tmp_path):
    def start(*flags, path=tmp_path, **options):
        server = start_server(f"--model-repository={path}", *flags, **options)
        return server, Client(server) if options.get("wait", True) else None

    return start


def test_the_highest_version_is_served(serve, tmp_path):
    for version in 2, 10:
        publish(tmp_path / f"add/{version}", adder(version))
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "README.md").touch()
    _, client = serve("--require-models")
    assert amount_of(client, "add") == 10
    assert not client.is_model_ready("add", "2")


def test_a_config_written_for_triton(serve, tmp_path):
    for version in 1, 2:
        publish(tmp_path / f"add/{version}", adder(version))
    (tmp_path / "add/config.pbtxt").write_text(TRITON_CONFIG)
    server, client = serve()
    assert [amount_of(client, "add", model_version=v) for v in ("1", "2", "")] == [
        1,
        2,
        2,
    ]
    assert "[1]" in refusal(client.call, "add", {"x": np.zeros(2, np.float32)})
    warning = server.wait_for_log("ignoring (.*)")[1]
    assert "instance_group" in warning and "dynamic_batching" in warning


@pytest.mark.parametrize("path", ["mounted", "mounted/model.onnxtxt"])
def test_a_lone_model(serve, tmp_path, path):
    publish(tmp_path / "mounted", adder(3))
    assert amount_of(serve("--model-name=mine", path=tmp_path / path)[1], "mine") == 3


def test_a_stray_file_that_hides_models_is_named(start_server, tmp_path):
    publish(tmp_path / "hidden/1", adder(1))
    (tmp_path / "config.pbtxt").touch()
    log = start_server(f"--model-repository={tmp_path}").log
    assert "'config.pbtxt' makes the repository a single model, so 'hidden'" in log


def test_a_tflite_tensor_answers_to_both_its_names(serve):
    _, client = serve(path=DATA / "models/tfl_dynamic_batch_keras")
    case = np.load(DATA / "models/tfl_dynamic_batch_keras/case_0.npz")
    (tensor,) = (key for key in case if key.startswith("in:"))
    (port,) = client.get_model_metadata("tfl_dynamic_batch_keras").inputs
    assert port.name != tensor[3:]
    for name in port.name, tensor[3:]:
        assert client.call("tfl_dynamic_batch_keras", {name: case[tensor]})


def test_a_failed_model_says_why_and_stops_nothing(serve, tmp_path):
    publish(tmp_path / "good/1", adder(1))
    graph = "g (float[2, 2] x) => (float y) { a = Det (x) b = Sinh (a) y = Cosh (b) }"
    publish(tmp_path / "bad/1", graph)
    server, client = serve()
    assert client.is_server_ready() and amount_of(client, "good") == 1
    state, reason = client.index()["bad"]
    assert state == "UNAVAILABLE"
    assert all(name in reason for name in ("Det", "Sinh", "Cosh"))
    assert reason in server.log and reason in refusal(amount_of, client, "bad")
    strict, _ = serve("--require-models", wait=False)
    assert strict.process.wait(20) == 1


def test_a_missing_repository_stops_the_start(serve, tmp_path):
    server, _ = serve(path=tmp_path / "none", wait=False)
    assert server.process.wait(20) == 1
    assert f"{tmp_path}/none" in server.log


def test_loading_and_unloading_by_rpc(serve, tmp_path):
    server, client = serve("--allow-model-control", path=tmp_path)
    series = server.metrics().keys()
    publish(tmp_path / "add/1", adder(1))
    client.load_model("add")
    assert amount_of(client, "add") == 1
    publish(tmp_path / "add/1", adder(2))
    client.load_model("add")
    assert amount_of(client, "add") == 2
    client.unload_model("add")
    wait_for(
        lambda: not any('"add"' in s for s in server.metrics() - series), "series to go"
    )
    assert server.metric("tensord_plan_cache_plans") == 0
    assert "was unloaded" in refusal(amount_of, client, "add")


def test_a_name_cannot_leave_the_repository(serve, tmp_path):
    publish(tmp_path / "inside/add/1", adder(1))
    publish(tmp_path / "outside/1", adder(2))
    _, client = serve("--allow-model-control", path=tmp_path / "inside")
    for name in "../outside", str(tmp_path / "outside"), "add/../../outside", "..":
        assert refusal(client.load_model, name).startswith("NOT_FOUND")


@pytest.mark.parametrize("model", ["tfl_pad", "pad_circular_dynamo", "text"])
def test_no_part_of_a_file_replaces_the_old_version(serve, tmp_path, model):
    folder = tmp_path / "m/1"
    if model == "text":
        publish(folder, adder(1))
    else:
        shutil.copytree(DATA / "models" / model / "1", folder)
    (file,) = folder.iterdir()
    whole = file.read_bytes()
    server, client = serve("--allow-model-control")
    # Text may end in blanks, and a FlatBuffer in padding.
    cuts = range(len(whole.rstrip(b"\n\0")))
    for size in cuts:
        file.write_bytes(whole[:size])
        assert refusal(client.load_model, "m").startswith("INVALID_ARGUMENT"), size
    assert client.is_model_ready("m")
    assert "still serving" in client.index()["m"][1]
    assert server.metric("tensord_model_load_failures_total") == len(cuts)
    file.write_bytes(whole)
    client.load_model("m")
    assert client.index()["m"] == ("READY", "")


def test_polling_follows_the_files(serve, tmp_path):
    _, client = serve("--repository-poll=20ms")
    publish(tmp_path / "add/1", adder(1))
    wait_for(lambda: client.is_model_ready("add"), "the new model")
    publish(tmp_path / "add/2", adder(2))
    wait_for(lambda: amount_of(client, "add") == 2, "the new version")
    shutil.rmtree(tmp_path / "add")
    wait_for(lambda: not client.index(), "the model to go")


def test_reloads_fail_no_call(serve, tmp_path):
    publish(tmp_path / "add/1", adder(1))
    server, client = serve("--allow-model-control")
    load = Load(server.address, "--model=add", "float32[50000]", "--concurrency=4")
    reloads = 0
    while load.running():
        client.load_model("add")
        reloads += 1
    level = load.level()
    assert reloads > 5 and level["succeeded"] == level["requests"]
