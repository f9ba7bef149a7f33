"""Measures what serving costs."""

import argparse

from measure import SIZES, Bench, print_table
from parts import PARTS
from servers import Servers


def main() -> None:
    parts = {part.__name__.replace("_", "-"): part for part in PARTS}
    parser = argparse.ArgumentParser(prog="./dev bench serving", description=__doc__)
    parser.add_argument("--part", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--size", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seconds", type=float, default=0.4, help="of each run")
    parser.add_argument("--rounds", type=int, default=15, help="runs in a median")
    flags = parser.parse_args()
    if flags.seconds <= 0 or flags.rounds <= 0:
        parser.error("--seconds and --rounds must be above 0")

    bench = Bench(flags.seconds, flags.rounds, [SIZES[name] for name in flags.size])
    for name in flags.part:
        print(f"## {parts[name].__doc__}\n", flush=True)
        with Servers() as servers:
            parts[name](bench, servers)
    if bench.summary:
        print_table(["figure", "measured"], list(map(list, bench.summary.items())))


main()
