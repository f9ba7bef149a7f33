"""Resize against Pillow, and recorded answers of PyTorch and ONNX Runtime."""

import json
import math

import numpy as np
import pytest
from harness import DATA
from harness.inference import Client, assert_close, publish
from PIL import Image


def test_sizes_scales_and_modes(start_server, tmp_path):
    recorded = np.load(DATA / "resize/sweep.npz")
    problems = json.loads(recorded["problems"].item())
    ends = np.cumsum([math.prod(problem["resized"]) for problem in problems])
    answers = np.split(recorded["answers"], ends[:-1])
    graphs = sorted({problem["graph"] for problem in problems})
    for name, graph in enumerate(graphs):
        publish(tmp_path / f"m{name}", graph, opset=19)
    client = Client(start_server(f"--model-repository={tmp_path}"))

    wrong = []
    for problem, want in zip(problems, answers, strict=True):
        graph, shape = problem["graph"], problem["shape"]
        x = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
        to = np.array(problem["to"], np.int64 if "int64" in graph else np.float32)
        got = client.call(f"m{graphs.index(graph)}", {"x": x, "to": to})["y"]
        # Cells differ by 1 or more, so no wrong cell is within this.
        if list(got.shape) != problem["resized"] or not np.allclose(
            got.ravel(), want, rtol=0, atol=1e-3
        ):
            wrong.append(problem)
    assert not wrong, f"{len(wrong)} of {len(problems)}, such as {wrong[:5]}"


@pytest.mark.parametrize(
    ("name", "dtype", "atol"), [("float", np.float32, 2e-4), ("uint8", np.uint8, 1)]
)
def test_bicubic_is_pillows(start_server, tmp_path, name, dtype, atol):
    graph = f"""g ({name}[h, w] x, int64[2] to) => ({name}[] y) {{
      y = Resize <mode = "cubic", antialias = 1, cubic_coeff_a = -0.5,
                  exclude_outside = 1> (x, "", "", to)
    }}"""
    publish(tmp_path / "bicubic", graph)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    rng = np.random.default_rng(1)
    for shape, to in [*rng.integers(1, 70, (60, 2, 2)), [(480, 640), (224, 298)]]:
        x = rng.choice([0, 100, 255], shape).astype(dtype)  # Edges overshoot.
        image = Image.fromarray(x).resize(tuple(to[::-1]), Image.Resampling.BICUBIC)
        got = client.call("bicubic", {"x": x, "to": to})["y"]
        assert_close(got, np.asarray(image), atol)


def test_upsample_takes_its_scales_as_an_attribute(start_server, tmp_path):
    graph = """g (float[2, 2] x) => (float[] y) {
      y = Upsample <scales = [1.0, 2.0], mode = "linear"> (x)
    }"""
    publish(tmp_path / "old", graph, opset=7)
    client = Client(start_server(f"--model-repository={tmp_path}"))
    got = client.call("old", {"x": np.float32([[0, 2], [8, 4]])})["y"]
    assert_close(got, np.float32([[0, 1, 2, 2], [8, 6, 4, 4]]))
