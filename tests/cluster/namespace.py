"""A namespace of the test cluster, and what the tests do in one."""

import json
import socket
import subprocess
from functools import partial

from harness import EXAMPLES, ROOT, wait_for

MODELS = {"configMap": {"name": "models"}}
# Lets two replicas and their successors fit a machine of two cores.
RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}}


def run(*command, given=""):
    result = subprocess.run(command, input=given, text=True, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def accepts(host, port):
    try:
        with socket.create_connection((host, port), timeout=1):
            return True
    except OSError:
        return False


class Namespace:
    """Has the example "segmentation" in the volume MODELS. Use it in `with`."""

    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.kubectl("create", "namespace", self.name)
        self.kubectl("wait", "--for=create", "serviceaccount/default")
        model = EXAMPLES / "segmentation/1/model.onnxtxt"
        source = f"--from-file=segmentation.onnxtxt={model}"
        self.kubectl("create", "configmap", "models", source)
        return self

    def __exit__(self, failure, *_):
        if failure:
            print(
                self.kubectl("get", "pods"), self.kubectl("events", "--types=Warning")
            )
        self.kubectl("delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments, given=""):
        return run("kubectl", f"--namespace={self.name}", *arguments, given=given)

    def host(self, service):
        return f"{service}.{self.name}.svc.cluster.local"

    def pods(self):
        """Each pod's IPv4 address, by its name."""
        pods = json.loads(self.kubectl("get", "pods", "--output=json"))["items"]
        return {p["metadata"]["name"]: p["status"]["podIPs"][1]["ip"] for p in pods}

    def apply(self, **manifest):
        self.kubectl(
            "apply", "-f", "-", given=json.dumps({"apiVersion": "v1"} | manifest)
        )

    def upgrade_chart(self, values):
        values = {"models": {"volume": MODELS}, "resources": RESOURCES} | values
        command = [
            "helm",
            "upgrade",
            "--install",
            "tensord",
            ROOT / "deploy/helm/tensord",
        ]
        run(
            *command, f"--namespace={self.name}", "--values=-", given=json.dumps(values)
        )

    def containers(self):
        """The status of each pod's server that has one."""
        pods = json.loads(self.kubectl("get", "pods", "--output=json"))["items"]
        return [c for pod in pods for c in pod["status"].get("containerStatuses", [])]

    def wait_for_replicas(self, count):
        wait_for(
            lambda: [c["ready"] for c in self.containers()] == [True] * count,
            f"{count} ready pods",
            timeout=120,
        )

    def install_chart(self, values):
        self.upgrade_chart(values)
        self._wait_for_rollout()
        # kube-proxy and DNS learn of the first pods a moment after we do.
        for service in "tensord", "tensord-headless":
            wait_for(partial(accepts, self.host(service), 8001), service, timeout=60)

    def roll(self):
        """Replaces every pod, and returns when the old ones are gone."""
        old = list(self.pods())
        self.kubectl("rollout", "restart", "deployment/tensord")
        self._wait_for_rollout()
        self.kubectl("wait", "--for=delete", "pods", *old, "--timeout=120s")

    def _wait_for_rollout(self):
        self.kubectl("rollout", "status", "deployment/tensord", "--timeout=300s")
