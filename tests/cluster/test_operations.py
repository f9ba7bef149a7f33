"""What happens to a release between its rollouts."""

import collections
import contextlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import tensord
from harness import ROOT, hub, wait_for
from harness.callers import calling, loading
from harness.certificates import Authority
from harness.rest import Rest
from namespace import MODELS, Namespace, run
from pod_metrics import metric, publishing

AT_ONCE = {"minReadySeconds": 0, "drain": {"delaySeconds": 2}}
LOGITS = np.float32([3, 5, 4]).reshape(1, 3, 1, 1)


def call(client):
    assert client.infer("segmentation", LOGITS)["labels"] == 1


@contextlib.contextmanager
def our_clients(namespace):
    headless = namespace.host("tensord-headless") + ":8001"
    with (
        tensord.Client(headless) as client,
        calling(lambda: call(client), "the Python client"),
        loading(headless, "--model=segmentation", "float32[1,4,16,16]"),
    ):
        yield


def test_real_models_through_overload_in_one_cpu_and_a_gibibyte():
    limits = {"requests": {"cpu": "100m"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    # `./dev test-cluster` has put them there.
    volume = {"hostPath": {"path": str(ROOT / "build/hub")}}
    values = {"replicas": 1, "resources": limits, "models": {"volume": volume}}
    with Namespace("real") as namespace:
        namespace.install_chart(AT_ONCE | values | {"http": {"enabled": True}})
        (pod,) = namespace.pods().values()
        assert metric(pod, "tensord_workers") == 1
        assert metric(pod, "tensord_memory_budget_bytes") <= 2**30 / 3
        service = SimpleNamespace(rest_address=namespace.host("tensord") + ":8000")
        label = "/v2/models/resnet-50/infer?top=1"
        texts = {
            "model": "all-MiniLM-L6-v2",
            "input": ["a cat " * n for n in range(0, 60, 9)],
        }
        requests = [
            (label, hub.encode(hub.cat())),
            (label, hub.encode(hub.cat((6000, 4000)), progressive=True)),
            (label, hub.encode(hub.cat()) + bytes(40 << 20)),
            ("/v1/embeddings", texts),
        ]
        wanted = [Rest(service).post(*request).json for request in requests]
        assert "cat" in wanted[0]["outputs"][0]["data"][0]

        def send(number):
            reply = Rest(service).post(*requests[number % 4])
            assert reply.status == 503 or reply.json == wanted[number % 4]
            return reply.status

        with ThreadPoolExecutor(48) as pool:
            statuses = collections.Counter(pool.map(send, range(96)))
        print(dict(statuses))
        assert statuses[200] > 0 and statuses[503] > 0
        assert send(0) == 200
        assert [c["restartCount"] for c in namespace.containers()] == [0]


def test_secrets_rotate_without_a_restart(tmp_path):
    def publish(name):
        authority = Authority(tmp_path, name)
        certificate, key = (file.read_text() for file in authority.issue("service"))
        data = {"tls.crt": certificate, "tls.key": key, "tokens": name}
        namespace.apply(kind="Secret", metadata={"name": "access"}, stringData=data)
        return tensord.Tls(authority.certificate, server_name="service"), name

    def admits(tls, token):
        address = namespace.host("tensord") + ":8001"
        with (
            contextlib.suppress(tensord.Unavailable, tensord.Unauthenticated),
            tensord.Client(address, tls=tls, token=token, max_attempts=1) as client,
        ):
            call(client)
            return True
        return False

    with Namespace("secrets") as namespace:
        old = publish("old")
        secret = {"secretName": "access"}
        namespace.install_chart(
            AT_ONCE | {"replicas": 1, "tls": secret, "tokens": secret}
        )
        assert admits(*old)
        new = publish("new")
        wait_for(lambda: admits(*new), "the new secrets", timeout=120)
        assert not admits(new[0], old[1]) and not admits(old[0], new[1])
        assert [c["restartCount"] for c in namespace.containers()] == [0]


def test_a_bad_model_halts_its_rollout():
    with Namespace("halted") as namespace:
        namespace.install_chart(AT_ONCE)
        old = set(namespace.pods())
        namespace.apply(
            kind="ConfigMap", metadata={"name": "bad"}, data={"segmentation.onnx": "?"}
        )
        with our_clients(namespace):
            namespace.upgrade_chart(
                AT_ONCE | {"models": {"volume": {"configMap": {"name": "bad"}}}}
            )
            wait_for(
                lambda: any(c["restartCount"] for c in namespace.containers()),
                "the new pod to fail",
                timeout=120,
            )
        (new,) = set(namespace.pods()) - old
        assert "failed to load" in namespace.kubectl("logs", new)
        assert sum(container["ready"] for container in namespace.containers()) == 2


def test_a_killed_pod_loses_no_call():
    def recovered():
        return sorted(
            (c["restartCount"], c["ready"]) for c in namespace.containers()
        ) == [(0, True), (1, True)]

    with Namespace("killed") as namespace:
        namespace.install_chart(AT_ONCE)
        with our_clients(namespace):
            for pod in namespace.pods().values():
                wait_for(
                    lambda pod=pod: metric(pod, "tensord_requests_total") > 9, "calls"
                )
            victim = namespace.containers()[0]["containerID"].removeprefix(
                "containerd://"
            )
            run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", victim)
            wait_for(recovered, "it to come back", timeout=120)


def test_autoscaling_under_load_with_fetched_models():
    fetch = {
        "name": "fetch",
        "image": "localhost/copy",
        "imagePullPolicy": "Never",
        "args": ["/bucket/segmentation.onnxtxt", "/models/segmentation.onnxtxt"],
        "volumeMounts": [
            {"name": name, "mountPath": f"/{name}"} for name in ("bucket", "models")
        ],
    }
    values = AT_ONCE | {
        "autoscaling": {"enabled": True, "minReplicas": 1, "maxReplicas": 3},
        # So little that any load is too much, on any machine.
        "resources": {"requests": {"cpu": "5m", "memory": "256Mi"}},
        "models": {"volume": {"emptyDir": {}}},
        "initContainers": [fetch],
        "extraVolumes": [{"name": "bucket"} | MODELS],
        "extraArgs": ["--max-connection-age=3s"],
    }
    with Namespace("scaled") as namespace:
        namespace.install_chart(values)
        with our_clients(namespace), publishing(namespace):
            namespace.wait_for_replicas(3)
            for pod in namespace.pods().values():
                wait_for(
                    lambda pod=pod: metric(pod, "tensord_requests_total") > 9,
                    "its share",
                )
            values["autoscaling"]["maxReplicas"] = 1
            namespace.upgrade_chart(values)
            namespace.wait_for_replicas(1)
