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
# Each is the only file of an image.
PROGRAMS = {
    "pause": "int main() { for (;;) pause(); }",
    "copy": """int main(int n, char** names) {
        return sendfile(creat(names[2], 0644), open(names[1], 0), 0, 1 << 30) <= 0;
    }""",
}
HEADERS = ["-includefcntl.h", "-includesys/sendfile.h", "-includeunistd.h"]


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
    for name, source in PROGRAMS.items():
        root = tmp_path_factory.mktemp(name)
        root.chmod(0o755)
        command = ["gcc", "-static", *HEADERS, "-xc", "-", "-o", root / name]
        subprocess.run(command, input=source, text=True, check=True)
        import_image(f"localhost/{name}:latest", root, {"Entrypoint": [f"/{name}"]})
    root = ROOT / "build/cluster/root"
    assert sum(file.lstat().st_size for file in root.rglob("*")) <= 135e6
    import_image("docker.io/library/tensord:latest", root, image.configuration())
