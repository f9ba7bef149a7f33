"""Whatever a server is put through, it must not grow."""

import contextlib
import itertools
import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, hub, wait_for
from harness.http2 import RawClient
from harness.inference import Client, adder, amount_of, publish, strings
from harness.load import Load
from harness.native import TRANSPOSE, Stub, request, to_numpy
from harness.rest import LISTEN, Rest, raw_socket

MINILM = "all-MiniLM-L6-v2"
MIB = 1 << 20
MINUTES = float(os.environ.get("SOAK_MINUTES", 15))
# What may be added between the third quarter of a run and the fourth.
SLACK = {"memory": 8 * MIB, "threads": 2, "descriptors": 4, "mappings": 50}


def usage(server):
    process = Path(f"/proc/{server.process.pid}")
    return {
        "memory": server.status("VmRSS"),
        "threads": server.status("Threads"),
        "descriptors": len(list((process / "fd").iterdir())),
        "mappings": (process / "maps").read_text().count("\n"),
    }


def growing(samples):
    """The names of what grew over the second half."""
    quarter = len(samples) // 4
    parts = samples[-2 * quarter : -quarter], samples[-quarter:]
    grown = []
    for name, slack in SLACK.items():
        before, after = (statistics.median(s[name] for s in part) for part in parts)
        print(f"{name}: {before:,.0f}, then {after:,.0f}")
        if after > before + slack:
            grown.append(name)
    return grown


def test_a_leak_would_be_noticed(start_server):
    server = start_server("--transfer-timeout=0")
    leak = request(np.zeros(1, np.uint8), {"pad": {"end": [4 * MIB]}})
    samples = []
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            client = stack.enter_context(RawClient(server.address))
            client.call("Run", leak.SerializeToString())
            time.sleep(0.02)
            samples.append(usage(server))
    assert {"memory", "descriptors"} <= set(growing(samples))


def new_shapes(server, shapes):
    """Each round has a shape of its own for each family."""
    stub, random = Stub(server.connect()), np.random.default_rng(1)
    numbers = random.integers(0, 9, 1 << 19).astype(np.float32)
    pool = {"kind": "AVERAGE", "layout": "CHANNELS_LAST", "window": [2, 1]}
    jobs = [
        ({"transpose": {"perm": [0, 3, 1, 2]}}, lambda x: x.transpose(0, 3, 1, 2)),
        (
            {"pad": {"axes": [1], "end": [1]}},
            lambda x: np.pad(x, [(0, 0), (0, 1), (0, 0), (0, 0)]),
        ),
        ({"reduce": {"kind": "SUM", "axes": [1]}}, lambda x: x.sum(1)),
        ({"pool": pool}, lambda x: (x[:, 1:] + x[:, :-1]) / 2),
    ]
    while True:
        for step, expected in jobs:
            shape = tuple(random.integers((1, 2, 1, 1), (4, 33, 33, 160)).tolist())
            x = numbers[: np.prod(shape)].reshape(shape)
            assert np.array_equal(stub.run(x, step), expected(x)), (shape, step)
            shapes.add(shape)
        yield


def cancellations(server):
    stub, random = Stub(server.connect()), np.random.default_rng(2)
    x = np.arange(1 << 18, dtype=np.float32).reshape(512, -1)
    message = request(x, TRANSPOSE)
    while True:
        stub.Run.future(message).cancel()
        call = stub.Run.future(message, timeout=random.uniform(0, 0.004))
        if call.exception():
            assert call.code().name in ("DEADLINE_EXCEEDED", "CANCELLED")
        else:
            assert np.array_equal(to_numpy(call.result().output), x.T)
        time.sleep(0.05)
        yield


def dying_clients(server):
    unread = request(np.zeros(1, np.uint8), {"pad": {"end": [MIB]}})
    for method in itertools.cycle(["Run", "RunStream"]):
        with RawClient(server.address) as client:
            client.call(method, unread.SerializeToString())
            client.call(method, bytes(9000), size=MIB)
            time.sleep(0.1)
        yield


