"""ONNX Runtime and OpenVINO, each bound to the inputs and to ready outputs."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import steps
from onnx import helper, numpy_helper
from steps import Unsupported

# Importing OpenVINO's model converter sends its makers a usage report.
sys.modules["openvino.tools.ovc"] = None
import openvino  # noqa: E402

onnxruntime.set_default_logger_severity(4)
CORE = openvino.Core()


def prepare_onnxruntime(workload, inputs, outputs, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Long enough to spin from one run to the next, but not into another's turn.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "1000")
    session = onnxruntime.InferenceSession(
        model_of(workload, inputs, outputs), options, ["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for bind, ports, arrays in (
        (binding.bind_input, session.get_inputs(), inputs),
        (binding.bind_output, session.get_outputs(), outputs),
    ):
        for port, array in zip(ports, arrays, strict=True):
            bind(
                port.name,
                "cpu",
                0,
                type_of(array.dtype),
                array.shape,
                array.ctypes.data,
            )
    return lambda: session.run_with_iobinding(binding), lambda: outputs


def prepare_openvino(workload, inputs, outputs, threads):
    model = CORE.read_model(model_of(workload, inputs, outputs))
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # The default is bfloat16 where the CPU has it, which changes answers.
        "INFERENCE_PRECISION_HINT": "f32",
        # Pinning would hold the benchmark's own thread to one core.
        "ENABLE_CPU_PINNING": False,
    }
    request = CORE.compile_model(model, "CPU", settings).create_infer_request()
    for bind, ports, arrays in (
        (request.set_input_tensor, model.inputs, inputs),
        (request.set_output_tensor, model.outputs, outputs),
    ):
        for i, (port, array) in enumerate(zip(ports, arrays, strict=True)):
            shape = openvino.Shape(array.shape)
            bind(i, openvino.Tensor(array, shape, port.get_element_type()))
    return lambda: request.infer(share_outputs=True), lambda: outputs


def type_of(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype)


def model_of(workload, inputs, outputs):
    """A serialised model with fixed input shapes, which the peers run fastest."""
    if "model" in workload:
        model = onnx.load(Path(workload["model"]))
    else:
        model = Translation(inputs[0]).model(workload["request"], outputs[0])
    for port, array in zip(model.graph.input, inputs, strict=True):
        port.CopyFrom(describe(port.name, array))
    return model.SerializeToString()


def describe(name, array):
    return helper.make_tensor_value_info(name, type_of(array.dtype), array.shape)


REDUCTIONS = {"ANY": "MAX", "ALL": "MIN"}


class Translation:
    """Turns steps into a chain of ONNX nodes."""

    def __init__(self, source):
        self.source, self.dtype, self.shape = source, source.dtype, source.shape
        self.nodes, self.constants, self.last = [], [], "x"

    def model(self, request, output):
        for name, options in steps.operations(request):
            getattr(self, name)(options)
            model = self.finish(onnx.ValueInfoProto(name=self.last))
            inferred = onnx.shape_inference.infer_shapes(model).graph.output[0].type
            self.shape = [dim.dim_value for dim in inferred.tensor_type.shape.dim]
        return self.finish(describe(self.last, output))

    def finish(self, output):
        inputs = [describe("x", self.source)]
        graph = helper.make_graph(self.nodes, "steps", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 20)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def add(self, operator, *others, **attributes):
        inputs, self.last = [self.last, *others], f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [self.last], **attributes))

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def transpose(self, options):
        self.add("Transpose", perm=steps.permutation(options, len(self.shape)))

    def pad(self, options):
        mode = options.get("mode", "CONSTANT").lower()
        if mode == "symmetric":
            raise Unsupported("ONNX has no symmetric padding")
        begin, end = steps.pad_amounts(options, len(self.shape))
        value = self.constant(steps.pad_value(options), self.dtype)
        self.add("Pad", self.constant(begin + end), value, mode=mode)

    def reduce(self, options):
        kind = REDUCTIONS.get(options["kind"], options["kind"])
        operator = kind.title().replace("_", "")
        axes = steps.reduced_axes(options, len(self.shape))
        keep = int(options.get("keep_dims", False))
        if kind.startswith("ARG"):
            last = int(options.get("select_last_index", False))
            self.add(operator, axis=axes[0], keepdims=keep, select_last_index=last)
            self.dtype = np.dtype(np.int64)
        else:
            self.add(f"Reduce{operator}", self.constant(axes), keepdims=keep)

    def pool(self, options):
        pool = steps.Pool.of(options, self.shape)
        through_float = pool.kind == "AVERAGE" and not steps.is_float(self.dtype)
        if through_float:
            self.add("Cast", to=onnx.TensorProto.FLOAT)
        if pool.kind == "RMS":
            self.add("Mul", self.last)
        if pool.channels_last and pool.is_global and pool.kind != "LP":
            axes = self.constant(range(1, len(self.shape) - 1))
            self.add("ReduceMax" if pool.kind == "MAX" else "ReduceMean", axes)
        elif pool.channels_last:
            # Both runtimes choose layouts of their own, and fold these into that.
            self.add("Transpose", perm=pool.to_channels_first)
            self.window(pool)
            self.add("Transpose", perm=pool.to_channels_last)
        else:
            self.window(pool)
        if pool.kind == "RMS":
            self.add("Sqrt")
        if through_float:
            self.add("Round")
            self.add("Cast", to=type_of(self.dtype))

    def window(self, pool):
        operator = {"MAX": "MaxPool", "LP": "LpPool"}.get(pool.kind, "AveragePool")
        attributes = {}
        if pool.kind == "LP":
            if pool.p != int(pool.p):
                raise Unsupported("ONNX takes a whole p")
            attributes["p"] = int(pool.p)
        if pool.is_global:
            return self.add(f"Global{operator}", **attributes)
        if operator == "AveragePool":
            attributes["count_include_pad"] = int(pool.count_padding)
        if max(pool.dilations) > 1:
            attributes["dilations"] = pool.dilations
        return self.add(
            operator,
            kernel_shape=pool.window,
            strides=pool.strides,
            pads=pool.begin + pool.end,
            ceil_mode=int(pool.ceil_mode),
            **attributes,
        )
