"""The workloads that the benchmark makes up itself."""

import copy
import math
import random

WIDTHS = {
    "UINT8": 1,
    "INT8": 1,
    "INT16": 2,
    "FLOAT16": 2,
    "BFLOAT16": 2,
    "INT32": 4,
    "FLOAT32": 4,
    "INT64": 8,
    "FLOAT64": 8,
}
FLOATS = ["FLOAT32"] * 6 + ["FLOAT16", "BFLOAT16"]
NUMBERS = FLOATS + ["UINT8", "UINT8", "INT8", "INT16", "INT32"]
LAYOUTS = ["CHANNELS_FIRST", "CHANNELS_LAST"]


def workload(name, dtype, shape, **step):
    tensor = {"dtype": dtype, "shape": shape}
    return {"name": name, "request": {"input": tensor, "steps": [step]}}


def pool(kind, layout, window, stride=1, pad=0, rank=2):
    options = {"kind": kind, "layout": layout, "window": [window] * rank}
    sides = {"pads_begin": [pad] * rank, "pads_end": [pad] * rank}
    return {**options, "strides": [stride] * rank, **sides}


def graphs():
    def model(name, *inputs, **options):
        inputs = [{"dtype": dtype, "shape": shape} for dtype, shape in inputs]
        path = f"examples/models/{name}/1/model.onnxtxt"
        return {"name": name, "model": path, "inputs": inputs, **options}

    tokens, mask = ("FLOAT32", [32, 128, 384]), ("INT64", [32, 128])
    return [
        model("letterbox", ("UINT8", [1080, 1920, 3])),
        model("embedding_pool", tokens, mask, integers_below=2),
    ]


def controls():
    """Plain copies and reads, which show what memory alone costs a server."""
    for megabytes in (1, 4):
        shape = [megabytes << 20]
        yield workload(f"control/copy_{megabytes}MiB", "UINT8", shape, pad={"end": [1]})
        yield workload(
            f"control/read_{megabytes}MiB", "UINT8", shape, reduce={"kind": "MAX"}
        )


def ten_times(case):
    """The same with the first axis ten times as long."""
    case = copy.deepcopy(case)
    shape = case["request"]["input"]["shape"]
    shape[0] = int(shape[0]) * 10
    return case


