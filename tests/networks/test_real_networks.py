"""Real networks, exported as their users export them, against ONNX Runtime."""

import common
import numpy as np
import onnxruntime
import others
import pytest
from exporting import fill
from harness import ROOT, docs
from harness.inference import Client, assert_close

FOLDER = ROOT / "build/networks"
KINDS = {"common": common.WRITERS, "others": others.WRITERS}
FOLDERS = {name: FOLDER / kind / name for kind in KINDS for name in KINDS[kind]}
MIB = 1 << 20


def exported(name):
    fill(FOLDERS[name].parent, {name: (common.WRITERS | others.WRITERS)[name]})
    return FOLDERS[name]


def serve(start_server, name):
    return start_server(f"--model-repository={exported(name)}", "--require-models")


def cases(name):
    files = sorted(exported(name).glob("case_*.npz"))
    assert files
    return [{key[3:]: case[key] for key in case} for case in map(np.load, files)]


def on_onnx_runtime(name, requests):
    session = onnxruntime.InferenceSession(exported(name) / "1/model.onnx")
    return [session.run(None, feeds)[0] for feeds in requests]


def on_tensord(server, name):
    return [next(iter(Client(server).call(name, x).values())) for x in cases(name)]


@pytest.mark.parametrize("name", [name for name in FOLDERS if "int8" not in name])
def test_float32(start_server, name):
    got = on_tensord(serve(start_server, name), name)
    for y, want in zip(got, on_onnx_runtime(name, cases(name)), strict=True):
        assert_close(y, want, 1e-3 * np.abs(want).max())


@pytest.mark.parametrize("name", [name for name in FOLDERS if "int8" in name])
def test_int8_loses_no_more_than_on_onnx_runtime(start_server, name):
    def loss(answers):
        errors = [(y - z).ravel() for y, z in zip(answers, real, strict=True)]
        return np.linalg.norm(np.concatenate(errors))

    real = on_onnx_runtime(name.removesuffix("_int8"), cases(name))
    ours = loss(on_tensord(serve(start_server, name), name))
    assert ours < 1.1 * loss(on_onnx_runtime(name, cases(name)))


@pytest.mark.parametrize("name", ["vit_base", "distilbert_sst2"])
def test_a_model_takes_little_more_than_its_file(start_server, name):
    empty = start_server().status("VmRSS")
    server = serve(start_server, name)
    size = sum(file.stat().st_size for file in exported(name).glob("1/*"))
    assert server.status("VmRSS") - empty < 1.25 * size
    assert server.status("VmHWM") - empty < 2.25 * size


def test_memory_is_flat_over_500_lengths(start_server):
    server = serve(start_server, "minilm")
    client = Client(server)

    def memory_after(lengths):
        for length in lengths:
            ones = np.ones((1, length), np.int64)
            client.call("minilm", dict.fromkeys(common.PORTS, ones))
        return server.status("VmRSS")

    lengths = np.random.default_rng(0).permutation(500) + 1
    early = memory_after([501, *lengths[:100]])
    assert memory_after(lengths[100:]) < early + 12 * MIB
    assert server.metric("tensord_plan_cache_bytes") < 10 * MIB


def test_the_way_from_pytorch_in_the_manual(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exporting, calling = docs.blocks("docs/pytorch.md", "python")
    exec(exporting, names := {})
    server = start_server("--model-repository=models", "--require-models")
    assert "assert" in calling
    exec(calling.replace("127.0.0.1:8001", server.address), names)
