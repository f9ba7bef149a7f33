"""Arrays to messages, and back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensord import _errors, _protos
from tensord._steps import Step

Array = NDArray[Any]


class Stage(NamedTuple):
    """One kernel of a plan, and the type of its result."""

    implementation: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


_DTYPES = {
    value.number: np.dtype(
        ml_dtypes.bfloat16 if value.name == "BFLOAT16" else value.name.lower()
    )
    for value in _protos.DataType.values[1:]
}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
# As the Open Inference Protocol spells them.
_NAMES = {
    dtype: dtype.name.upper().replace("BFLOAT", "BF").replace("FLOAT", "FP")
    for dtype in _NUMBERS
}
_NAMED = {name: dtype for dtype, name in _NAMES.items()}


def _accept(x: ArrayLike) -> Array:
    array = np.asarray(x)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if array.dtype not in _NUMBERS:
        known = ", ".join(dtype.name for dtype in _NUMBERS)
        raise TypeError(f"dtype: {array.dtype} is not one of {known}")
    return array


def _to_array(data: bytes, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    # The copy makes it writable, as any result of NumPy's is.
    return np.frombuffer(data, dtype).reshape(tuple(shape)).copy()


def run_request(x: ArrayLike, steps: Sequence[Step], elements: bool = True) -> Any:
    array, request = _accept(x), _protos.RunRequest()
    ndim = array.ndim
    for step in steps:
        if not isinstance(step, Step):
            raise TypeError(f"steps: {step!r} is not a Pad, Reduce, Transpose or Pool")
        ndim = max(step._write(request.steps.add(), ndim), 0)
    request.input.dtype = _NUMBERS[array.dtype]
    request.input.shape.extend(array.shape)
    if elements:
        request.input.data = array.tobytes()
    return request


def run_result(response: Any) -> Array:
    if response.HasField("error"):
        raise _errors.from_proto(response.error)
    output = response.output
    return _to_array(output.data, _DTYPES[output.dtype], output.shape)


def stages(response: Any) -> list[Stage]:
    return [
        Stage(s.implementation, _DTYPES[s.dtype], tuple(s.shape))
        for s in response.stages
    ]


def infer_request(
    model: str,
    inputs: Mapping[str, ArrayLike],
    outputs: Sequence[str],
    version: int | None,
) -> Any:
    request = _protos.ModelInferRequest(
        model_name=model, model_version="" if version is None else str(version)
    )
    for name, x in inputs.items():
        array = _accept(x)
        request.inputs.add(name=name, datatype=_NAMES[array.dtype], shape=array.shape)
        request.raw_input_contents.append(array.tobytes())
    for name in [outputs] if isinstance(outputs, str) else outputs:
        request.outputs.add(name=name)
    return request


def infer_result(response: Any) -> dict[str, Array]:
    return {
        output.name: _to_array(data, _NAMED[output.datatype], output.shape)
        for output, data in zip(
            response.outputs, response.raw_output_contents, strict=True
        )
    }
