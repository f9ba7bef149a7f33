"""The messages of the four steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tensord import _errors, _protos, _tensors, _wire
from tensord._steps import Step
from tensord._tensors import DTYPES, NUMBERS, Quantized

Operand = ArrayLike | Quantized

_INPUT = _protos.RunRequest.DESCRIPTOR.fields_by_name["input"]
_OUTPUT = _protos.RunResponse.DESCRIPTOR.fields_by_name["output"].number
_DATA = _INPUT.message_type.fields_by_name["data"].number
# In bytes. Below it, Protobuf's copies cost less than Python's loops.
_LARGE = 64 << 10


class Stage(NamedTuple):
    """One kernel of a plan, and the type of its result."""

    implementation: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def _header(x: Operand, steps: Sequence[Step]) -> tuple[Any, _tensors.Array]:
    request = _protos.RunRequest()
    if isinstance(x, Quantized):
        request.input.quantization.scale = x.scale
        request.input.quantization.zero_point = x.zero_point
        x = x.values
    array = _tensors.accept(x)
    ndim = array.ndim
    for step in steps:
        if not isinstance(step, Step):
            raise TypeError(f"steps: {step!r} is not a Pad, Reduce, Transpose or Pool")
        ndim = max(step._write(request.steps.add(), ndim), 0)
    request.input.dtype = NUMBERS[array.dtype]
    request.input.shape.extend(array.shape)
    return request, array


def run_request(x: Operand, steps: Sequence[Step], elements: bool = True) -> Any:
    request, array = _header(x, steps)
    if elements:
        request.input.data = array.tobytes()
    return request


def encode_run(x: Operand, steps: Sequence[Step]) -> bytes:
    request, array = _header(x, steps)
    if array.nbytes < _LARGE:
        request.input.data = array.tobytes()
        return bytes(request.SerializeToString())
    header = request.input.SerializeToString()
    request.ClearField("input")
    tensor = [header, *_wire.field(_DATA, [_tensors.elements(array)])]
    return b"".join([request.SerializeToString(), *_wire.field(_INPUT.number, tensor)])


def _output(tensor: Any, data: _wire.Buffer) -> Any:
    array = _tensors.decode(data, DTYPES[tensor.dtype], tensor.shape)
    if not tensor.HasField("quantization"):
        return array
    return Quantized(array, tensor.quantization.scale, tensor.quantization.zero_point)


def run_result(response: Any) -> Any:
    if response.HasField("error"):
        raise _errors.from_proto(response.error)
    return _output(response.output, response.output.data)


def decode_run(reply: bytes) -> Any:
    if len(reply) < _LARGE:
        return run_result(_protos.RunResponse.FromString(reply))
    (tensor,) = _wire.split(reply, _OUTPUT)[1]
    header, (data,) = _wire.split(tensor, _DATA)
    return _output(_protos.Tensor.FromString(header), data)


def stages(response: Any) -> list[Stage]:
    return [
        Stage(s.implementation, DTYPES[s.dtype], tuple(s.shape))
        for s in response.stages
    ]
