"""Drives servers with `tensorctl load`, and prints tables."""

import json
import random
import statistics
import subprocess
from dataclasses import astuple, dataclass, field

from servers import MODEL, PROGRAMS, Server


@dataclass(frozen=True)
class Size:
    name: str
    shape: tuple[int, ...]
    in_flight: int

    def native(self) -> list[str]:
        return [f"float32{list(self.shape)}", "transpose", "perm=0,2,3,1"]

    def model(self) -> list[str]:
        return [f"--model={MODEL}", f"float32{list(self.shape)}"]


SMALL = Size("1 KiB", (1, 4, 8, 8), in_flight=64)
MEDIUM = Size("0.6 MB", (1, 3, 224, 224), in_flight=4)
LARGE = Size("4.8 MB", (8, 3, 224, 224), in_flight=4)
SIZES = {"small": SMALL, "medium": MEDIUM, "large": LARGE}


def load(server: Server, seconds: float, *arguments: str) -> dict:
    """One level's results. Any failed request or wrong answer raises."""
    command = [PROGRAMS / "tensorctl", "load", f"--server={server.address}"]
    command += [f"--duration={seconds}s", "--json=-", *arguments]
    return json.loads(subprocess.check_output(command))["levels"][0]


@dataclass
class Cost:
    cpu_us: float  # The server's, for each request.
    throughput: float
    p50_ms: float
    p99_ms: float
    kernel_us: float  # The median that native replies report; otherwise 0.
    batch: float


def cost(server: Server, seconds: float, *arguments: str) -> Cost:
    before = server.cpu_seconds()
    level = load(server, seconds, "--warmup=0s", *arguments)
    cpu = server.cpu_seconds() - before
    requests = level["requests"] + 1  # The first, sent alone, is not listed.
    return Cost(
        cpu_us=1e6 * cpu / requests,
        throughput=level["throughput"],
        p50_ms=level["latency_ms"]["p50"],
        p99_ms=level["latency_ms"]["p99"],
        kernel_us=1e3 * level.get("server_compute_ms", {"p50": 0})["p50"],
        batch=level.get("mean_batch_size", 0),
    )


@dataclass
class Bench:
    seconds: float
    rounds: int
    sizes: list[Size]
    summary: dict[str, float] = field(default_factory=dict)

    def compare(
        self, runs: dict[str, tuple[Server, list[str]]], in_flight: int
    ) -> dict[str, Cost]:
        """Each run's medians. Runs take turns, so that drift meets them alike."""
        samples: dict[str, list[Cost]] = {name: [] for name in runs}
        rng = random.Random(1)
        for seconds in [self.seconds / 3] + [self.seconds] * self.rounds:
            for name, (server, arguments) in rng.sample(list(runs.items()), len(runs)):
                flags = [*arguments, f"--concurrency={in_flight}"]
                samples[name].append(cost(server, seconds, *flags))
        return {
            name: Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))
            for name, (_warm_up, *costs) in samples.items()
        }


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def print_table(header: list[str], rows: list[list]) -> None:
    """As Markdown, in aligned columns."""
    cells = [[c if isinstance(c, str) else number(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    for row in [header, ["-" * width for width in widths], *cells]:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def print_costs(title: str, costs: dict[str, Cost]) -> None:
    print_table(
        [title, "server CPU, µs", "requests/s", "p50, ms", "p99, ms"],
        [[n, c.cpu_us, c.throughput, c.p50_ms, c.p99_ms] for n, c in costs.items()],
    )
