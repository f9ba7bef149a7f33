"""From a JPEG to a network's input, and to labels."""

import io
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import common
import folders
import skimage.data
import torch
import transformers
from exporting import fill
from harness import ROOT, hub
from harness.inference import Client, publish, strings
from harness.rest import Rest
from PIL import Image
from race import megabytes, other_server, seconds, table, take_turns, tensord

CORES = len(os.sched_getaffinity(0))
SECONDS = 3


def photograph(width, height):
    """A mosaic at full resolution, since an enlarged picture would decode too fast."""
    tiles = [
        getattr(skimage.data, name)()
        for name in ["chelsea", "coffee", "astronaut", "rocket"]
    ]
    image = Image.new("RGB", (width, height))
    for y in range(0, height, 300):
        for x in range(0, width, 448):
            image.paste(Image.fromarray(tiles[(x // 448 + y // 300) % 4]), (x, y))
    return hub.encode(image, quality=90)


def preparing_time(server, port, file):
    """The server's own, which has no transport."""
    client = Client(server)

    def total():
        return (
            client.get_inference_statistics("m")
            .model_stats[0]
            .inference_stats.compute_input.ns
        )

    before = total()
    client.call("m", {port: strings(file)})
    return (total() - before) / 1e9


def preparing(args):
    torch.set_num_threads(1)
    files = {"1080p": photograph(1920, 1080), "12 MP": photograph(4000, 3000)}
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        publish(root / "bare", "g (uint8[h, w, 3] x) => (int64[3] y) { y = Shape (x) }")
        bare = stack.enter_context(tensord(root / "bare", "--threads=1"))
        ways = {
            "Decoding alone, tensord": partial(preparing_time, bare, "x"),
            "Decoding alone, Pillow": lambda file: seconds(
                Image.open(io.BytesIO(file)).load
            ),
        }
        for label, name in {"ResNet-50": folders.RESNET, "ViT": folders.VIT}.items():
            source = folders.download(name, weights=False)
            hub.echo_pixels(
                root / label,
                json.loads((source / "preprocessor_config.json").read_text()),
            )
            for flags in [[], ["--scaled-jpeg"]]:
                server = stack.enter_context(
                    tensord(root / label, "--threads=1", *flags)
                )
                ways[f"{label}, tensord {' '.join(flags)}".strip()] = partial(
                    preparing_time, server, "image"
                )
            for backend in ["pil", "torchvision"]:
                process = transformers.AutoImageProcessor.from_pretrained(
                    source, backend=backend
                )
                ways[f"{label}, transformers on {backend}"] = (
                    lambda file, process=process: seconds(
                        lambda: process(hub.decode(file))
                    )
                )
        contestants = {
            (way, size): partial(ways[way], files[size])
            for way in ways
            for size in files
        }
        times = take_turns(contestants, 4 * args.turns)
    rows = [
        [way, *(f"{1e3 * statistics.median(times[way, size]):.1f}" for size in files)]
        for way in ways
    ]
    return table(
        [
            "ms, 1 thread",
            *(f"{size}, {len(file) / 1e6:.1f} MB" for size, file in files.items()),
        ],
        rows,
    )


def load(server, file, callers):
    """The answers a second and the median latency, of a closed loop."""

    def call(_):
        rest, latencies = Rest(server), []
        while time.perf_counter() < start + SECONDS:
            # A new connection goes to a free worker of the rival's.
            rest.connection.close()
            latencies.append(
                seconds(lambda: rest.infer("m", file, query="?top=5").json)
            )
        return latencies

    start = time.perf_counter()
    with ThreadPoolExecutor(callers) as pool:
        latencies = [each for some in pool.map(call, range(callers)) for each in some]
    return len(latencies) / (time.perf_counter() - start), statistics.median(latencies)


def write_folder(name, folder):
    """Both sides run one ONNX file. Returns the rival's settings."""
    exported = ROOT / "build/networks/common"
    fill(exported, {name: common.WRITERS[name]})
    shutil.copytree(exported / name / "1", folder)
    settings = json.loads(
        (
            folders.download(folders.RESNET, weights=False) / "preprocessor_config.json"
        ).read_text()
    )
    if name != "resnet50":
        settings["resample"] = Image.Resampling.BILINEAR
    hub.write_json(folder / "config.json", {})
    hub.write_json(folder / "preprocessor_config.json", settings)
    return settings | {"network": str(folder / "model.onnx")}


def serving(args):
    file, rows = photograph(1920, 1080), []
    uvicorn = [
        sys.executable,
        "-m",
        "uvicorn",
        "pillow_server:app",
        f"--workers={CORES}",
    ]
    uvicorn += [
        f"--app-dir={Path(__file__).parent}",
        "--lifespan=off",
        "--log-level=error",
    ]
    for name in ["resnet50", "mobilenet_v3"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "m")
            settings, servers = write_folder(name, folder), {}
            for label, flags in {
                "": [],
                ", scaled decoding": ["--scaled-jpeg"],
            }.items():
                servers[f"tensord{label}"] = stack.enter_context(
                    tensord(folder, *flags)
                )
                variables = {
                    "SETTINGS": json.dumps(settings | {"scaled": bool(flags)}),
                    "OPENBLAS_NUM_THREADS": "1",
                }
                servers[f"Python{label}"] = stack.enter_context(
                    other_server(uvicorn, **variables)
                )
            contestants = {
                (who, n): partial(load, servers[who], file, n)
                for who in servers
                for n in (1, 4 * CORES)
            }
            results = take_turns(contestants, args.turns)
            for who, server in servers.items():
                rate = max(rate for rate, _ in results[who, 4 * CORES])
                latency = min(latency for _, latency in results[who, 1])
                rows.append(
                    [
                        f"{name}, {who}",
                        f"{rate:.1f}",
                        f"{1e3 * latency:.1f}",
                        f"{megabytes(server.process.pid):.0f}",
                    ]
                )
    return table(
        [f"1080p JPEG to labels, {CORES} cores", "A second", "Alone, ms", "Memory, MB"],
        rows,
    )
