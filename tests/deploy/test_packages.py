"""The tarball and the Python package, away from the checkout."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, hub


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The tarball, unpacked."""
    folder = tmp_path_factory.mktemp("unpacked") / "two words"
    listed = subprocess.check_output([ROOT / "dev", "package"], text=True)
    with tarfile.open(ROOT / listed.splitlines()[-1]) as archive:
        archive.extractall(folder, filter="data")
    (only,) = folder.iterdir()
    return only


def test_the_tarball_runs_anywhere(start_server, home, tmp_path):
    server = start_server(
        f"--model-repository={home}/share/examples/models",
        programs=home / "bin",
        launcher=["env", "-i"],
    )
    command = [home / "bin/tensorctl", f"--server={server.address}", "infer"]
    command += ["letterbox", "uint8[90,120,3]", "-o", "boxed.npy"]
    subprocess.run(command, cwd=tmp_path, env={}, check=True)
    assert np.load(tmp_path / "boxed.npy").shape == (1, 3, 640, 640)
    assert str(ROOT) not in Path(f"/proc/{server.process.pid}/maps").read_text()
    licensed = " ".join(f.name for f in (home / "share/licenses").iterdir())
    assert all(
        name in licensed
        for name in ["tensord", "onednn", "grpc", "libhwy", "boost", "jpeg"]
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_python_client_installs(start_server, home, tmp_path, source):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    shutil.copytree(ROOT / "client/python", tmp_path / "repository/client/python")
    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--no-deps", "./repository/client/python")
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", "repository", "-c", "user.name=a", "-c", "user.email=a@b"]
        for command in ["init"], ["add", "."], ["commit", "-m", "Add the client"]:
            run(*git, *command)
        requirement = f"git+file://{tmp_path}/repository#subdirectory=client/python"
    run("venv/bin/pip", "install", requirement)
    # `./dev test-deploy` has put the models there.
    server = start_server(
        f"--model-repository={ROOT}/build/hub",
        programs=home / "bin",
        launcher=["env", "-i"],
    )
    (tmp_path / "cat.jpg").write_bytes(hub.encode(hub.cat()))
    script = f"""if True:
        import pathlib, tensord
        with tensord.Client("{server.address}") as client:
            assert client.reduce([[1, 2], [3, 4]], "sum", 1).tolist() == [3, 7]
            (labels,) = client.classify("resnet-50", pathlib.Path("cat.jpg"))
            assert "cat" in labels[0].name
            texts = ["A cat.", "A kitten.", "Income tax."]
            a, b, c = client.infer("all-MiniLM-L6-v2", texts)["embedding"]
            assert a @ b > a @ c + 0.3"""
    run("venv/bin/python", "-I", "-c", script)
    assert list(tmp_path.glob("venv/lib/*/site-packages/tensord/py.typed"))
