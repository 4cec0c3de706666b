"""Tensors change their layout, or are read where they lie, with no change to a result."""

import random
from pathlib import Path

import numpy as np
import pytest

import models
from exactness import check, check_model, steps_of, whole

# Each reads `a`, which a convolution has left with its channels last, and perhaps `x`, which lies in planes.
ACROSS_LAYOUTS = [
    "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(a)",
    "y = ReduceSum(a, down)",
    "y = Gather<axis = 3>(a, columns)",
    "y = Resize(a, , twice)",
    "m = ReduceMax(a, across) d = Sub(a, m) s = ReduceSum(d, across) y = Add(d, s)",
    "p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(a) q = Sub(p, x) y = Conv(q, w)",
    "q = ReduceMax(a, across) y = Concat<axis = 3>(a, q)",
    "r = Reshape(a, groups) m = ReduceMax(r, down) d = Sub(r, m) s = ReduceMin(d, down) e = Add(d, s) "
    "shape = Shape(x) y = Reshape(e, shape)",
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("body", ACROSS_LAYOUTS)
def test_maps_between_planes_and_channels_last(body: str, seed: int, tmp_path: Path) -> None:
    rng = random.Random(f"{body}{seed}")
    channels, height, width = 2 * rng.randint(4, 20), rng.randint(9, 40), rng.randint(9, 40)
    constants = {
        "w": whole(channels, channels, 1, 1),
        "down": np.array([2]),
        "across": np.array([3]),
        "columns": np.array([rng.randrange(9) for _ in range(width)]),
        "twice": np.array([1, 1, 2, 2], np.float32),
        "groups": np.array([0, 2, -1]),
    }
    images, sides = (2, f"{height},{width}") if seed < 2 else ("N", "H,W")
    text = f"g (float[{images},{channels},{sides}] x) => (y) {{ a = Conv(x, w) {body} }}"
    dims = {} if seed < 2 else {"N": 2, "H": height, "W": width}
    path = models.from_text(tmp_path / "net.onnx", text, **constants)
    check_model(path, seed, {"x": whole(2, channels, height, width, seed=1)}, dims)


# Each takes many samples from each plane of `x`.
SAMPLERS = [
    "y = GridSample<align_corners = 1>(x, grid)",
    "q = QuantizeLinear(x, one, zero) "
    "y = com.microsoft.QLinearAveragePool<kernel_shape = [4, 4], strides = [3, 3]>(q, one, zero, one, zero)",
    "q = QuantizeLinear(x, one, zero) "
    "y = com.microsoft.QLinearAveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(q, one, zero, one, zero)",
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("body", SAMPLERS)
def test_planes_that_are_sampled_across_their_channels(body: str, seed: int, tmp_path: Path) -> None:
    rng = np.random.default_rng(seed)
    images, channels = (9, 8) if seed == 0 else (2, int(rng.integers(8, 40)))
    # Samples fall on halves of a pixel, some outside, so that every product is exact.
    grid = (rng.integers(-20, 21, (images, 13, 15, 2)) / 16).astype(np.float32)
    shape = f"{images},{channels},17,9" if seed < 2 else f"{images},{channels},H,W"
    text = f"g (float[{shape}] x) => (y) {{ {body} }}"
    path = models.from_text(tmp_path / "net.onnx", text, grid=grid, one=np.float32(1), zero=np.uint8(128))
    check_model(path, seed, {"x": whole(images, channels, 17, 9)}, {} if seed < 2 else {"H": 17, "W": 9})


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("sides", [(1, 257), (1, 258), (257, 3), (258, 3), (40, 37)])
def test_global_pools_at_the_limits_of_16_bits(sides: tuple[int, int], channels_last: int, tmp_path: Path) -> None:
    x = np.random.default_rng(0).integers(256, size=(1, 19, *sides), dtype=np.uint8)
    x[:, ::2] = 255
    body = f"y = com.microsoft.QLinearGlobalAveragePool<channels_last = {channels_last}>(x, one, zero, one, zero)"
    feed = {"x": np.ascontiguousarray(np.moveaxis(x, 1, 3)) if channels_last else x}
    check(tmp_path, sides[0], body, feed, one=np.array(1, np.float32), zero=np.array(0, np.uint8))


def test_a_layer_is_computed_once_before_padding_that_wraps(tmp_path: Path) -> None:
    body = 'a = Conv(x, w) p = Pad<mode = "wrap">(a, pads) y = Conv(p, w)'
    pads = np.array([0, 0, 1, 1, 0, 0, 1, 1])
    check(tmp_path, 0, body, {"x": whole(1, 64, 48, 48)}, w=whole(64, 64, 1, 1), pads=pads)
    assert sum(step["multiply_adds"] for step in steps_of(tmp_path)) == 64 * 64 * (48 * 48 + 50 * 50)


@pytest.mark.parametrize("seed", range(8))
def test_fed_weights_that_are_read_in_place(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    heads, rows, depth = rng.randint(1, 4), rng.randint(2, 20), rng.randint(1, 70)
    # Only a tensor in the workspace may be read past its last column.
    columns, source = (16 * rng.randint(1, 7), "Identity") if seed < 4 else (rng.randint(2, 99), "Abs")
    body = f"u = {source}(v) t = Transpose<perm = [1, 0, 2]>(u) y = MatMul(p, t)"
    check(tmp_path, seed, body, {"p": whole(heads, rows, depth), "v": whole(depth, heads, columns, seed=1)})
    assert steps_of(tmp_path)[-1]["knobs"]["pack"] == 0


@pytest.mark.parametrize("seed", range(6))
def test_fed_weights_whose_rows_end_within_a_vector(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    heads, rows, depth = rng.randint(1, 4), rng.randint(2, 16), rng.randint(1, 70)
    columns, dtype = 2 * rng.randint(64, 150) + 1, [np.float32, np.float64][seed // 4]
    feed = {"p": whole(heads, rows, depth), "v": whole(heads, depth, columns, seed=1), "b": whole(columns, seed=2)}
    check(tmp_path, seed, "m = MatMul(p, v) y = Add(m, b)", {name: x.astype(dtype) for name, x in feed.items()})
    assert len(steps_of(tmp_path)) == 1


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("typical", [1, 4])
def test_attention_over_a_free_past(rows: int, typical: int, tmp_path: Path) -> None:
    text = """g (float[3,S,32] q, float[P,3,32] k) => (y) {
        t = Transpose<perm = [1, 2, 0]>(k) s = MatMul(q, t) v = Transpose<perm = [1, 0, 2]>(k) y = MatMul(s, v) }"""
    feed = {"q": whole(3, rows, 32), "k": whole(37, 3, 32, seed=1)}
    path = models.from_text(tmp_path / "net.onnx", text)
    check_model(path, typical, feed, {"S": rows, "P": 37}, f"--dim=S=1..64:{typical}")
