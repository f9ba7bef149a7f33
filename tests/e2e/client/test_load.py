"""tensorctl load, against the server and against echoes with scripted faults."""

import itertools
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import grpc
import pytest

ROOT = Path(__file__).parents[3]
LOAD = ["load", "--duration=300ms", "--warmup=0s"]
STEPS = ["float32[8,32]", "transpose"]
MODEL = ["--model=totals", "float32[8,32]", "[1,2]"]


def levels(cli, *arguments, status=0):
    return cli.json(*LOAD, "--json=-", *arguments, status=status)["levels"]


@pytest.fixture
def echo(cli):
    """Starts a server whose nth answer is `answer(n, request, context)`.

    A request reads as a response whose output is the input.
    """
    servers = []

    def start(answer):
        count = itertools.count()
        run = grpc.unary_unary_rpc_method_handler(lambda *a: answer(next(count), *a))
        service = grpc.method_handlers_generic_handler(
            "tensord.v1.TensorService", {"Run": run}
        )
        servers.append(grpc.server(ThreadPoolExecutor(1), [service]))
        port = servers[-1].add_insecure_port("127.0.0.1:0")
        servers[-1].start()
        return cli.at(f"127.0.0.1:{port}")

    yield start
    for server in servers:
        server.stop(None)


@pytest.mark.parametrize("mode", ["unary", "batch", "stream"])
def test_a_closed_loop_sweeps_concurrency(cli, mode):
    sweep = levels(
        cli, *STEPS, f"--mode={mode}", "--concurrency=1,8", "--connections=2"
    )
    assert [level["concurrency"] for level in sweep] == [1, 8]
    for level in sweep:
        assert level["requests"] == level["succeeded"] > 0
        assert sum(level["batch_sizes"].values()) == level["requests"]
        per_call = 32 if mode == "batch" else 1
        late = level["requests"] - round(level["throughput"] * level["seconds"])
        assert 0 <= late <= level["concurrency"] * per_call
        ms = [level["latency_ms"][q] for q in ["p50", "p90", "p99", "p99.9", "max"]]
        assert ms[0] > 0 and ms == sorted(ms)


def test_an_open_loop_keeps_its_schedule(cli):
    lenient = [*STEPS, "--max-error-rate=1"]
    assert [x["requests"] for x in levels(cli, *lenient, "--rate=50,200")] == [15, 60]
    (level,) = levels(cli, *lenient, "--rate=1000", "--poisson")
    assert level["arrivals"] == "poisson" and 240 < level["requests"] < 360


@pytest.mark.parametrize("flag", ["--mode=unary", "--mode=stream", "--shared-memory"])
def test_models(models, flag):
    (level,) = levels(models, *MODEL, flag, "--concurrency=4")
    assert level["requests"] == level["succeeded"] > 0
    assert level["mean_batch_size"] >= 1


def test_the_servers_batches_are_reported(cli, start_server):
    server = start_server("--max-batch-size=4", "--max-batch-delay=500ms")
    cli = cli.at(server.address)
    (level,) = levels(cli, *STEPS, "--mode=batch", "--batch-size=4")
    assert level["mean_batch_size"] == 4


def test_a_mix_is_drawn_by_weight(models):
    request = {"input": {"dtype": "UINT8", "shape": [4]}, "steps": [{"transpose": {}}]}
    mix = [
        {"name": "a", "weight": 8, "input": [1, 2], "steps": "reduce kind=sum"},
        {"name": "b", "request": request},
        {"model": "totals", "inputs": {"x": [[1, 2]], "counts": [3]}, "expect": [3]},
    ]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, mix))
    (models.folder / "mix.jsonl").write_text(text)
    (level,) = levels(models, "--mix=mix.jsonl", "--rate=1000", "--max-error-rate=1")
    counts = {name: part["requests"] for name, part in level["by_name"].items()}
    assert counts == pytest.approx({"a": 240, "b": 30, "totals": 30}, abs=20)
    assert level["errors"] == {}


def test_the_table_and_the_page(cli):
    (cli.folder / "<b>.json").write_text("[1]")
    flags = ["--concurrency=1,2,4", "--html=report.html"]
    header, *rows = cli.text(*LOAD, "<b>.json", "transpose", *flags).splitlines()
    assert "p99.9 ms" in header
    assert [row.split()[1] for row in rows] == ["1", "2", "4"]

    page = (cli.folder / "report.html").read_text()
    assert "&lt;b&gt;.json" in page and "Passed" in page
    assert not any(link in page for link in ["src=", "href=", "url(", "<script"])
    chart = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>") + 6])
    points = [(float(c.get("cx")), float(c.get("cy"))) for c in chart.iter("circle")]
    assert len(points) == 3 * 4
    assert all(0 < x < 800 and 0 < y < 400 for x, y in points)


