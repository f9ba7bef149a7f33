"""Many requests at once: more threads, batches, and short requests beside long ones."""

import json
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import engines
import models
import numpy as np
from harness import BIN
from harness.inference import Client
from latency import serving
from report import table

CALLERS = 32
QUERY_LENGTHS = range(4, 17)
SECONDS = 2


def run(server, requests, *flags, seconds=SECONDS):
    """The results of `tensorctl load`. A request is a model, its feeds and a weight."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for number, (name, feeds, weight) in enumerate(requests):
            files = {port: f"{folder}/{number}_{i}.npy" for i, port in enumerate(feeds)}
            for port, file in files.items():
                np.save(file, feeds[port])
            line = {"name": name, "model": name, "inputs": files, "weight": weight}
            lines.append(json.dumps(line))
        (mix := Path(folder, "mix.jsonl")).write_text("\n".join(lines))
        command = [BIN / "tensorctl", "load", f"--server={server.address}", "--json=-"]
        command += [f"--mix={mix}", f"--duration={seconds}s", "--warmup=0.5s", *flags]
        return json.loads(subprocess.check_output(command))["levels"][0]


def feeds_of(server, name, entry):
    return models.feeds_for(entry, Client(server).get_model_metadata(name))


def queries(server, name, entry):
    """The first tokens of the model's request, at each length."""
    feeds = feeds_of(server, name, entry)
    return [{port: x[:, :n] for port, x in feeds.items()} for n in QUERY_LENGTHS]


def best_turns(contestants, turns):
    rounds = [{name: go() for name, go in contestants.items()} for _ in range(turns)]
    return {name: max(figures[name] for figures in rounds) for name in contestants}


def throughput(server, name, requests, callers):
    """Where few calls end in the time, it goes by their median instead."""
    mix = [(name, feeds, 1) for feeds in requests]
    level = run(server, mix, f"--concurrency={callers}")
    if level["succeeded"] < 10 * callers:
        return callers / level["latency_ms"]["p50"] * 1e3
    return level["throughput"]


def scaling(name, entry, threads, turns):
    with (
        serving([entry], "--threads=1") as one,
        serving([entry], f"--threads={threads}") as many,
    ):
        feeds = [feeds_of(one, name, entry)]
        contestants = {
            "one": lambda: throughput(one, name, feeds, 2),
            "many, alone": lambda: throughput(many, name, feeds, 1),
            "one, alone": lambda: throughput(one, name, feeds, 1),
            "many": lambda: throughput(many, name, feeds, 2 * threads),
        }
        rates = best_turns(contestants, turns)
    gains = rates["many, alone"] / rates["one, alone"], rates["many"] / rates["one"]
    return [name, *(f"{gain:.2f}" for gain in gains)]


def sorted_batches(path, requests):
    """Requests a second on ONNX Runtime: the best of several sizes of padded batch."""
    session = engines.ort_session(path, 1)
    waiting = [requests[i * len(requests) // CALLERS] for i in range(CALLERS)]

    def padded(group):
        def pad(x, port):
            return np.pad(x, [(0, 0), (0, group[-1][port].shape[1] - x.shape[1])])

        return {p: np.vstack([pad(each[p], p) for each in group]) for p in group[0]}

    def rate(size):
        batches = [padded(waiting[i : i + size]) for i in range(0, CALLERS, size)]
        times = []
        for _ in range(6):
            start = time.perf_counter()
            for batch in batches:
                session.run(None, batch)
            times.append(time.perf_counter() - start)
        return CALLERS / statistics.median(times)

    return max(map(rate, (4, 8, 16, 32)))


def batching(name, entry, path, turns):
    with ExitStack() as stack:
        merging = stack.enter_context(serving([entry], "--threads=1"))
        single = serving([entry], "--threads=1", "--max-batch-size=1")
        single = stack.enter_context(single)
        requests = queries(merging, name, entry)
        contestants = {
            "tensord": lambda: throughput(merging, name, requests, CALLERS),
            "`--max-batch-size=1`": lambda: throughput(single, name, requests, CALLERS),
            "ONNX Runtime in process": lambda: sorted_batches(path, requests),
            "tensord, one caller": lambda: throughput(merging, name, requests, 1),
            "`--max-batch-size=1`, one caller": lambda: throughput(
                single, name, requests, 1
            ),
        }
        rates = best_turns(contestants, turns)
    rows = [[who, f"{rate:.0f}"] for who, rate in rates.items()]
    return table([f"{name}, {CALLERS} callers, 1 thread", "Queries a second"], rows)


def neighbours(short, long, threads):
    """Each is a name and an entry. The long requests take half of the capacity."""
    with serving([short[1], long[1]], f"--threads={threads}") as server:
        feeds, requests = feeds_of(server, *long), queries(server, *short)
        rate = throughput(server, long[0], [feeds], 2 * threads) / 2
        mix = [(long[0], feeds, 1), *((short[0], query, 1) for query in requests)]
        level = run(server, mix, f"--rate={rate * len(mix)}", "--poisson", seconds=30)
    rows = [
        [name, *(f"{tally['latency_ms'][p]:.1f}" for p in ("p50", "p99"))]
        for name, tally in level["by_name"].items()
    ]
    return table([f"Together on {threads} threads", "p50, ms", "p99, ms"], rows)
