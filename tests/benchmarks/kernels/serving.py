"""Asks a running server how long its kernels took."""

import contextlib
import importlib
import statistics
import subprocess
import sys
import tempfile

import grpc
from google.protobuf import json_format

CALLS = 5


class Server:
    def __init__(self, channel, messages):
        self.messages = messages
        self.run = channel.unary_unary(
            "/tensord.v1.TensorService/Run",
            response_deserializer=messages.RunResponse.FromString,
        )

    def timer(self, request, array):
        """A function that gives the median compute_ns of a few calls, in µs."""
        message = json_format.ParseDict(request, self.messages.RunRequest())
        message.input.data = array.tobytes()
        payload = message.SerializeToString()
        calls = CALLS if len(payload) < 16e6 else 1

        def call():
            response = self.run(payload, timeout=60, wait_for_ready=True)
            return response.stats.compute_ns / 1e3

        return lambda: statistics.median(call() for _ in range(calls))


@contextlib.contextmanager
def start():
    """Runs build/bin/tensord with one worker."""
    with tempfile.TemporaryDirectory() as folder:
        protoc = ["protoc", "-Iprotos/tensord/v1", f"--python_out={folder}"]
        subprocess.run([*protoc, "tensord.proto"], check=True)
        sys.path.append(folder)
        address = f"unix:{folder}/socket"
        flags = [f"--listen={address}", "--metrics-listen=127.0.0.1:0", "--threads=1"]
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.initial_reconnect_backoff_ms", 100),
        ]
        with (
            subprocess.Popen(
                ["build/bin/tensord", *flags], stdout=sys.stderr
            ) as process,
            grpc.insecure_channel(address, options) as channel,
        ):
            try:
                yield Server(channel, importlib.import_module("tensord_pb2"))
            finally:
                process.terminate()
