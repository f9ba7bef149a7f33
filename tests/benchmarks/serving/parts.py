"""The questions that the benchmark answers. Each compares within one run."""

import statistics
import time
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
from measure import LARGE, SMALL, Bench, Size, load, print_costs, print_table
from ort_session import open_session
from servers import EXAMPLES, MODEL, Servers


def floor(bench: Bench, servers: Servers) -> None:
    """Server CPU beside an echo of the same bytes."""
    echo, tensord = servers.floor(), servers.tensord()
    copier, gated = servers.floor("--copy"), servers.floor("--gated")
    for size in bench.sizes:
        runs = {
            "floor": (echo, size.native()),
            "floor with one copy": (copier, size.native()),
            "floor with one copy, gated": (gated, size.native()),
            "tensord, Run": (tensord, size.native()),
            "tensord, ModelInfer": (tensord, size.model()),
        }
        costs = bench.compare(runs, size.in_flight)
        print_costs(size.name, costs)
        kernel_us = costs["tensord, Run"].kernel_us
        print(f"The transpose itself takes {kernel_us:.1f} µs of tensord's time.\n")
        for call in ["Run", "ModelInfer"]:
            transport_us = costs[f"tensord, {call}"].cpu_us - kernel_us
            what = f"{size.name}, {call}: CPU less the kernel / the floor's"
            bench.summary[what] = transport_us / costs["floor"].cpu_us


def peers(bench: Bench, servers: Servers) -> None:
    """Server CPU beside Python's grpcio and Triton, for the same model."""
    contenders = {
        "tensord": servers.tensord(),
        "Python": servers.python(),
        "Triton": servers.triton(),
    }
    for size in bench.sizes:
        runs = {name: (server, size.model()) for name, server in contenders.items()}
        costs = bench.compare(runs, size.in_flight)
        print_costs(size.name, costs)
        for peer in ["Python", "Triton"]:
            ratio = costs[peer].cpu_us / costs["tensord"].cpu_us
            bench.summary[f"{size.name}: {peer}'s CPU / tensord's"] = ratio


def calls(bench: Bench, servers: Servers) -> None:
    """Small tensors in unary calls, on a stream, and 32 to a RunBatch."""
    tensord = servers.tensord()
    modes = {"Run": "unary", "RunStream": "stream", "RunBatch": "batch"}
    runs = {n: (tensord, [*SMALL.native(), f"--mode={m}"]) for n, m in modes.items()}
    costs = bench.compare(runs, SMALL.in_flight)
    print_costs(SMALL.name, costs)
    ratio = costs["RunBatch"].throughput / costs["Run"].throughput
    bench.summary["1 KiB: RunBatch's tensors a second / Run's"] = ratio


def batching(bench: Bench, servers: Servers) -> None:
    """The server's own batches beside --max-batch-size=1."""
    both = {"on": servers.tensord(), "off": servers.tensord("--max-batch-size=1")}
    tile = Size("64 KiB", (1, 4, 64, 64), in_flight=64)
    rows = []
    for size, mode in [(SMALL, "unary"), (SMALL, "batch"), (tile, "unary")]:
        flags = [*size.native(), f"--mode={mode}"]
        runs = {name: (server, flags) for name, server in both.items()}
        on, off = bench.compare(runs, size.in_flight).values()
        name = f"{size.name}, {mode}"
        rows += [[name, on.batch, on.throughput, off.throughput, on.cpu_us, off.cpu_us]]
        ratio = on.throughput / off.throughput
        bench.summary[f"{name}: throughput with batching / without"] = ratio
    print_table(
        ["load", "mean batch", "requests/s", "unbatched", "CPU, µs", "unbatched"], rows
    )


