"""What the blocking and the asyncio client have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from numpy.typing import ArrayLike

from tensord._connection import Connection, Tls
from tensord._steps import Ints, Pad, Pool, Reduce, Step, Transpose

Result = TypeVar("Result", covariant=True)


class BaseClient(ABC, Generic[Result]):
    _api: ClassVar[Any]

    def __init__(
        self,
        address: str = "127.0.0.1:8001",
        *,
        timeout: float | None = 60,
        max_attempts: int = 5,
        tls: Tls | bool | None = None,
        token: str | None = None,
    ) -> None:
        """Connects at the first call, and balances over all of `address`.

        `address` is HOST:PORT, unix:PATH, or a list: ipv4:A:PORT,B:PORT.
        `timeout` is in seconds, for a call with all its attempts; a stream has none.
        """
        self._connection = Connection(
            self._api, address, timeout, max_attempts, tls, token
        )
        self._max_attempts = max_attempts

    @abstractmethod
    def run(self, x: ArrayLike, *steps: Step) -> Result:
        """Applies the steps in order, in one call."""

    def pad(
        self,
        x: ArrayLike,
        pad_width: ArrayLike,
        mode: str = "constant",
        *,
        constant_values: float = 0,
        axes: Ints | None = None,
    ) -> Result:
        """See Pad."""
        return self.run(
            x, Pad(pad_width, mode, constant_values=constant_values, axes=axes)
        )

    def reduce(
        self,
        x: ArrayLike,
        kind: str,
        axis: Ints | None = None,
        *,
        keepdims: bool = False,
        select_last_index: bool = False,
    ) -> Result:
        """See Reduce."""
        return self.run(
            x,
            Reduce(kind, axis, keepdims=keepdims, select_last_index=select_last_index),
        )

    def transpose(self, x: ArrayLike, axes: Sequence[int] | None = None) -> Result:
        """See Transpose."""
        return self.run(x, Transpose(axes))

    def pool(
        self, x: ArrayLike, kind: str, window: Ints | None = None, **options: Any
    ) -> Result:
        """See Pool, which has the options."""
        return self.run(x, Pool(kind, window, **options))
