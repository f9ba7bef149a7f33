"""The blocking client."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import grpc
from numpy.typing import ArrayLike

from tensord import _codec, _protos
from tensord._base import BaseClient
from tensord._batch import batches
from tensord._codec import Array, Stage
from tensord._errors import Unavailable, translated
from tensord._steps import Step


class Client(BaseClient[Array]):
    """Thread-safe. A failed request raises a subclass of tensord.Error."""

    _api = grpc

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.channel.close()

    def run(self, x: ArrayLike, *steps: Step) -> Array:
        with translated():
            return _codec.run_result(self._connection.run(_codec.run_request(x, steps)))

    def batch(
        self, arrays: Iterable[ArrayLike], *steps: Step, return_exceptions: bool = False
    ) -> list[Any]:
        """The result for each array, from as few calls as pay. Shapes may differ.

        With `return_exceptions`, an Error takes the place of a failed one's result.
        """
        results: list[Any] = []
        for batch in batches(arrays, steps, self._max_attempts):
            while batch:
                with translated():
                    reply = self._connection.run_batch(batch.request())
                time.sleep(batch.accept(reply))
            results += batch.results(return_exceptions)
        return results

    def stream(self, arrays: Iterable[ArrayLike], *steps: Step) -> Iterator[Array]:
        """Yields the results in order, while another thread reads and sends `arrays`.

        The first failure ends it, and is not tried again.
        """
        failures: list[Exception] = []

        def requests() -> Iterator[Any]:
            try:
                yield from (_codec.run_request(x, steps) for x in arrays)
            except Exception as error:  # gRPC would only log it.
                failures.append(error)

        call = self._connection.run_stream(requests())
        try:
            with translated():
                yield from map(_codec.run_result, call)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    def explain(self, x: ArrayLike, *steps: Step) -> list[Stage]:
        """The kernels that run() would use. Only the type and shape are sent."""
        with translated():
            return _codec.stages(
                self._connection.explain(_codec.run_request(x, steps, elements=False))
            )

    def infer(
        self,
        model: str,
        inputs: Mapping[str, ArrayLike],
        *,
        outputs: Sequence[str] = (),
        version: int | None = None,
    ) -> dict[str, Array]:
        """A model's outputs by name: by default all, from its highest version."""
        request = _codec.infer_request(model, inputs, outputs, version)
        with translated():
            return _codec.infer_result(self._connection.infer(request))

    def is_ready(self) -> bool:
        try:
            with translated():
                return bool(self._connection.ready(_protos.ServerReadyRequest()).ready)
        except Unavailable:
            return False
