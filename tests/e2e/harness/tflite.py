"""Writes small TFLite models, through flatc's JSON form."""

import json
import subprocess
from dataclasses import dataclass, field

import numpy as np

from harness import ROOT

SCHEMA = ROOT / "server/formats/tflite/schema.fbs"


@dataclass
class Quantized:
    array: np.ndarray
    scale: float  # Or one for each position on `axis`.
    zero_point: int
    axis: int = 0


@dataclass
class Halved:
    """A FLOAT32 operand that is kept as FLOAT16, behind a DEQUANTIZE."""

    array: np.ndarray


@dataclass
class Case:
    """One operator. Its first `fed` operands are inputs, and the rest constants."""

    code: str
    operands: list
    results: list
    options: dict = field(default_factory=dict)  # {table's name: fields}
    fed: int = 1
    atol: float = 1e-6

    def feeds(self):
        return {f"t{i}": stored(x) for i, x in enumerate(self.operands[: self.fed])}

    def document(self):
        buffers, tensors = [{}], []
        for i, value in enumerate([*self.operands, *self.results]):
            array = stored(value)
            tensor = {"name": f"t{i}", "shape": array.shape, "has_rank": True}
            tensor["type"] = array.dtype.name.upper()
            if isinstance(value, Quantized):
                scales = np.ravel(value.scale).tolist()
                tensor["quantization"] = {
                    "scale": scales,
                    "zero_point": np.full(len(scales), value.zero_point).tolist(),
                    "axis": value.axis,
                }
            if self.fed <= i < len(self.operands):
                tensor["buffer"] = len(buffers)
                buffers.append({"data": list(array.tobytes())})
            tensors.append(tensor)
        indices = list(range(len(tensors)))
        count = len(self.operands)
        node = {"inputs": indices[:count], "outputs": indices[count:]}
        for table, fields in self.options.items():
            node |= {"options_type": table, "options": fields}
        graph = {
            "tensors": tensors,
            "inputs": indices[: self.fed],
            "outputs": indices[count:],
            "operators": [node],
        }
        version = 2 if self.code == "BROADCAST_TO" else 1  # The first that LiteRT has.
        codes = [{"code": self.code, "version": version}]
        for i, value in enumerate(self.operands):
            if isinstance(value, Halved):
                node["inputs"][i] = len(tensors)
                widen = {"opcode_index": 1, "inputs": [i], "outputs": [len(tensors)]}
                graph["operators"].insert(0, widen)
                tensors.append({"shape": value.array.shape, "type": "FLOAT32"})
                codes[1:] = [{"code": "DEQUANTIZE", "version": 3}]
        return {
            "version": 3,
            "operator_codes": codes,
            "subgraphs": [graph],
            "buffers": buffers,
        }


def stored(value):
    """Plain lists and integers stand for INT32 tensors."""
    if isinstance(value, Quantized | Halved):
        return value.array
    return np.asarray(value, np.int32 if isinstance(value, list | int) else None)


def write_models(folder, documents):
    """Writes NAME.tflite for each entry."""
    sources = [folder / f"{name}.json" for name in documents]
    for source, document in zip(sources, documents.values(), strict=True):
        source.write_text(json.dumps(document))
    flatc = ROOT / ".env/build/bin/flatc"
    subprocess.run([flatc, "--binary", "-o", folder, SCHEMA, *sources], check=True)
    for source in sources:
        source.unlink()
        source.with_suffix(".bin").rename(source.with_suffix(".tflite"))
