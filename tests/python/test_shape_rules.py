"""Shapes that take a path of their own give ONNX Runtime's results. The floats are whole, so that sums are exact."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest

import models
from product import QUENCH, call
from quench.oracle import literal_session
from quench.session import Array
from random_graphs.guarded import run_guarded


def whole(*shape: int, seed: int = 0) -> Array:
    return np.asarray(np.round(3 * models.noise(*shape, seed=seed)))


def declared(name: str, value: Array) -> str:
    return f"{'float' if value.dtype == np.float32 else value.dtype}{list(value.shape)} {name}"


def check(folder: Path, seed: int, body: str, feed: dict[str, Array], *options: str, **constants: Array) -> None:
    text = f"g ({', '.join(map(declared, feed, feed.values()))}) => (y) {{ {body} }}"
    path = models.from_text(folder / "net.onnx", text, **constants)
    call(QUENCH, "compile", path, "-o", folder, "--shared", "--target", ["host", "x86-64-avx2"][seed % 2], *options)
    (expected,) = literal_session(onnx.load(path)).run(None, feed)
    for threads, at_end in (1, True), (3, False):
        (actual,) = run_guarded(folder / "libnet.so", list(feed.values()), {}, threads, at_end, 0)
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("seed", range(8))
def test_groups_that_are_padded_to_whole_vectors(seed: int, tmp_path: Path) -> None:
    rng, values = random.Random(seed), np.random.default_rng(seed)
    groups, inputs, outputs, taps = (
        rng.randint(2, 4),
        rng.randint(1, 20),
        rng.choice([3, 7, 12, 19, 34]),
        rng.choice([1, 3]),
    )
    channels, window = groups * outputs, f"<group = {groups}, pads = {[taps // 2] * 4}>"
    x, w = whole(2, groups * inputs, 6, 5), whole(channels, inputs, taps, taps, seed=1)
    if seed < 4:
        body, feed = f"a = Conv{window}(x, w, b) y = Add(a, r)", {"x": x, "r": whole(2, channels, 6, 5)}
        check(tmp_path, seed, body, feed, "--knob=pad_groups=1", w=w, b=whole(channels))
    else:
        constants = {
            "w": w.astype(np.int8),
            "s": np.array(1, np.float32),
            "z": np.array(100, np.uint8),
            "ws": values.uniform(0.1, 0.3, channels).astype(np.float32),
            "wz": values.integers(-3, 3, channels, np.int8) if seed < 6 else np.zeros(channels, np.int8),
            "b": values.integers(-99, 99, channels, np.int32),
        }
        body = f"y = QLinearConv{window}(x, s, z, w, ws, wz, s, z, b)"
        check(tmp_path, seed, body, {"x": (x + 100).astype(np.uint8)}, "--knob=pad_groups=1", **constants)


@pytest.mark.parametrize("seed", range(12))
def test_wide_pools_that_go_axis_by_axis(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    taps = [rng.randint(3, 9) for _ in range(rng.choice([2, 2, 3]))]
    pads, strides = [rng.randrange(count // 2 + 1) for count in 2 * taps], [rng.randint(1, 2) for _ in taps]
    operator = rng.choice(["MaxPool", "AveragePool"])
    body = f"y = {operator}<kernel_shape = {taps}, pads = {pads}, strides = {strides}, ceil_mode = {seed // 2 % 2}>(x)"
    check(tmp_path, seed, body, {"x": whole(1, 3, *(count + rng.randint(0, 30) for count in taps))})


@pytest.mark.parametrize("seed", range(8))
def test_reductions_down_long_columns(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    body = [
        "y = ReduceSum(x, axis)",
        "y = ArgMax<axis = 1>(x)",
        "y = CumSum<reverse = 1>(x, one)",
        # The row of differences lies across the layout.
        "t = Transpose<perm = [0, 2, 1]>(x) m = ReduceMax(t, last) d = Sub(t, m) s = ReduceSum(d, last) "
        "e = Add(d, s) y = Transpose<perm = [0, 2, 1]>(e)",
    ][seed // 2]
    axes = {"axis": np.array([1]), "one": np.array(1), "last": np.array([2])}
    check(tmp_path, seed, body, {"x": whole(1, rng.randint(40, 99), rng.randint(70, 300))}, **axes)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((1, 70), (70, 50)),
        ((3, 2, 1, 33), (3, 2, 33, 41)),
        ((3, 1, 20), (1, 20, 9)),
        ((2, 9, 37), (37, 1)),
        ((50,), (50,)),
    ],
)
def test_products_of_a_single_row_or_column(a: tuple[int, ...], b: tuple[int, ...], tmp_path: Path) -> None:
    check(tmp_path, len(a), "y = MatMul(a, b)", {"a": whole(*a), "b": whole(*b, seed=1)})


@pytest.mark.parametrize("seed", range(2))
def test_a_single_row_of_bytes_times_an_input(seed: int, tmp_path: Path) -> None:
    rng = np.random.default_rng(seed)
    feed = {
        "a": rng.integers(256, size=(3, 1, 70), dtype=np.uint8),
        "b": rng.integers(256, size=(3, 70, 90), dtype=np.uint8),
    }
    zeros = {"az": np.array(7, np.uint8), "bz": np.array(201, np.uint8)}
    check(tmp_path, seed, "y = MatMulInteger(a, b, az, bz)", feed, **zeros)


@pytest.mark.parametrize("seed", range(10))
def test_transposed_convolutions_phase_by_phase(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    axes, groups, outputs = range(rng.randint(1, 2)), rng.choice([1, 1, 1, 2]), rng.choice([16, 21])
    taps, strides, dilations = ([rng.randint(*ends) for _ in axes] for ends in ((2, 5), (2, 3), (1, 2)))
    pads = [rng.randint(0, 2) for _ in 2 * list(axes)]
    window = f"group = {groups}, strides = {strides}, dilations = {dilations}, pads = {pads}"
    x, w = whole(2, 4, *(rng.randint(3, 19) for _ in axes)), whole(4, outputs, *taps, seed=1)
    check(tmp_path, seed, f"y = ConvTranspose<{window}>(x, w, b)", {"x": x}, w=w, b=whole(groups * outputs))


@pytest.mark.parametrize("seed", range(2))
def test_large_operands_that_are_prefetched(seed: int, tmp_path: Path) -> None:
    body = "a = MatMul(x, w) b = Add(a, r) top = ReduceMax(b) y = Sub(b, top)"
    check(tmp_path, seed, body, {"x": whole(701, 70), "r": whole(701, 96)}, w=whole(70, 96))
