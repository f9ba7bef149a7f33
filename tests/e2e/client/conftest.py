"""tensorctl as its users see it: arguments and bytes in, bytes and a status out."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(__file__).parents[3] / "build/bin/tensorctl"


class Cli:
    """Runs tensorctl in `folder`, against the server at `address`."""

    def __init__(self, address, folder):
        self.address, self.folder = address, folder

    def at(self, address):
        return Cli(address, self.folder)

    def start(self, *arguments):
        return subprocess.Popen(
            [PROGRAM, *arguments],
            cwd=self.folder,
            env={"TENSORCTL_SERVER": self.address},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self, *arguments, stdin=b"", status=0):
        with self.start(*arguments) as process:
            try:
                output, errors = process.communicate(stdin, timeout=120)
            finally:
                process.kill()
        assert process.returncode == status, errors
        return output, errors.decode()

    def text(self, *arguments, **options):
        return self.run(*arguments, **options)[0].decode()

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, **options))

    def array(self, *arguments, **options):
        return np.load(io.BytesIO(self.run(*arguments, "-o", "-", **options)[0]))

    def error(self, *arguments, status=1, **options):
        """The one line, and nothing else, that a failure must print."""
        output, errors = self.run(*arguments, status=status, **options)
        assert output == b""
        (line,) = errors.splitlines()
        assert line.startswith("tensorctl: ")
        return line


@pytest.fixture
def cli(server, tmp_path):
    return Cli(server.address, tmp_path)


MODELS = {
    "totals/3": """
        totals (float[n, m] x, int64[k] counts) => (float[n] sums, int64 total) {
          sums = ReduceSum <axes = [1], keepdims = 0> (x)
          total = ReduceSum <keepdims = 0> (counts)
        }""",
    "broken/1": "broken (float[2, 2] x) => (float y) { y = Det (x) }",
}


@pytest.fixture
def models(start_server, tmp_path):
    """A Cli whose server has MODELS, and allows shared memory."""
    repository = tmp_path / "models"
    for folder, graph in MODELS.items():
        (repository / folder).mkdir(parents=True)
        text = '<ir_version: 8, opset_import: ["": 12]>' + graph
        (repository / folder / "model.onnxtxt").write_text(text)
    server = start_server(f"--model-repository={repository}", "--shared-memory")
    return Cli(server.address, tmp_path)
