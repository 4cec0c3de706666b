"""Winograd gives ONNX Runtime's exact results for groups, and for windows that are first brought to a plain 3x3."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import models
from exactness import check_model
from product import QUENCH, call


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
    report = json.loads(call(QUENCH, "explain", path, *options, "--json", "--seconds=0"))
    assert "winograd" in [step.get("algorithm") for step in report["runs"][0]["steps"]]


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
    check_layer(tmp_path, seed, channels, [3, 3], "--knob=as_3x3=1", group=groups, pads=pads, dilations=dilations)


@pytest.mark.parametrize("seed", range(8))
def test_large_windows(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    taps, strides = map(list, zip(*rng.sample([(3, 1), (5, 1), (7, 1), (5, 2), (6, 2), (11, 4)], 2), strict=True))
    pads = [rng.randint(0, count // 2) for count in 2 * taps]
    channels, groups = (rng.choice([3, 8, 19]), 16), rng.randint(1, 2)
    check_layer(tmp_path, seed, channels, taps, "--knob=as_3x3=1", group=groups, pads=pads, strides=strides)


@pytest.mark.parametrize("seed", range(6))
def test_volumes(seed: int, tmp_path: Path) -> None:
    rng = random.Random(seed)
    taps, strides, dilations = [rng.randint(2, 4), 3, 3], [rng.randint(1, 3), 1, 1], rng.choices([1, 1, 2], k=3)
    window = {"strides": strides, "dilations": dilations, "pads": [rng.randint(0, 1) for _ in range(6)]}
    check_layer(tmp_path, seed, (rng.choice([3, 8, 19]), 16), taps, "--knob=as_3x3=1", group=1, **window)
