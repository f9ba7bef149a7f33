"""Model files that must not load, and files that look odd but must."""

import os

import numpy as np
import onnx
import pytest
from harness import DATA
from harness.inference import Client, adder, amount_of, refusal
from harness.tflite import Case, write_models

HEADER = '<ir_version: 9, opset_import: ["": 18]>\n'
ONNX = (DATA / "models/letterbox_ts/1/model.onnx").read_bytes()
TFLITE = (DATA / "models/tfl_pad/1/model.tflite").read_bytes()
X = np.zeros((2, 3), np.float32)


def text(body, ports="(float[n] x) => (float[n] y)"):
    return f"{HEADER}g {ports} {{ {body} }}".encode()


def nested(depth):
    body = "y = Identity (x)"
    for _ in range(depth):
        branch = f"g () => (float[n] y) {{ {body} }}"
        body = f"y = If (x) <then_branch = {branch}, else_branch = e () => (x) {{}}>"
    return text(body)


def external(location, **entries):
    model = onnx.parser.parse_model(text("y = Add (x, w)").decode())
    tensor = model.graph.initializer.add(
        name="w", dims=[1], data_type=1, data_location=1
    )
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return model.SerializeToString()


FILES = {
    "empty.onnx": (b"", "empty"),
    "pointer.onnx": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
        "Git LFS",
    ),
    "cut.onnx": (ONNX[:300], "truncated"),
    "short.tflite": (TFLITE[:200], "truncated"),
    "misnamed.tflite": (ONNX, "not a TFLite model"),
    "syntax.onnxtxt": (text("y = Add (x, "), "line"),
    "cycle.onnxtxt": (text("a = Neg (y) y = Neg (a)"), "'y'"),
    "unread.onnxtxt": (text("y = Neg (w)"), "'w'"),
    "twice.onnxtxt": (text("y = Neg (x) y = Abs (x)"), "'y'"),
    "arity.onnxtxt": (text("y = Add (x)"), "(Add)"),
    "attribute.onnxtxt": (text("y = Neg <fast = 1> (x)"), "fast"),
    "strings.onnxtxt": (
        text("y = Identity (x)", "(string[n] x) => (string[n] y)"),
        "STRING",
    ),
    "deep.onnxtxt": (nested(2000), "limit"),
    "up.onnx": (external("../secret"), "folder"),
    "absolute.onnx": (external("SECRET"), "folder"),
    "linked.onnx": (external("link"), "folder"),
    "past.onnx": (external("data", offset=2, length=4), "data"),
    "pipe.onnx": (external("pipe"), "regular file"),
}


def tflite(edit):
    document = Case("ADD", [X, X], [X]).document()
    edit(document, document["subgraphs"][0])
    return document


DOCUMENTS = {
    "version": (tflite(lambda m, g: m.update(version=2)), "version: 2"),
    "graphless": (tflite(lambda m, g: m.update(subgraphs=[])), "no graph"),
    "opcode": (
        tflite(lambda m, g: g["operators"][0].update(opcode_index=5)),
        "opcode_index: 5",
    ),
    "index": (
        tflite(lambda m, g: g["operators"][0].update(inputs=[0, 9])),
        "inputs: 9",
    ),
    "loop": (
        tflite(lambda m, g: g["operators"][0].update(inputs=[0, 2])),
        "input 1 has no value",
    ),
    "few": (
        tflite(lambda m, g: g["operators"][0].update(inputs=[0])),
        "has 1 but takes 2",
    ),
    "buffer": (tflite(lambda m, g: g["tensors"][1].update(buffer=7)), "buffer: 7"),
    "size": (tflite(lambda m, g: g["tensors"][1].update(shape=[9, 9])), "has 24 bytes"),
    "offset": (
        tflite(lambda m, g: m["buffers"][1].update(offset=2**63, size=2**63)),
        "past the file",
    ),
    "custom": (
        tflite(
            lambda m, g: m.update(
                operator_codes=[{"code": "CUSTOM", "custom_code": "A\nB"}]
            )
        ),
        r"custom operator 'A\nB'",
    ),
}
CAUSES = {name: cause for name, (_, cause) in (FILES | DOCUMENTS).items()}
ODD = {
    "windows": b"\xef\xbb\xbf" + (HEADER + adder(2)).replace("\n", "\r\n").encode(),
    "comments": f"# naïve {{\n{HEADER}{adder(2)}\n# the end".encode(),
}


@pytest.fixture(scope="module")
def client(start_module_server, tmp_path_factory):
    outside = tmp_path_factory.mktemp("bad")
    secret = outside / "secret"
    secret.write_bytes(bytes(4))
    repository = outside / "models"
    repository.mkdir()
    (repository / "link").symlink_to(secret)
    (repository / "data").write_bytes(bytes(4))
    os.mkfifo(repository / "pipe")
    for name, (content, _) in FILES.items():
        (repository / name).write_bytes(content)
    (repository / "absolute.onnx").write_bytes(external(secret))
    for name, content in ODD.items():
        (repository / f"{name}.onnxtxt").write_bytes(content)
    (repository / "picky.onnxtxt").write_bytes(
        text("y = Gather (x, i)", "(float[n] x, int64[m] i) => (float[m] y)")
    )
    write_models(repository, {name: d for name, (d, _) in DOCUMENTS.items()})
    return Client(start_module_server(f"--model-repository={repository}"))


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_is_named(client, name):
    state, reason = client.index()[name.partition(".")[0]]
    assert state == "UNAVAILABLE"
    assert CAUSES[name] in reason and "\n" not in reason, reason


@pytest.mark.parametrize("name", ODD)
def test_text_as_editors_save_it(client, name):
    assert amount_of(client, name) == 2


def test_an_index_out_of_range_fails_only_its_request(client):
    x = np.float32([5, 6, 7])
    error = refusal(client.call, "picky", {"x": x, "i": np.array([0, 3])})
    assert "(Gather): " in error and "3" in error
    assert client.call("picky", {"x": x, "i": np.array([0, -1])})["y"].tolist() == [
        5,
        7,
    ]
