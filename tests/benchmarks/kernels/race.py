"""Times the contestants on one workload, and checks that they agree."""

import functools
import json
import math
import random
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import steps

ROUNDS = 11
TURN_SECONDS = 0.002

# Of the largest magnitude in the answer. The peers' sums are the loose ones.
TOLERANCES = {"float64": 1e-9, "float32": 1e-3, "float16": 1e-2, "bfloat16": 4e-2}


class Tensord:
    """A kernel_worker process, whose source describes the commands."""

    def __init__(self, folder, avx2):
        self.prefix = str(Path(folder) / "tensor")
        self.process = subprocess.Popen(
            ["build/bin/kernel_worker", *["--avx2"] * avx2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, **command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"kernel_worker ended on {json.dumps(command)}")
        return json.loads(answer)

    def read(self, types):
        arrays = [allocate(type_) for type_ in types]
        for i, array in enumerate(arrays):
            with open(f"{self.prefix}{i}", "rb") as file:
                file.readinto(array.reshape(-1).view(np.uint8))
        return arrays

    def inputs(self, workload):
        self.ask(save_inputs=self.prefix)
        return self.read(workload.get("inputs") or [workload["request"]["input"]])

    def timer(self, kernels, threads=1):
        return lambda: self.ask(time=TURN_SECONDS, kernels=kernels, threads=threads)


def allocate(type_):
    """An array that starts on a cache line, as tensord's buffers do."""
    dtype, shape = steps.dtype_of(type_), steps.integers(type_.get("shape", []))
    size = math.prod(shape) * dtype.itemsize
    block = np.full(size + 64, 0x55, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + size].view(dtype).reshape(shape)


def time_calls(run):
    """As tensord's side does it: the median of a turn's calls, in microseconds."""
    run()
    times, end = [], time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or not times:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times) * 1e6


def take_turns(timers, pause=0.0):
    """Each contestant's best turn. A noisy spell then hits them all."""
    times = dict.fromkeys(timers, math.inf)
    # What a contestant finds in the cache depends on who ran before it.
    rng = random.Random(1)
    for _ in range(ROUNDS):
        for name, timer in rng.sample(list(timers.items()), len(timers)):
            rivals = [t for other, t in times.items() if other in PEERS]
            # More turns would not bring a slow contestant near the fastest peer.
            hopeless = max(3 * min(rivals, default=0), 2e3) < times[name] < math.inf
            if not hopeless or name not in (*PEERS, "reference"):
                time.sleep(pause)
                times[name] = min(times[name], timer())
    return times


def agree(workload, got, want):
    """Whether two answers differ by no more than rounding."""
    text = json.dumps(workload.get("request", {}))
    exact = not any(k in text for k in ("SUM", "MEAN", "AVERAGE", "RMS", "PROD", '"L'))
    for a, b in zip(got, want, strict=True):
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        if a.tobytes() == b.tobytes():
            continue
        if exact and "model" not in workload:
            return False
        if steps.is_float(b.dtype):
            wide = np.promote_types(b.dtype, np.float32)
            tolerance, a, b = TOLERANCES[b.dtype.name], a.astype(wide), b.astype(wide)
            tolerance *= np.abs(b).max(initial=0, where=np.isfinite(b))
        else:  # Peers round the halves of an average to even.
            tolerance, a, b = int("AVERAGE" in text), a.astype(int), b.astype(int)
        if not np.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True


PEERS = ("ONNX Runtime", "OpenVINO", "PyTorch", "NumPy")


@functools.cache
def peers():
    """Each peer's prepare(workload, inputs, outputs, threads).

    It returns a function that runs the workload, and one that gives the answer.
    Importing them takes seconds, so parts without peers do not.
    """
    import numpy_peer
    import onnx_peers
    import torch_peer

    functions = (
        onnx_peers.prepare_onnxruntime,
        onnx_peers.prepare_openvino,
        torch_peer.prepare,
        numpy_peer.prepare,
    )
    return dict(zip(PEERS, functions, strict=True))


@functools.cache
def overhead(name):
    """What a peer takes for two elements: its calls from Python, and little else."""
    tensor = {"dtype": "FLOAT32", "shape": [1, 2]}
    workload = {"request": {"input": tensor, "steps": [{"transpose": {}}]}}
    arrays = [allocate(tensor)], [allocate({**tensor, "shape": [2, 1]})]
    run, _ = peers()[name](workload, *arrays, 1)
    return min(time_calls(run) for _ in range(ROUNDS))


def race(tensord, workload, backends, threads):
    """Everything measured for one workload, with times in microseconds."""
    types = tensord.ask(load=workload)
    inputs = tensord.inputs(workload)
    result = {"workload": workload, "stages": {}, "absent": {}, "differ": []}
    timers, want = {"limit": tensord.timer("limit")}, None
    for backend in backends:
        plan = {"kernels": backend, "threads": threads}
        result["stages"][backend] = tensord.ask(save_outputs=tensord.prefix, **plan)
        got = tensord.read(types)
        want = want or got
        if not agree(workload, got, want):
            result["differ"].append(backend)
        timers[backend] = tensord.timer(**plan)

    # Some peers keep only the addresses of these.
    outputs = {name: list(map(allocate, types)) for name in PEERS}
    for name, prepare in peers().items():
        try:
            run, answer = prepare(workload, inputs, outputs[name], threads)
            run()
        except Exception as error:  # Each library refuses in classes of its own.
            result["absent"][name] = str(error).strip().splitlines()[-1]
            continue
        if agree(workload, answer(), want):
            timers[name] = functools.partial(time_calls, run)
        else:
            result["differ"].append(name)

    # The pause outlasts the spinning of the last contestant's threads.
    times = take_turns(timers, pause=0.002 if threads > 1 else 0)
    for name in times.keys() & PEERS:
        floor = min(times[name], times["limit"] / threads)
        times[name] = max(times[name] - overhead(name), floor)
    return {**result, "times": times}
