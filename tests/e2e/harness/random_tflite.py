"""Draws TFLite models of one operator, with random options, types and shapes.

A case's results hold only their types. More types are drawn than LiteRT takes,
since it is for LiteRT to refuse them. But cases stay where its answer is defined:
no NaN, overflow or division by 0, and a scale where its kernels expect one.
"""

from functools import partial

import numpy as np

from harness.tflite import Case, Halved, Quantized, stored

FUSED = ["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]
PLAIN = ["bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64"]
PLAIN += ["uint8", "uint16", "uint32"]
QUANTIZED = ["q int8", "q uint8", "q int16"]
TYPES = [*PLAIN, *QUANTIZED, *QUANTIZED, "float32", "float32", "int32"]
# LiteRT's arithmetic on 8 and 16 bits takes a missing scale for 0, or aborts.
NUMBERS = ["float16", "float32", "float32", "float64", "int32", "int64", *QUANTIZED]
# A few of its operators ignore scales, so the converter gives them none.
UNSCALED = ["float16", "float32", "float32", "int8", "int16", "int32", "int64"]
RESIZE_MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


class Draw:
    """A seeded source of the parts of a case."""

    def __init__(self, *seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def of(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def flag(self):
        return self.of(False, True)

    def shape(self, least=0, most=5, empty=True):
        shape = self.ints(1, 5, self.int(least, most))
        if empty and shape and self.int(0, 11) == 0:
            shape[self.int(0, len(shape) - 1)] = 0
        return shape

    def axis(self, rank):
        return self.int(-rank, max(rank - 1, 0))

    def indices(self, values):
        return np.array(values, self.of("int32", "int32", "int64", "int16"))

    def quantization(self, dtype):
        """Covers reals of about ±2 to ±16, in steps that can tie exactly."""
        limits = np.iinfo(dtype)
        scale = self.int(4, 32) / 2**limits.bits
        middle = (limits.min + limits.max + 1) // 2
        return scale, middle + (self.int(-40, 40) if limits.bits == 8 else 0)

    def tensor(self, shape, kinds=TYPES, low=-8, high=8):
        kind = self.of(*kinds)
        empty = np.zeros(0, kind.removeprefix("q "))
        if kind.startswith("q "):
            empty = Quantized(empty, *self.quantization(empty.dtype))
        return self.like(empty, shape, low, high)

    def like(self, x, shape, low=-8, high=8):
        """New elements, of the type and quantization of `x`."""
        dtype = stored(x).dtype
        if isinstance(x, Quantized):
            limits = np.iinfo(dtype)
            low = max(np.ceil(low / x.scale) + x.zero_point, limits.min)
            high = min(np.floor(high / x.scale) + x.zero_point, limits.max)
            array = self.rng.integers(low, high + 1, shape).astype(dtype)
            return Quantized(np.asarray(array), x.scale, x.zero_point)
        if dtype.kind == "f":  # Some are halves, for ties.
            real = self.rng.uniform(low, high, shape)
            return np.asarray(self.of(real, np.ceil(2 * real) / 2), dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.integers(0, 2, shape), dtype)
        low = np.ceil(max(low, 0) if dtype.kind == "u" else low)
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype)

    def away_from_zero(self, x):
        """As `like`, all positive or all negative."""
        return self.like(x, stored(x).shape, *self.of((1, 8), (-8, -1)))

    def rescaled(self, x, shape=()):
        """As `like`, with a quantization of its own."""
        prefix = "q " if isinstance(x, Quantized) else ""
        return self.tensor(shape, [prefix + stored(x).dtype.name])

    def broadcast(self, shape):
        """A shape that broadcasts to `shape`."""
        part = shape[self.of(0, 0, self.int(0, len(shape))) :]
        return [self.of(n, n, 1) for n in part]


def requantized(x, scale, zero_point):
    """The type of a result whose quantization TFLite prescribes, given as of INT8."""
    if not isinstance(x, Quantized):
        return x
    if x.array.dtype == np.int16:
        return Quantized(x.array, 2.0**-15, 0)
    return Quantized(x.array, scale, zero_point + 128 * (x.array.dtype == np.uint8))


# Each function below returns the operands, the results and any options.


def pad(draw, constant=False):
    x = draw.tensor(shape := draw.shape(1))
    pads = draw.indices([draw.ints(0, 3, 2) for _ in shape])
    return [x, pads, *[draw.like(x, draw.of([], [1]))] * constant], [
        x if constant else draw.of(x, draw.rescaled(x))
    ]


def mirror_pad(draw):
    x = draw.tensor(shape := draw.shape(1, empty=False))
    mode = draw.of("REFLECT", "SYMMETRIC")
    pads = draw.indices([draw.ints(0, n - (mode == "REFLECT"), 2) for n in shape])
    return [x, pads], [x], {"MirrorPad": {"mode": mode}}


def transpose(draw):
    x = draw.tensor(shape := draw.shape(1, 6))
    perm = [int(i) - draw.of(0, len(shape)) for i in draw.rng.permutation(len(shape))]
    return [x, perm], [x]


def reduce(draw, rescale=False, kinds=TYPES, bound=8):
    x = draw.tensor(shape := draw.shape(0, 4, empty=False), kinds, -bound, bound)
    axes = [draw.axis(len(shape)) for _ in range(draw.int(0, 3))]
    # LiteRT copies a product of one element, whatever the scales.
    rescale = rescale and shape and any(shape[axis] > 1 for axis in axes)
    y = draw.rescaled(x) if rescale and draw.flag() else x
    axes = axes[0] if len(axes) == 1 and draw.flag() else axes
    return [x, axes], [y], {"Reducer": {"keep_dims": draw.flag()}}


def arg_reduce(draw, table):
    x = draw.tensor(shape := draw.shape(1))
    dtype = draw.of("int32", "int64")
    options = {table: {"output_type": dtype.upper()}}
    return [x, draw.indices([draw.axis(len(shape))])], [np.zeros(0, dtype)], options


def pool(draw):
    shape = [draw.int(1, 2), *draw.ints(1, 12, 2), draw.int(1, 9)]
    x = draw.tensor(shape, ["float32", *QUANTIZED])
    options = {"padding": draw.of("SAME", "VALID"), "fused": draw.of(*FUSED)}
    for side, length in zip("hw", shape[1:3], strict=True):
        window = draw.int(1, 5 if options["padding"] == "SAME" else min(5, length))
        options |= {f"stride_{side}": draw.int(1, 4), f"window_{side}": window}
    return [x], [draw.of(x, draw.rescaled(x))], {"Pool": options}


def normalize(draw, scale, zero_point, table=None):
    x = draw.tensor(draw.shape(1, 4, empty=False), ["float32", *QUANTIZED])
    fields = {"beta": draw.of(1, 0.25, 2.5)} if table == "Softmax" else {}
    return [x], [requantized(x, scale, zero_point)], {table: fields} if table else {}


def resize(draw, table):
    shape = [draw.int(1, 2), *draw.ints(1, 24, 2), draw.of(1, 3, 8)]
    x = draw.tensor(shape, NUMBERS)
    return [x, draw.ints(1, 48, 2)], [x], {table: draw.of(*RESIZE_MODES)}


def top_k(draw):
    x = draw.tensor(shape := draw.shape(1))
    return [x, draw.indices(draw.int(0, shape[-1]))], [x, draw.indices([])]


def cast(draw):
    to = np.zeros(0, draw.of(*PLAIN))
    return [draw.tensor(draw.shape(), low=0 if to.dtype.kind == "u" else -8)], [to]


def quantize(draw):
    kinds = [*QUANTIZED, "q int32"]
    x = draw.tensor(draw.shape(), ["float32", *kinds], -1, 1)
    return [x], [draw.tensor([], kinds)]


def dequantize(draw):
    if draw.int(0, 3) == 0:
        x = draw.tensor(shape := draw.shape(1, empty=False), ["q int8", "q uint8"])
        count = shape[axis := draw.int(0, len(shape) - 1)]
        scales, zero_points = zip(
            *(draw.quantization(x.array.dtype) for _ in range(count)), strict=True
        )
        return [Quantized(x.array, scales, zero_points, axis)], [np.float32(0)]
    return [draw.tensor(draw.shape(), ["float16", *QUANTIZED])], [np.float32(0)]


def unary(draw, kinds=NUMBERS, low=-8):
    x = draw.tensor(draw.shape(), kinds, low)
    return [x], [draw.rescaled(x)]


def logistic(draw):
    x = draw.tensor(draw.shape(), NUMBERS)
    return [x], [requantized(x, 1 / 256, -128)]


def tanh(draw):
    x = draw.tensor(draw.shape(), NUMBERS)
    return [x], [requantized(x, 1 / 128, 0)]


def leaky_relu(draw):
    return *unary(draw), {"LeakyRelu": {"alpha": draw.of(0.01, 0.2, 1.5)}}


def prelu(draw):
    x = draw.tensor(shape := draw.shape(1, 4, empty=False), NUMBERS)
    # Beside INT16, LiteRT reads the slope as INT8 whatever its type.
    wide = stored(x).dtype == np.int16
    kind = draw.tensor([], ["q int8"]) if wide else draw.rescaled(x)
    slope = draw.like(kind, draw.broadcast(shape), -1, 1)
    return [x, slope], [draw.rescaled(x)]


def gelu(draw):
    return *unary(draw), {"Gelu": {"approximate": draw.flag()}}


def binary(draw, table=None, rescale=True, divide=False, to=None, kinds=NUMBERS):
    shape = draw.shape()
    x = draw.tensor(draw.broadcast(shape), kinds)
    if to == "bool" and stored(x).dtype == np.int16:
        rescale = False  # LiteRT compares those as they are stored.
    other = draw.rescaled if rescale else draw.like
    y = other(x, draw.broadcast(shape))
    if divide:  # A tiny quotient overflows in LiteRT's fixed point.
        x, y = draw.away_from_zero(x), draw.away_from_zero(y)
    options = {table: {"fused": draw.of(*FUSED)}} if table else {}
    return [x, y], [np.zeros(0, to) if to else other(x, [])], options


def power(draw):
    shape = draw.shape()
    x = draw.tensor(draw.broadcast(shape), low=0.5, high=3)
    low = -3 if stored(x).dtype.kind == "f" else 0
    return [x, draw.like(x, draw.broadcast(shape), low, 4)], [x]


def add_n(draw):
    x = draw.tensor(shape := draw.shape())
    return [draw.like(x, shape) for _ in range(draw.int(2, 12))], [x]


def select(draw):
    x = draw.tensor(shape := draw.shape())
    condition = draw.tensor(draw.of(shape, shape[:1], []), ["bool"])
    return [condition, x, draw.like(x, shape)], [x]


def select_v2(draw):
    shape = draw.shape()
    x = draw.tensor(draw.broadcast(shape))
    condition = draw.tensor(draw.broadcast(shape), ["bool"])
    operands = [condition, x, draw.like(x, draw.broadcast(shape))]
    shape = np.broadcast_shapes(*(stored(operand).shape for operand in operands))
    return operands, [draw.like(x, shape)]


def shape_of(draw):
    dtype = draw.of("int32", "int64")
    options = {"Shape": {"output_type": dtype.upper()}}
    return [draw.tensor(draw.shape())], [np.zeros(0, dtype)], options


def reshape(draw):
    shape = draw.shape()
    if shape and draw.int(0, 3) == 0:
        shape[draw.axis(len(shape))] = 0
    x = draw.tensor(shape)
    to = [int(n) for n in draw.rng.permutation(shape)]
    if to and draw.flag():
        first = draw.int(0, len(to) - 1)
        to[first : first + draw.int(0, 2)] = [-1]
    if draw.flag():
        return [x, to], [x]
    return [x], [x], {"Reshape": {"new_shape": to}}


def squeeze(draw):
    shape = [draw.of(1, n) for n in draw.shape()]
    ones = [i - draw.of(0, len(shape)) for i, n in enumerate(shape) if n == 1]
    axes = [draw.of(*ones) for _ in range(draw.int(0, len(ones)))]
    return [x := draw.tensor(shape)], [x], {"Squeeze": {"axes": axes}}


def expand_dims(draw):
    x = draw.tensor(shape := draw.shape())
    axis = draw.axis(len(shape) + 1)
    return [x, draw.indices(draw.of(axis, [axis]))], [x]


def broadcast_to(draw):
    shape = draw.shape()
    return [x := draw.tensor(draw.broadcast(shape)), draw.indices(shape)], [x]


def tile(draw):
    x = draw.tensor(shape := draw.shape(0, 4))
    return [x, draw.indices([draw.of(0, 1, 1, 2, 2, 3) for _ in shape])], [x]


def reverse(draw):
    x = draw.tensor(shape := draw.shape(1, empty=False))
    axes = draw.rng.permutation(len(shape))[: draw.int(1, 3)]
    return [x, [int(i) - draw.of(0, len(shape)) for i in axes]], [x]


def fill(draw):
    return [draw.indices(draw.shape()), x := draw.tensor([])], [x]


def zeros_like(draw):
    return [x := draw.tensor(draw.shape())], [x]


def number_range(draw):
    dtype = draw.of(np.float32, np.float32, np.int32, np.int64)
    unit = draw.of(0.1, 0.01, 1 / 3) if dtype == np.float32 else 1
    start, delta = draw.int(-50, 50), draw.of(-7, -2, -1, 1, 1, 3)
    limit = start + int(np.sign(delta)) * draw.int(0, 200)
    return [dtype(n * unit) for n in (start, limit, delta)], [dtype(0)]


def concatenate(draw):
    x = draw.tensor(shape := draw.shape(1))
    axis, parts = draw.axis(len(shape)), []
    other = draw.rescaled if stored(x).dtype == np.uint8 else draw.like
    for _ in range(draw.int(1, 4)):
        shape[axis] = draw.int(0, 3)
        parts.append(other(x, shape))
    fused = draw.of("NONE", "NONE", *FUSED)
    return parts, [x], {"Concatenation": {"axis": axis, "fused": fused}}


def pack(draw):
    x = draw.tensor(shape := draw.shape(0, 4))
    parts = [draw.like(x, shape) for _ in range(draw.int(1, 4))]
    options = {"count": len(parts), "axis": draw.axis(len(shape) + 1)}
    return parts, [x], {"Pack": options}


def unpack(draw):
    x = draw.tensor(shape := draw.shape(1, empty=False))
    axis = draw.axis(len(shape))
    return [x], [x] * shape[axis], {"Unpack": {"count": shape[axis], "axis": axis}}


def split(draw):
    shape, count = draw.shape(1, 4), draw.int(1, 3)
    shape[axis := draw.axis(len(shape))] *= count
    return [axis, x := draw.tensor(shape)], [x] * count, {"Split": {"count": count}}


def split_v(draw):
    shape, lengths = draw.shape(1, 4), draw.ints(0, 3, count := draw.int(1, 4))
    shape[axis := draw.axis(len(shape))] = sum(lengths)
    if draw.flag():
        lengths[draw.axis(count)] = -1
    x = draw.tensor(shape)
    return [x, draw.indices(lengths), axis], [x] * count, {"SplitV": {"count": count}}


def slice_by_size(draw):
    x = draw.tensor(shape := draw.shape(1))
    begin = draw.indices([draw.int(0, max(n - 1, 0)) for n in shape])
    size = [draw.of(-1, rest, draw.int(0, rest)) for rest in shape - begin]
    # LiteRT would trust the result's declared shape, unless it is a scalar's.
    return [x, begin, np.array(size, begin.dtype)], [draw.like(x, [])]


def strided_slice(draw):
    x = draw.tensor(shape := draw.shape(1, 4, empty=False))
    entries = []  # Of a begin, an end, a stride and the masks that apply.
    for n in shape:
        masks = [mask for mask in ("begin", "end") if draw.int(0, 3) == 0]
        if draw.int(0, 3) == 0:
            entries.append((draw.axis(n), draw.int(-6, 6), 1, [*masks, "shrink_axis"]))
        else:
            entries.append((*draw.ints(-6, 6, 2), draw.of(1, 1, 2, -1, -3), masks))
    first = draw.int(1, len(shape))
    if draw.flag():  # LiteRT misreads an ellipsis that stands for no axis.
        entries[first - 1 : draw.int(first, len(shape))] = [(0, 0, 1, ["ellipsis"])]
    else:
        del entries[first:]
    if draw.flag():
        entries.insert(draw.int(0, len(entries)), (0, 0, 1, ["new_axis"]))
    *lists, masks = map(list, zip(*entries, strict=True))
    options = {
        f"{name}_mask": sum((name in names) << i for i, names in enumerate(masks))
        for name in ("begin", "end", "shrink_axis", "ellipsis", "new_axis")
    }
    return [x, *lists], [x], {"StridedSlice": options}


def offset_slice(draw):
    """Each end is a distance from its begin, which stays within the axis."""
    x = draw.tensor(shape := draw.shape(1, 4, empty=False))
    begin, end, strides, mask = [], [], [], 0
    for i, n in enumerate(shape):
        first, stride = draw.int(0, n - 1), draw.of(1, 1, 2, -1)
        begin.append(first - draw.of(0, n))
        if draw.int(0, 3) == 0:
            first, mask = 0 if stride > 0 else n - 1, mask | 1 << i
        end.append(draw.int(1, n - first) if stride > 0 else -draw.int(0, first))
        strides.append(stride)
    options = {"offset": True, "begin_mask": mask}
    return [x, begin, end, strides], [x], {"StridedSlice": options}


def gather(draw):
    x = draw.tensor(shape := draw.shape(1, 4, empty=False))
    axis = draw.axis(len(shape))
    batch = draw.int(0, axis % len(shape))
    picks = shape[:batch] + draw.shape(0, 2)
    indices = draw.indices(draw.rng.integers(0, shape[axis], picks))
    batch -= draw.of(0, len(picks)) if batch < len(picks) else 0
    return [x, indices], [x], {"Gather": {"axis": axis, "batch_dims": batch}}


def gather_nd(draw):
    x = draw.tensor(shape := draw.shape(1, 4, empty=False))
    indexed = shape[: draw.int(1, len(shape))]
    indices = draw.rng.integers(0, indexed, [*draw.shape(0, 2), len(indexed)])
    return [x, draw.indices(indices)], [x]


def move_blocks(draw, table):
    size, (n, h, w, c) = draw.int(1, 3), draw.ints(1, 3, 4)
    deep = table == "DepthToSpace"
    x = draw.tensor([n, h, w, c * size**2] if deep else [n, h * size, w * size, c])
    return [x], [x], {table: {"block_size": size}}


def linear(draw, shape, weights, axis, depth, bias=True):
    """The operands and results of a product, whose sums have `depth` terms.

    `weights` is a shape, with the outputs along `axis`. Their values fill the type.
    """
    count = weights[axis]
    kind = draw.of("float32", "halved", "hybrid", "int8", "int8", "uint8", "int16")
    x = draw.tensor(shape, ["q " + kind if "int" in kind else "float32"], -2, 2)
    real = draw.rng.uniform(-1, 1, weights) / depth**0.5
    offsets = draw.rng.uniform(-1, 1, count)
    if kind in ("float32", "halved"):
        keep = np.float32 if kind == "float32" else lambda w: Halved(np.float16(w))
        return [x, keep(real), *[keep(offsets)] * bias], [x]
    scale = draw.rng.uniform(1, 2, draw.of(1, count)) / (127 * depth**0.5)
    steps = draw.rng.integers(-127, 128, weights)
    if kind == "uint8":
        w = Quantized(np.uint8(steps + 128), scale[:1], draw.int(100, 160))
    else:
        w = Quantized(np.int8(steps), scale, 0, axis)
    if kind == "hybrid":
        return [x, w, *[np.float32(offsets)] * bias], [x]
    scale = w.scale * x.scale
    offsets = (offsets / scale).astype("int64" if kind == "int16" else "int32")
    return [x, w, *[Quantized(offsets, scale, 0)] * bias], [draw.rescaled(x)]


def convolve(draw, depthwise=False):
    options = {"padding": draw.of("SAME", "VALID"), "fused": draw.of(*FUSED)}
    window, lengths = draw.ints(1, 4, 2), []
    for side, taps in zip("hw", window, strict=True):
        dilation = draw.of(1, 1, 2, 3)
        options |= {f"stride_{side}": draw.int(1, 3), f"dilation_{side}": dilation}
        least = (taps - 1) * dilation + 1 if options["padding"] == "VALID" else 1
        lengths.append(least + draw.int(0, 9))
    if depthwise:
        groups, depth, each = draw.int(1, 40), 1, draw.of(1, 1, 2, 3)
        options["depth_multiplier"] = each
    else:
        groups, depth, each = draw.of(1, 1, 1, 2), draw.int(1, 24), draw.int(1, 40)
    shape = [draw.int(1, 2), *lengths, groups * depth]
    weights = (
        [1, *window, groups * each] if depthwise else [groups * each, *window, depth]
    )
    case = linear(draw, shape, weights, 3 * depthwise, np.prod(window) * depth)
    return *case, {"DepthwiseConv" if depthwise else "Conv": options}


def transpose_conv(draw):
    options = {"padding": draw.of("SAME", "VALID"), "fused": draw.of(*FUSED)}
    window, lengths, grown = draw.ints(1, 4, 2), draw.ints(1, 7, 2), []
    for side, taps, length in zip("hw", window, lengths, strict=True):
        options[f"stride_{side}"] = stride = draw.int(1, 3)
        first = taps if options["padding"] == "VALID" else 1
        grown.append((length - 1) * stride + first + draw.int(0, stride - 1))
    batch, depth, count = draw.int(1, 2), draw.int(1, 24), draw.int(1, 40)
    shape, weights = [batch, *lengths, depth], [count, *window, depth]
    (x, w, bias), results = linear(draw, shape, weights, 0, np.prod(window) * depth)
    operands = [[batch, *map(int, grown), count], w, x, bias]
    return operands, results, {"TransposeConv": options}


def fully_connected(draw):
    depth, keep = draw.int(1, 150), draw.flag()
    shape = [*draw.shape(1, 3, empty=False), depth]
    if not keep and depth % 2 == 0:
        shape[-1:] = [depth // 2, 2]
    case = linear(draw, shape, [draw.int(1, 70), depth], 0, depth, draw.flag())
    return *case, {"FullyConnected": {"fused": draw.of(*FUSED), "keep_num_dims": keep}}


def batch_matmul(draw):
    batch, (rows, depth, columns) = draw.shape(0, 2, empty=False), draw.ints(1, 50, 3)
    options = {"adj_x": draw.flag(), "adj_y": draw.flag()}
    left = draw.broadcast(batch) + [rows, depth][:: -1 if options["adj_x"] else 1]
    right = draw.broadcast(batch) + [depth, columns][:: -1 if options["adj_y"] else 1]
    (x, y), results = linear(draw, left, right, 0, depth, bias=False)
    if isinstance(y, Quantized):  # LiteRT takes one scale, and one type for both.
        dtype = stored(x).dtype if isinstance(x, Quantized) else np.int8
        y = Quantized(y.array.astype(dtype), y.scale[:1], y.zero_point)
        if not isinstance(x, Quantized):  # It mixes up the scales of a batch's rows.
            x = x.reshape(-1, *x.shape[-2:])[0]
    return [x, y], results, {"BatchMatMul": options}


compare = partial(binary, to="bool")
logic = partial(binary, kinds=["bool"])
MAKERS = {
    "PAD": pad,
    "PADV2": partial(pad, constant=True),
    "MIRROR_PAD": mirror_pad,
    "TRANSPOSE": transpose,
    **dict.fromkeys(["SUM", "MEAN"], partial(reduce, rescale=True, kinds=NUMBERS)),
    **dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], reduce),
    "REDUCE_PROD": partial(reduce, rescale=True, kinds=NUMBERS, bound=1.25),
    **dict.fromkeys(["REDUCE_ANY", "REDUCE_ALL"], partial(reduce, kinds=["bool"])),
    "ARG_MAX": partial(arg_reduce, table="ArgMax"),
    "ARG_MIN": partial(arg_reduce, table="ArgMin"),
    **dict.fromkeys(["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"], pool),
    "L2_NORMALIZATION": partial(normalize, scale=1 / 128, zero_point=0, table="L2Norm"),
    "SOFTMAX": partial(normalize, scale=1 / 256, zero_point=-128, table="Softmax"),
    "LOG_SOFTMAX": partial(normalize, scale=1 / 16, zero_point=127),
    "RESIZE_BILINEAR": partial(resize, table="Bilinear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(resize, table="Nearest"),
    "TOPK_V2": top_k,
    "CONV_2D": convolve,
    "TRANSPOSE_CONV": transpose_conv,
    "DEPTHWISE_CONV_2D": partial(convolve, depthwise=True),
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "CAST": cast,
    "QUANTIZE": quantize,
    "DEQUANTIZE": dequantize,
    "ADD": partial(binary, table="Add"),
    "SUB": partial(binary, table="Sub"),
    "MUL": partial(binary, table="Mul"),
    "DIV": partial(binary, table="Div", divide=True),
    "ADD_N": add_n,
    **dict.fromkeys(
        ["FLOOR_DIV", "FLOOR_MOD"], partial(binary, divide=True, kinds=UNSCALED)
    ),
    "POW": power,
    **dict.fromkeys(
        ["MINIMUM", "MAXIMUM"], partial(binary, rescale=False, kinds=TYPES)
    ),
    "SQUARED_DIFFERENCE": binary,
    "NEG": partial(unary, kinds=UNSCALED),
    **dict.fromkeys(["SQUARE", "ABS", "SIGN", "EXP"], unary),
    **dict.fromkeys(["FLOOR", "CEIL", "ROUND"], unary),
    **dict.fromkeys(["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"], unary),
    **dict.fromkeys(["SQRT", "RSQRT", "LOG"], partial(unary, low=0.25)),
    "LOGISTIC": logistic,
    "TANH": tanh,
    "LEAKY_RELU": leaky_relu,
    "PRELU": prelu,
    "GELU": gelu,
    **dict.fromkeys(["SIN", "COS", "ELU", "HARD_SWISH"], unary),
    **dict.fromkeys(["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL"], compare),
    **dict.fromkeys(["GREATER", "GREATER_EQUAL"], compare),
    **dict.fromkeys(["LOGICAL_AND", "LOGICAL_OR"], logic),
    "LOGICAL_NOT": lambda draw: ([x := draw.tensor(draw.shape(), ["bool"])], [x]),
    "SELECT": select,
    "SELECT_V2": select_v2,
    "SHAPE": shape_of,
    "RANK": lambda draw: ([draw.tensor(draw.shape())], [np.int32(0)]),
    "RESHAPE": reshape,
    "SQUEEZE": squeeze,
    "EXPAND_DIMS": expand_dims,
    "BROADCAST_TO": broadcast_to,
    "TILE": tile,
    "REVERSE_V2": reverse,
    "FILL": fill,
    "ZEROS_LIKE": zeros_like,
    "RANGE": number_range,
    "CONCATENATION": concatenate,
    "PACK": pack,
    "UNPACK": unpack,
    "SPLIT": split,
    "SPLIT_V": split_v,
    "SLICE": slice_by_size,
    "STRIDED_SLICE": lambda draw: draw.of(strided_slice, offset_slice)(draw),
    "GATHER": gather,
    "GATHER_ND": gather_nd,
    "DEPTH_TO_SPACE": partial(move_blocks, table="DepthToSpace"),
    "SPACE_TO_DEPTH": partial(move_blocks, table="SpaceToDepth"),
}


def random_case(code, seed):
    draw = Draw(seed, *code.encode())
    operands, results, *options = MAKERS[code](draw)
    return Case(code, operands, results, *options, fed=draw.of(1, len(operands)))
