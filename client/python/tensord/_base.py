"""What the blocking and the asyncio client have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from numpy.typing import ArrayLike

from tensord import _codec, _protos
from tensord._codec import Operand, Stage
from tensord._connection import NATIVE, Settings, Talk, Tls
from tensord._models import Inference
from tensord._steps import Ints, Pad, Pool, Reduce, Step, Transpose

Result = TypeVar("Result", covariant=True)


def run(x: Operand, steps: Sequence[Step]) -> Talk[Any]:
    return _codec.decode_run((yield NATIVE + "Run", _codec.encode_run(x, steps)))


def explain(x: Operand, steps: Sequence[Step]) -> Talk[list[Stage]]:
    request = _codec.run_request(x, steps, elements=False)
    reply = yield NATIVE + "Explain", request.SerializeToString()
    return _codec.stages(_protos.ExplainResponse.FromString(reply))


class BaseClient(ABC, Generic[Result]):
    def __init__(
        self,
        address: str = "127.0.0.1:8001",
        *,
        timeout: float | None = 60,
        max_attempts: int = 5,
        tls: Tls | bool | None = None,
        token: str | None = None,
        shared_memory: bool = False,
    ) -> None:
        """Connects at the first call, and balances over all of `address`.

        `address` is HOST:PORT, unix:PATH, or a list: ipv4:A:PORT,B:PORT.
        `timeout` is in seconds, for a call with all its attempts; a stream has none.
        A call's own `timeout` replaces it. With `shared_memory`, a model's tensors
        pass through /dev/shm, to one server on this machine that allows it.
        """
        if shared_memory and address.startswith(("ipv4:", "ipv6:")) and "," in address:
            raise ValueError(
                f"address: {address} is a list, but shared_memory needs one server"
            )
        self._settings = Settings(address, timeout, max_attempts, tls, token)
        self._max_attempts = max_attempts
        self._inference = Inference(shared_memory)
        self._connect()

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def run(self, x: Operand, *steps: Step, timeout: float | None = None) -> Result:
        """Applies the steps in order, in one call. The result may be a Quantized."""

    def pad(
        self,
        x: Operand,
        pad_width: ArrayLike,
        mode: str = "constant",
        *,
        constant_values: float | None = None,
        axes: Ints | None = None,
        timeout: float | None = None,
    ) -> Result:
        """See Pad."""
        step = Pad(pad_width, mode, constant_values=constant_values, axes=axes)
        return self.run(x, step, timeout=timeout)

    def reduce(
        self,
        x: Operand,
        kind: str,
        axis: Ints | None = None,
        *,
        keepdims: bool = False,
        select_last_index: bool = False,
        output_quantization: tuple[float, int] | None = None,
        timeout: float | None = None,
    ) -> Result:
        """See Reduce."""
        step = Reduce(
            kind,
            axis,
            keepdims=keepdims,
            select_last_index=select_last_index,
            output_quantization=output_quantization,
        )
        return self.run(x, step, timeout=timeout)

    def transpose(
        self,
        x: Operand,
        axes: Sequence[int] | None = None,
        *,
        timeout: float | None = None,
    ) -> Result:
        """See Transpose."""
        return self.run(x, Transpose(axes), timeout=timeout)

    def pool(
        self,
        x: Operand,
        kind: str,
        window: Ints | None = None,
        *,
        timeout: float | None = None,
        **options: Any,
    ) -> Result:
        """See Pool, which has the options."""
        return self.run(x, Pool(kind, window, **options), timeout=timeout)
