"""The four steps. tensord.proto says exactly what each computes."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensord._errors import InvalidArgument

Ints = int | Sequence[int]

# What other libraries call them.
_ALIASES = {
    "average": ["avg", "mean"],
    "mean": ["avg", "average"],
    "same_upper": ["same"],
    "edge": ["replicate"],
    "prod": ["product"],
    "wrap": ["circular"],
}


def _invalid(message: str) -> InvalidArgument:
    return InvalidArgument(message, "INVALID_ARGUMENT")


def _ints(value: Any, count: int = 1) -> list[int]:
    """A lone number stands for `count` of itself, and None for no number."""
    if value is None:
        return []
    return [operator.index(n) for n in (value if np.ndim(value) else [value] * count)]


def _pairs(name: str, value: ArrayLike, count: int) -> tuple[list[int], list[int]]:
    """The amounts before and after each of `count` axes, as np.pad reads them."""
    try:
        pairs = np.broadcast_to(value, (count, 2))
    except ValueError:
        rule = f"a number, a pair, or a pair for each of {count} axes"
        raise _invalid(f"{name}: {value!r} is not {rule}") from None
    return _ints(pairs[:, 0]), _ints(pairs[:, 1])


def _choose(message: Any, field: str, name: str) -> None:
    """Sets an enum by a name such as "arg_max", "argmax" or "ARG_MAX"."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values
    known = {v.name.lower(): v.number for v in values if "UNSPECIFIED" not in v.name}
    spelled = name.lower().replace("_", "").replace("-", "")
    for choice, number in known.items():
        if spelled in (choice.replace("_", ""), *_ALIASES.get(choice, ())):
            return setattr(message, field, number)
    raise _invalid(f"{field}: {name!r} is not one of {', '.join(known)}")


@dataclass(frozen=True)
class Pad:
    """As np.pad. A negative amount crops, and `axes` limits it to some axes.

    The constant is by default 0. For a Quantized it is a stored value, by default the
    zero point.
    """

    pad_width: ArrayLike
    mode: str = "constant"
    _: KW_ONLY
    constant_values: float | None = None
    axes: Ints | None = None

    def _write(self, step: Any, ndim: int) -> int:
        axes = _ints(self.axes)
        begin, end = _pairs(
            "pad_width", self.pad_width, ndim if self.axes is None else len(axes)
        )
        pad = step.pad
        pad.MergeFrom(type(pad)(begin=begin, end=end, axes=axes, repeat_mirror=True))
        _choose(pad, "mode", self.mode)
        if self.constant_values is None:
            return ndim
        if np.ndim(self.constant_values):
            raise _invalid(f"constant_values: {self.constant_values} is not one number")
        value = np.asarray(self.constant_values).item()
        if not isinstance(value, int) or not -(2**63) <= value < 2**64:
            pad.value.real = float(value)
        elif value < 0:
            pad.value.integer = int(value)
        else:
            pad.value.unsigned_integer = int(value)
        return ndim


@dataclass(frozen=True)
class Reduce:
    """As np.sum and its siblings, but the result keeps the input's type.

    `kind` is sum, mean, max, min, prod, l1, l2, sum_square, log_sum, logsumexp,
    any, all, argmax or argmin. The last two take exactly one axis.
    """

    kind: str
    axis: Ints | None = None
    _: KW_ONLY
    keepdims: bool = False
    select_last_index: bool = False
    output_quantization: tuple[float, int] | None = None  # A scale and a zero point.

    def _write(self, step: Any, ndim: int) -> int:
        reduce, axes = step.reduce, _ints(self.axis)
        _choose(reduce, "kind", self.kind)
        reduce.axes.extend(axes)
        reduce.keep_dims = self.keepdims
        reduce.noop_with_empty_axes = self.axis is not None and not axes
        reduce.select_last_index = self.select_last_index
        if self.output_quantization:
            wanted = reduce.output_quantization
            wanted.scale, wanted.zero_point = self.output_quantization
        if self.keepdims:
            return ndim
        return 0 if self.axis is None else ndim - len({a % max(ndim, 1) for a in axes})


@dataclass(frozen=True)
class Transpose:
    """As np.transpose."""

    axes: Sequence[int] | None = None

    def _write(self, step: Any, ndim: int) -> int:
        step.transpose.SetInParent()
        step.transpose.perm.extend(
            axis + ndim * (-ndim <= axis < 0) for axis in _ints(self.axes)
        )
        return ndim


@dataclass(frozen=True)
class Pool:
    """Slides a window over the one to three axes besides batch and channels.

    `kind` is max, average, lp, rms or argmax. Without `window` or `output_size`,
    it pools whole axes. `strides` are 1 unless given. `padding` is "valid",
    "same_upper", "same_lower", or amounts as np.pad reads them.
    """

    kind: str
    window: Ints | None = None
    _: KW_ONLY
    strides: Ints | None = None
    dilations: Ints | None = None
    padding: str | ArrayLike | None = None
    channels_last: bool = False
    ceil_mode: bool = False
    count_padding: bool = False
    p: float | None = None
    activation: str = "none"
    output_size: Ints | None = None

    def _write(self, step: Any, ndim: int) -> int:
        pool, spatial = step.pool, max(ndim - 2, 1)
        _choose(pool, "kind", self.kind)
        _choose(
            pool, "layout", "channels_last" if self.channels_last else "channels_first"
        )
        _choose(pool, "activation", self.activation)
        for name in "window", "strides", "dilations", "output_size":
            getattr(pool, name).extend(_ints(getattr(self, name), spatial))
        if isinstance(self.padding, str):
            _choose(pool, "padding", self.padding)
        elif self.padding is not None:
            pool.pads_begin[:], pool.pads_end[:] = _pairs(
                "padding", self.padding, spatial
            )
        pool.ceil_mode, pool.count_padding = self.ceil_mode, self.count_padding
        if self.p is not None:
            pool.p = self.p
        return ndim


# Each one's _write() fills in a Step message, and returns the result's rank.
Step = Pad | Reduce | Transpose | Pool
