"""Triton's ensembles, its classification extension, and priorities."""

import threading

import numpy as np
import pytest
import tritonclient.grpc as triton
from harness import hub, wait_for
from harness.encoders import Bert
from harness.inference import (
    Client,
    adder,
    assert_close,
    publish,
    refusal,
    strings,
    to_input,
)

X = np.float32([1, 2])


def ensemble(folder, steps, inputs="x:FP32", outputs="y:FP32", more=""):
    """A step is a model, and its two maps."""
    text = f'platform: "ensemble" {more}\n'
    for side, ports in [("input", inputs), ("output", outputs)]:
        for name, kind in (port.split(":") for port in ports.split()):
            text += f'{side} [{{ name: "{name}" data_type: TYPE_{kind} dims: [-1] }}]\n'
    listed = []
    for model, *maps in steps:
        entries = [
            f'{side}_map {{ key: "{key}" value: "{value}" }}'
            for side, pairs in zip(["input", "output"], maps, strict=True)
            for key, value in pairs.items()
        ]
        listed.append(
            f'{{ model_name: "{model}" model_version: -1 {" ".join(entries)} }}'
        )
    (folder / "1").mkdir(parents=True, exist_ok=True)
    (folder / "config.pbtxt").write_text(
        f"{text}ensemble_scheduling {{ step [{', '.join(listed)}] }}"
    )


def link(model, source, result):
    return model, {"x": source}, {"y": result}


@pytest.fixture
def serve(start_server, tmp_path):
    publish(tmp_path / "one", adder(1))
    publish(tmp_path / "ten", adder(10))
    publish(
        tmp_path / "sum",
        "g (float[n] a, float[m] b) => (float[n] c) { c = Add (a, b) }",
    )
    return lambda *flags: start_server(
        f"--model-repository={tmp_path}", "--allow-model-control", *flags
    )


def test_a_diamond_in_any_order_and_within_another(serve, tmp_path):
    steps = [
        ("sum", {"a": "p", "b": "q"}, {"c": "y"}),
        link("ten", "x", "q"),
        link("one", "x", "p"),
    ]
    ensemble(tmp_path / "diamond", steps, outputs="y:FP32 p:FP32")
    ensemble(tmp_path / "a_chain", [link("diamond", "x", "t"), link("one", "t", "y")])
    server = serve("--require-models")
    client = Client(server)
    assert_close(client.call("diamond", {"x": X}, ["p"])["p"], X + 1)
    assert server.metric("tensord_requests_total", operation="ten") == 0
    got = client.call("diamond", {"x": X})
    assert_close(np.stack([got["y"], got["p"]]), np.stack([2 * X + 11, X + 1]))
    assert_close(client.call("a_chain", {"x": X})["y"], 2 * X + 12)
    assert client.get_inference_statistics("one").model_stats[0].inference_count == 4
    config = client.get_model_config("diamond").config
    assert (config.platform, len(config.ensemble_scheduling.step)) == ("ensemble", 3)

    publish(tmp_path / "ten", adder(20))
    client.load_model("ten")
    assert_close(client.call("diamond", {"x": X})["y"], 2 * X + 21)
    client.unload_model("ten")
    assert "step 'ten': " in refusal(client.call, "diamond", {"x": X})


def test_a_members_error_names_it(serve, tmp_path):
    ensemble(
        tmp_path / "e",
        [("sum", {"a": "x", "b": "z"}, {"c": "y"})],
        inputs="x:FP32 z:FP32",
    )
    message = refusal(Client(serve()).call, "e", {"x": X, "z": np.float32([1, 2, 3])})
    assert message.startswith("INVALID_ARGUMENT: step 'sum': ")


def test_files_and_texts_reach_the_members(serve, tmp_path):
    hub.echo_pixels(tmp_path / "photo", {"size": 8})
    Bert().write(tmp_path / "bert")
    steps = [
        ("photo", {"image": "file"}, {"y": "y"}),
        ("bert", {"text": "words"}, {"embedding": "z"}),
    ]
    ensemble(
        tmp_path / "e",
        steps,
        "file:STRING words:STRING",
        "y:FP32 z:FP32",
        "max_batch_size: 4",
    )
    client, file = Client(serve("--require-models")), strings(hub.encode(hub.cat()))
    got = client.call("e", {"file": file[None], "words": strings("cat")[None]})
    assert_close(got["y"], client.call("photo", {"image": file})["y"])
    assert_close(got["z"], Bert().embed("cat"), 1e-5)


