"""Three times what the server can take. It compares rates, so run it alone."""

import os
from statistics import median

from harness.load import Load

MIB = 1 << 20
REQUEST = ["float32[8,3,224,224]", "transpose", "perm=0,2,3,1"]


def test_overload_costs_neither_memory_nor_throughput(start_server):
    server = start_server("--memory-budget=256MiB")

    def level(*flags, seconds=3):
        return Load(server.address, *REQUEST, *flags, seconds=seconds, warmup=1).level()

    def throughput(concurrency):
        return level(f"--concurrency={concurrency}", "--connections=64")["throughput"]

    def latency():
        return level("--rate=20")["latency_ms"]["p50"]

    before = latency()
    best = max((4, 16, 32), key=throughput)
    # The two loads take turns, so that a noisy spell meets both.
    peaks, rates = [], []
    for _ in range(5):
        peaks.append(throughput(best))
        overloaded = level(f"--rate={3 * peaks[-1]}", "--connections=64", seconds=5)
        assert overloaded["wrong"] == 0
        assert set(overloaded["errors"]) == {"UNAVAILABLE"}
        rates.append(overloaded["throughput"])
    after, memory = latency(), server.status("VmHWM")
    peak, rate = median(peaks), median(rates)
    print(
        f"\n{peak:.0f} requests/s at the peak, {rate:.0f} under overload; "
        f"{memory / MIB:.0f} MiB; p50 {before:.1f} ms, then {after:.1f} ms"
    )
    assert memory < (2 * 256 + 128) * MIB
    assert rate > 0.8 * peak
    assert after < 2 * before
    assert server.status("Threads") < 16 + 4 * os.cpu_count()
