"""The message classes.

They are made from descriptors, in a pool of their own. Generated code would tie
the package to one Protobuf version, and clash with tritonclient's names.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_pool = descriptor_pool.DescriptorPool()
_encoded = (resources.files("tensord") / "protos.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_encoded).file:
    _pool.Add(_file)


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(name))


DataType = _pool.FindEnumTypeByName("tensord.v1.DataType")
Tensor = _message("tensord.v1.Tensor")
RunRequest = _message("tensord.v1.RunRequest")
RunResponse = _message("tensord.v1.RunResponse")
RunBatchRequest = _message("tensord.v1.RunBatchRequest")
RunBatchResponse = _message("tensord.v1.RunBatchResponse")
ExplainResponse = _message("tensord.v1.ExplainResponse")
ModelInferRequest = _message("inference.ModelInferRequest")
ModelInferResponse = _message("inference.ModelInferResponse")
ServerReadyResponse = _message("inference.ServerReadyResponse")
ModelMetadataRequest = _message("inference.ModelMetadataRequest")
ModelMetadataResponse = _message("inference.ModelMetadataResponse")
RepositoryIndexResponse = _message("inference.RepositoryIndexResponse")
RegisterRequest = _message("inference.SystemSharedMemoryRegisterRequest")
