"""Arrays, texts and files as tensors, and back."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensord import _protos
from tensord._wire import Buffer

Array = NDArray[Any]
String = str | bytes | os.PathLike[str] | IO[bytes]
Input = ArrayLike | String | Sequence[String]

DTYPES = {
    value.number: np.dtype(
        ml_dtypes.bfloat16 if value.name == "BFLOAT16" else value.name.lower()
    )
    for value in _protos.DataType.values[1:]
}
NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
# As the Open Inference Protocol spells them.
NAMED = {
    dtype.name.upper().replace("BFLOAT", "BF").replace("FLOAT", "FP"): dtype
    for dtype in NUMBERS
} | {"BYTES": np.dtype(object)}
_NAMES = {dtype: name for name, dtype in NAMED.items()}
_LENGTH = struct.Struct("<I")


@dataclass(frozen=True, eq=False)
class Quantized:
    """Stored values that stand for `scale * (values - zero_point)`."""

    values: Array
    scale: float
    zero_point: int = 0

    def dequantize(self) -> Array:
        return np.float32(self.scale) * (
            self.values.astype(np.float32) - self.zero_point
        )


class Encoded(NamedTuple):
    """A model's input."""

    datatype: str
    shape: tuple[int, ...]
    parts: list[Buffer]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))


def accept(x: Any) -> Array:
    array = np.asarray(x)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if array.dtype not in NUMBERS:
        known = ", ".join(dtype.name for dtype in NUMBERS)
        raise TypeError(f"dtype: {array.dtype} is not one of {known}")
    return array


def elements(array: Array) -> memoryview:
    """A copy only if the array is not in row-major order."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _is_strings(x: Any) -> bool:
    while isinstance(x, list | tuple) and x:
        x = x[0]
    if isinstance(x, np.ndarray):
        return x.dtype.kind in "OSTU"
    return isinstance(x, str | bytes | os.PathLike) or hasattr(x, "seekable")


def _to_bytes(string: Any) -> bytes:
    if isinstance(string, os.PathLike):
        return Path(string).read_bytes()
    if hasattr(string, "seekable"):
        if string.seekable():
            string.seek(0)  # It may have just been written.
        string = string.read()
    if isinstance(string, str | bytes):
        return string.encode() if isinstance(string, str) else string
    raise TypeError(f"{type(string).__name__} is not a str, bytes, a Path or a file")


def encode(x: Input | Quantized) -> Encoded:
    if not _is_strings(x):
        array = accept(x.values if isinstance(x, Quantized) else x)
        return Encoded(_NAMES[array.dtype], array.shape, [elements(array)])
    strings = np.array(x, dtype=object, ndmin=1)
    parts: list[Buffer] = []
    for string in map(_to_bytes, strings.flat):
        parts += [_LENGTH.pack(len(string)), string]
    return Encoded("BYTES", strings.shape, parts)


def decode(data: Buffer, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    if dtype.kind != "O":
        # The copy makes it writable, as any result of NumPy's is.
        return np.frombuffer(data, dtype).reshape(tuple(shape)).copy()
    strings, end = np.empty(tuple(shape), object), 0
    for index in np.ndindex(strings.shape):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, end)[0]
        strings[index] = bytes(data[start:end])
    return strings
