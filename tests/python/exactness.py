"""Holds a library to ONNX Runtime's exact results, bit for bit, and to the ends of its buffers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import models
from product import QUENCH, call
from quench.oracle import exact_session
from quench.session import Array
from random_graphs.guarded import run_guarded


def whole(*shape: int, seed: int = 0) -> Array:
    """Floats whose sums are exact in any order."""
    return np.asarray(np.round(3 * models.noise(*shape, seed=seed)))


def check_model(path: Path, seed: int, feed: dict[str, Array], dims: Mapping[str, int], *options: str) -> None:
    """The seed picks the target."""
    target = ["host", "x86-64-avx2"][seed % 2]
    call(QUENCH, "compile", path, "-o", path.parent, "--shared", "--target", target, *options)
    (expected,) = exact_session(onnx.load(path)).run(None, feed)
    for threads, at_end in (1, True), (3, False):
        (actual,) = run_guarded(path.parent / "libnet.so", list(feed.values()), dims, threads, at_end, 0)
        np.testing.assert_array_equal(actual, expected, strict=True)


def check(folder: Path, seed: int, body: str, feed: dict[str, Array], *options: str, **constants: Array) -> None:
    """Of a graph of fixed shapes whose `body` computes y."""
    types = {"float32": "float", "float64": "double"}
    inputs = [f"{types.get(x.dtype.name, x.dtype)}{list(x.shape)} {name}" for name, x in feed.items()]
    path = models.from_text(folder / "net.onnx", f"g ({', '.join(inputs)}) => (y) {{ {body} }}", **constants)
    check_model(path, seed, feed, {}, *options)


def steps_of(folder: Path, *options: str) -> list[dict[str, Any]]:
    """Those of the model that `check` wrote, on the host."""
    report = json.loads(call(QUENCH, "explain", folder / "net.onnx", *options, "--json", "--seconds", "0.01"))
    return list(report["runs"][0]["steps"])
