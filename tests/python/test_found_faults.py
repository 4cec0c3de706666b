"""The smallest model of each kind that has gone wrong."""

import math
from pathlib import Path

import numpy as np
import onnx
import pytest

import models
import quench
from product import QUENCH, call
from quench.oracle import literal_session
from quench.session import Array, RunError
from random_graphs.guarded import run_guarded


def check(folder: Path, text: str, options: str, *inputs: Array) -> None:
    """Of a model with one input, x."""
    path = models.from_text(folder / "model.onnx", text)
    compiled = quench.compile(path, options=["--target=host", *options.split()])
    exact = literal_session(onnx.load(path))
    for x in inputs:
        for actual, expected in zip(compiled.run(None, {"x": x}), exact.run(None, {"x": x}), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def whole_numbers(*shape: int) -> Array:
    return np.asarray(np.round(4 * models.noise(*shape)))


@pytest.mark.parametrize("schedule", ["hand", "plain"])
def test_a_sum_over_a_broadcast_axis_counts_every_element(schedule: str, tmp_path: Path) -> None:
    text = """g (float[N,1] x) => (float[N,1] few, float[N,1] many)
              <int64[2] three = {1, 3}, int64[2] forty = {1, 40}, int64[1] last = {-1}> {
        a = Expand(x, three)
        b = Expand(x, forty)
        few = ReduceSum(a, last)
        many = ReduceSum(b, last)
    }"""
    check(tmp_path, text, f"--schedule={schedule}", whole_numbers(1, 1), whole_numbers(21, 1))


def test_a_long_chain_of_crops_keeps_a_free_length(tmp_path: Path) -> None:
    crops = "\n".join(f"t{i + 1} = Slice(t{i}, one, minus_one)" for i in range(140))
    text = f"""g (float[N] x) => (float[?] t140) <int64[1] one = {{1}}, int64[1] minus_one = {{-1}}> {{
        t0 = Neg(x)
        {crops}
    }}"""
    check(tmp_path, text, "", *(whole_numbers(length) for length in (1, 280, 281, 400)))


def test_an_extent_of_at_most_one_can_still_be_zero(tmp_path: Path) -> None:
    text = "g (float[N,3,4] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }"
    check(tmp_path, text, "--dim=N=0..1:1", whole_numbers(0, 3, 4), whole_numbers(1, 3, 4))


def test_padded_channels_count_toward_the_limit_on_elements(tmp_path: Path) -> None:
    text = "g (float[N,1] x) => (float[N,1] y) <float[1,1] w = {2}> { y = MatMul(x, w) }"
    with pytest.raises(quench.CompileError, match="channels padded"):
        quench.compile(models.from_text(tmp_path / "model.onnx", text), dims={"N": 600_000_000})


def test_a_quotient_of_extents_that_passes_32_bits_is_not_cut_short(tmp_path: Path) -> None:
    text = """g (float[N] x) => (int64[1] y) <int64 factor = {1000003}, int64 seven = {7}> {
        n = Shape(x)
        product = Mul(n, factor)
        y = Div(product, seven)
    }"""
    check(tmp_path, text, "", whole_numbers(5), whole_numbers(15_000))
    with pytest.raises(quench.RunError, match="dimension"):
        check(tmp_path, text, "", whole_numbers(16_000))


def test_nan_is_neither_at_most_nor_at_least_a_number(tmp_path: Path) -> None:
    text = """g (float[40] x) => (bool[40] below, bool[40] above) <float one = {1}> {
        below = LessOrEqual(x, one)
        above = GreaterOrEqual(x, one)
    }"""
    check(tmp_path, text, "", np.resize(np.array([0, 1, np.nan, 2], np.float32), 40))


@pytest.mark.parametrize("options", ["", "--knob=width=2"])
def test_weights_that_are_an_input_are_transposed_and_padded_at_once(options: str, tmp_path: Path) -> None:
    text = """g (float[33,7,5,7] x) => (float[33,33,1,1] y) {
        y = Conv(x, x)
    }"""
    check(tmp_path, text, options, whole_numbers(33, 7, 5, 7))


def test_a_padded_strided_window_reads_nothing_past_its_input(tmp_path: Path) -> None:
    text = """g (uint8[1,C,H,64] x, uint8[1,C,H,64] w) => (uint8[1,C,?,22] y) <float s = {0.7}, uint8 z = {3}> {
        a = com.microsoft.QLinearMul(x, s, z, w, s, z, s, z)
        y = com.microsoft.QLinearAveragePool
            <kernel_shape = [4, 2], pads = [2, 1, 2, 1], strides = [3, 3], ceil_mode = 1>(a, s, z, s, z)
    }"""
    path = models.from_text(tmp_path / "net.onnx", text)
    call(QUENCH, "compile", path, "-o", tmp_path, "--shared", "--target=host")
    for height in 2, 5, 8:
        x = np.abs(whole_numbers(1, 1, height, 64)).astype(np.uint8)
        (actual,) = run_guarded(tmp_path / "libnet.so", [x, x], {"C": 1, "H": height}, threads=1, at_end=True)
        np.testing.assert_array_equal(actual, literal_session(onnx.load(path)).run(None, {"x": x, "w": x})[0])


@pytest.mark.parametrize("copies", [2, 3])
def test_repeating_each_of_80_computed_bytes_compiles(copies: int, tmp_path: Path) -> None:
    text = f"""g (uint8[80,1] x) => (uint8[80,{copies}] y) <int64[2] shape = {{1, {copies}}}, uint8 sign = {{128}}> {{
        repeated = Expand(x, shape)
        y = BitwiseXor(repeated, sign)
    }}"""
    check(tmp_path, text, "", np.arange(80, dtype=np.uint8).reshape(80, 1))


def test_a_sum_tuned_for_many_elements_takes_a_few(tmp_path: Path) -> None:
    text = """g (int64[1,12,H,H,W] x) => (int64[1,12,1,1,1] y)
              <int64[10] pads = {0,0,1,1,1, 0,0,0,0,0}, int64[3] axes = {2,3,4}> {
        padded = Pad(x, pads)
        y = ReduceSum(padded, axes)
    }"""
    inputs = (whole_numbers(1, 12, height, height, 1).astype(np.int64) for height in (1, 2, 7))
    check(tmp_path, text, "--no-fuse", *inputs)


def test_a_sum_over_a_transposed_tensor_may_be_empty(tmp_path: Path) -> None:
    text = """g (float[2,N,3] x) => (float[1] y) <int64[1] flat = {-1}> {
        t = Transpose(x)
        r = Reshape(t, flat)
        y = ReduceSum(r)
    }"""
    check(tmp_path, text, "--dim=N=0..1", whole_numbers(2, 0, 3), whole_numbers(2, 1, 3))


@pytest.mark.parametrize("least", [0, 1])
def test_a_branch_needs_its_shapes_only_if_it_is_taken(least: int, tmp_path: Path) -> None:
    text = """g (float[1,1,N] x, bool c) => (float[1,1,N] y)
              <float[1,1,3] w = {1, 2, 3}, int64[3] pairs = {1, -1, 2}, int64[6] pads = {0, 0, 1, 0, 0, 1},
               int64[1] last = {-1}, int64[1] five = {5}> {
        y = If(c) <then_branch = t () => (float[1,1,N] a) {
            v = Conv(x, w)
            p = Pad(v, pads)
            s = CumSum(p, last)
            r = Reshape(x, pairs)
            m = ReduceSum(r)
            e = Gather <axis = 2> (x, five)
            a = Sum(s, m, e)
        }, else_branch = e () => (float[1,1,N] b) { b = Neg(x) }>
    }"""
    path = models.from_text(tmp_path / "model.onnx", text)
    compiled = quench.compile(path, options=["--target=host", f"--dim=N={least}..99"])
    exact = literal_session(onnx.load(path))
    for length in (least, 2, 5, 6, 7, 40):
        for taken in (False, True):
            feed = {"x": whole_numbers(1, 1, length), "c": np.array(taken)}
            if taken and length not in (6, 40):
                with pytest.raises(RunError, match="bad dimension"):
                    compiled.run(None, feed)
            else:
                np.testing.assert_array_equal(compiled.run(None, feed)[0], exact.run(None, feed)[0], strict=True)


def test_interleaving_bytes_in_vectors_of_an_odd_width_compiles(tmp_path: Path) -> None:
    text = """g (int8[N,2,H,5] x) => (int32[N,1,H,5] y) <int8[1,2,1,1] w = {3, 4}> { y = ConvInteger(x, w) }"""
    options = "--target=x86-64-amx", "--dim=H=3..21:21", "--knob=vector=26"
    call(QUENCH, "compile", models.from_text(tmp_path / "net.onnx", text), "-o", tmp_path, *options)
    assert (tmp_path / "libnet.a").exists()


def test_erf_keeps_its_last_bit_near_one_where_gelu_cancels_it(tmp_path: Path) -> None:
    path = models.from_text(tmp_path / "model.onnx", "g (float[N] x) => (float[N] y) { y = Erf(x) }")
    x = np.linspace(-6, -2, 4000, dtype=np.float32)
    (y,) = quench.compile(path, options=["--target=host"]).run(None, {"x": x})
    np.testing.assert_allclose(y, [math.erf(value) for value in x], rtol=0, atol=2**-24)
