"""Small tokenizers that between them have every stage that tensord reads."""

from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from harness import hub

SPECIAL = ["[UNK]", "[CLS]", "[SEP]", "<unk>"]
FIRST, SEPARATOR = ("[CLS]", 1), ("[SEP]", 2)
TEMPLATE = processors.TemplateProcessing(
    "$A [SEP]", "[CLS] $B:1 [SEP] $A [SEP]:1", [FIRST, SEPARATOR]
)

# The model, its normalizers, its pre-tokenizers and its post-processor.
RECIPES = {
    "bert": (
        "WordPiece",
        [norm.BertNormalizer()],
        [pre.BertPreTokenizer()],
        processors.BertProcessing(SEPARATOR, FIRST),
    ),
    "cased": (
        "WordPiece",
        [norm.NFD(), norm.StripAccents()],
        [pre.WhitespaceSplit(), pre.Split("e", "merged_with_next")],
        TEMPLATE,
    ),
    "roberta": (
        "BPE",
        [],
        [pre.ByteLevel(add_prefix_space=False)],
        processors.RobertaProcessing(SEPARATOR, FIRST),
    ),
    "split": (
        "BPE",
        [norm.NFC(), norm.Lowercase()],
        [pre.Split(Regex(r" ?[a-z]+|\s+"), "isolated"), pre.ByteLevel(use_regex=False)],
        TEMPLATE,
    ),
    "words": (
        "BPE",
        [norm.NFKD()],
        [pre.Whitespace(), pre.Digits(individual_digits=True)],
        TEMPLATE,
    ),
    "unigram": (
        "Unigram",
        [norm.NFKC(), norm.Replace(Regex(" {2,}"), " ")],
        [pre.Metaspace()],
        TEMPLATE,
    ),
    "unsplit": (
        "Unigram",
        [norm.Strip(), norm.Prepend("x")],
        [pre.Metaspace(prepend_scheme="first", split=False)],
        TEMPLATE,
    ),
}


def train(name, size=900):
    kind, normalizers, pre_tokenizers, post_processor = RECIPES[name]
    unknown = {} if kind == "Unigram" else {"unk_token": "[UNK]"}
    tokenizer = Tokenizer(getattr(models, kind)(**unknown))
    tokenizer.normalizer = norm.Sequence(normalizers)
    tokenizer.pre_tokenizer = pre.Sequence(pre_tokenizers)
    tokenizer.post_processor = post_processor
    trainer = {
        "WordPiece": trainers.WordPieceTrainer,
        "BPE": trainers.BpeTrainer,
        "Unigram": trainers.UnigramTrainer,
    }[kind]
    options = {"unk_token": "[UNK]"} if kind == "Unigram" else {}
    texts = [text[:40] for text in hub.mixtures(size // 15, seed=9)]
    tokenizer.train_from_iterator(
        texts,
        trainer(
            vocab_size=size, special_tokens=SPECIAL, show_progress=False, **options
        ),
    )
    tokenizer.add_special_tokens(
        [AddedToken("<mask>", lstrip=True), AddedToken("<pad>", rstrip=True)]
    )
    tokenizer.add_tokens([AddedToken("Quick", single_word=True), "don't"])
    return tokenizer
