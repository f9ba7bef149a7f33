"""Graphs as PyTorch and TensorFlow export them, and the examples."""

import json

import numpy as np
import pytest
from harness import DATA, EXAMPLES, docs
from harness.inference import Client, assert_close, publish
from skimage import data, transform

MODELS = json.loads((DATA / "models/index.json").read_text())


@pytest.fixture(scope="module", params=["auto", "reference"])
def exported(request, start_module_server):
    flags = [f"--model-repository={DATA / 'models'}", f"--kernels={request.param}"]
    return Client(start_module_server(*flags))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model["name"])
def test_every_case(exported, model):
    files = sorted((DATA / "models" / model["name"]).glob("case_*.npz"))
    assert files
    for file in files:
        case = np.load(file)
        inputs = {key[3:]: case[key] for key in case if key.startswith("in:")}
        wanted = {key[4:]: case[key] for key in case if key.startswith("out:")}
        got = exported.call(model["name"], inputs, list(wanted))
        for name, want in wanted.items():
            assert_close(got[name], want, model["atol"], model["rtol"])


def test_axes_as_an_attribute_in_opset_9(start_server, tmp_path):
    graph = """g (float[3, 2, 2] x) => (float[3, 1, 2] y) {
      y = ReduceSumSquare <axes = [1]> (x)
    }"""
    publish(tmp_path / "old", graph, opset=9)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    x = np.arange(-6, 6, dtype=np.float32).reshape(3, 2, 2)
    assert_close(client.call("old", {"x": x})["y"], (x * x).sum(1, keepdims=True))


@pytest.fixture(scope="module")
def examples(start_module_server):
    return start_module_server(f"--model-repository={EXAMPLES}", "--require-models")


def test_the_code_in_the_examples_page(examples):
    code = "\n".join(docs.blocks("examples/README.md", "python"))
    assert code.count("assert") == 3
    exec(code.replace("127.0.0.1:8001", examples.address), {})


@pytest.mark.parametrize(
    ("crop", "fitted"),
    [((512, 512), (640, 640)), ((289, 512), (361, 640)), ((500, 3), (640, 4))],
)
def test_letterbox(examples, crop, fitted):
    image = data.astronaut()[: crop[0], : crop[1]]
    pixels = Client(examples).call("letterbox", {"image": image})["pixels"]
    resized = transform.resize(
        image.astype(float), fitted, 1, "edge", anti_aliasing=False
    )
    margins = [((640 - n) // 2, (641 - n) // 2) for n in fitted]
    want = np.pad(resized, [*margins, (0, 0)], constant_values=114)
    mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    levels = (pixels[0].transpose(1, 2, 0) * deviation + mean) * 255
    np.testing.assert_allclose(levels, want, atol=0.51)  # It is resized as bytes.


def test_embedding_pool(examples):
    tokens = np.random.default_rng(1).normal(size=(5, 77, 384)).astype(np.float32)
    lengths = [77, 1, 40, 13, 0]
    mask = (np.arange(77) < np.c_[lengths]).astype(np.int64)
    got = Client(examples).call("embedding_pool", {"tokens": tokens, "mask": mask})
    for row, text, length in zip(got["embedding"], tokens, lengths, strict=True):
        total = text[:length].sum(0, dtype=float)
        np.testing.assert_allclose(row, total / (np.linalg.norm(total) or 1), atol=1e-6)
