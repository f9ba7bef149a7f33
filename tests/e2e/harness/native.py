"""The native API as any client sees it, generated from the published .proto."""

import os
import subprocess
from types import SimpleNamespace

import grpc
import ml_dtypes
import numpy as np
import pytest
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message_factory,
)

from harness import ROOT


def describe(proto):
    """The descriptor of a file under protos/."""
    protoc = os.environ.get("PROTOC", ROOT / ".env/build/bin/protoc")
    command = [protoc, "-I", ROOT / "protos", "-o", "/dev/stdout", proto]
    files = descriptor_pb2.FileDescriptorSet.FromString(
        subprocess.check_output(command)
    )
    return files.file[0]


def messages(proto):
    """The message classes of a file under protos/."""
    pool = descriptor_pool.DescriptorPool()
    file = pool.AddSerializedFile(describe(proto).SerializeToString())
    return SimpleNamespace(
        **{
            name: message_factory.GetMessageClass(message)
            for name, message in file.message_types_by_name.items()
        }
    )


pb = messages("tensord/v1/tensord.proto")
_TYPES = pb.Tensor.DESCRIPTOR.fields_by_name["dtype"].enum_type


def numpy_type(dtype):
    """Takes a DataType's name or number."""
    name = dtype if isinstance(dtype, str) else _TYPES.values_by_number[dtype].name
    return np.dtype(ml_dtypes.bfloat16 if name == "BFLOAT16" else name.lower())


def to_numpy(tensor):
    dtype = numpy_type(tensor.dtype)
    if tensor.values:
        return np.array(tensor.values).astype(dtype).reshape(tensor.shape)
    return np.frombuffer(tensor.data, dtype).reshape(tensor.shape)


def request(x, *steps, **fields):
    """`x` is an array or, like the steps, a dictionary in Protobuf's JSON form."""
    if isinstance(x, dict):
        fields["input"] = x
    message = json_format.ParseDict({"steps": list(steps), **fields}, pb.RunRequest())
    if not isinstance(x, dict):
        message.input.dtype = _TYPES.values_by_name[x.dtype.name.upper()].number
        message.input.shape.extend(x.shape)
        message.input.data = x.tobytes()
    return message


TRANSPOSE = {"transpose": {}}


class Stub:
    def __init__(self, channel):
        def method(kind, name, response):
            return kind(
                f"/tensord.v1.TensorService/{name}",
                lambda m: m if isinstance(m, bytes) else m.SerializeToString(),
                response.FromString,
            )

        self.Run = method(channel.unary_unary, "Run", pb.RunResponse)
        self.RunBatch = method(channel.unary_unary, "RunBatch", pb.RunBatchResponse)
        self.RunStream = method(channel.stream_stream, "RunStream", pb.RunResponse)
        self.Explain = method(channel.unary_unary, "Explain", pb.ExplainResponse)

    def run(self, x, *steps, **options):
        return to_numpy(self.Run(request(x, *steps), **options).output)

    def batch(self, requests):
        return self.RunBatch(pb.RunBatchRequest(requests=requests)).responses

    def check(self, **options):
        """Asserts that a plain request gets its answer."""
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        np.testing.assert_array_equal(self.run(x, TRANSPOSE, **options), x.T)


def failure(call, *args, **options):
    """The status of a call that must fail, as "CODE: message"."""
    with pytest.raises(grpc.RpcError) as caught:
        call(*args, **options)
    return f"{caught.value.code().name}: {caught.value.details()}"
