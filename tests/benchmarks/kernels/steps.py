"""Reads a request's steps for the peers, with the API's defaults filled in."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np


class Unsupported(Exception):
    """A peer has no way to compute a step."""


def dtype_of(tensor):
    name = tensor["dtype"].lower()
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def is_float(dtype):
    return "float" in dtype.name


def integers(values):
    """Proto JSON may spell 64-bit integers as strings."""
    return [int(value) for value in values]


def operations(request):
    """Each step as its operation's name and options."""
    if "quantization" in request["input"]:
        raise Unsupported("quantized tensors")
    return [next(iter(step.items())) for step in request["steps"]]


def permutation(transpose, rank):
    perm = integers(transpose.get("perm") or reversed(range(rank)))
    return [axis % rank for axis in perm]


def reduced_axes(reduce, rank):
    if not reduce.get("axes") and reduce.get("noop_with_empty_axes"):
        raise Unsupported("reducing no axis")
    return sorted({axis % rank for axis in integers(reduce.get("axes") or range(rank))})


def pad_amounts(pad, rank):
    """What comes before each axis, and what comes after."""
    axes = integers(pad.get("axes") or range(rank))
    sides = [0] * rank, [0] * rank
    for side, key in zip(sides, ("begin", "end"), strict=True):
        for axis, amount in zip(axes, integers(pad.get(key, [])), strict=False):
            side[axis] = amount
    return sides


def pad_value(pad):
    kind, value = next(iter(pad.get("value", {}).items()), ("integer", 0))
    return float(value) if kind == "real" else int(value)


@dataclass
class Pool:
    """A pool with explicit padding. Lists have an entry for each spatial axis."""

    kind: str
    channels_last: bool
    count_padding: bool
    ceil_mode: bool
    p: float
    lengths: list
    window: list
    strides: list
    dilations: list
    begin: list
    end: list

    @classmethod
    def of(cls, pool, shape):
        if pool.get("output_size") or pool.get("activation", "NONE") != "NONE":
            raise Unsupported("adaptive pools and activations")
        if pool["kind"] == "ARG_MAX":
            raise Unsupported("indices of maxima")
        last = pool.get("layout") == "CHANNELS_LAST"
        lengths = list(shape[1:-1] if last else shape[2:])

        def option(key, default):
            return integers(pool.get(key) or [default] * len(lengths))

        result = cls(
            kind=pool["kind"],
            channels_last=last,
            count_padding=pool.get("count_padding", False),
            ceil_mode=pool.get("ceil_mode", False),
            p=pool.get("p", 2),
            lengths=lengths,
            window=integers(pool.get("window") or lengths),
            strides=option("strides", 1),
            dilations=option("dilations", 1),
            begin=option("pads_begin", 0),
            end=option("pads_end", 0),
        )
        if pool.get("padding", "").startswith("SAME"):
            result.pad_same(odd_first=pool["padding"] == "SAME_LOWER")
        return result

    def reach(self, axis):
        return (self.window[axis] - 1) * self.dilations[axis] + 1

    def pad_same(self, odd_first):
        for axis, (n, stride) in enumerate(
            zip(self.lengths, self.strides, strict=True)
        ):
            total = max((math.ceil(n / stride) - 1) * stride + self.reach(axis) - n, 0)
            self.begin[axis] = (total + odd_first) // 2
            self.end[axis] = total - self.begin[axis]

    @property
    def is_global(self):
        return self.window == self.lengths and not any(self.begin + self.end)

    @property
    def to_channels_first(self):
        rank = len(self.lengths) + 2
        return [0, rank - 1, *range(1, rank - 1)]

    @property
    def to_channels_last(self):
        return [0, *range(2, len(self.lengths) + 2), 1]
