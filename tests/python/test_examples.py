"""The programs in apps/examples."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from demo import PHOTOS, imagenet_tensor
from network import Network, quantize
from product import BUILD, MODELS, PYTHON_ENVIRONMENT, ROOT, call

EXAMPLES = ROOT / "apps" / "examples"
COLOURS = ["red", "lime", "blue"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory: pytest.TempPathFactory) -> list[Path]:
    folder = tmp_path_factory.mktemp("photos")
    for colour in COLOURS:
        Image.new("RGB", (300, 200), colour).save(folder / f"{colour}.png")
    return [folder / f"{colour}.png" for colour in COLOURS]


@pytest.fixture(scope="module")
def colour_model(photos: list[Path]) -> Path:
    """It has the interface of the demo's network, and its class is the brightest channel."""
    net = Network("image", [1, 3, 224, 224])
    net.op("Flatten", net.op("GlobalAveragePool", "image"), output="scores")
    path = photos[0].with_name("colour.onnx")
    quantize(net, "qdq", [{"image": imagenet_tensor(photo)} for photo in photos], path)
    return path


def build(folder: Path, model_option: str) -> None:
    call("cmake", "-S", EXAMPLES, "-B", folder, "-GNinja", f"-DCMAKE_PREFIX_PATH={BUILD}", model_option)
    call("cmake", "--build", folder)


def test_classifier(colour_model: Path, photos: list[Path], tmp_path: Path) -> None:
    build(tmp_path, f"-DCLASSIFIER_MODEL={colour_model}")
    (tmp_path / "labels").write_text("\n".join(COLOURS))
    assert [call(tmp_path / "classifier", photo, tmp_path / "labels").strip() for photo in photos] == COLOURS


def test_dask_job_on_a_local_cluster(colour_model: Path, photos: list[Path]) -> None:
    output = call(sys.executable, EXAMPLES / "classify_on_dask.py", colour_model, *photos, env=PYTHON_ENVIRONMENT)
    assert re.findall(r"(\w+)\.png: class (\d)", output) == [("red", "0"), ("lime", "1"), ("blue", "2")]


def test_face_detector(tmp_path: Path) -> None:
    if not MODELS:
        pytest.skip("YuNet is not at hand; QUENCH_TEST_MODELS names its folder")
    build(tmp_path, f"-DYUNET_MODEL={MODELS / 'face_detection_yunet_2023mar_int8.onnx'}")
    astronaut = next(photo for photo in PHOTOS if photo.stem == "astronaut")
    output = call(tmp_path / "face_detector", astronaut, tmp_path / "faces.png")
    ((left, top, right, bottom),) = [map(int, box) for box in re.findall(r"from (\d+),(\d+) to (\d+),(\d+)", output)]
    # Her eyes are near (204, 101) and (246, 104), and her mouth near (224, 145).
    assert 160 < left < 200 < 250 < right < 290
    assert 40 < top < 95 < 150 < bottom < 200
    assert np.asarray(Image.open(tmp_path / "faces.png"))[top, left].tolist() == [0, 255, 0]
