"""The chart and the manifests, before a real API server that runs no pods."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
import tensord
import yaml
from harness import EXAMPLES, ROOT, wait_for
from harness.certificates import Authority
from programs import free_port, running

CHART = ROOT / "deploy/helm/tensord"
CRDS = os.environ.get("TEST_CRDS")
OPTIONS = {
    "models": {"volume": {"persistentVolumeClaim": {"claimName": "models"}}},
    "tls": {"secretName": "certificate", "mutual": True},
    "tokens": {"secretName": "tokens"},
    "autoscaling": {"enabled": True},
    "serviceMonitor": {"enabled": True},
    "networkPolicy": {"enabled": True},
    "extraArgs": ["--threads=3"],
}
LOCKED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
PLATFORM = {
    "fullnameOverride": "mine",
    "http": {"enabled": True, "port": 80},
    "serviceAccount": {"create": True, "annotations": {"role": "reader"}},
    "initContainers": [{"name": "fetch", "image": "any", "securityContext": LOCKED}],
    "extraEnv": [{"name": "OTEL_SERVICE_NAME", "value": "mine"}],
    "extraVolumes": [{"name": "more", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
    "priorityClassName": "system-cluster-critical",
    "podSecurityContext": {"fsGroup": 7, "runAsUser": None},
    "securityContext": {"readOnlyRootFilesystem": False},
    "topologySpreadConstraints": [
        {"topologyKey": "zone", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
    ],
}
VALUES = {"default": {}, "all": OPTIONS, "platform": PLATFORM | OPTIONS}
VALUES |= {key: {key: value} for key, value in OPTIONS.items()}
# Stands in for the Prometheus Operator's definition, without its schema.
SERVICE_MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
"""


def helm(*arguments, values):
    command = ["helm", *arguments, CHART, "--values=-"]
    return subprocess.run(
        command, input=json.dumps(values), text=True, capture_output=True
    )


def render(values):
    result = helm("template", "demo", values=values)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pod_of(manifests):
    (deployment,) = (
        m for m in yaml.safe_load_all(manifests) if m and m["kind"] == "Deployment"
    )
    return deployment["spec"]["template"]["spec"]


def as_pod(spec):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}}
    return json.dumps(pod | {"spec": spec})


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    """Offers manifests to a namespace at the restricted level. Returns complaints."""
    folder = tmp_path_factory.mktemp("cluster")
    authority = Authority(folder)
    certificate, key = authority.issue("api")
    (folder / "tokens").write_text("token,admin,1,system:masters\n")
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()

    def kubectl(*arguments, manifests=""):
        command = [shutil.which("kubectl"), f"--server=https://127.0.0.1:{port}"]
        command += ["--token=token"]
        command += [f"--certificate-authority={authority.certificate}"]
        command += ["--tls-server-name=api", "--kubeconfig=/dev/null"]
        command += [f"--cache-dir={folder}/cache", "--warnings-as-errors"]
        result = subprocess.run(
            [*command, *arguments],
            input=manifests,
            text=True,
            capture_output=True,
            env={},
        )
        return result.stderr if result.returncode else ""

    etcd = [
        "etcd",
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
    ]
    api = [
        "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={folder}/tokens",
        "--service-account-issuer=test",
        f"--service-account-key-file={certificate}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--disable-admission-plugins=ServiceAccount",
    ]
    with running(folder / "etcd.log", *etcd), running(folder / "api.log", *api):
        wait_for(lambda: not kubectl("get", "ns/default"), "the API server", 120)
        levels = (
            f"pod-security.kubernetes.io/{mode}=restricted"
            for mode in ("enforce", "warn")
        )
        assert not kubectl("label", "ns/default", *levels)
        assert not kubectl("create", "-f", CRDS or "-", manifests=SERVICE_MONITORS)
        established = ["wait", "--for=condition=Established", "crd", "--all"]
        wait_for(lambda: not kubectl(*established), "the definitions")
        wait_for(lambda: not kubectl("get", "servicemonitors"), "the definition")
        yield lambda manifests: kubectl(
            "create", "--dry-run=server", "-f", "-", manifests=manifests
        )


@pytest.mark.parametrize("name", VALUES)
def test_the_chart_is_accepted(submit, name):
    linted = helm("lint", "--strict", values=VALUES[name])
    assert linted.returncode == 0, linted.stdout
    manifests = render(VALUES[name])
    assert submit(manifests) == ""
    assert submit(as_pod(pod_of(manifests))) == ""


