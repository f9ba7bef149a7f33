"""The Open Inference Protocol over HTTP."""

import gzip
import json
import re
import ssl
import zlib
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from harness import DATA
from harness.certificates import Authority
from harness.inference import adder, assert_close, publish
from harness.rest import LISTEN, HttpClient, Rest, as_json, raw_socket, read_reply

MODELS = json.loads((DATA / "models/index.json").read_text())
LENGTH = "Inference-Header-Content-Length"
TYPES = {
    "bool": [True, False],
    "uint8": [0, 255],
    "int16": [-32768, 7],
    "int64": [-(2**63), 2**63 - 1],
    "uint64": [0, 2**64 - 1],
    "float16": [65504, 6e-8],
    "float32": [-0.0, 3.4028235e38, 1e-45, -1.1754944e-38, 0.1],
    "float64": [-2.2250738585072014e-308, 0.1],
}
X = as_json("x", np.float32([1, 2]))


@pytest.fixture(scope="module")
def served(start_module_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    publish(root / "add/1", adder(1))
    publish(root / 'a "b"', adder(2))
    publish(root / "broken", "g (float[2, 2] x) => (float y) { y = Det (x) }")
    publish(
        root / "mixed",
        """g (uint8[n] a, double[m] b) => (uint8[n] c, double[m] d) {
          c = Identity (a)
          d = Add (b, b)
        }""",
    )
    for name in TYPES:
        kind = {"float32": "float", "float64": "double"}.get(name, name)
        publish(root / name, f"g ({kind}[n] x) => ({kind}[n] y) {{ y = Identity (x) }}")
    flags = ["--allow-model-control", "--shared-memory", "--max-tensor-size=1MiB"]
    return start_module_server(f"--model-repository={root}", LISTEN, *flags)


@pytest.fixture
def rest(served):
    return Rest(served)


@pytest.fixture(scope="module")
def exported(start_module_server):
    return HttpClient(
        start_module_server(f"--model-repository={DATA / 'models'}", LISTEN)
    )


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model["name"])
def test_every_exported_model(exported, model):
    files = sorted((DATA / "models" / model["name"]).glob("case_*.npz"))
    assert files
    for case in map(np.load, files):
        inputs = {key[3:]: case[key] for key in case if key.startswith("in:")}
        wanted = {key[4:]: case[key] for key in case if key.startswith("out:")}
        outputs = [triton.InferRequestedOutput(name) for name in wanted]
        got = exported.call(model["name"], inputs, outputs=outputs)
        for name, want in wanted.items():
            assert_close(got[name], want, model["atol"], model["rtol"])


@pytest.mark.parametrize("dtype", TYPES)
def test_json_keeps_every_bit(rest, dtype):
    x = np.array(TYPES[dtype], dtype)
    reply = rest.infer(
        dtype, {"id": 'é"', "inputs": [as_json("x", x)], "other": 1}
    ).json
    assert (reply["id"], reply["model_name"], reply["model_version"]) == (
        'é"',
        dtype,
        "1",
    )
    assert np.array(reply["outputs"][0]["data"], dtype).tobytes() == x.tobytes()


def test_what_is_not_finite(rest):
    x = X | {"shape": [3], "data": [["NaN"], ["Infinity", "-Infinity"]]}
    (y,) = rest.infer("float32", {"inputs": [x]}).json["outputs"]
    np.testing.assert_array_equal(y["data"], [np.nan, np.inf, -np.inf])


def test_binary_tensors_at_odd_offsets_beside_json(served):
    inputs = [triton.InferInput("a", [3], "UINT8"), triton.InferInput("b", [2], "FP64")]
    inputs[1].set_data_from_numpy(np.float64([1, 2]))
    wanted = [triton.InferRequestedOutput("d"), triton.InferRequestedOutput("c", False)]
    for binary in True, False:
        inputs[0].set_data_from_numpy(np.uint8([1, 2, 3]), binary_data=binary)
        result = HttpClient(served).infer("mixed", inputs, outputs=wanted)
        assert result.as_numpy("d").tolist() == [2, 4]
        assert result.get_output("c")["data"] == [1, 2, 3]


