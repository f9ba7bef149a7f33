"""The commands and the program that docs/clients.md shows."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
TOOLS = ROOT / ".env/build"


def blocks(language):
    text = (ROOT / "docs/clients.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script, folder, **variables):
    path = f"{ROOT / 'build/bin'}:{TOOLS / 'bin'}:{os.environ['PATH']}"
    command = ["bash", "-euc", script]
    env = {"PATH": path, **variables}
    return subprocess.check_output(command, cwd=folder, env=env, text=True)


def test_the_commands(start_server, tmp_path):
    server = start_server(f"--model-repository={ROOT / 'examples/models'}")
    shell(blocks("sh")[0], tmp_path, TENSORCTL_SERVER=server.address)
    assert np.load(tmp_path / "small.npy").shape == (1, 3, 320, 320)


def test_a_project_elsewhere_uses_the_installed_library(server, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(*blocks("cmake"))
    (tmp_path / "demo.cc").write_text(*blocks("cpp"))
    script = """
        cmake --install "$BUILD" --component client --prefix installed
        mv installed moved
        CMAKE_PREFIX_PATH=$PWD/moved:$TOOLS CC=gcc CXX=g++ cmake -G Ninja -B build
        cmake --build build"""
    shell(script, tmp_path, BUILD=ROOT / "build", TOOLS=TOOLS)
    assert shell(f"build/demo {server.address}", tmp_path) == "1 3 0 2 4 0 "
