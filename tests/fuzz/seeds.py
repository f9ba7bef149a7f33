"""Writes valid inputs for a fuzzer to start from: seeds.py TARGET FOLDER."""

import base64
import gzip
import io
import json
import os
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf import json_format
from harness import DATA, EXAMPLES, encoders, hub, trained_tokenizers
from harness.inference import adder, publish
from harness.native import pb, to_numpy
from harness.rest import as_json
from harness.tflite import write_models
from models import test_networks, test_onnx_backend, test_tflite
from test_cases import CASES
from tritonclient.grpc import service_pb2
from tritonclient.utils import np_to_triton_dtype

MODELS = DATA / "models"
RUN, BATCH, EXPLAIN, INFER = (bytes([method, 255]) for method in range(4))


def request():
    for case in CASES:
        message = json_format.ParseDict(case["request"], pb.RunRequest())
        if "error" not in case:
            message.input.data = to_numpy(message.input).tobytes()
            message.input.ClearField("values")
        yield RUN + message.SerializeToString()
        yield BATCH + pb.RunBatchRequest(requests=[message] * 2).SerializeToString()
        message.input.ClearField("data")
        yield EXPLAIN + message.SerializeToString()
    for file in MODELS.glob("*/case_*.npz"):
        message = service_pb2.ModelInferRequest(model_name=file.parent.name)
        for key, x in np.load(file).items():
            if key.startswith("in:"):
                datatype = np_to_triton_dtype(x.dtype)
                message.inputs.add(name=key[3:], datatype=datatype, shape=x.shape)
                message.raw_input_contents.append(x.tobytes())
        yield INFER + message.SerializeToString()


def onnx():
    for file in [*MODELS.glob("*/1/*.onnx"), *EXAMPLES.glob("*/1/*.onnxtxt")]:
        yield file.read_bytes()
    for _, model in test_onnx_backend.TESTS.values():
        yield model.SerializeToString()
    for graph in test_networks.fused_graphs().values():
        yield graph.model().SerializeToString()


def tflite():
    with tempfile.TemporaryDirectory() as folder:
        cases = test_tflite.NAMED.items()
        write_models(Path(folder), {name: case.document() for name, case in cases})
        for file in [*MODELS.glob("*/1/*.tflite"), *Path(folder).iterdir()]:
            yield file.read_bytes()


def npy():
    for dtype in ["?", "u1", ">i2", "<f2", ">f4", "<i8", "V2"]:
        for shape in [(), (0, 3), (2, 3, 4)]:
            for version, order in [((1, 0), "C"), ((2, 0), "F"), ((3, 0), "F")]:
                file = io.BytesIO()
                np.lib.format.write_array(file, np.zeros(shape, dtype, order), version)
                yield file.getvalue()


def image():
    for number, file in enumerate(hub.kinds_of_file(hub.cat((33, 20))).values()):
        yield bytes([number * 7 % 256]) + file


def tokenizer():
    texts = hub.mixtures(40)
    # The smallest table that SentencePiece's trie allows.
    table = base64.b64encode(struct.pack("<I", 1024) + bytes(1024) + b"a\0").decode()
    for number, name in enumerate(trained_tokenizers.RECIPES):
        file = json.loads(trained_tokenizers.train(name, size=120).to_str())
        text = "".join(texts[number::7])[:200]
        yield f"{json.dumps(file)}\0{text}".encode()
        file["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": table}
        yield f"{json.dumps(file)}\0{text}".encode()


def safetensors():
    bert = encoders.Bert(labels=2)
    for dtype in np.float32, np.float16:
        weights = encoders.safetensors(
            {name: dtype(x) for name, x in bert.weights.items()}
        )
        for padding in "", " ":
            yield f"{json.dumps(bert.config)}{padding}\0".encode() + weights


def http():
    """Also writes the models that the requests name."""
    models = Path(os.environ["FUZZ_MODELS"])
    encoders.Bert().write(models / "bert")
    encoders.Bert(labels=1).write(models / "ranker")
    hub.echo_pixels(models / "photo", {"size": 8})
    publish(models / "add", adder(1))

    def post(path, body, headers="Content-Length: LENGTH"):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body

    add, x = "/v2/models/add/infer", as_json("x", np.float32([1, 2]))
    y = {"name": "y", "parameters": {"classification": 1, "binary_data": True}}
    body = json.dumps(
        {"id": "a", "inputs": [x], "outputs": [y], "parameters": {"priority": 1}}
    ).encode()
    yield post(add, body)
    yield post(
        add, b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body), "Transfer-Encoding: chunked"
    )
    yield post(
        add,
        gzip.compress(body),
        "Content-Length: LENGTH\r\nContent-Encoding: gzip\r\n"
        "Accept-Encoding: deflate;q=1",
    )
    text = {"name": "text", "datatype": "BYTES", "shape": [1]}
    for model, tensor, data in [
        ("add", x | {"data": None}, bytes(8)),
        ("bert", text, b"\4\0\0\0cats"),
    ]:
        head = json.dumps(
            {"inputs": [tensor | {"parameters": {"binary_data_size": 8}}]}
        ).encode()
        for start in head, b"":
            headers = "Content-Length: LENGTH\r\n"
            headers += f"Inference-Header-Content-Length: {len(start)}"
            yield post(f"/v2/models/{model}/versions/1/infer", start + data, headers)
    yield post(
        "/v2/models/bert/infer", {"inputs": [text | {"data": [{"b64": "Y2F0"}]}]}
    )
    yield post("/v2/models/photo/infer?top=2", hub.encode(hub.cat((5, 4)), "PNG"))
    yield post(
        "/v1/embeddings",
        {
            "model": "bert",
            "input": ["cat", "é"],
            "dimensions": 2,
            "encoding_format": "base64",
            "truncate": False,
        },
    )
    yield post(
        "/v2/rerank",
        {
            "query": "cat",
            "documents": ["dog", {"text": ""}],
            "top_n": 1,
            "return_documents": True,
            "max_tokens_per_doc": 2,
        },
    )
    yield post("/v2/repository/index", {"ready": True})
    yield post(
        "/v2/systemsharedmemory/region/a/register", {"key": "/a", "byte_size": 1}
    )
    yield b"GET /v2/models/%61dd/config HTTP/1.1\r\n\r\nHEAD /v2 HTTP/1.0\r\n\r\n"


target, corpus = sys.argv[1], Path(sys.argv[2])
corpus.mkdir(parents=True, exist_ok=True)
makers = [request, onnx, tflite, npy, http, image, tokenizer, safetensors]
for index, seed in enumerate({maker.__name__: maker for maker in makers}[target]()):
    (corpus / f"seed-{index}").write_bytes(seed)
