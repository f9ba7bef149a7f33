"""Splits any number of requests into calls, and sends the refused ones again."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tensord import _codec, _errors, _protos
from tensord._codec import Operand
from tensord._connection import NATIVE, Talk
from tensord._steps import Step

# The server's limit, and a size past which a larger call saves nothing.
_MAX_REQUESTS = 1024
_MAX_BYTES = 4 << 20


def _groups(arrays: Iterable[Operand], steps: Sequence[Step]) -> Iterator[list[Any]]:
    requests: list[Any] = []
    size = 0
    for x in arrays:
        request = _codec.run_request(x, steps)
        size += (added := request.ByteSize())
        if requests and (size > _MAX_BYTES or len(requests) == _MAX_REQUESTS):
            yield requests
            requests, size = [], added
        requests.append(request)
    yield requests


def _send(requests: list[Any], attempts: int) -> Talk[list[Any]]:
    responses: list[Any] = [None] * len(requests)
    pending = list(range(len(requests)))
    while pending:
        batch = _protos.RunBatchRequest(requests=[requests[i] for i in pending])
        reply = yield NATIVE + "RunBatch", batch.SerializeToString()
        waits = {}
        for index, response in zip(
            pending, _protos.RunBatchResponse.FromString(reply).responses, strict=True
        ):
            responses[index] = response
            if response.HasField("error") and attempts > 1:
                error = _errors.from_proto(response.error)
                if isinstance(error, _errors.Unavailable):
                    waits[index] = error.retry_after
        pending, attempts = list(waits), attempts - 1
        yield max(waits.values(), default=0.0)
    return responses


def batch(
    arrays: Iterable[Operand],
    steps: Sequence[Step],
    attempts: int,
    return_exceptions: bool,
) -> Talk[list[Any]]:
    results: list[Any] = []
    for requests in _groups(arrays, steps):
        for response in (yield from _send(requests, attempts)):
            if not response.HasField("error"):
                results.append(_codec.run_result(response))
                continue
            error = _errors.from_proto(response.error, len(results))
            if not return_exceptions:
                raise error
            results.append(error)
    return results
