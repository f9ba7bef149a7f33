"""The pods that deploy/ describes besides the chart's."""

import json

import tensord
import yaml
from harness import ROOT
from namespace import MODELS, RESOURCES, Namespace


def test_kserves_container_passes_its_probes():
    runtime = yaml.safe_load((ROOT / "deploy/kserve/runtime.yaml").read_text())
    (container,) = runtime["spec"]["containers"]
    assert {"startupProbe", "livenessProbe", "readinessProbe"} <= set(container)
    # What KServe's controller would fill in.
    container["args"] = [a.replace("{{.Name}}", "mine") for a in container["args"]]
    container["volumeMounts"] = [{"name": "models", "mountPath": "/mnt/models"}]
    container["resources"] = RESOURCES
    spec = {"containers": [container], "volumes": [{"name": "models"} | MODELS]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec}
    with Namespace("kserve") as namespace:
        namespace.kubectl("create", "-f", "-", given=json.dumps(pod))
        namespace.kubectl("wait", "--for=condition=Ready", "pod/one", "--timeout=120s")
        with tensord.Client(namespace.pods()["one"] + ":8001") as client:
            assert client.is_ready()


def test_the_sidecar_serves_its_application():
    with Namespace("sidecar") as namespace:
        namespace.kubectl("create", "-f", ROOT / "deploy/sidecar/pod.yaml")
        done = "--for=jsonpath={.status.phase}=Succeeded"
        namespace.kubectl("wait", done, "pod/with-tensord", "--timeout=120s")
