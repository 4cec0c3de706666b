"""Layers that run a few images, or one head, at a time give what they give on the whole batch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

import models
import quench
from product import QUENCH, call
from quench.oracle import literal_session
from quench.session import Array
from random_graphs.guarded import run_guarded


def report_of(model: Path, *options: str) -> dict[str, Any]:
    return json.loads(call(QUENCH, "bench", model, "--json", "--seconds=0.001", *options).splitlines()[-1])


def check(model: Path, options: list[str], loops: int, *inputs: Array) -> None:
    assert sum(step["kernel"].startswith("repeat") for step in report_of(model, *options)["steps"]) == loops
    call(QUENCH, "compile", model, "-o", model.parent, "--shared", "--target=host", *options)
    exact = literal_session(onnx.load(model))
    for x in inputs:
        dims = {} if any(option == f"--dim=N={len(x)}" for option in options) else {"N": len(x)}
        actual = run_guarded(model.parent / "libmodel.so", [x], dims, threads=1 + len(x) % 2, at_end=True)
        for y, expected in zip(actual, exact.run(None, {"x": x}), strict=True):
            np.testing.assert_array_equal(y, expected, strict=True)


def images(count: int) -> Array:
    return np.asarray(np.round(2 * models.noise(count, 3, 6, 5, seed=count)))


@pytest.mark.parametrize(("batch", "counts"), [("0..50:2", [0, 1, 4, 5, 13]), ("12", [12]), ("11", [11])])
def test_tensors_cross_loops_in_both_directions(batch: str, counts: list[int], tmp_path: Path) -> None:
    # The maximum needs all images, so it parts two loops; `a` and `x` are read in both, and `b` is an output too.
    text = """g (float[N,3,6,5] x) => (float[N,8,6,5] y, float[N,5,6,5] b) {
        a = Conv<pads = [1,1,1,1]>(x, w)
        b = MaxPool<kernel_shape = [3,3], pads = [1,1,1,1]>(a)
        top = ReduceMax<keepdims = 0>(b)
        c = Sub(a, top)
        d = Conv(c, v)
        e = Add(d, b)
        y = Concat<axis = 1>(e, x)
    }"""
    weights = {"w": np.round(models.noise(5, 3, 3, 3)), "v": np.round(models.noise(5, 5, 1, 1))}
    model = models.from_text(tmp_path / "model.onnx", text, **weights)
    check(model, [f"--dim=N={batch}", "--l2-cache=16"], 2, *map(images, counts))


@pytest.mark.parametrize(
    "mixing", ["Slice(a, last, before_first, zero, last)", "Softmax<axis = 0>(huge)", "Gather(a, order)"]
)
def test_a_layer_that_mixes_images_waits_for_all(mixing: str, tmp_path: Path) -> None:
    text = f"""g (float[N,3,6,5] x) => (float[N,3,6,5] y)
            <int64[1] last = {{-1}}, int64[1] before_first = {{-99}}, int64[1] zero = {{0}}, float big = {{1e6}},
             int64[4] order = {{2, 0, 3, 1}}> {{
        a = Conv(x, w)
        huge = Mul(a, big)
        b = {mixing}
        c = Round(b)
        y = Conv(c, w)
    }}"""
    model = models.from_text(tmp_path / "model.onnx", text, w=np.round(3 * models.noise(3, 3, 1, 1)))
    check(model, ["--dim=N=4", "--l2-cache=1"], 2, images(4))


def test_a_free_length_decides_how_many_rows_go_together(tmp_path: Path) -> None:
    text = "g (float[N,L,5] x) => (float[N,L,5] y) { a = MatMul(x, w) b = Abs(a) y = MatMul(b, w) }"
    model = models.from_text(tmp_path / "model.onnx", text, w=np.round(2 * models.noise(5, 5)))
    call(QUENCH, "compile", model, "-o", tmp_path, "--shared", "--target=host", "--l2-cache=2", "--dim=L=0..99:20")
    exact = literal_session(onnx.load(model))
    for batch, length in (1, 1), (23, 1), (7, 4), (5, 9), (3, 99), (4, 0):
        x = np.round(2 * models.noise(batch, length, 5))
        (y,) = run_guarded(tmp_path / "libmodel.so", [x], {"N": batch, "L": length}, threads=1, at_end=True)
        np.testing.assert_array_equal(y, exact.run(None, {"x": x})[0], strict=True)
    assert b"repeat from" in (tmp_path / "libmodel.so").read_bytes()


@pytest.mark.parametrize(
    ("dims", "sizes"),
    [
        (["N=2", "L=20"], [(2, 20)]),
        (["N=1..9:1", "L=0..99:20"], [(1, 20), (3, 1), (2, 0), (5, 37)]),
        (["L=20"], [(4, 20)]),
    ],
)
def test_attention_runs_one_head_at_a_time(dims: list[str], sizes: list[tuple[int, int]], tmp_path: Path) -> None:
    text = """g (float[N,L,24] x, float[N,1,1,L] mask) => (float[N,L,24] y)
            <int64[4] split = {0, 0, 6, 4}, int64[3] joined = {0, 0, 24}> {
        a = MatMul(x, w)
        heads = Reshape(a, split)
        q = Transpose<perm = [0, 2, 1, 3]>(heads)
        k = Transpose<perm = [0, 2, 3, 1]>(heads)
        scores = MatMul(q, k)
        masked = Add(scores, mask)
        weights = Softmax(masked)
        mixed = MatMul(weights, q)
        back = Transpose<perm = [0, 2, 1, 3]>(mixed)
        b = Reshape(back, joined)
        y = MatMul(b, w)
    }"""
    model = models.from_text(tmp_path / "model.onnx", text, w=models.noise(24, 24) / 5)
    options = ["--l2-cache=1", *(f"--dim={dim}" for dim in dims)]
    kernels = [step["kernel"].replace("?", "") for step in report_of(model, *options)["steps"]]
    assert "float matmul 4->20 1x20 float32" in kernels
    call(QUENCH, "compile", model, "-o", tmp_path, "--shared", "--target=host", *options)
    exact = literal_session(onnx.load(model))
    for batch, length in sizes:
        feed = {"x": models.noise(batch, length, 24), "mask": models.noise(batch, 1, 1, length, seed=1)}
        free = {name: size for name, size in (("N", batch), ("L", length)) if f"{name}={size}" not in dims}
        (y,) = run_guarded(tmp_path / "libmodel.so", list(feed.values()), free, threads=1 + batch % 2, at_end=True)
        expected = exact.run(None, feed)[0] if length else feed["x"]
        np.testing.assert_allclose(y, expected, rtol=0, atol=1e-4, strict=True)


def test_a_split_batch_needs_less_workspace(tmp_path: Path) -> None:
    model = models.classifier(tmp_path / "model.onnx", "qoperator")
    feed = {"image": models.noise(64, 3, models.SIDE, models.SIDE)}
    sizes, results = [], []
    for cache in "--l2-cache=64", "--l2-cache=1000000":
        options = ["--dim=batch=64", cache]
        results.append(quench.compile(model, options=["--target=host", *options]).run(None, feed)[0])
        sizes.append(report_of(model, *options)["workspace_bytes"])
    np.testing.assert_array_equal(*results)
    assert 4 * sizes[0] < sizes[1]
