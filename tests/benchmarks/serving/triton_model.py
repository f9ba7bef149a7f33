"""ONNX Runtime in Triton's Python backend, the only one that its wheel carries."""

from pathlib import Path

import triton_python_backend_utils as triton
from ort_session import open_session


class TritonPythonModel:
    def initialize(self, arguments):
        self._session = open_session(Path(__file__).with_name("model.onnx"))

    def execute(self, requests):
        return [self._answer(request) for request in requests]

    def _answer(self, request):
        feeds = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        (result,) = self._session.run(None, feeds)
        return triton.InferenceResponse([triton.Tensor("y", result)])
