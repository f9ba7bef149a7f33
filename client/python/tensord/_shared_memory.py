"""The regions in which a client passes a model's tensors."""

import mmap
import os
import secrets
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tensord import _protos
from tensord._connection import MODELS, Talk

_ALIGNMENT = 64
# For one client. The server has 1,024 for all.
_MAX_REGIONS = 32


def aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


class Region:
    """A lease: the server keeps it for as long as this process has it mapped."""

    def __init__(self, name: str, memory: mmap.mmap) -> None:
        self.name, self.memory = name, memory

    @contextmanager
    def ended_by_failure(self) -> Iterator[None]:
        """The server may yet write to a failed call's region, so it is not used again.
        And the exception, which the caller may keep, must not keep the lease."""
        try:
            yield
        except BaseException:
            with suppress(BufferError):  # It failed while reading the outputs.
                self.memory.close()
            raise

    def place(self, tensor: Any, offset: int, size: int) -> None:
        """Says in a request that `tensor` lies here."""
        tensor.parameters["shared_memory_region"].string_param = self.name
        tensor.parameters["shared_memory_offset"].int64_param = offset
        tensor.parameters["shared_memory_byte_size"].int64_param = size


class Regions:
    """One for each call in flight, kept for the next. Thread-safe."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.turns = threading.Semaphore(_MAX_REGIONS)  # A call holds one.
        self.free: deque[Region] = deque()

    def take(self, size: int) -> Talk[Region]:
        with suppress(IndexError):
            if len((region := self.free.pop()).memory) >= size:
                return region
            region.memory.close()  # Its lease ends before the next begins.
        return (yield from _register(max(size, mmap.PAGESIZE)))


def _register(size: int) -> Talk[Region]:
    import fcntl  # Windows has none, and can use the rest of the client.

    name = f"tensord.lease.{secrets.token_hex(8)}"
    path = Path("/dev/shm", name)
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        os.posix_fallocate(file, 0, size)  # Else a full /dev/shm would be a SIGBUS.
        fcntl.flock(file, fcntl.LOCK_SH)  # The mapping keeps it.
        region = Region(name, mmap.mmap(file, size))
        request = _protos.RegisterRequest(name=name, key=f"/{name}", byte_size=size)
        with region.ended_by_failure():
            yield MODELS + "SystemSharedMemoryRegister", request.SerializeToString()
    finally:
        os.close(file)
        path.unlink()  # Both sides have it mapped.
    return region
