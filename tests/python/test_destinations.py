"""Layers are computed where they are needed, even if that leaves no room for their padded channels."""

import random
from pathlib import Path

import numpy as np
import pytest

from exactness import check, steps_of, whole


def kernels_of(folder: Path) -> list[str]:
    return [step["kernel"].split()[0] for step in steps_of(folder)]


@pytest.mark.parametrize("seed", range(12))
def test_odd_columns_go_straight_into_a_concatenation(seed: int, tmp_path: Path) -> None:
    rng, values = random.Random(seed), np.random.default_rng(seed)
    columns = {name: rng.choice([rng.randint(2, 40), rng.randint(41, 220)]) for name in "uv"}
    rows, options = rng.randint(2, 40), [[], [], ["--schedule=plain"]][seed // 2 % 3]
    if seed < 6:
        x, layer = whole(rows, 64), "MatMul(x, {})"
        constants = {name: whole(64, count) for name, count in columns.items()}
    else:
        x, layer = values.integers(256, size=(rows, 64), dtype=np.uint8), "QLinearMatMul(x, s, z, {}, t, zero, s, z)"
        constants = {name: values.integers(-99, 99, (64, count), np.int8) for name, count in columns.items()}
        constants |= {"s": np.array(1, np.float32), "t": np.array(0.001, np.float32)}
        constants |= {"z": np.array(128, np.uint8), "zero": np.array(0, np.int8)}
    # The later part is computed first, so that a store past the earlier one would show.
    body = f"b = {layer.format('v')} a = {layer.format('u')} y = Concat<axis = 1>(a, b)"
    check(tmp_path, seed, body, {"x": x}, *options, **constants)
    assert "map" not in kernels_of(tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_a_convolution_goes_straight_behind_a_transpose_and_a_reshape(seed: int, tmp_path: Path) -> None:
    rng, values = random.Random(seed), np.random.default_rng(seed)
    channels, kind = rng.choice([19, 35, 45, 70]), seed // 2
    groups, options = channels if kind == 1 else 1, [[], [], ["--knob=winograd=1"], ["--schedule=auto"]][kind]
    body = f"""t = Transpose<perm = [0, 3, 1, 2]>(x) a = ConvInteger<group = {groups}, pads = [1, 1, 1, 1]>(t, w)
        b = Transpose<perm = [0, 2, 3, 1]>(a) y = Reshape(b, rows)"""
    x = values.integers(256, size=(1, 9, 10, channels), dtype=np.uint8)
    w = values.integers(-99, 99, (channels, channels // groups, 3, 3), np.int8)
    check(tmp_path, seed, body, {"x": x}, *options, w=w, rows=np.array([-1, channels]))
    assert kernels_of(tmp_path)[-1] != "map"


@pytest.mark.parametrize("seed", range(4))
def test_the_padded_channels_of_an_input_are_not_read(seed: int, tmp_path: Path) -> None:
    columns = [3, 21][seed // 2]
    feed = {"x": whole(5, 8), "b": whole(columns)}
    check(tmp_path, seed, "a = MatMul(x, w) y = Add(a, b)", feed, w=whole(8, columns))
