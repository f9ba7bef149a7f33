"""Small seeded 8-bit networks, in the forms that quantizers write.

Their weights fill the whole range of 8 bits.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """An ONNX graph in the making. An array that a node takes becomes a weight."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.weights, self.feeds = [], [], {}

    def feed(self, array):
        self.feeds[name := f"x{len(self.feeds)}"] = np.asarray(array)
        return name

    def name(self, value):
        if isinstance(value, str):
            return value
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, operator, *inputs, outputs=1, **attributes):
        domain, _, operator = operator.rpartition(".")
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        inputs = [self.name(value) for value in inputs]
        node = helper.make_node(operator, inputs, names, domain=domain, **attributes)
        self.nodes.append(node)
        return names[0] if outputs == 1 else names

    def model(self, dtype="float32"):
        """Its one output is the last node's."""

        def port(name, dtype, shape):
            number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, number, shape)

        inputs = [port(name, x.dtype, x.shape) for name, x in self.feeds.items()]
        output = port(self.nodes[-1].output[0], dtype, None)
        graph = helper.make_graph(self.nodes, "g", inputs, [output], self.weights)
        opsets = [helper.make_opsetid("", 19), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def steps(self, shape, axis):
        """INT8 weights that keep their input's variance, and their scales."""
        real = np.moveaxis(self.rng.normal(size=shape), axis, 0)
        rows = real.reshape(len(real), -1)
        scale = np.abs(rows).max(1) / 127
        steps = np.rint(rows / scale[:, None]).reshape(real.shape)
        scale /= rows.shape[1] ** 0.5
        return np.int8(np.moveaxis(steps, 0, axis)), np.float32(scale)


def qdq_network(dtype):
    """A stem, a pool, a residual block with a depthwise layer, and a classifier."""
    g = Graph(1)
    lowest = np.iinfo(dtype).min

    def requantize(x, scale=0.04, zero_point=125):
        parameters = np.float32(scale), dtype(lowest + zero_point)
        return g.add(
            "DequantizeLinear", g.add("QuantizeLinear", x, *parameters), *parameters
        )

    def layer(operator, x, shape, **attributes):
        steps, scale = g.steps(shape, 0)
        w = g.add("DequantizeLinear", steps, scale, np.int8(0 * scale), axis=0)
        bias = g.rng.integers(-999, 1000, len(scale), np.int32)
        bias = g.add("DequantizeLinear", bias, scale * np.float32(0.04), axis=0)
        return g.add(operator, x, w, bias, **attributes)

    x = requantize(g.feed(np.float32(g.rng.normal(size=(2, 3, 37, 41)))))
    x = layer("Conv", x, (32, 3, 5, 5), pads=[2] * 4, strides=[2, 2])
    x = requantize(x, 0.02, 0)
    x = g.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    x = y = requantize(x, 0.02, 0)
    y = requantize(layer("Conv", y, (144, 32, 1, 1)), 0.03, 0)
    y = requantize(layer("Conv", y, (144, 1, 3, 3), pads=[1] * 4, group=144))
    y = requantize(layer("Conv", y, (32, 144, 3, 3), pads=[1] * 4))
    x = requantize(g.add("Relu", g.add("Add", x, y)))
    x = requantize(layer("Conv", x, (72, 32, 1, 1), strides=[2, 2]), 0.06)
    x = requantize(g.add("Flatten", requantize(g.add("GlobalAveragePool", x))))
    layer("Gemm", x, (50, 72), transB=1)
    return g


def qlinear_network():
    g = Graph(2)
    parameters = np.float32(0.04), np.uint8(120)
    x = g.feed(np.float32(g.rng.normal(size=(1, 16, 14, 14))))
    x = g.add("QuantizeLinear", x, *parameters)
    for shape in [(48, 16, 3, 3), (40, 24, 1, 1)]:
        steps, scale = g.steps(shape, 0)
        w = np.uint8(steps + np.int16(128)), scale, np.full(len(scale), 131, np.uint8)
        bias = g.rng.integers(-999, 1000, len(scale), np.int32)
        attributes = {"pads": [1] * 4} if shape[2] == 3 else {"group": 2}
        x = g.add("QLinearConv", x, *parameters, *w, *parameters, bias, **attributes)
    x = g.add("Reshape", x, [40, 196])
    steps, scale = g.steps((196, 33), 1)
    w = steps, scale, np.int8(0 * scale)
    x = g.add("QLinearMatMul", x, *parameters, *w, *parameters)
    g.add("DequantizeLinear", x, *parameters)
    return g


def dynamic_network():
    """An encoder's feed-forward block, quantized by each request's own range."""
    g = Graph(3)

    def layer(x, shape):
        x, scale, zero_point = g.add("DynamicQuantizeLinear", x, outputs=3)
        steps, scales = g.steps(shape, 1)
        sums = g.add("MatMulInteger", x, steps, zero_point, np.int8(0 * scales))
        sums = g.add("Cast", sums, to=TensorProto.FLOAT)
        y = g.add("Mul", sums, g.add("Mul", scale, scales))
        return g.add("Add", np.float32(g.rng.normal(size=shape[1])), y)

    x = g.feed(np.float32(g.rng.normal(size=(3, 21, 96))))
    g.add("Add", layer(g.add("Relu", layer(x, (96, 384))), (384, 96)), x)
    return g


NETWORKS = {
    "qdq_int8": qdq_network(np.int8),
    "qdq_uint8": qdq_network(np.uint8),
    "qlinear": qlinear_network(),
    "dynamic": dynamic_network(),
}
