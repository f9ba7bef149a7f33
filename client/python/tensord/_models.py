"""The calls about models, in the Open Inference Protocol."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensord import _protos, _tensors, _wire
from tensord._connection import MODELS, Talk
from tensord._errors import Error, InvalidArgument, NotFound, Unavailable
from tensord._shared_memory import Region, Regions, aligned
from tensord._tensors import NAMED, Array, Encoded, Input, Quantized

Inputs = Mapping[str, Input | Quantized] | Input | Quantized
Parameters = Mapping[str, bool | int | str]

_RAW_INPUT = _protos.ModelInferRequest.DESCRIPTOR.fields_by_name[
    "raw_input_contents"
].number
_RAW_OUTPUT = _protos.ModelInferResponse.DESCRIPTOR.fields_by_name[
    "raw_output_contents"
].number
_PARAMETER_FIELDS = {bool: "bool_param", int: "int64_param", str: "string_param"}
_MAX_REMEMBERED = 1024


class Model(NamedTuple):
    """One version in the server's repository. `reason` says why it is not READY."""

    name: str
    version: int | None
    state: str
    reason: str


class Port(NamedTuple):
    """Texts and files have the dtype `object`. A length of -1 stands for any."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Metadata(NamedTuple):
    name: str
    versions: list[int]
    inputs: dict[str, Port]
    outputs: dict[str, Port]


class Label(NamedTuple):
    """`name` is empty if the model has no labels."""

    name: str
    score: float
    id: int


def is_ready() -> Talk[bool]:
    try:
        reply = yield MODELS + "ServerReady", b""
    except Unavailable:
        return False
    return bool(_protos.ServerReadyResponse.FromString(reply).ready)


def models() -> Talk[list[Model]]:
    reply = yield MODELS + "RepositoryIndex", b""
    rows = _protos.RepositoryIndexResponse.FromString(reply).models
    return [
        Model(r.name, int(r.version) if r.version else None, r.state, r.reason)
        for r in rows
    ]


def metadata(model: str, version: int | None) -> Talk[Metadata]:
    request = _protos.ModelMetadataRequest(
        name=model, version="" if version is None else str(version)
    )
    reply = _protos.ModelMetadataResponse.FromString(
        (yield MODELS + "ModelMetadata", request.SerializeToString())
    )
    inputs, outputs = (
        {port.name: Port(NAMED[port.datatype], tuple(port.shape)) for port in ports}
        for ports in (reply.inputs, reply.outputs)
    )
    return Metadata(reply.name, list(map(int, reply.versions)), inputs, outputs)


def _header(
    model: str, outputs: Sequence[str], version: int | None, parameters: Parameters
) -> Any:
    request = _protos.ModelInferRequest(
        model_name=model, model_version="" if version is None else str(version)
    )
    for name in [outputs] if isinstance(outputs, str) else outputs:
        request.outputs.add(name=name)
    for name, given in parameters.items():
        value = given.item() if isinstance(given, np.generic) else given
        if type(value) not in _PARAMETER_FIELDS:
            raise TypeError(f"parameters: {name} is {value!r}, not a bool, int or str")
        setattr(request.parameters[name], _PARAMETER_FIELDS[type(value)], value)
    return request


def _send(
    request: Any, parts: Sequence[_wire.Buffer]
) -> Talk[tuple[Any, list[memoryview]]]:
    reply = yield MODELS + "ModelInfer", b"".join([request.SerializeToString(), *parts])
    header, contents = _wire.split(reply, _RAW_OUTPUT)
    return _protos.ModelInferResponse.FromString(header).outputs, contents


def _decode(outputs: Any, contents: Sequence[_wire.Buffer]) -> dict[str, Array]:
    return {
        output.name: _tensors.decode(data, NAMED[output.datatype], output.shape)
        for output, data in zip(outputs, contents, strict=True)
    }


class Inference:
    """What a client remembers between its calls to models. Thread-safe."""

    def __init__(self, shared_memory: bool) -> None:
        self._regions = Regions() if shared_memory else None
        self._only_inputs: dict[tuple[str, int | None], str] = {}
        # By a request's header: the bytes of each output, the last time.
        self._output_sizes: dict[bytes, dict[str, int]] = {}

    def close(self) -> None:
        if self._regions:
            self._regions.free.clear()

    def infer(
        self,
        model: str,
        inputs: Inputs,
        outputs: Sequence[str],
        version: int | None,
        parameters: Parameters,
    ) -> Talk[dict[str, Array]]:
        if not isinstance(inputs, Mapping):
            inputs = {(yield from self._only_input(model, version)): inputs}
        request = _header(model, outputs, version, parameters)
        tensors = [_tensors.encode(x) for x in inputs.values()]
        for name, tensor in zip(inputs, tensors, strict=True):
            request.inputs.add(name=name, datatype=tensor.datatype, shape=tensor.shape)
        if self._regions and self._regions.process != os.getpid():
            self._regions = Regions()  # Those from before a fork are the parent's.
        regions = self._regions
        try:
            if regions and regions.turns.acquire(blocking=False):
                try:
                    return (yield from self._share(request, tensors, regions))
                finally:
                    regions.turns.release()
            parts = [part for t in tensors for part in _wire.field(_RAW_INPUT, t.parts)]
            return _decode(*(yield from _send(request, parts)))
        except Error:
            self._only_inputs.pop((model, version), None)  # It may have been replaced.
            raise

    def classify(
        self,
        model: str,
        inputs: Inputs,
        top: int,
        version: int | None,
        parameters: Parameters,
    ) -> Talk[list[list[Label]]]:
        outputs = yield from self.infer(
            model, inputs, (), version, {**parameters, "tensord_classification": top}
        )
        best = outputs.get("logits", next(iter(outputs.values())))
        rows = (
            [(*text.decode().split(":", 2), "") for text in row]
            for row in np.atleast_2d(best)
        )
        return [[Label(e[2], float(e[0]), int(e[1])) for e in row] for row in rows]

    def _only_input(self, model: str, version: int | None) -> Talk[str]:
        if (name := self._only_inputs.get((model, version))) is None:
            names = list((yield from metadata(model, version)).inputs)
            if len(names) != 1:
                rule = f"{model} takes {', '.join(names)}, so give a dict by name"
                raise InvalidArgument(f"inputs: {rule}", "INVALID_ARGUMENT")
            name = self._only_inputs[model, version] = names[0]
        return name

    def _share(
        self, request: Any, tensors: list[Encoded], regions: Regions
    ) -> Talk[dict[str, Array]]:
        """A new kind of request has its outputs in the message, to size them."""
        key = request.SerializeToString(deterministic=True)
        if key in self._output_sizes and not request.outputs:
            # All outputs are wanted, and a reload may have changed which there are.
            version = int(request.model_version) if request.model_version else None
            outputs = (yield from metadata(request.model_name, version)).outputs
            if list(outputs) != list(self._output_sizes.get(key, ())):
                self._output_sizes.pop(key, None)
        try:
            arrays = yield from self._attempt(key, tensors, regions)
        except (InvalidArgument, NotFound) as error:
            # The server has restarted, or an output's size depends on the data.
            if not re.search("shared[_-]memory", str(error)):
                raise
            self._output_sizes.pop(key, None)
            regions.free.clear()
            arrays = yield from self._attempt(key, tensors, regions)
        if len(self._output_sizes) >= _MAX_REMEMBERED:
            self._output_sizes.clear()
        if all(array.dtype.kind != "O" for array in arrays.values()):
            self._output_sizes[key] = {name: a.nbytes for name, a in arrays.items()}
        return arrays

    def _attempt(
        self, key: bytes, tensors: list[Encoded], regions: Regions
    ) -> Talk[dict[str, Array]]:
        sizes = self._output_sizes.get(key, {})
        region = yield from regions.take(
            sum(map(aligned, [*(t.size for t in tensors), *sizes.values()]))
        )
        request = _protos.ModelInferRequest.FromString(key)
        with region.ended_by_failure():
            arrays = yield from _call_in(region, request, tensors, sizes)
        regions.free.append(region)
        return arrays


def _call_in(
    region: Region, request: Any, tensors: list[Encoded], sizes: dict[str, int]
) -> Talk[dict[str, Array]]:
    end = 0
    for entry, tensor in zip(request.inputs, tensors, strict=True):
        region.place(entry, end, tensor.size)
        for part in tensor.parts:
            region.memory[end : end + len(part)] = part
            end += len(part)
        end = aligned(end)
    if not sizes:
        return _decode(*(yield from _send(request, ())))
    del request.outputs[:]
    starts = []
    for name, size in sizes.items():
        region.place(request.outputs.add(name=name), end, size)
        starts.append(end)
        end += aligned(size)
    outputs, _ = yield from _send(request, ())
    memory = memoryview(region.memory)
    lengths = (NAMED[o.datatype].itemsize * math.prod(o.shape) for o in outputs)
    return _decode(
        outputs, [memory[at : at + n] for at, n in zip(starts, lengths, strict=True)]
    )
