"""Each of tensorctl's commands but load."""

import json
import re
import shlex

import numpy as np
import pytest
import skimage.data
from harness import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal


def test_the_result_is_printed_for_reading(cli):
    flags = ["--begin=1,2", "--end=0,1", "--value=50"]
    assert cli.text("pad", "[[1,2,3],[4,5,6]]", *flags).splitlines() == [
        "float32[3, 6]",
        "[[50, 50, 50, 50, 50, 50],",
        " [50, 50,  1,  2,  3, 50],",
        " [50, 50,  4,  5,  6, 50]]",
    ]


STEPS = {
    "pad [1,2,3] --begin=2 --end=-1 --mode=reflect": [3, 2, 1, 2],
    "pad [[1],[2]] --axes -1 --end 1 --value -3": [[1, -3], [2, -3]],
    "pad [7] --dtype=uint8 --quantization=0.5,128 --end=1": [7, 128],
    "reduce [[1,2],[3,4]] --kind=sum --axes=0 --keep-dims": [[4, 6]],
    "reduce [5,1,5] --kind=arg-max --axes=0 --select-last-index": 2,
    "transpose [1,2,3,4,5,6] --shape=2,3": [[1, 4], [2, 5], [3, 6]],
    "transpose -2.5": -2.5,
    "pool [[[1,2,3,4,5]]] --kind=max --window=2 --strides=2 --ceil-mode": [[[2, 4, 5]]],
    "pool [[[3],[4]]] --kind=lp --layout=channels-last": [[[5]]],
    "run [[1,2],[3,4]] transpose reduce kind=max axes=1": [3, 4],
    """run [1,2] '{"pad": {"end": [1]}}' reduce kind=mean""": 1,
}


@pytest.mark.parametrize("command", STEPS)
def test_steps(cli, command):
    assert cli.json(*shlex.split(command), "--json") == STEPS[command]


@pytest.mark.parametrize("value", [-np.inf, np.inf, np.nan])
def test_a_steps_file_as_python_writes_it(cli, value):
    steps = json.dumps([{"pad": {"end": [1], "value": {"real": value}}}], indent=2)
    (cli.folder / "steps.json").write_text(f"// One more element.\n{steps}\n")
    assert_array_equal(cli.array("run", "[1, 2]", "steps.json"), [1, 2, value])


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_photograph_is_letterboxed_transposed_and_pooled(cli, dtype):
    # NASA's portrait of Eileen Collins, in the public domain, cut to 16:9.
    photo = skimage.data.astronaut()[:288].astype(dtype)
    np.save(cli.folder / "photo.npy", photo)
    steps = """pad axes=1 begin=112 end=112 value=114  transpose perm=0,3,1,2
               pool kind=average window=2,2 strides=2,2"""
    got = cli.array("run", "photo.npy", "--shape=1,288,512,3", *steps.split())

    boxed = np.pad(photo, [(112, 112), (0, 0), (0, 0)], constant_values=114)
    want = boxed.transpose(2, 0, 1).reshape(1, 3, 256, 2, 256, 2).mean(axis=(3, 5))
    if dtype == "uint8":
        want = np.floor(want + 0.5)
    assert_array_equal(got, want.astype(dtype), strict=True)


def test_explain_needs_no_elements(cli):
    text = cli.text("explain", "float32[8,128,384]", "reduce", "kind=mean", "axes=1")
    first, last = text.splitlines()
    assert re.fullmatch(r"input +float32\[8, 128, 384\]", first)
    assert re.fullmatch(r"(onednn|simd):.* float32\[8, 384\]", last)


def test_health(cli):
    assert cli.text("health") == "SERVING\n"


def test_the_servers_refusal_is_passed_on(cli):
    line = cli.error("run", "[[[1]]]", "transpose", "reduce", "kind=sum", "axes=4")
    assert "steps[1].reduce.axes: 4 is out of range for rank 3" in line


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("flip [1]", "unknown command or flag 'flip'"),
        ("transpose", "transpose needs INPUT"),
        ("transpose [1] [2]", "unexpected argument '[2]'"),
        ("transpose [1] --axes=0", "transpose has no flag '--axes=0'"),
        ("health --timeout=5", "'5' is not a duration"),
    ],
)
def test_wrong_usage_exits_with_2(cli, command, cause):
    assert cause in cli.error(*command.split(), status=2)


def test_every_command_has_examples(cli):
    commands = re.findall(r"^  ([a-z]+)  ", cli.text("--help"), re.MULTILINE)
    assert len(commands) == 10
    for command in commands:
        assert f"tensorctl {command}" in cli.text(command, "-h").split("Examples:")[1]


def test_models_lists_them_and_says_why_one_failed(models):
    header, broken, good = models.text("models").splitlines()
    assert header.split() == ["NAME", "VERSION", "STATE", "REASON"]
    assert broken.split()[:3] == ["broken", "1", "UNAVAILABLE"] and "Det" in broken
    assert good.split() == ["totals", "3", "READY"]


def test_models_shows_inputs_and_outputs(models):
    text = re.sub(" +", " ", models.text("models", "totals"))
    assert "input x float32[-1, -1]\ninput counts int64[-1]\n" in text
    assert "output sums float32[-1]\noutput total int64[]\n" in text


def test_infer_takes_inputs_by_position_or_name(models):
    text = models.text("infer", "totals", "[[1,2],[3,4]]", "[5,6]")
    assert text == "sums: float32[2]\n[3, 7]\ntotal: int64[]\n11\n"
    text = models.text("infer", "totals:3", "counts=[5,6]", "x=[[1,2]]", "--json")
    assert text == "[3]\n11\n"


def test_infer_reads_and_writes_files(models):
    x = np.random.default_rng(0).random((300, 500), np.float32)
    np.save(models.folder / "x.npy", x)
    models.run("infer", "totals", "x.npy", "[4]", "-o", "sums=s.npy", "-o", "total=t")
    assert_allclose(np.load(models.folder / "s.npy"), x.sum(axis=1), rtol=2e-5)
    assert np.load(models.folder / "t") == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nothing [1]", "nothing"),
        ("totals:9 [[1]] [1]", "9"),
        ("totals y=[1]", "which takes x, counts"),
        ("totals [[1]]", "counts"),
        ("totals [[1]] [1.5]", "input counts: item [0] is 1.5"),
        ("totals [[1]] [1] -o y.npy", "one of sums, total"),
    ],
)
def test_infer_names_the_mistake(models, arguments, cause):
    assert cause in models.error("infer", *arguments.split())


def test_an_output_path_may_hold_an_equals_sign(cli, start_server):
    cli = cli.at(start_server(f"--model-repository={EXAMPLES}").address)
    cli.run("infer", "segmentation", "[[[[1]],[[2]]]]", "-o", "rate=1.npy")
    assert np.load(cli.folder / "rate=1.npy").item() == 1


def test_a_kind_needs_no_hyphen(cli):
    assert cli.json("reduce", "[1,3,2]", "--kind=argmax", "--json") == 1
