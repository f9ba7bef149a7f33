"""Python's grpcio around ONNX Runtime: python_server.py ADDRESS MODEL_FILE.

It serves one float32 model, checks nothing, and copies no more than it must.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
from ort_session import open_session
from tritonclient.grpc import service_pb2, service_pb2_grpc


class Service(service_pb2_grpc.GRPCInferenceServiceServicer):
    def __init__(self, model: Path) -> None:
        self._session = open_session(model)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def ModelMetadata(self, request, context):
        response = service_pb2.ModelMetadataResponse(name=request.name)
        for port in self._session.get_inputs():
            response.inputs.add(name=port.name, datatype="FP32")
        return response

    def ModelInfer(self, request, context):
        feeds = {
            tensor.name: np.frombuffer(raw, np.float32).reshape(tensor.shape)
            for tensor, raw in zip(
                request.inputs, request.raw_input_contents, strict=True
            )
        }
        results = self._session.run(self._outputs, feeds)
        response = service_pb2.ModelInferResponse(model_name=request.model_name)
        for name, result in zip(self._outputs, results, strict=True):
            response.outputs.add(name=name, datatype="FP32", shape=result.shape)
            response.raw_output_contents.append(result.tobytes())
        return response


def main(address: str, model: str) -> None:
    server = grpc.server(
        ThreadPoolExecutor(len(os.sched_getaffinity(0))),
        options=[("grpc.max_receive_message_length", -1)],
    )
    service = Service(Path(model))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(service, server)
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
