"""Text models from the hub, against sentence-transformers and transformers."""

import shutil

import cohere
import numpy as np
import openai
import pytest
import sentence_transformers as st
import tokenizers
import torch
import transformers
from folders import EMBEDDERS, MINILM, MINILM_ONNX, RERANKER, SENTIMENT, download, serve
from harness import hub
from harness.inference import Client, assert_close, strings
from harness.rest import Rest
from langchain_openai import OpenAIEmbeddings
from sentence_transformers.sentence_transformer import modules

PASSAGE = "Snow fell all night on the pass, so the morning bus turned back. "
TEXTS = [
    "Where is the nearest station?",
    "",
    "  Größe, 東京 and ΟΔΟΣ \U0001f642 <pad> [SEP] ",
    PASSAGE,
    PASSAGE * 60,
]


def assert_agrees(got, want):
    want = np.asarray(want)
    assert_close(got, want, 1e-3 * np.abs(want).max())


def logits_of(folder, *texts):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=torch.float32
    )
    tokenize = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        # A list for each, or an empty second text would count as none.
        items = [
            tokenize(*([t] for t in item), truncation=True, return_tensors="pt")
            for item in zip(*texts, strict=True)
        ]
        return torch.cat([model(**item).logits for item in items])


@pytest.mark.parametrize("name", EMBEDDERS)
def test_embeddings(start_server, name):
    got = Rest(serve(start_server, download(name))).embed("m", TEXTS)
    assert_agrees(
        got, st.SentenceTransformer(str(download(name))).encode(TEXTS, batch_size=1)
    )


def test_an_onnx_copy_without_modules_takes_the_mean(start_server):
    server = serve(start_server, download(MINILM_ONNX))
    assert "mean pooling, since" in server.log
    reference = st.SentenceTransformer(str(download(MINILM)))
    reference.max_seq_length = 512
    del reference[2]  # Normalize.
    assert_agrees(Rest(server).embed("m", TEXTS), reference.encode(TEXTS, batch_size=1))


@pytest.mark.parametrize(
    ("name", "texts"),
    [(SENTIMENT, [TEXTS]), (RERANKER, [TEXTS, TEXTS[-1:] + TEXTS[1:]])],
)
def test_classification_heads(start_server, name, texts):
    inputs = {
        port: strings(*each)
        for port, each in zip(["text", "text_pair"], texts, strict=False)
    }
    got = Client(serve(start_server, download(name))).call("m", inputs)["logits"]
    assert_agrees(got, logits_of(download(name), *texts))


def small_encoder(folder, kind, auto, dtype=torch.float32, positions=200):
    """Random weights, large enough that a misplaced one shows."""
    source = {
        "mpnet": EMBEDDERS[1],
        "roberta": "FacebookAI/roberta-base",
        "xlm-roberta": EMBEDDERS[3],
    }
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        download(source.get(kind, MINILM), weights=False), model_max_length=positions
    )
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=40,
        hidden_dim=40,
        initializer_range=0.3,
        num_labels=3,
        max_position_embeddings=positions + 2,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(0)
    model = auto.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("bert", torch.float16),
        ("distilbert", torch.bfloat16),
        ("roberta", torch.float32),
        ("xlm-roberta", torch.float16),
        ("mpnet", torch.float32),
    ],
)
def test_each_architecture_with_a_head(start_server, tmp_path, kind, dtype):
    small_encoder(
        tmp_path, kind, transformers.AutoModelForSequenceClassification, dtype
    )
    inputs = {"text": strings(*TEXTS), "text_pair": strings(*reversed(TEXTS))}
    got = Client(serve(start_server, tmp_path)).call("m", inputs)["logits"]
    assert_agrees(got, logits_of(tmp_path, TEXTS, TEXTS[::-1]))


