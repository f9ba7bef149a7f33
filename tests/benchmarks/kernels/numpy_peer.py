"""NumPy. Every buffer and view is made beforehand, so a run only calls ufuncs."""

import functools
import math

import numpy as np
import steps
from steps import Unsupported


def prepare(workload, inputs, _outputs, threads):
    if threads > 1 or "model" in workload:
        raise Unsupported("threads and model files")
    program, x = Program(), inputs[0]
    for name, options in steps.operations(workload["request"]):
        x = getattr(program, name)(x, options)

    def run():
        for call in program.calls:
            call()

    return run, lambda: [x]


def along(axis, *bounds):
    return (slice(None),) * axis + (slice(*bounds),)


def wide(dtype):
    """What to accumulate in."""
    if steps.is_float(dtype):
        return dtype if dtype.itemsize > 2 else np.dtype("float32")
    return np.dtype(f"{'u' if dtype.kind == 'u' else 'i'}{min(dtype.itemsize * 2, 8)}")


class Program:
    """Records calls. Each method returns the array that its calls will fill."""

    def __init__(self):
        self.calls = []

    def call(self, function, *args, **options):
        self.calls.append(functools.partial(function, *args, **options))

    def apply(self, function, *args, **options):
        with np.errstate(all="ignore"):
            out = np.array(function(*args, **options), order="C")
        self.call(function, *args, out=out, **options)
        return out

    def copy(self, to, source):
        source = np.broadcast_to(source, to.shape)
        dense = to.ndim < 2 or all(
            a.strides[-2] == a.strides[-1] * a.shape[-1] for a in (to, source)
        )
        if dense or to.shape[-1] > 4:
            self.call(np.copyto, to, source, casting="unsafe")
        else:  # A short inner loop is slower than a pass for each channel.
            for channel in range(to.shape[-1]):
                self.copy(to[..., channel], source[..., channel])
        return to

    def cast(self, x, dtype):
        return x if x.dtype == dtype else self.copy(np.ones(x.shape, dtype), x)

    def transpose(self, x, options):
        view = x.transpose(steps.permutation(options, x.ndim))
        return self.copy(np.ones(view.shape, x.dtype), view)

    def pad(self, x, options):
        begin, end = steps.pad_amounts(options, x.ndim)
        mode = options.get("mode", "CONSTANT")
        value = np.array(steps.pad_value(options), x.dtype)
        if min(begin + end) < 0:
            raise Unsupported("cropping")
        out = np.ones(np.add(x.shape, begin) + end, x.dtype)
        inside = tuple(slice(b, b + n) for b, n in zip(begin, x.shape, strict=True))
        self.copy(out[inside], x)
        for axis in reversed(range(x.ndim)):
            part = out[inside[:axis]]
            core = part[along(axis, begin[axis], begin[axis] + x.shape[axis])]
            for side, amount in ((1, begin[axis]), (-1, end[axis])):
                if amount:
                    # Seen from the far end, the border after is a border before.
                    to, row = (a[along(axis, None, None, side)] for a in (part, core))
                    source = (
                        value if mode == "CONSTANT" else border(row, axis, amount, mode)
                    )
                    to, source = np.broadcast_arrays(to[along(axis, amount)], source)
                    forward = along(axis, None, None, side)
                    self.copy(to[forward], source[forward])
        return out

    def reduce(self, x, options):
        kind, axes = options["kind"], tuple(steps.reduced_axes(options, x.ndim))
        keep = {"axis": axes, "keepdims": True}
        total = wide(x.dtype) if steps.is_float(x.dtype) else x.dtype
        if kind in ("ARG_MAX", "ARG_MIN"):
            find = np.argmax if kind == "ARG_MAX" else np.argmin
            out = self.apply(find, x, axis=axes[0], keepdims=True)
        elif kind in ("MAX", "MIN", "ANY", "ALL"):
            out = self.apply(getattr(np, kind.lower()), x, **keep)
        elif kind == "MEAN" and not steps.is_float(x.dtype):
            out = self.apply(np.add.reduce, x, dtype=np.int64, **keep)
            out = self.apply(np.floor_divide, out, x.size // out.size)
            out = self.cast(out, x.dtype)
        else:
            out = self.cast(self.accumulate(x, kind, total, keep), x.dtype)
        return out if options.get("keep_dims") else out.squeeze(axes)

    def accumulate(self, x, kind, total, keep):
        if kind == "PROD":
            return self.apply(np.multiply.reduce, x, dtype=total, **keep)
        if kind == "LOG_SUM_EXP":
            x = self.cast(x, total)
            peak = self.apply(np.maximum.reduce, x, **keep)
            x = self.apply(np.subtract, x, peak)
            self.call(np.exp, x, out=x)
            return self.apply(np.add, self.accumulate(x, "LOG_SUM", total, keep), peak)
        if kind == "L1":
            x = self.apply(np.abs, x)
        # einsum squares as it goes, and is the quicker on short rows.
        x = self.cast(x, total)
        every = list(range(x.ndim))
        kept = [axis for axis in every if axis not in keep["axis"]]
        operands = [x, every] * (2 if kind in ("L2", "SUM_SQUARE") else 1)
        out = np.expand_dims(self.apply(np.einsum, *operands, kept), keep["axis"])
        if kind == "MEAN":
            self.call(np.divide, out, x.size // out.size, out=out)
        elif kind in ("L2", "LOG_SUM"):
            self.call(np.sqrt if kind == "L2" else np.log, out, out=out)
        return out

    def pool(self, x, options):
        pool, dtype = steps.Pool.of(options, x.shape), x.dtype
        first = 1 if pool.channels_last else 2
        if pool.ceil_mode:
            raise Unsupported("ceil_mode")
        if pool.kind == "MAX":
            return self.slide(np.maximum, x, pool, first)
        x = self.cast(x, wide(dtype))
        if pool.kind == "RMS" or (pool.kind == "LP" and pool.p == 2):
            x = self.apply(np.square, x)
        elif pool.kind == "LP":
            x = self.apply(np.power, self.apply(np.abs, x), pool.p)
        x = self.slide(np.add, x, pool, first)
        if pool.kind == "LP":
            return self.cast(self.apply(pow_into, x, 1 / pool.p), dtype)
        cells = cells_of(pool).astype(x.dtype)
        if not steps.is_float(dtype):
            self.call(np.add, x, cells // 2, out=x)
        divide = np.divide if steps.is_float(dtype) else np.floor_divide
        self.call(divide, x, cells, out=x)
        if pool.kind == "RMS":
            self.call(np.sqrt, x, out=x)
        return self.cast(x, dtype)

    def slide(self, ufunc, x, pool, first):
        """One axis at a time, and one pass for each cell of the window."""
        if pool.is_global:
            axes = tuple(range(first, first + len(pool.window)))
            return self.apply(
                ufunc.reduce,
                x,
                axis=axes,
                keepdims=True,
                dtype=None if ufunc is np.maximum else x.dtype,
            )
        for i, axis in enumerate(range(first, first + len(pool.window))):
            length, taps = taps_of(pool, i)
            out = np.ones(x.shape[:axis] + (length,) + x.shape[axis + 1 :], x.dtype)
            views = [(out[along(axis, *to)], x[along(axis, *at)]) for to, at in taps]
            views.sort(key=lambda pair: -pair[0].size)
            if views[0][0].size < out.size:
                raise Unsupported("no cell lies within the input for every window")
            if len(views) > 1 and views[1][0].size == out.size:
                self.call(ufunc, views.pop(0)[1], views.pop(0)[1], out=out)
            else:
                self.copy(*views.pop(0))
            for to, source in views:
                self.call(ufunc, to, source, out=to)
            x = out
        return x


def pow_into(x, exponent, out=None):
    return np.sqrt(x, out=out) if exponent == 0.5 else np.power(x, exponent, out=out)


def border(row, axis, amount, mode):
    """The `amount` elements that come before `row` on `axis`."""
    if mode == "EDGE":
        return row[along(axis, 1)]
    if amount + (mode == "REFLECT") > row.shape[axis]:
        raise Unsupported("borders longer than the axis")
    if mode == "WRAP":
        return row[along(axis, -amount, None)]
    skip = int(mode == "REFLECT")
    return np.flip(row[along(axis, skip, skip + amount)], axis)


def taps_of(pool, axis):
    """The output's length, and for each cell where it adds to and reads from."""
    n, stride = pool.lengths[axis], pool.strides[axis]
    length = (n + pool.begin[axis] + pool.end[axis] - pool.reach(axis)) // stride + 1
    taps = []
    for cell in range(pool.window[axis]):
        offset = cell * pool.dilations[axis] - pool.begin[axis]
        low = max(0, -(offset // stride))
        high = min(length, (n - 1 - offset) // stride + 1)
        if low < high:
            at = (low * stride + offset, (high - 1) * stride + offset + 1, stride)
            taps.append(((low, high), at))
    return length, taps


def cells_of(pool):
    """What each window's sum is divided by."""
    if pool.count_padding or not any(pool.begin + pool.end):
        return np.array(math.prod(pool.window))
    cells = np.array(1)
    for axis in range(len(pool.window)):
        length, taps = taps_of(pool, axis)
        counts = np.zeros(length, int)
        for to, _ in taps:
            counts[slice(*to)] += 1
        cells = np.multiply.outer(cells, counts)
    return cells[..., None] if pool.channels_last else cells
