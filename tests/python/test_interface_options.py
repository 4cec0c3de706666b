"""Options that change what a library takes and gives, and the comparison of layers that rests on --keep."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import models
import quench
from network import Form
from product import PYTHON_ENVIRONMENT, call, refusal
from quench.oracle import exact_session

MEAN, DEVIATION = np.array([120, 110.5, 100], np.float32), np.array([58.4, 57, 61], np.float32)
NORMALIZATION = "--mean 120,110.5,100 --std 58.4,57,61"


def compiled(model: Path, options: str) -> quench.Session:
    return quench.compile(model, options=["--target", "host", *options.split()])


def frames(count: int, height: int, stride: int) -> np.ndarray:
    return np.random.default_rng(stride).integers(0, 256, (count, height, stride), np.uint8)


@pytest.mark.parametrize(("options", "step"), [("--pixels rgb", 1), ("--pixels bgr", -1), ("--pixels bgr --bgr", 1)])
def test_pixels_give_the_results_of_the_float_path(options: str, step: int, classifier: Path) -> None:
    session = compiled(classifier, f"{options} {NORMALIZATION}")
    oracle = exact_session(onnx.load(classifier))
    side = models.SIDE
    for stride in 3 * side, 3 * side + 1, 128:
        rows = frames(2, side, stride)
        pixels = rows[..., : 3 * side].reshape(2, side, side, 3)[..., ::step]
        image = np.ascontiguousarray(((pixels - MEAN) / DEVIATION).transpose(0, 3, 1, 2))
        np.testing.assert_array_equal(session.run(None, {"image": rows}), oracle.run(None, {"image": image}))
    with pytest.raises(quench.RunError, match="image_row_stride"):
        session.run(None, {"image": frames(1, side, 3 * side - 1)})


def test_grey_pixels_of_any_size(tmp_path: Path) -> None:
    session = compiled(models.negation(tmp_path / "m.onnx", "H,W,1"), "--pixels grey --std 2")
    rows = frames(1, 5, 9)
    np.testing.assert_array_equal(session.run(None, {"x": rows}, dims={"W": 7})[0], rows[0, :, :7, None] / -2)
    with pytest.raises(quench.RunError, match="dimension"):
        session.run(None, {"x": rows}, dims={"W": 10})
    with pytest.raises(quench.RunError, match="the free dimensions are"):
        session.run(None, {"x": rows})


@pytest.mark.parametrize("form", ["qoperator", "qdq"])
def test_integer_inputs_and_outputs(form: Form, tmp_path: Path) -> None:
    model = models.classifier(tmp_path / "model.onnx", form)
    session = compiled(model, "--integer-inputs --integer-outputs")
    (x,), (y,) = session.get_inputs(), session.get_outputs()
    assert (x.name, y.name, x.dtype.name) == ("image", "scores", "int8" if form == "qdq" else "uint8")

    image = models.noise(2, 3, models.SIDE, models.SIDE, seed=1)
    limits = np.iinfo(x.dtype)
    steps = np.clip(np.rint(image / np.float32(x.scale)) + x.zero_point, limits.min, limits.max).astype(x.dtype)
    (result,) = session.run(None, {"image": steps})
    (expected,) = exact_session(onnx.load(model)).run(None, {"image": image})
    np.testing.assert_array_equal((result.astype(np.float32) - y.zero_point) * np.float32(y.scale), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--integer-inputs", "no float input is read only by QuantizeLinear"),
        ("--integer-outputs", "no output comes from a DequantizeLinear"),
        ("--keep z", "--keep names 'z'"),
        ("--pixels grey", "needs --pixels rgb or bgr"),
        ("--pixels rgb --shape x=1,2,4,4", "no input is float32 [N, C, H, W]"),
        ("--pixels rgb --mean 1,2", "--mean has 2 values"),
        ("--pixels rgb --dim x_row_stride=11", "at least a row's 12 bytes"),
        ("--mean 1", "--pixels"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(options: str, message: str, tmp_path: Path) -> None:
    text = "g (float[1,3,4,4] x) => (uint8[1,3,4,4] q, float[1,3,4,4] y) { q = QuantizeLinear(x, s)  y = Neg(x) }"
    model = models.from_text(tmp_path / "m.onnx", text, s=np.array(0.5, np.float32))
    assert message in refusal("check", model, *options.split())


def compare(model: Path, x: np.ndarray, status: int) -> str:
    np.save(model.with_suffix(".npy"), x)
    command = [sys.executable, "-m", "quench.compare", model, model.with_suffix(".npy")]
    return call(*command, status=status, env=PYTHON_ENVIRONMENT)


@pytest.mark.parametrize("form", ["qoperator", "qdq"])
def test_every_layer_of_a_network_agrees(form: Form, tmp_path: Path) -> None:
    model = models.classifier(tmp_path / "model.onnx", form)
    words = compare(model, models.noise(1, 3, models.SIDE, models.SIDE), status=0).split()
    assert words[0] == "all"
    assert int(words[1]) >= 12


def test_the_first_layer_that_differs_is_named(tmp_path: Path) -> None:
    """ONNX Runtime's QLinearAdd wraps a huge sum to the lowest value, where Quench gives the highest."""
    text = """g (uint8[64] x) => (uint8[64] y) {
        same = Identity(x)
        sum = com.microsoft.QLinearAdd(same, one, zero, same, one, zero, tiny, zero)
        y = Identity(sum)
    }"""
    one, tiny, zero = np.array(1, np.float32), np.array(1e-9, np.float32), np.array(0, np.uint8)
    model = models.from_text(tmp_path / "m.onnx", text, one=one, tiny=tiny, zero=zero)
    report = compare(model, np.full(64, 200, np.uint8), status=1)
    assert "1 layers agree, and then tensor 'sum'" in report
    assert "64 of 64 elements differ; the worst, at [0], is 255, expected 0" in report
