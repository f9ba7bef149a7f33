"""The rival: a bare ASGI application of Pillow and ONNX Runtime, for one thread."""

import io
import json
import os

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

EDGE, CROP = 256, 224
SETTINGS = json.loads(os.environ["SETTINGS"])
GAIN = np.float32(1 / 255 / np.array(SETTINGS["image_std"]))[:, None, None]
SHIFT = np.float32(np.divide(SETTINGS["image_mean"], SETTINGS["image_std"]))[
    :, None, None
]

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(SETTINGS["network"], options)


def classify(file):
    image = Image.open(io.BytesIO(file))
    if SETTINGS["scaled"]:
        image.draft("RGB", (EDGE, EDGE))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode != "RGB":
        image = image.convert("RGB")
    # It resizes only what the crop keeps.
    side = min(image.size) * CROP / EDGE
    left, top = ((length - side) / 2 for length in image.size)
    image = image.resize(
        (CROP, CROP), SETTINGS["resample"], (left, top, left + side, top + side)
    )
    pixels = np.asarray(image).transpose(2, 0, 1) * GAIN - SHIFT
    scores = session.run(None, {"pixel_values": pixels[None]})[0][0]
    return [f"{scores[i]:f}:{i}" for i in np.argsort(-scores)[:5]]


async def app(scope, receive, send):
    chunks = [await receive()]
    while chunks[-1].get("more_body"):
        chunks.append(await receive())
    reply = {
        "outputs": [{"data": classify(b"".join(c.get("body", b"") for c in chunks))}]
    }
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": json.dumps(reply).encode()})
