"""Resize against recorded answers of PyTorch and ONNX Runtime."""

import json
import math

import numpy as np
from harness import DATA
from harness.inference import Client, publish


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
