"""Image models from the hub, against transformers on Pillow."""

import json

import numpy as np
import pytest
import torch
import transformers
from folders import RESNET, VIT, download, serve
from harness import hub
from harness.inference import Client, assert_close, strings
from harness.rest import Rest


def prepared(folder, files):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return [
        processor(hub.decode(file), return_tensors="pt").pixel_values for file in files
    ], processor


def assert_same_input(start_server, folder, files):
    client = Client(serve(start_server, folder))
    wanted, processor = prepared(folder, files.values())
    level = 1 / 255 / np.max(processor.image_std)
    for (kind, file), want in zip(files.items(), wanted, strict=True):
        got = client.call("m", {"image": strings(file)})["y"]
        assert got.shape == want.shape, kind
        assert np.abs(got - want.numpy()).max() < 1.01 * level, kind


@pytest.mark.parametrize(
    "name", [RESNET, VIT, "facebook/dinov2-small", "facebook/detr-resnet-50"]
)
def test_the_input_is_within_one_grey_level(start_server, tmp_path, name):
    source = download(name, weights=False)
    settings = [
        json.loads((source / f).read_text())
        for f in ["preprocessor_config.json", "config.json"]
    ]
    hub.echo_pixels(tmp_path, settings[0], {"model_type": settings[1]["model_type"]})
    sizes = {
        size: hub.encode(hub.cat(size))
        for size in [(1920, 1080), (97, 331), (224, 224)]
    }
    assert_same_input(start_server, tmp_path, hub.kinds_of_file(hub.cat()) | sizes)


@pytest.mark.parametrize("size", [{}, {"size": 160}])
@pytest.mark.parametrize(
    "kind",
    [
        "Beit",
        "Bit",
        "Blip",
        "CLIP",
        "ConvNext",
        "DeiT",
        "Detr",
        "MobileNetV1",
        "MobileNetV2",
        "Segformer",
        "Siglip",
        "ViT",
    ],
)
def test_each_processor_class_has_its_own_defaults(start_server, tmp_path, kind, size):
    hub.echo_pixels(tmp_path, {"image_processor_type": f"{kind}ImageProcessor"} | size)
    assert_same_input(start_server, tmp_path, {"cat": hub.encode(hub.cat())})


@pytest.mark.parametrize("name", [RESNET, VIT])
def test_a_photograph_gets_its_labels(start_server, name):
    server = serve(start_server, download(name))
    file = hub.encode(hub.cat())
    (top,) = Rest(server).infer("m", file, query="?top=3").json["outputs"]
    assert all("cat" in entry for entry in top["data"])

    model = transformers.AutoModelForImageClassification.from_pretrained(download(name))
    want = model(prepared(download(name), [file])[0][0]).logits.detach().numpy()
    got = Client(server).call("m", {"image": strings(file)})["logits"]
    assert_close(got, want, 1e-3 * np.abs(want).max())


@pytest.mark.parametrize(
    "config",
    [
        transformers.ResNetConfig(
            layer_type="basic", depths=[2, 1], hidden_sizes=[8, 24], embedding_size=8
        ),
        transformers.ResNetConfig(
            depths=[1, 2],
            hidden_sizes=[16, 32],
            downsample_in_bottleneck=True,
            downsample_in_first_stage=True,
        ),
        transformers.ViTConfig(
            hidden_size=24,
            num_hidden_layers=2,
            num_attention_heads=3,
            intermediate_size=40,
            qkv_bias=False,
        ),
    ],
)
def test_networks_without_a_head(start_server, tmp_path, config):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path)
    hub.write_json(
        tmp_path / "preprocessor_config.json",
        {"image_processor_type": "ViTImageProcessor"},
    )
    file = hub.encode(hub.cat())
    want = model(prepared(tmp_path, [file])[0][0])
    for name, got in (
        Client(serve(start_server, tmp_path))
        .call("m", {"image": strings(file)})
        .items()
    ):
        assert_close(
            got, want[name].detach().numpy(), 1e-4 * want[name].abs().max().item()
        )
