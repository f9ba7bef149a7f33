"""Small seeded networks, spelled as exporters spell them."""

import numpy as np
import onnxruntime
from onnx import TensorProto

from harness.quantized import Graph


class Network(Graph):
    def normal(self, *shape, scale=1.0):
        return np.float32(self.rng.normal(size=shape) * scale)

    def conv(self, x, inputs, outputs, window, axes=2, group=1, **attributes):
        shape = (outputs, inputs // group, *[window] * axes)
        w = self.normal(*shape, scale=np.prod(shape[1:]) ** -0.5)
        attributes = {"pads": [window // 2] * 2 * axes, "group": group} | attributes
        return self.add("Conv", x, w, self.normal(outputs), **attributes)

    def batch_norm(self, x, channels):
        scale, bias, mean, deviation = self.normal(4, channels)
        return self.add("BatchNormalization", x, scale, bias, mean, deviation**2 + 1)

    def dense(self, x, inputs, outputs):
        w = self.normal(inputs, outputs, scale=inputs**-0.5)
        return self.add("Add", self.normal(outputs), self.add("MatMul", x, w))

    def silu(self, x):
        return self.add("Mul", x, self.add("Sigmoid", x))

    def gelu(self, x):
        erf = self.add("Erf", self.add("Div", x, np.float32(2**0.5)))
        doubled = self.add("Mul", x, self.add("Add", erf, np.float32(1)))
        return self.add("Mul", doubled, np.float32(0.5))

    def layer_norm(self, x, width):
        x = self.add("Sub", x, self.add("ReduceMean", x, [-1]))
        variance = self.add("ReduceMean", self.add("Pow", x, np.float32(2)), [-1])
        deviation = self.add("Sqrt", self.add("Add", variance, np.float32(1e-5)))
        x = self.add("Mul", self.add("Div", x, deviation), self.normal(width))
        return self.add("Add", x, self.normal(width))

    def encoder_layer(self, x, width, heads, bias=None):
        def split(perm):
            y = self.add("Reshape", self.dense(x, width, width), [0, 0, heads, -1])
            return self.add("Transpose", y, perm=perm)

        scores = self.add("MatMul", split([0, 2, 1, 3]), split([0, 2, 3, 1]))
        scores = self.add("Div", scores, np.float32((width / heads) ** 0.5))
        scores = self.add("Add", scores, bias) if bias else scores
        y = self.add("MatMul", self.add("Softmax", scores), split([0, 2, 1, 3]))
        y = self.add("Reshape", self.add("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])
        x = self.layer_norm(self.add("Add", self.dense(y, width, width), x), width)
        y = self.dense(self.gelu(self.dense(x, width, 4 * width)), 4 * width, width)
        return self.layer_norm(self.add("Add", y, x), width)


def on_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, feeds)


def residual(g):
    x = g.conv(g.feed(g.normal(2, 3, 75, 91)), 3, 32, 7, strides=[2, 2])
    x = g.add("Relu", g.batch_norm(x, 32))
    x = g.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    y = g.conv(g.add("Relu", g.batch_norm(g.conv(x, 32, 40, 3), 40)), 40, 32, 3)
    x = g.conv(g.add("Relu", g.add("Add", x, y)), 32, 64, 1, strides=[2, 2])
    x = g.add("Flatten", g.add("GlobalAveragePool", x))
    g.add("Gemm", x, g.normal(10, 64), g.normal(10), transB=1)


def mobile(g):
    x = g.add("HardSwish", g.conv(g.feed(g.normal(1, 3, 96, 80)), 3, 16, 3))
    y = g.silu(g.conv(g.silu(g.conv(x, 16, 72, 1)), 72, 72, 5, group=72))
    gate = g.add("Relu", g.conv(g.add("GlobalAveragePool", y), 72, 8, 1))
    y = g.add("Mul", g.add("HardSigmoid", g.conv(gate, 8, 72, 1)), y)
    x = g.conv(g.add("Add", g.conv(y, 72, 16, 1), x), 16, 96, 1)
    x = g.add("Mul", x, g.add("HardSigmoid", x, alpha=1 / 6))
    g.conv(g.conv(x, 96, 96, 3, group=96, strides=[2, 2]), 96, 24, 1)


def u_shaped(g):
    x = g.add("LeakyRelu", g.conv(g.feed(g.normal(1, 1, 8, 12, 16)), 1, 8, 3, 3))
    y = g.conv(x, 8, 16, 3, 3, strides=[2] * 3)
    y = g.add("InstanceNormalization", y, *g.normal(2, 16))
    y = g.add("ConvTranspose", y, g.normal(16, 8, 2, 2, 2), strides=[2] * 3)
    g.conv(g.add("Concat", x, y, axis=1), 16, 3, 1, 3)


def audio(g):
    x = g.gelu(g.conv(g.feed(g.normal(1, 20, 600)), 20, 48, 3, 1, strides=[2]))
    x = g.conv(x, 48, 48, 5, 1, group=4, dilations=[3])
    g.encoder_layer(g.add("Transpose", x, perm=[0, 2, 1]), 48, 3)


def text_classifier(g):
    x = g.add("Gather", g.normal(99, 64), g.feed(g.rng.integers(0, 99, (3, 37))))
    mask = g.feed(np.int64(np.arange(37) < np.c_[[37, 1, 20]]))
    mask = g.add("Cast", g.add("Unsqueeze", mask, [1, 2]), to=TensorProto.FLOAT)
    bias = g.add("Mul", g.add("Sub", np.float32(1), mask), np.finfo("f").min)
    for _ in range(2):
        x = g.encoder_layer(x, 64, 2, bias)
    g.add("Tanh", g.dense(g.add("Gather", x, np.int64(0), axis=1), 64, 5))


def detector(g):
    """Two scales, boxes as distances from each cell's centre, then suppression."""
    classes, heads, centres, strides = 3, [], [], []
    x = g.silu(g.conv(g.feed(g.normal(1, 3, 64, 96)), 3, 16, 3, strides=[4, 4]))
    for stride in (8, 16):
        x = g.silu(g.conv(x, 16, 16, 3, strides=[2, 2]))
        pooled = g.add("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4)
        head = g.conv(g.add("Concat", x, pooled, axis=1), 32, 4 + classes, 1)
        heads.append(g.add("Reshape", head, [1, 4 + classes, -1]))
        centres.append(np.indices((64 // stride, 96 // stride)).reshape(2, -1) + 0.5)
        strides += [stride] * centres[-1].shape[1]
    cells = g.add("Concat", *heads, axis=2)
    near, far, logits = g.add("Split", cells, [2, 2, classes], axis=1, outputs=3)
    centres = np.float32(np.hstack(centres))
    near = g.add("Sub", centres, g.add("Softplus", near))
    far = g.add("Add", centres, g.add("Softplus", far))
    boxes = g.add("Mul", g.add("Concat", near, far, axis=1), np.float32(strides))
    boxes = g.add("Transpose", boxes, perm=[0, 2, 1])
    thresholds = np.float32([0.2]), np.float32([0.4])
    kept = g.add(
        "NonMaxSuppression", boxes, g.add("Sigmoid", logits), [50], *thresholds
    )
    boxes = g.add("GatherND", boxes, g.add("Gather", kept, [0, 2], axis=1))
    labels = g.add("Cast", g.add("Gather", kept, [1], axis=1), to=TensorProto.FLOAT)
    g.add("Concat", boxes, labels, axis=1)


def built(make):
    make(network := Network())
    return network


MAKERS = [residual, mobile, u_shaped, audio, text_classifier, detector]
NETWORKS = {make.__name__: built(make) for make in MAKERS}