@pytest.mark.parametrize(
    ("steps", "inputs", "error"),
    [
        (
            [link("none", "x", "y")],
            "x:FP32",
            "step 'none': model_name: there is no model",
        ),
        ([link("e", "x", "y")], "x:FP32", "it contains itself"),
        ([link("one", "x", "t")], "x:FP32", "output 'y': no step makes it"),
        ([link("one", "t", "y"), link("one", "y", "t")], "x:FP32", "it reads 't'"),
        ([link("one", "x", "y"), link("ten", "x", "y")], "x:FP32", "'y' is made twice"),
        ([link("sum", "x", "y")], "x:FP32", "the key 'x' is no input of that model"),
        ([("sum", {"a": "x"}, {"c": "y"})], "x:FP32", "it lacks the model's 'b'"),
        ([link("one", "x", "y")], "x:INT8", "'x' is INT8, but the model's 'x' is FP32"),
    ],
)
def test_a_broken_ensemble_does_not_load(serve, tmp_path, steps, inputs, error):
    ensemble(tmp_path / "e", steps, inputs)
    assert error in Client(serve()).index()["e"][1]


def test_a_reload_cannot_close_a_cycle(serve, tmp_path):
    ensemble(tmp_path / "inner", [link("one", "x", "y")])
    ensemble(tmp_path / "outer", [link("inner", "x", "y")])
    client = Client(serve("--require-models"))
    ensemble(tmp_path / "inner", [link("outer", "x", "y")])
    assert "contains itself" in refusal(client.load_model, "inner")
    assert_close(client.call("outer", {"x": X})["y"], X + 1)


def test_classification_with_a_label_file(serve, tmp_path):
    (tmp_path / "one/config.pbtxt").write_text(
        'output { name: "y" label_filename: "names.txt" }'
    )
    (tmp_path / "one/names.txt").write_bytes("zéro\r\n\r\ntwo \r\n".encode("utf-8-sig"))
    (tmp_path / "ten/config.pbtxt").write_text(
        'output { name: "y" label_filename: "../one/names.txt" }'
    )
    ensemble(tmp_path / "e", [link("one", "x", "y")])
    server = serve("--require-models")
    assert "outside the model's folder" in server.log

    def classes(model, count):
        x, y = (
            to_input("x", np.float32([2, np.nan, 2, 7])),
            triton.InferRequestedOutput("y", count),
        )
        return [
            text.decode()
            for text in Client(server).infer(model, [x], outputs=[y]).as_numpy("y")
        ]

    assert classes("one", 9) == [
        "8.000000:3",
        "3.000000:0:zéro",
        "3.000000:2:two",
        "nan:1",
    ]
    assert classes("e", 2) == ["8.000000:3", "3.000000:0:zéro"]
    assert classes("ten", 2) == ["17.000000:3", "12.000000:0"]


def test_priorities_and_timeouts_in_the_queue(serve, tmp_path):
    publish(
        tmp_path / "slow", "g (float[n, n] x) => (float[n, n] y) { y = MatMul (x, x) }"
    )
    server = serve("--threads=1", "--kernels=reference", "--max-batch-size=1")
    client, order, ended = Client(server), [], threading.Semaphore(0)
    small = np.ones((200, 200), np.float32)
    client.call("slow", {"x": small})

    def send(name, x, **options):
        def note(result, error):
            order.append((name, error and error.status()))
            ended.release()

        return client.async_infer("slow", [to_input("x", x)], note, **options)

    plans = server.metric("tensord_plan_cache_misses_total")
    blocker = send("blocker", np.ones((4000, 4000), np.float32))
    wait_for(
        lambda: server.metric("tensord_plan_cache_misses_total") > plans, "its plan"
    )
    wait_for(lambda: server.metric("tensord_reserved_bytes") > 1e8, "it to be admitted")
    server.wait_for_metric("tensord_queue_depth", 0)
    for count, priority in enumerate([0, 7, 1]):
        send(priority, small, priority=priority)
        server.wait_for_metric("tensord_queue_depth", count + 1)
    send("hasty", small, timeout=1000)
    assert ended.acquire(timeout=30)
    blocker.cancel()
    assert all(ended.acquire(timeout=30) for _ in range(4))
    order.remove(("blocker", "StatusCode.CANCELLED"))
    assert order == [
        ("hasty", "StatusCode.DEADLINE_EXCEEDED"),
        (1, None),
        (7, None),
        (0, None),
    ]
