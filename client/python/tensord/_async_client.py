"""The asyncio client."""

import asyncio
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Coroutine,
    Iterable,
    Mapping,
    Sequence,
)
from typing import Any

import grpc
from numpy.typing import ArrayLike

from tensord import _codec, _protos
from tensord._base import BaseClient
from tensord._batch import batches
from tensord._codec import Array, Stage
from tensord._errors import Unavailable, translated
from tensord._steps import Step


class AsyncClient(BaseClient[Coroutine[Any, Any, Array]]):
    """Has the methods of Client, to await. Create it in the loop that uses it."""

    _api = grpc.aio

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.channel.close()

    async def run(self, x: ArrayLike, *steps: Step) -> Array:
        with translated():
            return _codec.run_result(
                await self._connection.run(_codec.run_request(x, steps))
            )

    async def batch(
        self, arrays: Iterable[ArrayLike], *steps: Step, return_exceptions: bool = False
    ) -> list[Any]:
        results: list[Any] = []
        for batch in batches(arrays, steps, self._max_attempts):
            while batch:
                with translated():
                    reply = await self._connection.run_batch(batch.request())
                await asyncio.sleep(batch.accept(reply))
            results += batch.results(return_exceptions)
        return results

    async def stream(
        self, arrays: Iterable[ArrayLike] | AsyncIterable[ArrayLike], *steps: Step
    ) -> AsyncIterator[Array]:
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[Any]:
            try:
                if isinstance(arrays, AsyncIterable):
                    async for x in arrays:
                        yield _codec.run_request(x, steps)
                else:
                    for x in arrays:
                        yield _codec.run_request(x, steps)
            except Exception as error:  # gRPC would only log it.
                failures.append(error)

        call = self._connection.run_stream(requests())
        try:
            with translated():
                async for response in call:
                    yield _codec.run_result(response)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    async def explain(self, x: ArrayLike, *steps: Step) -> list[Stage]:
        with translated():
            return _codec.stages(
                await self._connection.explain(
                    _codec.run_request(x, steps, elements=False)
                )
            )

    async def infer(
        self,
        model: str,
        inputs: Mapping[str, ArrayLike],
        *,
        outputs: Sequence[str] = (),
        version: int | None = None,
    ) -> dict[str, Array]:
        request = _codec.infer_request(model, inputs, outputs, version)
        with translated():
            return _codec.infer_result(await self._connection.infer(request))

    async def is_ready(self) -> bool:
        try:
            with translated():
                return bool(
                    (await self._connection.ready(_protos.ServerReadyRequest())).ready
                )
        except Unavailable:
            return False
