"""PyTorch, eager and without autograd. Its allocator is told to keep its pages."""

import functools
import math

import ml_dtypes
import numpy as np
import steps
import torch
import torch.nn.functional as F
from steps import Unsupported

torch.set_grad_enabled(False)


def prepare(workload, inputs, _outputs, threads):
    if "model" in workload:
        raise Unsupported("model files")
    torch.set_num_threads(threads)
    source = result = to_torch(inputs[0])
    functions = []
    for name, options in steps.operations(workload["request"]):
        functions.append(OPERATIONS[name](result, options))
        result = functions[-1](result)

    def run():
        x = source
        for function in functions:
            x = function(x)
        return x

    return run, lambda: [to_numpy(run())]


def to_torch(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def transpose(x, options):
    perm = steps.permutation(options, x.ndim)
    out = x.permute(perm).clone(memory_format=torch.contiguous_format)
    return lambda x: out.copy_(x.permute(perm))


def in_channels_first(function, rank):
    """The views cost nothing, and select PyTorch's channels-last kernels."""
    return lambda x: function(x.movedim(rank - 1, 1)).movedim(1, rank - 1).contiguous()


def pad(x, options):
    pairs = list(zip(*steps.pad_amounts(options, x.ndim), strict=True))
    mode = options.get("mode", "CONSTANT")

    def flat(pairs):
        return [amount for pair in reversed(pairs) for amount in pair]

    if mode == "CONSTANT":
        return functools.partial(F.pad, pad=flat(pairs), value=steps.pad_value(options))
    names = {"EDGE": "replicate", "REFLECT": "reflect", "WRAP": "circular"}
    if mode in names and x.ndim > 1 and not any(pairs[0]):
        if x.ndim == 2 or not any(pairs[1]):
            amounts = flat(pairs[min(2, x.ndim - 1) :])
            return functools.partial(F.pad, pad=amounts, mode=names[mode])
        if not any(pairs[-1]):
            spatial = functools.partial(F.pad, pad=flat(pairs[1:-1]), mode=names[mode])
            return in_channels_first(spatial, x.ndim)
    raise Unsupported("this mode on these axes")


def reduce(x, options):
    axes = steps.reduced_axes(options, x.ndim)
    keep = options.get("keep_dims", False)
    count = math.prod(x.shape[axis] for axis in axes)

    def mean(x):
        if x.is_floating_point():
            return x.mean(axes, keep)
        return x.sum(axes, keep).div_(count, rounding_mode="trunc").to(x.dtype)

    def total(x):
        return x.sum(axes, keep, dtype=x.dtype)

    def norm(x, order):
        return torch.linalg.vector_norm(x, order, axes, keep)

    if options["kind"] == "PROD" and len(axes) > 1:
        raise Unsupported("a product over several axes")
    return {
        "SUM": total,
        "MEAN": mean,
        "MAX": lambda x: x.amax(axes, keep),
        "MIN": lambda x: x.amin(axes, keep),
        "PROD": lambda x: x.prod(axes[0], keep, dtype=x.dtype),
        "L1": lambda x: norm(x, 1) if x.is_floating_point() else total(x.abs()),
        "L2": lambda x: norm(x, 2),
        "SUM_SQUARE": lambda x: (
            norm(x, 2).square_() if x.dtype == torch.float32 else total(x * x)
        ),
        "LOG_SUM": lambda x: total(x).log_(),
        "LOG_SUM_EXP": lambda x: x.logsumexp(axes, keep),
        "ANY": lambda x: x.any(axes, keep),
        "ALL": lambda x: x.all(axes, keep),
        "ARG_MAX": lambda x: x.max(axes[0], keep).indices,
        "ARG_MIN": lambda x: x.min(axes[0], keep).indices,
    }[options["kind"]]


def pool(x, options):
    pool = steps.Pool.of(options, x.shape)
    rank, dtype = len(pool.window), x.dtype
    if pool.begin != pool.end or (pool.kind != "MAX" and max(pool.dilations) > 1):
        raise Unsupported("uneven padding, or a dilated average")
    window = (pool.window, pool.strides, pool.begin)
    max_pool, avg_pool = (getattr(F, f"{k}_pool{rank}d") for k in ("max", "avg"))
    spatial = list(range(2, x.ndim))

    def maximum(x):
        if pool.is_global:
            return x.amax(spatial, True)
        return max_pool(x, *window, pool.dilations, pool.ceil_mode)

    def average(x, count_padding=pool.count_padding):
        if pool.is_global:
            return x.mean(spatial, True)
        return avg_pool(x, *window, pool.ceil_mode, count_padding)

    def lp(x):
        powers = x * x if pool.p == 2 else x.abs().pow_(pool.p)
        return average(powers, True).mul_(math.prod(pool.window)).pow_(1 / pool.p)

    def integer_average(x):
        return average(x.float()).round_().to(dtype)

    function = {
        "MAX": maximum,
        "AVERAGE": average if x.is_floating_point() else integer_average,
        "RMS": lambda x: average(x * x).sqrt_(),
        "LP": lp,
    }[pool.kind]
    return in_channels_first(function, x.ndim) if pool.channels_last else function


OPERATIONS = {"transpose": transpose, "pad": pad, "reduce": reduce, "pool": pool}
