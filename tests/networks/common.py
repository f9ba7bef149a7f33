"""Twelve networks in common use. Run it with a folder to export them into."""

import shutil
import sys

import numpy as np
import timm
import transformers
from exporting import export, fill, image_network
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from torchvision import models

MINILM = "Xenova/all-MiniLM-L6-v2"
TEXTS = [
    "Where is the nearest station?",
    "Snow fell all night on the pass, so the morning bus turned back before it had "
    "reached the first of the three villages.",
    "No.",
]


def text_cases(repository, ports):
    """A passage of 128 tokens, and a padded batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    options = {"padding": True, "truncation": True, "return_token_type_ids": True}
    batches = [[" ".join(TEXTS * 9)], TEXTS]
    batches = [tokenizer(texts, max_length=128, **options) for texts in batches]
    return [{port: np.int64(batch[port]) for port in ports} for batch in batches]


PORTS = ["input_ids", "attention_mask", "token_type_ids"]


def text_classifier(repository, tracing, ports=PORTS):
    def write(path):
        kind = transformers.AutoModelForSequenceClassification
        cases = text_cases(repository, ports)
        axes = {0: "batch", 1: "length"}
        export(kind.from_pretrained(repository), cases[1], axes, path, tracing)
        return cases

    return write


def minilm(file):
    def write(path):
        shutil.copyfile(hf_hub_download(MINILM, file), path)
        return text_cases(MINILM, PORTS)

    return write


def image_classifier(repository, tracing):
    kind = transformers.AutoModelForImageClassification
    return image_network(lambda: kind.from_pretrained(repository), tracing)


def resnet50_int8(path):
    class Examples(quantization.CalibrationDataReader):
        def get_next(self):
            return next(remaining, None)

    wide = path.with_name(".float32.onnx")
    cases = image_classifier("microsoft/resnet-50", tracing=True)(wide)
    remaining = iter(cases)
    # Without VNNI, the engines that it is compared with need weights of 7 bits.
    quantization.quantize_static(
        wide, path, Examples(), per_channel=True, reduce_range=True
    )
    wide.unlink()
    return cases


def whisper_encoder(path):
    name = "openai/whisper-tiny"
    seconds = np.arange(96_000) / 16_000
    chirps = [np.sin(rate * seconds**2) for rate in (900, 300)]
    extract = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = np.float32(extract(chirps, sampling_rate=16_000).input_features)
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    export(encoder, {"input_features": features}, {0: "batch"}, path, tracing=False)
    return [{"input_features": features[:1]}]


WRITERS = {
    "resnet18": image_network(
        lambda: timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True), True
    ),
    "resnet50": image_classifier("microsoft/resnet-50", False),
    "resnet50_int8": resnet50_int8,
    "mobilenet_v3": image_network(models.mobilenet_v3_large, False, trained=False),
    "efficientnet_b0": image_network(models.efficientnet_b0, True, trained=False),
    "lraspp": image_network(
        models.segmentation.lraspp_mobilenet_v3_large,
        True,
        size=384,
        trained=False,
        weights_backbone=None,
    ),
    "vit_base": image_classifier("google/vit-base-patch16-224", False),
    "minilm": minilm("onnx/model.onnx"),
    "minilm_int8": minilm("onnx/model_quantized.onnx"),
    "reranker": text_classifier("cross-encoder/ms-marco-MiniLM-L6-v2", False),
    "distilbert_sst2": text_classifier(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", True, PORTS[:2]
    ),
    "whisper_encoder": whisper_encoder,
}

if __name__ == "__main__":
    fill(sys.argv[1], WRITERS)
