"""Models as their users call them: through the stock tritonclient."""

import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from harness.server import CHANNEL_OPTIONS


def to_input(name, array):
    if array.dtype == ml_dtypes.bfloat16:
        tensor = triton.InferInput(name, array.shape, "BF16")
        array = array.astype(np.float32)  # As tritonclient takes and gives it.
    else:
        tensor = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    tensor.set_data_from_numpy(array)
    return tensor


class Client(triton.InferenceServerClient):
    def __init__(self, server, **options):
        super().__init__(server.address, channel_args=CHANNEL_OPTIONS, **options)

    def call(self, model, arrays, outputs=None, **options):
        """The outputs by name."""
        inputs = [to_input(name, np.asarray(array)) for name, array in arrays.items()]
        wanted = outputs and [triton.InferRequestedOutput(name) for name in outputs]
        result = self.infer(model, inputs, outputs=wanted, **options)
        return {
            output.name: result.as_numpy(output.name)
            for output in result.get_response().outputs
        }

    def index(self):
        """The state and reason of each model, by name."""
        rows = self.get_model_repository_index().models
        return {row.name: (row.state, row.reason) for row in rows}


def strings(*elements):
    """A BYTES tensor."""
    return np.array([e.encode() if isinstance(e, str) else e for e in elements], object)


def refusal(call, *args, **options):
    """The status of a call that must fail, as "CODE: message"."""
    with pytest.raises(InferenceServerException) as caught:
        call(*args, **options)
    code = caught.value.status().removeprefix("StatusCode.")
    return f"{code}: {caught.value.message()}"


def publish(folder, graph, opset=18):
    """Writes the text of an ONNX graph as the model file of `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / ".draft"
    draft.write_text(f'<ir_version: 9, opset_import: ["": {opset}]>\n{graph}\n')
    return draft.rename(folder / "model.onnxtxt")


def adder(amount):
    """A graph whose answer tells which file it came from."""
    return f"""add (float[n] x) => (float[n] y) {{
      amount = Constant <value = float {{{amount}}}> ()
      y = Add (x, amount)
    }}"""


def amount_of(client, model, **options):
    """What a served `adder` adds."""
    return client.call(model, {"x": np.zeros(1, np.float32)}, **options)["y"].item()


def assert_close(got, want, atol=0, rtol=0):
    if want.dtype == ml_dtypes.bfloat16:
        want = want.astype(np.float32)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind != "f" and atol == 0:
        np.testing.assert_array_equal(got, want)
    else:
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, atol)
