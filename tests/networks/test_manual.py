"""The README's first lines, and the pages for photographs and text, as typed."""

import os
import subprocess

import pytest
from harness import BIN, EXAMPLES, docs, hub
from harness.rest import LISTEN


@pytest.fixture
def follow(start_server, tmp_path, monkeypatch):
    """Runs a block against a server like that of `./dev serve`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/letterbox").symlink_to(EXAMPLES / "letterbox")
    (tmp_path / "cat.jpg").write_bytes(hub.encode(hub.cat()))
    server = start_server(
        "--model-repository=models", "--repository-poll=200ms", LISTEN
    )
    env = {"PATH": f"{BIN}:{os.environ['PATH']}", "TENSORCTL_SERVER": server.address}

    def run(block, language="sh", models=0):
        if models:
            server.wait_for_metric("tensord_models_loaded", 1 + models)
        block = block.replace("127.0.0.1:8000", server.rest_address).replace(
            "127.0.0.1:8001", server.address
        )
        if language == "python":
            return exec(block, {})
        block = block.replace("./dev serve", "").replace("build/bin/", "")
        return subprocess.check_output(
            ["bash", "-euc", block], env=os.environ | env, text=True
        )

    return run


def test_the_readme(follow):
    assert '"embedding":[' in follow(docs.blocks("README.md", "sh")[1])


def test_photographs(follow):
    download, calls, letterbox = docs.blocks("docs/photographs.md", "sh")
    follow(download)
    assert follow(calls, models=1).count("tiger cat") == 2
    follow(letterbox)
    follow(*docs.blocks("docs/photographs.md", "python"), "python")


def test_text(follow):
    download, call = docs.blocks("docs/text.md", "sh")
    follow(download)
    assert "embedding: float32[1, 384]" in follow(call, models=2)
    follow(*docs.blocks("docs/text.md", "python"), "python")
