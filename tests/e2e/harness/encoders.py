"""A small BERT as a hub folder, and the same in NumPy."""

import json
import math
import struct

import numpy as np

from harness.hub import write_json

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS += ["the", "cat", "dog", "sat", "##s", ".", "query", ":"]
WIDTH, HEADS, POSITIONS = 8, 2, 16
_LINEAR = [
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
]


def safetensors(weights):
    header, data = {}, b""
    for name, x in weights.items():
        offsets = [len(data), len(data := data + x.tobytes())]
        header[name] = {
            "dtype": f"F{8 * x.itemsize}",
            "shape": x.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


class Bert:
    def __init__(self, labels=0):
        shapes = {
            "embeddings.word_embeddings.weight": (len(WORDS), WIDTH),
            "embeddings.position_embeddings.weight": (POSITIONS, WIDTH),
            "embeddings.token_type_embeddings.weight": (2, WIDTH),
        }
        for name in [
            "embeddings",
            "encoder.layer.0.attention.output",
            "encoder.layer.0.output",
        ]:
            shapes |= {
                f"{name}.LayerNorm.weight": WIDTH,
                f"{name}.LayerNorm.bias": WIDTH,
            }
        linear = dict.fromkeys(
            ["pooler.dense", *(f"encoder.layer.0.{n}" for n in _LINEAR)], WIDTH
        )
        for name, width in (linear | {"classifier": labels or 1}).items():
            shapes |= {f"{name}.weight": (width, WIDTH), f"{name}.bias": width}
        random = np.random.default_rng(0)
        self.weights = {
            name: np.float32(random.normal(0, 0.5, shape))
            for name, shape in shapes.items()
        }
        self.config = {
            "model_type": "bert",
            "hidden_size": WIDTH,
            "num_attention_heads": HEADS,
            "num_hidden_layers": 1,
            "max_position_embeddings": POSITIONS,
        }
        if labels:
            self.config |= {
                "architectures": ["BertForSequenceClassification"],
                "num_labels": labels,
            }

    def write(self, folder, **config):
        write_json(folder / "config.json", self.config | config)
        (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
        (folder / "model.safetensors").write_bytes(safetensors(self.weights))
        return folder

    def _linear(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _norm(self, name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return (
            x * self.weights[f"{name}.LayerNorm.weight"]
            + self.weights[f"{name}.LayerNorm.bias"]
        )

    def tokens(self, first, second=None):
        """Each text has a space between its tokens."""
        words = ["[CLS]", *first.split(), "[SEP]"]
        types = [0] * len(words)
        if second is not None:
            words += [*second.split(), "[SEP]"]
        rows = {
            "word": [WORDS.index(word) for word in words],
            "position": range(len(words)),
            "token_type": types + [1] * (len(words) - len(types)),
        }
        x = self._norm(
            "embeddings",
            sum(
                self.weights[f"embeddings.{k}_embeddings.weight"][list(i)]
                for k, i in rows.items()
            ),
        )
        at = "encoder.layer.0."
        q, k, v = (
            self._linear(at + name, x).reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for name in _LINEAR[:3]
        )
        scores = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH // HEADS))
        attended = (
            (scores / scores.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        )
        x = self._norm(
            at + "attention.output", x + self._linear(at + _LINEAR[3], attended)
        )
        wide = self._linear(at + _LINEAR[4], x)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        return self._norm(at + "output", x + self._linear(at + _LINEAR[5], wide))

    def embed(self, *texts):
        return np.float32([self.tokens(text).mean(0) for text in texts])

    def logits(self, first, second):
        pooled = np.tanh(self._linear("pooler.dense", self.tokens(first, second)[0]))
        return self._linear("classifier", pooled)
