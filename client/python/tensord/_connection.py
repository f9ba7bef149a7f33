"""A channel and its methods, for either kind of client."""

import json
import os
import re
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
import numpy as np

T = TypeVar("T")

# A conversation with the server that does no input or output itself, so that both
# clients can hold it. It yields a method and a request, and is sent the reply; or
# it yields the seconds to wait.
Talk = Generator[tuple[str, bytes] | float, bytes, T]

NATIVE = "/tensord.v1.TensorService/"
MODELS = "/inference.GRPCInferenceService/"

File = str | os.PathLike[str]

# In seconds. A much longer timeout overflows in gRPC, and passes at once.
_FOREVER = 1e9


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca_file`, gRPC's default authorities are trusted."""

    ca_file: File | None = None
    cert_file: File | None = None  # With `key_file`, for mutual TLS.
    key_file: File | None = None
    server_name: str | None = None  # If the certificate's is not the address's.


def _options(max_attempts: int) -> list[tuple[str, Any]]:
    if not 1 <= max_attempts <= 5:
        raise ValueError(f"max_attempts: {max_attempts} is not from 1 to 5")
    policy = {
        "retryableStatusCodes": ["UNAVAILABLE"],
        "maxAttempts": max_attempts,
        "initialBackoff": "0.02s",
        "backoffMultiplier": 3,
        "maxBackoff": "1s",
    }
    config: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
    if max_attempts > 1:
        config["methodConfig"] = [{"name": [{}], "retryPolicy": policy}]
    return [
        ("grpc.service_config", json.dumps(config)),
        ("grpc.service_config_disable_resolution", 1),
        ("grpc.max_receive_message_length", -1),
        # By default, a request above 256 KiB gets no second attempt.
        ("grpc.per_rpc_retry_buffer_size", 2**31 - 1),
        # By default, a server that came back could go unnoticed for two minutes.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        # Despite its name, this is the time that an attempt to connect is given. By
        # default, a replica that has vanished would hold calls up for 20 s.
        ("grpc.min_reconnect_backoff_ms", 3000),
        # A lost connection prompts a new look-up of the name, but by default only 30 s
        # after the last. This is soon enough for a call's retries to benefit.
        ("grpc.dns_min_time_between_resolutions_ms", 100),
        # A frozen replica keeps its connection open, and so its turn. Pings go out
        # between calls too, since calls with short deadlines are seldom open when one
        # is due.
        ("grpc.keepalive_time_ms", 5000),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
        # The first is the documented setting, and the second the one that gRPC obeys.
        # On a slow link, a ping waits behind the tensors sent before it.
        ("grpc.keepalive_timeout_ms", 15_000),
        ("grpc.http2.ping_timeout_ms", 15_000),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", 0),
    ]


def _metadata(token: str | None) -> tuple[tuple[str, str], ...]:
    if not token:
        return ()
    token = token.removeprefix("\ufeff").strip()  # As read from a file.
    if not re.fullmatch("[!-~]+", token):  # gRPC's own error would print it.
        raise ValueError("token: it must be one word of printable ASCII")
    return (("authorization", f"Bearer {token}"),)


def _keep_freed_pages() -> None:
    """gRPC copies a large message several times, and faulting in each copy's pages
    costs more than the copying. glibc keeps freed memory up to twice the largest
    block of under 32 MiB that it has had back. So it gets one, never touched."""
    np.empty(31 << 20, np.uint8)


class Settings:
    """What a client was given, checked."""

    def __init__(
        self,
        address: str,
        timeout: float | None,
        max_attempts: int,
        tls: Tls | bool | None,
        token: str | None,
    ) -> None:
        self.address, self.timeout = address, timeout
        self.options, self.metadata = _options(max_attempts), _metadata(token)
        self.credentials = None
        if tls is True:
            tls = Tls()
        if not tls:
            return
        if (tls.key_file is None) != (tls.cert_file is None):
            raise ValueError("tls: cert_file and key_file go together")
        files = tls.ca_file, tls.key_file, tls.cert_file
        pems = (None if file is None else Path(file).read_bytes() for file in files)
        self.credentials = grpc.ssl_channel_credentials(*pems)
        if tls.server_name:
            self.options.append(("grpc.ssl_target_name_override", tls.server_name))

    def countdown(
        self, timeout: float | None, renewed: bool
    ) -> Callable[[], float | None]:
        """The seconds that a call has left, of its own timeout or else the client's.

        If `renewed`, each of its RPCs has them all.
        """
        seconds = self.timeout if timeout is None else timeout
        if seconds is None or seconds > _FOREVER:
            return lambda: None
        end = time.monotonic() + seconds
        return lambda: seconds if renewed else max(end - time.monotonic(), 0)


class Connection:
    """`api` is the module grpc, or grpc.aio. Messages are bytes."""

    def __init__(self, api: Any, settings: Settings) -> None:
        address, options = settings.address, settings.options
        if settings.credentials is None:
            self.channel = api.insecure_channel(address, options)
        else:
            self.channel = api.secure_channel(address, settings.credentials, options)
        self._metadata = settings.metadata
        _keep_freed_pages()
        self._methods: dict[str, Any] = {}

    def call(self, method: str, request: bytes, timeout: float | None) -> Any:
        if method not in self._methods:
            self._methods[method] = self.channel.unary_unary(method)
        return self._methods[method](request, metadata=self._metadata, timeout=timeout)

    def run_stream(self, requests: Any) -> Any:
        return self.channel.stream_stream(NATIVE + "RunStream")(
            requests, metadata=self._metadata
        )
