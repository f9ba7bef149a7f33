"""Text models: their folders, and the three APIs."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord
from harness import hub, wait_for
from harness.encoders import WIDTH, WORDS, Bert, safetensors
from harness.inference import Client, assert_close, refusal, strings
from harness.rest import LISTEN, HttpClient, Rest

BERT, RANKER = Bert(), Bert(labels=1)
TEXTS, TOKENS = ["The cats sat.", "", "dög ?"], ["the cat ##s sat .", "", "dog [UNK]"]
WANT = BERT.embed(*TOKENS)


def write_gatherer(folder, file, sign):
    """An ONNX encoder whose token i has the vector [sign * i]."""
    hub.write_json(folder / "config.json", {"model_type": "other"})
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    hub.write_onnx(
        folder / file,
        f"""g (int32[n, t] input_ids, int64[n, t] attention_mask)
        => (float[n, t, 1] last_hidden_state)
        <int64[1] axes = {{2}}, int32 sign = {{{sign}}}> {{
          signed = Mul (input_ids, sign)
          real = Cast <to = 1> (signed)
          last_hidden_state = Unsqueeze (real, axes)
        }}""",
    )


@pytest.fixture(scope="module")
def served(start_module_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    prompts = {"prompts": {"query": "query: "}}
    hub.write_json(
        BERT.write(root / "bert") / "config_sentence_transformers.json", prompts
    )
    RANKER.write(root / "ranker")
    write_gatherer(root / "onnx", "onnx/model.onnx", 1)
    return start_module_server(f"--model-repository={root}", LISTEN, "--require-models")


@pytest.fixture
def rest(served):
    return Rest(served)


def test_every_client_gets_the_same_bits(served, rest, tensorctl):
    got = Client(served).call("bert", {"text": strings(*TEXTS)})["embedding"]
    assert_close(got, WANT, 1e-5)
    assert_close(rest.embed("some-org/bert", TEXTS), got)
    assert_close(rest.embed("bert", TEXTS[0]), got[:1])
    for binary in True, False:
        assert_close(
            HttpClient(served).call("bert", {"text": np.array(TEXTS, object)}, binary)[
                "embedding"
            ],
            got,
        )
    with tensord.Client(served.address) as client:
        assert_close(client.infer("bert", TEXTS)["embedding"], got)
    for arguments in [
        [json.dumps(TEXTS)],
        [word for text in TEXTS for word in ("--text", text)],
    ]:
        done = tensorctl("-s", served.address, "infer", "bert", "--json", *arguments)
        assert_close(np.float32(json.loads(done.stdout)), got)


def test_base64_dimensions_and_usage(rest):
    body = {
        "model": "bert",
        "input": TEXTS,
        "encoding_format": "base64",
        "dimensions": 3,
    }
    reply = rest.post("/v1/embeddings", body).json
    got = np.array(
        [
            np.frombuffer(base64.b64decode(row["embedding"]), np.float32)
            for row in reply["data"]
        ]
    )
    assert_close(
        got, WANT[:, :3] / np.linalg.norm(WANT[:, :3], axis=1, keepdims=True), 1e-5
    )
    assert [row["index"] for row in reply["data"]] == [0, 1, 2]
    assert reply["usage"] == {"prompt_tokens": 13, "total_tokens": 13}


def test_long_text_is_cut_or_refused(rest):
    long = "cat " * 5_000_000
    assert_close(rest.embed("bert", long), BERT.embed("cat " * 14), 1e-5)
    body = {"model": "bert", "input": ["cat " * 14, "cat " * 15], "truncate": False}
    assert (
        "element 1: it is longer than the model's 16 tokens"
        in rest.post("/v1/embeddings", body).error
    )


def test_prompts(rest):
    assert_close(
        rest.embed("bert", "cat", prompt_name="query"), BERT.embed("query : cat"), 1e-5
    )


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"input": [1, 2]}, "400: .*check_embedding_ctx_length=False"),
        ({"input": [[1, 2]]}, "400: .*check_embedding_ctx_length=False"),
        ({"input": []}, "400: input: is an empty list"),
        ({"input": ["a", None]}, "400: input: element 1: is null"),
        ({"input": [""] * 16385}, "413: .*limit of 16384"),
        ({"input": "\ud800"}, "400: .*surrogate"),
        (
            {"dimensions": WIDTH + 1},
            "400: dimensions: is 9, but must be from 1 to the model's 8",
        ),
        ({"encoding_format": "int8"}, "400: encoding_format: is 'int8'"),
        ({"normalize": False}, "400: 'normalize': is not supported"),
        (
            {"prompt_name": "other"},
            "400: prompt_name: is 'other', but the model has only 'query'",
        ),
        ({"model": "ranker"}, "400: model: 'ranker' is not"),
        ({"model": None}, "400: model: is missing"),
        ({"model": "none"}, "404: .*no model 'none'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_embedding_request(rest, fields, error):
    reply = rest.post("/v1/embeddings", {"model": "bert", "input": "cat"} | fields)
    assert re.match(error, reply.error)
    assert json.loads(reply.body)["error"]["type"] == "invalid_request_error"


def test_invalid_utf8_is_refused_with_its_place(served):
    message = refusal(
        Client(served).call, "bert", {"text": strings("cat", b"dog \xc3(")}
    )
    assert re.search("input 'text': element 1: .*UTF-8.* 4", message)


@pytest.mark.parametrize("path", ["/v1/rerank", "/v2/rerank"])
def test_rerank(rest, path):
    documents = ["dog", "the cat sat", "cat .", "sat sat"]
    scores = [1 / (1 + np.exp(-RANKER.logits("cat", text)[0])) for text in documents]
    body = {
        "query": "cat",
        "documents": [{"text": documents[0]}, *documents[1:]],
        "top_n": 3,
    }
    results = rest.post(path, body | {"return_documents": True}).json["results"]
    assert [result["index"] for result in results] == np.argsort(scores)[:0:-1].tolist()
    for result in results:
        assert result["relevance_score"] == pytest.approx(
            scores[result["index"]], abs=1e-5
        )
        assert result["document"] == {"text": documents[result["index"]]}
    cut = rest.post(
        path, body | {"documents": ["dog sat"], "max_tokens_per_doc": 1}
    ).json
    assert cut["results"] == [
        {"index": 0, "relevance_score": pytest.approx(scores[0], abs=1e-5)}
    ]
    assert "rank_fields" in rest.post(path, body | {"rank_fields": ["title"]}).error


def test_the_bare_network_is_served_beside_its_folder(served, rest):
    assert rest.embed("onnx", "cat").tolist() == [[np.float32(11 / 3)]]
    inputs = {"input_ids": np.int32([[4, 9]]), "attention_mask": np.int64([[1, 1]])}
    for name in ["onnx.network", "onnx"]:
        assert Client(served).call(name, inputs)["last_hidden_state"].tolist() == [
            [[4], [9]]
        ]
    names = ["bert", "onnx", "onnx.network", "ranker"]
    assert [model["id"] for model in rest.get("/v1/models").json["data"]] == names
    assert sorted(Client(served).index()) == names
    assert rest.get("/v1/models/org%2Fbert").json["id"] == "bert"


def test_the_hub_file_flag_and_the_hubs_cache(start_server, tmp_path):
    cached = tmp_path / "models--org--name"
    write_gatherer(cached / "snapshots/abc1", "onnx/model.onnx", 1)
    write_gatherer(cached / "snapshots/abc1", "onnx/other.onnx", -1)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc1")
    for root in [tmp_path, cached, cached / "snapshots/abc1"]:
        server = start_server(
            f"--model-repository={root}", LISTEN, "--hub-file=other.onnx"
        )
        assert Rest(server).embed("name", "").tolist() == [[-2.5]]


def test_a_long_request_is_bounded_and_lets_a_query_pass(start_server, tmp_path):
    flags = [LISTEN, "--threads=1", "--kernels=reference", "--memory-budget=8MiB"]
    server = start_server(f"--model-repository={BERT.write(tmp_path / 'bert')}", *flags)
    with ThreadPoolExecutor() as pool:
        many = pool.submit(Rest(server).embed, "bert", ["cat " * 14] * 16384)
        wait_for(lambda: server.metric("tensord_kernel_runs_total"), "it to start")
        assert server.metric("tensord_queue_depth") < 64
        Rest(server).embed("bert", "dog")
        assert server.metric("tensord_tokens_total") == 3
        assert len(np.unique(many.result(), axis=0)) == 1


def replace(name, content):
    return lambda folder: (folder / name).write_bytes(
        content if isinstance(content, bytes) else json.dumps(content).encode()
    )


def configure(**config):
    return lambda folder: BERT.write(folder, **config)


BROKEN = {
    "model_type is 'gpt2', which is not supported": configure(model_type="gpt2"),
    "'relative_key', which is not": configure(position_embedding_type="relative_key"),
    "hidden_act is 'mish'": configure(hidden_act="mish"),
    "'BertForTokenClassification'": configure(
        architectures=["BertForTokenClassification"]
    ),
    "lacks the weight 'encoder.layer.1.": configure(num_hidden_layers=2),
    "but config.json says": configure(hidden_size=9),
    "num_attention_heads": configure(num_attention_heads=3),
    "pytorch_model.bin is pickled": lambda f: (f / "model.safetensors").rename(
        f / "pytorch_model.bin"
    ),
    "a hub folder needs": lambda folder: (folder / "vocab.txt").unlink(),
    "truncated before the end": replace(
        "model.safetensors", safetensors(BERT.weights)[:-900]
    ),
    "Git LFS pointer": replace("model.safetensors", b"version https://git-lfs"),
    "'F64', which is not": replace(
        "model.safetensors",
        safetensors({k: np.float64(x) for k, x in BERT.weights.items()}),
    ),
    "config.json: parse error at line 1": replace("config.json", b"{,}"),
    "save it as UTF-8": replace("vocab.txt", "\n".join(WORDS).encode("utf-16")),
    "lacks the unk_token": replace("vocab.txt", b"[CLS]\n[SEP]"),
    "is_causal is true": configure(is_causal=True),
    "adapters are not supported": replace("adapter_config.json", {}),
    "'[NEW]', but must be in the vocabulary": replace(
        "special_tokens_map.json", {"mask_token": "[NEW]"}
    ),
    "method_output_name is 'pooler_output'": replace(
        "sentence_bert_config.json",
        {"modality_config": {"text": {"method_output_name": "pooler_output"}}},
    ),
    "truncation_side is 'left'": replace(
        "tokenizer_config.json", {"truncation_side": "left"}
    ),
    "model.type is 'WordLevel'": replace(
        "tokenizer.json", {"model": {"type": "WordLevel"}}
    ),
    "'sentence_transformers.models.CNN'": replace(
        "modules.json", [{"type": "sentence_transformers.models.CNN"}]
    ),
}


def test_what_we_lack_fails_the_load_by_name(start_server, tmp_path):
    for number, spoil in enumerate(BROKEN.values()):
        spoil(BERT.write(tmp_path / f"m{number}"))
    index = Client(start_server(f"--model-repository={tmp_path}")).index()
    for number, error in enumerate(BROKEN):
        assert error in index[f"m{number}"][1]


def test_the_files_beside_the_tokenizer_apply(start_server, tmp_path):
    folder = BERT.write(
        tmp_path / "bert", architectures=["BertForSequenceClassification"]
    )
    (folder / "2024").mkdir()
    hub.write_json(
        folder / "modules.json",
        [{"type": "sentence_transformers.Pooling", "path": "p"}],
    )
    hub.write_json(folder / "p/config.json", {"pooling_mode": "mean"})
    hub.write_json(folder / "sentence_roberta_config.json", {"max_seq_length": 5})
    hub.write_json(folder / "added_tokens.json", {"<pet>": WORDS.index("dog")})
    hub.write_json(
        folder / "special_tokens_map.json", {"additional_special_tokens": ["cat"]}
    )
    rest = Rest(
        start_server(f"--model-repository={folder}", LISTEN, "--require-models")
    )
    assert_close(rest.embed("bert", "<PET>catsat the"), BERT.embed("dog cat sat"), 1e-5)


def test_a_long_query_is_tokenised_once(rest):
    body = {
        "query": "cat" + " " * 250_000,
        "documents": ["dog"] * 16384,
        "truncate": False,
    }
    assert rest.post("/v1/rerank", body).json["usage"]["total_tokens"] == 5 * 16384


def test_files_as_editors_save_them(start_server, tmp_path):
    folder = BERT.write(tmp_path / "bert")
    for name in ["config.json", "vocab.txt"]:
        text = (folder / name).read_text().replace("\n", " \r\n")
        (folder / name).write_bytes(f"{text}\r\n".encode("utf-8-sig"))
    assert_close(
        Rest(start_server(f"--model-repository={folder}", LISTEN)).embed("bert", TEXTS),
        WANT,
        1e-5,
    )
