"""Records how PyTorch and ONNX Runtime resize, on seeded random problems.

Run it in the environment of environments/bench.yml: record.py FILE.npz COUNT
"""

import json
import sys
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
import torch

Array = npt.NDArray[Any]

SCALES = [n / 100 for n in range(5, 300)] + 20 * [0.1, 1 / 3, 2 / 3, 0.7, 1 / 7, 1.05]

# The attributes that PyTorch's exporter writes for each call of interpolate().
FROM_PYTORCH: list[tuple[tuple[str, str, str], dict[str, Any]]] = [
    (("nearest", "asymmetric", "floor"), {"mode": "nearest"}),
    (("linear", "half_pixel", "floor"), {"mode": "bilinear"}),
    (("linear", "align_corners", "floor"), {"mode": "bilinear", "align_corners": True}),
]
COORDINATES = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
OTHERS = [
    *(("nearest", where, how) for where in COORDINATES for how in ROUNDINGS),
    *(("linear", where, "floor") for where in ["half_pixel_symmetric", "asymmetric"]),
]
OTHERS.remove(FROM_PYTORCH[0][0])


def graph(attributes: tuple[str, str, str], by: str) -> str:
    mode, coordinates, rounding = attributes
    dtype, skipped = ("float", '""') if by == "scales" else ("int64", '"", ""')
    return f"""g (float[1, 1, h, w] x, {dtype}[4] to) => (float[1, 1, ?, ?] y) {{
      y = Resize <mode = "{mode}", nearest_mode = "{rounding}",
        coordinate_transformation_mode = "{coordinates}"> (x, {skipped}, to)
    }}"""


def run_onnx_runtime(text: str, x: Array, to: Array) -> Array:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]>{text}')
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.asarray(session.run(None, {"x": x, "to": to})[0])


def run_pytorch(x: Array, **options: Any) -> Array:
    return np.asarray(torch.nn.functional.interpolate(torch.from_numpy(x), **options))


def draw(rng: np.random.Generator) -> tuple[dict[str, Any], Array] | None:
    """A problem and its answer, unless the peer has no one answer to it."""
    shape = rng.permutation([rng.integers(1, 4), rng.integers(1, 160)])
    x = np.arange(shape.prod(), dtype=np.float32).reshape(1, 1, *shape)
    scales = [float(rng.choice(SCALES if n > 3 else [1, 1, 1.5])) for n in shape]
    sizes = [int(n * scale) for n, scale in zip(shape, scales, strict=True)]
    if 0 in sizes:
        return None
    from_pytorch = rng.random() < 0.6
    by = "sizes" if from_pytorch and rng.random() < 0.4 else "scales"
    to = [1, 1, *(scales if by == "scales" else sizes)]
    if from_pytorch:
        attributes, options = FROM_PYTORCH[rng.integers(len(FROM_PYTORCH))]
        target = {"scale_factor": scales} if by == "scales" else {"size": sizes}
        y = run_pytorch(x, **target, **options)
    else:
        attributes = OTHERS[rng.integers(len(OTHERS))]
        y = run_onnx_runtime(graph(attributes, by), x, np.array(to, np.float32))
    # For a length that a scale leaves as it is, or just doubles, PyTorch's nearest
    # has shortcuts that it takes only in small images.
    shortcut = any(
        m in (n, 2 * n) and scale != m / n
        for n, m, scale in zip(shape, sizes, scales, strict=True)
    )
    unsure = from_pytorch and by == "scales" and attributes[0] == "nearest" and shortcut
    # ONNX Runtime's lengths differ between its releases where they are not PyTorch's.
    if unsure or list(y.shape[2:]) != sizes:
        return None
    return {"graph": graph(attributes, by), "shape": x.shape, "to": to}, y


def main(file: str, count: int) -> None:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    cases: list[tuple[dict[str, Any], Array]] = []
    while len(cases) < count:
        if case := draw(rng):
            cases.append(case)
    np.savez_compressed(
        file,
        problems=json.dumps([p | {"resized": y.shape} for p, y in cases]).encode(),
        answers=np.concatenate([y.ravel() for _, y in cases]),
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
