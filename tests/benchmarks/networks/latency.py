"""One request at a time, on each engine in turn."""

import random
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import engines
import models
import numpy as np
from harness.inference import Client
from harness.server import Server

TURN_SECONDS = 0.1


@contextmanager
def serving(entries, *flags):
    """A server of just these files or folders."""
    with tempfile.TemporaryDirectory() as folder:
        for entry in entries:
            Path(folder, entry.name).symlink_to(entry.resolve())
        server = Server(f"--model-repository={folder}", *flags)
        try:
            yield server
        finally:
            server.close()


def race(contestants, turns):
    """Each one's median call in its best turn."""
    best = {}
    for turn in range(turns):
        for name in random.Random(turn).sample(list(contestants), len(contestants)):
            times = []
            while sum(times) < TURN_SECONDS and len(times) < 50:
                times.append(contestants[name]()[0])
            # The first call finds another engine's weights in the cache.
            median = statistics.median(times[1:] or times)
            best[name] = min(median, best.get(name, median))
    return best


def distance(got, want):
    """The largest difference, as a share of the largest output."""
    shares = [0.0]
    for name, array in want.items():
        if name not in got or got[name].shape != array.shape:
            return float("inf")
        difference = np.abs(got[name].astype(float) - array).max(initial=0)
        shares.append(difference / (np.abs(array.astype(float)).max(initial=0) or 1))
    return float(np.max(shares))


def measure(name, entry, path, threads, turns):
    with serving([entry], f"--threads={threads}") as server:
        feeds = models.feeds_for(entry, Client(server).get_model_metadata(name))
        contestants = {"tensord": engines.tensord(server, name, feeds)}
        ours = contestants["tensord"]()[1]
        distances = {}
        for peer, prepare in engines.PEERS.items():
            try:
                run = prepare(path, feeds, threads)
                distances[peer] = distance(run()[1], ours)
                contestants[peer] = run
            except Exception as error:  # The peers have no common type for these.
                print(f"{peer} cannot run {name}: {error}"[:300], file=sys.stderr)
        result = {"times": race(contestants, turns), "distances": distances}
    if "ONNX Runtime" in distances:
        result["multiply_adds"] = models.multiply_adds(path, feeds)
    return result