def test_a_raw_body(rest):
    reply = rest.infer("add", np.float32([1, 2, 3]).tobytes(), {LENGTH: "0"})
    assert np.frombuffer(
        reply.body[int(reply.headers[LENGTH]) :], np.float32
    ).tolist() == [2, 3, 4]
    assert "holds 5 bytes" in rest.infer("add", bytes(5), {LENGTH: "0"}).error
    assert "needs 2" in rest.infer("mixed", bytes(8), {LENGTH: "0"}).error


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_compression_both_ways(served, coding):
    x = np.arange(100_000, dtype=np.float32)
    options = {
        "request_compression_algorithm": coding,
        "response_compression_algorithm": coding,
    }
    assert_close(HttpClient(served).call("add", {"x": x}, **options)["y"], x + 1)
    reply = Rest(served).infer(
        "add", {"inputs": [X]}, {"Accept-Encoding": f"br, {coding};q=0.5"}
    )
    assert reply.headers["Content-Encoding"] == coding
    assert json.loads(zlib.decompress(reply.body, 47))["outputs"][0]["data"] == [2, 3]


@pytest.mark.parametrize(
    ("body", "headers", "error"),
    [
        (b"{", {}, "400: the body is not JSON"),
        (b'{"id": "\xff"}', {}, "400: the body is not JSON: .*8"),
        (b"[]", {}, "400: the body: is a list, but must be an object"),
        (b"[" * 200 + b"]" * 200, {}, "400: .*limit of 100"),
        (b"", {}, "400: inputs: is missing"),
        ({"inputs": [X | {"data": [1]}]}, {}, "400: input 'x': data: holds 1 numbers"),
        (
            {"inputs": [X | {"data": [1, "a"]}]},
            {},
            "400: .*element 1: 'a' is not a number",
        ),
        ({"inputs": [X | {"data": [1, 1e39]}]}, {}, "400: .*element 1: .*does not fit"),
        ({"inputs": [X | {"shape": [1.5]}]}, {}, "400: input 'x': .*1.5.*whole number"),
        ({"inputs": [X | {"shape": [2**40]}]}, {}, "400: .*holds 2 numbers"),
        ({"inputs": [X | {"data": None}]}, {}, "400: input 'x': needs exactly one of"),
        ({"inputs": [X | {"datatype": "BYTES"}]}, {}, "400: .*takes FP32"),
        ({"inputs": [X] * 65}, {}, "413: inputs: 65"),
        ({"inputs": [X], "outputs": [{"name": "z"}]}, {}, "400: output 'z'"),
        ({"inputs": [X]}, {LENGTH: "999"}, f"400: {LENGTH}: is '999'"),
        ({"inputs": [X]}, {"Content-Encoding": "br"}, "400: Content-Encoding: is 'br'"),
        ({"inputs": [X]}, {"Content-Encoding": "gzip"}, "400: .*not gzip"),
        (gzip.compress(b"{}")[:-4], {"Content-Encoding": "gzip"}, "400: .*truncated"),
        (
            gzip.compress(bytes(9 << 20)),
            {"Content-Encoding": "gzip"},
            "413: .*decompresses",
        ),
        (bytes(9 << 20), {}, "413: .*--max-tensor-size"),
        (b"\xff\xd8\xff\xe0", {}, "400: .*image file, but the model takes FP32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_named_and_harms_no_other(rest, body, headers, error):
    assert re.match(error, rest.infer("add", body, headers).error)
    assert rest.infer("add", {"inputs": [X]}).status == 200


def test_metadata_as_both_dialects_read_it(served, rest):
    client = HttpClient(served)
    assert client.is_server_live() and client.is_server_ready()
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    port = {"name": "x", "datatype": "FP32", "shape": [-1]}
    assert client.get_model_metadata("add", "1")["inputs"] == [port]
    assert client.get_model_config('a "b"')["max_batch_size"] == 0
    assert rest.get("/v2/health/ready").json == {"ready": True}
    assert rest.get("/v2/models/add/ready").json == {"name": "add", "ready": True}
    assert rest.get("/v2/models/broken/ready").status == 503
    assert rest.get("/v2/models/none/ready").status == 404
    assert rest.get("/v2/models/add/versions/2").error.startswith("404: model_version")
    assert rest.get("/v2/models/add/infer").headers["Allow"] == "POST"
    assert rest.get("/other").error == "404: there is no '/other'"
    assert rest.request("HEAD", "/readyz")[::2] == (200, b"")


def test_statistics_and_metrics(served, rest):
    rest.infer("a%20%22b%22", {"inputs": [X]})
    rest.infer("a%20%22b%22", b"{")
    (model,) = HttpClient(served).get_inference_statistics('a "b"')["model_stats"]
    counts = {key: value["count"] for key, value in model["inference_stats"].items()}
    assert (counts["success"], counts["fail"], counts["cache_hit"]) == (1, 1, 0)
    assert served.metric("tensord_requests_total", operation='a \\"b\\"') == 2


def test_the_repository(served):
    client = HttpClient(served)
    client.unload_model("bool")
    states = {row["name"]: row["state"] for row in client.get_model_repository_index()}
    assert (states["bool"], states["add"]) == ("UNAVAILABLE", "READY")
    client.load_model("bool")
    assert client.is_model_ready("bool")
    with pytest.raises(
        triton.InferenceServerException, match="'config' is not supported"
    ):
        client.load_model("bool", config="{}")


def test_shared_memory(served):
    client, file = (
        HttpClient(served),
        Path(f"/dev/shm/tensord-rest-{served.process.pid}"),
    )
    try:
        np.float32([5, 6, 0, 0]).tofile(file)
        client.register_system_shared_memory("r", f"/{file.name}", 16)
        assert client.get_system_shared_memory_status()[0]["byte_size"] == 16
        x, y = triton.InferInput("x", [2], "FP32"), triton.InferRequestedOutput("y")
        x.set_shared_memory("r", 8)
        y.set_shared_memory("r", 8, 8)
        client.infer("add", [x], outputs=[y])
        assert np.fromfile(file, np.float32).tolist() == [5, 6, 6, 7]
        client.unregister_system_shared_memory()
    finally:
        file.unlink()


def test_chunks_continue_and_pipelining(served, rest):
    body = json.dumps({"inputs": [as_json("x", np.zeros(20_000, np.float32))]}).encode()
    chunks = (body[i : i + 999] for i in range(0, len(body), 999))
    assert rest.infer("add", chunks).json["outputs"][0]["data"] == [1] * 20_000
    assert rest.infer("add", (bytes(1 << 20) for _ in range(9))).status == 413

    head = b"POST /v2/models/add/infer HTTP/1.1\r\nContent-Length: %d\r\n" % len(body)
    with raw_socket(served, head + b"Expect: 100-continue\r\n\r\n") as connection:
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body + b"\r\nGET http://host/readyz HTTP/1.0\r\n\r\n")
        replies = connection.makefile("rb").read()
    assert replies.count(b"HTTP/1.1 200 OK") == 2 and replies.endswith(b"ok\n")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 20_000, 431),
        (b"POST /v1/rerank HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"POST /v1/rerank HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", 400),
        (b"POST /v1/rerank HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n", 400),
        (
            b"POST /v1/rerank HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (2**64 - 1),
            413,
        ),
    ],
    ids=range(6),
)
def test_broken_http_ends_its_connection(served, sent, status):
    with raw_socket(served, sent) as connection:
        assert read_reply(connection).status == status
        assert connection.recv(1) == b""


