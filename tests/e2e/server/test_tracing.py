"""Traces, as an OTLP receiver gets them, and the fields of a failure's log line."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from harness import hub, wait_for
from harness.inference import Client, refusal, strings
from harness.native import TRANSPOSE, request
from harness.rest import LISTEN, Rest
from opentelemetry.proto.collector.trace.v1 import (
    trace_service_pb2,
    trace_service_pb2_grpc,
)

FILE = hub.encode(hub.cat())
PARENT = "12" * 8


def traceparent(number, sampled=True):
    return {"traceparent": f"00-{number:032x}-{PARENT}-0{int(sampled)}"}


def attributes(owner):
    return {
        e.key: getattr(e.value, e.value.WhichOneof("value")) for e in owner.attributes
    }


class Receiver(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans, self.resource, self.headers = [], None, None

    def Export(self, message, context):  # noqa: N802
        self.headers = dict(context.invocation_metadata())
        for part in message.resource_spans:
            self.resource = attributes(part.resource)
            self.spans += [span for scope in part.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()

    def trace(self, number):
        """Its server span, and the others."""
        spans = [span for span in self.spans if int.from_bytes(span.trace_id) == number]
        (root,) = (span for span in spans if span.parent_span_id.hex() == PARENT)
        return root, [span for span in spans if span is not root]


@pytest.fixture
def receiver():
    server, servicer = grpc.server(ThreadPoolExecutor(1)), Receiver()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(servicer, server)
    servicer.endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield servicer
    server.stop(0)


@pytest.fixture
def serve(start_server, receiver, tmp_path):
    hub.echo_pixels(tmp_path / "m", {"size": 8})

    def start(*flags, **env):
        env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.endpoint,
            "no_proxy": "127.0.0.1",
        }
        return start_server(
            f"--model-repository={tmp_path}",
            LISTEN,
            "--log-format=json",
            *flags,
            env=env,
        )

    return start


def test_both_protocols_continue_the_callers_trace(serve, receiver):
    server = serve(
        OTEL_RESOURCE_ATTRIBUTES="team=search",
        OTEL_EXPORTER_OTLP_HEADERS="Key=Basic%20x",
    )
    start = time.time_ns()
    Client(server).call(
        "m", {"image": strings(FILE)}, headers=traceparent(1), request_id="mine"
    )
    Rest(server).infer("m", FILE, traceparent(2) | {"X-Request-Id": "mine"})
    server.stub.Run(
        request(np.zeros(3, np.float32), TRANSPOSE), metadata=[*traceparent(3).items()]
    )
    Rest(server).infer("m", FILE[:-99], traceparent(4))
    Rest(server).infer("m", FILE, traceparent(5, sampled=False))
    server.finish()  # It sends what is left.

    assert (
        receiver.resource.items()
        >= {"service.name": "tensord", "team": "search"}.items()
    )
    assert receiver.headers["key"] == "Basic x"
    names = [
        "inference.GRPCInferenceService/ModelInfer",
        "POST /v2/models/{model}/infer",
        "tensord.v1.TensorService/Run",
    ]
    for number, name in enumerate(names, 1):
        root, parts = receiver.trace(number)
        assert root.name == name and {part.name for part in parts} == {
            "queue",
            "decode",
            "compute",
        }
        assert (
            attributes(root)["client.address"] == "127.0.0.1"
            and attributes(root)["client.port"] > 0
        )
        assert (
            start < root.start_time_unix_nano < root.end_time_unix_nano < time.time_ns()
        )
        for part in parts:
            assert part.parent_span_id == root.span_id
            assert (
                root.start_time_unix_nano
                <= part.start_time_unix_nano
                <= part.end_time_unix_nano
                <= root.end_time_unix_nano
            )
        if number < 3:
            assert (
                attributes(root).items()
                >= {"tensord.model": "m", "tensord.request_id": "mine"}.items()
            )
    assert (
        attributes(receiver.trace(1)[0]).items()
        >= {
            "rpc.system.name": "grpc",
            "rpc.method": names[0],
            "rpc.response.status_code": "OK",
        }.items()
    )
    assert (
        attributes(receiver.trace(4)[0]).items()
        >= {
            "http.request.method": "POST",
            "http.route": "/v2/models/{model}/infer",
            "http.response.status_code": 400,
        }.items()
    )
    assert attributes(receiver.trace(2)[0])["http.response.status_code"] == 200
    assert "truncated" in receiver.trace(4)[0].status.message
    assert {int.from_bytes(span.trace_id) for span in receiver.spans} == {1, 2, 3, 4}


def test_many_items_share_their_requests_time(serve, receiver):
    server = serve("--threads=2")
    Client(server).call("m", {"image": strings(*[FILE] * 100)}, headers=traceparent(1))
    (statistics,) = Client(server).get_inference_statistics("m").model_stats
    times = statistics.inference_stats
    assert (
        0
        < times.queue.ns + times.compute_input.ns + times.compute_infer.ns
        <= times.success.ns
    )
    server.finish()
    spans = receiver.trace(1)[1]
    assert len(spans) <= 16
    for name, time_spent in [
        ("queue", times.queue),
        ("decode", times.compute_input),
        ("compute", times.compute_infer),
    ]:
        seconds = sum(
            attributes(span)["tensord.seconds"] for span in spans if span.name == name
        )
        assert seconds == pytest.approx(time_spent.ns / 1e9)


def test_refusals_and_missed_deadlines_have_spans(serve, receiver):
    server = serve("--max-tensor-size=1KiB", "--threads=1", "--max-batch-delay=1h")

    def run(number, elements, **options):
        message = request(np.zeros(elements, np.float32), TRANSPOSE)
        with pytest.raises(grpc.RpcError):
            server.stub.Run(message, metadata=[*traceparent(number).items()], **options)

    run(1, 3, timeout=1)
    wait_for(lambda: "DEADLINE_EXCEEDED" in server.log, "the line")
    run(2, 4 << 20)
    assert Rest(server).infer("m", bytes(16 << 20), traceparent(3)).status == 413
    server.finish()
    for number, code in enumerate(
        ["DEADLINE_EXCEEDED", *["RESOURCE_EXHAUSTED"] * 2], 1
    ):
        wanted = {"error.type": code, "client.address": "127.0.0.1"}
        assert attributes(receiver.trace(number)[0]).items() >= wanted.items()


@pytest.mark.parametrize(
    ("env", "traces", "logged"),
    [
        ({"OTEL_SERVICE_NAME": "mine"}, 2, "sending traces"),
        (
            {
                "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
                "OTEL_TRACES_SAMPLER_ARG": "0",
            },
            1,
            "sending",
        ),
        ({"OTEL_TRACES_SAMPLER": "always_off"}, 0, "sending"),
        ({"OTEL_TRACES_SAMPLER": "some"}, 0, "tracing is off: OTEL_TRACES_SAMPLER"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, 0, "tracing is off"),
        ({"OTEL_SDK_DISABLED": "true"}, 0, "ready"),
    ],
)
def test_the_standard_variables(serve, receiver, env, traces, logged):
    server = serve(**env)
    assert logged in server.log
    for headers in [traceparent(1), {"traceparent": "00-broken"}]:
        assert Rest(server).infer("m", FILE, headers).status == 200
    server.finish()
    assert len({span.trace_id for span in receiver.spans}) == traces
    if traces:
        assert receiver.resource["service.name"] == env.get(
            "OTEL_SERVICE_NAME", "tensord"
        )


@pytest.mark.parametrize("over_http", [False, True])
def test_a_failures_line_has_fields(serve, over_http):
    server, name = serve(OTEL_SDK_DISABLED="true"), 'a"\nb'
    if over_http:
        Rest(server).infer("m", {"id": name, "inputs": []})
    else:
        refusal(Client(server).call, "m", {}, request_id=name)
    wait_for(lambda: "request failed" in server.log, "the line")
    line = json.loads(server.log.splitlines()[-1])
    assert (line["model"], line["request_id"]) == ("m", name)
    assert line["peer"].startswith("127.0.0.1:")