def windows():
    """Groups of pools that differ only in the window, smallest first."""
    for kind in ("MAX", "AVERAGE"):
        for layout, shape in zip(
            LAYOUTS, ([1, 8, 256, 256], [1, 128, 128, 32]), strict=True
        ):
            name = f"{kind}_{layout}".lower()
            for size in (3, 7, 15, 31, 63):
                step = pool(kind, layout, size, pad=size // 2)
                yield workload(f"{name}/{size}", "FLOAT32", shape, pool=step)


def threads():
    """Large cases that arithmetic bounds, and small ones of each family."""
    first, last = LAYOUTS
    cubic = {**pool("LP", last, 3), "p": 3}
    rows = {"axes": [1]}
    large = {
        "log_sum_exp": ([128, 32000], "reduce", {"kind": "LOG_SUM_EXP", **rows}),
        "lp_pool": ([2, 112, 112, 64], "pool", cubic),
        "wide_average": ([1, 16, 512, 512], "pool", pool("AVERAGE", first, 15)),
        "max_indices": ([2, 32, 160, 160], "pool", pool("ARG_MAX", first, 3)),
    }
    small = {
        "pad": ([64, 100], "pad", {"end": [0, 28]}),
        "reduce": ([64, 768], "reduce", {"kind": "SUM", **rows}),
        "transpose": ([1, 96, 96, 3], "transpose", {"perm": [0, 3, 1, 2]}),
        "pool": ([1, 28, 28, 64], "pool", pool("MAX", last, 2, stride=2)),
        "longer_pad": ([1024, 100], "pad", {"end": [0, 28]}),
        "longer_reduce": ([256, 768], "reduce", {"kind": "SUM", **rows}),
    }
    for size, group in (("large", large), ("small", small)):
        for name, (shape, operation, options) in group.items():
            yield workload(f"{size}/{name}", "FLOAT32", shape, **{operation: options})


def sweep(seed, count):
    """Random workloads whose inputs take 0.1 to 16 MB, a family at a time."""
    rng = random.Random(seed)
    families = (random_pad, random_reduce, random_transpose, random_pool)
    for i in range(count):
        family = families[i % len(families)]
        while True:
            dtype, shape, step = family(rng, 1e5 * 160 ** rng.random())
            if 1e5 <= math.prod(shape) * WIDTHS[dtype] <= 16e6:
                break
        yield workload(f"{i:03}_{next(iter(step))}", dtype, shape, **step)


def split(rng, elements, rank, evenness=1.0):
    """Lengths whose product is near `elements`, of like size if `evenness` is high."""
    weights = [evenness + rng.random() * 2 for _ in range(rank)]
    return [max(2, round(elements ** (w / sum(weights)))) for w in weights]


def image(rng, elements, rank, layout):
    """A batch of a few large channels, of feature maps, or of small planes."""
    style = rng.choice(("few", "features", "features", "small"))
    if style == "small":
        spatial = [rng.randint(5, 15) for _ in range(rank)]
        batch, channels = sorted(split(rng, elements / math.prod(spatial), 2))
    else:
        many = rng.choice((8, 16, 19, 24, 32, 48, 64, 80, 96, 128, 255))
        channels = rng.randint(1, 4) if style == "few" else many
        batch = rng.choice((1, 1, 1, 2, 3, 8))
        spatial = split(rng, elements / batch / channels, rank, evenness=8)
    if layout == "CHANNELS_LAST":
        return [batch, *spatial, channels], spatial
    return [batch, channels, *spatial], spatial


def random_pad(rng, size):
    dtype = rng.choice(NUMBERS + ["INT64"])
    layout, rank = rng.choice(LAYOUTS), rng.choice((1, 2, 2, 2, 3))
    shape, spatial = image(rng, size / WIDTHS[dtype], rank, layout)
    mode = rng.choice(["CONSTANT"] * 4 + ["EDGE", "REFLECT", "SYMMETRIC", "WRAP"])
    first = 1 if layout == "CHANNELS_LAST" else 2
    axes = list(range(first, first + rank))
    most = [min(n // 3, rng.choice((1, 3, 8, 40))) for n in spatial]
    if mode == "CONSTANT" and rng.random() < 0.2:
        axes, most = [len(shape) - 1], [max(1, shape[-1] // 3)]
    begin = [rng.randint(0, n) for n in most]
    end = [rng.randint(1, max(n, 1)) for n in most]
    return (
        dtype,
        shape,
        {"pad": {"mode": mode, "axes": axes, "begin": begin, "end": end}},
    )


def random_reduce(rng, size):
    kind = rng.choice(
        ["SUM", "MEAN", "MAX", "ARG_MAX"] * 2
        + ["MIN", "ARG_MIN", "L1", "L2", "SUM_SQUARE", "LOG_SUM_EXP"]
    )
    dtype = rng.choice(FLOATS if kind.startswith(("L", "SUM_")) else NUMBERS)
    rank, elements = rng.randint(2, 4), size / WIDTHS[dtype]
    if rng.random() < 0.25:
        channels = rng.randint(2, 4)
        shape = [*split(rng, elements / channels, rank - 1), channels]
    else:
        shape = split(rng, elements, rank)
    count = 1 if kind.startswith("ARG") else rng.choice((1, 1, 1, 2, rank))
    axes = sorted(rng.sample(range(rank), count))
    return dtype, shape, {"reduce": {"kind": kind, "axes": axes}}


def random_transpose(rng, size):
    dtype = rng.choice(NUMBERS + ["INT64", "FLOAT64"])
    elements = size / WIDTHS[dtype]
    if rng.random() < 0.5:
        layout = rng.choice(LAYOUTS)
        shape, _ = image(rng, elements, 2, layout)
        perm = [0, 3, 1, 2] if layout == "CHANNELS_LAST" else [0, 2, 3, 1]
    else:
        shape = split(rng, elements, rng.randint(2, 5))
        perm = rng.sample(range(len(shape)), len(shape))
    moved = [axis for axis in perm if shape[axis] > 1]
    if moved == sorted(moved):
        return random_transpose(rng, size)
    return dtype, shape, {"transpose": {"perm": perm}}


def random_pool(rng, size):
    kind = rng.choice(["MAX"] * 4 + ["AVERAGE"] * 4 + ["RMS", "LP"])
    dtype = rng.choice(NUMBERS if kind in ("MAX", "AVERAGE") else FLOATS)
    layout, rank = rng.choice(LAYOUTS), rng.choice((1, 2, 2, 2, 3))
    shape, spatial = image(rng, size / WIDTHS[dtype], rank, layout)
    if rng.random() < 0.1:
        return dtype, shape, {"pool": {"kind": kind, "layout": layout}}
    window = min(rng.choice((2, 2, 3, 3, 3, 4, 5, 7)), *spatial)
    stride = rng.choice((1, 2, 2, window))
    pad = rng.choice((0, (window - 1) // 2))
    return dtype, shape, {"pool": pool(kind, layout, window, stride, pad, rank)}
