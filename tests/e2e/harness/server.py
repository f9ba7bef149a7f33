"""Runs the built server on loopback ports of its own."""

import functools
import os
import re
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import grpc

from harness import BIN, wait_for
from harness.native import Stub

# Proxy variables must not carry a test's requests off this machine.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # A connection for each channel.
]


class Server:
    """A tensord process. With `wait`, it is ready when the constructor returns."""

    def __init__(self, *flags, wait=True, env=None, launcher=(), programs=BIN):
        flags = [str(flag) for flag in flags]
        if not any(flag.startswith("--listen") for flag in flags):
            flags.append("--listen=127.0.0.1:0")
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._channels = []
        self.process = subprocess.Popen(
            [*launcher, programs / "tensord", "--metrics-listen=127.0.0.1:0", *flags],
            stderr=self._log,
            env={**os.environ, **(env or {})},
        )
        if wait:
            try:
                self.wait_for_log("ready, with")
            except AssertionError:
                self.close()
                raise

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def wait_for_log(self, pattern):
        def find():
            alive = self.process.poll() is None
            found = re.search(pattern, self.log)
            assert found or alive, f"the server has exited:\n{self.log}"
            return found

        return wait_for(find, f"{pattern!r} in the log")

    @functools.cached_property
    def address(self):
        return self.wait_for_log(r'serving gRPC on ([^\s"]+)')[1]

    @functools.cached_property
    def http_address(self):
        return self.wait_for_log(r'probes on http://([^\s"]+)')[1]

    @functools.cached_property
    def rest_address(self):
        return self.wait_for_log(r'serving HTTP on ([^\s"]+)')[1]

    def connect(self, *options, credentials=None):
        """A channel with a new connection, closed with the server."""
        options = [*CHANNEL_OPTIONS, *options]
        if credentials:
            channel = grpc.secure_channel(self.address, credentials, options)
        else:
            channel = grpc.insecure_channel(self.address, options)
        self._channels.append(channel)
        return channel

    @functools.cached_property
    def stub(self):
        return Stub(self.connect())

    def get(self, path, timeout=10):
        """The status and body of an HTTP request."""
        try:
            url = f"http://{self.http_address}{path}"
            with HTTP.open(url, timeout=timeout) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metrics(self):
        """Every series, by its name and labels as they are printed."""
        lines = self.get("/metrics")[1].splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in pairs}

    def metric(self, name, **labels):
        """The sum of the series of that name that have those labels."""
        return sum(
            value
            for series, value in self.metrics().items()
            if series.partition("{")[0] == name
            and all(f'{key}="{label}"' in series for key, label in labels.items())
        )

    def wait_for_metric(self, name, value, **labels):
        wait_for(lambda: self.metric(name, **labels) == value, f"{name} = {value}")

    def status(self, field):
        """A number from /proc/PID/status; sizes in bytes."""
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        number, unit = re.search(rf"{field}:\s+(\d+)( kB)?", text).groups()
        return int(number) * (1024 if unit else 1)

    def is_idle(self):
        now = self.metrics()
        return (
            now["tensord_calls_accepted_total"] == now["tensord_calls_finished_total"]
            and now["tensord_reserved_bytes"] == 0
            and now["tensord_queue_depth"] == 0
            and now["tensord_reads_waiting"] == 0
            and now.get("tensord_http_requests_open", 0) == 0
        )

    def disconnect(self):
        while self._channels:
            self._channels.pop().close()
        self.__dict__.pop("stub", None)

    def finish(self):
        """Checks that nothing is left held, and that the server stops cleanly."""
        try:
            self.disconnect()
            if self.process.returncode is None:
                assert self.process.poll() is None, f"the server died:\n{self.log}"
                wait_for(self.is_idle, "the server to let go of everything")
                self.process.terminate()
                assert self.process.wait(30) == 0, self.log
        finally:
            self.close()

    def close(self):
        self.process.kill()
        self.process.wait()
        self._log.close()
