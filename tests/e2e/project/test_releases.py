"""Each release's Python client and examples, against today's server."""

import os
import subprocess
import sys

import pytest
from harness import BIN, ROOT

# A release adds a line here: its commit, and those of its own tests that call a
# server through its client, or with its examples and the code in its manual.
RELEASES = {
    "902983bc6f90b20617035c633a61a13b1632d1a5": [
        "tests/e2e/client/test_python.py",
        "tests/e2e/models/test_exported.py",
    ],
}


def check_out(commit, folder):
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", commit], capture_output=True
    )
    assert archive.returncode == 0, (
        f"this test needs the released commit {commit}; in a shallow clone, run "
        f"`git fetch --unshallow`. git says: {archive.stderr.decode()}"
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_its_own_tests_pass_with_todays_server(commit, tmp_path):
    check_out(commit, tmp_path)
    # Its pyproject.toml puts its own client first on the path.
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *RELEASES[commit]],
        cwd=tmp_path,
        env=os.environ
        | {
            "TEST_BIN": str(BIN.resolve()),
            "PROTOC": str(ROOT / ".env/build/bin/protoc"),
        },
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
