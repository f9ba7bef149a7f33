"""Networks of other kinds. Run it with a folder to export them into."""

import sys

import common
import numpy as np
import timm
import torch
import transformers
from exporting import export, fill, image_network
from onnxruntime.transformers import optimizer
from torch import nn
from torchvision import models


class UNet(nn.Module):
    """Each level holds those below it."""

    def __init__(self, inputs=3, width=16, outputs=2):
        super().__init__()

        def layer(before, after):
            conv = nn.Conv2d(before, after, 3, padding=1)
            return nn.Sequential(conv, nn.GroupNorm(4, after), nn.ReLU())

        self.first = nn.Sequential(layer(inputs, width), layer(width, width))
        self.below = None
        if width < 128:
            self.below = nn.Sequential(
                nn.MaxPool2d(2),
                UNet(width, 2 * width, 2 * width),
                nn.ConvTranspose2d(2 * width, width, 2, 2),
            )
            self.joined = layer(2 * width, width)
        self.last = nn.Conv2d(width, outputs, 1)

    def forward(self, x):
        x = self.first(x)
        if self.below is not None:
            x = self.joined(torch.cat([x, self.below(x)], 1))
        return self.last(x)


def wav2vec2(path):
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(num_hidden_layers=2, conv_dim=[128] * 7)
    sound = np.random.default_rng(0).normal(size=(2, 24_000)).astype(np.float32)
    network, axes = transformers.Wav2Vec2Model(config), {0: "batch", 1: "samples"}
    export(network, {"sound": sound}, axes, path, tracing=True)
    return [{"sound": sound[:1]}, {"sound": sound[:, :7001]}]


def optimised_minilm(path):
    cases = common.WRITERS["minilm"](path)
    fused = optimizer.optimize_model(str(path), "bert", opt_level=0)
    assert fused.get_fused_operator_statistics()["Attention"] == 6
    fused.save_model_to_file(str(path))
    return cases


def from_timm(name, tracing):
    return image_network(lambda: timm.create_model(name), tracing, trained=False)


WRITERS = {
    "densenet121": image_network(models.densenet121, True, trained=False),
    "shufflenet_v2": image_network(models.shufflenet_v2_x1_0, True, trained=False),
    "regnet_y": image_network(models.regnet_y_400mf, True, trained=False),
    "convnext": from_timm("convnext_atto", False),
    "swin_tiny": from_timm("swin_tiny_patch4_window7_224", True),
    "unet": image_network(UNet, False, size=128, trained=False),
    "wav2vec2": wav2vec2,
    "minilm_optimised": optimised_minilm,
}

if __name__ == "__main__":
    fill(sys.argv[1], WRITERS)
