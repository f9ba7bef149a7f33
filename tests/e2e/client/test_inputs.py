"""What tensorctl reads and writes."""

import io

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

CODES = ["b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz():
    file = io.BytesIO()
    np.savez(file, CUBE)
    return file.getvalue()


def with_shape(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


@pytest.mark.parametrize("code", CODES)
def test_every_type_in_either_byte_order_and_memory_order(cli, code):
    bits = np.random.default_rng(0).bytes(24 * int(code[1]))
    x = CUBE % 5 == 0 if code == "b1" else np.frombuffer(bits, code).reshape(2, 3, 4)
    swapped = x.byteswap().view(x.dtype.newbyteorder())
    for saved in [x, swapped, np.asfortranarray(x), np.asfortranarray(swapped)]:
        written, _ = cli.run("transpose", "-", "-o", "-", stdin=npy(saved))
        assert written == npy(np.ascontiguousarray(x.T))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_format_version(cli, version):
    (cli.folder / "größe 1.npy").write_bytes(npy(CUBE, version))
    cli.run("transpose", "größe 1.npy", "--perm=1,0,2", "-o", "y.npy")
    assert_array_equal(np.load(cli.folder / "y.npy"), CUBE.swapaxes(0, 1), strict=True)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (1,) * 12, (700, 2000)])
def test_scalars_empty_arrays_and_large_ones(cli, shape):
    x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    assert_array_equal(cli.array("transpose", "-", stdin=npy(x)), x.T, strict=True)


def test_bfloat16_must_be_named(cli):
    x = CUBE.astype(ml_dtypes.bfloat16)
    assert "bfloat16" in cli.error("transpose", "-", stdin=npy(x))
    y = cli.array("transpose", "-", "--dtype=bfloat16", stdin=npy(x))
    assert_array_equal(y.view(ml_dtypes.bfloat16), x.T)


def test_json_from_an_argument_a_file_or_a_pipe(cli):
    (cli.folder / "x.json").write_bytes(b"\xef\xbb\xbf[[1, 2],\r\n [3, 4.5]]\r\n")
    want = [[1, 3], [2, 4.5]]
    assert cli.json("transpose", "[[1,2],[3,4.5]]", "--json") == want
    assert cli.json("transpose", "x.json", "--json") == want
    assert cli.json("transpose", "-", "--json", stdin=b"[[1,2],[3,4.5]]") == want
    cli.run("transpose", "x.json", "-o", "y.json")
    assert cli.json("transpose", "y.json", "--json") == [[1, 2], [3, 4.5]]


def test_json_keeps_what_doubles_cannot(cli):
    large = [2**63 - 1, -(2**53) - 1]
    assert cli.json("transpose", str(large), "--dtype=int64", "--json") == large
    odd = cli.json("transpose", "[NaN, -Infinity]", "--json")
    assert_array_equal(odd, [np.nan, -np.inf])


BAD_FILES = {
    "empty": b"",
    "truncated in its .npy header": npy(CUBE)[:40],
    "takes 96 bytes, but 95 follow": npy(CUBE)[:-1],
    "not just one array": npy(CUBE) * 2,
    "takes 4000000000000 bytes": with_shape((10**6, 10**6)),
    "version 4": b"\x93NUMPY\x04\x00" + npy(CUBE)[8:],
    ".npz archive": npz(),
    "Python objects": npy(np.array([{}, []], object)),
    "strings": npy(np.array(["a"])),
    "complex numbers": npy(np.array([1j])),
    "structured arrays": npy(np.zeros(2, "f4,i4")),
    "neither .npy nor JSON": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "UTF-8": "[1, 2]".encode("utf-16"),
    "not JSON": b"1,2\n3,4\n",
    "item [1] is a list of 1": b"[[1, 2], [3]]",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(cli, cause):
    (cli.folder / "bad.npy").write_bytes(BAD_FILES[cause])
    line = cli.error("transpose", "bad.npy", "-o", "y.npy")
    assert line.startswith("tensorctl: bad.npy: ") and cause in line
    assert not (cli.folder / "y.npy").exists()


def test_paths_that_cannot_be_used(cli):
    assert "gone.npy: No such file" in cli.error("transpose", "gone.npy")
    assert "Is a directory" in cli.error("transpose", ".")
    assert "a/y.npy: No such file" in cli.error("transpose", "[1]", "-o", "a/y.npy")
    assert "No space left" in cli.error("transpose", "[1]", "-o", "/dev/full")
