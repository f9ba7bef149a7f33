"""No client loses a call while the chart's pods are replaced."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensord
import tritonclient.grpc as triton
from harness.balancer import balancer
from harness.callers import calling, loading
from harness.inference import to_input
from namespace import Namespace

ROLLOUTS = 3
AT_ONCE = {"minReadySeconds": 0}
RANDOM = np.random.default_rng(1)
SMALL = RANDOM.random((1, 4, 16, 16), np.float32)
LARGE = RANDOM.random((1, 8, 256, 256), np.float32)
UPLOAD_SECONDS = 12  # Well past the chart's drain delay, and within its timeout.


def call_stock(client, logits):
    result = client.infer(
        "segmentation", [to_input("logits", logits)], client_timeout=60
    )
    assert (result.as_numpy("labels") == logits.argmax(1)).all()


def call_ours(client):
    labels = client.infer("segmentation", {"logits": SMALL})["labels"]
    assert (labels == SMALL.argmax(1)).all()


@contextlib.contextmanager
def every_client(namespace):
    """tritonclient, which has no retries, on the Service; ours on the headless one."""
    service = namespace.host("tensord") + ":8001"
    headless = namespace.host("tensord-headless") + ":8001"
    with (
        triton.InferenceServerClient(service) as stock,
        tensord.Client(headless) as ours,
        calling(lambda: call_stock(stock, SMALL), "tritonclient"),
        calling(lambda: call_ours(ours), "the Python client"),
        loading(headless, "--model=segmentation", "float32[1,4,16,16]"),
    ):
        yield


def upload_slowly_once_it_stops(host):
    with (
        balancer([f"{host}:8001"], LARGE.nbytes / UPLOAD_SECONDS) as address,
        triton.InferenceServerClient(address) as client,
    ):
        for _ in range(3000):
            if not client.is_server_ready():
                return call_stock(client, LARGE)
            time.sleep(0.1)
    raise AssertionError(f"the pod at {host} was never stopped")


def test_with_the_defaults_and_a_dns_cache():
    with Namespace("cached") as namespace:
        namespace.install_chart({})
        with every_client(namespace):
            for _ in range(ROLLOUTS):
                namespace.roll()


def test_as_fast_as_pods_start():
    with Namespace("fast") as namespace:
        namespace.install_chart(AT_ONCE)
        with every_client(namespace):
            for _ in range(ROLLOUTS):
                namespace.roll()


def test_with_a_slow_upload_to_each_stopping_pod():
    with Namespace("slow") as namespace, ThreadPoolExecutor(2) as threads:
        namespace.install_chart(AT_ONCE)
        with every_client(namespace):
            for _ in range(ROLLOUTS):
                uploads = threads.map(
                    upload_slowly_once_it_stops, namespace.pods().values()
                )
                namespace.roll()
                assert len(list(uploads)) == 2
