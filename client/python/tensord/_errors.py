"""Failures, with the server's code and message."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc


class Error(Exception):
    """A failed request. `code` is the name of its gRPC status code."""

    def __init__(self, message: str, code: str = "UNKNOWN", retry_after: float = 0):
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after  # In seconds, if the server gave a hint.
        self.index: int | None = None  # Of the item, in a batch.


class InvalidArgument(Error, ValueError):
    """The request can never succeed as it is written."""


class ResourceExhausted(Error):
    """The request is past one of the server's limits."""


class NotFound(Error):
    """There is no such model."""


class Unauthenticated(Error):
    """The token is missing or wrong."""


class DeadlineExceeded(Error, TimeoutError):
    """The client's timeout passed."""


class Unavailable(Error, ConnectionError):
    """The server was full, stopping or out of reach, at every attempt."""


_CLASSES: dict[str, type[Error]] = {
    "INVALID_ARGUMENT": InvalidArgument,
    "RESOURCE_EXHAUSTED": ResourceExhausted,
    "NOT_FOUND": NotFound,
    "UNAUTHENTICATED": Unauthenticated,
    "DEADLINE_EXCEEDED": DeadlineExceeded,
    "UNAVAILABLE": Unavailable,
}
_CODES = {code.value[0]: code.name for code in grpc.StatusCode}


def from_proto(error: Any) -> Error:
    code = _CODES.get(error.code, "UNKNOWN")
    return _CLASSES.get(code, Error)(error.message, code, error.retry_after_ms / 1000)


def of_item(error: Error, index: int) -> Error:
    message = f"{error} (item {index} of the batch)"
    made = type(error)(message, error.code, error.retry_after)
    made.index = index
    return made


@contextmanager
def translated() -> Iterator[None]:
    """Turns gRPC's exceptions into ours."""
    try:
        yield
    except grpc.RpcError as error:
        code = error.code().name
        trailers = dict(tuple(error.trailing_metadata() or ()))
        hint = float(trailers.get("grpc-retry-pushback-ms", 0)) / 1000
        raise _CLASSES.get(code, Error)(error.details(), code, hint) from None
