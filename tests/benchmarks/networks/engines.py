"""The contestants. Each is called with no arguments, and gives seconds and outputs."""

import sys
import time

import onnx
import onnxruntime
from harness.inference import Client

# Importing OpenVINO's model converter sends its makers a usage report.
sys.modules["openvino.tools.ovc"] = None
import openvino  # noqa: E402

onnxruntime.set_default_logger_severity(4)


def timed(call):
    def run():
        start = time.perf_counter()
        outputs = call()
        return time.perf_counter() - start, outputs

    return run


def tensord(server, name, feeds):
    """Its time is the server's own for the network, as the peers have no transport."""
    client = Client(server)

    def computed():
        (model,) = client.get_inference_statistics(name).model_stats
        return model.inference_stats.compute_infer.ns

    def run():
        before = computed()
        outputs = client.call(name, feeds)
        return (computed() - before) / 1e9, outputs

    return run


def ort_session(path, threads, feeds=None):
    """With `feeds`, it is compiled for their shapes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Long enough to spin from one node to the next, but not into another's turn.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "1000")
    for port in onnx.load(path, load_external_data=False).graph.input if feeds else []:
        shape = feeds[port.name].shape if port.name in feeds else ()
        for axis, length in zip(port.type.tensor_type.shape.dim, shape, strict=False):
            if axis.dim_param:
                options.add_free_dimension_override_by_name(axis.dim_param, length)
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def onnx_runtime(path, feeds, threads):
    session = ort_session(path, threads, feeds)
    names = [port.name for port in session.get_outputs()]
    return timed(lambda: dict(zip(names, session.run(None, feeds), strict=True)))


def open_vino(path, feeds, threads):
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # The default is bfloat16 where the CPU has it, which changes answers.
        "INFERENCE_PRECISION_HINT": "f32",
        # Pinning would hold the benchmark's own thread to one core.
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()

    def call():
        outputs = request.infer(feeds, share_inputs=True, share_outputs=True)
        return {name: y for port, y in outputs.items() for name in port.get_names()}

    return timed(call)


PEERS = {"ONNX Runtime": onnx_runtime, "OpenVINO": open_vino}
