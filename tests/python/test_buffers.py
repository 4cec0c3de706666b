"""What the random graphs leave out: the routines written in C, and values that are no numbers, between guard pages."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

import models
from product import QUENCH, call
from quench.oracle import exact_session, literal_session
from quench.session import Array
from random_graphs.guarded import run_guarded


def guarded_runs(model: Path, inputs: Sequence[Array], dims: Mapping[str, int]) -> Iterator[list[Array]]:
    call(QUENCH, "compile", model, "-o", model.parent, "--name=net", "--shared", "--target=host")
    for threads, at_end, gap in (1, True, 0), (3, False, 0), (1, False, 1):
        yield run_guarded(model.with_name("libnet.so"), inputs, dims, threads, at_end, gap)


def test_routines_stay_inside_buffers_of_any_alignment(tmp_path: Path) -> None:
    text = """g (float[3,37] x, float[1,37,4] boxes, float[2,4] regions, int64[2] images)
        => (float[3,37] sums, float[3,5] best, int64[3,5] places, float[3,37] added, int64 kept, float[2,1,2,2] bins)
        <int64 one = {1}, int64[1] five = {5}, int64[3] batched = {1, 3, 37}, int64[4] image = {1, 1, 3, 37},
         int64[3,1] rows = {2, 0, 2}, float[1] overlap = {0.1}> {
        sums = CumSum(x, one)
        best, places = TopK(x, five)
        added = ScatterND<reduction = "add">(x, rows, x)
        scores = Reshape(x, batched)
        chosen = NonMaxSuppression(boxes, scores, five, overlap)
        kept = ReduceSum<keepdims = 0>(chosen)
        pixels = Reshape(x, image)
        bins = RoiAlign<output_height = 2, output_width = 2>(pixels, regions, images)
    }"""
    model = models.from_text(tmp_path / "model.onnx", text)
    feeds = {
        "x": models.noise(3, 37),
        "boxes": models.noise(1, 37, 4, seed=1),
        "regions": np.array([[-3, -3, 40, 5], [35, 1, 37, 3]], np.float32),
        "images": np.zeros(2, np.int64),
    }
    expected = literal_session(onnx.load(model)).run(None, feeds)
    for results in guarded_runs(model, list(feeds.values()), {}):
        for actual, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6)


def test_nan_and_infinities_enter_a_network_as_the_ends_of_its_range(tmp_path: Path) -> None:
    model = models.classifier(tmp_path / "model.onnx", "qoperator")
    x = models.noise(2, 3, models.SIDE, models.SIDE)
    x.flat[::3] = np.resize([np.nan, np.inf, -np.inf, 3e38, np.nan], x.size // 3)
    (expected,) = exact_session(onnx.load(model)).run(None, {"image": np.nan_to_num(x, nan=-99).clip(-99, 99)})
    for (actual,) in guarded_runs(model, [x], {"batch": 2}):
        np.testing.assert_array_equal(actual, expected)
