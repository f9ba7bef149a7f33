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
from harness import wait_for
from harness.http2 import RawClient
from harness.inference import Client, adder, amount_of, publish
from harness.load import Load
from harness.native import TRANSPOSE, Stub, request, to_numpy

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


def test_a_long_run_of_everything(start_server, tmp_path):
    publish(tmp_path / "adder", adder(0))
    server = start_server(f"--model-repository={tmp_path}", "--allow-model-control")
    shapes, samples, stop = set(), [], threading.Event()
    callers = {
        "shapes": new_shapes(server, shapes),
        "cancellations": cancellations(server),
        "dying clients": dying_clients(server),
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
