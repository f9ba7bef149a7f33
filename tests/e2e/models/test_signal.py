"""Fourier transforms and their windows, against NumPy."""

import itertools

import numpy as np
import pytest
from harness.inference import Client, assert_close, publish, refusal

FLAGS = list(itertools.product([0, 1], repeat=2))
GRAPHS = {
    f"dft_{inverse}{onesided}": f"""
    g (double[] x, int64 n, int64 axis) => (double[] y) {{
      y = DFT <inverse = {inverse}, onesided = {onesided}> (x, n, axis)
    }}"""
    for inverse, onesided in FLAGS
} | {
    "stft": """g (float[] x, int64 step, int64 n) => (float[] y) {
      window = HannWindow (n)
      y = STFT (x, step, window)
    }""",
    "windows": """g (int64 n) => (double[] hann, double[] blackman) {
      hann = HannWindow <periodic = 0, output_datatype = 11> (n)
      blackman = BlackmanWindow <periodic = 0, output_datatype = 11> (n)
    }""",
}


@pytest.fixture(scope="module")
def client(start_module_server, tmp_path_factory):
    repository = tmp_path_factory.mktemp("signal")
    for name, graph in GRAPHS.items():
        publish(repository / name, graph, opset=20)
    return Client(start_module_server(f"--model-repository={repository}"))


def parts(z):
    return np.stack([z.real, z.imag] if np.iscomplexobj(z) else [z], -1)


@pytest.mark.parametrize(("inverse", "onesided"), FLAGS)
def test_dft_crops_or_pads_any_axis(client, inverse, onesided):
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]]
    real, imag = np.random.default_rng(1).normal(size=(2, 3, 10, 7))
    signals = [real] if onesided and not inverse else [real, real + 1j * imag]
    for x, n, axis in itertools.product(signals, [1, 2, 7, 12, 25], range(3)):
        feeds = {"x": parts(x), "n": n, "axis": axis}
        got = client.call(f"dft_{inverse}{onesided}", feeds)["y"]
        assert_close(got, parts(transform[inverse][onesided](x, n, axis)), 1e-12)


@pytest.mark.parametrize(
    ("samples", "n", "step"), [(16000, 400, 160), (999, 31, 40), (64, 64, 2**62)]
)
def test_stft(client, samples, n, step):
    x = np.random.default_rng(2).uniform(-1, 1, (2, samples)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x, n, 1)[:, ::step]
    want = parts(np.fft.rfft(frames * np.hanning(n + 1)[:n])).astype(np.float32)
    got = client.call("stft", {"x": parts(x), "step": step, "n": n})["y"]
    assert_close(got, want, 5e-6)


@pytest.mark.parametrize("n", [1, 2, 9, 20000])
def test_symmetric_windows(client, n):
    got = client.call("windows", {"n": n})
    assert_close(got["hann"], np.hanning(n), 1e-14)
    assert_close(got["blackman"], np.blackman(n), 1e-14)


def test_bad_amounts_are_named(client):
    def stft(step, n):
        x = np.ones((1, 8, 1), np.float32)
        return refusal(client.call, "stft", {"x": x, "step": step, "n": n})

    def dft(n, axis):
        feeds = {"x": np.ones((8, 1)), "n": n, "axis": axis}
        return refusal(client.call, "dft_11", feeds)

    assert "frame_step: 0 is below 1" in stft(0, 4)
    assert "its 8 samples do not fill a frame of 9" in stft(1, 9)
    assert "size: -1 must be from 1 to 65536" in stft(1, -1)
    assert "dft_length: 65537 must be from 1 to 65536" in dft(65537, 0)
    assert "axis: -1 is that of the real and imaginary parts" in dft(8, -1)
