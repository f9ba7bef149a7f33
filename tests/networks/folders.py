"""Real hub folders, as the hub's cache holds them."""

import functools
import shutil
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
EMBEDDERS = [
    MINILM,
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RESNET = "microsoft/resnet-50"
VIT = "google/vit-base-patch16-224"


@functools.cache
def download(name, weights=True):
    files = ["*.json", "*.txt"]
    if weights:
        files.append("onnx/model.onnx" if name == MINILM_ONNX else "model.safetensors")
    return Path(snapshot_download(name, allow_patterns=files))


def serve(start_server, folder, *flags):
    """The folder is served as "m"."""
    model = [f"--model-repository={folder}", "--model-name=m", "--require-models"]
    return start_server(*model, "--http-listen=127.0.0.1:0", *flags)


if __name__ == "__main__":
    # Copies an image model and a text model into the folder that is given.
    for name in [RESNET, MINILM]:
        shutil.copytree(download(name), Path(sys.argv[1], name.split("/")[1]))