def reloads(server, folder):
    with Client(server) as client:
        for amount in itertools.count():
            publish(folder, adder(amount))
            client.load_model(folder.name)
            assert amount_of(client, folder.name) == amount
            if amount % 10 == 9:
                client.unload_model(folder.name)
            time.sleep(0.1)
            yield


def photographs(server):
    """Files of new sizes, which must get one answer over both protocols."""
    rest, client, random = Rest(server), Client(server), np.random.default_rng(3)
    cat = hub.cat()
    while True:
        size = tuple(random.integers(1, 1500, 2).tolist())
        file = hub.encode(
            cat.resize(size), random.choice(["JPEG", "JPEG", "WEBP", "PNG"])
        )
        logits = client.call("resnet-50", {"image": strings(file)})["logits"]
        assert rest.infer("resnet-50", file).json["outputs"][0][
            "data"
        ] == pytest.approx(logits[0].tolist(), rel=1e-7)
        assert rest.infer("resnet-50", file[:-20]).status == 400
        with raw_socket(
            server,
            b"POST /v1/embeddings HTTP/1.1\r\nContent-Length: 999999\r\n\r\n"
            + bytes(50_000),
        ):
            time.sleep(0.3)
        yield


def texts(server):
    rest, client = Rest(server), Client(server)
    for seed in itertools.count():
        some = [text[: seed * 37 % 1500] for text in hub.mixtures(seed % 5 + 1, seed)]
        got = client.call(MINILM, {"text": strings(*some)})["embedding"]
        assert np.array_equal(rest.embed(MINILM, some), got)
        time.sleep(0.1)
        yield


def test_a_long_run_of_everything(start_server, tmp_path):
    publish(tmp_path / "adder", adder(0))
    for folder in (ROOT / "build/hub").iterdir():  # `./dev soak` has put them there.
        (tmp_path / folder.name).symlink_to(folder)
    server = start_server(
        f"--model-repository={tmp_path}", "--allow-model-control", LISTEN
    )
    shapes, samples, stop = set(), [], threading.Event()
    callers = {
        "shapes": new_shapes(server, shapes),
        "cancellations": cancellations(server),
        "dying clients": dying_clients(server),
        "photographs": photographs(server),
        "texts": texts(server),
        "reloads": reloads(server, tmp_path / "adder"),
    }

    def repeat(caller):
        try:
            with contextlib.closing(caller):
                running = itertools.takewhile(lambda _: not stop.is_set(), caller)
                return sum(1 for _ in running)
        finally:
            stop.set()

    with ThreadPoolExecutor(len(callers)) as pool:
        futures = {name: pool.submit(repeat, c) for name, c in callers.items()}
        try:
            while len(samples) < 200 and not stop.wait(MINUTES * 60 / 200):
                samples.append(usage(server))
        finally:
            stop.set()
    rounds = {name: future.result() for name, future in futures.items()}
    print(f"\n{len(shapes):,} distinct shapes; rounds: {rounds}")
    assert len(shapes) >= 100_000 * MINUTES / 15
    assert rounds["reloads"] >= 1000 * MINUTES / 15
    assert growing(samples) == []
    assert server.metric("tensord_plan_cache_plans") <= 1024
    kinds = " ".join(server.metrics())
    assert 'implementation="onednn' in kinds and 'implementation="simd' in kinds
    server.disconnect()
    wait_for(server.is_idle, "every accepted call to finish")
    print(f"{server.metric('tensord_calls_finished_total'):,.0f} calls")


def test_bursts_leave_nothing_behind(start_server):
    server = start_server("--memory-budget=256MiB")
    baseline = server.status("RssAnon")
    for burst in range(20):
        shape = f"float32[{500 + 311 * (burst % 7)},1024]"
        flags = ["--concurrency=16", "--connections=4"]
        Load(server.address, shape, "transpose", *flags, seconds=0.5).level()
        wait_for(
            lambda: server.status("RssAnon") < baseline + 24 * MIB,
            "memory to be given back",
        )
    assert server.status("VmHWM") < (2 * 256 + 128) * MIB