def test_tls_and_tokens(start_server, tmp_path):
    authority = Authority(tmp_path)
    certificate, key = authority.issue("server")
    (tmp_path / "tokens").write_text("secret\n")
    publish(tmp_path / "add", adder(1))
    server = start_server(
        *[
            LISTEN,
            f"--model-repository={tmp_path / 'add'}",
            f"--token-file={tmp_path / 'tokens'}",
        ],
        *[
            f"--tls-cert={certificate}",
            f"--tls-key={key}",
            f"--tls-client-ca={authority.certificate}",
        ],
    )
    tls = ssl.create_default_context(cafile=authority.certificate)
    tls.check_hostname = False
    with pytest.raises(OSError):
        Rest(server, tls).get("/v2/health/live")
    tls.load_cert_chain(*authority.issue("client"))
    stranger = Rest(server, tls, Authorization="Bearer wrong")
    assert stranger.get("/v2/health/live").status == 200
    for path in ["/v2", "/v2/models/add", "/v1/models", "/metrics"]:
        assert stranger.get(path).status == 401
    assert stranger.infer("add", bytes(1 << 20)).status == 401
    x = np.arange(1 << 21, dtype=np.float32)
    reply = Rest(server, tls, Authorization="Bearer secret").infer(
        "add", x.tobytes(), {LENGTH: "0"}
    )
    assert reply.body.endswith((x + 1).tobytes())
