"""Writes networks into a model repository, each with requests to try it on."""

import sys
from pathlib import Path

import numpy as np
import skimage.data
import torch


def photographs(size, count):
    """From scikit-image's samples, scaled as classifiers expect."""
    batch = []
    for name in ["chelsea", "coffee", "astronaut", "rocket"][:count]:
        image = torch.tensor(getattr(skimage.data, name)()).movedim(2, 0)[None] / 255
        batch.append(torch.nn.functional.adaptive_avg_pool2d(image, size))
    return (torch.cat(batch).numpy() - np.float32(0.45)) / np.float32(0.225)


class Positional(torch.nn.Module):
    """Takes its inputs in order, and gives one tensor."""

    def __init__(self, network, names):
        super().__init__()
        self.network, self.names = network, names

    def forward(self, first, *others):
        y = self.network(first, **dict(zip(self.names[1:], others, strict=True)))
        return list(y.values())[0] if isinstance(y, dict) else y


def export(network, feeds, axes, path, tracing):
    """`axes` names the open ones. PyTorch has two exporters; the older one traces."""
    if tracing:
        options = {"dynamic_axes": dict.fromkeys(feeds, axes), "opset_version": 17}
    else:
        others = [tuple([axes] * (len(feeds) - 1))] if len(feeds) > 1 else []
        options = {"dynamic_shapes": (axes, *others), "verbose": False}
    with torch.no_grad():
        torch.onnx.export(
            Positional(network, list(feeds)).eval(),
            tuple(torch.tensor(array) for array in feeds.values()),
            path,
            input_names=list(feeds),
            output_names=["output"],
            dynamo=not tracing,
            **options,
        )


def untrained(make, examples, **options):
    """Its batch norms learn the examples, or deep layers would see only zeros."""
    torch.manual_seed(0)
    network = make(**options).train()
    for module in network.modules():
        if hasattr(module, "running_mean"):
            module.momentum = None
    with torch.no_grad():
        network(torch.tensor(examples))
    return network


def image_network(make, tracing, size=224, trained=True, **options):
    def write(path):
        examples = photographs(size, 4)
        network = make() if trained else untrained(make, examples, **options)
        export(network, {"pixel_values": examples[:2]}, {0: "batch"}, path, tracing)
        return [{"pixel_values": examples[:count]} for count in (1, 3)]

    return write


def fill(repository, writers):
    """A writer takes the file's path, and gives the requests. Keeps what is there."""
    for name, write in writers.items():
        folder = Path(repository, name)
        if (folder / "case_0.npz").exists():
            continue
        print("Exporting", name, file=sys.stderr)
        (folder / "1").mkdir(parents=True, exist_ok=True)
        cases = write(folder / "1/model.onnx")
        for number in reversed(range(len(cases))):
            arrays = {f"in:{port}": array for port, array in cases[number].items()}
            np.savez(folder / f"case_{number}.npz", **arrays)
