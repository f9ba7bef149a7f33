"""Each kind of tokenizer, against Hugging Face's."""

import pytest
from harness import hub
from harness.inference import Client
from harness.trained_tokenizers import RECIPES, train
from tokenizers import Tokenizer


@pytest.mark.parametrize("name", RECIPES)
def test_the_ids_are_equal(start_server, tmp_path, name):
    file = str(tmp_path / "m/tokenizer.json")
    hub.echo_tokens(tmp_path / "m")
    train(name).save(file)
    client = Client(start_server(f"--model-repository={tmp_path}", "--require-models"))
    reference = Tokenizer.from_file(file)
    hub.assert_same_tokens(
        client, "m", reference, hub.mixtures(600) + hub.every_code_point(step=97)
    )
    hub.assert_same_tokens(
        client, "m", reference, hub.mixtures(200, 1), hub.mixtures(200, 2)
    )
