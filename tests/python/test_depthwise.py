"""Depthwise layers interleave rows, which strides, dilations and padding all move."""

import random
from pathlib import Path

import numpy as np
import pytest

import models
from exactness import check_model


@pytest.mark.parametrize("seed", range(16))
def test_random_windows_are_exact_and_stay_in_their_buffers(seed: int, tmp_path: Path) -> None:
    rng, values = random.Random(seed), np.random.default_rng(seed)
    channels, axes = rng.choice([3, 16, 40, 64]), range(rng.randint(1, 2))
    taps, strides, dilations = ([rng.randint(1, most) for _ in axes] for most in (9, 3, 4))
    pads = [rng.randint(0, 4) for _ in 2 * list(axes)]
    sides = [(count - 1) * dilation + rng.randint(1, 20) for count, dilation in zip(taps, dilations, strict=True)]
    dims = {"H": sides[0]} if rng.random() < 0.5 else {}
    shape = ",".join(map(str, [2, channels, "H" if dims else sides[0], *sides[1:]]))
    text = f"""g (uint8[{shape}] x) => (y) <uint8 z = {{9}}> {{
        y = ConvInteger <group = {channels}, strides = {strides}, dilations = {dilations}, pads = {pads}> (x, w, z)
    }}"""
    path = models.from_text(tmp_path / "net.onnx", text, w=values.integers(-128, 128, (channels, 1, *taps), np.int8))
    check_model(path, seed, {"x": values.integers(0, 256, (2, channels, *sides), np.uint8)}, dims)
