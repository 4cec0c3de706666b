"""Winograd gives ONNX Runtime's exact results for groups, and for windows that are first made plain."""

import random
from pathlib import Path

import numpy as np
import pytest

import models
from exactness import check, check_model, steps_of


def check_layer(
    folder: Path, seed: int, channels: tuple[int, int], taps: list[int], *options: str, **window: int | list[int]
) -> None:
    """With a residual, and for half the seeds with free sides. `channels` are those of a group."""
    values, groups = np.random.default_rng(seed), int(np.asarray(window["group"]))
    inputs, outputs = (groups * count for count in channels)
    spans = (np.array(taps) - 1) * window.get("dilations", 1) + 1
    padding = np.reshape(window["pads"], (2, -1)).sum(0)
    sides = np.maximum(spans - padding, 1) + values.integers(14, size=len(taps))
    results = (sides + padding - spans) // window.get("strides", 1) + 1
    feed = {
        "x": values.integers(256, size=(2, inputs, *sides), dtype=np.uint8),
        "z": values.integers(256, size=1, dtype=np.uint8),
        "r": values.integers(999, size=(2, outputs, *results), dtype=np.int32),
    }
    dims = {f"side{i}": int(size) for i, size in enumerate([*sides, *results])}
    is_free = seed % 4 >= 2
    before, after = map(",".join, np.array(list(dims if is_free else dims.values()), str).reshape(2, -1))
    text = f"""g (uint8[2,{inputs},{before}] x, uint8[1] z, int32[2,{outputs},{after}] r)
        => (y) {{ a = ConvInteger<{", ".join(f"{key} = {value}" for key, value in window.items())}>(x, w, z, wz)
                  y = Add(a, r) }}"""
    weights = values.integers(256, size=(outputs, channels[0], *taps), dtype=np.uint8)
    path = models.from_text(folder / "net.onnx", text, w=weights, wz=np.array(77 if seed % 5 == 0 else 128, np.uint8))
    ranges = [f"--dim={name}=1..99:{size}" for name, size in dims.items() if is_free]
    options = ("--knob=winograd=1", *ranges, *options)
    check_model(path, seed, feed, dims if is_free else {}, *options)
    assert "winograd" in [step.get("algorithm") for step in steps_of(folder, *options)]


@pytest.mark.parametrize("seed", range(8))
def test_groups(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    channels = rng.choice([1, 3, 4, 8, 21]), rng.choice([2, 4, 8, 12, 16, 24, 48])
    knobs = [f"--knob={name}={rng.randint(1, 4)}" for name in ("groups", "vectors") if rng.random() < 0.5]
    pads = [rng.randint(1, 2) for _ in range(4)]
    check_layer(tmp_path, seed, channels, [3, 3], *knobs, group=rng.randint(2, 7), pads=pads)


@pytest.mark.parametrize("seed", range(8))
def test_dilated_windows(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    dilations = rng.sample(range(1, 6), 2)
    pads = [rng.choice([each, each, each + 1, 0]) for each in 2 * dilations]
    channels, groups = (rng.choice([3, 8, 19]), 16), rng.randint(1, 2)
    check_layer(tmp_path, seed, channels, [3, 3], "--knob=plain_window=1", group=groups, pads=pads, dilations=dilations)


@pytest.mark.parametrize("seed", range(12))
def test_large_windows(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    taps, strides = map(
        list, zip(*rng.sample([(1, 1), (3, 1), (4, 1), (5, 1), (7, 1), (5, 2), (7, 2), (11, 4)], 2), strict=True)
    )
    pads = [rng.randint(0, count // 2) for count in 2 * taps]
    channels, groups = (rng.choice([3, 8, 19]), 16), rng.randint(1, 2)
    check_layer(tmp_path, seed, channels, taps, "--knob=plain_window=1", group=groups, pads=pads, strides=strides)


@pytest.mark.parametrize("seed", range(6))
def test_volumes(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    taps, strides, dilations = [rng.randint(2, 4), 3, 3], [rng.randint(1, 3), 1, 1], rng.choices([1, 1, 2], k=3)
    window = {"strides": strides, "dilations": dilations, "pads": [rng.randint(0, 1) for _ in range(6)]}
    check_layer(tmp_path, seed, (rng.choice([3, 8, 19]), 16), taps, "--knob=plain_window=1", group=1, **window)


@pytest.mark.parametrize("seed", range(8))
def test_windows_along_one_axis(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    taps, dilation = rng.choice([3, 3, 4, 5, 7, 11]), rng.choice([1, 1, 2, 5])
    window = {"dilations": [dilation], "pads": [rng.choice([0, dilation, taps // 2 * dilation]) for _ in range(2)]}
    channels, groups = (rng.choice([3, 8, 19]), 16), rng.randint(1, 2)
    knobs = ["--knob=plain_window=1"] if taps > 4 or dilation > 1 else []
    check_layer(tmp_path, seed, channels, [taps], *knobs, group=groups, **window)


@pytest.mark.parametrize("seed", range(2))
def test_transformed_weights_at_the_ends_of_16_bits(seed: int, tmp_path: Path) -> None:
    signs = [np.ones(4), (-1) ** np.arange(4)]
    patterns = [sign * np.outer(down, across) for sign in (1, -1) for down in signs for across in signs]
    w = np.where(np.array(patterns)[:, None].repeat(6, 1) > 0, 255, 0).astype(np.uint8)
    x = np.random.default_rng(seed).choice(np.array([0, 255], np.uint8), (1, 6, 20, 20))
    zeros = {"z": np.array(0, np.uint8), "wz": np.array(128, np.uint8)}
    check(tmp_path, seed, "y = ConvInteger(x, w, z, wz)", {"x": x}, "--knob=winograd=1", w=w, **zeros)