def test_a_platforms_settings_reach_the_pod():
    pod = pod_of(render(PLATFORM))
    (container,) = pod["containers"]
    assert pod["serviceAccountName"] == "mine"
    assert (
        pod["securityContext"]["fsGroup"],
        pod["securityContext"]["runAsNonRoot"],
    ) == (7, True)
    assert "runAsUser" not in pod["securityContext"]
    assert container["securityContext"] == LOCKED | PLATFORM["securityContext"]
    (spread,) = pod["topologySpreadConstraints"]
    assert spread["maxSkew"] == 2 and spread["labelSelector"]["matchLabels"]
    for got, key in [
        (pod["initContainers"], "initContainers"),
        (pod["priorityClassName"], "priorityClassName"),
        (pod["volumes"], "extraVolumes"),
        (container["volumeMounts"], "extraVolumeMounts"),
        (container["env"], "extraEnv"),
    ]:
        assert got == PLATFORM[key]


@pytest.mark.parametrize("added", [{}, {"add": ["NET_BIND_SERVICE"]}])
def test_an_added_capability_leaves_the_rest_dropped(added):
    pod = pod_of(render({"securityContext": {"capabilities": added}}))
    assert pod["containers"][0]["securityContext"]["capabilities"] == added | {
        "drop": ["ALL"]
    }


def test_an_upgrade_that_reuses_older_values_keeps_its_pod():
    assert (
        pod_of(render(dict.fromkeys(PLATFORM)))["securityContext"]
        == pod_of(render({}))["securityContext"]
    )


@pytest.mark.skipif(not CRDS, reason="set TEST_CRDS; see docs/development.md")
def test_the_operators_own_schemas(submit):
    for file in (ROOT / "deploy/kserve").iterdir():
        assert submit(file.read_text()) == ""
        assert "unknown field" in submit(
            file.read_text().replace("protocolVersion", "other")
        )
    monitored = render({"serviceMonitor": {"enabled": True}})
    assert submit(monitored) == ""
    assert "unknown field" in submit(monitored.replace("jobLabel", "other"))


def test_the_namespace_does_refuse_a_lax_pod(submit):
    pod = pod_of(render({}))
    del pod["securityContext"]
    assert "violates PodSecurity" in submit(as_pod(pod))


def test_the_sidecar_is_accepted(submit):
    assert submit((ROOT / "deploy/sidecar/pod.yaml").read_text()) == ""


@pytest.mark.parametrize(
    "values", [{"replica": 3}, {"replicas": "many"}, {"tls": {"mutual": True}}]
)
def test_a_mistake_in_the_values_is_named(values):
    result = helm("template", values=values)
    assert result.returncode != 0
    assert next(iter(values)) in result.stderr


def test_the_charts_arguments_start_the_server(start_server, tmp_path):
    secrets = tmp_path / "secrets"
    (secrets / "tls").mkdir(parents=True)
    (secrets / "tokens").mkdir()
    (secrets / "tokens/tokens").write_text("secret")
    authority = Authority(tmp_path)
    files = [authority.certificate, *authority.issue("service")]
    for name, file in zip(["ca.crt", "tls.crt", "tls.key"], files, strict=True):
        (secrets / "tls" / name).symlink_to(file)
    (tmp_path / "models").symlink_to(EXAMPLES)

    arguments = pod_of(render(OPTIONS))["containers"][0]["args"]
    server = start_server(*(a.replace("=/", f"={tmp_path}/") for a in arguments))
    tls = tensord.Tls(*files, "service")
    with tensord.Client(server.address, tls=tls, token="secret") as client:
        logits = np.float32([3, 5, 4]).reshape(1, 3, 1, 1)
        assert client.infer("segmentation", {"logits": logits})["labels"] == 1
    assert server.metric("tensord_workers") == 3


def test_kserves_arguments_start_the_server(start_server):
    runtime = yaml.safe_load((ROOT / "deploy/kserve/runtime.yaml").read_text())
    arguments = " ".join(runtime["spec"]["containers"][0]["args"])
    arguments = arguments.replace("/mnt/models", f"{EXAMPLES}/segmentation")
    server = start_server(*arguments.replace("{{.Name}}", "mine").split())
    assert server.metric("tensord_models_loaded") == 1
    assert "'mine'" in server.log
