"""The blocking client."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import grpc

from tensord import _base, _batch, _codec, _models
from tensord._codec import Operand, Stage
from tensord._connection import Connection, T, Talk
from tensord._errors import Error, translated
from tensord._models import Inputs, Label, Metadata, Model, Parameters
from tensord._steps import Step
from tensord._tensors import Array


class Client(_base.BaseClient[Any]):
    """Thread-safe. A failed request raises a subclass of tensord.Error."""

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._inference.close()
        self._connection.channel.close()

    def run(self, x: Operand, *steps: Step, timeout: float | None = None) -> Any:
        return self._hold(_base.run(x, steps), timeout)

    def batch(
        self,
        arrays: Iterable[Operand],
        *steps: Step,
        return_exceptions: bool = False,
        timeout: float | None = None,
    ) -> list[Any]:
        """The result for each array, from as few calls as pay. Shapes may differ.

        With `return_exceptions`, an Error takes the place of a failed one's result.
        The timeout is for each of those calls.
        """
        talk = _batch.batch(arrays, steps, self._max_attempts, return_exceptions)
        return self._hold(talk, timeout, renewed=True)

    def stream(self, arrays: Iterable[Operand], *steps: Step) -> Iterator[Any]:
        """Yields the results in order, while another thread reads and sends `arrays`.

        The first failure ends it, and is not tried again.
        """
        failures: list[Exception] = []

        def requests() -> Iterator[Any]:
            try:
                yield from (_codec.encode_run(x, steps) for x in arrays)
            except Exception as error:  # gRPC would only log it.
                failures.append(error)

        call = self._connection.run_stream(requests())
        try:
            with translated():
                yield from map(_codec.decode_run, call)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    def explain(
        self, x: Operand, *steps: Step, timeout: float | None = None
    ) -> list[Stage]:
        """The kernels that run() would use. Only the type and shape are sent."""
        return self._hold(_base.explain(x, steps), timeout)

    def infer(
        self,
        model: str,
        inputs: Inputs,
        *,
        outputs: Sequence[str] = (),
        version: int | None = None,
        parameters: Parameters | None = None,
        timeout: float | None = None,
    ) -> dict[str, Array]:
        """A model's outputs by name: by default all, from its highest version.

        `inputs` are by name, or the only one. Each is an array, or one or a list of
        texts (str) or files (bytes, a Path, or open for reading bytes).
        """
        talk = self._inference.infer(model, inputs, outputs, version, parameters or {})
        return self._hold(talk, timeout)

    def classify(
        self,
        model: str,
        inputs: Inputs,
        top: int = 5,
        *,
        version: int | None = None,
        parameters: Parameters | None = None,
        timeout: float | None = None,
    ) -> list[list[Label]]:
        """The best classes for each image, text or row."""
        talk = self._inference.classify(model, inputs, top, version, parameters or {})
        return self._hold(talk, timeout)

    def models(self, *, timeout: float | None = None) -> list[Model]:
        return self._hold(_models.models(), timeout)

    def metadata(
        self, model: str, *, version: int | None = None, timeout: float | None = None
    ) -> Metadata:
        return self._hold(_models.metadata(model, version), timeout)

    def is_ready(self, *, timeout: float | None = None) -> bool:
        return self._hold(_models.is_ready(), timeout)

    def _connect(self) -> None:
        self._connection = Connection(grpc, self._settings)

    def _hold(self, talk: Talk[T], timeout: float | None, renewed: bool = False) -> T:
        seconds_left = self._settings.countdown(timeout, renewed)
        try:
            step = next(talk)
            while True:
                if not isinstance(step, tuple):
                    time.sleep(step)
                    step = next(talk)
                    continue
                try:
                    with translated():
                        reply = self._connection.call(*step, seconds_left())
                except Error as error:
                    step = talk.throw(error)
                else:
                    step = talk.send(reply)
        except StopIteration as end:
            return cast(T, end.value)
        finally:
            talk.close()