@pytest.mark.parametrize("include_prompt", [True, False])
def test_modules_and_prompts(start_server, tmp_path, include_prompt):
    small_encoder(tmp_path / "encoder", "bert", transformers.AutoModel)
    modes = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
    stages = [
        modules.Transformer(str(tmp_path / "encoder"), max_seq_length=40),
        modules.Pooling(24, modes, include_prompt=include_prompt),
        modules.Dense(24 * len(modes), 20),
        modules.Dense(20, 16, bias=False, activation_function=torch.nn.Identity()),
        modules.Normalize(),
    ]
    prompts = {"query": "a question about it: ", "document": "passage: "}
    reference = st.SentenceTransformer(
        modules=stages, prompts=prompts, default_prompt_name="document"
    )
    reference.save(str(tmp_path / "m"), create_model_card=False)
    rest = Rest(serve(start_server, tmp_path / "m"))
    for name in [None, "query"]:
        assert_agrees(
            rest.embed("m", TEXTS, prompt_name=name),
            reference.encode(TEXTS, prompt_name=name),
        )


@pytest.mark.parametrize(
    "name", [*EMBEDDERS, MINILM_ONNX, RERANKER, SENTIMENT, "FacebookAI/roberta-base"]
)
def test_token_ids(start_server, tmp_path, name):
    source = download(name, weights=False)
    hub.echo_tokens(tmp_path)
    if (source / "tokenizer.json").exists():
        shutil.copy(source / "tokenizer.json", tmp_path)
        reference = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    else:
        shutil.copy(source / "vocab.txt", tmp_path)
        reference = transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer
    client = Client(serve(start_server, tmp_path))
    hub.assert_same_tokens(
        client, "m", reference, hub.every_code_point() + hub.mixtures(2000)
    )
    hub.assert_same_tokens(
        client, "m", reference, hub.mixtures(500, 1), hub.mixtures(500, 2)
    )


def test_minilm_idles_in_little_memory(start_server):
    assert serve(start_server, download(MINILM)).status("VmRSS") < 170e6


@pytest.fixture(scope="module")
def url(start_module_server, tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    for name in [MINILM, RERANKER]:
        (repository / name.split("/")[1]).symlink_to(download(name))
    return f"http://{serve(start_module_server, repository).rest_address}"


def test_the_openai_and_langchain_clients(url):
    want = st.SentenceTransformer(str(download(MINILM))).encode(TEXTS[:1])
    options = {"base_url": f"{url}/v1", "api_key": "none"}
    client = openai.OpenAI(**options)
    reply = client.embeddings.create(model=MINILM, input=TEXTS[0])
    assert_agrees(np.float32([reply.data[0].embedding]), want)
    assert reply.usage.total_tokens == 8
    assert "all-MiniLM-L6-v2" in [model.id for model in client.models.list()]
    with pytest.raises(openai.NotFoundError, match="no model 'other'"):
        client.embeddings.create(model="other", input="x")
    with pytest.raises(
        openai.BadRequestError, match="check_embedding_ctx_length=False"
    ):
        client.embeddings.create(model=MINILM, input=[[1, 2]])

    chain = OpenAIEmbeddings(
        model="all-MiniLM-L6-v2", check_embedding_ctx_length=False, **options
    )
    assert_agrees(np.float32(chain.embed_documents(TEXTS[:1])), want)
    assert_agrees(np.float32([chain.embed_query(TEXTS[0])]), want)


@pytest.mark.parametrize("kind", [cohere.Client, cohere.ClientV2])
def test_the_cohere_clients(url, kind):
    documents = [PASSAGE, "The station is behind the church.", "No."]
    client = kind(api_key="none", base_url=url)
    results = client.rerank(
        model=RERANKER, query=TEXTS[0], documents=documents, top_n=2
    ).results
    want = logits_of(download(RERANKER), TEXTS[:1] * 3, documents).sigmoid()[:, 0]
    assert [result.index for result in results] == want.argsort(descending=True)[
        :2
    ].tolist()
    assert results[0].relevance_score == pytest.approx(want.max().item(), rel=1e-3)


def test_a_text_whose_scores_would_be_over_the_limit_on_tensors(start_server, tmp_path):
    small_encoder(tmp_path, "bert", transformers.AutoModel, positions=1500)
    got = Rest(serve(start_server, tmp_path, "--max-tensor-size=8MiB")).embed(
        "m", PASSAGE * 120
    )
    assert_agrees(got, st.SentenceTransformer(str(tmp_path)).encode([PASSAGE * 120]))
