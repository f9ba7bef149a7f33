"""Splits any number of requests into calls, and sends the refused ones again."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tensord import _codec, _protos
from tensord._codec import Operand
from tensord._connection import NATIVE, Talk
from tensord._errors import Error, ResourceExhausted, Unavailable, of_item
from tensord._steps import Step

# The server's limit, and a size past which a larger call saves nothing.
_MAX_REQUESTS = 1024
_MAX_BYTES = 4 << 20


def _groups(arrays: Iterable[Operand], steps: Sequence[Step]) -> Iterator[list[Any]]:
    """An Error stands for an item that makes no request."""
    group: list[Any] = []
    size = 0
    for index, x in enumerate(arrays):
        try:
            request = _codec.run_request(x, steps)
            size += (added := request.ByteSize())
        except Error as error:
            request, added = error, 0
        except TypeError as error:
            raise TypeError(f"{error} (item {index} of the batch)") from None
        if group and (size > _MAX_BYTES or len(group) == _MAX_REQUESTS):
            yield group
            group, size = [], added
        group.append(request)
    yield group


def _send(group: list[Any], attempts: int) -> Talk[list[Any]]:
    """Each one's result, or its Error."""
    outcomes = group.copy()
    pending = [i for i, request in enumerate(group) if not isinstance(request, Error)]
    while pending:
        batch = _protos.RunBatchRequest(requests=[group[i] for i in pending])
        try:
            reply = yield NATIVE + "RunBatch", batch.SerializeToString()
        except ResourceExhausted as error:
            # The message was too large. Alone, each shows whether it is to blame.
            if len(pending) == 1:
                outcomes[pending[0]] = error
                break
            for i in pending:
                (outcomes[i],) = yield from _send([group[i]], attempts)
            break
        for index, response in zip(
            pending, _protos.RunBatchResponse.FromString(reply).responses, strict=True
        ):
            try:
                outcomes[index] = _codec.run_result(response)
            except Error as error:
                outcomes[index] = error
        attempts -= 1
        pending = [
            i for i in pending if attempts and isinstance(outcomes[i], Unavailable)
        ]
        yield max((outcomes[i].retry_after for i in pending), default=0.0)
    return outcomes


def batch(
    arrays: Iterable[Operand],
    steps: Sequence[Step],
    attempts: int,
    return_exceptions: bool,
) -> Talk[list[Any]]:
    results: list[Any] = []
    for group in _groups(arrays, steps):
        for outcome in (yield from _send(group, attempts)):
            if not isinstance(outcome, Error):
                results.append(outcome)
            elif return_exceptions:
                results.append(of_item(outcome, len(results)))
            else:
                raise of_item(outcome, len(results))
    return results
