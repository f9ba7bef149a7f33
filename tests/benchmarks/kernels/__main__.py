"""Times tensord's kernels beside the memory limit and four other libraries.

docs/performance.md describes the parts and the method.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cases
import report

WORKLOADS = Path("tests/benchmarks/workloads.jsonl")

# Freed memory stays with the process and lies on huge pages, as tensord's does.
MALLOC = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("mmap_max=0", f"trim_threshold={16 << 30}", "hugetlb=1")
)
ENVIRONMENT = {
    "GLIBC_TUNABLES": MALLOC,
    "KMP_BLOCKTIME": "1",  # Milliseconds that PyTorch's threads spin for.
    "ORT_DISABLE_TELEMETRY": "1",
}
# ONNX Runtime has no such switch, so it keeps whatever AVX-512 code it has.
WITHOUT_AVX512 = {
    "GLIBC_TUNABLES": f"{MALLOC}:glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def parse_arguments():
    parser = argparse.ArgumentParser("./dev bench kernels", description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help=f"workloads, in place of {WORKLOADS}")
    add(
        "--parts",
        nargs="*",
        choices=report.PARTS,
        metavar="PART",
        help=f"any of {', '.join(report.PARTS)}; all, or with a file the first two",
    )
    add("--filter", type=re.compile, default="", help="a regular expression for names")
    add("--seed", type=int, default=1, help="of the sweep")
    add("--count", type=int, default=200, help="of the sweep")
    add("--out", type=Path, default=Path("build/bench"), help="a folder for results")
    add("--keep", action="store_true", help="add to the results that are there")
    add("--resume", action="store_true", help="the same, and skip those workloads")
    return parser.parse_args()


def read_workloads(path):
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from None
    workloads = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            workload = json.loads(line)
            name, _ = workload["name"], workload["request"]["input"]
        except (ValueError, LookupError, TypeError):
            problem = "not a JSON object with a name and a request"
            raise SystemExit(f"{path}:{number}: {problem}") from None
        if workloads.setdefault(name, workload) is not workload:
            raise SystemExit(f"{path}:{number}: an earlier workload is named {name}")
    return list(workloads.values())


def measure(part, workloads):
    """Yields each workload's name and result."""
    environment = os.environ | ENVIRONMENT | (WITHOUT_AVX512 if part == "avx2" else {})
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("measure.py")],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        with process.stdin as job:
            job.write(json.dumps({"part": part, "workloads": workloads}).encode())
        yield from map(json.loads, process.stdout)
    if process.returncode != 0:
        raise SystemExit(f"the part {part} failed")


def main():
    args = parse_arguments()
    listed = read_workloads(args.file or WORKLOADS)
    made_up = {
        "sweep": cases.sweep(args.seed, args.count),
        "graphs": cases.graphs(),
        "server": [*listed, *cases.controls()],
        "threads": cases.threads(),
        "windows": cases.windows(),
    }
    default_parts = list(report.PARTS)[: 2 if args.file else None]
    args.out.mkdir(parents=True, exist_ok=True)
    saved = args.out / "results.json"
    keep = (args.keep or args.resume) and saved.exists()
    results = json.loads(saved.read_text()) if keep else {}
    for part in default_parts if args.parts is None else args.parts:
        chosen = [w for w in made_up.get(part, listed) if args.filter.search(w["name"])]
        if args.resume:
            chosen = [w for w in chosen if w["name"] not in results.get(part, {})]
        if not chosen:
            continue
        print(f"{part}: {len(chosen)} workloads", file=sys.stderr)
        for name, result in measure(part, chosen):
            results.setdefault(part, {})[name] = result
            # An interrupted run leaves a whole file to resume from.
            saved.with_suffix(".part").write_text(json.dumps(results))
            saved.with_suffix(".part").replace(saved)
    if not results:
        raise SystemExit("no workload was measured")

    text = report.markdown(results)
    print(text)
    (args.out / "report.md").write_text(text)
    if "workloads" in results:
        import chart  # Matplotlib takes a while to import.

        chart.draw(results["workloads"], args.out / "kernels.svg")
    print(f"Written to {args.out}/", file=sys.stderr)
    if wrong := report.wrong_answers(results):
        raise SystemExit(f"tensord's answer is in doubt for {', '.join(wrong)}")


if __name__ == "__main__":
    main()
