"""The regions in which a client passes a model's tensors."""

import mmap
import os
import secrets
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensord import _protos
from tensord._connection import MODELS, Talk
from tensord._errors import Error

_ALIGNMENT = 64


def aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


class Region:
    def __init__(self, name: str, memory: mmap.mmap) -> None:
        self.name, self.memory = name, memory

    def place(self, tensor: Any, offset: int, size: int) -> None:
        """Says in a request that `tensor` lies here."""
        tensor.parameters["shared_memory_region"].string_param = self.name
        tensor.parameters["shared_memory_offset"].int64_param = offset
        tensor.parameters["shared_memory_byte_size"].int64_param = size


class Regions:
    """One for each call in flight, kept for the next. Thread-safe."""

    def __init__(self) -> None:
        self.free: deque[Region] = deque()
        # A failed call's. The server may have forgotten it, or may yet write to it.
        self.spent: deque[Region] = deque()

    def take(self, size: int) -> Talk[Region]:
        with suppress(IndexError):
            region = self.free.pop()
            if len(region.memory) >= size:
                return region
            self.spent.append(region)
        yield from self._unregister(self.spent)
        name, size = f"tensord-{secrets.token_hex(8)}", max(size, mmap.PAGESIZE)
        path = Path("/dev/shm", name)
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.posix_fallocate(file, 0, size)  # Else a full /dev/shm would be a SIGBUS.
            region = Region(name, mmap.mmap(file, size))
            request = _protos.RegisterRequest(name=name, key=f"/{name}", byte_size=size)
            try:
                yield MODELS + "SystemSharedMemoryRegister", request.SerializeToString()
            except BaseException:
                self.spent.append(region)
                raise
        finally:
            os.close(file)
            path.unlink()  # Both sides have it mapped.
        return region

    def close(self) -> Talk[None]:
        yield from self._unregister(self.free)
        yield from self._unregister(self.spent)

    @staticmethod
    def _unregister(regions: deque[Region]) -> Talk[None]:
        with suppress(IndexError, Error):  # A server that has gone holds nothing.
            while True:
                request = _protos.UnregisterRequest(name=regions.pop().name)
                yield (
                    MODELS + "SystemSharedMemoryUnregister",
                    request.SerializeToString(),
                )
