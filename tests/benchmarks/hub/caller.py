"""When a call pays for a Python caller: our client, beside its own process."""

import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import folders
import numpy as np
import onnx
import onnxruntime
import photographs
import tensord
import texts
import transformers
from harness import EXAMPLES, hub
from harness.server import Server
from race import table, take_turns


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def example(name):
    text = (EXAMPLES / name / "1/model.onnxtxt").read_text()
    return session_of(onnx.parser.parse_model(text).SerializeToString())


def timed(call):
    """The seconds that pass, and those of the whole process's CPU, for each call."""

    def run():
        start, used = time.perf_counter(), time.process_time()
        for _ in range(5):
            call()
        return (time.perf_counter() - start) / 5, (time.process_time() - used) / 5

    return run


def jobs(root):
    """By name: the model, its inputs, and the same work in this process."""
    for name in ["letterbox", "embedding_pool"]:
        (root / name).symlink_to(EXAMPLES / name)
    (root / "minilm").symlink_to(folders.download(folders.MINILM))
    resnet = session_of(
        photographs.write_folder("resnet50", root / "resnet")["network"]
    )
    prepare = transformers.AutoImageProcessor.from_pretrained(
        folders.download(folders.RESNET, weights=False)
    )
    letterbox, pool, minilm = (
        example("letterbox"),
        example("embedding_pool"),
        texts.OnnxRuntime(),
    )
    file, passage = photographs.photograph(1920, 1080), texts.make_texts(1, 90, 90)
    frame = {"image": np.asarray(hub.decode(file))}
    tokens = {
        "tokens": np.ones((32, 128, 384), np.float32),
        "mask": np.ones((32, 128), np.int64),
    }

    def classify():
        return resnet.run(
            None,
            {"pixel_values": prepare(hub.decode(file)).pixel_values[0].numpy()[None]},
        )

    return {
        "A 1080p JPEG through ResNet-50": ("resnet", file, classify),
        "A passage through MiniLM": (
            "minilm",
            passage,
            lambda: minilm.embed(1, False, passage),
        ),
        "Letterboxing a 1080p frame": (
            "letterbox",
            frame,
            lambda: letterbox.run(None, frame),
        ),
        "Pooling 6 MB of tokens": (
            "embedding_pool",
            tokens,
            lambda: pool.run(None, tokens),
        ),
    }


def compare(args):
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        work = jobs(root)
        server = stack.enter_context(
            closing(
                Server(f"--model-repository={root}", "--threads=1", "--shared-memory")
            )
        )
        clients = {
            way: stack.enter_context(
                tensord.Client(server.address, shared_memory=shared)
            )
            for way, shared in {"Called": False, "In shared memory": True}.items()
        }
        contestants = {}
        for job, (model, inputs, local) in work.items():
            contestants[job, "In process"] = timed(local)
            for way, client in clients.items():
                contestants[job, way] = timed(partial(client.infer, model, inputs))
        results = take_turns(contestants, 2 * args.turns)

    def cell(job, way):
        passed, used = (
            1e3 * statistics.median(part)
            for part in zip(*results[job, way], strict=True)
        )
        return f"{passed:.1f} ({used:.1f})"

    ways = ["In process", *clients]
    return table(
        ["ms (of the caller's CPU)", *ways],
        [[job, *(cell(job, way) for way in ways)] for job in work],
    )
