"""Hub folders whose networks give back what they are fed, and inputs for them."""

import io
import json
import random
import struct
import zlib

import numpy as np
import onnx
import skimage.data
from PIL import Image, ImageOps

from harness.inference import strings

MAX_TOKENS = 512
ORIENTATION = 0x0112


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_onnx(path, graph):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = f'<ir_version: 9, opset_import: ["": 18]>\n{graph}'
    onnx.save(onnx.parser.parse_model(text), path)


def echo_pixels(folder, processor, config=None):
    """Its output `y` is the network's input."""
    write_json(folder / "config.json", config or {"model_type": "vit"})
    write_json(folder / "preprocessor_config.json", processor)
    write_onnx(
        folder / "model.onnx",
        """g (float[n, 3, h, w] pixel_values) => (float[n, 3, h, w] y) {
          y = Identity (pixel_values)
        }""",
    )


def echo_tokens(folder):
    """Its logits are twice each id plus its type, and then -1s. Add a tokenizer."""
    config = {"architectures": ["EchoForSequenceClassification"]}
    write_json(folder / "config.json", config | {"max_position_embeddings": MAX_TOKENS})
    write_onnx(
        folder / "model.onnx",
        f"""g (int64[n, t] input_ids, int64[n, t] token_type_ids)
        => (int64[n, k] logits)
        <int64[4] pads = {{0, 0, 0, {MAX_TOKENS}}}, int64 none = {{-1}},
         int64[1] begin = {{0}}, int64[1] end = {{{MAX_TOKENS}}},
         int64[1] axis = {{1}}> {{
          twice = Add (input_ids, input_ids)
          both = Add (twice, token_type_ids)
          long = Pad (both, pads, none)
          logits = Slice (long, begin, end, axis)
        }}""",
    )


def assert_same_tokens(client, model, reference, texts, pairs=None):
    """`model` is an echo_tokens(), and `reference` a Tokenizer of `tokenizers`."""
    reference.no_padding()
    reference.enable_truncation(MAX_TOKENS)
    for start in range(0, len(texts), 4096):
        some = texts[start : start + 4096]
        inputs = {"text": strings(*some)}
        if pairs:
            inputs["text_pair"] = strings(*pairs[start : start + 4096])
            some = list(zip(some, pairs[start : start + 4096], strict=True))
        rows = client.call(model, inputs)["logits"].astype(int)
        for text, row, want in zip(
            some, rows, reference.encode_batch_fast(some), strict=True
        ):
            got = row[row >= 0]
            assert (got // 2).tolist() == want.ids, ascii(text)
            assert (got % 2).tolist() == want.type_ids, ascii(text)


def every_code_point(step=1):
    """Texts that have each one inside a word."""
    points = [chr(c) for c in range(0, 0x110000, step) if not 0xD800 <= c < 0xE000]
    return [
        " ".join(f"a{c}b" for c in points[i : i + 32])
        for i in range(0, len(points), 32)
    ]


def mixtures(count, seed=0):
    """Texts of many scripts, emoji, controls and special tokens."""
    blocks = [
        (0, 0x80), (0x20, 0x7F), (0x61, 0x7B), (0x80, 0x250), (0x300, 0x370),
        (0x370, 0x530), (0x590, 0x700), (0x900, 0xA00), (0xE00, 0xE80),
        (0x1100, 0x1200), (0x2000, 0x2200), (0x3000, 0x3400), (0x4E00, 0x5200),
        (0xAC00, 0xB000), (0xFB00, 0x10000), (0x1F300, 0x1FA00),
    ]  # fmt: skip
    words = [
        "[CLS]", "[SEP]", "[MASK]", "[UNK]", "[PAD]", "<s>", "</s>", "<mask>", "<unk>",
        "<pad>", "[mask]", "##", "##ing", "the", "Quick", "unbelievably", "don't",
        "I'LL", "3.14", "1,000", "naïve", "İstanbul", "ΟΔΟΣ", "Straße",
        " ", " ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u2581", "x" * 101,
        "\U0001f469\u200d\U0001f469\u200d\U0001f467", "\U0001f1e9\U0001f1ea",
    ]  # fmt: skip
    rng = random.Random(seed)

    def piece():
        if rng.random() < 0.6:
            return rng.choice(words)
        block = rng.choice(blocks)
        return "".join(chr(rng.randrange(*block)) for _ in range(rng.randrange(1, 6)))

    lengths = [rng.choice([0, 1, 3, 10, 30] * 8 + [900]) for _ in range(count)]
    return ["".join(piece() for _ in range(length)) for length in lengths]


def encode(image, kind="JPEG", orientation=None, **options):
    if orientation:
        options["exif"] = exif = Image.Exif()
        exif[ORIENTATION] = orientation
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decode(file):
    """As transformers loads it."""
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")


def cat(size=None):
    image = Image.fromarray(skimage.data.chelsea())
    return image.resize(size, Image.Resampling.LANCZOS) if size else image


def kinds_of_file(image):
    """The photograph, as cameras and editors save it."""
    clear = image.copy()
    clear.putalpha(image.convert("L"))
    return {
        "jpeg": encode(image),
        "jpeg 4:4:4": encode(image, subsampling=0, quality=95),
        "jpeg 4:2:2": encode(image, subsampling=1),
        "jpeg restarts": encode(image, restart_marker_rows=1),
        "jpeg progressive": encode(image, progressive=True),
        "jpeg grey": encode(image.convert("L")),
        "jpeg cmyk": encode(image.convert("CMYK")),
        "jpeg with a trailer": encode(image) + b"a video follows",
        **{f"jpeg turned {n}": encode(image, orientation=n) for n in range(1, 9)},
        "png": encode(image, "PNG"),
        "png turned": encode(image, "PNG", orientation=6),
        "png grey": encode(image.convert("L"), "PNG"),
        "png grey alpha": encode(clear.convert("LA"), "PNG"),
        "png 1 bit": encode(image.convert("1"), "PNG"),
        "png palette": encode(image.quantize(16), "PNG", bits=4),
        "png alpha": encode(clear, "PNG"),
        "png 16 bits": deep_png(image),
        "webp": encode(image, "WEBP"),
        "webp turned": encode(image, "WEBP", orientation=8),
        "webp lossless": encode(image, "WEBP", lossless=True, method=0),
        "webp alpha": encode(clear, "WEBP"),
    }


def png_file(width, height, depth, rows):
    """An RGB file of these bytes, which Pillow cannot always write."""

    def chunk(name, data):
        return (
            struct.pack(">I", len(data))
            + name
            + data
            + struct.pack(">I", zlib.crc32(name + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0)
    chunks = (
        chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows, 1))
        + chunk(b"IEND", b"")
    )
    return b"\x89PNG\r\n\x1a\n" + chunks


def deep_png(image):
    samples = (np.asarray(image, np.uint16) * 256 + 200).astype(">u2")
    return png_file(*image.size, 16, b"".join(b"\0" + row.tobytes() for row in samples))
