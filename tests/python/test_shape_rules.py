"""Shapes that take a path of their own give ONNX Runtime's results. The floats are whole, so that sums are exact."""

import random
from pathlib import Path

import numpy as np
import pytest

import models
from exactness import check, check_model, steps_of, whole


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


@pytest.mark.parametrize("seed", range(2))
def test_groups_are_padded_under_free_sides_of_any_range(seed: int, tmp_path: Path) -> None:
    text = "g (float[1,36,H,W] x) => (y) { y = Conv<group = 2>(x, w) }"
    path = models.from_text(tmp_path / "net.onnx", text, w=whole(38, 18, 3, 3))
    check_model(path, seed, {"x": whole(1, 36, 9, 7)}, {"H": 9, "W": 7})


def random_bytes(seed: int, *shape: int, dtype: type = np.uint8) -> np.ndarray:
    return np.random.default_rng(seed).integers(256, size=shape).astype(dtype)


@pytest.mark.parametrize("seed", range(16))
def test_few_channels_that_take_several_pixels_to_a_vector(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    axes, inputs, outputs = range(rng.randint(1, 3)), rng.choice([1, 3, 8, 20]), rng.choice([1, 2, 3, 4, 5, 8])
    taps = [rng.randint(1, 3) for _ in axes[1:]] + [rng.choice([3, 5, 9])]
    strides, pads = [rng.choice([1, 1, 2]) for _ in axes], [rng.randint(0, 2) for _ in 2 * list(axes)]
    x = random_bytes(seed, 2, inputs, *(count + rng.randint(0, 4) for count in taps[:-1]), rng.randint(9, 60))
    constants = {
        "w": random_bytes(seed + 1, outputs, inputs, *taps, dtype=np.int8),
        "s": np.array(1, np.float32),
        "z": np.array(100, np.uint8),
        "ws": np.linspace(0.0005, 0.002, outputs, dtype=np.float32),
        "wz": np.zeros(outputs, np.int8),
        "b": np.arange(outputs, dtype=np.int32) * 999,
    }
    body = f"y = QLinearConv<strides = {strides}, pads = {pads}>(x, s, z, w, ws, wz, s, z, b)"
    if seed % 4 < 2:
        check(tmp_path, seed, body, {"x": x}, **constants)
    else:
        text = f"g (uint8[{', '.join(map(str, x.shape[:-1]))}, W] x) => (y) {{ {body} }}"
        check_model(models.from_text(tmp_path / "net.onnx", text, **constants), seed, {"x": x}, {"W": x.shape[-1]})


@pytest.mark.parametrize("seed", range(16))
def test_taps_that_see_only_padding(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    axes, groups = range(rng.randint(1, 3)), rng.choice([1, 1, 2, 18])
    taps, strides, dilations = ([rng.randint(1, most) for _ in axes] for most in (4, 2, 9))
    spans = [(count - 1) * dilation for count, dilation in zip(taps, dilations, strict=True)]
    before = [rng.randint(0, span) for span in spans]
    pads = before + [span - pad for span, pad in zip(spans, before, strict=True)]
    window = f"<group = {groups}, strides = {strides}, dilations = {dilations}, pads = {pads}>"
    x_shape, w_shape = (1, 18, *(rng.randint(1, 6) for _ in axes)), (18, 18 // groups, *taps)
    if seed % 4 == 0:
        check(tmp_path, seed // 4, f"y = Conv{window}(x, w)", {"x": whole(*x_shape)}, w=whole(*w_shape))
    else:
        feed = {"x": random_bytes(seed, *x_shape), "z": np.array([rng.randint(1, 255)], np.uint8)}
        constants = {"w": random_bytes(seed + 1, *w_shape), "wz": np.array(rng.choice([128, 77]), np.uint8)}
        check(tmp_path, seed, f"y = ConvInteger{window}(x, w, z, wz)", feed, **constants)


@pytest.mark.parametrize(("groups", "winograd"), [(1, 0), (1, 1), (32, 0)])
def test_volumes_that_are_convolved_slice_by_slice(groups: int, winograd: int, tmp_path: Path) -> None:
    body = f"y = ConvInteger<group = {groups}, pads = [0, 1, 1, 0, 1, 1]>(x, w, z)"
    w, z = random_bytes(1, 32, 32 // groups, 1, 3, 3, dtype=np.int8), np.array(9, np.uint8)
    check(tmp_path, 0, body, {"x": random_bytes(0, 2, 32, 3, 9, 11)}, f"--knob=winograd={winograd}", w=w, z=z)


@pytest.mark.parametrize("seed", range(6))
def test_pointwise_floats_that_stay_in_planes(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    groups, inputs, outputs = rng.choice([1, 3]), rng.randint(1, 20), rng.randint(1, 20)
    images, sides = rng.randint(1, 2), rng.choice([(77,), (9, 13), (1, 64), (3, 5, 7)])
    feed = {"x": whole(images, groups * inputs, *sides), "r": whole(images, groups * outputs, *sides, seed=1)}
    w, b = whole(groups * outputs, inputs, *(1 for _ in sides)), whole(groups * outputs)
    check(tmp_path, seed, f"a = Conv<group = {groups}>(x, w, b) c = Add(a, r) y = Relu(c)", feed, w=w, b=b)


@pytest.mark.parametrize("seed", range(12))
def test_transpositions_in_squares(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    shape = [rng.choice([rng.randint(5, 150), 256, 2048 if axis == seed // 2 % 2 else 64]) for axis in range(2)]
    x = random_bytes(seed, 2, *shape, dtype=[np.uint8, np.float32, np.int16][seed // 4])
    check(tmp_path, seed, "y = Transpose<perm = [0, 2, 1]>(x)", {"x": x})


@pytest.mark.parametrize("seed", range(4))
def test_tables_that_are_read_four_bytes_at_a_time(seed: int, tmp_path: Path) -> None:
    dtype = [np.uint8, np.int8][seed // 2]
    body = "a = com.microsoft.QLinearSigmoid(x, s, z, t, z) b = com.microsoft.QLinearMul(x, s, z, a, t, z, s, z) "
    constants = {"s": np.array(0.04, np.float32), "t": np.array(0.005, np.float32), "z": np.array(30, dtype)}
    x = random_bytes(seed, 131, 130 + seed, dtype=dtype)
    check(tmp_path, seed, body + "y = Concat<axis = 1>(x, b)", {"x": x}, "--knob=words=1", **constants)


@pytest.mark.parametrize("length", [8, 16, 32, 64])
@pytest.mark.parametrize(("terms", "dtype"), [("t = Mul(p, q)", np.int8), ("d = Sub(p, q) t = Abs(d)", np.uint8)])
def test_sums_of_bytes_that_fill_one_vector(length: int, terms: str, dtype: type, tmp_path: Path) -> None:
    body = f"p = Cast<to = 6>(a) q = Cast<to = 6>(b) {terms} y = ReduceSum(t, last)"
    feed = {"a": random_bytes(0, 20, length), "b": random_bytes(1, 20, length, dtype=dtype)}
    check(tmp_path, 0, body, feed, last=np.array([1]))


@pytest.mark.parametrize("seed", range(10))
def test_long_products_of_two_inputs(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    batch, rows, columns = rng.choice([(), (3,)]), rng.randint(2, 20), rng.choice([3, 70, 256, 301])
    depth = rng.choice([128, 256, 257, 512, 1000])
    b = random_bytes(seed + 1, *batch, depth, columns)
    b[..., 0], b[..., 1] = 0, 255  # the ends of a sum in 16 bits
    feed = {
        "a": random_bytes(seed, *batch, rows, depth),
        "b": np.ascontiguousarray(b.swapaxes(-1, -2)) if seed % 3 == 0 else b,
    }
    zeros = {
        "za": np.array(rng.randint(1, 255), np.uint8),
        "zb": random_bytes(seed, *[columns] * (seed % 4 == 1 and not batch)),
    }
    order = [*range(len(batch)), len(batch) + 1, len(batch)]
    move = f"Transpose<perm = {order}>" if seed % 3 == 0 else "Identity"
    check(tmp_path, seed, f"w = {move}(b) y = MatMulInteger(a, w, za, zb)", feed, **zeros)


def test_constant_weights_are_not_summed_for_a_computed_zero_point(tmp_path: Path) -> None:
    body = "q, s, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, z, wz)"
    check(tmp_path, 0, body, {"x": whole(5, 300)}, w=random_bytes(0, 300, 40), wz=np.array(128, np.uint8))
    assert not [step["kernel"] for step in steps_of(tmp_path) if " sum " in step["kernel"]]


@pytest.mark.parametrize("columns", [3, 5])
def test_a_table_after_a_product_that_stores_part_of_a_vector(columns: int, tmp_path: Path) -> None:
    values = np.random.default_rng(columns)
    body = "a = QLinearMatMul(x, s, z, w, ws, wz, s, z) b = com.microsoft.QLinearSigmoid(a, s, z, ws, z) "
    body += "y = com.microsoft.QLinearMul(a, s, z, b, ws, z, s, z)"
    constants = {
        "w": values.integers(-128, 128, (1, 1, 8, columns), np.int8),
        "s": np.array(0.125, np.float32),
        "z": np.array(100, np.int8),
        "ws": np.array(0.005, np.float32),
        "wz": np.array(0, np.int8),
    }
    check(tmp_path, 1, body, {"x": values.integers(-128, 128, (18, 16, 1, 8), np.int8)}, **constants)


@pytest.mark.parametrize("width", [7, 15])
def test_a_strided_pool_reads_nothing_past_its_last_plane(width: int, tmp_path: Path) -> None:
    body = "y = MaxPool<kernel_shape = [3, 2, 3], pads = [0, 0, 2, 2, 0, 0], strides = [1, 3, 2]>(x)"
    check(tmp_path, 1, body, {"x": random_bytes(width, 3, 15, 4, 2, width)})


def test_a_padded_layer_with_one_step_outside_its_chains(tmp_path: Path) -> None:
    values = np.random.default_rng(0)
    feed = {"x": values.integers(256, size=(2, 12, 9, 15), dtype=np.uint8)}
    body = "y = ConvInteger<pads = [0, 1, 0, 1], strides = [2, 2]>(x, w)"
    check(tmp_path, 1, body, feed, "--knob=winograd=0", w=values.integers(-20, 20, (16, 12, 1, 3), np.int8))


@pytest.mark.parametrize("depth", [257, 512, 773])
def test_computed_weights_at_their_extreme_are_summed_in_runs(depth: int, tmp_path: Path) -> None:
    values = np.random.default_rng(depth)
    w = values.integers(256, size=(depth, 40), dtype=np.uint8)  # ONNX Runtime's sums of fed int8 would saturate
    w[:, :2] = 0, 255
    feed = {"x": values.integers(256, size=(3, depth), dtype=np.uint8), "w": w}
    check(tmp_path, depth, "y = MatMulInteger(x, w, z, wz)", feed, z=np.array(77, np.uint8), wz=np.array(128, np.uint8))


@pytest.mark.parametrize("seed", range(6))
def test_dilated_transposed_convolutions(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    strides, dilations = [1, 1 + seed % 2], [rng.randint(2, 3), rng.randint(1, 3)]
    pads, groups = [rng.randint(0, 5) for _ in range(4)], rng.choice([1, 1, 2])
    body = f"y = ConvTranspose<strides = {strides}, dilations = {dilations}, pads = {pads}, group = {groups}>(x, w)"
    check(tmp_path, seed, body, {"x": whole(2, 4, 9, 11)}, w=whole(4, 17, 3, 3, seed=1))


@pytest.mark.parametrize("seed", range(6))
def test_the_best_one_of_integers_is_the_first_among_equals(seed: int, tmp_path: Path) -> None:
    x = whole(5, 40, 19, seed=seed).astype([np.int8, np.int32, np.int64][seed // 2])
    body = f"best, places = TopK<axis = {seed % 3}, largest = {seed % 2}>(x, k) wide = Cast<to = 7>(best) "
    check(tmp_path, seed, body + "y = Concat<axis = 0>(places, wide)", {"x": x}, k=np.array([1]))


@pytest.mark.parametrize("seed", range(4))
def test_running_sums_of_int32_wrap(seed: int, tmp_path: Path) -> None:
    x = np.random.default_rng(seed).integers(-(2**31), 2**31, (3, 9, 21), np.int32)
    body = f"y = CumSum<exclusive = {seed % 2}, reverse = {seed // 2}>(x, axis)"
    check(tmp_path, seed, body, {"x": x}, axis=np.array(seed % 3))


def test_every_float16_as_a_condition(tmp_path: Path) -> None:
    check(tmp_path, 0, "y = Cast<to = 9>(x)", {"x": np.arange(2**16, dtype=np.uint16).view(np.float16)})