@pytest.mark.parametrize(
    ("threshold", "cause"),
    [
        ("--max-p50=1ns", "p50 is"),
        ("--max-p99=1ns", "p99 is"),
        ("--max-p999=1ns", "p99.9 is"),
        ("--min-throughput=1e9", "the throughput is"),
    ],
)
def test_a_broken_threshold_sets_the_exit_status(cli, threshold, cause):
    report, errors = cli.run(*LOAD, *STEPS, threshold, "--json=-", status=1)
    (failure,) = json.loads(report)["failures"]
    assert cause in failure and errors == f"tensorctl: {failure}\n"


def test_one_wrong_bit_fails_the_test(echo):
    def answer(n, request, context):
        return request.replace(b"AAA", b"AA@") if n == 1 else request

    request = ["x.json", "transpose"]
    checked, unchecked = echo(answer), echo(answer)
    (checked.folder / "x.json").write_text("[12.078431]")  # Its bytes are AAAA.
    assert levels(checked, *request, "--max-error-rate=1", status=1)[0]["wrong"] == 1
    assert levels(unchecked, *request, "--no-check")[0]["wrong"] == 0


def test_errors_are_counted_by_code_and_not_tried_again(echo):
    def answer(n, request, context):
        if n in (1, 2):
            context.abort(grpc.StatusCode.UNAVAILABLE, "full")
        return request

    flags = [*STEPS, "--rate=20", "--duration=1s"]
    (level,) = levels(echo(answer), *flags, status=1)
    assert level["errors"] == {"UNAVAILABLE": {"count": 2, "first_message": "full"}}
    levels(echo(answer), *flags, "--max-error-rate=0.1")


def test_a_stall_shows_in_every_call_that_it_held_up(echo):
    def answer(n, request, context):
        time.sleep(0.6 if n == 1 else 0)
        return request

    (level,) = levels(echo(answer), *STEPS, "--rate=100")
    assert level["latency_ms"]["p50"] > 300


def test_an_interrupted_test_still_reports(cli):
    with cli.start("load", *STEPS, "--duration=60s", "--warmup=0s", "--progress") as p:
        assert b"answers/s" in p.stderr.readline()
        p.send_signal(signal.SIGINT)
        table, errors = p.communicate()
    assert p.returncode == 1 and b"interrupted" in errors
    assert b"concurrency 1" in table


@pytest.mark.parametrize(
    ("arguments", "mix", "cause"),
    [
        ("", "", "load needs"),
        ("[1] transpose perm=3", "", "perm"),
        ("[1,2] transpose --expect=[1,3]", "", "element 1 of the answer is 2"),
        ("[1] transpose --rate=5 --concurrency=2", "", "not both"),
        ("[1] transpose --rate=nan", "", "--rate is nan"),
        ("[1] transpose --concurrency=0", "", "must be from 1"),
        ("[1] transpose --html=a/b.html", "", "a/b.html: No such file"),
        ("--mix=-", "\n", "holds no requests"),
        ("--mix=-", '\n{"wieght": 1}', "standard input:2: 'wieght' is not one of"),
        ("--mix=-", '{"input": [1], "steps": "flip"}', ":1: 'flip' is not one of"),
    ],
)
def test_a_mistake_ends_it_before_any_load(cli, arguments, mix, cause):
    assert cause in cli.error("load", *arguments.split(), stdin=mix.encode())


def test_the_ready_made_script(cli, start_server):
    server = start_server(f"--model-repository={ROOT / 'examples/models'}")
    settings = {
        "PATH": f"{ROOT / 'build/bin'}:{os.environ['PATH']}",
        "SERVER": server.address,
        "DURATION": "300ms",
        "CONCURRENCY": "1,2",
        "RATE": "50",
        "MAX_P99": "60s",
    }
    script = [ROOT / "deploy/load/tensorctl.sh", "--warmup=0s", "--max-error-rate=0.5"]
    subprocess.run(script, env=settings, cwd=cli.folder, check=True)
    assert (cli.folder / "capacity.html").stat().st_size > 0
    (level,) = json.loads((cli.folder / "steady.json").read_text())["levels"]
    assert level["errors"] == {}