def shared_memory(bench: Bench, servers: Servers) -> None:
    """The large request with its tensors in shared memory, and in messages."""
    tensord = servers.tensord("--shared-memory")
    runs = {
        "in messages": (tensord, LARGE.model()),
        "in shared memory": (tensord, [*LARGE.model(), "--shared-memory"]),
    }
    costs = bench.compare(runs, LARGE.in_flight)
    print_costs(LARGE.name, costs)
    ratio = costs["in messages"].cpu_us / costs["in shared memory"].cpu_us
    bench.summary["4.8 MB: CPU without shared memory / with"] = ratio


def fairness(bench: Bench, servers: Servers) -> None:
    """Small requests beside 16 MB ones that take half of the capacity."""
    tensord = servers.tensord()
    huge = Size("16 MB", (1, 4, 1000, 1000), in_flight=4)
    saturated = load(tensord, bench.seconds, *huge.native(), "--concurrency=4")
    rates = {huge: saturated["throughput"] / 2, SMALL: 500}
    seconds = 2 * bench.seconds * bench.rounds
    with ThreadPoolExecutor() as pool:
        futures = {
            size: pool.submit(load, tensord, seconds, *size.native(), f"--rate={rate}")
            for size, rate in rates.items()
        }
    ms = {size: future.result()["latency_ms"] for size, future in futures.items()}
    print_table(
        ["together", "requests/s", "p50, ms", "p99, ms"],
        [[s.name, rate, ms[s]["p50"], ms[s]["p99"]] for s, rate in rates.items()],
    )
    ratio = ms[SMALL]["p99"] / ms[huge]["p50"]
    bench.summary["p99 of 1 KiB requests / p50 of 16 MB ones beside them"] = ratio


def idle(bench: Bench, servers: Servers) -> None:
    """A server with the example models that nobody calls."""
    started = [servers.tensord(repository=EXAMPLES) for _ in range(5)]
    startup = statistics.median(server.startup_seconds for server in started)
    tensord = started[-1]
    time.sleep(1)
    seconds = bench.seconds * bench.rounds
    before = tensord.cpu_seconds()
    time.sleep(seconds)
    busy = (tensord.cpu_seconds() - before) / seconds
    bench.summary["From start until `tensorctl health` passes, ms"] = 1e3 * startup
    bench.summary["Idle resident memory, MB"] = tensord.resident_bytes() / 1e6
    bench.summary["Idle CPU, % of one core"] = 100 * busy


def in_process(bench: Bench, servers: Servers) -> None:
    """One call at a time, beside ONNX Runtime in the caller's own process."""
    jobs = [(MODEL, [("float32", size.shape)]) for size in bench.sizes] + EXAMPLE_JOBS
    for example in EXAMPLES.iterdir():
        (servers.repository / example.name).symlink_to(example)
    tensord = servers.tensord("--shared-memory")
    rows = []
    for model, inputs in jobs:
        (file,) = (servers.repository / model).glob("1/model.onnx*")
        session = open_session(onnx.load(file).SerializeToString())
        feeds = {
            port.name: np.random.default_rng(0).uniform(1, 100, shape).astype(dtype)
            for port, (dtype, shape) in zip(session.get_inputs(), inputs, strict=True)
        }
        timer = timeit.Timer(lambda s=session, f=feeds: s.run(None, f))
        local_ms = 1e3 * statistics.median(timer.repeat(repeat=21, number=1))
        types = [f"{dtype}{list(shape)}" for dtype, shape in inputs]
        call = [tensord, bench.seconds / 2, f"--model={model}", "--warmup=0.1s", *types]
        remote = [load(*call), load(*call, "--shared-memory")]
        rows += [[model, types[0], local_ms, *(r["latency_ms"]["p50"] for r in remote)]]
    print_table(["model", "input", "in process, ms", "called", "shared memory"], rows)


EXAMPLE_JOBS = [
    ("letterbox", [("uint8", (1080, 1920, 3))]),
    ("embedding_pool", [("float32", (32, 128, 384)), ("int64", (32, 128))]),
]

PARTS = [floor, peers, calls, batching, shared_memory, fairness, idle, in_process]
