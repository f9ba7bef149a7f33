"""From texts of mixed lengths to vectors, with all-MiniLM-L6-v2 on one thread."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import folders
import numpy as np
import onnxruntime
import sentence_transformers
import tokenizers
import torch
from harness import ROOT
from harness.rest import Rest
from race import other_server, seconds, table, take_turns, tensord

CALLERS = 32
# How many texts, and of how many words.
WORKLOADS = {"Queries": (512, 2, 12), "Passages": (96, 20, 180)}


def make_texts(count, least, most):
    words, rng = (ROOT / "LICENSE").read_text().split(), random.Random(0)
    starts = (rng.randrange(len(words) - most) for _ in range(count))
    return [" ".join(words[at : at + rng.randint(least, most)]) for at in starts]


class OnnxRuntime:
    def __init__(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(
            folders.download(folders.MINILM_ONNX) / "onnx/model.onnx", options
        )
        self.tokenizer = tokenizers.Tokenizer.from_file(
            str(folders.download(folders.MINILM) / "tokenizer.json")
        )
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256)

    def embed(self, size, sort, texts):
        rows = [self.tokenizer.encode(text).ids for text in texts]
        order = np.argsort([len(row) for row in rows]) if sort else np.arange(len(rows))
        vectors = np.empty((len(rows), 384), np.float32)
        for some in np.split(order, range(size, len(order), size)):
            ids = np.zeros((len(some), max(len(rows[i]) for i in some)), np.int64)
            for line, i in zip(ids, some, strict=True):
                line[: len(rows[i])] = rows[i]
            mask = np.int64(ids > 0)
            feeds = {
                "input_ids": ids,
                "attention_mask": mask,
                "token_type_ids": 0 * ids,
            }
            total = (np.float32(mask)[:, None] @ self.session.run(None, feeds)[0])[:, 0]
            vectors[some] = total / np.linalg.norm(total, axis=1, keepdims=True)
        return vectors


def over_http(server, size, texts):
    """There are always CALLERS texts on their way, or two requests."""
    groups = [texts[i : i + size] for i in range(0, len(texts), size)]
    callers = max(CALLERS // size, 2)

    def call(first):
        rest = Rest(server)
        return {
            i: rest.embed("m", groups[i]) for i in range(first, len(groups), callers)
        }

    with ThreadPoolExecutor(callers) as pool:
        answers = {
            i: rows
            for some in pool.map(call, range(callers))
            for i, rows in some.items()
        }
    return np.vstack([answers[i] for i in range(len(groups))])


def infinity(program, folder):
    command = [
        program,
        "v2",
        f"--model-id={folder}",
        "--served-model-name=m",
        "--url-prefix=/v1",
    ]
    command += [
        "--engine=torch",
        "--device=cpu",
        "--no-bettertransformer",
        "--log-level=error",
    ]
    return other_server(
        command,
        OMP_NUM_THREADS="1",
        DO_NOT_TRACK="1",
        INFINITY_ANONYMOUS_USAGE_STATS="0",
    )


def serving(args):
    torch.set_num_threads(1)
    folder, engine = folders.download(folders.MINILM), OnnxRuntime()
    with ExitStack() as stack:
        servers = {"tensord": stack.enter_context(tensord(folder, "--threads=1"))}
        if args.infinity:
            servers["infinity-emb"] = stack.enter_context(
                infinity(args.infinity, folder)
            )
        ways = {
            f"{who} over HTTP, {size} to a request": partial(over_http, server, size)
            for who, server in servers.items()
            for size in (32, 1)
        }
        ways |= {
            f"ONNX Runtime, sorted batches of {n}": partial(engine.embed, n, True)
            for n in (1, 4, 16, 64)
        }
        ways["ONNX Runtime, padded batches of 8"] = partial(engine.embed, 8, False)
        ways["sentence-transformers"] = sentence_transformers.SentenceTransformer(
            str(folder)
        ).encode
        workloads = {name: make_texts(*shape) for name, shape in WORKLOADS.items()}
        sample = workloads["Passages"][:4]
        for embed in ways.values():
            np.testing.assert_allclose(
                embed(sample), engine.embed(1, False, sample), atol=1e-4
            )
        contestants = {
            (way, name): partial(seconds, partial(ways[way], texts))
            for way in ways
            for name, texts in workloads.items()
        }
        times = take_turns(contestants, args.turns)
    rows = [
        [
            way,
            *(
                f"{len(texts) / min(times[way, name]):.1f}"
                for name, texts in workloads.items()
            ),
        ]
        for way in ways
    ]
    tokens = {
        name: [len(engine.tokenizer.encode(text).ids) for text in texts]
        for name, texts in workloads.items()
    }
    return table(
        [
            "Texts a second, 1 thread",
            *(f"{name} of {min(n)} to {max(n)} tokens" for name, n in tokens.items()),
        ],
        rows,
    )
