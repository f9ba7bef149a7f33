"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Coroutine, Iterable, Sequence
from typing import Any, cast

import grpc

from tensord import _base, _batch, _codec, _models
from tensord._codec import Operand, Stage
from tensord._connection import Connection, T, Talk
from tensord._errors import Error, translated
from tensord._models import Inputs, Label, Metadata, Model, Parameters
from tensord._steps import Step
from tensord._tensors import Array


class AsyncClient(_base.BaseClient[Coroutine[Any, Any, Any]]):
    """Has the methods of Client, to await, in one event loop at a time."""

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._inference.close()
        await self._connection.channel.close()

    async def run(self, x: Operand, *steps: Step, timeout: float | None = None) -> Any:
        return await self._hold(_base.run(x, steps), timeout)

    async def batch(
        self,
        arrays: Iterable[Operand],
        *steps: Step,
        return_exceptions: bool = False,
        timeout: float | None = None,
    ) -> list[Any]:
        talk = _batch.batch(arrays, steps, self._max_attempts, return_exceptions)
        return await self._hold(talk, timeout, renewed=True)

    async def stream(
        self, arrays: Iterable[Operand] | AsyncIterable[Operand], *steps: Step
    ) -> AsyncIterator[Any]:
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[Any]:
            try:
                if isinstance(arrays, AsyncIterable):
                    async for x in arrays:
                        yield _codec.encode_run(x, steps)
                else:
                    for x in arrays:
                        yield _codec.encode_run(x, steps)
            except Exception as error:  # gRPC would only log it.
                failures.append(error)

        call = self._connection.run_stream(requests())
        try:
            with translated():
                async for response in call:
                    yield _codec.decode_run(response)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    async def explain(
        self, x: Operand, *steps: Step, timeout: float | None = None
    ) -> list[Stage]:
        return await self._hold(_base.explain(x, steps), timeout)

    async def infer(
        self,
        model: str,
        inputs: Inputs,
        *,
        outputs: Sequence[str] = (),
        version: int | None = None,
        parameters: Parameters | None = None,
        timeout: float | None = None,
    ) -> dict[str, Array]:
        talk = self._inference.infer(model, inputs, outputs, version, parameters or {})
        return await self._hold(talk, timeout)

    async def classify(
        self,
        model: str,
        inputs: Inputs,
        top: int = 5,
        *,
        version: int | None = None,
        parameters: Parameters | None = None,
        timeout: float | None = None,
    ) -> list[list[Label]]:
        talk = self._inference.classify(model, inputs, top, version, parameters or {})
        return await self._hold(talk, timeout)

    async def models(self, *, timeout: float | None = None) -> list[Model]:
        return await self._hold(_models.models(), timeout)

    async def metadata(
        self, model: str, *, version: int | None = None, timeout: float | None = None
    ) -> Metadata:
        return await self._hold(_models.metadata(model, version), timeout)

    async def is_ready(self, *, timeout: float | None = None) -> bool:
        return await self._hold(_models.is_ready(), timeout)

    def _connect(self) -> None:
        self._in_loop: tuple[asyncio.AbstractEventLoop, Connection] | None = None

    @property
    def _connection(self) -> Connection:
        # A channel belongs to the loop that it was made in.
        loop = asyncio.get_running_loop()
        if self._in_loop is None or self._in_loop[0] is not loop:
            self._in_loop = loop, Connection(grpc.aio, self._settings)
        return self._in_loop[1]

    async def _hold(
        self, talk: Talk[T], timeout: float | None, renewed: bool = False
    ) -> T:
        seconds_left = self._settings.countdown(timeout, renewed)
        try:
            step = next(talk)
            while True:
                if not isinstance(step, tuple):
                    await asyncio.sleep(step)
                    step = next(talk)
                    continue
                try:
                    with translated():
                        reply = await self._connection.call(*step, seconds_left())
                except Error as error:
                    step = talk.throw(error)
                else:
                    step = talk.send(reply)
        except StopIteration as end:
            return cast(T, end.value)
        finally:
            talk.close()
