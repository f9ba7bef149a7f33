"""Splits any number of requests into calls, and sends the refused ones again."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from numpy.typing import ArrayLike

from tensord import _codec, _errors, _protos
from tensord._steps import Step

# The server's limit, and a size past which a larger call saves nothing.
_MAX_REQUESTS = 1024
_MAX_BYTES = 4 << 20


class Batch:
    """The requests of one RunBatch call. It does no input or output itself."""

    def __init__(self, requests: list[Any], max_attempts: int) -> None:
        self._pending = dict(enumerate(requests))
        self._responses: dict[int, Any] = {}
        self._attempts_left = max_attempts

    def __bool__(self) -> bool:
        """Whether there is something to send."""
        return bool(self._pending)

    def request(self) -> Any:
        return _protos.RunBatchRequest(requests=self._pending.values())

    def accept(self, reply: Any) -> float:
        """Takes the reply to request(), and returns the seconds to wait."""
        self._attempts_left -= 1
        wait, sent, self._pending = 0.0, self._pending, {}
        for (index, request), response in zip(
            sent.items(), reply.responses, strict=True
        ):
            self._responses[index] = response
            if response.HasField("error") and self._attempts_left > 0:
                error = _errors.from_proto(response.error)
                if isinstance(error, _errors.Unavailable):
                    self._pending[index] = request
                    wait = max(wait, error.retry_after)
        return wait

    def results(self, return_exceptions: bool) -> Iterator[Any]:
        for response in self._responses.values():
            if return_exceptions and response.HasField("error"):
                yield _errors.from_proto(response.error)
            else:
                yield _codec.run_result(response)


def batches(
    arrays: Iterable[ArrayLike], steps: Sequence[Step], max_attempts: int
) -> Iterator[Batch]:
    requests: list[Any] = []
    size = 0
    for x in arrays:
        request = _codec.run_request(x, steps)
        size += (added := request.ByteSize())
        if requests and (size > _MAX_BYTES or len(requests) == _MAX_REQUESTS):
            yield Batch(requests, max_attempts)
            requests, size = [], added
        requests.append(request)
    yield Batch(requests, max_attempts)
