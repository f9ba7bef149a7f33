"""Starts the servers under test, on loopback, and reads what they cost."""

import contextlib
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import onnx

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PROGRAMS = ROOT / "build/bin"
EXAMPLES = ROOT / "examples/models"

MODEL = "to_nhwc"
MODEL_TEXT = """
<ir_version: 8, opset_import: ["": 18]>
to_nhwc (float[n, c, h, w] x) => (float[n, h, w, c] y) {
  y = Transpose <perm = [0, 2, 3, 1]> (x)
}
"""

# Triton batches as tensord does: whatever is queued when an instance is free.
TRITON_CONFIG = """
backend: "python"
max_batch_size: 32
dynamic_batching {}
input { name: "x" data_type: TYPE_FP32 dims: [-1, -1, -1] }
output { name: "y" data_type: TYPE_FP32 dims: [-1, -1, -1] }
instance_group { kind: KIND_CPU }
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def family(pid: int) -> list[int]:
    """The process and its descendants."""
    members = [pid]
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                members += family(int(stat.parent.name))
    return members


@dataclass
class Server:
    address: str
    pids: list[int]
    startup_seconds: float

    def cpu_seconds(self) -> float:
        """User and system time, from the clocks of clock_getcpuclockid(3)."""
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids)

    def resident_bytes(self) -> int:
        statms = (Path(f"/proc/{pid}/statm").read_text() for pid in self.pids)
        return sum(int(s.split()[1]) for s in statms) * os.sysconf("SC_PAGESIZE")


class Servers(contextlib.ExitStack):
    """Stops every server that it started when its `with` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.repository = self.folder / "models"
        self.model_file = self.repository / MODEL / "1/model.onnx"
        self.model_file.parent.mkdir(parents=True)
        onnx.save(onnx.parser.parse_model(MODEL_TEXT), self.model_file)

    def tensord(self, *flags: str, repository: Path | None = None) -> Server:
        port = free_port()
        command = [
            PROGRAMS / "tensord",
            f"--listen=127.0.0.1:{port}",
            "--metrics-listen=127.0.0.1:0",
            f"--model-repository={repository or self.repository}",
            "--require-models",
        ]
        return self._start([*command, *flags], port, ready=["health"])

    def floor(self, *flags: str) -> Server:
        port = free_port()
        command = [PROGRAMS / "floor_server", f"127.0.0.1:{port}", *flags]
        return self._start(command, port, ready=["transpose", "[1]"])

    def python(self) -> Server:
        port = free_port()
        script = HERE / "python_server.py"
        command = [sys.executable, script, f"127.0.0.1:{port}", self.model_file]
        return self._start(command, port, ready=["models", MODEL])

    def triton(self) -> Server:
        home = Path(importlib.util.find_spec("pytriton").origin).parent / "tritonserver"
        model = self.folder / "triton" / MODEL
        shutil.copytree(self.repository / MODEL, model)
        shutil.copy(HERE / "triton_model.py", model / "1/model.py")
        shutil.copy(HERE / "ort_session.py", model / "1")
        (model / "config.pbtxt").write_text(TRITON_CONFIG)
        # The wheel has a stub for each Python, and none beside its backend.
        backend = self.folder / "backends/python"
        backend.mkdir(parents=True)
        for file in (home / "backends/python").iterdir():
            (backend / file.name).symlink_to(file)
        stub = "triton_python_backend_stub"
        version = "{}.{}".format(*sys.version_info)
        (backend / stub).symlink_to(home / "python_backend_stubs" / version / stub)
        port = free_port()
        command = [
            home / "bin/tritonserver",
            f"--model-repository={model.parent}",
            f"--backend-directory={backend.parent}",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={port}",
            "--allow-http=false",
            "--allow-metrics=false",
            "--exit-timeout-secs=0",
        ]
        python = {"PYTHONHOME": sys.prefix, "LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
        return self._start(command, port, ready=["models", MODEL], **python)

    def _start(self, command: list, port: int, ready: list[str], **env: str) -> Server:
        """Waits until the port is open and `tensorctl *ready` succeeds."""
        log = self.folder / f"{port}.log"
        address = f"127.0.0.1:{port}"
        start = time.monotonic()
        with log.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, env=os.environ | env
            )
        self.callback(process.wait)
        self.callback(process.send_signal, signal.SIGTERM)
        while not (is_open(port) and succeeds(address, ready)):
            if process.poll() is not None or time.monotonic() - start > 120:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.002)
        seconds = time.monotonic() - start
        return Server(address, family(process.pid), seconds)


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def succeeds(address: str, arguments: list[str]) -> bool:
    command = [PROGRAMS / "tensorctl", f"--server={address}", *arguments]
    return subprocess.run(command, capture_output=True).returncode == 0
