"""Stands in for the metrics server, which the autoscaler reads pods' CPU use from."""

import contextlib
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from harness.server import HTTP

GROUP = "metrics.k8s.io"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# A custom resource answers at the same address as the metrics server would.
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": f"pods.{GROUP}",
        "annotations": {"api-approved.kubernetes.io": "unapproved"},
    },
    "spec": {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "PodMetrics", "plural": "pods"},
        "versions": [
            {
                "name": "v1beta1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": ANYTHING},
            }
        ],
    },
}


def metric(host, name):
    """The sum over a metric's labels, as the server in a pod gives it."""
    with HTTP.open(f"http://{host}:8002/metrics", timeout=10) as response:
        values = re.findall(rf"^{name}\b.* (\S+)$", response.read().decode(), re.M)
    return sum(map(float, values))


def publish(namespace, pod):
    """Measures the pod's server for a second."""
    host, cpu = pod["status"]["podIPs"][1]["ip"], "process_cpu_seconds_total"
    before = metric(host, cpu)
    time.sleep(1)
    usage = {"cpu": f"{1000 * (metric(host, cpu) - before):.0f}m"}
    namespace.apply(
        apiVersion=f"{GROUP}/v1beta1",
        kind="PodMetrics",
        metadata={key: pod["metadata"][key] for key in ("name", "labels")},
        timestamp=datetime.now(UTC).isoformat(),
        window="1s",
        containers=[{"name": "tensord", "usage": usage}],
    )


@contextlib.contextmanager
def publishing(namespace):
    """Keeps the CPU use of the namespace's running pods up to date."""
    stop = threading.Event()

    def keep_publishing():
        while not stop.wait(1):
            running = "--field-selector=status.phase=Running"
            pods = namespace.kubectl("get", "pods", running, "--output=json")
            for pod in json.loads(pods)["items"]:
                with contextlib.suppress(OSError):  # It is starting or stopping.
                    publish(namespace, pod)

    namespace.apply(**DEFINITION)
    namespace.kubectl("wait", "--for=condition=Established", f"crd/pods.{GROUP}")
    with ThreadPoolExecutor(1) as pool:
        publisher = pool.submit(keep_publishing)
        try:
            yield
        finally:
            stop.set()
            publisher.result()
