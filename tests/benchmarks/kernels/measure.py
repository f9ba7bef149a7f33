"""Measures one part of the benchmark, in the environment that __main__ sets.

Reads a job in JSON from standard input, and writes a line for each workload.
"""

import contextlib
import json
import os
import sys
import tempfile

import cases
import race
import serving

CORES = len(os.sched_getaffinity(0))


def alone(tensord, workload):
    tensord.ask(load=workload)
    timers = {name: tensord.timer(name) for name in ("limit", "auto")}
    return race.take_turns(timers)


def measurer(part, tensord, stack):
    """The function that gives a workload's result in this part."""

    def scale(workload):
        larger = alone(tensord, cases.ten_times(workload))
        return {"times": alone(tensord, workload), "ten_times": larger}

    def threads(workload):
        tensord.ask(load=workload)
        timers = {str(n): tensord.timer("auto", n) for n in (1, 2)}
        return {"times": race.take_turns(timers)}

    def served(workload):
        tensord.ask(load=workload)
        timers = {
            "auto": tensord.timer("auto"),
            "server": running.timer(workload["request"], tensord.inputs(workload)[0]),
        }
        return {"times": race.take_turns(timers)}

    if part == "server":
        running = stack.enter_context(serving.start())
        return served
    if part == "windows":
        return lambda workload: {"times": alone(tensord, workload)}
    if part in ("scale", "threads"):
        return scale if part == "scale" else threads
    backends = {
        "workloads": ["auto", "onednn", "simd", "reference"],
        "sweep": ["auto", "onednn", "simd"],
    }.get(part, ["auto"])
    count = CORES if part == "all_threads" else 1
    return lambda workload: race.race(tensord, workload, backends, count)


def main():
    job = json.load(sys.stdin)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        tensord = race.Tensord(folder, avx2=job["part"] == "avx2")
        stack.enter_context(tensord.process)
        measure = measurer(job["part"], tensord, stack)
        for workload in job["workloads"]:
            print(json.dumps([workload["name"], measure(workload)]), flush=True)


if __name__ == "__main__":
    main()
