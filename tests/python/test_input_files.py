"""Inputs as people save them give the same result, or a message with the cause."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import models
from product import QUENCH, call, refusal

X = models.noise(1, 2, 3, 4)
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def seen_by_model(file: Path, shape: str, *options: object) -> np.ndarray:
    """The tensor that a model with an input of this shape gets from the file."""
    call(QUENCH, "run", models.negation(file.with_suffix(".onnx"), shape), file, "-o", file.parent, *options)
    return np.asarray(-np.load(file.parent / "output_0.npy"))


def saved(array: np.ndarray, version: tuple[int, int] | None = None) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


SAME_ARRAY = {
    "fortran order": saved(np.asfortranarray(X)),
    "big-endian": saved(X.astype(">f4")),
    "float64": saved(X.astype(np.float64)),
    "no batch axis": saved(X[0]),
    "all of those": saved(np.asfortranarray(X[0].astype(">f8"))),
    "version 3": saved(X, (3, 0)),
}


@pytest.mark.parametrize("variant", SAME_ARRAY)
def test_npy_variants(variant: str, tmp_path: Path) -> None:
    (tmp_path / "x.NPY").write_bytes(SAME_ARRAY[variant])
    np.testing.assert_array_equal(seen_by_model(tmp_path / "x.NPY", "1,2,3,4"), X, strict=True)


BAD_ARRAYS = {
    "is int32 [1, 2, 3, 4], but the model takes float32 [N, 2, 3, 4]": saved(X.astype(np.int32)),
    "is float32 [1, 4, 3, 2], but the model takes": saved(X.transpose(0, 3, 2, 1)),
    "its elements are '<c8'": saved(X.astype(np.complex64)),
    "its elements are '|O'": saved(np.array([None])),
    "too short": saved(X)[:-1],
    "too long": saved(X) * 2,
    "not a .npy file": b"",
    ".npz archive": b"PK\3\4" + bytes(60),
}


@pytest.mark.parametrize("message", BAD_ARRAYS)
def test_bad_npy(message: str, tmp_path: Path) -> None:
    (tmp_path / "x.npy").write_bytes(BAD_ARRAYS[message])
    assert message in refusal("run", models.negation(tmp_path / "m.onnx", "N,2,3,4"), tmp_path / "x.npy")


def test_wrong_number_of_inputs(tmp_path: Path) -> None:
    assert "takes 1 input, not 0: 'x'" in refusal("run", models.negation(tmp_path / "m.onnx", "4"))


def test_image_options_are_not_dropped_in_silence(tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", X)
    model = models.negation(tmp_path / "m.onnx", "1,2,3,4")
    assert "no input is an image" in call(QUENCH, "run", model, tmp_path / "x.npy", "--mean=1")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16"])
def test_png_kinds(mode: str, tmp_path: Path) -> None:
    if mode == "I;16":
        image, expected = Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257), PIXELS[..., [0, 0, 0]]
    else:
        image = Image.fromarray(PIXELS).convert(mode)
        expected = np.asarray(image.convert("RGB"))
    image.save(tmp_path / "x.png")
    np.testing.assert_array_equal(seen_by_model(tmp_path / "x.png", "1,H,W,3")[0], expected)


def save_jpeg(file: Path, mode: str = "RGB", orientation: int = 1, progressive: bool = False) -> np.ndarray:
    """Returns the pixels as Pillow shows them."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).convert(mode).save(file, exif=exif, progressive=progressive, quality=95, subsampling=0)
    with Image.open(file) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


# JPEG leaves decoders one step of freedom in each of its components, and the change of colour space adds them up.
JPEG_STEPS = 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(orientation: int, tmp_path: Path) -> None:
    expected = save_jpeg(tmp_path / "x.jpg", orientation=orientation)
    np.testing.assert_allclose(seen_by_model(tmp_path / "x.jpg", "1,H,W,3")[0], expected, atol=JPEG_STEPS)


@pytest.mark.parametrize(("mode", "progressive"), [("L", False), ("CMYK", False), ("RGB", True)])
def test_jpeg_kinds(mode: str, progressive: bool, tmp_path: Path) -> None:
    expected = save_jpeg(tmp_path / "x.jpeg", mode, progressive=progressive)
    np.testing.assert_allclose(seen_by_model(tmp_path / "x.jpeg", "1,H,W,3")[0], expected, atol=JPEG_STEPS)


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
def test_truncated_image(name: str, tmp_path: Path) -> None:
    file = tmp_path / name
    Image.fromarray(np.tile(PIXELS, (9, 9, 1))).save(file)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    assert "not a whole PNG or JPEG" in refusal("run", models.negation(tmp_path / "m.onnx", "1,3,8,8"), file)


@pytest.mark.parametrize("size", [(1, 1), (300, 200), (31, 33), (39, 40), (23, 17), (97, 5), (701, 467)])
def test_resizing_is_pillows_bilinear(size: tuple[int, int], tmp_path: Path) -> None:
    """But for rounding, and at the border, where Pillow leaves out what lies beyond and we repeat the last pixel."""
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8))
    image.save(tmp_path / "x.png")
    expected = np.asarray(image.resize((30, 29), Image.Resampling.BILINEAR))
    seen = seen_by_model(tmp_path / "x.png", "1,29,30,3")[0]
    np.testing.assert_allclose(seen[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1)


def test_channel_order_mean_and_deviation(tmp_path: Path) -> None:
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    seen = seen_by_model(tmp_path / "x.png", "N,3,6,8", "--bgr", "--mean", "1,2,3", "--std", 7)
    expected = (PIXELS[..., ::-1] - np.array([1, 2, 3], np.float32)) / np.float32(7)
    np.testing.assert_array_equal(seen[0], expected.transpose(2, 0, 1))


def test_imagenet_preset_takes_the_centre(tmp_path: Path) -> None:
    pixels = np.zeros((64, 100, 3), np.uint8)
    pixels[4:60, 22:78] = 255
    Image.fromarray(pixels).save(tmp_path / "x.png")
    seen = seen_by_model(tmp_path / "x.png", "1,7,7,3", "--preset", "imagenet")
    white = (1 - np.array([0.485, 0.456, 0.406])) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(seen, np.broadcast_to(white, seen.shape), rtol=1e-6)
