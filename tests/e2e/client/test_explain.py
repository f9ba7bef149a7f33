"""tensorctl explain --model."""

import re

import pytest
from harness.inference import publish

GRAPH = """g (uint8[n, h, w, 3] image, float scale) => (float[n, 3] means)
<float scale = {2}> {
  [widen] real = Cast <to = 1> (image)
  [scale] scaled = Mul (real, scale)
  [mean] means = ReduceMean <axes = [1, 2], keepdims = 0> (scaled)
}"""


@pytest.fixture
def served(start_server, tmp_path):
    publish(tmp_path / "models/m/2", GRAPH, opset=13)
    return start_server(f"--model-repository={tmp_path / 'models'}")


def rows(text):
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def test_it_shows_stages_and_runs_none(cli, served):
    text = cli.at(served.address).text("explain", "--model=m:2", "uint8[1,4,5,3]")
    header, first, second = rows(text)
    assert header == ["IMPLEMENTATION", "RESULT", "NODES"]
    assert "elementwise" in first[0] and "reduce" in second[0]
    assert first[1:] == ["float32[1, 4, 5, 3]", "'widen' (Cast), 'scale' (Mul)"]
    assert second[1:] == ["float32[1, 3]", "'mean' (ReduceMean)"]
    assert served.metric("tensord_kernel_runs_total") == 0


def test_it_shows_where_the_time_goes(cli, served):
    arguments = "explain", "--model=m", "--time", "uint8[1,100,100,3]", "scale=3"
    header, *stages, total = rows(cli.at(served.address).text(*arguments))
    assert header[:2] == ["MS", "SHARE"] and total[1] == "total"
    times = [float(stage[0]) for stage in stages]
    assert min(times) > 0 and sum(times) == pytest.approx(float(total[0]), abs=0.002)
    assert served.metric("tensord_kernel_runs_total") == 5 * len(stages)
    assert served.metric("tensord_requests_total") == 0


def test_its_mistakes(cli, served):
    cli = cli.at(served.address)
    assert "input 'image'" in cli.error("explain", "--model=m")
    assert "no model 'other'" in cli.error("explain", "--model=other", "[1]")
    assert "needs --model" in cli.error("explain", "--time", "[1]", "transpose")
    assert "--shape" in cli.error("explain", "--model=m", "--shape=1", "[1]")
    assert "needs INPUT STEP" in cli.error("explain", "[1]", status=2)
