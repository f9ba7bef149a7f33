"""Writes valid inputs for a fuzzer to start from: seeds.py TARGET FOLDER."""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf import json_format
from harness import DATA, EXAMPLES
from harness.native import pb, to_numpy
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


target, corpus = sys.argv[1], Path(sys.argv[2])
corpus.mkdir(parents=True, exist_ok=True)
makers = {maker.__name__: maker for maker in (request, onnx, tflite, npy)}
for index, seed in enumerate(makers[target]()):
    (corpus / f"seed-{index}").write_bytes(seed)
