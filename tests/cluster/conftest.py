"""Gives the node its images. `./dev test-cluster` runs this folder, in node.sh."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile

import pytest
from harness import ROOT, image

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
PAUSE = "int pause(void); int main(void) { for (;;) pause(); }"


def import_image(name, root, configuration):
    """Hands containerd the folder `root` as one layer, as `docker save` would."""
    layer = subprocess.check_output(["tar", "-C", root, "-c", "."])
    digest = f"sha256:{hashlib.sha256(layer).hexdigest()}"
    config = {
        "os": "linux",
        "architecture": ARCHITECTURE,
        "config": configuration,
        "rootfs": {"type": "layers", "diff_ids": [digest]},
    }
    manifest = [{"RepoTags": [name], "Config": "config.json", "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    saved = io.BytesIO()
    with tarfile.open(fileobj=saved, mode="w") as archive:
        for path, contents in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    command = ["ctr", "--namespace=k8s.io", "images", "import", "--no-unpack", "-"]
    subprocess.run(command, input=saved.getvalue(), check=True)


@pytest.fixture(scope="session", autouse=True)
def images(tmp_path_factory):
    assert platform.node() == "node", "run these tests with ./dev test-cluster"
    root = tmp_path_factory.mktemp("pause")
    root.chmod(0o755)
    command = ["gcc", "-static", "-xc", "-", "-o", root / "pause"]
    subprocess.run(command, input=PAUSE, text=True, check=True)
    import_image("localhost/pause:latest", root, {"Entrypoint": ["/pause"]})
    root = ROOT / "build/cluster/root"
    assert sum(file.lstat().st_size for file in root.rglob("*")) <= 135e6
    import_image("docker.io/library/tensord:latest", root, image.configuration())
