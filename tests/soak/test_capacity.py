"""Three times what the server can take. It compares rates, so run it alone."""

import os

from harness.load import Load

MIB = 1 << 20
REQUEST = ["float32[8,3,224,224]", "transpose", "perm=0,2,3,1"]


def test_overload_costs_neither_memory_nor_throughput(start_server):
    server = start_server("--memory-budget=256MiB")

    def level(*flags, seconds=4):
        return Load(server.address, *REQUEST, *flags, seconds=seconds, warmup=1).level()

    def throughput(concurrency):
        return level(f"--concurrency={concurrency}", "--connections=64")["throughput"]

    def latency():
        return level("--rate=20")["latency_ms"]["p50"]

    before = latency()
    peak = max(map(throughput, (4, 16, 32)))
    overloaded = level(f"--rate={3 * peak}", "--connections=64", seconds=20)
    after, memory = latency(), server.status("VmHWM")
    print(
        f"\n{peak:.0f} requests/s at the peak, {overloaded['throughput']:.0f} under "
        f"overload; {memory / MIB:.0f} MiB; p50 {before:.1f} ms, then {after:.1f} ms"
    )
    assert overloaded["wrong"] == 0
    assert set(overloaded["errors"]) == {"UNAVAILABLE"}
    assert memory < (2 * 256 + 128) * MIB
    assert overloaded["throughput"] > 0.8 * peak
    assert after < 2 * before
    assert server.status("Threads") < 16 + 4 * os.cpu_count()
