"""Image files as inputs, against Pillow."""

import shutil

import numpy as np
import pytest
import tensord
from harness import EXAMPLES, hub
from harness.inference import Client, assert_close, publish, refusal, strings
from harness.rest import LISTEN, Rest
from PIL import Image
from tritonclient.grpc import service_pb2, service_pb2_grpc

CAT = hub.cat((151, 100))
FILES = hub.kinds_of_file(CAT)
PLAIN = {"do_rescale": False, "do_normalize": False}


def batch_of(image):
    return np.float32(image).transpose(2, 0, 1)[None]


@pytest.fixture(scope="module")
def served(start_module_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    shutil.copytree(EXAMPLES / "letterbox", root / "letterbox")
    publish(
        root / "one", "g (uint8[h, w, 3] x) => (uint8[h, w, 3] y) { y = Identity (x) }"
    )
    publish(
        root / "many",
        "g (uint8[n, 100, w, 3] x) => (uint8[n, 100, w, 3] y) { y = Identity (x) }",
    )
    for name in ["RGB", "BGR", "Grayscale"]:
        decoder = f'y = ImageDecoder <pixel_format = "{name}"> (x)'
        publish(
            root / name,
            f"g (uint8[n] x) => (uint8[h, w, c] y) {{ {decoder} }}",
            opset=20,
        )
    for resample in range(6):
        size = {"size": {"height": 37, "width": 61}, "resample": resample}
        hub.echo_pixels(root / f"filter{resample}", PLAIN | size)
    hub.echo_pixels(root / "crop", PLAIN | {"size": 56}, {"model_type": "resnet"})
    hub.echo_pixels(
        root / "colours",
        PLAIN,
        {"model_type": "vit", "id2label": {"0": "red", "1": "a: b", "2": "blue"}},
    )
    hub.write_onnx(
        root / "colours/model.onnx",
        """g (float[n, 3, h, w] pixel_values) => (float[n, 3] logits)
        <int64[2] axes = {2, 3}> {
          logits = ReduceMean <keepdims = 0> (pixel_values, axes)
        }""",
    )
    flags = [LISTEN, "--require-models", "--max-image-pixels=4e6"]
    return start_module_server(f"--model-repository={root}", *flags)


@pytest.fixture
def client(served):
    return Client(served)


@pytest.mark.parametrize("kind", FILES)
def test_a_file_stands_in_for_pixels(client, kind):
    got = client.call("one", {"x": strings(FILES[kind])})["y"]
    assert_close(got, np.asarray(hub.decode(FILES[kind])))


def test_a_batch_of_files(client):
    files = [FILES["png"], FILES["webp"]]
    assert_close(
        client.call("many", {"x": strings(*files)})["y"],
        np.stack([*map(hub.decode, files)]),
    )
    assert "takes one image" in refusal(client.call, "one", {"x": strings(*files)})
    turned = FILES["jpeg turned 6"]
    assert "element 1: its size" in refusal(
        client.call, "many", {"x": strings(files[0], turned)}
    )
    assert "decodes to [1, 151, 100, 3]" in refusal(
        client.call, "many", {"x": strings(turned)}
    )


def test_letterbox_takes_a_jpeg(client):
    want = client.call("letterbox", {"image": np.asarray(hub.decode(FILES["jpeg"]))})
    assert_close(
        client.call("letterbox", {"image": strings(FILES["jpeg"])})["pixels"],
        want["pixels"],
    )


def test_the_image_decoder_operator(client):
    for x in [np.frombuffer(FILES["png"], np.uint8), strings(FILES["png"])]:
        assert_close(client.call("RGB", {"x": x})["y"], np.asarray(CAT))
        assert_close(client.call("BGR", {"x": x})["y"], np.asarray(CAT)[..., ::-1])
        assert_close(
            client.call("Grayscale", {"x": x})["y"],
            np.asarray(CAT.convert("L"))[..., None],
        )


@pytest.mark.parametrize("resample", range(6))
def test_resizing_is_pillows_on_noise_of_any_size(client, resample):
    random = np.random.default_rng(resample)
    for height, width in [
        (1, 1),
        (37, 61),
        (2, 900),
        *random.integers(1, 300, (24, 2)),
    ]:
        noise = Image.fromarray(random.integers(0, 256, (height, width, 3), np.uint8))
        file = hub.encode(noise, "PNG", orientation=int(random.integers(1, 9)))
        want = batch_of(hub.decode(file).resize((61, 37), resample))
        assert_close(
            client.call(f"filter{resample}", {"image": strings(file)})["y"], want
        )


def test_a_crop_of_many_sizes_needs_one_plan(served, client):
    sizes = [(640, 480), (333, 777), (64, 64), (20, 50), (1500, 90)]
    files = [
        hub.encode(hub.cat(size), orientation=n + 4) for n, size in enumerate(sizes)
    ]
    client.call("crop", {"image": strings(files[0])})
    plans = served.metric("tensord_plan_cache_misses_total")
    for file, got in zip(
        files, client.call("crop", {"image": strings(*files)})["y"], strict=True
    ):
        image = hub.decode(file)
        size = [int(64 * length / min(image.size)) for length in image.size]
        left, top = ((length - 56) // 2 for length in size)
        want = image.resize(size, Image.Resampling.BICUBIC).crop(
            (left, top, left + 56, top + 56)
        )
        assert_close(got, batch_of(want)[0])
    assert served.metric("tensord_plan_cache_misses_total") == plans


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_scaled_decoding_changes_pixels_a_little(start_server, tmp_path, orientation):
    hub.echo_pixels(tmp_path / "m", PLAIN | {"size": 112})
    client = Client(start_server(f"--model-repository={tmp_path}", "--scaled-jpeg"))
    file = hub.encode(hub.cat((2001, 1503)), orientation=orientation)
    want = batch_of(hub.decode(file).resize((112, 112), Image.Resampling.BILINEAR))
    assert 0 < np.abs(client.call("m", {"image": strings(file)})["y"] - want).mean() < 1


@pytest.mark.parametrize(
    ("file", "error"),
    [
        *(
            (FILES[kind][:-200], "truncated")
            for kind in ["jpeg", "jpeg progressive", "png", "webp"]
        ),
        (b"", "empty"),
        (hub.encode(CAT, "GIF"), "GIF"),
        (b"<html>", "JPEG, PNG or WebP"),
        (hub.png_file(2001, 2000, 8, b""), "--max-image-pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause_and_place(served, client, file, error):
    runs = served.metric("tensord_kernel_runs_total")
    message = refusal(client.call, "crop", {"image": strings(FILES["png"], file)})
    assert "input 'image': element 1: " in message and error in message
    assert served.metric("tensord_kernel_runs_total") == runs


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_file_may_end_anywhere(served, kind):
    file, rest = hub.encode(hub.cat((9, 7)), kind, orientation=6), Rest(served)
    # Only the end marker may be missing, after every pixel has come.
    for length in range(1, len(file) - 12):
        assert (
            rest.infer("crop", file[:length], {"Content-Type": "image/any"}).status
            == 400
        ), length


def test_a_processors_own_file_comes_first(start_server, tmp_path):
    hub.echo_pixels(tmp_path / "m", {"size": 8})
    hub.write_json(
        tmp_path / "m/processor_config.json", {"image_processor": {"size": 5}}
    )
    client = Client(start_server(f"--model-repository={tmp_path}"))
    assert client.call("m", {"image": strings(FILES["png"])})["y"].shape == (1, 3, 5, 5)


def test_strings_in_contents(served):
    request = service_pb2.ModelInferRequest(model_name="one")
    x = request.inputs.add(name="x", datatype="BYTES", shape=[1])
    x.contents.bytes_contents.append(FILES["png"])
    reply = service_pb2_grpc.GRPCInferenceServiceStub(served.connect()).ModelInfer(
        request
    )
    assert reply.raw_output_contents[0] == CAT.tobytes()


BLUE = hub.encode(Image.new("RGB", (9, 9), (0, 100, 200)), "PNG")


def test_labels_over_http_and_in_python(served, tmp_path):
    (top,) = Rest(served).infer("colours", BLUE, query="?top=2").json["outputs"]
    assert (top["shape"], top["data"]) == (
        [1, 2],
        ["200.000000:2:blue", "100.000000:1:a: b"],
    )
    (tmp_path / "blue.png").write_bytes(BLUE)
    with tensord.Client(served.address) as client:
        want = [("blue", 200, 2), ("a: b", 100, 1)]
        assert client.classify("colours", [BLUE, tmp_path / "blue.png"], 2) == [
            want,
            want,
        ]


def test_labels_in_tensorctl(served, tensorctl, tmp_path):
    (tmp_path / "blue.png").write_bytes(BLUE)
    done = tensorctl(
        "-s",
        served.address,
        "infer",
        "colours",
        *[tmp_path / "blue.png"] * 2,
        "--top=1",
    )
    assert done.stdout.split() == [
        "SCORE",
        "INDEX",
        "LABEL",
        *["200.000000", "2", "blue"] * 2,
    ]


@pytest.mark.parametrize(
    ("processor", "error"),
    [
        (
            {"do_flip_channel_order": True},
            "do_flip_channel_order is true, which is not supported",
        ),
        ({"image_processor_type": "OtherImageProcessor"}, "'OtherImageProcessor'"),
        ({"size": {"max_height": 9}}, "size.max_height is 9"),
        ({"resample": 7}, "resample is 7, but must be"),
        ({"image_std": [1, 0, 1]}, "image_std is a list, but must be without zeros"),
    ],
)
def test_a_setting_that_we_lack_fails_the_load(
    start_server, tmp_path, processor, error
):
    hub.echo_pixels(tmp_path / "m", processor)
    assert (
        error in Client(start_server(f"--model-repository={tmp_path}")).index()["m"][1]
    )
