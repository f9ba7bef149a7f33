"""ONNX's local functions."""

import numpy as np
import onnx
import pytest
from harness.inference import Client, assert_close
from onnx import numpy_helper

X = np.float32([[-2, 0.5, 3], [4, -1, 0]])


def function(text, opset=18, overload=""):
    imports = f'opset_import: ["": {opset}, "my": 1]'
    return f'<domain: "my", overload: "{overload}", {imports}>\n{text}\n'


def model(body, *functions, imports='"": 18, "my": 1'):
    graph = f"g (float[2, 3] x) => (float[] y) {{ {body} }}\n"
    header = f"<ir_version: 10, opset_import: [{imports}]>\n"
    return header + graph + "".join(functions)


def chain(depth, calls):
    """Each function makes so many calls of the next, and the last negates."""

    def link(i):
        nodes = (f"t{k + 1} = my.F{i + 1} (t{k})" for k in range(calls))
        return function(f"F{i} (t0) => (t{calls}) {{ {' '.join(nodes)} }}")

    last = function(f"F{depth} (x) => (y) {{ y = Neg (x) }}")
    return model("y = my.F1 (x)", *map(link, range(1, depth)), last)


SCALE = function("""Scale <by: float = 2.0> (x) => (y) {
  t = Constant <value_float: float = @by> ()
  y = Mul (x, t)
}""")
TWICE = function("""Twice <factor> (x) => (y) {
  t = my.Scale <by: float = @factor> (x)
  y = my.Scale (t)
}""")
BOUND = function("Bound (x, low, high) => (y) { y = Clip (x, low, high) }")
FLIP = function("Flip <order> (x) => (y) { y = Transpose <perm: ints = @order> (x) }")
THREE = function("Three (x) => (y, x, y) { y = Neg (x) }")
SOFTMAX = function("Soft (x) => (y) { y = Softmax (x) }", opset=11)
CHOOSE = function("""Choose <yes> (flag, x) => (y) {
  y = If (flag) <then_branch: graph = @yes,
                 else_branch = no () => (t) <float two = {2}> { t = Mul (x, two) }>
}""")


def choose(flag):
    body = f"""flag = Constant <value = bool {{{flag}}}> ()
      t = Neg (x)
      y = my.Choose <yes = g () => (u) {{ u = my.Scale (x) }}> (flag, t)"""
    return model(body, CHOOSE, SCALE)


ONE = "one = Constant <value_float = 1.0> ()"
GOOD = {
    "default": (model("t = my.Scale (x) y = Add (t, x)", SCALE), 3 * X),
    "nested": (model("y = my.Twice <factor = 5.0> (x)", TWICE, SCALE), 10 * X),
    "inner_default": (model("y = my.Twice (x)", TWICE, SCALE), 4 * X),
    "attribute": (model("y = my.Flip <order = [0, 1]> (x)", FLIP), X),
    "no_attribute": (model("y = my.Flip (x)", FLIP), X.T),
    "short_inputs": (model(f"{ONE} y = my.Bound (x, one)", BOUND), X.clip(1)),
    "gap": (model(f'{ONE} y = my.Bound (x, "", one)', BOUND), X.clip(max=1)),
    "outputs": (model("a, b, c = my.Three (x) y = Max (b, c)", THREE), abs(X)),
    "few_outputs": (model("a, y = my.Three (x)", THREE), X),
    "passed_branch": (choose(1), 2 * X),
    "own_branch": (choose(0), -2 * X),
    "overload": (
        model(
            "y = my.F:b (x)",
            function("F (x) => (y) { y = Neg (x) }", overload="a"),
            function("F (x) => (y) { y = Abs (x) }", overload="b"),
        ),
        abs(X),
    ),
    "like_opset": (
        model("y = my.F (x)", function("F (x) => (y) { y = Neg (x) }", opset=15)),
        -X,
    ),
    "only_opset": (model("y = my.Scale (x)", SCALE, imports='"my": 1'), 2 * X),
    "unused": (model("y = Neg (x)", function("F (x) => (y) { y = Odd (x) }")), -X),
    "deep": (chain(64, 1), -X),
}
BAD = {
    "recursive": (
        model(
            "y = my.F (x)",
            function("F (x) => (y) { y = my.G (x) }"),
            function("G (x) => (y) { y = my.F (x) }"),
        ),
        "node '0/0/0' (my.F): a function must not call itself",
    ),
    "too_deep": (chain(65, 1), "nested calls: 65 is over the limit of 64"),
    "too_large": (chain(60, 2), "with functions inlined: "),
    "long_names": (chain(16, 2).replace("t1", "t" * 9000), "bytes with functions"),
    "arity": (model("y = my.Scale (x, x)", SCALE), "has 2 inputs and 1 outputs"),
    "twice": (model("y = my.Scale (x)", SCALE, SCALE), "defined twice"),
    "missing": (model("y = my.Other (x)", SCALE), "not supported: my.Other"),
    "other_opset": (model("y = my.Soft (x)", SOFTMAX), "function's opset 11"),
    "captures": (
        model("y = my.F (x)", function("F (a) => (y) { y = Add (a, x) }")),
        "node '0/0' (Add): 'x in call 1' is not defined",
    ),
    "endless_default": (
        model(
            "y = my.F (x)",
            function("""F <b: graph = g () => (z) {
              z = If (x) <then_branch: graph = @b> }>
              (x) => (y) { y = If (x) <then_branch: graph = @b> }"""),
        ),
        "nested graphs: 17",
    ),
}


@pytest.fixture(scope="module")
def client(start_module_server, tmp_path_factory):
    repository = tmp_path_factory.mktemp("functions")
    for name, (text, _) in (GOOD | BAD).items():
        (repository / f"{name}.onnxtxt").write_text(text)
    return Client(start_module_server(f"--model-repository={repository}"))


@pytest.mark.parametrize("name", GOOD)
def test_a_call(client, name):
    assert_close(client.call(name, {"x": X})["y"], GOOD[name][1])


@pytest.mark.parametrize("name", BAD)
def test_a_fault(client, name):
    state, reason = client.index()[name]
    assert state == "UNAVAILABLE"
    assert BAD[name][1] in reason


def test_a_large_tensor_as_an_argument(start_server, tmp_path):
    """The reader leaves such elements in the file until it needs them."""
    pick = function("""Pick <table> (x) => (y) {
      t = Constant <value: tensor = @table> ()
      i = Cast <to = 7> (x)
      y = Gather (t, i)
    }""")
    proto = onnx.parser.parse_model(model("y = my.Pick <table = float {0}> (x)", pick))
    table = np.arange(5000, dtype=np.float32)
    proto.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(table))
    onnx.save(proto, tmp_path / "pick.onnx")
    client = Client(start_server(f"--model-repository={tmp_path}"))
    assert_close(client.call("pick", {"x": X})["y"], table[X.astype(int)])
