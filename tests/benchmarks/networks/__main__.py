"""Times whole networks on tensord, ONNX Runtime and OpenVINO.

docs/network-performance.md describes the method.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import latency
import load
import models
import report
from harness import BIN
from tritonclient.utils import InferenceServerException


def parse_arguments():
    parser = argparse.ArgumentParser("./dev bench networks", description=__doc__)
    add = parser.add_argument
    add("repository", nargs="?", type=Path, help="by default, twelve common networks")
    add("--filter", type=re.compile, default="", help="a regular expression for names")
    cores = len(os.sched_getaffinity(0))
    add("--threads", type=int, nargs="*", default=sorted({1, cores}), metavar="N")
    add(
        "--scaling",
        nargs="+",
        default=[],
        metavar="MODEL",
        help="to load on 1 thread and on all",
    )
    add("--queries", metavar="MODEL", help="a text model, to load with short queries")
    add("--beside", metavar="MODEL", help="a slow model, to run beside those queries")
    add("--turns", type=int, default=7, help="that each engine takes")
    add("--out", type=Path, default=Path("build/bench"), help="a folder for results")
    args = parser.parse_args()
    if args.repository and not args.repository.is_dir():
        parser.error(f"{args.repository} is not a folder")
    if min([args.turns, *args.threads]) < 1:
        parser.error("--turns and --threads must be at least 1")
    if args.beside and not args.queries:
        parser.error("--beside needs --queries")
    return args


def common_networks():
    folder = Path("build/networks/common")
    subprocess.run([sys.executable, "tests/networks/common.py", folder], check=True)
    return folder


def under_load(args, files):
    for name in filter(None, [*args.scaling, args.queries, args.beside]):
        if name not in files:
            raise SystemExit(f"no model is named {name}")
    cores = len(os.sched_getaffinity(0))
    if args.scaling:
        header = [f"Gain on {cores} threads", "One request", "Throughput"]
        rows = [
            load.scaling(name, files[name][0], cores, args.turns)
            for name in args.scaling
        ]
        yield report.table(header, rows)
    if args.queries:
        yield load.batching(args.queries, *files[args.queries], args.turns)
    if args.beside:
        pair = [(name, files[name][0]) for name in (args.queries, args.beside)]
        yield load.neighbours(*pair, cores)


def main():
    args = parse_arguments()
    files = models.network_files(args.repository or common_networks())
    files = {name: paths for name, paths in files.items() if args.filter.search(name)}
    if not files:
        raise SystemExit("no model to measure")
    peak = float(subprocess.check_output([BIN / "peak_bench"]))
    parts = [f"One thread's float32 peak is {2 * peak / 1e9:.0f} GFLOP/s.\n"]
    results = {threads: {} for threads in args.threads}
    for threads, part in results.items():
        for name, paths in files.items():
            print(f"{name}, threads: {threads}", file=sys.stderr)
            try:
                part[name] = latency.measure(name, *paths, threads, args.turns)
            except InferenceServerException as error:
                print(f"tensord cannot run {name}: {error}", file=sys.stderr)
        parts.append(report.latencies(part, threads, peak))

    parts += under_load(args, files)

    print(text := "\n".join(parts))
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "networks.md").write_text(text)
    (args.out / "networks.json").write_text(json.dumps(results))
    if results.get(1):
        report.draw(results[1], args.out / "networks.svg")
    print(f"Written to {args.out}/", file=sys.stderr)
    if any(len(part) < len(files) for part in results.values()):
        raise SystemExit("tensord could not run every model")


if __name__ == "__main__":
    main()
