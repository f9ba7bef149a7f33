"""What the parts share: servers, turns and tables."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from harness import wait_for
from harness.rest import LISTEN
from harness.server import Server


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def take_turns(contestants, turns):
    """Each one's results, from turns in shuffled order after one to warm up."""
    results = {name: [] for name in contestants}
    for turn in range(turns + 1):
        for name in random.Random(turn).sample(list(contestants), len(contestants)):
            results[name].append(contestants[name]())
    return {name: figures[1:] for name, figures in results.items()}


def tensord(folder, *flags):
    """The folder is served as "m"."""
    model = [f"--model-repository={folder}", "--model-name=m", "--require-models"]
    return contextlib.closing(Server(*model, LISTEN, *flags))


@contextlib.contextmanager
def other_server(command, **variables):
    """Runs a program that takes --host and --port, in a process group of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host, port = probe.getsockname()

    def listens():
        assert process.poll() is None, f"{command[0]} has exited"
        with socket.socket() as connection:
            return connection.connect_ex((host, port)) == 0

    command = [*command, f"--host={host}", f"--port={port}"]
    with subprocess.Popen(
        command, env=os.environ | variables, process_group=0
    ) as process:
        try:
            wait_for(listens, "it to listen", timeout=180)
            yield SimpleNamespace(rest_address=f"{host}:{port}", process=process)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def megabytes(pid):
    """Of a process and its children, with shared pages counted once."""
    own = re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]
    statuses = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            statuses[file.parent.name] = file.read_text().rpartition(")")[2].split()
    children = [child for child, fields in statuses.items() if fields[1] == str(pid)]
    return int(own) * 1024 / 1e6 + sum(map(megabytes, children))
